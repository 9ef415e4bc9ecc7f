//===- Fetcher.cpp - From a tensor to shared memory -----------------------===//

#include "SharedTiles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

Fetcher::Fetcher(BlockBuilder &builder, BodyEmitter &emitter, LoadOp load,
                 ValueRange lines, Point point)
    : builder(builder), emitter(emitter), load(load), lineIndices(lines),
      termIndices(load->getBlock()->getArguments()), outside(std::move(point)) {
  auto isContiguous = [&](Value index) {
    return index && getLaneStride(load, index, 2) == 1;
  };
  Value line = getInnermost(lineIndices), term = getInnermost(termIndices);
  isTransposed = isContiguous(line) && !isContiguous(term);
  lanes = countAlignedLanes(load, isTransposed ? line : term,
                            kGPUVectorBytes / getElementBytes(load.getType()));
  if (Value pad = load.getPad())
    emitter.emitOp(*pad.getDefiningOp(), outside);
}

/// Fills `lanes` elements from `place` on. Along the way that they lie, `line`
/// or `term` counts runs of that many.
void Fetcher::fetchRun(const SharedTile &tile, const IndexExpr &place,
                       const IndexExpr &line, const IndexExpr &term) {
  VectorShape lines(getExtents(lineIndices), isTransposed ? lanes : 1);
  VectorShape terms(getExtents(termIndices), isTransposed ? 1 : lanes);
  IndexExpr ownLine = builder.clamp(line, lines.count());
  IndexExpr ownTerm = builder.clamp(term, terms.count());
  Value isTerm = builder.isBelow(term, terms.count());
  auto getPoint = [&](int64_t width) {
    Point point = outside;
    point.width = width;
    IndexExpr lane = builder.getLane(width);
    point.bind(lineIndices, lines.locate(ownLine, isTransposed ? lane : 0));
    point.bind(termIndices, terms.locate(ownTerm, isTransposed ? 0 : lane));
    return point;
  };

  // An asynchronous copy moves 4 bytes or more as they are, and pads with 0.
  int64_t bytes = lanes * getElementBytes(tile.element);
  if (load.getType() == tile.element && bytes >= 4 &&
      (!load.getPad() || matchPattern(load.getPad(), m_PosZeroFloat()))) {
    Point point = getPoint(1);
    auto [memory, offset] = emitter.locate(load, point);
    Value from = builder.materialize(offset), count;
    if (Value reads =
            builder.intersect(isTerm, emitter.emitGuard(load, point), 1)) {
      Value zero = builder.materialize(0);
      from = arith::SelectOp::create(builder, reads, from, zero);
      count = arith::SelectOp::create(builder, reads,
                                      builder.materialize(lanes), zero);
    }
    nvgpu::DeviceAsyncCopyOp::create(
        builder, builder.getType<nvgpu::DeviceAsyncTokenType>(), tile.memory,
        builder.materialize(place), memory, from, builder.getIndexAttr(lanes),
        count, bytes == kGPUVectorBytes ? builder.getUnitAttr() : nullptr);
    return;
  }

  Point point = getPoint(lanes);
  Value run = builder.broadcast(emitter.emitLoad(load, point), lanes);
  Type type = lanes == 1 ? tile.element : VectorType::get(lanes, tile.element);
  if (load.getType().isInteger())
    run = arith::SIToFPOp::create(builder, type, run);
  else if (run.getType() != type)
    run = arith::ExtFOp::create(builder, type, run);
  if (isTerm)
    run = arith::SelectOp::create(
        builder, isTerm, run,
        arith::ConstantOp::create(builder, builder.getZeroAttr(type)));
  builder.store(run, tile.memory, place, lanes);
}

void Fetcher::fetch(const SharedTile &tile, const IndexExpr &firstLine,
                    const IndexExpr &firstTerm) {
  int64_t lineLanes = isTransposed ? lanes : 1, termLanes = lanes / lineLanes;
  int64_t length = (isTransposed ? tile.lines : tile.terms) / lanes;
  int64_t runs = tile.lines * tile.terms / lanes;
  auto fetchNumber = [&](const IndexExpr &number) {
    IndexExpr line = number.floorDiv(length), term = number.mod(length);
    if (isTransposed)
      std::swap(line, term);
    fetchRun(tile, tile.locate(line * lineLanes, term * termLanes),
             firstLine.floorDiv(lineLanes) + line,
             firstTerm.floorDiv(termLanes) + term);
  };
  // Unrolled, the arithmetic on lines can leave the loop over the terms.
  constexpr int64_t kMaxUnrolled = 8;
  if (runs > kMaxUnrolled * builder.threads)
    return builder.share(runs, Team{builder.threads}, fetchNumber);
  for (int64_t first = 0; first < runs; first += builder.threads)
    builder.ifBelow(builder.thread + first, runs, fetchNumber);
}

void te::groupFetches(BlockBuilder &builder) {
  NVVM::CpAsyncCommitGroupOp::create(builder);
}

void te::waitForFetches(BlockBuilder &builder, int64_t latest) {
  NVVM::CpAsyncWaitGroupOp::create(builder, latest);
  builder.barrier();
}
