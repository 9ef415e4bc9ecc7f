//===- Linker.cpp - From object files to a shared library -----------------===//

#include "Linker.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Object/ObjectFile.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <set>

LLD_HAS_DRIVER(elf)

using namespace mlir;
using namespace ingle;

using LinkerArguments = std::vector<std::string>;

static llvm::Error runLinker(const LinkerArguments &arguments) {
  SmallVector<const char *> command = {"ld.lld", "-shared", "--threads=1"};
  for (const std::string &argument : arguments)
    command.push_back(argument.c_str());
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  lld::Result result =
      lld::lldMain(command, stream, stream, {{lld::Gnu, &lld::elf::link}});
  if (result.retCode != 0)
    return llvm::createStringError(StringRef(messages).trim());
  return llvm::Error::success();
}

/// The file of a system library, which needs no development package.
static std::string findSystemLibrary(const char *name) {
  link_map *map = nullptr;
  void *handle = dlopen(name, RTLD_LAZY);
  if (!handle ||
      dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void *>(&map)) != 0)
    return name;
  return map->l_name;
}

static llvm::Expected<std::set<std::string>>
findImports(const Objects &objects) {
  std::set<std::string> imports;
  for (const std::string &path : objects.parts) {
    auto object = llvm::object::ObjectFile::createObjectFile(path);
    if (!object)
      return object.takeError();
    for (llvm::object::SymbolRef symbol : object->getBinary()->symbols())
      if (llvm::cantFail(symbol.getFlags()) &
          llvm::object::SymbolRef::SF_Undefined)
        imports.emplace(llvm::cantFail(symbol.getName()));
  }
  return imports;
}

/// Writes a library with no code, which stands for the target's copy of a
/// system library. glibc has the same functions on every architecture, so it
/// defines those of `imports` that the host's copy has.
static llvm::Error writeStandIn(const char *name,
                                const std::set<std::string> &imports,
                                const Objects &objects,
                                const std::string &path) {
  // The builtins export nothing, and tell the linker the architecture.
  LinkerArguments arguments = {"-soname", name, "-o", path, objects.builtins};
  if (void *handle = dlopen(name, RTLD_LAZY))
    for (const std::string &symbol : imports)
      if (dlsym(handle, symbol.c_str()))
        arguments.push_back("--defsym=" + symbol + "=0");
  return runLinker(arguments);
}

llvm::Error ingle::linkObjects(const Objects &objects,
                               const TargetDescription &target,
                               const std::string &path) {
  LinkerArguments arguments = {"--no-undefined",
                               "--eh-frame-hdr",
                               "--build-id",
                               "-z",
                               "now",
                               "-o",
                               path};
  llvm::append_range(arguments, objects.parts);
  arguments.insert(arguments.end(), {"--start-lib", objects.builtins,
                                     "--end-lib", "--as-needed"});
  if (target.triple == lookupTarget("host")->triple) {
    arguments.push_back(findSystemLibrary(LIBM_SO));
    arguments.push_back(findSystemLibrary(LIBC_SO));
    return runLinker(arguments);
  }

  llvm::Expected<std::set<std::string>> imports = findImports(objects);
  if (!imports)
    return imports.takeError();
  // A lookup in libm finds libc's functions too, so libc has the first claim.
  for (const char *name : {LIBC_SO, LIBM_SO}) {
    arguments.push_back(path + "." + name);
    if (llvm::Error error =
            writeStandIn(name, *imports, objects, arguments.back()))
      return error;
  }
  return runLinker(arguments);
}
