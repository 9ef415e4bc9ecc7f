//===- Scans.cpp - Running extremes and totals ----------------------------===//

#include "Families.h"

#include <cmath>

namespace ingle::lowering {

static auto runningExtreme(ReduceKind kind) {
  return [=](Lowering &te, Tensor self, int64_t dim) -> FailureOr<Tensors> {
    FailureOr<int64_t> axis =
        te.wrapAxis(dim, std::max<int64_t>(self.rank(), 1));
    if (failed(axis))
      return failure();
    if (self.rank() == 0)
      return Tensors{self, te.fill(Shape(), 0, DType::Int64)};
    bool isMax = kind == ReduceKind::Max;
    Number worst =
        isMax ? Number::lowest(self.dtype) : Number::highest(self.dtype);
    Tensor values = te.scan(
        self.extents(), *axis, te.constant(worst, self.dtype),
        [&](const Indices &i) { return self[i]; }, isMax ? maximum : minimum,
        Order::Any);
    // The latest of equal values wins, and so does the latest NaN.
    Tensor positions = te.scan(
        self.extents(), *axis, te.constant(0, DType::Int64),
        [&](const Indices &i) {
          Scalar x = self[i];
          return select((x == values[i]) | isNaN(x), te.position(i[*axis]), 0);
        },
        maximum, Order::Any);
    return Tensors{values, positions};
  };
}

/// What it adds to the greater is at most log(2), and is worked out in `dtype`.
static Scalar logAddExp(Term a, Term b, DType dtype) {
  Scalar high = maximum(a, b), low = minimum(a, b);
  // Equal infinities have no difference.
  Scalar difference = select(low == high, 0, low - high).to(dtype);
  return high + log1p(exp(difference)).to(high.dtype);
}

static FailureOr<Tensor> logCumSumExp(Lowering &te, FloatTensor self,
                                      int64_t dim) {
  FailureOr<int64_t> axis = te.wrapAxis(dim, std::max<int64_t>(self.rank(), 1));
  if (failed(axis))
    return failure();
  if (self.rank() == 0)
    return Tensor(self);
  return te.scan(
      self.extents(), *axis, te.constant(-HUGE_VAL, DType::Float64),
      [&](const Indices &i) { return self[i].to(DType::Float64); },
      [&](Term a, Term b) {
        return logAddExp(a, b, getWorkingDType(self.dtype));
      },
      Order::Any, self.dtype);
}

void addScans(Lowerings &table) {
  table.add("aten.cummax", runningExtreme(ReduceKind::Max));
  table.add("aten.cummin", runningExtreme(ReduceKind::Min));
  table.add("aten.logcumsumexp", logCumSumExp);
}

} // namespace ingle::lowering
