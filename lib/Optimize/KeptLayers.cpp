//===- KeptLayers.cpp - The weights that keep all their bits --------------===//

#include "KeptLayers.h"

#include "Weights.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Optimize/Passes.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

namespace ingle::te {
#define GEN_PASS_DEF_KEEPPRECISION
#include "ingle/Optimize/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

bool te::keepsPrecision(BlockArgument weight) {
  auto function = cast<func::FuncOp>(weight.getOwner()->getParentOp());
  auto kept = function->getParentOfType<ModuleOp>()->getAttrOfType<ArrayAttr>(
      kFullPrecisionAttr);
  return kept &&
         llvm::is_contained(
             kept, function.getArgAttr(weight.getArgNumber(), kNameAttr));
}

void te::keepPrecision(ModuleOp module, ArrayRef<Attribute> names) {
  SetVector<Attribute> kept;
  if (auto earlier = module->getAttrOfType<ArrayAttr>(kFullPrecisionAttr))
    kept.insert_range(earlier);
  kept.insert_range(names);
  module->setAttr(kFullPrecisionAttr,
                  ArrayAttr::get(module.getContext(), kept.getArrayRef()));
}

namespace {
/// One of the names that a tensor has in PyTorch. A tied one has several.
struct TensorPath {
  StringRef path;
  /// Its `ingle.name`, or null if no method reads it.
  Attribute weight;
};
} // namespace

static SmallVector<TensorPath> findTensorPaths(ModuleOp module,
                                               const WeightArguments &weights) {
  SmallVector<TensorPath> paths;
  auto add = [&](DictionaryAttr lists, StringRef key, Attribute weight) {
    if (auto list = lists ? lists.getAs<ArrayAttr>(key) : nullptr)
      for (StringRef path : list.getAsValueRange<StringAttr>())
        paths.push_back({path, weight});
  };
  auto aliases = module->getAttrOfType<DictionaryAttr>(kCheckpointNamesAttr);
  for (const auto &[key, arguments] : weights) {
    auto name = cast<StringAttr>(key.first);
    paths.push_back({name, name});
    add(aliases, name, name);
  }
  add(module->getAttrOfType<DictionaryAttr>(kStateDictAttr), "names", nullptr);
  return paths;
}

/// Matches the paths that are the layer's, or lie beneath it.
static llvm::Regex matchBeneath(StringRef layer) {
  SmallVector<StringRef> parts;
  layer.split(parts, '*');
  return {"^" +
          llvm::join(llvm::map_to_vector(parts, llvm::Regex::escape), ".*") +
          "($|[.[])"};
}

static void reportUnknownLayer(StringRef layer, ArrayRef<TensorPath> paths,
                               MLIRContext *context) {
  SetVector<StringRef> known;
  for (const TensorPath &tensor : paths)
    for (StringRef path = tensor.path; known.insert(path);)
      path = path.rsplit('.').first;
  // A user may have left out the first parts of a name.
  auto measure = [&](StringRef name) {
    return name.ends_with(("." + layer).str())
               ? 0
               : name.edit_distance_insensitive(layer);
  };
  SmallVector<std::pair<unsigned, StringRef>> nearest;
  for (StringRef name : known)
    nearest.emplace_back(measure(name), name);
  llvm::sort(nearest);
  constexpr size_t kMostShown = 3;
  InFlightDiagnostic diag = emitError(UnknownLoc::get(context))
                            << "cannot keep '" << layer
                            << "' in full precision: no layer of that name has "
                               "a weight; the nearest names are ";
  llvm::interleaveComma(ArrayRef(nearest).take_front(kMostShown), diag,
                        [&](auto near) { diag << "'" << near.second << "'"; });
}

namespace {
struct KeepPrecisionPass : te::impl::KeepPrecisionBase<KeepPrecisionPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    WeightArguments weights =
        layers.empty() ? WeightArguments() : findWeights(module);
    if (weights.empty())
      return markAllAnalysesPreserved();
    SmallVector<TensorPath> paths = findTensorPaths(module, weights);
    SmallVector<Attribute> kept;
    for (const std::string &layer : layers) {
      llvm::Regex beneath = matchBeneath(layer);
      bool isKnown = false;
      for (const TensorPath &tensor : paths) {
        if (!beneath.match(tensor.path))
          continue;
        isKnown = true;
        if (tensor.weight)
          kept.push_back(tensor.weight);
      }
      if (!isKnown) {
        reportUnknownLayer(layer, paths, &getContext());
        signalPassFailure();
      }
    }
    keepPrecision(module, kept);
  }
};
} // namespace
