//===- Size.h - Extents as polynomials in run-time sizes --------*- C++ -*-===//
//
// A size is in a canonical form, so `batch * length` is the same whichever ops
// made it, and a static extent is simply a constant one.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_DIALECT_TE_ANALYSIS_SIZE_H
#define INGLE_DIALECT_TE_ANALYSIS_SIZE_H

#include "mlir/IR/AffineExpr.h"
#include "mlir/IR/Builders.h"

#include <optional>

namespace ingle::te {

/// No tensor has more elements, and so no axis is longer.
inline constexpr int64_t kMaxElements = int64_t(1) << 40;

/// The values from `min` to `max`, both included. The ends saturate.
struct Bounds {
  int64_t min;
  int64_t max;
};

/// A size that only run time knows: an index value, or an axis of a tensor
/// whose maker does not state it. It is never negative.
struct Symbol {
  bool operator==(const Symbol &) const = default;

  Bounds getBounds() const;
  /// For an axis, this may add a tensor.dim right after the tensor.
  mlir::Value getValue() const;

  mlir::Value value;
  std::optional<unsigned> axis = std::nullopt;
};

using Symbols = llvm::SmallVector<Symbol, 2>;

/// A polynomial in symbols, with integer coefficients that wrap.
class Size {
public:
  Size(int64_t constant = 0) : constant(constant) {}
  explicit Size(Symbol symbol) : products{{1, {symbol}}} {}

  /// What an index value holds, which must not be negative unless it is a
  /// constant or a te.size.
  static Size of(mlir::Value value);
  static Size fromAffine(mlir::AffineExpr expr, llvm::ArrayRef<Size> symbols);

  Size operator+(const Size &other) const;
  Size operator-(const Size &other) const { return *this + other * -1; }
  Size operator*(const Size &other) const;
  /// Equal sizes have equal values. Others may too, at run time.
  bool operator==(const Size &other) const;

  /// `whole` and `rest` such that this is `whole * divisor + rest`, with as
  /// much as is found in `whole`. The divisor is positive.
  std::pair<Size, Size> divide(const Size &divisor) const;
  std::optional<Size> divideExactly(const Size &divisor) const;
  /// Rounds down. This may add a te.size, as `getValue` does.
  Size floorDiv(int64_t divisor, mlir::OpBuilder &builder) const;
  Size substitute(llvm::function_ref<Size(const Symbol &)> replace) const;

  bool isStatic() const { return products.empty(); }
  std::optional<int64_t> getConstant() const {
    return isStatic() ? std::optional(constant) : std::nullopt;
  }
  /// The constant, or else ShapedType::kDynamic.
  int64_t getStatic() const {
    return isStatic() ? constant : mlir::ShapedType::kDynamic;
  }
  Bounds getBounds() const;
  /// Whether that holds for all values of the symbols.
  bool isAtMost(const Size &other) const;
  /// A value for rules of thumb to go by.
  int64_t estimate() const;
  Symbols getSymbols() const;

  /// Gives each symbol the position of its place in `symbols`, which grows.
  mlir::AffineExpr toAffine(mlir::MLIRContext *context, Symbols &symbols) const;
  /// An index value that `of` turns into this again. Equal sizes share one
  /// te.size, right after their symbols, if those are in one block.
  mlir::Value getValue(mlir::OpBuilder &builder) const;

private:
  friend Symbol;

  struct Product {
    int64_t coefficient;
    Symbols factors;
  };

  void add(const Product &product);
  /// The bounds of the quotients that one query has come to.
  using KnownBounds = llvm::SmallDenseMap<mlir::Value, Bounds>;
  static Bounds getBounds(const Symbol &symbol, KnownBounds &known);
  int64_t getLeast(KnownBounds &known) const;
  int64_t getLeast() const;

  llvm::SmallVector<Product, 0> products;
  int64_t constant = 0;
};

using Sizes = llvm::SmallVector<Size, 4>;

Size getProduct(llvm::ArrayRef<Size> sizes);
Sizes toSizes(llvm::ArrayRef<int64_t> shape, mlir::ValueRange dynamic = {});
/// With ShapedType::kDynamic for what is not a constant.
llvm::SmallVector<int64_t> getStaticShape(llvm::ArrayRef<Size> sizes);
/// The values of those that are not constants.
llvm::SmallVector<mlir::Value> getDynamicExtents(mlir::OpBuilder &builder,
                                                 llvm::ArrayRef<Size> sizes);

/// The shape of a tensor or a memref.
Sizes getSizes(mlir::Value tensor);

} // namespace ingle::te

#endif // INGLE_DIALECT_TE_ANALYSIS_SIZE_H
