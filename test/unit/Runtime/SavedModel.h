//===- SavedModel.h - A saved model for a test to spoil ---------*- C++ -*-===//

#ifndef INGLE_TEST_UNIT_RUNTIME_SAVEDMODEL_H
#define INGLE_TEST_UNIT_RUNTIME_SAVEDMODEL_H

#include "ingle-c/Runtime.h"
#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Execution/Instance.h"
#include "ingle/Runtime/Execution/Prepare.h"

#include <gmock/gmock.h>

#include <cstring>
#include <filesystem>
#include <fstream>

namespace ingle::runtime {

inline std::string readFile(const std::string &path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

/// Writes in place, as `cp` does.
inline void writeFile(const std::string &path, const std::string &bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

inline std::string replaced(std::string text, const std::string &from,
                            const std::string &to) {
  return text.replace(text.find(from), from.size(), to);
}

inline std::string makeSafetensors(const std::string &header,
                                   const std::string &data) {
  uint64_t size = header.size();
  return std::string(reinterpret_cast<char *>(&size), 8) + header + data;
}

template <typename T>
std::vector<T> getValues(const Tensor &tensor) {
  const auto *data = reinterpret_cast<const T *>(tensor.memory.data());
  return {data, data + getByteSize(tensor.shape, 1)};
}

inline DLTensor makeView(void *data, std::string_view dtype, Shape &shape,
                         int64_t *strides = nullptr) {
  return {data,
          {kDLCPU, 0},
          int(shape.size()),
          DType::get(dtype)->dlpack,
          shape.data(),
          strides,
          0};
}

/// The message of the Error that `body` throws.
inline std::string getError(const std::function<void()> &body) {
  try {
    body();
  } catch (const Error &error) {
    return error.what();
  }
  return "no error";
}

inline std::string takeMessage(IngleError *error) {
  std::string message = error ? ingleErrorMessage(error) : "no error";
  ingleErrorFree(error);
  return message;
}

/// A hand-written library and its packed weights, in a folder of their own.
class SavedModel : public testing::Test {
protected:
  void SetUp() override {
    ASSERT_TRUE(mkdtemp(folder.data()));
    library = folder + "/model.so";
    weights = folder + "/weights.safetensors";
    writeFile(library, readFile(source));
    request.libraryPath = library;
    request.outputPath = weights;
    request.originals.own = {{"scale", "float32", {3}, scale},
                             {"bias", "float32", {2, 3}, bias}};
    ASSERT_EQ(prepareWeights(request), std::nullopt);
  }

  void TearDown() override { std::filesystem::remove_all(folder); }

  void editDescription(const std::string &from, const std::string &to) {
    std::string bytes = readFile(library);
    size_t start = bytes.find("{\n\"target\"");
    std::string edited = replaced(&bytes[start], from, to);
    std::memcpy(&bytes[start], edited.c_str(), edited.size() + 1);
    writeFile(library, bytes);
    // Weights that name no library go with any of the same fingerprint. Their
    // checksums cover that name, so they go too.
    std::string packed = readFile(weights);
    if (packed.find("ingle.library") != std::string::npos) {
      for (const char *key : {"library", "checksums", "header_checksum"})
        packed = replaced(packed, std::string("ingle.").append(key),
                          std::string("other.").append(key));
      writeFile(folder + "/new", packed);
      std::filesystem::rename(folder + "/new", weights);
    }
  }

  std::shared_ptr<Program> load() { return std::make_shared<Program>(folder); }
  std::string getLoadError() {
    return getError([&] { load(); });
  }

  std::vector<float> forward(Instance &instance) {
    DLTensor input = makeView(x, "float32", matrix);
    return getValues<float>(instance.run(0, {&input, 1}).at(0));
  }
  std::vector<float> forward(std::shared_ptr<Program> program) {
    Instance instance(std::move(program), 1);
    return forward(instance);
  }

  size_t countFiles() {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  }

  std::string folder = testing::TempDir() + "ingle mödel XXXXXX";
  std::string source = MODEL_LIBRARY;
  std::string library, weights;
  PrepareRequest request;
  Shape matrix = {2, 3};
  float x[6] = {1, 2, 3, 4, 5, 6};
  float scale[3] = {1, 10, 100};
  float bias[6] = {0, 1, 2, 3, 4, 5};
  std::vector<float> y = {2, 41, 602, 11, 104, 1205};
};

} // namespace ingle::runtime

#endif // INGLE_TEST_UNIT_RUNTIME_SAVEDMODEL_H
