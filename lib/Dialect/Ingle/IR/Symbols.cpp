//===- Symbols.cpp - The names of a library's functions -------------------===//

#include "ingle/Dialect/Ingle/IR/Symbols.h"

#include "ingle/Dialect/Ingle/IR/Diagnostics.h"

#include "llvm/ADT/StringExtras.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>

using namespace mlir;

std::string ingle::sanitizeSymbol(StringRef name) {
  // The end of a long path tells layers apart better than its start.
  constexpr size_t kMaxLength = 96;
  std::string symbol = name.take_back(kMaxLength).str();
  for (char &c : symbol)
    if (!llvm::isAlnum(c) && c != '.')
      c = '_';
  return symbol;
}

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
