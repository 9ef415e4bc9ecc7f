//===- Words.cpp - Operands for dot-product instructions ------------------===//

#include "Words.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;
using dsl::DType;

constexpr int64_t kWordBits = 32;

dsl::Tensor te::wrapTensor(dsl::Builder &te, Value tensor) {
  Type element = getElementTypeOrSelf(tensor);
  for (DType dtype :
       {DType::Bool, DType::Int8, DType::Int16, DType::Int32, DType::Int64,
        DType::Float16, DType::BFloat16, DType::Float64})
    if (dsl::getElementType(dtype, element.getContext()) == element)
      return {&te, tensor, dtype};
  return {&te, tensor, DType::Float32};
}

/// The axis of `lhs` that goes with one of `rhs`, if the same index runs over
/// all of both and does nothing else.
static std::optional<int64_t> findPartner(const Contraction &product,
                                          int64_t axis) {
  LoadOp rhs = product.rhs.load, lhs = product.lhs.load;
  IndexExpr subscript = getSubscripts(rhs)[axis];
  Size extent = getSizes(rhs.getTensor())[axis];
  for (Value index : product.getReductionIndices()) {
    auto usesIndex = [&](const IndexExpr &own) { return own.uses(index); };
    IndexExprs lhsSubscripts = getSubscripts(lhs);
    int64_t partner =
        llvm::find(lhsSubscripts, subscript) - lhsSubscripts.begin();
    if (subscript == getIndexExpr(index) && getExtent(index) == extent &&
        llvm::count_if(getSubscripts(rhs), usesIndex) == 1 &&
        llvm::count_if(lhsSubscripts, usesIndex) == 1 &&
        partner < lhsSubscripts.size() &&
        getSizes(lhs.getTensor())[partner] == extent)
      return partner;
  }
  return std::nullopt;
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
          return findPartner(product, axis) && padsWithZero(product.lhs.load) &&
                 padsWithZero(product.rhs.load);
        }))
      return axis;
  return std::nullopt;
}

dsl::Tensor te::packIntoWords(dsl::Builder &te, Value tensor, int64_t axis,
                              Element element) {
  dsl::Tensor source = wrapTensor(te, tensor);
  int64_t bits =
      getElementType(element, tensor.getContext()).getIntOrFloatBitWidth();
  int64_t terms = kWordBits / bits;
  Sizes shape = source.extents();
  int64_t words = shape[axis].getStatic() / terms;
  shape[axis] = words;
  return te.compute(shape, [&](const dsl::Indices &i) {
    // An element in the high bits of a word, with zeros below it.
    auto getHigh = [&](int64_t place) {
      dsl::Scalar x =
          source.loadInBounds(i.with(axis, i[axis] + place * words));
      if (element != Element::BF16)
        return x.to(DType::Int32) << (kWordBits - bits);
      return reinterpret(x.to(DType::BFloat16).rounded().to(DType::Float32),
                         DType::Int32);
    };
    dsl::Scalar word = getHigh(0);
    for (int64_t place : llvm::seq<int64_t>(1, terms)) {
      dsl::Scalar low = (word >> bits) & ((1 << (kWordBits - bits)) - 1);
      word = low | getHigh(place);
    }
    return word;
  });
}

/// Reads the word that stands where `load` read a term.
static Value loadWord(dsl::Tensor words, LoadOp load,
                      const IndexExprs &subscripts) {
  dsl::Indices at(subscripts.begin(), subscripts.end());
  return (load.getPad() ? words.loadOr(at, 0) : words.loadInBounds(at)).value;
}

void te::multiplyWords(dsl::Builder &te, const Contraction &product,
                       dsl::Tensor rhsWords, int64_t axis,
                       const MatrixInstruction &instruction) {
  ReduceOp reduce = product.reduce;
  LoadOp lhs = product.lhs.load, rhs = product.rhs.load;
  int64_t partner = *findPartner(product, axis);
  te.insertBefore(getTensorOp(reduce));
  dsl::Tensor lhsWords =
      packIntoWords(te, lhs.getTensor(), partner, instruction.lhs);

  IndexExprs atLhs = getSubscripts(lhs), atRhs = getSubscripts(rhs);
  Value index = atRhs[axis].getVariables().front();
  SmallVector<int64_t> extents(reduce.getStaticExtents());
  extents[cast<BlockArgument>(index).getArgNumber()] /=
      instruction.termsPerWord;
  reduce.setStaticExtents(extents);
  atLhs[partner] = atRhs[axis] = getIndexExpr(index);

  Operation *yield = reduce.getBody()->getTerminator();
  te.insertBefore(yield);
  Value left = loadWord(lhsWords, lhs, atLhs);
  Value right = loadWord(rhsWords, rhs, atRhs);
  MLIRContext *context = reduce.getContext();
  yield->setOperand(0, DotOp::create(te.getOpBuilder(), yield->getLoc(),
                                     reduce.getType(0), left, right,
                                     getElementType(instruction.lhs, context),
                                     getElementType(instruction.rhs, context)));
}
