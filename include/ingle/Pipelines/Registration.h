//===- Registration.h - Everything that a tool registers --------*- C++ -*-===//

#ifndef INGLE_PIPELINES_REGISTRATION_H
#define INGLE_PIPELINES_REGISTRATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace ingle {

/// Adds Ingle's dialects, and the upstream ones that any stage holds.
void registerDialects(mlir::DialectRegistry &registry);

/// Makes Ingle's passes and pipelines known by their command-line names.
void registerPasses();

} // namespace ingle

#endif // INGLE_PIPELINES_REGISTRATION_H
