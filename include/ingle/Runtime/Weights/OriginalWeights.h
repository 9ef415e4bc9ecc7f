//===- OriginalWeights.h - Weights as PyTorch has them ----------*- C++ -*-===//

#ifndef INGLE_RUNTIME_WEIGHTS_ORIGINALWEIGHTS_H
#define INGLE_RUNTIME_WEIGHTS_ORIGINALWEIGHTS_H

#include "ingle/Runtime/Formats/Tensor.h"

#include <functional>
#include <optional>

namespace ingle::runtime {

/// A tensor in memory, of any alignment.
struct WeightData {
  /// Throws unless `tensor` is on the CPU.
  static WeightData from(std::string name, const DLTensor &tensor,
                         std::shared_ptr<void> owner);

  std::string name;
  /// As in a library's description: "float32", "bool", ...
  std::string dtype;
  Shape shape;
  const void *data = nullptr;
  /// In elements. Empty if the tensor is dense and row-major.
  std::vector<int64_t> strides = {};
  /// Keeps `data` alive, unless the caller does.
  std::shared_ptr<void> owner = nullptr;
};

/// Where the weights of a model come from, before `prepare` packs them.
struct OriginalWeights {
  bool hasSource() const { return !checkpoint.empty() || callback; }

  /// A safetensors file, an index of such files, or a folder with either.
  std::string checkpoint;
  /// In place of a checkpoint: gives one tensor, or nothing if it has none of
  /// that name. It may throw.
  std::function<std::optional<WeightData>(const TensorInfo &wanted)> callback;
  /// The names that `callback` has, if they are known beforehand.
  std::optional<std::vector<std::string>> callbackNames;
  /// Data that came with the model. It is used for the model's constants, and
  /// for any other weight that the source lacks.
  std::vector<WeightData> own;
  /// Whether to refuse a source with tensors that the module does not have.
  bool isStrict = true;
};

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_WEIGHTS_ORIGINALWEIGHTS_H
