//===- BlockOrder.cpp - An order in which lanes reconverge ----------------===//

#include "BlockOrder.h"

#include <algorithm>
#include <climits>

namespace ingle::emulator {
namespace {

/// Finds strongly connected components as Tarjan does, and orders the inside of
/// each by doing so again without its header.
class BlockSorter {
public:
  explicit BlockSorter(const std::vector<std::vector<unsigned>> &successors)
      : successors(successors), numbers(successors.size(), kUnseen) {}

  /// Returns the lowest number of an unplaced block that `block` reaches.
  unsigned visit(unsigned block) {
    if (numbers[block] != kUnseen)
      return numbers[block];
    unsigned lowest = numbers[block] = ++lastNumber;
    stack.push_back(block);
    for (unsigned next : successors[block])
      lowest = std::min(lowest, visit(next));
    if (lowest != numbers[block])
      return lowest;

    for (; stack.back() != block; stack.pop_back())
      numbers[stack.back()] = kUnseen;
    stack.pop_back();
    numbers[block] = kPlaced;
    for (unsigned next : successors[block])
      visit(next);
    backwards.push_back(block);
    return kPlaced;
  }

  std::vector<unsigned> backwards;

private:
  static constexpr unsigned kUnseen = 0, kPlaced = UINT_MAX;

  const std::vector<std::vector<unsigned>> &successors;
  std::vector<unsigned> numbers, stack;
  unsigned lastNumber = 0;
};

} // namespace

std::vector<unsigned>
orderBlocks(const std::vector<std::vector<unsigned>> &successors) {
  BlockSorter sorter(successors);
  sorter.visit(0);
  return {sorter.backwards.rbegin(), sorter.backwards.rend()};
}

} // namespace ingle::emulator
