//===- Conventions.cpp - Attributes and locations of all stages -----------===//

#include "ingle/Support/Conventions.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

using namespace mlir;

FailureOr<unsigned> ingle::getNumInputs(FunctionOpInterface function,
                                        unsigned ifAbsent) {
  Attribute attr = function->getAttr(kNumInputsAttr);
  if (!attr)
    return ifAbsent;
  auto count = dyn_cast<IntegerAttr>(attr);
  if (count && !count.getValue().isNegative() &&
      count.getValue().ule(function.getNumArguments()))
    return static_cast<unsigned>(count.getValue().getZExtValue());
  return emitError(function.getLoc())
         << kNumInputsAttr << " of @" << function.getName() << " is " << attr
         << ", but must be an integer from 0 to its "
         << function.getNumArguments() << " arguments";
}

StringRef ingle::getModulePath(Location loc) {
  auto named = loc->findInstanceOf<NameLoc>();
  return named ? named.getName().getValue() : "";
}

std::string ingle::joinModulePaths(Location loc) {
  auto fused = dyn_cast<FusedLoc>(loc);
  llvm::SetVector<StringRef> paths;
  for (Location part : fused ? fused.getLocations() : ArrayRef(loc))
    if (StringRef path = getModulePath(part); !path.empty())
      paths.insert(path);
  return llvm::join(paths, " + ");
}

static InFlightDiagnostic withModulePath(InFlightDiagnostic diag,
                                         Location loc) {
  if (StringRef path = ingle::getModulePath(loc); !path.empty())
    diag.attachNote() << "in module '" << path << "'";
  return diag;
}

InFlightDiagnostic ingle::emitModelError(Location loc) {
  return withModulePath(emitError(loc), loc);
}

InFlightDiagnostic ingle::remarkOnMoveToCPU(Location loc) {
  InFlightDiagnostic diag = withModulePath(emitRemark(loc), loc)
                            << "this runs on the CPU, since ";
  diag.attachNote()
      << "each call copies its operands there, and its results back";
  return diag;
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

std::string ingle::sanitizeSymbol(StringRef name) {
  // The end of a long path tells layers apart better than its start.
  constexpr size_t kMaxLength = 96;
  std::string symbol = name.take_back(kMaxLength).str();
  for (char &c : symbol)
    if (!llvm::isAlnum(c) && c != '.')
      c = '_';
  return symbol;
}
