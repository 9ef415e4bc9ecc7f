//===- KernelBuilder.h - Loops and memory accesses --------------*- C++ -*-===//

#ifndef INGLE_BACKEND_COMMON_KERNELBUILDER_H
#define INGLE_BACKEND_COMMON_KERNELBUILDER_H

#include "ingle/Dialect/TE/Analysis/IndexExpr.h"

#include "mlir/IR/IRMapping.h"

namespace ingle::te {

using Values = llvm::SmallVector<mlir::Value>;

/// The bodies of a loop and of a nest, which pass values to the next iteration.
using Step = llvm::function_ref<Values(const IndexExpr &, Values)>;
using NestedStep =
    llvm::function_ref<Values(llvm::ArrayRef<IndexExpr>, Values)>;

bool isVector(mlir::Value value);

/// The variable of `KernelBuilder::getLane`, if `expr` has that and no other
/// vector. Otherwise null.
mlir::Value findLane(const IndexExpr &expr);

/// The memref that holds a tensor. Other types stay as they are.
mlir::Type getBufferType(mlir::Type type);

/// The element of such a memref.
mlir::Type getStoredType(mlir::Type element);

/// Builds loops over index expressions, and the loads and stores in them. A
/// value of `width` lanes is a vector, or a scalar if all its lanes are equal.
class KernelBuilder : public mlir::ImplicitLocOpBuilder {
public:
  /// Give the bytes that every buffer is aligned to, if the machine moves a
  /// vector at once only where that is known to be aligned.
  KernelBuilder(mlir::Location loc, const mlir::IRMapping &mapping,
                int64_t bufferAlignment = 0)
      : ImplicitLocOpBuilder(loc, loc.getContext()), mapping(mapping),
        bufferAlignment(bufferAlignment) {}

  mlir::Value materialize(const IndexExpr &expr);
  /// A value that is not negative, as a size.
  Size evaluate(const IndexExpr &expr);
  Size divideCeil(const Size &size, const Size &divisor);
  Size min(const IndexExpr &a, const IndexExpr &b);
  Size max(const IndexExpr &a, const IndexExpr &b);

  /// The index of a lane, as a variable that is a constant vector.
  IndexExpr getLane(int64_t width);
  mlir::Value broadcast(mlir::Value value, int64_t width);
  /// True for the first `count` of `width` lanes.
  mlir::Value getMask(const IndexExpr &count, int64_t width);
  /// Either mask may be null, for all lanes, and so may the result.
  mlir::Value intersect(mlir::Value a, mlir::Value b, int64_t width);

  /// Runs `body` from 0 to `count` - 1, with no loop if that is 0 or 1.
  Values loop(const Size &count, Values carried, Step body);
  /// Makes each loop with `makeLoop`, if that is given.
  Values nest(llvm::ArrayRef<Size> extents, Values carried, NestedStep body,
              llvm::function_ref<Values(const Size &, Values, Step)> makeLoop =
                  nullptr);
  /// Runs `body` from `begin` to `end` - 1, all of which are below `extent`.
  void loop(const IndexExpr &begin, const IndexExpr &end, const Size &extent,
            llvm::function_ref<void(const IndexExpr &)> body);
  /// Runs `body` for each of `count` items, on any thread. A lone item is run
  /// in place, unless it needs a thread's scratch memory.
  void parallel(const Size &count,
                llvm::function_ref<void(const IndexExpr &)> body,
                bool needsScratch = false);
  /// Runs `body` with whether `index` is below `limit`, and branches only if
  /// that is not known.
  Values branchBelow(const IndexExpr &index, const Size &limit,
                     mlir::TypeRange types,
                     llvm::function_ref<Values(bool)> body);

  mlir::Value getExtent(mlir::Value memref, int64_t axis);
  mlir::Value flatten(mlir::Value memref);
  mlir::Value allocateScratch(int64_t size, mlir::Type element);

  /// Reads from a flat memref. Where `mask` is given and false, it touches no
  /// memory out of bounds and gives `pad`, or any value if that is null.
  mlir::Value load(mlir::Value memory, const IndexExpr &offset, int64_t width,
                   mlir::Type element, mlir::Value mask = {},
                   mlir::Value pad = {});
  /// The same, where only the lanes that are set in `lanes` are read, and the
  /// others give `pad`. `findLane` finds the lane of `offset`, if it has one.
  mlir::Value loadSome(mlir::Value memory, const IndexExpr &offset,
                       llvm::ArrayRef<bool> lanes, mlir::Type element,
                       mlir::Value mask, mlir::Value pad);
  /// Writes `width` neighbouring elements, from `offset` on.
  void store(mlir::Value value, mlir::Value memory, const IndexExpr &offset,
             int64_t width, mlir::Value mask = {});

  /// What the symbols of sizes, and all else outside bodies, have become.
  const mlir::IRMapping &mapping;

private:
  mlir::Value loadStored(mlir::Value memory, const IndexExpr &offset,
                         int64_t width, mlir::Value mask);
  /// A lane with no offset gets any value. The mask is a scalar, or null.
  mlir::Value loadLanes(mlir::Value memory,
                        llvm::ArrayRef<std::optional<IndexExpr>> offsets,
                        mlir::Value mask);
  mlir::Value gather(mlir::Value memory, const IndexExpr &offset, int64_t width,
                     mlir::Value mask);
  mlir::Value finishLoad(mlir::Value stored, int64_t width, mlir::Type element,
                         mlir::Value mask, mlir::Value pad);
  llvm::MaybeAlign getAlignment(mlir::Value memory, const IndexExpr &offset,
                                int64_t width) const;

  int64_t bufferAlignment;
};

} // namespace ingle::te

#endif // INGLE_BACKEND_COMMON_KERNELBUILDER_H
