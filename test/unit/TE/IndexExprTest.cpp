//===- IndexExprTest.cpp - Index arithmetic against brute force -----------===//

#include "ingle/Dialect/TE/Analysis/IndexExpr.h"

#include "ingle/Dialect/TE/IR/TEOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/AffineMap.h"
#include "llvm/ADT/TypeSwitch.h"

#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <random>

using namespace mlir;
using namespace ingle::te;

namespace {
using Point = std::array<int64_t, 3>;

int64_t floorOf(int64_t a, int64_t b) { return std::floor(double(a) / b); }

/// An expression, the same in upstream's terms, and its value at every point.
struct Sample {
  IndexExpr expr;
  AffineExpr affine;
  std::vector<int64_t> values;
};

class IndexExprTest : public testing::Test {
protected:
  // NOLINTNEXTLINE(bugprone-random-generator-seed): each sample seeds it.
  IndexExprTest() {
    context.loadDialect<TEDialect>();
    for (Value &variable : variables)
      variable = block.addArgument(IndexType::get(&context), loc);
    OpBuilder builder(&context);
    builder.setInsertionPointToEnd(&block);
    for (int64_t prime : {2, 3, 5}) {
      Type type = builder.getIndexType();
      Value given = block.addArgument(type, loc);
      primes[BoundedOp::create(builder, loc, type, given, prime % 2, 9)] =
          prime;
    }
  }
  ~IndexExprTest() override { block.dropAllDefinedValueUses(); }

  /// The number, with some of its factors as symbols if sizes vary.
  Size size(int64_t number) {
    Size result = 1;
    for (auto [symbol, prime] : primes)
      while (sizesVary && number % prime == 0 && random() % 4 != 0) {
        result = result * Size::of(symbol);
        number /= prime;
      }
    return result * number;
  }
  int64_t evaluate(const Size &size) {
    auto replace = [&](const Symbol &symbol) -> Size {
      if (primes.contains(symbol.value))
        return primes.lookup(symbol.value);
      auto op = symbol.value.getDefiningOp<SizeOp>();
      auto quotient = cast<AffineBinaryOpExpr>(op.getMap().getResult(0));
      Sizes operands = llvm::map_to_vector<4>(op.getSizes(), Size::of);
      return floorOf(evaluate(Size::fromAffine(quotient.getLHS(), operands)),
                     cast<AffineConstantExpr>(quotient.getRHS()).getValue());
    };
    return size.substitute(replace).getStatic();
  }

  IndexExpr index(int axis, int64_t extent) {
    return ShapedType::isDynamic(extent)
               ? IndexExpr::unknown(variables[axis])
               : IndexExpr::variable(variables[axis], size(extent));
  }
  int64_t pick(ArrayRef<int64_t> choices) {
    return choices[random() % choices.size()];
  }

  /// Calls `check` on seeded random expressions, and stops at the first fault.
  void forEachSample(function_ref<void(const Sample &)> check) {
    for (int seed = 0; seed < 1500 && !HasFailure(); ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      random.seed(seed);
      sizesVary = seed >= 1000;
      drawPoints();
      check(draw(1 + seed % 6));
    }
  }

  void drawPoints() {
    extents = {pick({1, 2, 3, 4}), pick({1, 4, 5, 6}),
               pick({2, 7, 8, 12, ShapedType::kDynamic})};
    for (int axis = 0; axis < 3; ++axis)
      indices[axis] = index(axis, extents[axis]);
    bool isOpen = ShapedType::isDynamic(extents[2]);
    points.clear();
    for (int64_t i = 0; i < extents[0]; ++i)
      for (int64_t j = 0; j < extents[1]; ++j)
        for (int64_t k = isOpen ? -7 : 0; k < (isOpen ? 7 : extents[2]); ++k)
          points.push_back({i, j, k});
  }

