//===- IntegerWords.cpp - Integer products as dot products ----------------===//
//
// The weight keeps its elements, and the target alone says how many of them
// share a word. So one stored copy serves every method. The other operand, the
// input, adapts to an instruction that takes such words, in one of three ways:
//
//   as it is   u8 * i8    vpdpbusd
//   offset     i8 * i8    vpdpbusd of x + 128, less the sum of 128 * w
//   widened    i8 * i8    pmaddwd of x as i16
//
// All three are exact, since sums wrap around. Where neither operand is a
// constant, the narrower one takes the weight's part. Here it is always `rhs`.
//
//===----------------------------------------------------------------------===//

#include "IntegerWords.h"

#include "Words.h"
#include "ingle/Dialect/TE/Analysis/Packing.h"
#include "ingle/Dialect/TE/Analysis/Structure.h"
#include "ingle/Dialect/TE/Analysis/Updates.h"
#include "ingle/Dialect/TE/IR/TEDialect.h"
#include "ingle/Dialect/TE/Transforms/Rewriting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// The type of the operand's integers, if they are only widened.
static Type getIntegerOf(ContractionOperand operand) {
  // Neither a choice of the matrix nor the scale of a group touches a product.
  operand.dataIndices.clear();
  operand.scales.clear();
  return operand.getWidenedInteger();
}

static ReduceOp getInnerSum(const Contraction &product) {
  return product.groupSum ? product.groupSum : product.reduce;
}

SmallVector<ReduceOp> te::findIntegerProducts(func::FuncOp function) {
  SmallVector<ReduceOp> found;
  function.walk([&](arith::MulIOp multiplication) {
    auto sum = dyn_cast<ReduceOp>(multiplication->getParentOp());
    if (!sum || !multiplication.getType().isInteger(32) ||
        sum.getYielded().front() != multiplication)
      return;
    ReduceOp outer = dyn_cast<ReduceOp>(sum->getParentOp());
    std::optional<Contraction> product =
        Contraction::match(outer ? outer : sum);
    if (product && product->product == multiplication &&
        getIntegerOf(product->lhs) && getIntegerOf(product->rhs) &&
        hasFixedExtents(product->compute) && product->estimateProducts() > 0)
      found.push_back(product->reduce);
  });
  return found;
}

//===----------------------------------------------------------------------===//
// Choosing the words
//===----------------------------------------------------------------------===//

/// What the operand is where its load is out of bounds.
static int64_t getPad(const ContractionOperand &operand) {
  APInt pad;
  Value value = LoadOp(operand.load).getPad();
  if (!value || !matchPattern(value, m_ConstantInt(&pad)))
    return 0;
  return getIntegerOf(operand).isUnsignedInteger() ? int64_t(pad.getZExtValue())
                                                   : pad.getSExtValue();
}

/// Whether the sums of the weight can be worked out apart from the product.
static bool canUndoOffset(const Contraction &product) {
  LoadOp weight = product.rhs.load;
  ReduceOp sum = getInnerSum(product);
  return Packing::find(product, weight) &&
         !(weight.getPad() && !product.rhs.dataIndices.empty()) &&
         llvm::none_of(product.rhs.indexOps,
                       [&](Operation *op) { return sum->isAncestor(op); });
}

/// The format of the input's words, but for where they lie in its tensor.
static std::optional<WordFormat> chooseInputFormat(const Contraction &product,
                                                   const Target &target) {
  Type input = getIntegerOf(product.lhs), weight = getIntegerOf(product.rhs);
  auto getBits = std::mem_fn(&Type::getIntOrFloatBitWidth);
  auto getCost = [&](const WordFormat &format) {
    return std::pair(getBits(format.element), format.isOffset);
  };
  std::optional<WordFormat> best;
  int64_t terms = 0;
  for (const MatrixInstruction &row : target.instructions) {
    if (row.columns != MatrixInstruction::kLanes || row.termsPerWord == 1)
      continue;
    Type element = getElementType(row.lhs, input.getContext());
    Type other = getElementType(row.rhs, input.getContext());
    if (other != weight)
      std::swap(element, other);
    if (other != weight || getBits(element) < getBits(weight))
      continue;
    terms = terms ? terms : row.termsPerWord;
    if (row.termsPerWord != terms || getBits(element) < getBits(input))
      continue;
    WordFormat format{/*axis=*/0, /*run=*/0, terms, element};
    format.isOffset = getBits(element) == getBits(input) && element != input;
    format.pad = getPad(product.lhs);
    if ((!format.isOffset || canUndoOffset(product)) &&
        (!best || getCost(format) < getCost(*best)))
      best = format;
  }
  return best;
}

