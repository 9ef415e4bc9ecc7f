//===- Locations.cpp - Where in a model an op came from -------------------===//

#include "ingle/Dialect/Ingle/IR/Locations.h"

#include "ingle/Dialect/Ingle/IR/ValueNames.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

using namespace mlir;

StringRef ingle::getModulePath(Location loc) {
  StringRef path;
  loc->walk([&](Location part) {
    auto named = dyn_cast<NameLoc>(part);
    if (!named || isValueName(named))
      return WalkResult::advance();
    path = named.getName();
    return WalkResult::interrupt();
  });
  return path;
}

std::string ingle::joinModulePaths(Location loc) {
  auto fused = dyn_cast<FusedLoc>(loc);
  llvm::SetVector<StringRef> paths;
  for (Location part : fused ? fused.getLocations() : ArrayRef(loc))
    if (StringRef path = getModulePath(part); !path.empty())
      paths.insert(path);
  return llvm::join(paths, " + ");
}

std::string ingle::describePlace(Location loc) {
  std::string line;
  // The folder is left out: a shipped library should not tell where it was
  // made.
  if (auto file = loc->findInstanceOf<FileLineColLoc>())
    line =
        llvm::formatv("{0}:{1}", llvm::sys::path::filename(file.getFilename()),
                      file.getLine());
  StringRef path = getModulePath(loc);
  if (path.empty())
    return line;
  std::string place = ("module '" + path + "'").str();
  return line.empty() ? place : place + " (" + line + ")";
}
