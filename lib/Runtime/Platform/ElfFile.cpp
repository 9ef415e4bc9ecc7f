//===- ElfFile.cpp - Reading a library without the loader -----------------===//

#include "ElfFile.h"

#include "ingle/Runtime/Error.h"

#include <algorithm>
#include <cstring>
#include <elf.h>

using namespace ingle::runtime;

[[noreturn]] static void throwDamaged() {
  throw Error("is damaged; copy or compile the model again");
}

std::span<const std::byte> ElfFile::slice(uint64_t offset,
                                          uint64_t size) const {
  if (offset > bytes.size() || size > bytes.size() - offset)
    throw Error("truncated at " + std::to_string(bytes.size()) +
                " bytes; copy or compile the model again");
  return bytes.subspan(offset, size);
}

template <typename Entry>
std::vector<Entry> ElfFile::readTable(uint64_t offset, uint64_t size) const {
  std::span<const std::byte> table = slice(offset, size);
  std::vector<Entry> entries(size / sizeof(Entry));
  std::copy_n(table.data(), entries.size() * sizeof(Entry),
              reinterpret_cast<std::byte *>(entries.data()));
  return entries;
}

ElfFile::ElfFile(std::span<const std::byte> bytes) : bytes(bytes) {
  if (std::memcmp(slice(0, kMagic.size()).data(), kMagic.data(),
                  kMagic.size()) != 0)
    throw Error("not a shared library");
  auto header = readTable<Elf64_Ehdr>(0, sizeof(Elf64_Ehdr)).front();
  machine = header.e_machine;
  sectionsOffset = header.e_shoff;
  sectionsSize = header.e_shnum * sizeof(Elf64_Shdr);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 ||
      (machine != EM_X86_64 && machine != EM_AARCH64))
    throw Error("not a library for x86-64 or AArch64; compile the model for "
                "this machine");
  // Their table comes last. A copy that set the file's length and then stopped
  // has zeros there, and the loader would follow its other zeros to a signal.
  auto sections = readTable<Elf64_Shdr>(sectionsOffset, sectionsSize);
  if (header.e_shstrndx != SHN_UNDEF && header.e_shstrndx < sections.size() &&
      sections[header.e_shstrndx].sh_type != SHT_STRTAB)
    throwDamaged();
  uint64_t tableSize = header.e_phnum * sizeof(Elf64_Phdr);
  for (const auto &segment : readTable<Elf64_Phdr>(header.e_phoff, tableSize)) {
    slice(segment.p_offset, segment.p_filesz);
    uint64_t skip = segment.p_offset == 0
                        ? std::min(header.e_phoff + tableSize, segment.p_filesz)
                        : 0;
    if (segment.p_type == PT_LOAD)
      loadable.push_back({segment.p_offset + skip, segment.p_filesz - skip,
                          segment.p_vaddr + skip,
                          segment.p_flags == (PF_R | PF_X)});
  }
}

bool ElfFile::isNative() const {
#ifdef __aarch64__
  return machine == EM_AARCH64;
#else
  return machine == EM_X86_64;
#endif
}

uint64_t ElfFile::findOffset(uint64_t address) const {
  for (const Segment &segment : loadable)
    if (address - segment.address < segment.size)
      return segment.offset + (address - segment.address);
  throwDamaged();
}

const char *ElfFile::getString(uint64_t offset) const {
  const std::byte *start = slice(offset, 1).data();
  if (!std::memchr(start, 0, bytes.size() - offset))
    throwDamaged();
  return reinterpret_cast<const char *>(start);
}

std::optional<uint64_t> ElfFile::findSymbol(std::string_view name) const {
  auto sections = readTable<Elf64_Shdr>(sectionsOffset, sectionsSize);
  for (const Elf64_Shdr &section : sections) {
    if (section.sh_type != SHT_DYNSYM || section.sh_link >= sections.size())
      continue;
    uint64_t names = sections[section.sh_link].sh_offset;
    for (const auto &symbol :
         readTable<Elf64_Sym>(section.sh_offset, section.sh_size))
      if (symbol.st_shndx != SHN_UNDEF &&
          getString(names + symbol.st_name) == name)
        return symbol.st_value;
  }
  return std::nullopt;
}

uint32_t ElfFile::readWord(uint64_t address) const {
  return readTable<uint32_t>(findOffset(address), sizeof(uint32_t)).front();
}

uint64_t ElfFile::readPointer(uint64_t address) const {
  for (const Elf64_Shdr &section :
       readTable<Elf64_Shdr>(sectionsOffset, sectionsSize))
    if (section.sh_type == SHT_RELA)
      for (const auto &relocation :
           readTable<Elf64_Rela>(section.sh_offset, section.sh_size))
        if (relocation.r_offset == address)
          return relocation.r_addend;
  throwDamaged();
}

const char *ElfFile::readString(uint64_t address) const {
  return getString(findOffset(address));
}
