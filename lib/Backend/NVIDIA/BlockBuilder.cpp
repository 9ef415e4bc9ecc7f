//===- BlockBuilder.cpp - A GPU's threads and shared memory ---------------===//

#include "BlockBuilder.h"

#include "ScheduleLimits.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

void BlockBuilder::launch(KernelBuilder &host, const Size &blocks,
                          int64_t threads,
                          function_ref<void(BlockBuilder &)> body) {
  if (blocks == 0)
    return;
  Value grid = host.materialize(blocks), one = host.materialize(1);
  auto op = gpu::LaunchOp::create(host, grid, one, one,
                                  host.materialize(threads), one, one);
  BlockBuilder builder(host, threads);
  builder.setInsertionPointToStart(&op.getBody().front());
  auto getNumber = [&](auto id, const Size &count) {
    // With the bound, LLVM divides in 32 bits.
    id.setUpperBoundAttr(builder.getIndexAttr(
        std::clamp<int64_t>(count.getBounds().max, 1, INT32_MAX)));
    return count == 1 ? IndexExpr(0) : IndexExpr::variable(id, count);
  };
  builder.block =
      getNumber(gpu::BlockIdOp::create(builder, gpu::Dimension::x), blocks);
  builder.thread =
      getNumber(gpu::ThreadIdOp::create(builder, gpu::Dimension::x), threads);
  builder.shared = gpu::DynamicSharedMemoryOp::create(
      builder,
      MemRefType::get(ShapedType::kDynamic, builder.getI8Type(), AffineMap(),
                      builder.getAttr<gpu::AddressSpaceAttr>(
                          gpu::AddressSpace::Workgroup)));
  body(builder);
  gpu::TerminatorOp::create(builder);

  builder.setInsertionPoint(op);
  if (builder.mostSharedBytes != 0)
    op.getDynamicSharedMemorySizeMutable().assign(
        arith::ConstantIntOp::create(builder, builder.mostSharedBytes, 32));
}

void BlockBuilder::launchEach(
    KernelBuilder &host, const Size &count, int64_t threads,
    function_ref<void(BlockBuilder &, const IndexExpr &)> body) {
  launch(host, host.divideCeil(count, threads), threads,
         [&](BlockBuilder &builder) {
           builder.ifBelow(builder.block * threads + builder.thread, count,
                           [&](const IndexExpr &item) { body(builder, item); });
         });
}

Value BlockBuilder::allocateShared(int64_t size, Type element, int64_t copies,
                                   const IndexExpr &number) {
  int64_t bytes =
      llvm::alignTo(size * getElementBytes(element), kGPUVectorBytes);
  Value start = materialize(number * bytes + sharedBytes);
  sharedBytes += copies * bytes;
  mostSharedBytes = std::max(mostSharedBytes, sharedBytes);
  auto type =
      MemRefType::get(size, getStoredType(element), AffineMap(),
                      cast<MemRefType>(shared.getType()).getMemorySpace());
  return memref::ViewOp::create(*this, type, shared, start, ValueRange());
}

void BlockBuilder::barrier() { gpu::BarrierOp::create(*this); }

IndexExpr BlockBuilder::clamp(const IndexExpr &index, const Size &limit) {
  if (index.isWithin(limit))
    return index;
  if (limit == 1)
    return 0;
  Value value = materialize(index);
  return IndexExpr::variable(
      arith::MinUIOp::create(*this, value, materialize(limit - 1)), limit);
}

Value BlockBuilder::isBelow(const IndexExpr &index, const Size &limit) {
  if (index.isWithin(limit))
    return nullptr;
  Value value = materialize(index);
  return arith::CmpIOp::create(*this, arith::CmpIPredicate::ult, value,
                               materialize(limit));
}

Values BlockBuilder::ifBelow(const IndexExpr &index, const Size &limit,
                             Values carried,
                             function_ref<Values(const IndexExpr &)> body) {
  return branchBelow(
      index, limit, ValueRange(carried).getTypes(), [&](bool holds) {
        if (!holds)
          return carried;
        if (index.isWithin(limit))
          return body(index);
        return body(limit == 1
                        ? IndexExpr(0)
                        : IndexExpr::variable(materialize(index), limit));
      });
}

