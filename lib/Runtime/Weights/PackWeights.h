//===- PackWeights.h - From original weights to packed ones -----*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_WEIGHTS_PACKWEIGHTS_H
#define INGLE_LIB_RUNTIME_WEIGHTS_PACKWEIGHTS_H

#include "Execution/Library.h"
#include "Formats/Safetensors.h"
#include "ingle/Runtime/Weights/OriginalWeights.h"

namespace ingle::runtime {

struct PackingJob {
  const Library &library;
  /// The library whose `prepare` runs. It may be `library` itself.
  const Library &packer;
  const Originals &originals;
  /// An earlier weights file of the library, for its constants, or null.
  const SafetensorsFile *earlier;
  const Progress &progress;
};

/// Writes a whole weights.safetensors to `file`.
void packWeights(const PackingJob &job, const PendingFile &file);

/// Writes only `originals.own`, for a packing that is still to come.
void keepOwnData(const Library &library, const Originals &originals,
                 const PendingFile &file);

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_WEIGHTS_PACKWEIGHTS_H
