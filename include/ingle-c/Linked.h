//===- Linked.h - Run models that are linked into a program -------*- C -*-===//
//
// The header that `ingle-compile --static-library` writes calls these. Use its
// functions, which have the model's own types.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_C_LINKED_H
#define INGLE_C_LINKED_H

#include "ingle-c/Runtime.h"

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/// The code in a static library.
typedef struct IngleLinkedModel IngleLinkedModel;

/// As ingleProgramLoadWithOptions, but `folder` needs no model.so, and
/// `options` may be NULL.
IngleError *ingleProgramLoadLinked(const IngleLinkedModel *model,
                                   const char *folder,
                                   const IngleLoadOptions *options,
                                   IngleProgram **program);

/// Runs the method of this index, unless the instance is another model's or the
/// signature another library's. `inputs` point to elements on the CPU, and
/// `extents` has all those of their extents that vary. An output points to room
/// for its elements or, if its shape varies, to a `DLManagedTensor *` to set.
IngleError *ingleInstanceRunLinked(IngleInstance *instance,
                                   const IngleLinkedModel *model,
                                   uint64_t signature, size_t method,
                                   const void *const *inputs,
                                   const int64_t *extents,
                                   void *const *outputs);

#ifdef __cplusplus
} // extern "C"
#endif

#endif // INGLE_C_LINKED_H
