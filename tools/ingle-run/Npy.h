//===- Npy.h - NumPy's file of one array ------------------------*- C++ -*-===//

#ifndef INGLE_TOOLS_INGLE_RUN_NPY_H
#define INGLE_TOOLS_INGLE_RUN_NPY_H

#include "ingle/Runtime/Formats/Tensor.h"

namespace ingle::runtime {

/// An array from a file, in this machine's byte order.
struct NpyArray {
  DLDataType dtype;
  Shape shape;
  /// In elements.
  Shape strides;
  std::vector<std::byte> bytes;

  DLTensor view();
};

/// Reads versions 1 to 3. Throws an Error that names the file.
NpyArray readNpy(const std::string &path);

/// NumPy has no bfloat16, so that is written as float32, which holds it
/// exactly.
void writeNpy(const std::string &path, const Tensor &tensor);

} // namespace ingle::runtime

#endif // INGLE_TOOLS_INGLE_RUN_NPY_H
