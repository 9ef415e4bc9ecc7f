//===- AbstractValue.cpp - Torch values across scf ops --------------------===//

#include "AbstractValue.h"

#include "llvm/Support/SaveAndRestore.h"

using mlir::ShapedType;

namespace ingle::lowering {

static DType getNumberDType(const TorchValue &number) {
  return number.is<Scalar>() ? std::get<Scalar>(number).dtype
                             : getScalarDType(std::get<Number>(number));
}

static bool isSame(const TorchValue &a, const TorchValue &b) {
  if (a.index() != b.index())
    return false;
  if (a.is<Number>()) {
    auto getBits = [](Number x) {
      return x.isFloat() ? llvm::bit_cast<int64_t>(x.toDouble()) : x.toInt();
    };
    return getNumberDType(a) == getNumberDType(b) &&
           getBits(std::get<Number>(a)) == getBits(std::get<Number>(b));
  }
  if (a.is<Scalar>())
    return std::get<Scalar>(a).value == std::get<Scalar>(b).value;
  if (a.is<Tensor>())
    return std::get<Tensor>(a).value == std::get<Tensor>(b).value;
  if (const auto *x = std::get_if<ComplexTensor>(&a))
    return isSame(x->real, std::get<ComplexTensor>(b).real) &&
           isSame(x->imag, std::get<ComplexTensor>(b).imag);
  if (const auto *x = std::get_if<ComplexNumber>(&a))
    return isSame(x->real, std::get<ComplexNumber>(b).real) &&
           isSame(x->imag, std::get<ComplexNumber>(b).imag);
  if (a.is<StringRef>())
    return std::get<StringRef>(a) == std::get<StringRef>(b);
  if (a.is<Message>())
    return std::get<Message>(a).pieces == std::get<Message>(b).pieces;
  return a.getList() == b.getList();
}

static std::string describe(const TorchValue &value) {
  if (const auto *tensor = std::get_if<Tensor>(&value))
    return show(tensor->dtype).str() + show(tensor->shape());
  if (const auto *tensor = std::get_if<ComplexTensor>(&value))
    return show(tensor->real.dtype, /*isComplex=*/true).str() +
           show(tensor->real.shape());
  if (value.is<ComplexNumber>())
    return "a complex number";
  if (const List *list = value.getList())
    return (list->isTuple ? "a tuple of " : "a list of ") +
           std::to_string(list->elements.size());
  if (const auto *string = std::get_if<StringRef>(&value))
    return "'" + string->str() + "'";
  if (!value.isNumber())
    return value.isNone() ? "None" : "a message";
  DType dtype = getNumberDType(value);
  return dtype == DType::Bool ? "a bool"
         : isFloat(dtype)     ? "a float"
                              : "an int";
}

class AbstractValue::Merger {
public:
  Merger(Lowering &te, Meeting meeting, size_t firstOwnList)
      : te(te), meeting(meeting), firstOwnList(firstOwnList) {}

  FailureOr<AbstractValue> merge(const TorchValue &first,
                                 const TorchValue &second) {
    // Lists that hold each other could be of any size.
    constexpr int64_t kMaxValues = 1 << 16, kMaxDepth = 32;
    llvm::SaveAndRestore deeper(depth, depth + 1);
    if (++count > kMaxValues || depth > kMaxDepth)
      return te.refuse("flatten it") << "a list has more than " << kMaxValues
                                     << " values or " << kMaxDepth << " levels";

    const TorchValue &a = first.is<Undefined>() ? second : first;
    const TorchValue &b = second.is<Undefined>() ? first : second;
    AbstractValue merged;
    if ((meeting == Meeting::Branches && isSame(first, second)) ||
        (isSame(a, b) && needsNoValues(a))) {
      merged.fixed = a;
      return merged;
    }
    if (a.isNumber() && b.isNumber() &&
        getNumberDType(a) == getNumberDType(b)) {
      merged.kind = Kind::Scalar;
      merged.dtype = getNumberDType(a);
      return merged;
    }
    const auto *x = std::get_if<Tensor>(&a), *y = std::get_if<Tensor>(&b);
    if (x && y && x->dtype == y->dtype && x->rank() == y->rank()) {
      merged.kind = Kind::Tensor;
      merged.dtype = x->dtype;
      for (int64_t axis = 0; axis < x->rank(); ++axis)
        merged.shape.push_back(x->size(axis) == y->size(axis)
                                   ? x->size(axis)
                                   : ShapedType::kDynamic);
      return merged;
    }
    const auto *z = std::get_if<ComplexTensor>(&a),
               *w = std::get_if<ComplexTensor>(&b);
    if (z && w && z->real.dtype == w->real.dtype &&
        z->real.rank() == w->real.rank()) {
      // Both parts travel, even if only one differs, so they keep one shape.
      merged.kind = Kind::Complex;
      FailureOr<AbstractValue> part =
          AbstractValue::merge(te, z->real, w->real, Meeting::Iterations, 0);
      merged.elements.assign(2, *part);
      return merged;
    }
    const List *left = a.getList(), *right = b.getList();
    if (!left || !right || left->elements.size() != right->elements.size())
      return refuse(a, b);
    merged.kind = left->isTuple ? Kind::Tuple : Kind::List;
    for (auto [one, other] : llvm::zip_equal(left->elements, right->elements)) {
      FailureOr<AbstractValue> element =
          merge(first.is<Undefined>() ? first : one,
                second.is<Undefined>() ? second : other);
      if (failed(element))
        return failure();
      merged.elements.push_back(std::move(*element));
    }
    return merged;
  }

private:
  bool needsNoValues(const TorchValue &value) const {
    if (const List *list = value.getList())
      return !list->isTuple && list->age < firstOwnList;
    if (value.is<Number>())
      return meeting == Meeting::Branches;
    return value.isNone() || value.is<StringRef>() || value.is<Undefined>();
  }