/// The index that needs the least padding to fill words, and of those the
/// longest, which for a convolution is the channels. It may be null.
static Value chooseWordIndex(const Contraction &product, int64_t terms) {
  auto getCost = [&](Value index) {
    int64_t run = getExtent(index).getStatic();
    return std::pair(double(llvm::alignTo(run, terms)) / double(run), -run);
  };
  Value best;
  for (Value index : getInnerSum(product).getIndices())
    if (getExtent(index) != 1 && findRunAxis(product.lhs.load, index) &&
        findRunAxis(product.rhs.load, index) &&
        (!best || getCost(index) < getCost(best)))
      best = index;
  return best;
}

/// Has `load` read the source of a view, such as a transpose, if the words can
/// lie there too. All readers of a weight then share them.
static void skipViews(const Contraction &product, LoadOp load, Value index) {
  while (auto view = load.getTensor().getDefiningOp<ComputeOp>()) {
    LoadOp viewed = getViewedLoad(view);
    IndexExprs at = getSubscripts(load);
    if (!viewed || load.getPad() || !staysSimple(view, at) ||
        wouldOutliveUpdate(view, load))
      return;
    redirect(load, viewed.getTensor(),
             getSubscripts(viewed, view.getIndices(), at));
    // A slice would have all of its source packed.
    if (!findRunAxis(load, index) || !Packing::find(product, load) ||
        estimateElements(viewed.getTensor()) !=
            estimateElements(view.getResult(0)))
      return redirect(load, view.getResult(0), at);
  }
}

//===----------------------------------------------------------------------===//
// Rewriting
//===----------------------------------------------------------------------===//

namespace {
class IntegerRewriter {
public:
  IntegerRewriter(MLIRContext *context, const Target &target,
                  const DenseSet<Value> &constants)
      : te(context), target(target), constants(constants) {}

  bool rewrite(Contraction product);
  /// Has gathers and the like read a weight's words, so that only those are
  /// stored.
  void redirectOtherReaders(WordFormats &formats);

private:
  bool isConstant(const ContractionOperand &operand) const {
    return constants.contains(LoadOp(operand.load).getTensor());
  }
  bool isWorthPacking(const Contraction &product,
                      const ContractionOperand &operand) const;
  bool rewriteThisWayRound(const Contraction &product);
  Words pack(const ContractionOperand &operand, Value index, WordFormat format);
  void undoOffset(const Contraction &product, DotOp dot, const Words &input,
                  const Words &weight);

  dsl::Builder te;
  const Target &target;
  const DenseSet<Value> &constants;
  /// What each tensor has been packed into.
  llvm::MapVector<Value, SmallVector<Words, 1>> packed;
  /// For each tensor of words, whether it took its source as signed or not.
  DenseMap<Value, Type> sourceIntegers;
};
} // namespace

/// Packing an operand in each call pays only if its elements are used often.
bool IntegerRewriter::isWorthPacking(const Contraction &product,
                                     const ContractionOperand &operand) const {
  constexpr double kFewestUses = 8;
  double elements = estimateElements(LoadOp(operand.load).getTensor());
  return elements != 0 && (isConstant(operand) || product.estimateProducts() >=
                                                      kFewestUses * elements);
}

