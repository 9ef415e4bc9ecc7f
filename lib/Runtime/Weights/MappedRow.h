//===- MappedRow.h - One large row of a streamed weight ---------*- C++ -*-===//
//
// A kernel finds a row by its offset in the weight. So the rows of one weight
// share a mapping of all of it, in which only they can be read.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_RUNTIME_WEIGHTS_MAPPEDROW_H
#define INGLE_LIB_RUNTIME_WEIGHTS_MAPPEDROW_H

#include "Platform/SparseMapping.h"
#include "ingle/Runtime/Formats/MappedFile.h"

namespace ingle::runtime {

class MappedRow {
public:
  MappedRow(std::shared_ptr<SparseMapping> table, size_t offset, size_t size);
  MappedRow(const MappedRow &) = delete;
  MappedRow &operator=(const MappedRow &) = delete;
  ~MappedRow() { table->close(bytes); }

  /// Reads and checks the row, which is `part` of the file, if that is still to
  /// do. An error names the weight.
  void await(const MappedFile &file, std::span<const std::byte> part,
             const std::string &weight);
  /// Where the whole weight starts.
  const void *getTable() const { return table->bytes().data(); }

private:
  std::shared_ptr<SparseMapping> table;
  std::span<const std::byte> bytes;
  bool isResident = false;
};

} // namespace ingle::runtime

#endif // INGLE_LIB_RUNTIME_WEIGHTS_MAPPEDROW_H
