//===- Complex.cpp - Between real and complex tensors ---------------------===//

#include "Complex.h"

#include "Families.h"

#include <numbers>

namespace ingle::lowering {

LogicalResult refuseComplex(Lowering &te, size_t position) {
  return te.refuse("work on .real and .imag, and join the results with "
                   "torch.complex")
         << "argument " << position + 1
         << " is complex, and only real numbers are supported there";
}

LogicalResult requirePartDType(Lowering &te, DType dtype) {
  if (dtype == DType::Float32 || dtype == DType::Float64)
    return success();
  return te.refuse("convert the tensor with .float() first")
         << "the parts of a complex number must be float32 or float64, not "
         << show(dtype);
}

optional<Tensor> getRealTensor(const TorchValue &value) {
  if (const auto *tensor = std::get_if<ComplexTensor>(&value))
    return tensor->real;
  if (const auto *tensor = std::get_if<Tensor>(&value))
    return *tensor;
  return std::nullopt;
}

ComplexTensor splitPairs(Lowering &te, Tensor pairs) {
  Sizes shape = pairs.extents();
  shape.pop_back();
  auto take = [&](int64_t part) {
    return te.compute(
        shape, [&](const Indices &i) { return pairs[i.then({Index(part)})]; });
  };
  return {take(0), take(1)};
}

Tensor joinPairs(Lowering &te, ComplexTensor z) {
  Sizes shape = z.real.extents();
  shape.push_back(2);
  return te.compute(shape, [&](const Indices &i) {
    Indices at = i.first(z.real.rank());
    return te.choose(i.back(), {z.real[at], z.imag[at]});
  });
}

ComplexTensor conjugate(Lowering &te, ComplexTensor z) {
  return {z.real, te.map(z.imag, [](Scalar x) { return -x; })};
}

FailureOr<TorchValue> callForValue(Lowering &te, StringRef name,
                                   std::initializer_list<Given> arguments) {
  FailureOr<TorchValue> list =
      Given(SmallVector<Given, 0>(arguments)).toValue(te);
  if (failed(list))
    return failure();
  return callWith(te, name, list->getList()->elements);
}

static FailureOr<TorchValue> viewAsComplex(Lowering &te, Tensor self) {
  if (failed(requirePartDType(te, self.dtype)))
    return failure();
  if (self.rank() == 0 || !te.unify(self.extent(-1), 2))
    return te.refuse() << "the last size of " << show(self.shape())
                       << " must be 2";
  return TorchValue(splitPairs(te, self));
}

/// An op that makes each part from the elements of two real tensors.
static auto fromTwoReals(Scalar (*real)(Scalar, Scalar),
                         Scalar (*imag)(Scalar, Scalar)) {
  return [=](Lowering &te, Tensor a, Tensor b) -> FailureOr<TorchValue> {
    if (failed(requirePartDType(te, a.dtype)) ||
        failed(te.requireDType(b, a.dtype)))
      return failure();
    te.stretch({&a, &b});
    FailureOr<Sizes> shape = te.broadcast({a.extents(), b.extents()});
    if (failed(shape))
      return failure();
    auto make = [&](auto formula) {
      return te.compute(*shape, [&](const Indices &i) {
        return formula(a.broadcast(i), b.broadcast(i));
      });
    };
    return TorchValue(ComplexTensor{make(real), make(imag)});
  };
}

static Tensor angleOfReals(Lowering &te, Tensor self) {
  DType dtype = promoteToFloat(self.dtype);
  return te.map(te.convert(self, dtype), [&](Scalar x) {
    return select(isNaN(x), x,
                  select(x < 0, std::numbers::pi, te.constant(0, dtype)));
  });
}

void addComplex(Lowerings &table) {
  table.addOnNumbers(
      "aten.Complex", {".float"}, [](Lowering &, Scalar real, Scalar imag) {
        return ComplexNumber{real.to(DType::Float64), imag.to(DType::Float64)};
      });
  table.add("aten.complex", fromTwoReals([](Scalar a, Scalar) { return a; },
                                         [](Scalar, Scalar b) { return b; }));
  table.add("aten.polar",
            fromTwoReals([](Scalar r, Scalar turn) { return r * cos(turn); },
                         [](Scalar r, Scalar turn) { return r * sin(turn); }));
  table.add("aten.view_as_complex", viewAsComplex);
  table.add("aten.view_as_real", joinPairs);
  table.add("aten.imag", [](Lowering &, ComplexTensor z) { return z.imag; });
  table.add("aten.angle", angleOfReals);
  table.add("aten.is_complex", [](Lowering &, const TorchValue &self) {
    return Number(self.isComplex());
  });
  // Eager only marks these views. Here they are their values.
  addVariant(table, "aten._conj", "aten.conj");
  addVariant(table, "aten._conj_physical", "aten.conj");
  addVariant(table, "aten._neg_view", "aten.neg");
}

void overloadForComplex(Lowerings &table) {
  overloadByFormulas(table);
  overloadByParts(table);

  table.addForComplex({"aten.real"},
                      [](Lowering &, ComplexTensor z) { return z.real; });
  table.addForComplex({"aten.conj", "aten.conj_physical"}, conjugate);
  for (auto [name, plain] :
       {std::pair<StringRef, StringRef>("aten.mH", "aten.mT"),
        {"aten.matrix_H", "aten.t"}})
    table.addForComplex({name}, [plain](Lowering &te, ComplexTensor z) {
      return callWith(te, plain, TorchValue(conjugate(te, z)));
    });
  table.addForComplex({"aten.is_floating_point"},
                      [](Lowering &, ComplexTensor) { return Number(false); });
  table.addForComplex({"prim.dtype"}, [](Lowering &, ComplexTensor z) {
    return Number(getCode(z.real.dtype) + kComplexCodeOffset);
  });
}

} // namespace ingle::lowering
