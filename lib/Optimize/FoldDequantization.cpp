//===- FoldDequantization.cpp - Multiply the levels of quantized tensors --===//
//
// A quantized model multiplies floats that stand for bytes. Where both factors
// do, and neither's scale s or zero point z changes along the sum,
//
//   sum (a - za) sa * (w - zw) sw  =  sa sw * (sum a w  -  za * sum w
//                                              -  zw * sum a  +  K za zw)
//
// for K terms. `sum a w` is a plain integer product, and the other two sums are
// computes of their own, so that of a weight is worked out ahead of time. The
// bracket is exact: it is added up in int32 where the ranges of the zero points
// show that it fits, and otherwise in float64.
//
// Where only a weight stands for bytes, the kernel decodes them as it goes, and
// so does a gather of its rows. Either way, the floats are never stored. The
// same goes for a matrix of 16-bit floats that is widened before it is
// multiplied.
//
//===----------------------------------------------------------------------===//

#include "Dequantization.h"
#include "Weights.h"
#include "Words.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/TE/Analysis/Contraction.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Dialect/TE/Transforms/Rewriting.h"
#include "ingle/Optimize/Passes.h"
#include "ingle/Support/Walks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

namespace ingle::te {
#define GEN_PASS_DEF_FOLDDEQUANTIZATION
#include "ingle/Optimize/Passes.h.inc"
} // namespace ingle::te

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using dsl::DType;
using dsl::Indices;
using dsl::Scalar;

namespace {
class DequantizationFolder {
public:
  explicit DequantizationFolder(func::FuncOp function);
  /// Comes for each compute in order. It erases nothing, since the analysis
  /// refers to the ops.
  void visit(ComputeOp compute);

private:
  std::optional<Dequantized> describeFactor(const ContractionOperand &operand,
                                            ReduceOp reduce);
  std::optional<Dequantized> describePadded(LoadOp load);
  Scalar sumLevels(const Contraction &product, const Dequantized &factor);
  void finishSum(ReduceOp reduce, ArrayRef<Dequantized> factors,
                 function_ref<Scalar(Scalar)> correct);
  bool multiplyLevels(const Contraction &product);
  bool readsQuantizedWeight(LoadOp load) const;
  void decodeInPlace(LoadOp load);

  dsl::Builder te;
  DequantizationAnalysis analysis;
  DenseSet<Value> constants;
};
} // namespace

/// Whether `op` is a compute that only widens the floats of an argument.
static bool widensArgument(Operation *op) {
  auto compute = dyn_cast_if_present<ComputeOp>(op);
  auto widened =
      compute && compute.getNumResults() == 1
          ? compute.getYielded().front().getDefiningOp<arith::ExtFOp>()
          : nullptr;
  auto load = widened ? widened.getIn().getDefiningOp<LoadOp>() : nullptr;
  return load && isa<BlockArgument>(load.getTensor()) &&
         widened.getType().isF32();
}

DequantizationFolder::DequantizationFolder(func::FuncOp function)
    : te(function.getContext()) {
  constants.insert_range(function.getArguments().drop_front(
      getNumInputs(function, function.getNumArguments())));
}

/// A convolution pads with 0, whose level is the zero point.
std::optional<Dequantized> DequantizationFolder::describePadded(LoadOp load) {
  const Dequantized *element = analysis.find(load.getTensor());
  if (!element || isGather(load) ||
      !(matchPattern(load.getPad(), m_AnyZeroFloat()) ||
        matchPattern(load.getPad(), m_Zero())))
    return std::nullopt;
  std::optional<WholeRange> zero = element->getZeroRange();
  WholeRange range = element->getLevelRange();
  if (!zero || zero->least != zero->most || zero->least < range.least ||
      zero->most > range.most)
    return std::nullopt;
  auto source = load.getTensor().getDefiningOp<ComputeOp>();
  Sizes shape = getExtents(source);
  IndexExprs at = getSubscripts(load);
  for (auto [index, subscript, extent] :
       llvm::zip_equal(source.getIndices(), at, shape))
    if (!subscript.isWithin(extent) &&
        (element->scalesUse(index) || element->zeroUses(index)))
      return std::nullopt;

  // The guard needs levels that have the shape of the floats.
  LoadOp stored = element->getLoad();
  dsl::Tensor levels = wrapTensor(te, stored.getTensor());
  if (stored.getPad() || levels.extents() != shape ||
      getSubscripts(stored, element->levels.indices, element->levels.at) !=
          getIndexExprs(source.getIndices())) {
    te.insertBefore(source);
    levels = te.compute(shape, [&](const Indices &i) {
      return element->levels.substitute(source.getIndices(), i).emit(te);
    });
  }
  Dequantized padded = element->substitute(source.getIndices(), at);
  te.insertBefore(load);
  padded.levels = {
      levels.loadOr(Indices(at.begin(), at.end()), zero->least).value};
  return padded;
}