  Sample draw(int depth) {
    if (depth == 0) {
      int axis = random() % 3;
      Sample leaf = {indices[axis], getAffineDimExpr(axis, &context), {}};
      for (const Point &point : points)
        leaf.values.push_back(point[axis]);
      return leaf;
    }
    Sample a = draw(depth - 1);
    auto make = [&](const IndexExpr &expr, AffineExpr affine, auto getValue) {
      Sample result = {expr, affine, {}};
      for (auto [point, value] : llvm::enumerate(a.values))
        result.values.push_back(getValue(value, point));
      return result;
    };
    int64_t n = pick({1, 2, 2, 3, 4, 4, 5, 6, 8, 12});
    int64_t factor = n * pick({1, 1, 1, -1});
    Size divisor = size(n), multiple = divisor * (factor / n);
    switch (random() % 8) {
    case 0:
      return make(a.expr - multiple, a.affine - factor,
                  [&](int64_t x, size_t) { return x - factor; });
    case 1:
    case 2:
      return make(a.expr.floorDiv(divisor), a.affine.floorDiv(n),
                  [&](int64_t x, size_t) { return floorOf(x, n); });
    case 3:
      return make(a.expr.mod(divisor), a.affine % n,
                  [&](int64_t x, size_t) { return x - floorOf(x, n) * n; });
    case 4:
      return make((a.expr + (divisor - 1)).floorDiv(divisor),
                  a.affine.ceilDiv(n),
                  [&](int64_t x, size_t) { return -floorOf(-x, n); });
    case 5:
      // Two parts of one index, as a reshape leaves them.
      return make(
          a.expr.floorDiv(divisor) * multiple + a.expr.mod(divisor),
          a.affine.floorDiv(n) * factor + a.affine % n,
          [&](int64_t x, size_t) { return floorOf(x, n) * (factor - n) + x; });
    default:
      Sample b = draw(random() % depth);
      return make(
          a.expr * multiple + b.expr, a.affine * factor + b.affine,
          [&](int64_t x, size_t at) { return x * factor + b.values[at]; });
    }
  }

  /// Runs the ops that `expr` emits, which involves no simplification.
  std::vector<int64_t> evaluate(const IndexExpr &expr) {
    Block ops;
    OpBuilder builder(&context);
    builder.setInsertionPointToStart(&ops);
    Value result = expr.materialize(builder, loc);
    std::vector<int64_t> values;
    DenseMap<Value, int64_t> known(primes.begin(), primes.end());
    for (const Point &point : points) {
      for (auto [variable, value] : llvm::zip(variables, point))
        known[variable] = value;
      for (Operation &op : ops) {
        int64_t value = run(op, known);
        known[op.getResult(0)] = value;
      }
      values.push_back(known.at(result));
    }
    return values;
  }

