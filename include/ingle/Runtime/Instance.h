//===- Instance.h - What it takes to run a program --------------*- C++ -*-===//

#ifndef INGLE_RUNTIME_INSTANCE_H
#define INGLE_RUNTIME_INSTANCE_H

#include "ingle/Runtime/Program.h"

#include <atomic>

namespace ingle::runtime {

inline constexpr int kMaxThreads = 1024;

/// A workspace and threads of its own, over a program that it may share. Calls
/// from several threads take turns, and it still works after a `fork`.
class Instance {
public:
  /// With 0 `threads`, it has one for each CPU that the process may use.
  Instance(std::shared_ptr<const Program> program, int threads);
  ~Instance();

  const Program &program() const { return *code; }
  int threads() const { return threadCount; }

  /// Inputs may have any strides and alignment, and are only read.
  std::vector<Tensor> run(size_t method, std::span<const DLTensor> inputs);

private:
  struct Resources;
  Resources &getResources();

  std::shared_ptr<const Program> code;
  int threadCount;
  Memory workspace;
  std::atomic<Resources *> resources = nullptr;
};

/// Throws unless `method` takes this many inputs.
void checkInputCount(const Function &method, size_t count);

/// Throws unless `tensor` can be input `index` of `method`.
void checkInput(const Function &method, size_t index, const DLTensor &tensor);

} // namespace ingle::runtime

#endif // INGLE_RUNTIME_INSTANCE_H