/// Nothing unless its scales can leave the sum.
std::optional<Dequantized>
DequantizationFolder::describeFactor(const ContractionOperand &operand,
                                     ReduceOp reduce) {
  std::optional<Dequantized> factor;
  if (const Dequantized *described = analysis.find(operand.value))
    factor = *described;
  else if (LoadOp load = operand.load;
           load.getPad() &&
           llvm::all_of(operand.decoding, llvm::IsaPred<arith::ExtFOp>))
    factor = describePadded(load);
  if (!factor || factor->isRounded || factor->scalesUse(reduce.getIndices()))
    return std::nullopt;
  return factor;
}

/// The sum of a factor's levels, for the element that the product is at.
Scalar DequantizationFolder::sumLevels(const Contraction &product,
                                       const Dequantized &factor) {
  ComputeOp compute = product.compute;
  ReduceOp reduce = product.reduce;
  SmallVector<Value> indices = llvm::filter_to_vector(
      ValueRange(compute.getIndices()),
      [&](Value index) { return factor.levels.uses(index); });
  IndexExprs at = getIndexExprs(indices);
  Sizes shape = getExtents(indices);
  llvm::append_range(indices, reduce.getIndices());

  OpBuilder::InsertPoint epilogue = te.getOpBuilder().saveInsertionPoint();
  te.insertBefore(compute);
  dsl::Tensor sums = te.compute(shape, [&](const Indices &i) {
    return te.sum(getExtents(reduce), [&](const Indices &k) {
      return factor.substitute(indices, i.then(k))
          .emitLevel(te)
          .to(DType::Int32);
    });
  });
  te.getOpBuilder().restoreInsertionPoint(epilogue);
  return sums.loadInBounds(Indices(at.begin(), at.end()));
}

/// Gives the sum the type of its new term. Its readers get it corrected, in the
/// type that it had, and times the scales of `factors`.
void DequantizationFolder::finishSum(ReduceOp reduce,
                                     ArrayRef<Dequantized> factors,
                                     function_ref<Scalar(Scalar)> correct) {
  Value sum = reduce.getResult(0);
  SmallVector<OpOperand *> readers(llvm::make_pointer_range(sum.getUses()));
  DType dtype = wrapTensor(te, sum).dtype;
  sum.setType(reduce.getYielded().front().getType());
  te.insertBefore(reduce->getNextNode());
  te.setLocation(reduce.getLoc());
  Scalar total = correct({&te, sum, wrapTensor(te, sum).dtype}).to(dtype);
  for (const Dequantized &factor : factors)
    for (const Dequantized::Scale &scale : factor.scales) {
      Scalar size = scale.factor.emit(te).to(dtype);
      total = scale.divides ? total / size : total * size;
    }
  for (OpOperand *reader : readers)
    reader->set(total.value);
}

static bool fitsInInt32(const Size &terms, WholeRange a, WholeRange b) {
  return terms.isAtMost(INT32_MAX / (a.getMagnitude() * b.getMagnitude()));
}

/// The range of a level minus the zero point.
static std::optional<WholeRange> getStepRange(const Dequantized &factor) {
  WholeRange levels = factor.getLevelRange();
  std::optional<WholeRange> zero = factor.getZeroRange();
  if (!zero)
    return std::nullopt;
  return WholeRange{levels.least - zero->most, levels.most - zero->least};
}

