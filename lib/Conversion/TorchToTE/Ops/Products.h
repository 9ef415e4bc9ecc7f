//===- Products.h - Products, for other families of ops ---------*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_OPS_PRODUCTS_H
#define INGLE_CONVERSION_TORCHTOTE_OPS_PRODUCTS_H

#include "ingle/Conversion/TorchToTE/Lowering.h"

namespace ingle::lowering {

/// How the second factor of a product is stored.
enum class Second { Plain, Transposed };

/// As `torch.matmul`.
FailureOr<Tensor> multiply(Lowering &te, Tensor a, Tensor b, Second second);

FailureOr<Tensor> linear(Lowering &te, Tensor input, Tensor weight,
                         optional<Tensor> bias);

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_OPS_PRODUCTS_H
