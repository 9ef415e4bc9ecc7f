//===- Launcher.cpp - Start batches of kernels, as graphs -----------------===//

#include "Launcher.h"

#include <algorithm>

namespace ingle::runtime::cuda {

static constexpr size_t kMaxGraphs = 64;

std::span<int64_t> Launcher::Batch::getWords(size_t index) {
  return std::span(words)
      .first(ends[index])
      .subspan(index ? ends[index - 1] : 0);
}

void Launcher::add(const Kernel &kernel, unsigned blocks,
                   std::span<const int64_t> words) {
  batch.words.insert(batch.words.end(), words.begin(), words.end());
  batch.ends.push_back(batch.words.size());
  batch.blocks.push_back(blocks);
  batch.kernels.push_back(&kernel);
}

void Launcher::discard() {
  batch.kernels.clear();
  batch.blocks.clear();
  batch.words.clear();
  batch.ends.clear();
}

KernelNodeParams Launcher::describe(size_t index) {
  parameters.clear();
  for (int64_t &word : batch.getWords(index))
    parameters.push_back(&word);
  const Kernel &kernel = *batch.kernels[index];
  return {kernel.function,        {batch.blocks[index], 1, 1},
          {kernel.threads, 1, 1}, kernel.sharedBytes,
          parameters.data(),
          /*extra=*/nullptr,
          /*kernel=*/nullptr,
          /*context=*/nullptr};
}

Launcher::Graph Launcher::instantiate() {
  Graph graph;
  CUgraph_st *original = nullptr;
  driver().createGraph(&original, 0);
  graph.original = {original, {&context}};
  graph.nodes.resize(size());
  for (size_t index = 0; index < size(); ++index) {
    KernelNodeParams launch = describe(index);
    driver().addKernelNode(&graph.nodes[index], original,
                           index ? &graph.nodes[index - 1] : nullptr,
                           index ? 1 : 0, &launch);
  }
  CUgraphExec_st *executable = nullptr;
  driver().instantiateGraph(&executable, original, 0);
  graph.executable = {executable, {&context}};
  graph.batch = batch;
  return graph;
}

void Launcher::update(Graph &graph) {
  for (size_t index = 0; index < size(); ++index) {
    std::span<int64_t> words = batch.getWords(index);
    std::span<int64_t> known = graph.batch.getWords(index);
    if (batch.blocks[index] == graph.batch.blocks[index] &&
        std::ranges::equal(words, known))
      continue;
    KernelNodeParams launch = describe(index);
    driver().updateKernelNode(graph.executable.get(), graph.nodes[index],
                              &launch);
    graph.batch.blocks[index] = batch.blocks[index];
    std::ranges::copy(words, known.begin());
  }
}

Launcher::Graph *Launcher::findGraph() {
  auto [entry, isNew] = graphs.try_emplace(batch.kernels);
  Graph &graph = entry->second;
  if (graph.executable && graph.batch.ends == batch.ends)
    update(graph);
  else if (!isNew)
    graph = instantiate();
  graph.lastUse = ++uses;
  if (graphs.size() > kMaxGraphs)
    graphs.erase(std::ranges::min_element(
        graphs, {}, [](const auto &other) { return other.second.lastUse; }));
  return isNew ? nullptr : &graph;
}

void Launcher::submit(Stream stream, bool mayUseGraph) {
  if (size() == 0)
    return;
  if (Graph *graph = mayUseGraph ? findGraph() : nullptr) {
    driver().launchGraph(graph->executable.get(), stream);
    return discard();
  }
  for (size_t index = 0; index < size(); ++index) {
    KernelNodeParams launch = describe(index);
    driver().launchKernel(launch.function, launch.grid[0], 1, 1,
                          launch.block[0], 1, 1, launch.sharedBytes, stream,
                          launch.parameters, /*extra=*/nullptr);
  }
  discard();
}

} // namespace ingle::runtime::cuda