Words IntegerRewriter::pack(const ContractionOperand &operand, Value index,
                            WordFormat format) {
  LoadOp load = operand.load;
  Value tensor = load.getTensor();
  format.axis = *findRunAxis(load, index);
  format.run = getExtent(index).getStatic();
  SmallVector<Words, 1> &known = packed[tensor];
  for (const Words &words : known)
    if (words.format == format &&
        sourceIntegers.lookup(words.tensor.value) == getIntegerOf(operand))
      return words;

  // There the words can share a task with the tensor. Its sizes come first.
  Operation *producer = tensor.getDefiningOp();
  Operation *next =
      producer ? producer->getNextNode() : &tensor.getParentBlock()->front();
  while (isa<arith::ConstantOp, SizeOp, tensor::DimOp>(next))
    next = next->getNextNode();
  te.insertBefore(next);
  te.setLocation(isConstant(operand) ? tensor.getLoc()
                                     : getTensorOp(load)->getLoc());
  dsl::Tensor source = wrapTensor(te, tensor);
  if (getIntegerOf(operand).isUnsignedInteger(8))
    source.dtype = dsl::DType::UInt8;
  Words words = Words::pack(source, format);
  sourceIntegers[words.tensor.value] = getIntegerOf(operand);
  // With its padding, it would count as too large to store.
  if (isConstant(operand))
    words.tensor.value.getDefiningOp()->setAttr(
        kPackedAttr, te.getOpBuilder().getUnitAttr());
  return known.emplace_back(words);
}

/// Subtracts from the sum what an input of zeros would give. That is a table
/// with an axis for all that moves the weight's load outside the sum.
void IntegerRewriter::undoOffset(const Contraction &product, DotOp dot,
                                 const Words &input, const Words &weight) {
  ReduceOp sum = getInnerSum(product);
  auto load = dot.getRhs().getDefiningOp<LoadOp>();
  auto picked = Packing::find(product, load)->dataAxes;
  // The groups come first, so that a tile loads its columns as vectors.
  SmallVector<Value> indices;
  if (product.groupSum)
    llvm::append_range(indices, ReduceOp(product.reduce).getIndices());
  llvm::append_range(indices, ComputeOp(product.compute).getIndices());
  llvm::erase_if(indices, [&](Value index) {
    return llvm::none_of(getSubscripts(load),
                         [&](const IndexExpr &own) { return own.uses(index); });
  });
  Sizes shape;
  dsl::Indices at;
  for (const Packing::DataAxis &axis : picked) {
    shape.push_back(axis.extent);
    at.push_back(axis.subscript);
  }
  shape.append(getExtents(indices));
  at.append(getIndexExprs(indices));
  llvm::append_range(indices, sum.getIndices());

  auto multiplyByZeros = [&](const dsl::Indices &i, const dsl::Indices &k) {
    IndexExprs subscripts =
        getSubscripts(load, indices, i.last(i.size() - picked.size()).then(k));
    for (auto [axis, own] : llvm::zip_first(picked, i))
      subscripts[axis.sourceAxis] =
          subscripts[axis.sourceAxis] + (own - axis.subscript) * axis.step;
    dsl::Indices word(subscripts.begin(), subscripts.end());
    Value right = (load.getPad() ? weight.tensor.loadOr(word, 0)
                                 : weight.tensor.loadInBounds(word))
                      .value;
    Value left =
        te.constant(input.format.repeat(0), input.format.getWordDType()).value;
    return te.emit<DotOp>(dsl::DType::Int32, dot.getType(), left, right,
                          dot.getLhsElement(), dot.getRhsElement());
  };
  te.insertBefore(product.compute);
  // There `prepare` is done with one weight's words before it makes the next.
  Operation *words = weight.tensor.value.getDefiningOp();
  if (words->hasAttr(kPackedAttr) &&
      llvm::all_of(shape, std::mem_fn(&Size::isStatic)))
    te.getOpBuilder().setInsertionPointAfter(words);
  dsl::Tensor excess = te.compute(shape, [&](const dsl::Indices &i) {
    return te.sum(getExtents(sum),
                  [&](const dsl::Indices &k) { return multiplyByZeros(i, k); });
  });

  te.insertBefore(sum->getNextNode());
  Value total = sum.getResult(0), own = excess.loadInBounds(at).value;
  auto exact =
      arith::SubIOp::create(te.getOpBuilder(), sum.getLoc(), total, own);
  total.replaceAllUsesExcept(exact, exact);
}

