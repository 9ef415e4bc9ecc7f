//===- Lowering.h - What the lowering of an ATen op can use -----*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_LOWERING_H
#define INGLE_CONVERSION_TORCHTOTE_LOWERING_H

#include "Types.h"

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
  /// Whether the op is declared to give a tensor of bools.
  bool givesBools() const;
  bool usesResult(unsigned number) const {
    return number < current->getNumResults() &&
           !current->getResult(number).use_empty();
  }

  /// Starts the error "cannot compile aten.x: ", for the cause to follow. What
  /// eager PyTorch accepts needs a way round.
  mlir::InFlightDiagnostic refuse(const llvm::Twine &wayRound = "");

  /// Counts a negative `dim` from the end.
  FailureOr<int64_t> wrapAxis(int64_t dim, int64_t rank);
  FailureOr<Shape> broadcast(ArrayRef<Shape> shapes);
  /// A dynamic size does not stretch: the call fails unless it is the other.
  FailureOr<Sizes> broadcastSizes(ArrayRef<Sizes> shapes);
  /// Nothing if the two differ. If only run time can tell, it checks.
  optional<Extent> unify(Extent a, Extent b);
  LogicalResult requireBroadcast(ArrayRef<int64_t> from, ArrayRef<int64_t> to);
  LogicalResult requireDType(Tensor tensor, DType dtype);
  /// Refuses a tensor that is present with another shape or dtype.
  LogicalResult requireType(StringRef role, optional<Tensor> tensor,
                            const Shape &shape, DType dtype);
  /// Refuses a number that would overflow, as PyTorch does for fill values.
  LogicalResult requireFit(const Operand &value, DType dtype);
  /// `to - from`, as a constant if the arithmetic that made them shows one.
  Scalar distance(Scalar from, Scalar to);

  /// Applies a formula to each element.
  Tensor map(Tensor x, function_ref<Scalar(Scalar)> formula);
  /// Broadcasts the operands, and casts them to `dtype` first.
  FailureOr<Tensor> map(ArrayRef<Operand> operands, DType dtype,
                        function_ref<Scalar(ArrayRef<Scalar>)> formula);
  Tensor convert(Tensor x, DType dtype);
  /// The shape must have as many elements.
  Tensor reshape(Tensor x, const Shape &shape);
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
      : shape(x.shape()), sizes(x.extents()), axes(axes), keepDims(keepDims) {}

  Shape getResultShape() const;
  /// The extents that are reduced, and the number of terms in each result.
  Shape getRange() const { return axes.take(shape); }
  int64_t count() const { return countElements(getRange()); }

  /// The count as an int64, even if the range is dynamic.
  Scalar count(Lowering &te) const;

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
  /// The mean, and the sum of squared distances from it.
  std::pair<Tensor, Tensor> moments(Lowering &te, Tensor x) const;

private:
  Sizes getResultSizes() const;

  Shape shape;
  Sizes sizes;
  Axes axes;
  bool keepDims;
};

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_LOWERING_H
