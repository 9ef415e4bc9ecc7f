//===- PeakRates.cpp - The peak rates of this machine ---------------------===//

#include "ingle/Runtime/Platform/PeakRates.h"

#include "ThreadPool.h"
#include "ingle/Runtime/Platform/Interrupt.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <unistd.h>

using namespace ingle;
using namespace ingle::runtime;

namespace {

/// Loops that keep one unit busy. Each returns a value that depends on all of
/// its work, so that the compiler cannot drop any.
template <int VectorBytes, int Chains>
struct PeakLoops {
  // GCC ignores the attribute of a dependent alias.
  // NOLINTNEXTLINE(modernize-use-using)
  typedef float Floats __attribute__((vector_size(VectorBytes)));
  // NOLINTNEXTLINE(modernize-use-using)
  typedef int32_t Bits __attribute__((vector_size(VectorBytes)));

  static constexpr int kLanes = VectorBytes / sizeof(float);
  static constexpr int64_t kRounds = 1 << 14;
  static constexpr int64_t kFlops = 2 * kRounds * Chains * kLanes;

  /// GCC 12 cannot subscript a vector whose size depends on a template's.
  template <typename Lane, typename Vector>
  [[gnu::always_inline]] static auto getLanes(const Vector &vector) {
    std::array<Lane, kLanes> lanes;
    std::memcpy(lanes.data(), &vector, VectorBytes);
    return lanes;
  }

  /// There are enough chains to hide the latency of a multiply-add.
  [[gnu::always_inline]] static float multiply(float seed) {
    Floats sums[Chains];
    for (int chain = 0; chain < Chains; ++chain)
      sums[chain] = Floats{} + (seed + float(chain));
    Floats factor = Floats{} + seed;
    for (int64_t round = 0; round < kRounds; ++round)
#pragma GCC unroll 32
      for (Floats &sum : sums)
        sum = sum * factor + factor;
    float total = 0;
    for (const Floats &sum : sums)
      for (float lane : getLanes<float>(sum))
        total += lane;
    return total;
  }

  /// A core has more misses in flight with several streams than with one.
  [[gnu::always_inline]] static int32_t read(std::span<const std::byte> part) {
    constexpr size_t kStreams = 4;
    size_t length = part.size() / kStreams;
    Bits seen = {};
    for (size_t offset = 0; offset < length; offset += VectorBytes)
      for (size_t stream = 0; stream < kStreams; ++stream) {
        Bits bits;
        std::memcpy(&bits, &part[stream * length + offset], VectorBytes);
        seen |= bits;
      }
    int32_t total = 0;
    for (int32_t lane : getLanes<int32_t>(seen))
      total |= lane;
    return total;
  }
};

/// The loops, compiled for one target.
struct PeakKernels {
  int64_t flops;
  float (*multiply)(float seed);
  int32_t (*read)(std::span<const std::byte> part);
};

} // namespace

#ifdef __x86_64__
using Avx2Loops = PeakLoops<32, 12>;
using Avx512Loops = PeakLoops<64, 16>;

[[gnu::target("avx2,fma")]] static float multiplyAvx2(float seed) {
  return Avx2Loops::multiply(seed);
}
[[gnu::target("avx2")]] static int32_t
readAvx2(std::span<const std::byte> part) {
  return Avx2Loops::read(part);
}
[[gnu::target("avx512f")]] static float multiplyAvx512(float seed) {
  return Avx512Loops::multiply(seed);
}
[[gnu::target("avx512f")]] static int32_t
readAvx512(std::span<const std::byte> part) {
  return Avx512Loops::read(part);
}
#endif

static PeakKernels getPeakKernels(FeatureSet features) {
#ifdef __x86_64__
  if (features.contains(Feature::X86V4))
    return {Avx512Loops::kFlops, multiplyAvx512, readAvx512};
  if (features.contains(Feature::X86V3))
    return {Avx2Loops::kFlops, multiplyAvx2, readAvx2};
  using Loops = PeakLoops<16, 12>;
#else
  using Loops = PeakLoops<16, 24>;
#endif
  return {Loops::kFlops, Loops::multiply, Loops::read};
}

/// The least seconds that `count` items take, of several tries. A slow machine
/// makes fewer.
template <typename Item>
static double timeItems(ThreadPool &pool, int tries, int64_t count, Item item) {
  auto work = [](void *context, int64_t index, void *) {
    [[maybe_unused]] volatile auto kept =
        (*static_cast<Item *>(context))(index);
  };
  auto least = std::chrono::duration<double>::max();
  auto deadline =
      std::chrono::steady_clock::now() + std::chrono::milliseconds(300);
  do {
    checkInterrupt();
    auto start = std::chrono::steady_clock::now();
    pool.parallelFor(work, &item, count);
    least = std::min<std::chrono::duration<double>>(
        least, std::chrono::steady_clock::now() - start);
  } while (--tries > 0 && std::chrono::steady_clock::now() < deadline);
  return least.count();
}

static double measureFlops(ThreadPool &pool, int threads,
                           const PeakKernels &kernels) {
  int64_t count = 16 * int64_t(threads);
  // The sums settle at 1, far from denormals and infinity.
  double seconds = timeItems(pool, /*tries=*/40, count,
                             [&](int64_t) { return kernels.multiply(0.5F); });
  return double(count * kernels.flops) / seconds;
}

static double measureReads(ThreadPool &pool, const PeakKernels &kernels) {
  constexpr int64_t kMiB = 1 << 20;
  int64_t count =
      std::clamp<int64_t>(4 * sysconf(_SC_LEVEL3_CACHE_SIZE) / kMiB, 256, 512);
  Memory memory(count * kMiB);
  auto getPart = [&](int64_t index) {
    return std::span(memory.data() + index * kMiB, kMiB);
  };
  // Pages that were never written all show the same zeros.
  timeItems(pool, /*tries=*/1, count, [&](int64_t index) {
    return std::memset(getPart(index).data(), 1, kMiB);
  });
  double seconds = timeItems(pool, /*tries=*/6, count, [&](int64_t index) {
    return kernels.read(getPart(index));
  });
  return double(count * kMiB) / seconds;
}

PeakRates runtime::measurePeakRates(FeatureSet features, int threads) {
  PeakKernels kernels = getPeakKernels(features);
  ThreadPool pool(threads);
  return {measureFlops(pool, threads, kernels), measureReads(pool, kernels)};
}
