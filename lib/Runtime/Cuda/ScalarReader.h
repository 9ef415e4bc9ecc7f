//===- ScalarReader.h - Read many scalars with one wait ---------*- C++ -*-===//
//
// Code reads a scalar for each check, one after the other, and each read would
// be a trip to the device. So the first of such a run also fetches those that
// followed it the last time.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_RUNTIME_CUDA_SCALARREADER_H
#define INGLE_LIB_RUNTIME_CUDA_SCALARREADER_H

#include "Queue.h"

#include <array>

namespace ingle::runtime::cuda {

class ScalarReader {
public:
  static constexpr size_t kMaxBytes = 256;

  /// `from` must stay allocated for as long as this reader lives.
  void read(std::span<std::byte> to, Address from, Queue &queue);
  /// Says that the device's memory may change.
  void endRun();

private:
  using Range = std::pair<Address, size_t>;

  /// What each run read, by its first.
  std::map<Range, std::vector<Range>> runs;
  std::vector<Range> *run = nullptr;
  std::map<Range, std::array<std::byte, kMaxBytes>> values;
};

} // namespace ingle::runtime::cuda

#endif // INGLE_LIB_RUNTIME_CUDA_SCALARREADER_H
