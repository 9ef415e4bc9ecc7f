//===- Runtime.h - Run saved models from C ------------------------*- C -*-===//
//
// Link with -lingle-runtime. A function that can fail returns an error, or NULL
// if all went well. Strings and descriptions last as long as their program.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_C_RUNTIME_H
#define INGLE_C_RUNTIME_H

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// The type code of bool (8 bits): kDLBool, for DLPack headers before 0.8.
#define INGLE_DL_BOOL 6

/// Why a call failed. The caller frees it.
typedef struct IngleError IngleError;

/// Code and read-only weights, which any threads may share.
typedef struct IngleProgram IngleProgram;

/// One of a program's entry points.
typedef struct IngleMethod IngleMethod;

/// State, a workspace and threads. Calls on one instance take turns, and those
/// on different instances run at once.
typedef struct IngleInstance IngleInstance;

/// An input, an output or a state. Later releases may append fields.
typedef struct IngleTensorInfo {
  /// May be empty, or repeated, unless it is a state's.
  const char *name;
  DLDataType dtype;
  int ndim;
  /// An input or an output has -1 for an extent that each call decides.
  const int64_t *shape;
  /// 1 for an input that the method writes to, and otherwise 0.
  int isWritten;
} IngleTensorInfo;

/// The outermost context first: "forward: input 0 ('x') is float64[2], ...".
const char *ingleErrorMessage(const IngleError *error);

/// Makes an error for a source or a sink to return. The message is copied.
IngleError *ingleErrorCreate(const char *message);

/// Like the other functions that free, it accepts NULL.
void ingleErrorFree(IngleError *error);

/// Loads a saved model, which is native code: trust it as any library.
IngleError *ingleProgramLoad(const char *folder, IngleProgram **program);

/// Gives the weight that `wanted` names, as PyTorch has it: on the CPU, with
/// that shape and dtype and any strides. The runtime calls its `deleter`, if it
/// has one, and is done with it before it asks for the next. If the source has
/// no such weight, it leaves `*weight` NULL. It runs on the thread that is
/// loading the program.
typedef IngleError *(*IngleSource)(void *context, const IngleTensorInfo *wanted,
                                   DLManagedTensor **weight);

/// Start from INGLE_LOAD_OPTIONS_INIT, since later releases may append fields.
typedef struct IngleLoadOptions {
  /// The size of this struct.
  size_t size;
  /// A checkpoint to run in place of the saved weights, or NULL.
  const char *weights;
  /// Or a function that gives them, and its context.
  IngleSource source;
  void *sourceContext;
  /// The bytes that each instance may use for its workspace, its state, its
  /// weights and the tensors whose size a call decides. With 0 there is no
  /// limit.
  size_t memoryBudget;
  /// If not 0, `weights` may have tensors that the module does not have, as
  /// with Python's strict=False.
  int ignoreExtraWeights;
} IngleLoadOptions;

#define INGLE_LOAD_OPTIONS_INIT                                                \
  {sizeof(IngleLoadOptions), NULL, NULL, NULL, 0, 0}

/// As ingleProgramLoad. Other weights are packed into a temporary file.
IngleError *ingleProgramLoadWithOptions(const char *folder,
                                        const IngleLoadOptions *options,
                                        IngleProgram **program);

/// Instances of the program stay usable, and its methods with them.
void ingleProgramFree(IngleProgram *program);

size_t ingleProgramMethodCount(const IngleProgram *program);

/// Returns NULL past the last one.
const IngleMethod *ingleProgramMethod(const IngleProgram *program,
                                      size_t index);

/// A NULL `name` finds `forward`, or else the only method.
IngleError *ingleProgramFindMethod(const IngleProgram *program,
                                   const char *name,
                                   const IngleMethod **method);

const char *ingleMethodName(const IngleMethod *method);
size_t ingleMethodInputCount(const IngleMethod *method);
size_t ingleMethodOutputCount(const IngleMethod *method);

/// These return NULL past the last one.
const IngleTensorInfo *ingleMethodInput(const IngleMethod *method,
                                        size_t index);
const IngleTensorInfo *ingleMethodOutput(const IngleMethod *method,
                                         size_t index);

size_t ingleProgramStateCount(const IngleProgram *program);

/// Returns NULL past the last one.
const IngleTensorInfo *ingleProgramState(const IngleProgram *program,
                                         size_t index);

/// It starts from the initial state. With 0 `threads`, it has one for each CPU
/// that the process may use.
IngleError *ingleInstanceCreate(const IngleProgram *program, int threads,
                                IngleInstance **instance);

/// Makes an instance of the same program, with a copy of the state. With 0
/// `threads`, it has as many as `instance`.
IngleError *ingleInstanceFork(IngleInstance *instance, int threads,
                              IngleInstance **fork);

void ingleInstanceFree(IngleInstance *instance);

/// Chooses the CUstream or cudaStream_t for later calls that are given a tensor
/// on the GPU. At first it is NULL, the default stream. A stream belongs to the
/// device's primary context, and must outlive the outputs that were made on it.
IngleError *ingleInstanceSetStream(IngleInstance *instance, void *stream);

/// Runs a method of the instance's program. Inputs are on the CPU or on the
/// program's GPU, and may have any strides. One that `isWritten` gets its new
/// value on success, and must share no memory with another. Each output is a
/// new row-major tensor that lasts until the caller calls its `deleter`. On
/// failure all are NULL.
///
/// If an input is on the GPU then so are the outputs, and the call may return
/// while the instance's stream is still at work. An output may be freed once
/// that stream has been given all the work that uses it, or waits for it.
IngleError *ingleInstanceRun(IngleInstance *instance, const IngleMethod *method,
                             const DLTensor *inputs, size_t inputCount,
                             DLManagedTensor **outputs, size_t outputCount);

/// Takes the output of this index, which is row-major and may be read until the
/// sink returns. It runs on the calling thread, and must not use the instance.
typedef IngleError *(*IngleSink)(void *context, size_t index,
                                 const DLTensor *output);

/// As ingleInstanceRun, but gives each output to `sink` as soon as it is ready,
/// or on a GPU once the method has succeeded. An error from the sink ends the
/// call.
IngleError *ingleInstanceRunWithSink(IngleInstance *instance,
                                     const IngleMethod *method,
                                     const DLTensor *inputs, size_t inputCount,
                                     IngleSink sink, void *sinkContext);

/// Puts the initial state back. Random numbers go on from where they were.
IngleError *ingleInstanceReset(IngleInstance *instance);

/// Restarts the random numbers, so that the same calls give the same results
/// again, in the instance and in its later forks. Until then each instance has
/// a seed of its own from the system. It does nothing if no method draws any.
IngleError *ingleInstanceSeed(IngleInstance *instance, uint64_t seed);

/// Gives a copy of a state, which lasts until the caller calls its `deleter`.
IngleError *ingleInstanceGetState(IngleInstance *instance, const char *name,
                                  DLManagedTensor **value);

/// Copies `value`, which has the state's shape and dtype, and any strides.
IngleError *ingleInstanceSetState(IngleInstance *instance, const char *name,
                                  const DLTensor *value);

/// Writes all state as safetensors. The file is replaced whole, or not at all.
IngleError *ingleInstanceSaveState(IngleInstance *instance, const char *path);

/// Reads a safetensors file that has exactly the state's tensors. On failure,
/// the state is as it was.
IngleError *ingleInstanceLoadState(IngleInstance *instance, const char *path);

#ifdef __cplusplus
} // extern "C"
#endif

#endif // INGLE_C_RUNTIME_H