void BlockBuilder::ifBelow(const IndexExpr &index, const Size &limit,
                           function_ref<void(const IndexExpr &)> body) {
  ifBelow(index, limit, {}, [&](const IndexExpr &below) {
    body(below);
    return Values();
  });
}

Values BlockBuilder::share(const Size &count, Team team, Values carried,
                           Step body, TermLoops *loops) {
  auto runRound = [&](const IndexExpr &round, const Values &before) {
    return ifBelow(
        round * team.size + getMember(team), count, before,
        [&](const IndexExpr &number) { return body(number, before); });
  };
  Size rounds = divideCeil(count, team.size);
  return loops ? loops->loop(rounds, std::move(carried), runRound)
               : loop(rounds, std::move(carried), runRound);
}

void BlockBuilder::share(const Size &count, Team team,
                         function_ref<void(const IndexExpr &)> body) {
  share(count, team, {}, [&](const IndexExpr &number, const Values &) {
    body(number);
    return Values();
  });
}

/// The value of the thread whose number differs by the bit `distance`.
Value BlockBuilder::exchange(Value value, int64_t distance) {
  // A shuffle moves 32 bits.
  auto shuffle = [&](Value word) {
    return gpu::ShuffleOp::create(*this, word, distance, kWarpThreads,
                                  gpu::ShuffleMode::XOR)
        .getShuffleResult();
  };
  Type type = value.getType();
  unsigned width = type.getIntOrFloatBitWidth();
  if (width == 32)
    return shuffle(value);
  Type bits = getIntegerType(width);
  value = createOrFold<arith::BitcastOp>(bits, value);
  if (width < 32) {
    value = shuffle(arith::ExtUIOp::create(*this, getI32Type(), value));
    value = arith::TruncIOp::create(*this, bits, value);
  } else {
    Value shift = arith::ConstantIntOp::create(*this, bits, 32);
    auto shuffleLow = [&](Value pair) -> Value {
      return arith::ExtUIOp::create(
          *this, bits,
          shuffle(arith::TruncIOp::create(*this, getI32Type(), pair)));
    };
    Value low = shuffleLow(value);
    Value high = shuffleLow(arith::ShRUIOp::create(*this, value, shift));
    value = arith::OrIOp::create(*this, low,
                                 arith::ShLIOp::create(*this, high, shift));
  }
  return createOrFold<arith::BitcastOp>(type, value);
}

Values BlockBuilder::combine(
    Team team, Values own,
    function_ref<Values(const Values &, const Values &)> combiner) {
  int64_t distance = team.stride, end = team.stride * team.size;
  for (; distance < std::min(end, kWarpThreads); distance *= 2)
    own = combiner(own, llvm::map_to_vector(own, [&](Value value) {
                     return exchange(value, distance);
                   }));
  if (distance >= end)
    return own;

  // What is left lies in other warps.
  int64_t before = getSharedBytes();
  Values buffers;
  for (Value value : own) {
    buffers.push_back(allocateShared(threads, value.getType()));
    store(value, buffers.back(), thread, 1);
  }
  barrier();
  IndexExpr first = thread.floorDiv(end) * end + thread.mod(distance);
  Values total;
  for (int64_t offset = 0; offset < end; offset += distance) {
    Values part;
    for (auto [buffer, value] : llvm::zip(buffers, own))
      part.push_back(load(buffer, first + offset, 1, value.getType()));
    total = total.empty() ? part : combiner(total, part);
  }
  barrier();
  freeShared(before);
  return total;
}

VectorShape::VectorShape(Sizes whole, int64_t most) : shape(std::move(whole)) {
  for (auto [number, extent] : llvm::enumerate(shape))
    if (extent != 1)
      axis = number;
  if (shape.empty())
    return;
  for (lanes = most; !shape[axis].divideExactly(lanes);)
    lanes /= 2;
  shape[axis] = *shape[axis].divideExactly(lanes);
}

IndexExprs VectorShape::locate(const IndexExpr &number,
                               const IndexExpr &lane) const {
  IndexExprs indices = delinearize(number, shape);
  if (!indices.empty())
    indices[axis] = indices[axis] * lanes + lane;
  return indices;
}
