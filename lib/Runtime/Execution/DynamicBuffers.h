//===- DynamicBuffers.h - Memory that grows with the sizes ------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_EXECUTION_DYNAMICBUFFERS_H
#define INGLE_LIB_RUNTIME_EXECUTION_DYNAMICBUFFERS_H

#include "Weights/TrimmableMemory.h"
#include "ingle/Runtime/Platform/Memory.h"

#include <vector>

namespace ingle::runtime {

/// Numbered buffers for tensors whose size a call decides. They are kept
/// between calls. A call that is no larger than those before it thus allocates
/// nothing, and faults in no page.
class DynamicBuffers final : public TrimmableMemory {
public:
  /// Ends the use of every buffer.
  void beginCall();
  /// Returns `size` bytes, which last until the buffer is asked for again or
  /// the next call begins. What the buffer held is lost.
  std::byte *allocate(size_t index, size_t size);

  /// The bytes that may be resident.
  size_t size() const override { return totalTouched; }
  bool trim() override;

private:
  struct Buffer {
    Memory memory;
    /// How much of it is in use, has been written, and exists. Each is at most
    /// the next.
    size_t used = 0, touched = 0, capacity = 0;
  };

  void trim(Buffer &buffer);

  std::vector<Buffer> buffers;
  size_t totalTouched = 0;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_EXECUTION_DYNAMICBUFFERS_H