bool DequantizationFolder::multiplyLevels(const Contraction &product) {
  ReduceOp reduce = product.reduce;
  Type type = product.getAccumulatorType();
  if ((!type.isF32() && !type.isF64() && !type.isInteger(32)) ||
      (product.lhs.getWidenedInteger() && product.rhs.getWidenedInteger()))
    return false;
  SmallVector<Dequantized, 2> factors;
  for (const ContractionOperand *operand : product.getOperandsAsWritten()) {
    std::optional<Dequantized> factor = describeFactor(*operand, reduce);
    if (!factor || factor->zeroUses(reduce.getIndices()))
      return false;
    factors.push_back(*factor);
  }
  const Dequantized &a = factors[0], &b = factors[1];

  // A sum of int32 wraps in the same way in either form.
  Size terms = product.countTerms();
  if (!type.isInteger() &&
      !fitsInInt32(terms, a.getLevelRange(), b.getLevelRange()))
    return false;
  std::optional<WholeRange> first = getStepRange(a), second = getStepRange(b);
  DType exact = type.isInteger() ||
                        (first && second && fitsInInt32(terms, *first, *second))
                    ? DType::Int32
                    : DType::Float64;

  te.insertBefore(product.compute);
  Scalar count = te.size(terms);
  Operation *yield = reduce.getBody()->getTerminator();
  te.insertBefore(yield);
  Scalar left = a.emitLevel(te).to(DType::Int32);
  yield->setOperand(0, (left * b.emitLevel(te).to(DType::Int32)).value);

  auto emitZero = [&](const Dequantized &factor) {
    std::optional<WholeRange> range = factor.getZeroRange();
    return range && range->least == range->most
               ? te.constant(range->least, exact)
               : factor.zero->emit(te).to(exact);
  };
  finishSum(reduce, factors, [&](Scalar total) {
    if (b.zero) {
      Scalar steps = sumLevels(product, a).to(exact);
      if (a.zero)
        steps = steps - count.to(exact) * emitZero(a);
      steps = steps * emitZero(b);
      total = total.to(exact) - steps;
    }
    if (a.zero) {
      Scalar levels = sumLevels(product, b).to(exact);
      levels = levels * emitZero(a);
      total = total.to(exact) - levels;
    }
    return total;
  });
  return true;
}

bool DequantizationFolder::readsQuantizedWeight(LoadOp load) const {
  return !load.getPad() && constants.contains(load.getTensor()) &&
         analysis.find(load.getTensor());
}

/// Substitutes the computes that lie between the stored bytes and `load`.
void DequantizationFolder::decodeInPlace(LoadOp load) {
  auto producer = load.getTensor().getDefiningOp<ComputeOp>();
  IndexExprs at = getSubscripts(load);
  if (!producer || producer.getNumResults() != 1 || load.getPad() ||
      getAnchor(producer) || !staysSimple(producer, at))
    return;
  // Zero points and scales may be expanded, or filled with one number.
  if (!analysis.find(load.getTensor()) && !getViewedLoad(producer) &&
      !widensArgument(producer) &&
      !matchPattern(producer.getYielded().front(), m_Constant()))
    return;
  OpBuilder builder(load);
  load.replaceAllUsesWith(inlineBody(builder, producer, at).front());
  SmallVector<LoadOp> added;
  size_t count = getLoads(producer).size();
  for (Operation *op = load->getPrevNode(); op && added.size() < count;
       op = op->getPrevNode())
    if (auto inner = dyn_cast<LoadOp>(op))
      added.push_back(inner);
  for (LoadOp inner : added)
    decodeInPlace(inner);
}

void DequantizationFolder::visit(ComputeOp compute) {
  noteIfConstant(compute, constants);
  analysis.visit(compute);
  for (LoadOp load : getLoads(compute))
    if (isGather(load) && readsQuantizedWeight(load))
      decodeInPlace(load);

  std::optional<Contraction> product = Contraction::match(compute);
  if (!product || !hasFixedExtents(compute) ||
      product->estimateProducts() == 0 ||
      (product->sumsBareProducts() && multiplyLevels(*product)) ||
      constants.contains(compute.getResult(0)))
    return;
  for (const ContractionOperand *operand : product->getOperandsAsWritten()) {
    LoadOp load = operand->load;
    // A convolution may do better by Winograd's method, which takes float32.
    bool isWidenedMatrix = constants.contains(load.getTensor()) &&
                           widensArgument(load.getTensor().getDefiningOp()) &&
                           product->getReductionIndices().size() == 1;
    // The scale stays in the sum, which huge inputs could else overflow.
    if (isWidenedMatrix || readsQuantizedWeight(load))
      decodeInPlace(load);
  }
}

namespace {
struct FoldDequantizationPass
    : te::impl::FoldDequantizationBase<FoldDequantizationPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.isPublic() || function->hasAttr(kTaskAttr) ||
        function->hasAttr(kScheduleAttr) || function->hasAttr(kPrepareAttr) ||
        !containsOp(function,
                    [](Operation *op) {
                      return widensByte(op) || widensArgument(op);
                    }) ||
        getPhase(function) != Phase::Tensors)
      return markAllAnalysesPreserved();
    SmallVector<ComputeOp> computes;
    function.walk([&](ComputeOp compute) { computes.push_back(compute); });
    DequantizationFolder folder(function);
    for (ComputeOp compute : computes)
      folder.visit(compute);
    eraseUnused(function);
  }
};
} // namespace
