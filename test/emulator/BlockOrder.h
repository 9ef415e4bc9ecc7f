//===- BlockOrder.h - An order in which lanes reconverge --------*- C++ -*-===//

#ifndef INGLE_TEST_EMULATOR_BLOCKORDER_H
#define INGLE_TEST_EMULATOR_BLOCKORDER_H

#include <vector>

namespace ingle::emulator {

/// Orders the basic blocks that block 0 reaches, so that only the edges that
/// close a loop point backwards, and a loop lies wholly before its exits.
std::vector<unsigned>
orderBlocks(const std::vector<std::vector<unsigned>> &successors);

} // namespace ingle::emulator

#endif // INGLE_TEST_EMULATOR_BLOCKORDER_H
