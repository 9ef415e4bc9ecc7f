//===- ModelReader.h - Opening the files of a saved model -------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_FORMATS_MODELREADER_H
#define INGLE_LIB_RUNTIME_FORMATS_MODELREADER_H

#include "LibraryFile.h"
#include "Safetensors.h"

namespace ingle::runtime {

struct ModelFiles {
  std::unique_ptr<LibraryFile> library;
  /// Null if the folder has none, or if there is a fault.
  std::unique_ptr<SafetensorsFile> weights;
  /// Why the weights cannot be opened, if they are there.
  std::optional<std::string> weightsFault;
};

/// Opens the files of one model, even while another is being saved into the
/// folder. Throws if the library cannot be read. It takes no lock.
ModelFiles openModel(const std::string &folder);

/// Null if the folder has none.
std::unique_ptr<SafetensorsFile> openWeights(const std::string &folder);

/// The digest of the library that `weights` were packed for, if they say so.
std::optional<std::string> findWantedDigest(const SafetensorsFile *weights);

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_FORMATS_MODELREADER_H
