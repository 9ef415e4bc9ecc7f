//===- Lowering.h - What the lowering of an ATen op can use -----*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_LOWERING_H
#define INGLE_CONVERSION_TORCHTOTE_LOWERING_H

#include "ingle/Conversion/TorchToTE/Types.h"

#include "llvm/Support/StringSaver.h"

#include <deque>

namespace ingle::lowering {

inline constexpr int64_t kMaxUnrolled = 4096;

/// Where in the branches and loops an op is being lowered.
struct Surroundings {
  /// Lists older than this are from outside a run-time branch or loop.
  size_t firstOwnList = 0;
  /// Whether this is inside a loop that can still be unrolled. That is better
  /// than dynamic sizes, or checks that eager PyTorch does not make.
  bool canUnroll = false;
};

/// A builder that knows PyTorch's rules, and reports what breaks them as an
/// error of the op being lowered.
class Lowering : public Builder {
public:
  using Builder::Builder;

  /// Starts on an op, at the same insertion point. Errors call it `subject`.
  void begin(mlir::Operation *op, std::string subject);
  mlir::MLIRContext *getContext() const { return current->getContext(); }
  /// The op itself, for where its operands come from and which results it
  /// needs.
  mlir::Operation *getOp() const { return current; }
  /// The declared type of the op's first result. Null if it has none.
  mlir::Type getResultType() const;
  /// Whether the op is declared to give a tensor of bools.
  bool givesBools() const;
  /// Whether the op is declared to give a tensor whose `axis` varies.
  bool givesVaryingSize(int64_t axis) const;
  /// How many values the op's list is sure to be unpacked into, if it is.
  optional<int64_t> countUnpacked() const;

  /// Starts the error "cannot compile aten.x: ", for the cause to follow. What
  /// eager PyTorch accepts needs a workaround.
  mlir::InFlightDiagnostic refuse(const llvm::Twine &workaround = "");

  /// Counts a negative `dim` from the end.
  FailureOr<int64_t> wrapAxis(int64_t dim, int64_t rank);
  /// Only a static 1 stretches here. A size that varies must be the other, or
  /// the call fails, so call `stretch` first.
  FailureOr<Sizes> broadcast(ArrayRef<Sizes> shapes);
  /// Repeats the tensors along the axes whose sizes may be 1 at run time, where
  /// the others' need not be. It skips null, and each one's last `kept` axes.
  /// Nothing happens if the op's type has a shape: a frontend that works out
  /// shapes has settled what broadcasts.
  void stretch(ArrayRef<Tensor *> tensors, int64_t kept = 0);
  /// The same for one tensor, whose axes line up with the last ones of `shape`.
  Tensor stretchTo(Tensor x, const Extents &shape);
  /// These give nothing, or false, for what cannot hold. If only run time can
  /// tell, they check.
  optional<Size> unify(const Size &a, const Size &b);
  bool agree(const Extents &a, const Extents &b);
  bool isAtMost(const Size &a, const Size &b);
  bool areAtMost(const Extents &a, const Extents &b);
  /// Checks that an int is a size. The message has a {} for it.
  Size toSize(Scalar integer, StringRef message);
  /// Refuses an axis whose size varies.
  FailureOr<int64_t> requireStatic(Tensor tensor, int64_t axis);
  LogicalResult requireBroadcast(const Extents &from, const Extents &to);
  LogicalResult requireDType(Tensor tensor, DType dtype);
  /// Refuses a tensor that is present with another shape or dtype.
  LogicalResult requireType(StringRef role, optional<Tensor> tensor,
                            const Extents &shape, DType dtype);
  /// Refuses a number that would overflow, as PyTorch does for fill values.
  LogicalResult requireFit(const Operand &value, DType dtype);
  /// The same, for an op that takes a tensor with no axes as its number.
  LogicalResult requireItemFit(const Operand &value, DType dtype);
  /// `to - from`, as a size if the arithmetic that made them shows one.
  Scalar distance(Scalar from, Scalar to);

  /// Applies a formula to each element.
  Tensor map(Tensor x, function_ref<Scalar(Scalar)> formula);
  /// Broadcasts the operands, and casts them to `dtype` first.
  FailureOr<Tensor> map(ArrayRef<Operand> operands, DType dtype,
                        function_ref<Scalar(ArrayRef<Scalar>)> formula);
  Tensor convert(Tensor x, DType dtype);
  /// The shape must have as many elements.
  Tensor reshape(Tensor x, const Extents &shape);
  /// A sum that stays as accurate as PyTorch's, however many terms it has.
  Scalar accurateSum(const Extents &extents, Body body);
  Tensor unsqueeze(Tensor x, int64_t axis);

  /// A Number or a Scalar, as a scalar.
  Scalar toScalar(const TorchValue &number);
  StringRef save(const llvm::Twine &text) { return strings.save(text); }
  List *makeList(std::vector<TorchValue> elements, bool isTuple = false);
  size_t countLists() const { return lists.size(); }
  /// Call it before changing a list. It refuses what run time would have to do.
  LogicalResult willChange(const List *list);

  Surroundings surroundings;
  /// The age of the oldest list that has been changed.
  size_t oldestChanged = SIZE_MAX;

private:
  bool statesShape() const;

  llvm::BumpPtrAllocator allocator;
  llvm::StringSaver strings{allocator};
  std::deque<List> lists;
  mlir::Operation *current = nullptr;
  std::string subject;
};

/// The shapes and subscripts of a reduction over some axes of a tensor.
class Reduction {
public:
  Reduction(Tensor x, Axes axes, bool keepDims = false)
      : sizes(x.extents()), axes(axes), keepDims(keepDims) {}

  Sizes getResultShape() const;
  /// The extents that are reduced, and the number of terms in each result.
  Sizes getRange() const { return axes.take(sizes); }
  Size count() const { return getProduct(getRange()); }

  /// The result that the tensor's element `i` goes into.
  Indices target(const Indices &i) const;
  /// The tensor's element for the term `k` of a result.
  Indices source(const Indices &result, const Indices &k) const;

  /// `term` takes the tensor's own subscripts.
  Tensor apply(Lowering &te, ReduceKind kind, Body term) const;
  Tensor sum(Lowering &te, Body term) const {
    return apply(te, ReduceKind::Add, term);
  }
  Tensor mean(Lowering &te, Body term) const;

private:
  Sizes sizes;
  Axes axes;
  bool keepDims;
};

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_LOWERING_H
