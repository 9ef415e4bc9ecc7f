//===- Words.cpp - Operands for dot-product instructions ------------------===//

#include "Words.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using dsl::DType;

dsl::Tensor te::wrapTensor(dsl::Builder &te, Value tensor) {
  Type element = getElementTypeOrSelf(tensor);
  for (DType dtype :
       {DType::Bool, DType::Int8, DType::Int16, DType::Int32, DType::Int64,
        DType::Float16, DType::BFloat16, DType::Float64})
    if (dsl::getElementType(dtype, element.getContext()) == element)
      return {&te, tensor, dtype};
  return {&te, tensor, DType::Float32};
}

static int64_t getPlaceBits(Type element) {
  return llvm::PowerOf2Ceil(element.getIntOrFloatBitWidth());
}

DType WordFormat::getWordDType() const {
  int64_t bits = terms * getPlaceBits(element);
  return bits == 16 ? DType::Int16 : bits == 32 ? DType::Int32 : DType::Int64;
}

int64_t WordFormat::repeat(int64_t value) const {
  int64_t bits = getPlaceBits(element);
  APInt place = APInt(64, value).trunc(bits);
  if (isOffset)
    place.flipBit(bits - 1);
  return APInt::getSplat(terms * bits, place).getSExtValue();
}

Words Words::pack(dsl::Tensor source, const WordFormat &format) {
  dsl::Builder &te = *source.builder;
  int64_t axis = format.axis, run = format.run;
  int64_t words = format.countWordsInRun(), bits = getPlaceBits(format.element);
  DType dtype = format.getWordDType();
  int64_t below = dsl::getBitWidth(dtype) - bits;
  Sizes shape = source.extents();
  int64_t length = source.size(axis);
  shape[axis] = int64_t(llvm::divideCeil(length, run)) * words;

  auto makeWord = [&](const dsl::Indices &i) {
    // An element in the high bits of a word, with zeros below it.
    auto getHigh = [&](int64_t place) {
      IndexExpr term = i[axis] % words + place * words;
      dsl::Indices at = i.with(axis, i[axis] / words * run + term);
      if (format.element.isBF16())
        return reinterpret(source.loadInBounds(at)
                               .to(DType::BFloat16)
                               .rounded()
                               .to(DType::Float32),
                           dtype);
      dsl::Scalar x = at[axis].isWithin(length) ? source.loadInBounds(at)
                                                : source.loadOr(at, format.pad);
      if (length > run && !term.isWithin(run))
        x = select(te.position(term) < run, x, 0);
      return x.to(dtype) << below;
    };
    dsl::Scalar word = getHigh(0);
    for (int64_t place : llvm::seq<int64_t>(1, format.terms)) {
      dsl::Scalar low = (word >> bits) & llvm::maxUIntN(below);
      word = low | getHigh(place);
    }
    return format.isOffset ? word ^ format.repeat(0) : word;
  };
  return {te.compute(shape, makeWord), format};
}

dsl::Scalar Words::loadElement(const dsl::Indices &i) const {
  int64_t words = format.countWordsInRun();
  const IndexExpr &at = i[format.axis];
  IndexExpr term = at % format.run;
  dsl::Scalar word = tensor.loadInBounds(
      i.with(format.axis, at / format.run * words + term % words));
  if (format.isOffset)
    word = word ^ format.repeat(0);
  return word >> tensor.builder->position(term / words).to(word.dtype) *
                     getPlaceBits(format.element);
}

std::optional<int64_t> te::findRunAxis(LoadOp load, Value index) {
  IndexExprs subscripts = getSubscripts(load);
  auto usesIndex = [&](const IndexExpr &own) { return own.uses(index); };
  Size run = getExtent(index);
  if (!run.isStatic() || llvm::count_if(subscripts, usesIndex) != 1 ||
      dependsThroughData(load, index))
    return std::nullopt;
  int64_t axis = llvm::find_if(subscripts, usesIndex) - subscripts.begin();
  IndexExpr start = subscripts[axis] - getIndexExpr(index);
  if (start.uses(index) || start.mod(run) != 0 ||
      ShapedType::isDynamic(load.getShape()[axis]))
    return std::nullopt;
  return axis;
}

/// The subscripts of the words for `load`, with `index` counting words.
static dsl::Indices findWord(LoadOp load, Value index,
                             const WordFormat &format) {
  IndexExprs subscripts = getSubscripts(load);
  int64_t words = format.countWordsInRun();
  IndexExpr &own = subscripts[format.axis];
  own = (own - getIndexExpr(index)) / format.run * words +
        IndexExpr::variable(index, words);
  return {subscripts.begin(), subscripts.end()};
}

