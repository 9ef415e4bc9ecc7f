//===- Launcher.h - Start batches of kernels, as graphs ---------*- C++ -*-===//
//
// Starting a kernel costs the host microseconds, which is more than many take
// to run. So launches are collected, and a batch whose kernels have been seen
// before goes to the device as one graph. Few of its words differ from call to
// call, and only their nodes are updated.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_RUNTIME_CUDA_LAUNCHER_H
#define INGLE_LIB_RUNTIME_CUDA_LAUNCHER_H

#include "Kernel.h"

#include <map>
#include <span>
#include <vector>

namespace ingle::runtime::cuda {

class Launcher {
public:
  explicit Launcher(const Context &context) : context(context) {}

  void add(const Kernel &kernel, unsigned blocks,
           std::span<const int64_t> words);
  size_t size() const { return batch.kernels.size(); }
  /// Gives the batch to `stream`, and begins the next.
  void submit(Stream stream, bool mayUseGraph);
  void discard();

private:
  struct Batch {
    std::span<int64_t> getWords(size_t index);

    std::vector<const Kernel *> kernels;
    std::vector<unsigned> blocks;
    /// Those of all launches, and where those of each end.
    std::vector<int64_t> words;
    std::vector<size_t> ends;
  };

  struct Graph {
    /// It has to stay, since its nodes name those of `executable`.
    Owned<CUgraph_st, &Driver::destroyGraph> original;
    Owned<CUgraphExec_st, &Driver::destroyExecutableGraph> executable;
    std::vector<CUgraphNode_st *> nodes;
    /// What `executable` launches.
    Batch batch;
    uint64_t lastUse = 0;
  };

  /// The result lasts until the next call.
  KernelNodeParams describe(size_t index);
  /// Null the first time, since many batches never come again.
  Graph *findGraph();
  Graph instantiate();
  void update(Graph &graph);

  const Context &context;
  Batch batch;
  std::vector<void *> parameters;
  std::map<std::vector<const Kernel *>, Graph> graphs;
  uint64_t uses = 0;
};

} // namespace ingle::runtime::cuda

#endif // INGLE_LIB_RUNTIME_CUDA_LAUNCHER_H
