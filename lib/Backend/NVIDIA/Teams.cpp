//===- Teams.cpp - Kernels of maps and of rows ----------------------------===//

#include "Kernels.h"
#include "ingle/Backend/Common/Costs.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

/// Has a team work out one element, with a share of each reduction's terms for
/// each member. All of them get the results.
static Values computeTogether(BlockBuilder &builder, BodyEmitter &emitter,
                              ComputeOp compute, ArrayRef<IndexExpr> indices,
                              Team team, int64_t lanes) {
  Block *body = compute.getBody();
  Point point;
  point.bind(compute.getIndices(), indices);
  for (ReduceOp reduce : body->getOps<ReduceOp>()) {
    emitter.emit({body->begin(), reduce->getIterator()}, point);
    VectorShape terms(getExtents(reduce), lanes);
    Point wide = point;
    wide.width = terms.lanes;
    TermLoops loops(builder, reduce, /*points=*/1);
    Values sums = builder.share(
        terms.count(), team, emitter.getIdentities(reduce, wide),
        [&](const IndexExpr &number, const Values &before) {
          Point term = wide;
          term.bind(reduce.getIndices(),
                    terms.locate(number, builder.getLane(terms.lanes)));
          return emitter.addTerms(reduce, term, before);
        },
        &loops);
    sums = builder.combine(team, emitter.foldLanes(reduce, sums, wide),
                           [&](const Values &lhs, const Values &rhs) {
                             return emitter.combine(reduce, lhs, rhs, point);
                           });
    for (auto [result, sum] : llvm::zip_equal(reduce.getResults(), sums))
      point.values[result] = sum;
  }
  return emitter.emitBody(body, point);
}

void te::launchMap(KernelBuilder &host, ComputeOp compute, GPUMapAttr schedule,
                   const Target &target) {
  VectorShape vectors(getExtents(compute), schedule.getLanes());
  int64_t threads = schedule.getThreads();
  if (schedule.getTeam() == 1)
    return BlockBuilder::launchEach(
        host, vectors.count(), threads,
        [&](BlockBuilder &builder, const IndexExpr &number) {
          BodyEmitter emitter(builder, builder.mapping, target);
          Point point;
          point.width = vectors.lanes;
          point.bind(compute.getIndices(),
                     vectors.locate(number, builder.getLane(vectors.lanes)));
          emitter.store(compute, emitter.emitBody(compute.getBody(), point),
                        vectors.locate(number), point);
        });

  // Neighbouring threads are in different teams, and read side by side.
  Team team{schedule.getTeam(), threads / schedule.getTeam()};
  Size count = vectors.count();
  BlockBuilder::launch(
      host, host.divideCeil(count, team.stride), threads,
      [&](BlockBuilder &builder) {
        BodyEmitter emitter(builder, builder.mapping, target);
        IndexExpr number =
            builder.block * team.stride + builder.thread.mod(team.stride);
        IndexExprs indices = vectors.locate(builder.clamp(number, count));
        Values elements =
            computeTogether(builder, emitter, compute, indices, team, 1);
        builder.ifBelow(builder.getMember(team), 1, [&](const IndexExpr &) {
          builder.ifBelow(number, count, [&](const IndexExpr &) {
            emitter.store(compute, elements, indices, Point());
          });
        });
      });
}

namespace {
/// Emits the stages of one team's row. A team past the last row works on that
/// one too, since shuffles and barriers wait for it, but writes only its own
/// shared memory.
class RowEmitter {
public:
  RowEmitter(BlockBuilder &builder, GPURowsAttr schedule, const Target &target,
             ComputeOp first);

  void emit(ComputeOp compute);

private:
  void store(ComputeOp compute, ValueRange elements,
             ArrayRef<IndexExpr> indices, const Point &point);
  IndexExprs inRow(ArrayRef<IndexExpr> indices) const {
    return llvm::to_vector<4>(llvm::concat<const IndexExpr>(batch, indices));
  }

  BlockBuilder &builder;
  BodyEmitter emitter;
  GPURowsAttr schedule;
  const Target &target;
  Team team;
  int64_t teams;
  Size rows;
  IndexExpr row;
  IndexExprs batch;
};
} // namespace

