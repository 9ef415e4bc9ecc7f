//===- Tiles.h - A compute as tiles of vectors ------------------*- C++ -*-===//

#ifndef INGLE_LIB_BACKEND_CPU_TILES_H
#define INGLE_LIB_BACKEND_CPU_TILES_H

#include "ingle/Backend/Common/BodyEmitter.h"

#include "Tiling.h"

namespace ingle::te {

/// Some of the numbers below `total`.
struct Span {
  /// All of them.
  explicit Span(const Size &total) : total(total), end(total), least(total) {}
  /// One of `parts` nearly equal runs.
  Span(const Size &total, const Size &parts, const IndexExpr &part)
      : total(total), begin((part * total).floorDiv(parts)),
        end(((part + 1) * total).floorDiv(parts)),
        least(IndexExpr(total).floorDiv(parts)) {}

  void forEach(KernelBuilder &builder,
               llvm::function_ref<void(const IndexExpr &)> body) const {
    builder.loop(begin, end, total, body);
  }

  Size total;
  IndexExpr begin, end;
  /// The length of the shortest such run.
  IndexExpr least;
};

/// Emits some tiles for one index of the batch.
void emitTiles(KernelBuilder &builder, BodyEmitter &emitter,
               const Tiling &tiling, ScheduleAttr schedule,
               llvm::ArrayRef<IndexExpr> batch, const Span &rows,
               const Span &columns);

} // namespace ingle::te

#endif // INGLE_LIB_BACKEND_CPU_TILES_H
