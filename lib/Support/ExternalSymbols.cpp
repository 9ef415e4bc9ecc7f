//===- ExternalSymbols.cpp - The names of users' C functions --------------===//

#include "ingle/Support/ExternalSymbols.h"

#include "ingle/Support/Conventions.h"

#include "llvm/ADT/StringExtras.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>

using namespace mlir;

/// Kernels call such functions, and would get the user's in their place.
static bool isInSystemLibrary(StringRef symbol) {
  // A lookup in libm finds libc's symbols too.
  static void *const libm = dlopen(LIBM_SO, RTLD_LAZY);
  return libm && dlsym(libm, symbol.str().c_str());
}

static StringRef findProblemWithSymbol(StringRef symbol) {
  if (symbol.empty() || llvm::isDigit(symbol.front()) ||
      !llvm::all_of(symbol,
                    [](char c) { return llvm::isAlnum(c) || c == '_'; }))
    return "that is no C identifier";
  if (symbol.starts_with("_") || symbol.starts_with("ingle_"))
    return "names that start with '_' or 'ingle_' are reserved";
  return isInSystemLibrary(symbol) ? "libc or libm has that name" : "";
}

LogicalResult ingle::verifyExternalSymbol(Operation *op, StringRef symbol) {
  StringRef problem = findProblemWithSymbol(symbol);
  if (problem.empty())
    return success();
  return emitModelError(op->getLoc())
         << "cannot call a function named "
         << StringAttr::get(op->getContext(), symbol) << ": " << problem
         << "; rename it";
}
