// Reads memory as fast as it can, for bandwidth.py.

#include <stddef.h>
#include <stdint.h>

typedef uint64_t Line __attribute__((vector_size(64)));

// Reads `count` cache lines as `streams` equal runs side by side, since a core
// may prefetch several at once. It also asks for the line that lies `distance`
// further on, unless that is 0. The result keeps the loads alive.
uint64_t readLines(const Line *lines, size_t count, size_t streams,
                   size_t distance) {
  size_t length = count / streams;
  Line total = {0};
  for (size_t i = 0; i < length; ++i) {
    for (size_t stream = 0; stream < streams; ++stream) {
      const Line *line = lines + (stream * length) + i;
      if (distance && i + distance < length)
        __builtin_prefetch(line + distance, 0, 2);
      total ^= *line;
    }
  }
  uint64_t result = 0;
  for (size_t lane = 0; lane < sizeof(Line) / sizeof(result); ++lane)
    result ^= total[lane];
  return result;
}
