//===- ExternalModules.cpp - The user's code in a library -----------------===//

#include "ExternalModules.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/Diagnostics.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Object/Archive.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/StringSaver.h"
#include "llvm/TargetParser/Triple.h"

#include <map>

using namespace mlir;
using namespace ingle;
namespace fs = llvm::sys::fs;

/// The folder that holds ingle-c, which lies beside that of the tools.
static std::string findHeaders() {
  std::string tool = fs::getMainExecutable("", nullptr);
  return (llvm::sys::path::parent_path(tool) + "/../include").str();
}

static llvm::Error compileC(StringRef source, StringRef object) {
  // As for make, CC may have flags after the program.
  const char *chosen = std::getenv("CC");
  llvm::BumpPtrAllocator allocator;
  llvm::StringSaver saver(allocator);
  SmallVector<const char *> words;
  llvm::cl::TokenizeGNUCommandLine(chosen ? chosen : "", saver, words);
  SmallVector<StringRef> command(words.begin(), words.end());
  if (command.empty())
    command.push_back("cc");
  llvm::ErrorOr<std::string> program = llvm::sys::findProgramByName(command[0]);
  if (!program || !fs::can_execute(*program))
    return llvm::createStringError(
        "there is no C compiler '" + command[0] +
        "'; name one in CC, or give an object that was built with -fPIC");
  // Before the user's flags, so that they win, and after a launcher's command.
  auto isFlag = [](StringRef word) { return word.starts_with("-"); };
  command.insert(llvm::find_if(command, isFlag), "-O2");
  command.append({"-fPIC", "-idirafter", saver.save(findHeaders()), "-c",
                  source, "-o", object});

  StringRef log = saver.save(object + ".log");
  std::string failure;
  if (llvm::sys::ExecuteAndWait(*program, command, /*Env=*/std::nullopt,
                                {StringRef(""), log, log}, /*SecondsToWait=*/0,
                                /*MemoryLimit=*/0, &failure) == 0)
    return llvm::Error::success();
  if (auto messages = llvm::MemoryBuffer::getFile(log))
    failure += (*messages)->getBuffer().rtrim();
  return llvm::createStringError(command[0] + " failed:\n" + failure);
}

namespace {
/// What a user's file defines: for each global symbol, whether it is code.
using Definitions = llvm::StringMap<bool>;
} // namespace

/// The linker would take any other file for a script.
static llvm::Error readObject(const llvm::object::Binary *file,
                              const Target &target, Definitions &definitions) {
  auto *object = dyn_cast_if_present<llvm::object::ELFObjectFileBase>(file);
  if (!object || !object->isRelocatableObject())
    return llvm::createStringError(
        "it is not an ELF object, a static library, or a file that ends in .c");
  llvm::Triple::ArchType wanted = llvm::Triple(target.codegen.triple).getArch();
  if (object->getArch() != wanted)
    return llvm::createStringError(
        "its code is for " + llvm::Triple::getArchTypeName(object->getArch()) +
        ", not for " + llvm::Triple::getArchTypeName(wanted) +
        "; build it with a cross compiler, or name one in CC");
  for (llvm::object::ELFSymbolRef symbol : object->symbols()) {
    StringRef name;
    llvm::object::section_iterator section = object->section_end();
    if (llvm::Error error = symbol.getName().moveInto(name))
      return error;
    if (llvm::Error error = symbol.getSection().moveInto(section))
      return error;
    if (symbol.getBinding() != llvm::ELF::STB_LOCAL &&
        section != object->section_end())
      definitions[name] = section->isText();
  }
  return llvm::Error::success();
}

static llvm::Error readModule(StringRef path, const Target &target,
                              Definitions &definitions) {
  auto file = llvm::expectedToOptional(llvm::object::createBinary(path));
  llvm::object::Binary *binary = file ? file->getBinary() : nullptr;
  auto *archive = dyn_cast_if_present<llvm::object::Archive>(binary);
  if (!archive)
    return readObject(binary, target, definitions);
  llvm::Error damage = llvm::Error::success();
  for (const llvm::object::Archive::Child &member : archive->children(damage)) {
    auto object = member.getAsBinary();
    if (llvm::Error error = object
                                ? readObject(object->get(), target, definitions)
                                : object.takeError())
      return llvm::joinErrors(std::move(error), std::move(damage));
  }
  return damage;
}

static llvm::Expected<std::string> buildModule(StringRef path,
                                               const Target &target,
                                               const std::string &spare,
                                               Definitions &definitions) {
  if (std::error_code error = fs::access(path, fs::AccessMode::Exist))
    return llvm::errorCodeToError(error);
  bool isC = path.ends_with(".c");
  if (llvm::Error error = isC ? compileC(path, spare) : llvm::Error::success())
    return error;
  std::string object = isC ? spare : path.str();
  if (llvm::Error error = readModule(object, target, definitions))
    return error;
  return object;
}

using DefinitionsByFile = std::map<std::string, Definitions>;

/// The linker would take the first of two archives, or data for a function.
static LogicalResult verifyCallee(LLVM::LLVMFuncOp callee,
                                  const DefinitionsByFile &files) {
  auto refuse = [&] {
    return emitModelError(callee.getLoc())
           << "cannot call the C function '" << callee.getName() << "': ";
  };
  const std::string *definer = nullptr;
  for (const auto &[path, definitions] : files) {
    auto found = definitions.find(callee.getName());
    if (found == definitions.end())
      continue;
    if (definer)
      return refuse() << "both '" << *definer << "' and '" << path
                      << "' define it; rename one";
    if (!found->second)
      return refuse() << "in '" << path << "' it is a variable";
    definer = &path;
  }
  if (!definer)
    return refuse() << "no external module defines it; it must not be static, "
                       "and in C++ it must be extern \"C\"";
  return success();
}

FailureOr<SmallVector<std::string>>
ingle::buildExternalModules(ModuleOp module, StringRef input,
                            const Target &target, StringRef scratch) {
  SmallVector<std::string> objects;
  auto files = module->getAttrOfType<ArrayAttr>(kExternalModulesAttr);
  if (!files)
    files = ArrayAttr::get(module.getContext(), {});

  DefinitionsByFile definitions;
  for (StringRef file : files.getAsValueRange<StringAttr>()) {
    // An absolute path cannot be taken for a flag.
    SmallString<128> path(llvm::sys::path::is_absolute(file)
                              ? ""
                              : llvm::sys::path::parent_path(input));
    llvm::sys::path::append(path, file);
    std::ignore = fs::make_absolute(path);
    llvm::sys::path::remove_dots(path);
    auto [entry, isNew] = definitions.try_emplace(path.str().str());
    if (!isNew)
      continue;
    llvm::Expected<std::string> object =
        buildModule(path, target,
                    (scratch + "/" + Twine(objects.size()) + "-" +
                     llvm::sys::path::stem(path).take_front(64) + ".o")
                        .str(),
                    entry->second);
    if (!object)
      return emitError(UnknownLoc::get(module.getContext()))
             << "cannot link '" << path.str().str()
             << "': " << llvm::toString(object.takeError());
    objects.push_back(std::move(*object));
  }
  for (auto callee : module.getOps<LLVM::LLVMFuncOp>())
    if (callee.isExternal() &&
        callee.getVisibility_() == LLVM::Visibility::Hidden &&
        failed(verifyCallee(callee, definitions)))
      return failure();
  return objects;
}
