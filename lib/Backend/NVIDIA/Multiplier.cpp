//===- Multiplier.cpp - Products of tiles in shared memory ----------------===//
//
// The PTX manual gives the layouts, under "Matrix Fragments for mma.m16n8k16"
// and "mma.m16n8k8".
//
//===----------------------------------------------------------------------===//

#include "SharedTiles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// The float32 elements of one load from shared memory.
constexpr int64_t kFloatsPerLoad = 4;

/// How many of a thread's `count` lines lie side by side.
static int64_t countAdjacentLines(const SharedTile &tile, int64_t count) {
  return tile.isTransposed ? std::gcd(count, kFloatsPerLoad) : 1;
}

/// Neighbouring threads take neighbouring lines, which lie in other banks.
static IndexExprs dealLines(const SharedTile &tile, const IndexExpr &worker,
                            int64_t workers) {
  int64_t count = tile.lines / workers, run = countAdjacentLines(tile, count);
  return llvm::map_to_vector<4>(llvm::seq(count), [&](int64_t line) {
    return (worker + line / run * workers) * run + line % run;
  });
}

Multiplier::Multiplier(BlockBuilder &builder, const SharedTile &lhs,
                       const SharedTile &rhs, const MatrixInstruction *mma)
    : builder(builder), mma(mma) {
  WorkerGrid grid = *shareTile(lhs.lines, rhs.lines, builder.threads, mma);
  IndexExpr worker = builder.thread.floorDiv(mma ? kWarpThreads : 1);
  IndexExpr down = worker.floorDiv(grid.columns);
  IndexExpr across = worker.mod(grid.columns);
  if (!mma) {
    rows = dealLines(lhs, down, grid.rows);
    columns = dealLines(rhs, across, grid.columns);
    return;
  }

  // In each 8 by 8 sums, four threads share a row, with two columns each.
  int64_t height = lhs.lines / grid.rows, width = rhs.lines / grid.columns;
  firstRow = down * height;
  firstColumn = across * width;
  IndexExpr lane = builder.thread.mod(kWarpThreads);
  for (int64_t row = 0; row < height; row += 8)
    rows.push_back(firstRow + lane.floorDiv(4) + row);
  for (int64_t column = 0; column < width; column += 8)
    for (int64_t next : {0, 1})
      columns.push_back(firstColumn + lane.mod(4) * 2 + (column + next));
}

Values Multiplier::getZeros() {
  return Values(rows.size() * columns.size(),
                arith::ConstantOp::create(builder, builder.getF32FloatAttr(0)));
}

/// 16 lines, by 16 terms of 16 bits or 8 of TF32. A thread of a warp gets a
/// word from each quarter: the one in line `lane / 4` and place `lane % 4`.
Multiplier::Fragment Multiplier::loadFragment(const SharedTile &tile,
                                              const IndexExpr &line,
                                              const IndexExpr &term) {
  IndexExpr lane = builder.thread.mod(kWarpThreads);
  Type word = builder.getI32Type();
  Fragment fragment;
  if (mma->lhs == Element::TF32) {
    for (int64_t quarter : llvm::seq(4)) {
      Value exact =
          builder.load(tile.memory,
                       tile.locate(line + lane.floorDiv(4) + quarter % 2 * 8,
                                   term + lane.mod(4) + quarter / 2 * 4),
                       1, tile.element);
      fragment[quarter / 2][quarter % 2] = NVVM::ConvertFloatToTF32Op::create(
          builder, word, exact, NVVM::FPRoundingMode::RNA);
    }
    return fragment;
  }

  // Each eight threads point at the eight runs of a quarter.
  IndexExpr ownLine = line + lane.floorDiv(8).mod(2) * 8;
  IndexExpr ownTerm = term + lane.floorDiv(16) * 8;
  IndexExpr &across = tile.isTransposed ? ownTerm : ownLine;
  across = across + lane.mod(8);
  Value quarters = nvgpu::LdMatrixOp::create(
      builder, VectorType::get({4, 2}, tile.element), tile.memory,
      builder.materialize(tile.locate(ownLine, ownTerm)), tile.isTransposed, 4);
  for (int64_t quarter : llvm::seq(4)) {
    Value pair = vector::ExtractOp::create(builder, quarters, quarter);
    fragment[quarter / 2][quarter % 2] =
        tile.element.isF16() ? pair
                             : LLVM::BitcastOp::create(builder, word, pair);
  }
  return fragment;
}

