//===- Prepare.cpp - Write the weights of a saved model -------------------===//

#include "ingle/Runtime/Execution/Prepare.h"

#include "Weights/PackWeights.h"
#include "ingle/Runtime/Error.h"

#include <chrono>
#include <cstdio>

using namespace ingle;
using namespace ingle::runtime;

static void prepareOrThrow(const PrepareRequest &request) {
  Library library{LibraryFile(request.libraryPath)};
  PendingFile file(request.outputPath);
  if (request.isDeferred) {
    keepOwnData(library, request.originals, file);
  } else {
    std::optional<Library> other;
    const Library &packer =
        request.preparePath ? other.emplace(LibraryFile(*request.preparePath))
                            : library;
    if (library.description().prepare)
      withContext(request.libraryPath, [&] { packer.checkRunnable(); });
    packWeights({library, packer, request.originals, /*earlier=*/nullptr,
                 request.progress},
                file);
  }
  file.commit();
}

std::optional<std::string>
runtime::prepareWeights(const PrepareRequest &request) noexcept {
  return catchFailure([&] { prepareOrThrow(request); });
}

Progress runtime::printProgress() {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  // A terminal gets one line that is redrawn, and a log a few lines.
  bool redraws = isStandardErrorATerminal();
  return [redraws, next = std::optional<Clock::time_point>(),
          isShown = false](uint64_t done, uint64_t total) mutable {
    Clock::time_point now = Clock::now();
    if (!next)
      next = now + (redraws ? 0s : 2s);
    if (done < total ? now < *next : !isShown)
      return;
    next = now + (redraws ? 100ms : 2s);
    isShown = done < total;
    // The cursor goes back to the start, where an error would overwrite it.
    std::fprintf(stderr, "Packing weights: %.0f of %.0f MB%c", done / 1e6,
                 total / 1e6, redraws && isShown ? '\r' : '\n');
  };
}
