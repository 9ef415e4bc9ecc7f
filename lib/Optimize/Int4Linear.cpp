//===- Int4Linear.cpp - Linear layers with weights of 4 bits --------------===//
//
// Int4Weight.h gives the stored form. The input is rotated and rounded to int8,
// and a product then takes one of two forms, by the most rows that it can have:
//
//   few    sum over groups of multiplier * (sum of dot(lookup(codes), input))
//   many   sum of dot(unpacked, input), after a compute that unpacks the weight
//
// The first reads half a byte for each weight, which is what a few rows wait
// for. The second has the inner loop of an int8 product.
//
//===----------------------------------------------------------------------===//

#include "Int4Linear.h"

#include "Int4Weight.h"
#include "IntegerProducts.h"
#include "Words.h"
#include "ingle/Backend/Backend.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using dsl::DType;
using dsl::Index;
using dsl::Indices;
using dsl::Scalar;

//===----------------------------------------------------------------------===//
// The layers that need more bits
//===----------------------------------------------------------------------===//

static bool isProductOrAttention(Operation *op) {
  auto compute = dyn_cast<ComputeOp>(op);
  return compute ? isContraction(getAnchor(compute)) : isa<AttentionOp>(op);
}

/// The uses by which the result of `layer` reaches the next products.
static SmallVector<OpOperand *> findNextProducts(Operation *layer) {
  SmallVector<OpOperand *> uses;
  SetVector<Operation *> reached;
  reached.insert(layer);
  for (size_t i = 0; i < reached.size(); ++i)
    for (OpOperand &use : reached[i]->getUses()) {
      if (use.get().getType().isIndex())
        continue;
      Operation *reader = getTensorOp(use.getOwner());
      if (isProductOrAttention(reader))
        uses.push_back(&use);
      else
        reached.insert(reader);
    }
  return uses;
}

static bool followsProduct(Operation *layer) {
  SetVector<Operation *> reached;
  reached.insert(layer);
  for (size_t i = 0; i < reached.size(); ++i)
    for (Value input : getInputs(reached[i]))
      if (Operation *source = input.getDefiningOp();
          source && reached.insert(source) && isProductOrAttention(source))
        return true;
  return false;
}

static bool readsValuesOfAttention(OpOperand *use) {
  auto attention = dyn_cast<AttentionOp>(use->getOwner()->getParentOp());
  auto load = dyn_cast<LoadOp>(use->getOwner());
  return attention && load && dependsOn(load, attention.getColumnIndex());
}

/// Two kinds of layer lose far more at 4 bits than their share of the bytes:
/// the one that makes attention's values, and a last one that widens, as the
/// projection to a vocabulary does.
static bool isSensitive(const Contraction &product, bool widens) {
  SmallVector<OpOperand *> next = findNextProducts(product.compute);
  return next.empty() ? widens && followsProduct(product.compute)
                      : llvm::all_of(next, readsValuesOfAttention);
}

//===----------------------------------------------------------------------===//
// Collecting layers
//===----------------------------------------------------------------------===//

/// The index of the result that runs over all rows of the weight, or null.
static Value findOutputIndex(const Contraction &product, int64_t termAxis) {
  LoadOp weight = product.rhs.load;
  IndexExpr row = getSubscripts(weight)[1 - termAxis];
  for (Value index : ComputeOp(product.compute).getIndices())
    if (row == getIndexExpr(index) &&
        getExtent(index) == weight.getShape()[1 - termAxis])
      return index;
  return nullptr;
}

bool Int4Layers::add(ArrayRef<WeightReaders> methods, const Target &target) {
  ArrayRef<int64_t> shape =
      cast<ShapedType>(methods.front().weight.getType()).getShape();
  std::optional<int64_t> axis = findCommonAxis(methods);
  if (!axis || shape.size() != 2)
    return false;
  int64_t terms = shape[*axis], outputs = shape[1 - *axis];
  // One sum of int32 takes all the terms of an unpacked row.
  if (Rotation(terms).getLength() > INT32_MAX / INT8_MAX / Int4Weight::kZero)
    return false;

  constexpr int64_t kSumBytes = 4;
  Layer layer{
      {},
      *axis,
      target.backend->getPanelWidth(outputs, target.vectorBytes / kSumBytes)};
  for (const WeightReaders &readers : methods) {
    // A view whose readers now load the weight itself is unused.
    if (!llvm::all_of(readers.others, [](LoadOp load) {
          return getTensorOp(load)->use_empty();
        }))
      return false;
    for (const Contraction &product : readers.products)
      if (!findOutputIndex(product, *axis) ||
          isSensitive(product, outputs > terms))
        return false;
    if (!readers.products.empty())
      layer.methods.push_back(readers);
  }
  layers.push_back(std::move(layer));
  return true;
}

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

static Scalar multiplyEntries(Scalar entries, Scalar steps) {
  MLIRContext *context = steps.value.getContext();
  return steps.builder->emit<DotOp>(DType::Int32, steps.value.getType(),
                                    steps.value, entries.value,
                                    getElementType(Element::I8, context),
                                    getElementType(Element::U7, context));
}

namespace {
/// The input of a product, for sums over runs of its words.
class InputWords {
public:
  InputWords(const LinearInput &input, int64_t runLength);

  /// The sum over a run, less what the entries' zero adds to it. `getEntries`
  /// gets the indices of `shape`, which count the run's words.
  Scalar multiply(const Index &run, const dsl::Shape &shape,
                  dsl::Body getEntries) const;

private:
  Indices row;
  int64_t runLength;
  dsl::Tensor words, excess;
};
} // namespace

