//===- Products.h - Linear layers, for other families of ops ----*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_OPS_PRODUCTS_H
#define INGLE_CONVERSION_TORCHTOTE_OPS_PRODUCTS_H

#include "Lowering.h"

namespace ingle::lowering {

FailureOr<Tensor> linear(Lowering &te, Tensor input, Tensor weight,
                         optional<Tensor> bias);

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_OPS_PRODUCTS_H
