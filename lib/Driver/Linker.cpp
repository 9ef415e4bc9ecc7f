//===- Linker.cpp - From object files to a library ------------------------===//

#include "Linker.h"

#include "Files.h"
#include "ingle/Runtime/ABI.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/Constants.h"
#include "llvm/ObjCopy/ConfigManager.h"
#include "llvm/ObjCopy/ObjCopy.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/CrashRecoveryContext.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <set>

LLD_HAS_DRIVER(elf)

using namespace mlir;
using namespace ingle;

using LinkerArguments = std::vector<std::string>;

static llvm::Error runLinker(const LinkerArguments &arguments) {
  SmallVector<const char *> command = {"ld.lld", "--threads=1"};
  for (const std::string &argument : arguments)
    command.push_back(argument.c_str());
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  // Otherwise a fatal error ends the process, with its message unseen.
  llvm::CrashRecoveryContext::Enable();
  lld::Result result =
      lld::lldMain(command, stream, stream, {{lld::Gnu, &lld::elf::link}});
  llvm::CrashRecoveryContext::Disable();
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

static void addInputs(LinkerArguments &arguments, const Objects &objects) {
  llvm::append_range(arguments, objects.parts);
  llvm::append_range(arguments, objects.externals);
  arguments.insert(arguments.end(),
                   {"--start-lib", objects.builtins, "--end-lib"});
}

using ObjectFile = llvm::object::OwningBinary<llvm::object::ObjectFile>;

/// Joins the objects into one, at `path`.
static llvm::Expected<ObjectFile> mergeObjects(const Objects &objects,
                                               const std::string &path) {
  // A group that another library also has would be dropped from one of them.
  LinkerArguments arguments = {"--relocatable", "--force-group-allocation",
                               "-o", path};
  addInputs(arguments, objects);
  if (llvm::Error error = runLinker(arguments))
    return error;
  return llvm::object::ObjectFile::createObjectFile(path);
}

static std::set<std::string> findImports(const ObjectFile &object) {
  std::set<std::string> imports;
  for (llvm::object::SymbolRef symbol : object.getBinary()->symbols())
    if (llvm::cantFail(symbol.getFlags()) &
        llvm::object::SymbolRef::SF_Undefined)
      imports.emplace(llvm::cantFail(symbol.getName()));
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
  LinkerArguments arguments = {"-shared", "-soname", name,
                               "-o",      path,      objects.builtins};
  if (void *handle = dlopen(name, RTLD_LAZY))
    for (const std::string &symbol : imports)
      if (dlsym(handle, symbol.c_str()))
        arguments.push_back("--defsym=" + symbol + "=0");
  return runLinker(arguments);
}

llvm::Error ingle::linkObjects(const Objects &objects, const Target &target,
                               const std::string &path) {
  // The process could put its own function in the place of an exported one.
  std::string exports = path + ".map";
  if (llvm::Error error =
          writeFile(exports, "{ global: " + std::string(abi::kLibrarySymbol) +
                                 "; local: *; };\n"))
    return error;
  LinkerArguments arguments = {"-shared",
                               "--no-undefined",
                               "--eh-frame-hdr",
                               "--build-id",
                               "-znow",
                               "--version-script=" + exports,
                               "-o",
                               path};
  addInputs(arguments, objects);
  arguments.emplace_back("--as-needed");
  if (target.architecture == lookupTarget("host")->architecture) {
    arguments.push_back(findSystemLibrary(LIBM_SO));
    arguments.push_back(findSystemLibrary(LIBC_SO));
    // For the thread-local variables of external modules.
    arguments.push_back(findSystemLibrary(LD_SO));
    return runLinker(arguments);
  }

  llvm::Expected<ObjectFile> merged = mergeObjects(objects, path + ".o");
  if (!merged)
    return merged.takeError();
  std::set<std::string> imports = findImports(*merged);
  // A lookup in libm finds libc's functions too, so libc has the first claim.
  for (const char *name : {LIBC_SO, LIBM_SO}) {
    arguments.push_back(path + "." + name);
    if (llvm::Error error =
            writeStandIn(name, imports, objects, arguments.back()))
      return error;
  }
  return runLinker(arguments);
}

/// Writes an object that defines the model's abi::Linked.
static llvm::Error writeLinkedModel(const LinkedModel &model,
                                    const Target &target,
                                    const std::string &path) {
  llvm::LLVMContext context;
  llvm::Module module("linked", context);
  auto define = [&](llvm::Constant *data,
                    llvm::GlobalValue::LinkageTypes linkage, StringRef name) {
    return new llvm::GlobalVariable(module, data->getType(),
                                    /*isConstant=*/true, linkage, data, name);
  };
  llvm::Type *word = llvm::Type::getInt64Ty(context);
  define(llvm::ConstantStruct::getAnon(
             {module.getOrInsertGlobal(abi::kLibrarySymbol, word),
              define(llvm::ConstantDataArray::getString(context, model.digest),
                     llvm::GlobalValue::PrivateLinkage, ""),
              llvm::ConstantInt::get(word, model.signature)}),
         llvm::GlobalValue::ExternalLinkage, model.symbol);
  return writeObject(module, target, path);
}

llvm::Error ingle::archiveObjects(const Objects &objects,
                                  const LinkedModel &model,
                                  const Target &target,
                                  const std::string &path) {
  Objects all = objects;
  if (llvm::Error error = writeLinkedModel(
          model, target, all.parts.emplace_back(path + ".linked.o")))
    return error;
  llvm::Expected<ObjectFile> merged = mergeObjects(all, path + ".o");
  if (!merged)
    return merged.takeError();

  namespace objcopy = llvm::objcopy;
  objcopy::ConfigManager config;
  llvm::cantFail(config.Common.SymbolsToKeepGlobal.addMatcher(
      objcopy::NameOrPattern::create(model.symbol, objcopy::MatchStyle::Literal,
                                     [](llvm::Error error) { return error; })));
  SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  if (llvm::Error error =
          objcopy::executeObjcopyOnBinary(config, *merged->getBinary(), stream))
    return error;
  llvm::NewArchiveMember member(llvm::MemoryBufferRef(bytes, "model.o"));
  auto archive = llvm::writeArchiveToBuffer(
      member, llvm::SymtabWritingMode::NormalSymtab,
      llvm::object::Archive::K_GNU, /*Deterministic=*/true, /*Thin=*/false);
  return archive ? writeFile(path, (*archive)->getBuffer())
                 : archive.takeError();
}
