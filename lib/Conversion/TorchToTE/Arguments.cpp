//===- Arguments.cpp - From an op's operands to its lowering --------------===//

#include "ingle/Conversion/TorchToTE/Arguments.h"

#include "Ops/Complex.h"
#include "Ops/Families.h"

#include "Workarounds.h"

namespace ingle::lowering {

bool holdComplex(ArrayRef<TorchValue> values) {
  return llvm::any_of(values, [](const TorchValue &value) {
    const List *list = value.getList();
    return list ? llvm::any_of(list->elements,
                               std::mem_fn(&TorchValue::isComplex))
                : value.isComplex();
  });
}

LogicalResult Arguments::expect(StringRef kind) {
  if (holdComplex(values[position - 1]))
    return refuseComplex(te, position - 1);
  return te.refuse() << "expected " << kind << " in argument " << position;
}

LogicalResult Arguments::expectConstant(const TorchValue &value,
                                        StringRef kind) {
  if (!value.is<Scalar>())
    return expect(kind);
  return te.refuse("make it a constant, or an attribute that no method changes")
         << "argument " << position << " must be known at compile time";
}

LogicalResult Arguments::finish() {
  if (position != values.size())
    return te.refuse() << "it has too many arguments";
  return success();
}

LogicalResult Arguments::decode(const TorchValue &value, Tensor &result) {
  const auto *tensor = std::get_if<Tensor>(&value);
  if (!tensor)
    return expect("a tensor");
  result = *tensor;
  firstRank = firstRank.value_or(result.rank());
  return success();
}

LogicalResult Arguments::decode(const TorchValue &value, FloatTensor &result) {
  if (failed(decode(value, static_cast<Tensor &>(result))))
    return failure();
  if (!isFloat(result.dtype))
    return te.refuse("convert it with .float() first")
           << "argument " << position << " is a tensor of "
           << show(result.dtype) << ", not of floats";
  return success();
}

LogicalResult Arguments::decode(const TorchValue &value,
                                ComplexTensor &result) {
  const auto *tensor = std::get_if<ComplexTensor>(&value);
  if (!tensor)
    return te.refuse() << "expected a complex tensor in argument " << position;
  result = *tensor;
  firstRank = firstRank.value_or(result.real.rank());
  return success();
}

LogicalResult Arguments::decode(const TorchValue &value, Operand &result) {
  if (std::holds_alternative<Number>(value))
    return decode(value, result.emplace<Number>());
  if (value.is<Scalar>())
    return decode(value, result.emplace<Scalar>());
  return decode(value, result.emplace<Tensor>());
}

LogicalResult Arguments::decode(const TorchValue &value, Scalar &result) {
  if (!value.isNumber())
    return expect("a number");
  result = te.toScalar(value);
  return success();
}

LogicalResult Arguments::decode(const TorchValue &value, Integer &result) {
  if (!value.isNumber())
    return expect("an int");
  Scalar number = te.toScalar(value);
  if (isFloat(number.dtype))
    return expect("an int");
  result = {number.to(DType::Int64)};
  return success();
}

LogicalResult Arguments::decode(const TorchValue &value, Size &result) {
  Integer size{};
  if (failed(decode(value, size)))
    return failure();
  if (optional<Number> known = size.getConstant()) {
    // The lowest integer would pass for a dynamic size.
    result = std::max(known->toInt(), -INT64_MAX);
    return success();
  }
  result = te.toSize(size, "size {} is not from 0 to 2^40");
  return success();
}

LogicalResult Arguments::decode(const TorchValue &value, List *&result) {
  result = value.getList();
  return result ? success() : expect("a list");
}

LogicalResult Arguments::decode(const TorchValue &value, Number &result) {
  const auto *number = std::get_if<Number>(&value);
  if (!number)
    return expectConstant(value, "a number");
  // A bool is no `!torch.number`, so frontends write True and False as ints.
  // Only an op that gives bools can tell the difference.
  bool standsForBool =
      te.givesBools() && !number->isFloat() && (number->is(0) || number->is(1));
  result = standsForBool ? Number(number->is(1)) : *number;
  return success();
}

LogicalResult Arguments::decode(const TorchValue &value, bool &result) {
  const auto *number = std::get_if<Number>(&value);
  if (!number || !number->isBool())
    return expectConstant(value, "a bool");
  result = !number->is(0);
  return success();
}

LogicalResult Arguments::decode(const TorchValue &value, int64_t &result) {
  const auto *number = std::get_if<Number>(&value);
  if (!number || number->isFloat())
    return expectConstant(value, "an int");
  result = number->toInt();
  return success();
}

LogicalResult Arguments::decode(const TorchValue &value, double &result) {
  Number number;
  LogicalResult status = decode(value, number);
  result = number.toDouble();
  return status;
}

LogicalResult Arguments::decode(const TorchValue &value, StringRef &result) {
  const auto *string = std::get_if<StringRef>(&value);
  if (!string)
    return expect("a string");
  result = *string;
  return success();
}

LogicalResult Arguments::decode(const TorchValue &value, DType &result) {
  int64_t code = 0;
  if (failed(decode(value, code)))
    return failure();
  mlir::Type declared = getDeclaredType(code, te.getContext());
  optional<DType> dtype = declared ? getDType(declared) : std::nullopt;
  if (getPartDType(declared))
    return te.refuse("make the two parts, and join them with torch.complex")
           << "it is not supported for " << showDeclared(declared);
  if (!dtype)
    return te.refuse(kUseSupportedDType)
           << "dtype "
           << (declared ? showDeclared(declared) : std::to_string(code))
           << " is not supported";
  result = *dtype;
  return success();
}

LogicalResult Arguments::decode(const TorchValue &value, Device &) {
  StringRef name;
  if (failed(decode(value, name)))
    return failure();
  if (name.split(':').first != "cpu")
    return te.refuse("keep the module and its inputs on the CPU")
           << "it makes a tensor on the device '" << name << "'";
  return success();
}

LogicalResult Arguments::decode(const TorchValue &value, Axis &result) {
  if (failed(decode(value, result.value)))
    return failure();
  FailureOr<int64_t> axis = te.wrapAxis(result, firstRank.value_or(0));
  result.value = axis.value_or(0);
  return axis;
}

LogicalResult Arguments::decode(const TorchValue &value, Axes &result) {
  if (value.isNone()) {
    result = Axes::all();
    return success();
  }
  Shape dims;
  if (failed(value.isNumber() ? decode(value, dims.emplace_back())
                              : decode(value, dims)))
    return failure();
  for (int64_t dim : dims) {
    // PyTorch takes 0 and -1 for a tensor with no axes.
    FailureOr<int64_t> axis =
        te.wrapAxis(dim, std::max<int64_t>(firstRank.value_or(0), 1));
    if (failed(axis))
      return failure();
    if (result.contains(*axis))
      return te.refuse() << "dimension " << *axis << " is listed twice";
    result.insert(*axis);
  }
  return success();
}

LogicalResult Arguments::read(TensorOptions &result) {
  constexpr int64_t kStrided = 0;
  optional<int64_t> layout;
  optional<Device> device;
  NoEffect pinMemory;
  if (failed(read(result.dtype)) || failed(read(layout)) ||
      failed(read(device)) || failed(read(pinMemory)))
    return failure();
  if (layout.value_or(kStrided) != kStrided)
    return te.refuse("use a dense tensor")
           << "only the strided layout is supported";
  return success();
}

static auto &getExtensions() {
  static std::vector<std::function<void(Lowerings &)>> extensions;
  return extensions;
}

void registerLowerings(std::function<void(Lowerings &)> extend) {
  getExtensions().push_back(std::move(extend));
}

Lowerings::Lowerings() {
  const std::pair<StringRef, void (*)(Lowerings &)> families[] = {
      {"Algebra", addAlgebra},
      {"Arithmetic", addArithmetic},
      {"Assembly", addAssembly},
      {"Attention", addAttention},
      {"Complex", addComplex},
      {"Convolutions", addConvolutions},
      {"Counting", addCounting},
      {"Creation", addCreation},
      {"Detection", addDetection},
      {"Einsum", addEinsum},
      {"Formulas", addFormulas},
      {"Fourier", addFourier},
      {"Functions", addFunctions},
      {"Indexing", addIndexing},
      {"Levels", addLevels},
      {"Lists", addLists},
      {"Losses", addLosses},
      {"Normalization", addNormalization},
      {"Numbers", addNumbers},
      {"Pools", addPools},
      {"Positions", addPositions},
      {"Products", addProducts},
      {"Quantization", addQuantization},
      {"Random", addRandom},
      {"Rearranging", addRearranging},
      {"Recurrent", addRecurrent},
      {"Reductions", addReductions},
      {"Resizing", addResizing},
      {"Sampling", addSampling},
      {"Scans", addScans},
      {"Scatter", addScatter},
      {"Segments", addSegments},
      {"Sequences", addSequences},
      {"Solvers", addSolvers},
      {"Sorting", addSorting},
      {"Special", addSpecial},
      {"Strides", addStrides},
      {"Summaries", addSummaries},
      {"Variants", addVariants},
      {"Views", addViews},

  };
  for (auto [name, addFamily] : families) {
    family = name;
    addFamily(*this);
  }
  overloadForComplex(*this);
  family = "";
  for (const auto &extend : getExtensions())
    extend(*this);
}

void Lowerings::addVariadic(StringRef name, Function lowering) {
  entries[name] = {std::move(lowering), family, ""};
}

void Lowerings::overload(StringRef name,
                         std::function<bool(ArrayRef<TorchValue>)> applies,
                         Function lowering) {
  assert(entries.contains(name) && "only an op with a lowering is overloaded");
  Function &function = entries[name].function;
  function = [applies = std::move(applies), lowering = std::move(lowering),
              otherwise = std::move(function)](Lowering &te,
                                               ArrayRef<TorchValue> values) {
    return (applies(values) ? lowering : otherwise)(te, values);
  };
}

const Lowerings::Function *Lowerings::find(StringRef name) const {
  auto entry = entries.find(name);
  return entry == entries.end() ? nullptr : &entry->second.function;
}

} // namespace ingle::lowering
