//===- DynamicBuffers.h - Memory that grows with the sizes ------*- C++ -*-===//
//-*-===//

#ifndef INGLE_LIB_RUNTIME_EXECUTION_DYNAMICBUFFERS_H
#define INGLE_LIB_RUNTIME_EXECUTION_DYNAMICBUFFERS_H

#include "ingle/Runtime/Formats/Tensor.h"

namespace ingle::runtime {

/// Numbered blocks of memory that are kept between calls. A call that is no
/// larger than those before it thus allocates nothing, and faults in no page.
class Slots {
public:
  /// Ends the use of every slot.
  void beginCall();
  /// Returns `size` bytes, which last until the slot is asked for again or the
  /// next call begins. What the slot held is lost.
  std::byte *allocate(size_t index, size_t size);

  /// The bytes that may be resident.
  size_t size() const { return totalTouched; }
  /// Gives the system what the present call is not using. Returns false if
  /// there is nothing to give.
  bool trim();

private:
  struct Slot {
    Memory memory;
    /// How much of it is in use, has been written, and exists. Each is at most
    /// the next.
    size_t used = 0, touched = 0, capacity = 0;
  };

  void trim(Slot &slot);

  std::vector<Slot> slots;
  size_t totalTouched = 0;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_EXECUTION_DYNAMICBUFFERS_H
