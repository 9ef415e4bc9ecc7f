//===- SizeChecks.h - Sizes that must agree ---------------------*- C++ -*-===//
//
// Upstream's types say only that a size varies. What the ops require of sizes
// is proved or checked here, and each check teaches what later ones need not
// repeat. A check on the arguments' sizes alone moves to the function's start,
// where passes trust it: it narrows a te.bounded, or makes one of two.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_CONVERSION_LINALGTOTE_SIZECHECKS_H
#define INGLE_LIB_CONVERSION_LINALGTOTE_SIZECHECKS_H

#include "ingle/Dialect/TE/Builder/Builder.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/Support/SaveAndRestore.h"

namespace ingle::te {

class SizeChecks {
  /// What holds from a check to the end of its block.
  struct Facts {
    /// The sizes that symbols have been found to equal.
    llvm::DenseMap<std::pair<mlir::Value, unsigned>, Size> aliases;
    /// The integers that have been found to be sizes.
    llvm::DenseMap<mlir::Value, Size> extents;
  };

public:
  enum class Relation { Equal, AtMost };

  /// Gives the arguments' open axes their symbols, and maps each such argument
  /// to its te.sized.
  SizeChecks(mlir::func::FuncOp function, mlir::IRMapping &mapping);

  /// Checks go before `op`, and their messages name it.
  void begin(mlir::Operation *op);
  /// What is learnt is forgotten when the result dies.
  llvm::SaveAndRestore<Facts> enterBlock() { return {facts}; }

  /// The plainest size that is known to be equal. A load must not rely on that
  /// to stay in bounds.
  Size resolve(const Size &size) const;
  Sizes resolve(llvm::ArrayRef<Size> sizes) const;
  /// The value of an index or an i64, if it is made of sizes.
  std::optional<Size> find(mlir::Value integer) const;
  dsl::Scalar toScalar(mlir::Value integer);
  /// Checks that an integer is from 0 to `most`.
  Size toExtent(dsl::Scalar integer, int64_t most = kMaxElements);

  /// Each {} in the message shows the next of `shown`.
  void require(const Size &first, Relation relation, const Size &second,
               llvm::StringRef message, llvm::ArrayRef<Size> shown);
  /// Checks that two sizes are equal, and gives the plainer.
  Size unify(const Size &first, const Size &second);
  /// A message about the op at hand.
  std::string describe(const llvm::Twine &problem) const;

  /// For arithmetic outside any body.
  dsl::Builder scalars;

private:
  bool isOfArguments(const Size &size) const;
  int countObscurity(const Size &size) const;
  void narrowArgument(const Size &surplus);
  void mergeArguments(const Size &difference);
  void addAlias(const Size &first, const Size &second);

  mlir::Block *entry;
  mlir::Operation *current = nullptr;
  /// For the te.bounded of each argument's axis, the size that the call gives.
  llvm::DenseMap<mlir::Value, Size> given;
  /// The checks that passes trust come before this.
  mlir::Operation *firstBound = nullptr;
  Facts facts;
};

/// Whether arithmetic on this type is that of sizes.
inline bool isSizeType(mlir::Type type) {
  return type.isIndex() || type.isSignlessInteger(64);
}

} // namespace ingle::te

#endif // INGLE_LIB_CONVERSION_LINALGTOTE_SIZECHECKS_H
