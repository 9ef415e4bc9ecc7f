//===- InputChecks.h - Checks on a caller's tensors -------------*- C++ -*-===//

#ifndef INGLE_RUNTIME_EXECUTION_INPUTCHECKS_H
#define INGLE_RUNTIME_EXECUTION_INPUTCHECKS_H

#include "ingle/Runtime/Formats/Description.h"

namespace ingle::runtime {

/// Says why `tensor` is not as `info` describes, or nothing.
std::string findFault(const TensorInfo &info, const DLTensor &tensor,
                      DLDevice device);

/// Throws unless `method` takes this many inputs.
void checkInputCount(const Function &method, size_t count);

/// Throws unless `tensor` can be input `index` of `method`, which runs on
/// `device`.
void checkInput(const Function &method, size_t index, const DLTensor &tensor,
                DLDevice device = kHostDevice);

/// Both of those, for all inputs of a call.
void checkInputs(const Function &method, std::span<const DLTensor> inputs,
                 DLDevice device);

/// Throws if an input that `method` writes shares memory, be it with itself.
void checkWrittenInputs(const Function &method,
                        std::span<const DLTensor> inputs);

/// Throws unless each result that is written back has its input's shape.
void checkNewValues(const Function &method, std::span<const DLTensor> inputs,
                    std::span<const Tensor> results);

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_EXECUTION_INPUTCHECKS_H
