//===- Prepare.cpp - Write the weights of a saved model -------------------===//

#include "ingle/Runtime/Execution/Prepare.h"

#include "RunPrepare.h"
#include "ingle/Runtime/Error.h"

using namespace ingle;
using namespace ingle::runtime;

static void prepareOrThrow(const PrepareRequest &request) {
  Library library{LibraryFile(request.libraryPath)};
  PendingFile file(request.outputPath);
  PackingJob job{library.description(),  library.digest(),
                 /*runPrepare=*/nullptr, request.originals,
                 /*earlier=*/nullptr,    request.progress};
  if (request.isDeferred) {
    keepOwnData(job, file);
  } else {
    std::optional<Library> other;
    const Library &packer =
        request.preparePath ? other.emplace(LibraryFile(*request.preparePath))
                            : library;
    if (library.description().prepare)
      withContext(request.libraryPath, [&] { packer.checkRunnable(); });
    job.runPrepare = getPrepareRunner(packer);
    packWeights(job, file);
  }
  file.commit();
}

std::optional<std::string>
runtime::prepareWeights(const PrepareRequest &request) noexcept {
  return catchFailure([&] { prepareOrThrow(request); });
}