bool IntegerRewriter::rewriteThisWayRound(const Contraction &product) {
  // The weight's zeros must cancel whatever pads the input's words.
  std::optional<WordFormat> format = getPad(product.rhs) == 0
                                         ? chooseInputFormat(product, target)
                                         : std::nullopt;
  Value index = format ? chooseWordIndex(product, format->terms) : nullptr;
  if (!index)
    return false;
  skipViews(product, product.rhs.load, index);
  Words input = pack(product.lhs, index, *format);
  Words weight =
      pack(product.rhs, index,
           {/*axis=*/0, /*run=*/0, format->terms, getIntegerOf(product.rhs)});
  DotOp dot = multiplyWords(product, index, input, weight);
  if (format->isOffset)
    undoOffset(product, dot, input, weight);
  return true;
}

bool IntegerRewriter::rewrite(Contraction product) {
  if (!isWorthPacking(product, product.lhs) ||
      !isWorthPacking(product, product.rhs))
    return false;
  auto rateAsWeight = [&](const ContractionOperand &operand) {
    return std::pair(isConstant(operand),
                     -int(getIntegerOf(operand).getIntOrFloatBitWidth()));
  };
  if (rateAsWeight(product.lhs) > rateAsWeight(product.rhs))
    std::swap(product.lhs, product.rhs);
  if (rewriteThisWayRound(product))
    return true;
  std::swap(product.lhs, product.rhs);
  return rewriteThisWayRound(product);
}

/// Has the readers of a constant that are no products read the first of its
/// packed `copies`.
static void redirectToWords(dsl::Builder &te, Value tensor,
                            ArrayRef<Words> copies,
                            const DenseSet<Value> &constants) {
  for (Operation *user : llvm::to_vector(tensor.getUsers())) {
    auto load = dyn_cast<LoadOp>(user);
    auto reader = dyn_cast<ComputeOp>(getTensorOp(user));
    auto isWords = [&](const Words &words) {
      return words.tensor.value.getDefiningOp() == reader;
    };
    // A contraction that takes no words packs the weight in its own way.
    if (!load || !reader || load.getPad() || llvm::any_of(copies, isWords) ||
        constants.contains(reader.getResult(0)) ||
        isContraction(dyn_cast<ReduceOp>(load->getParentOp())))
      continue;
    te.insertBefore(load);
    IndexExprs at = getSubscripts(load);
    load.replaceAllUsesWith(copies.front()
                                .loadElement({at.begin(), at.end()})
                                .to(wrapTensor(te, tensor).dtype)
                                .value);
  }
}

void IntegerRewriter::redirectOtherReaders(WordFormats &formats) {
  for (auto &[tensor, copies] : packed)
    if (constants.contains(tensor)) {
      redirectToWords(te, tensor, copies, constants);
      formats.try_emplace(getWeightKey(tensor), copies.front().format);
    }
}

void te::readThroughWords(Value constant, const WordFormat &format,
                          const DenseSet<Value> &constants) {
  dsl::Builder te(constant.getContext());
  te.getOpBuilder().setInsertionPointAfterValue(constant);
  te.setLocation(constant.getLoc());
  dsl::Tensor source = wrapTensor(te, constant);
  if (format.element.isUnsignedInteger(8))
    source.dtype = dsl::DType::UInt8;
  Words words = Words::pack(source, format);
  words.tensor.value.getDefiningOp()->setAttr(kPackedAttr,
                                              te.getOpBuilder().getUnitAttr());
  redirectToWords(te, constant, words, constants);
}

bool te::useIntegerDotProducts(ArrayRef<ReduceOp> products,
                               const Target &target,
                               const DenseSet<Value> &constants,
                               WordFormats &formats) {
  if (products.empty())
    return false;
  ReduceOp first = products.front();
  IntegerRewriter rewriter(first.getContext(), target, constants);
  bool hasChanged = false;
  for (ReduceOp reduce : products)
    hasChanged |= rewriter.rewrite(*Contraction::match(reduce));
  rewriter.redirectOtherReaders(formats);
  return hasChanged;
}
