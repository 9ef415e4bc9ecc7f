//===- ExternalModules.cpp - The user's code in a library -----------------===//

#include "ExternalModules.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Object/Archive.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/StringSaver.h"
#include "llvm/TargetParser/Triple.h"

using namespace mlir;
using namespace ingle;
namespace fs = llvm::sys::fs;

static constexpr StringLiteral kModuleList = "ingle.external_modules";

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
  command.insert(command.begin() + 1, "-O2");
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

/// The linker would take any other file for a script.
static llvm::Error checkObject(StringRef path,
                               const TargetDescription &target) {
  auto file = llvm::object::createBinary(path);
  if (file && isa<llvm::object::Archive>(file->getBinary()))
    return llvm::Error::success();
  auto *object =
      file ? dyn_cast<llvm::object::ObjectFile>(file->getBinary()) : nullptr;
  llvm::consumeError(file.takeError());
  if (!object || !object->isELF() || !object->isRelocatableObject())
    return llvm::createStringError(
        "it is not an ELF object, a static library, or a file that ends in .c");
  llvm::Triple::ArchType wanted = llvm::Triple(target.triple).getArch();
  if (object->getArch() != wanted)
    return llvm::createStringError(
        "its code is for " + llvm::Triple::getArchTypeName(object->getArch()) +
        ", not for " + llvm::Triple::getArchTypeName(wanted) +
        "; build it with a cross compiler, or name one in CC");
  return llvm::Error::success();
}

static llvm::Expected<std::string> buildModule(StringRef path,
                                               const TargetDescription &target,
                                               const std::string &spare) {
  if (std::error_code error = fs::access(path, fs::AccessMode::Exist))
    return llvm::errorCodeToError(error);
  bool isC = path.ends_with(".c");
  if (llvm::Error error = isC ? compileC(path, spare) : llvm::Error::success())
    return error;
  std::string object = isC ? spare : path.str();
  if (llvm::Error error = checkObject(object, target))
    return error;
  return object;
}

FailureOr<SmallVector<std::string>>
ingle::buildExternalModules(ModuleOp module, StringRef input,
                            const TargetDescription &target,
                            StringRef scratch) {
  SmallVector<std::string> objects;
  Attribute attr = module->getAttr(kModuleList);
  if (!attr)
    return objects;
  auto files = dyn_cast<ArrayAttr>(attr);
  if (!files || !llvm::all_of(files, llvm::IsaPred<StringAttr>))
    return emitError(module.getLoc())
           << kModuleList << " is not an array of strings";

  llvm::StringSet<> seen;
  for (StringRef file : files.getAsValueRange<StringAttr>()) {
    // An absolute path cannot be taken for a flag.
    SmallString<128> path(llvm::sys::path::is_absolute(file)
                              ? ""
                              : llvm::sys::path::parent_path(input));
    llvm::sys::path::append(path, file);
    std::ignore = fs::make_absolute(path);
    llvm::sys::path::remove_dots(path);
    if (!seen.insert(path).second)
      continue;
    llvm::Expected<std::string> object =
        buildModule(path, target,
                    (scratch + "/" + Twine(objects.size()) + "-" +
                     llvm::sys::path::stem(path).take_front(64) + ".o")
                        .str());
    if (!object)
      return emitError(UnknownLoc::get(module.getContext()))
             << "cannot link '" << path.str().str()
             << "': " << llvm::toString(object.takeError());
    objects.push_back(std::move(*object));
  }
  return objects;
}