DotOp te::multiplyWords(const Contraction &product, Value index,
                        const Words &lhs, const Words &rhs) {
  auto sum = cast<ReduceOp>(index.getParentBlock()->getParentOp());
  LoadOp lhsLoad = product.lhs.load, rhsLoad = product.rhs.load;
  dsl::Indices atLhs = findWord(lhsLoad, index, lhs.format);
  dsl::Indices atRhs = findWord(rhsLoad, index, rhs.format);
  SmallVector<int64_t> extents(sum.getStaticExtents());
  extents[cast<BlockArgument>(index).getArgNumber()] =
      rhs.format.countWordsInRun();
  sum.setStaticExtents(extents);

  dsl::Builder &te = *rhs.tensor.builder;
  Operation *yield = sum.getBody()->getTerminator();
  te.insertBefore(yield);
  auto loadWord = [](const Words &words, LoadOp load, const dsl::Indices &at) {
    return load.getPad()
               ? words.tensor.loadOr(at, words.format.repeat(words.format.pad))
               : words.tensor.loadInBounds(at);
  };
  Value left = loadWord(lhs, lhsLoad, atLhs).value;
  Value right = loadWord(rhs, rhsLoad, atRhs).value;
  auto dot = DotOp::create(te.getOpBuilder(), yield->getLoc(), sum.getType(0),
                           left, right, lhs.format.element, rhs.format.element);
  yield->setOperand(0, dot);
  return dot;
}

//===----------------------------------------------------------------------===//
// Words of 32 bits, along a whole axis that they divide
//===----------------------------------------------------------------------===//

/// The index that runs over all of this axis of `rhs`, and over all of an axis
/// of `lhs`, or null.
static Value findIndexAlong(const Contraction &product, int64_t axis) {
  LoadOp rhs = product.rhs.load, lhs = product.lhs.load;
  for (Value index : product.getReductionIndices()) {
    auto coversAxis = [&](LoadOp load, std::optional<int64_t> own) {
      return own && getSubscripts(load)[*own] == getIndexExpr(index) &&
             getExtent(index) == load.getShape()[*own];
    };
    if (findRunAxis(rhs, index) == axis && coversAxis(rhs, axis) &&
        coversAxis(lhs, findRunAxis(lhs, index)))
      return index;
  }
  return nullptr;
}

/// A word that is out of bounds can stand only for zeros.
static bool padsWithZero(LoadOp load) {
  Value pad = load.getPad();
  return !pad || matchPattern(pad, m_AnyZeroFloat()) ||
         matchPattern(pad, m_Zero());
}

std::optional<int64_t> te::findWordAxis(ArrayRef<Contraction> products,
                                        const MatrixInstruction &instruction) {
  // A dot product adds up its products at once.
  if (!llvm::all_of(products, std::mem_fn(&Contraction::sumsBareProducts)))
    return std::nullopt;
  int64_t terms = instruction.termsPerWord;
  LoadOp rhs = products.front().rhs.load;
  for (auto [axis, extent] : llvm::enumerate(rhs.getShape()))
    if (extent > terms && extent % terms == 0 &&
        llvm::all_of(products, [&, axis = axis](const Contraction &product) {
          return findIndexAlong(product, axis) &&
                 padsWithZero(product.lhs.load) &&
                 padsWithZero(product.rhs.load);
        }))
      return axis;
  return std::nullopt;
}

static WordFormat getFormatAlong(Value tensor, int64_t axis, Element element) {
  Type type = getElementType(element, tensor.getContext());
  return {axis, cast<ShapedType>(tensor.getType()).getDimSize(axis),
          32 / getPlaceBits(type), type};
}

dsl::Tensor te::packIntoWords(dsl::Builder &te, Value tensor, int64_t axis,
                              Element element) {
  return Words::pack(wrapTensor(te, tensor),
                     getFormatAlong(tensor, axis, element))
      .tensor;
}

void te::multiplyWords(dsl::Builder &te, const Contraction &product,
                       dsl::Tensor rhsWords, int64_t axis,
                       const MatrixInstruction &instruction) {
  LoadOp lhs = product.lhs.load, rhs = product.rhs.load;
  Value index = findIndexAlong(product, axis);
  te.insertBefore(getTensorOp(product.reduce));
  Words lhsWords =
      Words::pack(wrapTensor(te, lhs.getTensor()),
                  getFormatAlong(lhs.getTensor(), *findRunAxis(lhs, index),
                                 instruction.lhs));
  multiplyWords(
      product, index, lhsWords,
      {rhsWords, getFormatAlong(rhs.getTensor(), axis, instruction.rhs)});
}
