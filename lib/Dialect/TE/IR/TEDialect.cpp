//===- TEDialect.cpp - Tensor expressions ---------------------------------===//

#include "ingle/Dialect/TE/IR/TEDialect.h"

#include "ingle/Dialect/TE/IR/TEOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace ingle::te;

#include "ingle/Dialect/TE/IR/TEDialect.cpp.inc"
#include "ingle/Dialect/TE/IR/TEEnums.cpp.inc"

namespace {
struct AlwaysInline : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const final {
    return true;
  }
};
} // namespace

void TEDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "ingle/Dialect/TE/IR/TEOps.cpp.inc"
      >();
  addInterfaces<AlwaysInline>();
}