void Multiplier::addOnTensorCores(const SharedTile &lhs, const SharedTile &rhs,
                                  const IndexExpr &term, Values &sums) {
  size_t width = columns.size();
  SmallVector<Fragment> right;
  for (size_t column = 0; column < width; column += 4)
    right.push_back(loadFragment(rhs, firstColumn + column * 4, term));

  for (size_t row = 0; row < rows.size(); row += 2) {
    Fragment a = loadFragment(lhs, firstRow + row * 8, term);
    for (size_t column = 0; column < width; column += 2) {
      const Fragment &b = right[column / 4];
      size_t half = column / 2 % 2, at = row * width + column;
      std::array places = {at, at + 1, at + width, at + width + 1};
      SmallVector<Value> added = mma->emit(
          builder, *mma, ValueRange{a[0][0], a[0][1], a[1][0], a[1][1]},
          ValueRange{b[0][half], b[1][half]},
          llvm::map_to_vector(places, [&](size_t i) { return sums[i]; }));
      for (auto [place, sum] : llvm::zip_equal(places, added))
        sums[place] = sum;
    }
  }
}

/// A few terms of each of `lines`, in as few loads as the tile allows.
SmallVector<Values> Multiplier::loadTerms(const SharedTile &tile,
                                          ArrayRef<IndexExpr> lines,
                                          const IndexExpr &term) {
  SmallVector<Values> terms(lines.size(), Values(kFloatsPerLoad));
  int64_t lineRun = countAdjacentLines(tile, lines.size());
  int64_t termRun = tile.isTransposed ? 1 : kFloatsPerLoad;
  int64_t lanes = lineRun * termRun;
  for (size_t line = 0; line < lines.size(); line += lineRun)
    for (int64_t next = 0; next < kFloatsPerLoad; next += termRun) {
      Value run = builder.load(tile.memory,
                               tile.locate(lines[line], term + next) +
                                   builder.getLane(lanes),
                               lanes, tile.element);
      for (int64_t lane : llvm::seq(lanes))
        terms[line + lane % lineRun][next + lane % termRun] =
            lanes == 1 ? run : vector::ExtractOp::create(builder, run, lane);
    }
  return terms;
}

void Multiplier::addInThreads(const SharedTile &lhs, const SharedTile &rhs,
                              const IndexExpr &term, Values &sums) {
  SmallVector<Values> left = loadTerms(lhs, rows, term);
  SmallVector<Values> right = loadTerms(rhs, columns, term);
  for (int64_t next : llvm::seq(kFloatsPerLoad))
    for (auto [number, sum] : llvm::enumerate(sums))
      sum = math::FmaOp::create(builder, left[number / right.size()][next],
                                right[number % right.size()][next], sum);
}

Values Multiplier::multiply(const SharedTile &lhs, const SharedTile &rhs,
                            Values sums) {
  int64_t step = mma ? mma->terms : kFloatsPerLoad;
  return builder.loop(lhs.terms / step, std::move(sums),
                      [&](const IndexExpr &number, Values sums) {
                        if (mma)
                          addOnTensorCores(lhs, rhs, number * step, sums);
                        else
                          addInThreads(lhs, rhs, number * step, sums);
                        return sums;
                      });
}

void Multiplier::store(const Values &sums, const SharedTile &to) {
  for (auto [number, sum] : llvm::enumerate(sums))
    builder.store(sum, to.memory,
                  to.locate(getRow(number), columns[number % columns.size()]),
                  1);
}