InputWords::InputWords(const LinearInput &input, int64_t runLength)
    : row(input.row), runLength(runLength) {
  dsl::Tensor steps = Int4Weight::padToGroups(input.rows.steps);
  dsl::Builder &te = *steps.builder;
  words = packIntoWords(te, steps.value, steps.rank() - 1, Element::I8);
  Sizes shape = words.extents();
  shape.back() = words.size(-1) / runLength;
  excess = te.compute(shape, [&](const Indices &i) {
    return te.sum({runLength}, [&](const Indices &k) {
      return multiplyEntries(
          te.constant(Int4Weight::kZero * 0x01010101, DType::Int32),
          words.loadInBounds(
              i.first(row.size()).then({i.back() * runLength + k[0]})));
    });
  });
}

Scalar InputWords::multiply(const Index &run, const dsl::Shape &shape,
                            dsl::Body getEntries) const {
  Scalar sum = words.builder->sum(shape, [&](const Indices &k) {
    Index word = run * runLength + linearize(k, dsl::Extents(shape));
    Scalar steps = words.loadInBounds(row.then({word}));
    return multiplyEntries(getEntries(k), steps);
  });
  return (sum - excess.loadInBounds(row.then({run}))).to(DType::Float32);
}

/// Whether unpacking the weight once may take less time than decoding it for
/// each tile of rows.
static bool mayHaveManyRows(const Contraction &product, Value output) {
  constexpr double kFewRows = 32;
  double rows = 1;
  for (Value index : ComputeOp(product.compute).getIndices())
    if (index != output)
      rows *= double(getExtent(index).getBounds().max);
  return rows > kFewRows;
}

static void rewriteProduct(const Contraction &product, int64_t termAxis,
                           const Int4Weight &weight, dsl::Tensor factors) {
  constexpr int64_t kGroupWords = Int4Weight::kGroupWords;
  dsl::Builder &te = *factors.builder;
  Value index = findOutputIndex(product, termAxis);
  Index output = getIndexExpr(index);
  int64_t groups = weight.countGroups();
  bool unpacks = mayHaveManyRows(product, index);
  LinearInput input = quantizeInput(te, product, factors);
  InputWords words(input, unpacks ? groups * kGroupWords : kGroupWords);
  te.insertBefore(product.compute);
  dsl::Tensor unpacked = unpacks ? weight.unpack() : dsl::Tensor();

  auto sumUnpacked = [&] {
    int64_t width = unpacked.size(-1);
    Scalar sum =
        words.multiply(0, {groups, kGroupWords}, [&](const Indices &k) {
          return unpacked.loadInBounds(
              {output / width, k[0], k[1], output % width});
        });
    return sum * Int4Weight::kUnpackedStep;
  };
  auto sumGroup = [&](const Indices &group) {
    Scalar sum =
        words.multiply(group[0], {kGroupWords / 2, 2}, [&](const Indices &k) {
          return weight.loadEntries(output, group[0], k[0], k[1]);
        });
    return sum * weight.loadMultiplier(output, group[0]).to(DType::Float32);
  };
  replaceSum(te, product, [&] {
    Scalar sum = unpacks ? sumUnpacked() : te.sum({groups}, sumGroup);
    sum = sum * weight.scales.loadInBounds({output});
    return sum * input.rows.peaks.loadInBounds(input.row);
  });
}

//===----------------------------------------------------------------------===//
// Siblings
//===----------------------------------------------------------------------===//

static Value findViewedTensor(Value tensor) {
  while (auto view = tensor.getDefiningOp<ComputeOp>()) {
    LoadOp viewed = getViewedLoad(view);
    if (!viewed)
      break;
    tensor = viewed.getTensor();
  }
  return tensor;
}

std::pair<int64_t, SmallVector<Value>>
Int4Layers::Layer::getTermsAndInputs() const {
  SmallVector<Value> inputs;
  for (const WeightReaders &readers : methods)
    for (const Contraction &product : readers.products)
      inputs.push_back(findViewedTensor(LoadOp(product.lhs.load).getTensor()));
  auto type = cast<ShapedType>(methods.front().weight.getType());
  return {type.getDimSize(termAxis), inputs};
}

void Int4Layers::rewriteSiblings(dsl::Builder &te, ArrayRef<Layer> siblings) {
  for (size_t method : llvm::seq(siblings.front().methods.size())) {
    auto originals = llvm::map_to_vector(siblings, [&](const Layer &layer) {
      return WeightRows{wrapTensor(te, layer.methods[method].weight),
                        layer.termAxis};
    });
    startAt(te, siblings.front().methods[method].weight);
    dsl::Tensor factors = findTermFactors(originals);
    SmallVector<Int4Weight> weights;
    for (auto [layer, original] : llvm::zip_equal(siblings, originals)) {
      te.setLocation(original.tensor.value.getLoc());
      weights.push_back(
          Int4Weight::quantize(original, factors, layer.panelWidth));
    }
    for (auto [layer, weight] : llvm::zip_equal(siblings, weights))
      for (const Contraction &product : layer.methods[method].products)
        rewriteProduct(product, layer.termAxis, weight, factors);
  }
}

void Int4Layers::rewrite(dsl::Builder &te) {
  llvm::MapVector<std::pair<int64_t, SmallVector<Value>>, SmallVector<Layer, 0>>
      families;
  for (const Layer &layer : layers)
    families[layer.getTermsAndInputs()].push_back(layer);
  // `prepare` holds the originals of all that share their factors at once.
  constexpr size_t kMostSiblings = 3;
  for (ArrayRef<Layer> family : families.values())
    for (size_t first = 0; first < family.size(); first += kMostSiblings)
      rewriteSiblings(te, family.drop_front(first).take_front(kMostSiblings));
}
