//===- Source.h - Reading a file of IR --------------------------*- C++ -*-===//

#ifndef INGLE_SUPPORT_SOURCE_H
#define INGLE_SUPPORT_SOURCE_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace ingle {

/// Reads text or bytecode for MLIR's parser, from standard input for "-". A
/// model in another format gives an error that names the format.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readSource(llvm::StringRef path);

/// Parses and verifies a module, which is null if a diagnostic says why. Text
/// that nests too deeply to be parsed gives an error, as does unreadable
/// bytecode of another MLIR. So do the few malformed ops of its own dialects on
/// which MLIR crashes, and the process should then do no more than report it.
llvm::Expected<mlir::OwningOpRef<mlir::ModuleOp>>
parseSource(std::unique_ptr<llvm::MemoryBuffer> source,
            mlir::MLIRContext &context);

/// Gives only the errors of parseSource, for a tool that leaves the parsing to
/// MLIR. Unless `splitMarker` is empty, it parts the text into modules.
llvm::Error findParserCrash(llvm::MemoryBufferRef source,
                            const mlir::DialectRegistry &registry,
                            llvm::StringRef splitMarker);

} // namespace ingle

#endif // INGLE_SUPPORT_SOURCE_H
