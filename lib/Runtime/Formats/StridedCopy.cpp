//===- StridedCopy.cpp - Between strided and dense elements ---------------===//

#include "StridedCopy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

using namespace ingle::runtime;

static constexpr int64_t kTileSide = 32, kTileElements = kTileSide * kTileSide;
static constexpr int64_t kPartBytes = 128 << 10;

static int64_t divideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

StridedCopy StridedCopy::toDense(const DLTensor &tensor, std::byte *dense) {
  return {tensor, dense, /*isToDense=*/true};
}

StridedCopy StridedCopy::fromDense(const std::byte *dense,
                                   const DLTensor &tensor) {
  return {tensor, const_cast<std::byte *>(dense), /*isToDense=*/false};
}

StridedCopy::StridedCopy(const DLTensor &tensor, std::byte *dense,
                         bool isToDense)
    : from(dense),
      to(static_cast<std::byte *>(tensor.data) + tensor.byte_offset),
      elementSize(tensor.dtype.bits / 8),
      isBool(isToDense && tensor.dtype.code == kDLPackBool) {
  if (isToDense)
    from = std::exchange(to, dense);
  int64_t denseStep = elementSize;
  for (int index = tensor.ndim - 1; index >= 0; --index) {
    int64_t extent = tensor.shape[index];
    if (extent == 1)
      continue;
    int64_t step = tensor.strides ? tensor.strides[index] * int64_t(elementSize)
                                  : denseStep;
    Axis axis{extent, isToDense ? step : denseStep,
              isToDense ? denseStep : step};
    denseStep *= extent;
    Axis *inner = outer.empty() ? nullptr : &outer.back();
    if (inner && axis.fromStep == inner->fromStep * inner->extent &&
        axis.toStep == inner->toStep * inner->extent)
      inner->extent *= extent;
    else
      outer.push_back(axis);
  }

  auto takeNearest = [&](int64_t Axis::*step) {
    auto nearest = std::ranges::min_element(
        outer, {}, [&](const Axis &axis) { return std::abs(axis.*step); });
    if (nearest == outer.end())
      return Axis();
    Axis axis = *nearest;
    outer.erase(nearest);
    return axis;
  };
  columns = takeNearest(&Axis::toStep);
  rows = takeNearest(&Axis::fromStep);
  transposes = rows.fromStep != 0 &&
               std::abs(rows.fromStep) < std::abs(columns.fromStep);
  int64_t partElements = kPartBytes / elementSize;
  if (transposes) {
    tileColumns = std::min(columns.extent,
                           kTileElements / std::min(rows.extent, kTileSide));
    tileRows = std::min(rows.extent, kTileElements / tileColumns);
  } else {
    tileColumns = std::min(columns.extent, partElements);
    tileRows = std::min(rows.extent, partElements / tileColumns);
  }
  tilesPerPart = partElements / (tileRows * tileColumns);
}

int64_t StridedCopy::countTiles() const {
  int64_t tiles =
      divideUp(rows.extent, tileRows) * divideUp(columns.extent, tileColumns);
  for (const Axis &axis : outer)
    tiles *= axis.extent;
  return tiles;
}

int64_t StridedCopy::countParts() const {
  return divideUp(countTiles(), tilesPerPart);
}

template <typename Element>
static void copyLine(const std::byte *from, int64_t fromStep, std::byte *to,
                     int64_t toStep, int64_t count) {
  if (fromStep == sizeof(Element) && toStep == sizeof(Element)) {
    std::memcpy(to, from, count * sizeof(Element));
    return;
  }
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * toStep, from + i * fromStep, sizeof(Element));
}

template <typename Element>
void StridedCopy::copyTile(const std::byte *source, std::byte *target,
                           int64_t height, int64_t width) const {
  int64_t rowStep = rows.fromStep, columnStep = columns.fromStep;
  // Lines that are a power of two apart would push each other out of the cache
  // before all their elements had been read.
  std::byte buffer[kTileElements * sizeof(Element)];
  if (transposes && height >= kTileSide / 2) {
    for (int64_t column = 0; column < width; ++column)
      copyLine<Element>(source + column * columnStep, rowStep,
                        buffer + column * height * sizeof(Element),
                        sizeof(Element), height);
    source = buffer;
    rowStep = sizeof(Element);
    columnStep = height * sizeof(Element);
  }
  for (int64_t row = 0; row < height; ++row) {
    std::byte *line = target + row * rows.toStep;
    copyLine<Element>(source + row * rowStep, columnStep, line, columns.toStep,
                      width);
    if (isBool)
      for (std::byte &byte : std::span(line, width))
        byte = std::min(byte, std::byte{1});
  }
}

void StridedCopy::copyPart(int64_t part) const {
  auto copy = elementSize == 1   ? &StridedCopy::copyTile<uint8_t>
              : elementSize == 2 ? &StridedCopy::copyTile<uint16_t>
              : elementSize == 4 ? &StridedCopy::copyTile<uint32_t>
              : elementSize == 8
                  ? &StridedCopy::copyTile<uint64_t>
                  : &StridedCopy::copyTile<std::array<uint64_t, 2>>;
  int64_t end = std::min(countTiles(), (part + 1) * tilesPerPart);
  for (int64_t tile = part * tilesPerPart; tile < end; ++tile) {
    const std::byte *source = from;
    std::byte *target = to;
    int64_t rest = tile;
    // Moves to the tile's place on one axis, and gives its extent there.
    auto advance = [&](const Axis &axis, int64_t side) {
      int64_t count = divideUp(axis.extent, side), start = rest % count * side;
      rest /= count;
      source += start * axis.fromStep;
      target += start * axis.toStep;
      return std::min(side, axis.extent - start);
    };
    int64_t width = advance(columns, tileColumns);
    int64_t height = advance(rows, tileRows);
    for (const Axis &axis : outer)
      advance(axis, 1);
    (this->*copy)(source, target, height, width);
  }
}

void StridedCopy::copyAll() const {
  for (int64_t part = 0, count = countParts(); part < count; ++part)
    copyPart(part);
}
