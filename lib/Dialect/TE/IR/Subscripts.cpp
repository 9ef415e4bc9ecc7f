//===- Subscripts.cpp - The expressions that te takes ---------------------===//

#include "ingle/Dialect/TE/IR/Subscripts.h"

#include "ingle/Support/Nesting.h"

#include "mlir/Support/WalkResult.h"

using namespace mlir;
using namespace ingle::te;

Expansion Expansion::operator+(const Expansion &other) const {
  return {terms + other.terms, parts + other.parts};
}

Expansion Expansion::operator*(const Expansion &other) const {
  return {terms * other.terms, parts * other.terms + other.parts * terms};
}

Expansion Expansion::of(AffineExpr expr, ArrayRef<Expansion> symbols) {
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr);
      symbol && !symbols.empty())
    return symbols[symbol.getPosition()];
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary)
    return {};
  Expansion lhs = of(binary.getLHS(), symbols);
  Expansion rhs = of(binary.getRHS(), symbols);
  Expansion quotient = {1, lhs.parts + rhs.parts};
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return lhs + rhs;
  case AffineExprKind::Mul:
    return lhs * rhs;
  case AffineExprKind::Mod:
    return lhs + quotient * rhs;
  default:
    return quotient;
  }
}

static bool isWithinDepth(AffineExpr expr, unsigned depth) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  return !binary || (depth != 0 && isWithinDepth(binary.getLHS(), depth - 1) &&
                     isWithinDepth(binary.getRHS(), depth - 1));
}

/// This comes first, since all else recurses.
static StringRef findExcess(AffineExpr expr) {
  constexpr double kMaxParts = 4096;
  if (!isWithinDepth(expr, ingle::kMaxNestingDepth))
    return "an expression nests more than 512 operations";
  if (Expansion::of(expr).parts > kMaxParts)
    return "an expression has more than 4096 parts, once multiplied out; "
           "work out some of it with arith ops";
  return "";
}

static bool isQuotient(AffineExpr expr) {
  return isa<AffineBinaryOpExpr>(expr) &&
         expr.getKind() != AffineExprKind::Add &&
         expr.getKind() != AffineExprKind::Mul;
}

static bool isPolynomial(AffineExpr expr) {
  auto stop = [](AffineExpr part) {
    return WalkResult(failure(isQuotient(part) || isa<AffineDimExpr>(part)));
  };
  return !expr.walk(stop).wasInterrupted();
}

/// Whether no part of `expr` can be negative.
static bool hasNoMinus(AffineExpr expr) {
  auto stop = [](AffineExpr part) {
    auto constant = dyn_cast<AffineConstantExpr>(part);
    return WalkResult(failure(constant && constant.getValue() < 0));
  };
  return !expr.walk(stop).wasInterrupted();
}

static bool isAffine(AffineExpr subscript) {
  auto stopIfBad = [](AffineExpr expr) {
    auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
    if (!binary || expr.getKind() == AffineExprKind::Add)
      return WalkResult::advance();
    AffineExpr right = binary.getRHS();
    auto constant = dyn_cast<AffineConstantExpr>(right);
    return WalkResult(success(
        isQuotient(expr)
            ? isPolynomial(right) && (!constant || constant.getValue() > 0)
            : isPolynomial(right) || isPolynomial(binary.getLHS())));
  };
  return !subscript.walk(stopIfBad).wasInterrupted();
}

StringRef ingle::te::findSubscriptProblem(AffineExpr expr) {
  if (StringRef excess = findExcess(expr); !excess.empty())
    return excess;
  return isAffine(expr) ? "" : kSubscriptsMustBeAffine.data();
}

StringRef ingle::te::findSizeProblem(AffineExpr expr) {
  if (StringRef excess = findExcess(expr); !excess.empty())
    return excess;
  if (expr.getKind() == AffineExprKind::FloorDiv && isAffine(expr) &&
      hasNoMinus(expr))
    if (auto quotient = cast<AffineBinaryOpExpr>(expr);
        isa<AffineConstantExpr>(quotient.getRHS()))
      expr = quotient.getLHS();
  return isPolynomial(expr)
             ? ""
             : "must be a polynomial, or the floordiv by a positive constant "
               "of one with no negative coefficient";
}