  static int64_t run(Operation &op, const DenseMap<Value, int64_t> &known) {
    if (auto constant = dyn_cast<arith::ConstantIndexOp>(op))
      return constant.value();
    int64_t a = known.at(op.getOperand(0)), b = known.at(op.getOperand(1));
    return TypeSwitch<Operation *, int64_t>(&op)
        .Case([&](arith::AddIOp) { return a + b; })
        .Case([&](arith::MulIOp) { return a * b; })
        .Case([&](arith::MaxSIOp) { return std::max(a, b); })
        .Case([&](arith::DivUIOp) { return uint64_t(a) / b; })
        .Case([&](arith::FloorDivSIOp) { return floorOf(a, b); });
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  Location loc = UnknownLoc::get(&context);
  Block block;
  std::array<Value, 3> variables;
  std::array<IndexExpr, 3> indices;
  /// Each symbol, and the value that it turns out to have.
  llvm::MapVector<Value, int64_t> primes;
  bool sizesVary = false;
  Point extents = {};
  std::vector<Point> points;
  std::mt19937 random;
};
} // namespace

TEST_F(IndexExprTest, ArithmeticKeepsTheValue) {
  forEachSample([&](const Sample &sample) {
    EXPECT_EQ(evaluate(sample.expr), sample.values);
    EXPECT_EQ((sample.expr - IndexExpr(sample.expr)).getConstant(), 0);
    Sample other = draw(1);
    EXPECT_TRUE(sample.expr != other.expr || sample.values == other.values);
  });
}

TEST_F(IndexExprTest, RangeHoldsEveryValue) {
  forEachSample([&](const Sample &sample) {
    auto [min, max] = std::ranges::minmax(sample.values);
    EXPECT_FALSE(sample.expr.isWithin(size(std::max<int64_t>(max, 1))) &&
                 max > 0);
    EXPECT_FALSE(min < 0 && sample.expr.isWithin(1 << 30));
    if (std::optional<IndexRange> range = sample.expr.getRange()) {
      EXPECT_LE(evaluate(range->min), min);
      EXPECT_GE(evaluate(range->max), max);
    } else {
      EXPECT_TRUE(sizesVary || extents[2] == ShapedType::kDynamic);
    }
  });
}

TEST_F(IndexExprTest, StrideIsTheChangeOfEveryStep) {
  forEachSample([&](const Sample &sample) {
    std::map<Point, int64_t> values;
    for (auto [point, value] : llvm::zip(points, sample.values))
      values[point] = value;
    for (auto [axis, variable] : llvm::enumerate(variables)) {
      EXPECT_EQ(sample.expr.uses(variable),
                sample.expr.getVariables().contains(variable));
      std::optional<Size> stride = sample.expr.getStride(variable);
      for (auto [point, value] : values) {
        Point next = point;
        ++next[axis];
        if (stride && values.contains(next))
          ASSERT_EQ(values[next] - value, evaluate(*stride));
      }
    }
  });
}

TEST_F(IndexExprTest, SubstitutionReplacesAllVariablesAtOnce) {
  forEachSample([&](const Sample &sample) {
    // The last variable may have no extent, and stays.
    Sample first = draw(2), second = draw(2);
    IndexExpr replaced = sample.expr.substitute(
        {variables[0], variables[1]},
        {first.expr.mod(extents[0]), second.expr.mod(extents[1])});
    std::vector<int64_t> expected;
    for (auto [point, i, j] : llvm::zip(points, first.values, second.values)) {
      Point moved = {llvm::mod(i, extents[0]), llvm::mod(j, extents[1]),
                     point[2]};
      expected.push_back(
          sample.values[llvm::find(points, moved) - points.begin()]);
    }
    EXPECT_EQ(evaluate(replaced), expected);
  });
}

TEST_F(IndexExprTest, AffineExpressionsKeepTheValueBothWays) {
  forEachSample([&](const Sample &sample) {
    EXPECT_EQ(evaluate(IndexExpr::fromAffine(sample.affine, indices)),
              sample.values);
    auto [map, operands] = toAffineMap(&context, sample.expr);
    IndexExprs again = fromAffineMap(map, operands, [&](Value variable) {
      return indices[llvm::find(variables, variable) - variables.begin()];
    });
    EXPECT_EQ(evaluate(again.front()), sample.values);
  });
}

TEST_F(IndexExprTest, AReshapeOfAReshapeIsContiguous) {
  IndexExpr offset = linearize({index(0, 6), index(1, 20)}, {6, 20});
  for (const Sizes &shape : std::vector<Sizes>{
           {120}, {2, 3, 20}, {6, 4, 5}, {8, 1, 15}, {3, 2, 4, 5}}) {
    IndexExprs subscripts = delinearize(offset, shape);
    EXPECT_TRUE(linearize(subscripts, shape) == offset);
    for (auto [subscript, extent] : llvm::zip(subscripts, shape))
      EXPECT_TRUE(subscript.isWithin(extent));
  }
}

TEST_F(IndexExprTest, AReshapeIsContiguousWhereSizesVary) {
  Size batch = Size::of(primes.front().first);
  Size length = Size::of(primes.back().first) + 1;
  IndexExpr i = IndexExpr::variable(variables[0], batch);
  IndexExpr j = IndexExpr::variable(variables[1], length), k = index(2, 12);
  IndexExpr offset = linearize({i, j, k}, {batch, length, 12});
  for (const Sizes &shape : std::vector<Sizes>{
           {batch * length, 12}, {batch, length * 3, 4}, {length, 12, batch}})
    EXPECT_TRUE(linearize(delinearize(offset, shape), shape) == offset);
  EXPECT_TRUE(delinearize(i * length + j, {batch, length}) ==
              IndexExprs({i, j}));
}

TEST_F(IndexExprTest, SizesKeepTheirValueAndStayWithinTheirBounds) {
  OpBuilder builder(&context);
  sizesVary = true;
  std::function<std::pair<Size, int64_t>(int)> drawSize = [&](int depth) {
    int64_t n = pick({1, 2, 3, 4, 6, 7, 10, 15});
    if (depth == 0)
      return std::pair(size(n), n);
    auto [a, x] = drawSize(depth - 1);
    auto [b, y] = drawSize(random() % depth);
    return std::array{
        std::pair(a + b, x + y), std::pair(a - b, x - y),
        std::pair(a * size(n), x * n),
        std::pair(a.floorDiv(n, builder), floorOf(x, n))}[random() % 4];
  };
  for (int seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    random.seed(seed);
    auto [a, x] = drawSize(seed % 4);
    auto [b, y] = drawSize(seed % 3);
    EXPECT_EQ(evaluate(a), x);
    EXPECT_LE(a.getBounds().min, x);
    EXPECT_GE(a.getBounds().max, x);
    EXPECT_TRUE(x <= y || !a.isAtMost(b));
    EXPECT_TRUE(a.isStatic() || Size::of(a.getValue(builder)) == a);
    if (std::optional<Size> quotient = a.divideExactly(b))
      EXPECT_EQ(evaluate(*quotient) * y, x);
  }
}

TEST_F(IndexExprTest, QuotientsOfOneSizeCancel) {
  OpBuilder builder(&context);
  builder.setInsertionPointToEnd(&block);
  Value given = block.addArgument(builder.getIndexType(), loc);
  Value bounded =
      BoundedOp::create(builder, loc, given.getType(), given, 0, 1000);
  Size n = Size::of(bounded);
  auto divideUp = [&](const Size &size, int64_t divisor) {
    return (size + (divisor - 1)).floorDiv(divisor, builder);
  };
  // What "same" padding adds in a second strided layer.
  for (auto [first, second] : {std::pair(2, 2), {3, 2}, {8, 5}}) {
    Size input = divideUp(n, first);
    Bounds added = (divideUp(input, second) * second - input).getBounds();
    EXPECT_EQ(added.min, 0);
    EXPECT_EQ(added.max, second - 1);
  }

  for (int seed = 0; seed < 300 && !HasFailure(); ++seed) {
    random.seed(seed);
    Size sum = 0;
    for (int term = 0; term < 3; ++term)
      sum = sum +
            (n + pick({0, 1, 2, 5})).floorDiv(pick({1, 2, 3, 4, 6}), builder) *
                pick({-3, -2, -1, 1, 2, 4});
    Bounds bounds = sum.getBounds();
    for (int64_t value : {0, 1, 2, 3, 4, 5, 7, 11, 994, 997, 999, 1000}) {
      primes[bounded] = value;
      EXPECT_LE(bounds.min, evaluate(sum)) << "seed " << seed;
      EXPECT_GE(bounds.max, evaluate(sum)) << "seed " << seed;
    }
  }
}

TEST_F(IndexExprTest, AVectorStaysInOnePanel) {
  IndexExpr vector = index(0, 12), lane = index(1, 8);
  IndexExpr column = vector * 8 + lane;
  EXPECT_TRUE(column.floorDiv(24) == vector.floorDiv(3));
  IndexExpr offset = column.floorDiv(24) * 1000 + column.mod(24);
  EXPECT_EQ(offset.getStride(variables[1]), 1);
  // Panels of 20 would cut some vectors in two.
  EXPECT_EQ(column.mod(20).getStride(variables[1]), std::nullopt);
}

TEST_F(IndexExprTest, SimplifiesByExtents) {
  IndexExpr i = index(0, 8), open = index(1, ShapedType::kDynamic);
  EXPECT_EQ(index(2, 1).getConstant(), 0);
  EXPECT_TRUE(i.mod(8) == i);
  EXPECT_EQ((i + 16).floorDiv(8).getConstant(), 2);
  EXPECT_TRUE(open.floorDiv(3).floorDiv(4) == open.floorDiv(12));
  EXPECT_TRUE(open.mod(5).isWithin(5));
  EXPECT_FALSE(open.getRange());
}

TEST_F(IndexExprTest, HasNoRangeThatOverflows) {
  EXPECT_FALSE((index(0, 5) * (int64_t(1) << 62)).getRange());
}
