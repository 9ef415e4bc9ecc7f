//===- StridedCopier.h - Copy tensors on the device -------------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_CUDA_STRIDEDCOPIER_H
#define INGLE_LIB_RUNTIME_CUDA_STRIDEDCOPIER_H

#include "Queue.h"
#include "ingle/Runtime/Formats/Tensor.h"

namespace ingle::runtime::cuda {

/// Does for tensors on the device what Tensor.h does for those on the host. It
/// uses a kernel, which is compiled when first needed, and joins the graph.
class StridedCopier {
public:
  StridedCopier(const Context &context, Queue &queue)
      : context(context), queue(queue) {}

  /// The elements of `tensor`, if compiled code can take them as they are.
  static std::optional<Address> findDenseData(const DLTensor &tensor);
  void copyToDense(const DLTensor &tensor, Address dense);
  void copyFromDense(Address dense, const DLTensor &tensor);

  static std::string getPtx();

private:
  /// Steps are in bytes.
  struct Axis {
    int64_t extent, toStep, fromStep;
  };

  /// For a copy from `tensor` to dense memory, the innermost first. That one
  /// runs over adjacent bytes.
  static std::vector<Axis> getAxes(const DLTensor &tensor);
  void copy(Address to, Address from, std::span<const Axis> axes, bool isBool);

  const Context &context;
  Queue &queue;
  std::optional<Kernel> kernel;
};

} // namespace ingle::runtime::cuda

#endif // INGLE_LIB_RUNTIME_CUDA_STRIDEDCOPIER_H
