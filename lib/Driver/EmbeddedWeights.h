//===- EmbeddedWeights.h - Weights that came with the IR --------*- C++ -*-===//

#ifndef INGLE_LIB_DRIVER_EMBEDDEDWEIGHTS_H
#define INGLE_LIB_DRIVER_EMBEDDEDWEIGHTS_H

#include "ingle/Dialect/Ingle/IR/FunctionInfo.h"
#include "ingle/Runtime/Weights/OriginalWeights.h"

#include <deque>

namespace ingle {

/// The data in `ingle.weight_data` of the original weights.
class EmbeddedWeights {
public:
  mlir::LogicalResult collect(mlir::ModuleOp module,
                              llvm::ArrayRef<FunctionInfo> functions);

  std::vector<runtime::WeightData> found;
  std::vector<std::string> missing;

private:
  /// Null if `value` is not what `weight` describes.
  const char *getBytes(mlir::Attribute value, const TensorInfo &weight);

  std::deque<std::vector<char>> expanded;
};

} // namespace ingle

#endif // INGLE_LIB_DRIVER_EMBEDDEDWEIGHTS_H
