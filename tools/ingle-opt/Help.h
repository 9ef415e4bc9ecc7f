//===- Help.h - What --help shows -------------------------------*- C++ -*-===//

#ifndef INGLE_TOOLS_INGLE_OPT_HELP_H
#define INGLE_TOOLS_INGLE_OPT_HELP_H

#include <string>

namespace ingle {

/// Leaves to --help-hidden the options that LLVM registers when it is loaded.
/// Call it before any other is registered.
void hideLLVMOptions();

/// Puts the passes before the other options, which must all be registered.
/// Returns the overview, which lists the pipelines.
std::string arrangeHelp();

} // namespace ingle

#endif // INGLE_TOOLS_INGLE_OPT_HELP_H