RowEmitter::RowEmitter(BlockBuilder &builder, GPURowsAttr schedule,
                       const Target &target, ComputeOp first)
    : builder(builder), emitter(builder, builder.mapping, target),
      schedule(schedule), target(target), team{schedule.getTeam()},
      teams(builder.threads / team.size),
      row(builder.block * teams + builder.thread.floorDiv(team.size)) {
  Sizes shape = getExtents(first);
  shape.truncate(schedule.getBatchAxes());
  rows = getProduct(shape);
  // In a product of a few rows, those of one column run side by side, so that
  // its weights come from memory once.
  bool isReversed = isContraction(getAnchor(first));
  if (isReversed)
    std::ranges::reverse(shape);
  batch = delinearize(builder.clamp(row, rows), shape);
  if (isReversed)
    std::ranges::reverse(batch);
}

void RowEmitter::store(ComputeOp compute, ValueRange elements,
                       ArrayRef<IndexExpr> indices, const Point &point) {
  for (auto [result, element] : llvm::zip(compute.getResults(), elements)) {
    auto write = [&](const IndexExpr &) {
      emitter.store(result, element, indices, point);
    };
    if (builder.mapping.contains(result))
      builder.ifBelow(row, rows, write);
    else
      write(row);
  }
}

void RowEmitter::emit(ComputeOp compute) {
  size_t axes = batch.size();
  for (Value result : compute.getResults())
    if (!builder.mapping.contains(result))
      emitter.setSlice(
          result,
          builder.allocateShared(int64_t(getSliceBytes(result, axes)) /
                                     getElementBytes(result.getType()),
                                 getElementTypeOrSelf(result), teams,
                                 builder.thread.floorDiv(team.size)),
          axes);

  Sizes shape = getExtents(compute.getIndices().drop_front(axes));
  if (getProduct(shape) == 1 ||
      classify(compute, target) == ComputeKind::RowReduction) {
    builder.nest(shape, {}, [&](ArrayRef<IndexExpr> rest, const Values &) {
      IndexExprs indices = inRow(rest);
      Values elements = computeTogether(builder, emitter, compute, indices,
                                        team, schedule.getLanes());
      builder.ifBelow(builder.getMember(team), 1, [&](const IndexExpr &) {
        store(compute, elements, indices, Point());
      });
      return Values();
    });
    return;
  }

  VectorShape vectors(shape, schedule.getLanes());
  builder.share(vectors.count(), team, [&](const IndexExpr &number) {
    Point point;
    point.width = vectors.lanes;
    point.bind(compute.getIndices(),
               inRow(vectors.locate(number, builder.getLane(vectors.lanes))));
    store(compute, emitter.emitBody(compute.getBody(), point),
          inRow(vectors.locate(number)), point);
  });
}

void te::launchRows(KernelBuilder &host, ArrayRef<ComputeOp> computes,
                    GPURowsAttr schedule, const Target &target) {
  Sizes batchShape = getExtents(computes.front());
  batchShape.truncate(schedule.getBatchAxes());
  Size blocks = host.divideCeil(getProduct(batchShape),
                                schedule.getThreads() / schedule.getTeam());
  BlockBuilder::launch(
      host, blocks, schedule.getThreads(), [&](BlockBuilder &builder) {
        RowEmitter rows(builder, schedule, target, computes.front());
        llvm::interleave(
            computes, [&](ComputeOp compute) { rows.emit(compute); },
            [&] { builder.barrier(); });
      });
}

void te::launchCopy(KernelBuilder &host, Value from, Value to) {
  Type element = getElementTypeOrSelf(from);
  from = host.flatten(from);
  to = host.flatten(to);
  VectorShape vectors({Size::of(host.getExtent(to, 0))},
                      kGPUVectorBytes / getElementBytes(element));
  BlockBuilder::launchEach(host, vectors.count(), kPlainThreads,
                           [&](BlockBuilder &builder, const IndexExpr &number) {
                             int64_t lanes = vectors.lanes;
                             Value run = builder.load(
                                 from, number * lanes + builder.getLane(lanes),
                                 lanes, element);
                             builder.store(run, to, number * lanes, lanes);
                           });
}
