//===- IntegerProducts.h - Products of floats, in integers ------*- C++ -*-===//
//
// What the precisions that multiply integers have in common. A product
//
//   y[m, n] = sum over k of x[m, k] * w[n, k]
//
// becomes one of whole numbers of steps, with the sizes of the steps outside:
//
//   y[m, n] = float(sum over k of a[m, k] * b[n, k]) * step[n] * peak[m]
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_OPTIMIZE_INTEGERPRODUCTS_H
#define INGLE_LIB_OPTIMIZE_INTEGERPRODUCTS_H

#include "Rotation.h"
#include "WeightReaders.h"

namespace ingle::te {

/// Whether the target multiplies 8-bit integers faster than floats.
bool gainsFromIntegers(const Target &target, mlir::MLIRContext *context);

/// Rows of floats as `steps[row, k] * peaks[row] / largest`.
struct QuantizedRows {
  /// Int8 or Int16, from `-largest` to `largest`.
  dsl::Tensor steps;
  /// The largest magnitude in each row. It is not finite if a term is not.
  dsl::Tensor peaks;
  int64_t largest;
};

/// The largest magnitude of float32 terms, which is not finite if one is not.
dsl::Scalar findPeak(dsl::Builder &te, const dsl::Extents &extents,
                     dsl::Body term);

/// Quantizes a float32 tensor along its last axis. The steps are Int8 if
/// `largest` fits that.
QuantizedRows quantizeRows(dsl::Builder &te, dsl::Tensor rows, int64_t largest);

/// The same for terms that are not stored, with the peaks multiplied by `unit`.
/// If `largest` is 255, no term may be negative, and the steps are UInt8. A row
/// that has an infinity gets only steps of 0, so its products become NaN.
QuantizedRows quantizeRows(dsl::Builder &te, const dsl::Extents &extents,
                           dsl::Body term, int64_t largest, double unit);

/// The axis of the weight, if one index of the sum runs over all of it and over
/// no other axis, and the sum has no other index that is longer than 1. Such a
/// product is a linear layer, whatever its rows and columns are.
std::optional<int64_t> findLinearAxis(const Contraction &product);

/// A linear layer's input, rotated and quantized.
struct LinearInput {
  QuantizedRows rows;
  /// The row that the product reads, in terms of its compute's indices.
  dsl::Indices row;
};

/// Rotates and quantizes the input of a linear layer, right after the op that
/// makes it. Layers that read one input share the result. Its steps are Int16
/// if the product has few rows at any size, and then so few that no sum with
/// Int8 weights overflows. With `factors`, which a compute at the function's
/// start makes for each term, those multiply the input and the steps are Int8.
LinearInput quantizeInput(dsl::Builder &te, const Contraction &product,
                          std::optional<dsl::Tensor> factors = std::nullopt);

/// The float32 sum of the products of two Int8, UInt8 or Int16 factors, as a
/// reduction in Int32. `largest` bounds one product. A sum that could overflow
/// is cut into parts.
dsl::Scalar sumIntegerProducts(dsl::Builder &te, const dsl::Shape &extents,
                               int64_t largest, dsl::Body lhs, dsl::Body rhs);

/// Puts the float32 that `make` gives in the place of a product's sum.
/// `product` no longer holds after that.
void replaceSum(dsl::Builder &te, const Contraction &product,
                llvm::function_ref<dsl::Scalar()> make);

/// Makes a load that is no product's read a rotated weight, whose term `k` in
/// the row `row` is what `read` gives for `row.then({k})`. `row` has the
/// weight's other axes in their order. A gather undoes the rotation of just the
/// rows that it takes.
void readUnrotated(dsl::Builder &te, LoadOp load, int64_t axis, dsl::Body read);

//===----------------------------------------------------------------------===//
// The forms of a weight
//===----------------------------------------------------------------------===//

// --te-lower-precision offers each weight to these in turn. They get its
// readers in every method, some of which may have no product. Each rewrites all
// of them, or changes nothing and returns false.

/// The axis that all products sum along, if they are linear layers that suit a
/// rotation and integers.
std::optional<int64_t> findCommonAxis(llvm::ArrayRef<WeightReaders> methods);

bool useInt8InLinearLayers(dsl::Builder &te,
                           llvm::MutableArrayRef<WeightReaders> methods,
                           const Target &target);

} // namespace ingle::te

#endif // INGLE_LIB_OPTIMIZE_INTEGERPRODUCTS_H
