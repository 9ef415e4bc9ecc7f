//===- Stream.cpp - Work that runs as inconveniently as is legal ----------===//

#include "Stream.h"

namespace ingle::emulator {

void Marker::finish() const {
  if (stream)
    stream->runUntil(count);
}

void Stream::waitFor(const Marker &marker) {
  if (!marker.stream || marker.stream.get() == this ||
      marker.stream->done >= marker.count)
    return;
  waits.push_back({done + queue.size(), marker});
  enqueue([] {});
}

void Stream::runNext() {
  queue.front()();
  queue.pop_front();
  ++done;
}

bool Stream::runUnlessBlocked(uint64_t count) {
  while (done < count) {
    if (!waits.empty() && waits.front().item == done) {
      const Marker &marker = waits.front().marker;
      if (marker.stream->done < marker.count)
        return false;
      waits.pop_front();
    }
    runNext();
  }
  return true;
}

void Stream::runUntil(uint64_t count) {
  while (done < count) {
    for (; !waits.empty() && waits.front().item < count; waits.pop_front()) {
      Wait wait = waits.front();
      if (wait.item == done)
        wait.marker.finish();
      else if (!wait.marker.stream->runUnlessBlocked(wait.marker.count))
        break;
    }
    runNext();
  }
}

} // namespace ingle::emulator
