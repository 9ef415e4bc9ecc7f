//===- WeightPacking.cpp - From original weights to packed ones -----------===//

#include "WeightPacking.h"

#include "Formats/WeightsFormat.h"
#include "WeightFinder.h"
#include "ingle/Runtime/Error.h"

#include <algorithm>
#include <set>

using namespace ingle;
using namespace ingle::runtime;

namespace {

/// Writes the packed file, and reports how far it has come.
class Output {
public:
  Output(const PendingFile &file, std::span<const TensorInfo> tensors,
         const Metadata &metadata, const Progress &progress)
      : writer(file, addEnd(tensors), metadata), progress(progress) {
    writer.write(tensors.size(), std::as_bytes(std::span(kEndMark)));
    for (const TensorInfo &info : tensors)
      total += info.byteSize();
  }

  void write(size_t index, std::span<const std::byte> bytes, size_t offset) {
    writer.write(index, bytes, offset);
    done += bytes.size();
    if (progress)
      progress(done, total);
  }

  void copy(size_t index, const OriginalTensor &original) {
    original.forEachPiece([&](size_t offset, std::span<const std::byte> piece) {
      write(index, piece, offset);
    });
  }

  void finish() { writer.finish(); }

private:
  static std::vector<TensorInfo> addEnd(std::span<const TensorInfo> tensors) {
    std::vector<TensorInfo> all(tensors.begin(), tensors.end());
    all.push_back({kEndName, DType::get("uint8"), {kEndMark.size()}});
    return all;
  }

  SafetensorsWriter writer;
  const Progress &progress;
  uint64_t done = 0, total = 0;
};

/// The original weights of a library, each once.
struct Needs {
  explicit Needs(const Description &description) {
    std::set<std::string_view> stored;
    if (description.prepare)
      for (const TensorInfo &info : description.prepare->outputs)
        stored.insert(info.name);
    for (const Function *function : description.getReaders())
      for (const TensorInfo &info : function->weights)
        if (stored.insert(info.name).second)
          copied.push_back(info);
    std::set<std::string_view> seen;
    for (const TensorInfo &info : copied)
      seen.insert(info.name);
    if (description.prepare)
      for (const TensorInfo &info : description.prepare->weights)
        if (seen.insert(info.name).second)
          consumed.push_back(info);
  }

  /// Those that are stored as they are, since `prepare` does not give them.
  std::vector<TensorInfo> copied;
  /// The rest, which only `prepare` reads.
  std::vector<TensorInfo> consumed;
};

} // namespace

static Metadata getMetadata(const PackingJob &job) {
  return {{kFormatKey, kFormatVersion},
          {kFingerprintKey, job.description.fingerprint},
          {kLibraryKey, job.digest}};
}

static TensorInfo addPrefix(const char *prefix, TensorInfo info) {
  info.name.insert(0, prefix);
  return info;
}

static std::map<std::string, FileTensor>
findSavedConstants(const PackingJob &job, std::span<const TensorInfo> weights) {
  std::map<std::string, FileTensor> saved;
  if (!job.earlier)
    return saved;
  for (const TensorInfo &info : weights) {
    auto found = job.earlier->tensors.find(kConstantPrefix + info.name);
    if (found == job.earlier->tensors.end() &&
        job.description.isConstant(info.name))
      found = job.earlier->tensors.find(info.name);
    if (found != job.earlier->tensors.end())
      saved[info.name] = {&job.earlier->file, &found->second};
  }
  return saved;
}

/// Going on with a source that gives nothing would run the old weights.
static void refuseUnusedSource(const PackingJob &job,
                               const WeightFinder &finder,
                               std::span<const TensorInfo> weights) {
  if (!job.originals.hasSource() || finder.usesSource())
    return;
  const Description &description = job.description;
  // Their data came with the IR.
  for (const TensorInfo &info : weights)
    if (!description.isConstant(info.name))
      throw Error("the checkpoint has none of the model's weights, such as '" +
                  info.name + "'");
  // As after torch.jit.freeze.
  if (std::ranges::any_of(description.checkpointNames, [](const auto &entry) {
        return entry.second.empty();
      }))
    throw Error("the model takes no weights from a checkpoint: all that it "
                "reads are constants, which are in no state_dict");
}

void runtime::packWeights(const PackingJob &job, const PendingFile &file) {
  const Description &description = job.description;
  Needs needs(description);
  std::vector<TensorInfo> weights = needs.consumed;
  weights.insert(weights.end(), needs.copied.begin(), needs.copied.end());
  std::map<std::string, FileTensor> saved = findSavedConstants(job, weights);
  WeightFinder finder(description, job.originals, saved, weights);
  refuseUnusedSource(job, finder, weights);

  // The results of `prepare` come first, so they keep their indices.
  std::vector<TensorInfo> tensors;
  if (description.prepare)
    tensors = description.prepare->outputs;
  std::vector<const TensorInfo *> copies;
  auto addCopy = [&](const char *prefix, const TensorInfo &info) {
    tensors.push_back(addPrefix(prefix, info));
    copies.push_back(&info);
  };
  for (const TensorInfo &info : needs.copied)
    addCopy("", info);
  for (const TensorInfo &info : needs.consumed)
    if (description.isConstant(info.name))
      addCopy(kConstantPrefix, info);
  for (const TensorInfo &info : description.state)
    if (finder.replacesFirstValue(info))
      addCopy(kStatePrefix, info);

  Output output(file, tensors, getMetadata(job), job.progress);
  withContext("while packing the weights", [&] {
    if (description.prepare)
      job.runPrepare(finder,
                     [&](size_t index, std::span<const std::byte> bytes) {
                       output.write(index, bytes, /*offset=*/0);
                     });
    size_t index = tensors.size() - copies.size();
    for (const TensorInfo *info : copies)
      output.copy(index++, finder.read(*info));
  });
  finder.checkUnchanged();
  output.finish();
}

void runtime::keepOwnData(const PackingJob &job, const PendingFile &file) {
  const OriginalWeights &originals = job.originals;
  std::vector<TensorInfo> tensors;
  tensors.reserve(originals.own.size());
  for (const WeightData &weight : originals.own)
    tensors.push_back({kConstantPrefix + weight.name, DType::get(weight.dtype),
                       weight.shape});
  Metadata metadata = getMetadata(job);
  metadata[kUnpackedKey] = "true";
  Progress none;
  Output output(file, tensors, metadata, none);
  for (size_t index = 0; index < tensors.size(); ++index)
    output.copy(index, {tensors[index], originals.own[index]});
  output.finish();
}