  LogicalResult refuse(const TorchValue &a, const TorchValue &b) {
    if (meeting == Meeting::Branches)
      return te.refuse(
                 "give both the same type, dtype and number of dimensions")
             << "one branch gives " << describe(a) << ", and the other "
             << describe(b);
    return te.refuse("start it with the type, dtype and number of dimensions "
                     "that the loop gives it; "
                     "a tensor that grows can start with a size of 0, as in "
                     "torch.zeros(0, 4)")
           << "a variable changes from " << describe(a) << " to " << describe(b)
           << " in a loop whose length is not a constant of at most "
           << kMaxUnrolled;
  }

  Lowering &te;
  Meeting meeting;
  size_t firstOwnList;
  int64_t count = 0, depth = 0;
};

FailureOr<AbstractValue> AbstractValue::merge(Lowering &te, const TorchValue &a,
                                              const TorchValue &b,
                                              Meeting meeting,
                                              size_t firstOwnList) {
  return Merger(te, meeting, firstOwnList).merge(a, b);
}

bool AbstractValue::operator==(const AbstractValue &other) const {
  return kind == other.kind && isSame(fixed, other.fixed) &&
         dtype == other.dtype && shape == other.shape &&
         elements == other.elements;
}

void AbstractValue::expectGrowth() {
  llvm::replace(shape, int64_t(0), ShapedType::kDynamic);
  for (AbstractValue &element : elements)
    element.expectGrowth();
}

mlir::Value AbstractValue::packTensor(Lowering &te,
                                      const TorchValue &value) const {
  const auto *tensor = std::get_if<Tensor>(&value);
  if (tensor && tensor->shape() == shape)
    return tensor->value;
  Sizes extents = tensor ? tensor->extents() : Sizes(shape.size(), 0);
  for (auto [extent, size] : llvm::zip_equal(extents, shape)) {
    if (ShapedType::isStatic(size))
      extent = size;
    else if (extent.isStatic())
      extent = Size(te::Symbol{extent.getValue(te.getOpBuilder())});
  }
  Tensor packed = te.compute(extents, [&](const Indices &i) {
    return tensor ? tensor->loadOr(i, 0) : te.constant(0, dtype);
  });
  return te.round(packed).value;
}

void AbstractValue::pack(Lowering &te, const TorchValue &value,
                         SmallVector<mlir::Value> &packed) const {
  if (kind == Kind::Scalar)
    packed.push_back(
        (value.isNumber() ? te.toScalar(value) : te.constant(0, dtype)).value);
  if (kind == Kind::Tensor)
    packed.push_back(packTensor(te, value));
  if (const auto *tensor = std::get_if<ComplexTensor>(&value);
      tensor && kind == Kind::Complex) {
    elements[0].pack(te, tensor->real, packed);
    return elements[1].pack(te, tensor->imag, packed);
  }
  List *list = value.getList();
  if (kind == Kind::List && list)
    list->isFrozen = true;
  for (auto [position, element] : llvm::enumerate(elements))
    element.pack(te, list ? list->elements[position] : value, packed);
}

TorchValue
AbstractValue::unpack(Lowering &te,
                      function_ref<mlir::Value(mlir::Type)> next) const {
  mlir::Type type = getElementType(dtype, te.getContext());
  if (kind == Kind::Fixed)
    return fixed;
  if (kind == Kind::Scalar)
    return Scalar{&te, next(type), dtype};
  if (kind == Kind::Tensor)
    return Tensor{&te, next(mlir::RankedTensorType::get(shape, type)), dtype};
  std::vector<TorchValue> values;
  values.reserve(elements.size());
  for (const AbstractValue &element : elements)
    values.push_back(element.unpack(te, next));
  if (kind == Kind::Complex)
    return ComplexTensor{std::get<Tensor>(values[0]),
                         std::get<Tensor>(values[1])};
  List *list = te.makeList(std::move(values), kind == Kind::Tuple);
  list->isFrozen = true;
  return list;
}

} // namespace ingle::lowering
