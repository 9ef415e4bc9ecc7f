//===- StateFile.cpp - Reading and writing saved state --------------------===//

#include "StateFile.h"

#include "Checksums.h"
#include "ingle/Runtime/Error.h"

#include <algorithm>
#include <numeric>

using namespace ingle;
using namespace ingle::runtime;

static constexpr const char *kStateVersion = "1";

void runtime::checkStateFile(SafetensorsFile &file,
                             std::span<const TensorInfo> state) {
  auto version = file.metadata.find(kStateVersionKey);
  if (version != file.metadata.end() && version->second != kStateVersion)
    throw Error(file.file.path() + ": has state of version " + version->second +
                ", but this runtime reads version " + kStateVersion +
                "; upgrade Ingle");
  std::string faults = listMisfits(state, file.tensors);
  StoredTensors others = file.tensors;
  for (const TensorInfo &info : state)
    others.erase(info.name);
  for (const auto &[name, tensor] : others)
    faults += "\n  '" + name + "' is no state of the model";
  if (!faults.empty())
    throw Error(file.file.path() +
                ": the state does not fit the model:" + faults);
  file.useChecksums(kEditedStateAdvice);
  if (const Checksums *sums = file.file.checksums())
    file.file.whileMapped([&] {
      for (const auto &[name, tensor] : file.tensors) {
        sums->checkTensor(tensor.bytes, tensor.bytes.data());
        Mapping::evict(tensor.bytes);
      }
    });
}

StateWriter::StateWriter(const std::string &path,
                         std::span<const TensorInfo> state)
    : places(state.size()), file(path) {
  // With the widest elements first, each tensor is aligned without padding.
  std::vector<size_t> order(state.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(),
                    [&](size_t index) { return state[index].dtype->size(); });
  std::vector<TensorInfo> tensors;
  for (size_t index : order) {
    places[index] = tensors.size();
    tensors.push_back(state[index]);
  }
  writer.emplace(file, tensors, Metadata{{kStateVersionKey, kStateVersion}},
                 /*alignment=*/1);
}

void StateWriter::write(size_t index, std::span<const std::byte> bytes) {
  writer->write(places[index], bytes);
}

void StateWriter::commit() {
  writer->finish();
  file.commit();
}

StateReader::StateReader(const std::string &path,
                         std::span<const TensorInfo> state)
    : state(state), file(path) {
  checkStateFile(file, state);
}

void StateReader::forEachTensor(
    const std::function<void(size_t, const DLTensor &)> &take) const {
  file.file.whileMapped([&] {
    for (size_t index = 0; index < state.size(); ++index) {
      std::span<const std::byte> bytes =
          file.tensors.at(state[index].name).bytes;
      take(index, getView(state[index], bytes.data()));
      Mapping::evict(bytes);
    }
  });
}
