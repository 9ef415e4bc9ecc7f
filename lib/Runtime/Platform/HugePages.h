//===- HugePages.h - Fewer page faults for new memory -----------*- C++ -*-===//

#ifndef INGLE_LIB_RUNTIME_PLATFORM_HUGEPAGES_H
#define INGLE_LIB_RUNTIME_PLATFORM_HUGEPAGES_H

#include <cstddef>

namespace ingle::runtime {

/// For memory that has just been allocated, and of which every byte is about to
/// be written. Huge pages then take no more memory, and far fewer faults.
void adviseHugePages(std::byte *start, size_t size);

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_PLATFORM_HUGEPAGES_H
