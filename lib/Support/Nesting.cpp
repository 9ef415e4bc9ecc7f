//===- Nesting.cpp - How deep IR may nest ---------------------------------===//

#include "ingle/Support/Nesting.h"

#include "mlir/IR/Diagnostics.h"

using namespace mlir;
using namespace ingle;

namespace {
class NestingVerifier {
public:
  /// `around` is the nearest location that is known to be fit to print.
  LogicalResult verify(Operation *op, unsigned depth, Location around);

private:
  struct Tree {
    unsigned height = 1;
    uint64_t parts = 1;
  };
  static constexpr uint64_t kMaxParts = 1 << 22;

  /// Nothing if a type or an attribute is too large to be this deep in another.
  template <typename T>
  std::optional<Tree> measure(T root, unsigned depth);
  template <typename Range>
  bool allFit(Range &&roots) {
    return llvm::all_of(
        roots, [&](auto root) { return measure(root, 0).has_value(); });
  }
  bool hasSmallParts(Operation *op);

  DenseMap<const void *, Tree> trees;
};
} // namespace

template <typename T>
std::optional<NestingVerifier::Tree> NestingVerifier::measure(T root,
                                                              unsigned depth) {
  auto known = trees.find(root.getAsOpaquePointer());
  std::optional<Tree> tree = known == trees.end() ? Tree() : known->second;
  if (depth + tree->height > kMaxNestingDepth)
    return std::nullopt;
  if (known != trees.end())
    return tree;

  // A type may hold itself, as one of LLVM's structs does.
  trees[root.getAsOpaquePointer()] = *tree;
  auto add = [&](auto part) {
    std::optional<Tree> own = tree ? measure(part, depth + 1) : std::nullopt;
    if (own && tree->parts + own->parts <= kMaxParts)
      tree = {std::max(tree->height, own->height + 1),
              tree->parts + own->parts};
    else
      tree.reset();
  };
  root.walkImmediateSubElements(add, add);
  if (tree)
    trees[root.getAsOpaquePointer()] = *tree;
  return tree;
}

bool NestingVerifier::hasSmallParts(Operation *op) {
  for (Region &region : op->getRegions())
    for (Block &block : region)
      for (BlockArgument argument : block.getArguments())
        if (!measure(argument.getType(), 0) ||
            !measure<Attribute>(argument.getLoc(), 0))
          return false;
  return allFit(op->getResultTypes()) && measure<Attribute>(op->getLoc(), 0) &&
         measure<Attribute>(op->getAttrDictionary(), 0);
}

LogicalResult NestingVerifier::verify(Operation *op, unsigned depth,
                                      Location around) {
  if (!hasSmallParts(op))
    return emitError(isa<FileLineColRange>(op->getLoc()) ? op->getLoc()
                                                         : around)
           << "a type, an attribute or a location of " << op->getName()
           << " nests more than " << kMaxNestingDepth
           << " deep, or has more than " << kMaxParts << " parts";
  if (op->getNumRegions() != 0 && depth == kMaxNestingDepth)
    return emitError(op->getLoc())
           << "regions nest more than " << kMaxNestingDepth << " deep here";
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      if (failed(verify(&inner, depth + 1, op->getLoc())))
        return failure();
  return success();
}

LogicalResult ingle::verifyNesting(Operation *root) {
  return NestingVerifier().verify(root, 0, UnknownLoc::get(root->getContext()));
}
