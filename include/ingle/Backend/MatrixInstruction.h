//===- MatrixInstruction.h - Instructions for sums of products --*- C++ -*-===//
//
// Each is one step of a contraction:
//
//   sums[rows, columns] += lhs[rows, terms] * rhs[terms, columns]
//
// An FMA has one row and one term, and a column for each lane of its vector. A
// dot product has several terms in each lane. A tensor core has a whole tile.
//
// Each back end has a table of them. Passes look a row up by its types, and
// name no instruction.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_BACKEND_MATRIXINSTRUCTION_H
#define INGLE_BACKEND_MATRIXINSTRUCTION_H

#include "ingle/Backend/Target.h"

#include "mlir/IR/Builders.h"

namespace ingle {

/// An element type that a table can name without an MLIRContext.
enum class Element { F64, F32, TF32, F16, BF16, I32, I16, I8, U8, U7 };

/// U8 is `ui8` and U7 is `ui7`. The other integers are signless.
mlir::Type getElementType(Element element, mlir::MLIRContext *context);

struct MatrixInstruction {
  /// Gives the new sums. On a CPU each range holds one vector, with a lane for
  /// each column, and the sums of a dot product fill a register. On a GPU it
  /// holds one thread's part of the tile.
  using Emit = llvm::SmallVector<mlir::Value>(mlir::ImplicitLocOpBuilder &,
                                              const MatrixInstruction &,
                                              mlir::ValueRange lhs,
                                              mlir::ValueRange rhs,
                                              mlir::ValueRange sums);

  /// For `columns`: as many as a vector has lanes.
  static constexpr int64_t kLanes = 0;

  /// One step of an instruction that keeps a sum in each lane, for scalars or
  /// for vectors of any length.
  mlir::Value emitForLanes(mlir::ImplicitLocOpBuilder &builder,
                           const Target &target, mlir::Value lhs,
                           mlir::Value rhs, mlir::Value sums) const;

  /// As the maker's manual has it.
  llvm::StringLiteral name;
  FeatureSet needs;
  int64_t rows, columns, terms;
  Element lhs, rhs, sum;
  /// How it packs the reduction axis. With more than one term to a word, both
  /// operands are tensors of words, and their product is a `te.dot`. A word is
  /// an integer with room for so many elements.
  int64_t termsPerWord;
  Emit *emit;
  /// The vector registers that it takes beside its operands and its sums.
  int64_t temporaries = 0;
};

/// The target's best instruction for these types that keeps one sum in each
/// lane of a vector, or in each thread of a GPU. Null if it has none. An
/// instruction for bytes also takes `ui7`.
const MatrixInstruction *
findLaneInstruction(const Target &target, mlir::Type lhs, mlir::Type rhs,
                    mlir::Type sum,
                    std::optional<int64_t> termsPerWord = std::nullopt);

/// The target's instruction that adds `product`, a multiplication or a
/// `te.dot`, to a sum, or null. With it comes the operand that it takes first.
std::pair<const MatrixInstruction *, unsigned>
findInstructionFor(mlir::Operation *product, const Target &target);

/// The target's best instruction that multiplies whole tiles of `operand` into
/// float32 sums, or null.
const MatrixInstruction *findTileInstruction(const Target &target,
                                             mlir::Type operand);

/// Sees a vector of words as one of the elements that they hold.
mlir::Value unpackWords(mlir::ImplicitLocOpBuilder &builder, mlir::Value words,
                        Element element);

/// For the rows of both back ends' tables.
MatrixInstruction::Emit emitFMA;

} // namespace ingle

#endif // INGLE_BACKEND_MATRIXINSTRUCTION_H
