//===- Attention.h - Attention in blocks on a CPU ---------------*- C++ -*-===//
//
// The scores are never stored whole. A work item takes some queries, and goes
// through their keys a block at a time, with an online softmax:
//
//   peak'  = max(peak, the block's scores)       fade = exp(peak - peak')
//   total' = total * fade + sum of exp(score - peak')
//   mix'   = mix * fade   + sum of exp(score - peak') * value
//
// At the end, the result is mix / total. Keys outside the bounds of all of an
// item's queries are not read.
//
// Each weight exp(score - peak') is also divided by a power of two that exceeds
// the number of keys. That cancels in the result, and keeps the total below 1,
// so the mix overflows only if the result does.
//
// Heads that share their keys and values form a group. A *row* is one query of
// one head, and the rows of a group are taken together, query by query, so that
// they share each load. A *batch* is one value of all other indices.
//
// There are two kernels. One has vectors along the rows, and the other is for
// rows too few to fill a vector, as when decoding. This has what they share.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_BACKEND_CPU_ATTENTION_H
#define INGLE_LIB_BACKEND_CPU_ATTENTION_H

#include "ingle/Backend/Common/BodyEmitter.h"

namespace ingle::te {

/// The keys from `first` up to, and without, `end`. There may be none, and
/// `end` may then be the lesser.
struct KeyRange {
  Size first, end;
};

/// The values that a score is made of, besides the product and what is the same
/// for all scores. A mask is one.
llvm::SetVector<mlir::Value> findScoreTerms(AttentionOp op);

class AttentionEmitter {
public:
  AttentionEmitter(KernelBuilder &builder, AttentionOp op,
                   const Target &target);

  const Size &countRows() const { return rows; }
  int64_t getGroupSize() const { return group; }

protected:
  using VectorBody =
      llvm::function_ref<void(const IndexExpr &first, mlir::Value mask)>;

  // Loops.

  /// Shares out `count` jobs of about `instructions` each among the threads.
  void shareOut(const Size &count, const Size &instructions,
                llvm::function_ref<void(const IndexExpr &)> job);
  void forEach(const Size &count,
               llvm::function_ref<void(const IndexExpr &)> body);
  /// Covers `count` elements with vectors. Only the last may have a mask.
  /// With `unrolls`, a few vectors take no loop.
  void forEachVector(const Size &count, VectorBody body, bool unrolls = false);
  /// Covers a range with blocks of up to `length` keys.
  void forEachBlock(
      const KeyRange &range, int64_t length,
      llvm::function_ref<void(const Size &first, const Size &count)> body);

  // The op's body.

  /// Works out the index once, and says that it is below `extent`.
  IndexExpr pin(const IndexExpr &index, const Size &extent);
  IndexExprs getBatch(const IndexExpr &number);
  /// A point that has the indices of a row.
  Point locate(llvm::ArrayRef<IndexExpr> batch, const IndexExpr &row);
  Point withKey(Point point, const IndexExpr &key);
  /// Gives `point` lanes along `index`, from `first` on.
  Point withLanes(Point point, mlir::Value index, const IndexExpr &first,
                  mlir::Value mask);
  mlir::Value evaluate(mlir::Value value, Point point);
  /// As a vector of `element`, with 1 for true, and 0 in a masked lane.
  mlir::Value evaluateLanes(mlir::Value value, const Point &point);
  /// Undoes that conversion.
  mlir::Value restoreType(mlir::Value vector, mlir::Type type);
  /// Fetches what `value` loads for a key, which need not exist, and for all of
  /// `index`, if that is contiguous.
  void prefetch(mlir::Value value, Point point, const IndexExpr &key,
                mlir::Value index);
  bool dependsOnRow(mlir::Value value);
  /// An i1 that says whether the row must ignore bounds that are only a hint,
  /// or null if they are not. `memory` has the row's query, filled up with
  /// zeros.
  mlir::Value findIfBoundsFail(const Point &row, mlir::Value memory,
                               const IndexExpr &offset);
  KeyRange getKeyRange(const Point &row, mlir::Value boundsFail = nullptr);
  /// Runs `body` for `count` rows, and gives a range that covers theirs.
  KeyRange uniteRanges(const Size &count,
                       llvm::function_ref<KeyRange(const IndexExpr &)> body);
  void storeResult(mlir::Value vector, const Point &row,
                   const IndexExpr &column, mlir::Value mask);

  // Vectors of `element`.

  mlir::Value allocate(int64_t size) {
    return builder.allocateScratch(size, element);
  }
  mlir::Value load(mlir::Value memory, const IndexExpr &offset);
  /// One element in all lanes.
  mlir::Value loadOne(mlir::Value memory, const IndexExpr &offset);
  void store(mlir::Value vector, mlir::Value memory, const IndexExpr &offset);
  mlir::Value constant(double value);
  mlir::Value add(mlir::Value a, mlir::Value b);
  mlir::Value subtract(mlir::Value a, mlir::Value b);
  mlir::Value multiply(mlir::Value a, mlir::Value b);
  mlir::Value multiplyAdd(mlir::Value a, mlir::Value b, mlir::Value sum);
  /// The larger, or `peak` if `score` is NaN, which its weight passes on.
  mlir::Value raise(mlir::Value peak, mlir::Value score);
  /// What is taken from the scores: their peak, or 0 while all are hidden.
  mlir::Value getShift(mlir::Value peak);
  /// The weights of keys, whose scores are no greater than their shifts.
  Values weighEach(mlir::ValueRange scores, mlir::ValueRange shifts);
  /// exp(peak - shift), for sums that were made under an earlier peak.
  mlir::Value getFade(mlir::Value peak, mlir::Value shift);
  /// What the mix is multiplied by in the end.
  mlir::Value invertTotal(mlir::Value total);
  /// Gives -inf where `key` is outside the bounds. All are vectors of i32.
  mlir::Value hideOutside(mlir::Value score, mlir::Value key, mlir::Value first,
                          mlir::Value end);
  mlir::Value toLanesOfI32(const IndexExpr &index);
  /// Swaps the odd runs of `run` lanes in `a` with the even ones in `b`.
  std::pair<mlir::Value, mlir::Value> exchange(mlir::Value a, mlir::Value b,
                                               int64_t run);
  /// For the vector that starts at `first` of `count` elements. Null if whole.
  mlir::Value getMaskAt(int64_t first, int64_t count) {
    return count - first < lanes ? builder.getMask(count - first, lanes)
                                 : nullptr;
  }
  int64_t padToVectors(int64_t count) const {
    return llvm::alignTo(count, lanes);
  }

  KernelBuilder &builder;
  BodyEmitter emitter;
  AttentionOp op;
  AttendOp attend;
  const Target &target;
  /// The type of all arithmetic.
  mlir::Type element;
  int64_t lanes, depth, columns;
  Size keys, rows, batches;
  /// Whether rows may differ in their range of keys.
  bool hasBounds;

private:
  /// exp(score - shift) / 2^halvings, where `halvings` is an i64.
  Values exponentiate(mlir::ValueRange scores, mlir::ValueRange shifts,
                      mlir::Value halvings);

  /// The index whose neighbouring values form a group, or null.
  mlir::BlockArgument head;
  int64_t group = 1;
  /// An extent for each of the op's row indices, with 1 for the query.
  Sizes batchShape;
};

void emitForManyQueries(const AttentionEmitter &shared);
/// Takes `rows` rows at a time, which divides their number.
void emitForFewQueries(const AttentionEmitter &shared, int64_t rows);

} // namespace ingle::te

#endif // INGLE_LIB_BACKEND_CPU_ATTENTION_H
