//===- MappedRow.cpp - One large row of a streamed weight -----------------===//

#include "MappedRow.h"

#include "Formats/Checksums.h"
#include "ingle/Runtime/Error.h"

using namespace ingle::runtime;

MappedRow::MappedRow(std::shared_ptr<SparseMapping> table, size_t offset,
                     size_t size)
    : table(std::move(table)),
      bytes(this->table->bytes().subspan(offset, size)) {
  this->table->open(bytes);
}

void MappedRow::await(const MappedFile &file, std::span<const std::byte> part,
                      const std::string &weight) {
  // The call would otherwise run on zeros.
  if (file.hasFaulted())
    file.checkUnchanged();
  if (!isResident && !Mapping::populate(bytes))
    throw Error(file.path() + ": cannot read weight '" + weight + "'");
  isResident = true;
  if (const Checksums *sums = file.checksums())
    sums->checkCopy(part, bytes.data());
}
