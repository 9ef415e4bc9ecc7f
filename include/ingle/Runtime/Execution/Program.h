//===- Program.h - A saved model's code and weights -------------*- C++ -*-===//

#ifndef INGLE_RUNTIME_EXECUTION_PROGRAM_H
#define INGLE_RUNTIME_EXECUTION_PROGRAM_H

#include "ingle/Runtime/Formats/Description.h"
#include "ingle/Runtime/Weights/OriginalWeights.h"
#include "ingle/Runtime/Weights/Progress.h"

#include <unordered_map>

namespace ingle::runtime {

class Device;
class DeviceProgram;
class Library;
class PackedWeights;
struct SafetensorsFile;

/// Never changes once it is loaded, so any threads may share it. It does not
/// need its folder afterwards.
class Program {
public:
  /// Throws an Error that names the file at fault. Given any `originals`, it
  /// packs those into a temporary file, and leaves the folder as it is.
  ///
  /// With `mayBeForeign`, a model that this machine cannot run can be saved,
  /// and no more. If the CPU is at fault, the folder's kHostPrepareFileName
  /// packs it.
  explicit Program(const std::string &folder,
                   const OriginalWeights &originals = {},
                   const Progress &progress = nullptr,
                   bool mayBeForeign = false);
  /// For code that is part of this process. `folder` has only its weights.
  Program(const abi::Linked &linked, const std::string &folder,
          const OriginalWeights &originals);
  ~Program();

  const Description &description() const;

  /// Why this machine cannot run the model, or nothing.
  const std::optional<std::string> &getRefusal() const { return refusal; }
  /// Where calls run, or kHostDevice for a model that is refused.
  DLDevice location() const { return chosenDevice; }
  const DeviceProgram &deviceProgram() const { return *onDevice; }
  /// As DeviceProgram::createDevice. That of a refused model cannot be used.
  std::unique_ptr<Device> createDevice(std::optional<size_t> capacity) const;

  /// Indices are those of `description().methods`. Throws if there is none of
  /// this name.
  size_t findMethod(std::string_view name) const;
  /// `forward`, or else the only method.
  size_t findDefaultMethod() const;

  /// Indices are those of `description().state`. Throws if there is none of
  /// this name.
  size_t findState(std::string_view name) const;
  /// The message of that error. `shown` is the name with its quotes.
  std::string explainMissingState(std::string_view shown) const;

  const PackedWeights &weights() const { return *packed; }

  /// `folder` holds a whole model, the old or the new, at every moment.
  void save(const std::string &folder) const;
  /// Throws if saving state at `path` would destroy a file of any model, or of
  /// the checkpoint that this one was given.
  void checkStateOutput(const std::string &path) const;
  /// Its absolute path, or "" if there was none.
  const std::string &getCheckpoint() const { return checkpoint; }

private:
  /// Throws if this machine cannot run the library.
  void start();
  /// Checks the `weights` that were opened, if any, or packs others.
  void loadWeights(std::unique_ptr<SafetensorsFile> weights,
                   const std::string &folder, const OriginalWeights &originals,
                   const Progress &progress);

  std::unique_ptr<Library> library;
  std::optional<std::string> refusal;
  std::unique_ptr<DeviceProgram> onDevice;
  DLDevice chosenDevice = kHostDevice;
  std::unique_ptr<PackedWeights> packed;
  std::string checkpoint;
  std::unordered_map<std::string_view, size_t> stateIndices;
};

/// Reads the description of the model in `folder`. That needs no weights, and
/// no machine that can run it.
Description describeModel(const std::string &folder);

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_EXECUTION_PROGRAM_H
