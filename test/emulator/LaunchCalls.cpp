//===- LaunchCalls.cpp - Modules, launches and graphs ---------------------===//

#include "Driver.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <set>

namespace ingle::emulator {

/// CUDA_KERNEL_NODE_PARAMS_v2.
struct LaunchParameters {
  Handle function;
  unsigned grid[3], block[3], sharedBytes;
  void **arguments, **extra;
  Handle kernel;
  Context *context;
};

static std::shared_ptr<const Launch> makeLaunch(Context &context,
                                                const LaunchParameters &given) {
  const Function &function = context.functions.get(given.function);
  const Kernel &kernel = *function.kernel;
  for (const unsigned *extents : {given.grid, given.block}) {
    require(extents[0] > 0 && extents[1] > 0 && extents[2] > 0);
    require(extents[1] == 1 && extents[2] == 1, Status::NotSupported);
  }
  require(!given.extra, Status::NotSupported);
  unsigned threads = given.block[0];
  require(given.grid[0] <= INT32_MAX && threads <= kernel.maxThreads &&
          (!kernel.requiredThreads || threads == kernel.requiredThreads) &&
          given.sharedBytes <= function.maxDynamicSharedBytes &&
          (given.arguments || kernel.parameters.empty()));

  std::vector<std::byte> bytes(kernel.parameterBytes);
  void **argument = given.arguments;
  for (auto [offset, size] : kernel.parameters)
    std::memcpy(&bytes[offset], *argument++, size);
  return std::make_shared<Launch>(Launch{function.module, &kernel,
                                         given.grid[0], threads,
                                         given.sharedBytes, std::move(bytes)});
}

static void enqueueLaunch(Driver &driver, Context &context, Stream &stream,
                          std::shared_ptr<const Launch> launch) {
  context.enqueue(stream, [&driver, launch = std::move(launch)] {
    driver.counters.laneInstructions += driver.executor.run(*launch);
  });
}

/// Of the nodes that are ready, the last to be added goes first, which shows a
/// dependency that is missing.
static std::vector<Handle> orderNodes(const Graph &graph) {
  std::map<Handle, size_t> unmet;
  std::multimap<Handle, Handle> dependents;
  std::set<Handle> ready;
  for (const auto &[handle, node] : graph.nodes.entries) {
    unmet[handle] = node.dependencies.size();
    for (Handle dependency : node.dependencies)
      dependents.emplace(dependency, handle);
    if (node.dependencies.empty())
      ready.insert(handle);
  }
  std::vector<Handle> order;
  while (!ready.empty()) {
    order.push_back(ready.extract(std::prev(ready.end())).value());
    auto [edge, end] = dependents.equal_range(order.back());
    for (; edge != end; ++edge)
      if (--unmet[edge->second] == 0)
        ready.insert(edge->second);
  }
  return order;
}

/// Gives the log to the options that ask for it.
static void writeErrorLog(const char *log, unsigned count, const int *options,
                          void **values) {
  constexpr int errorLogBuffer = 5, errorLogBufferSize = 6;
  const int *buffer = std::find(options, options + count, errorLogBuffer);
  const int *size = std::find(options, options + count, errorLogBufferSize);
  if (buffer == options + count || size == options + count)
    return;
  // The size is the pointer's own value, on the way in and on the way out.
  uintptr_t capacity = unsigned(uintptr_t(values[size - options]));
  std::snprintf(static_cast<char *>(values[buffer - options]), capacity, "%s",
                log);
  values[size - options] =
      std::bit_cast<void *>(std::min(std::strlen(log), capacity));
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

Status cuModuleLoadDataEx(Handle *module, const char *ptx, unsigned count,
                          const int *options, void **values) {
  return callInContext([&](Driver &driver, Context &context) {
    require(module && ptx && (count == 0 || (options && values)));
    try {
      *module = context.modules.add(
          Module::parse(ptx, Driver::getChip(), driver.memory, context.device));
      writeErrorLog("", count, options, values);
    } catch (const Error &error) {
      writeErrorLog(error.what(), count, options, values);
      std::fprintf(stderr, "ingle-cuda-emulator: %s\n", error.what());
      throw;
    }
  });
}

Status cuModuleLoadData(Handle *module, const char *ptx) {
  return cuModuleLoadDataEx(module, ptx, 0, nullptr, nullptr);
}

Status cuModuleUnload(Handle module) {
  return callInContext([&](Driver &, Context &context) {
    const Module *unloaded = context.modules.get(module).get();
    std::erase_if(context.functions.entries, [&](const auto &entry) {
      return entry.second.module.get() == unloaded;
    });
    context.modules.remove(module);
  });
}

Status cuModuleGetFunction(Handle *function, Handle module, const char *name) {
  return callInContext([&](Driver &, Context &context) {
    require(function && name);
    const std::shared_ptr<Module> &owner = context.modules.get(module);
    auto kernel = std::ranges::find(owner->kernels, name, &Kernel::name);
    require(kernel != owner->kernels.end(), Status::NotFound);
    for (const auto &[handle, known] : context.functions.entries) {
      if (known.kernel == &*kernel) {
        *function = handle;
        return;
      }
    }
    *function = context.functions.add(
        {owner, &*kernel, kDefaultMaxSharedBytes - kernel->staticSharedBytes});
  });
}

Status cuFuncSetAttribute(Handle handle, int attribute, int value) {
  return callInContext([&](Driver &, Context &context) {
    constexpr int maxDynamicSharedBytes = 8, preferredCarveout = 9;
    Function &function = context.functions.get(handle);
    if (attribute == preferredCarveout)
      return require(value >= -1 && value <= 100);
    require(attribute == maxDynamicSharedBytes && value >= 0 &&
            value <= Driver::getMaxSharedBytes() -
                         function.kernel->staticSharedBytes);
    function.maxDynamicSharedBytes = value;
  });
}

Status cuLaunchKernel(Handle function, unsigned gridX, unsigned gridY,
                      unsigned gridZ, unsigned blockX, unsigned blockY,
                      unsigned blockZ, unsigned sharedBytes, Handle stream,
                      void **arguments, void **extra) {
  LaunchParameters given{function,
                         {gridX, gridY, gridZ},
                         {blockX, blockY, blockZ},
                         sharedBytes,
                         arguments,
                         extra,
                         0,
                         nullptr};
  return callInContext([&](Driver &driver, Context &context) {
    enqueueLaunch(driver, context, context.prepareStream(stream),
                  makeLaunch(context, given));
    ++driver.counters.launches;
  });
}

Status cuGraphCreate(Handle *graph, unsigned flags) {
  return call([&](Driver &driver) {
    require(graph && flags == 0);
    *graph = driver.graphs.add(Graph());
  });
}

Status cuGraphDestroy(Handle graph) {
  return call([&](Driver &driver) {
    driver.graphs.remove(graph, Status::InvalidValue);
  });
}

Status cuGraphAddKernelNode_v2(Handle *node, Handle handle,
                               const Handle *dependencies, size_t count,
                               const LaunchParameters *given) {
  return callInContext([&](Driver &driver, Context &context) {
    require(node && given && (dependencies || count == 0));
    Graph &graph = driver.graphs.get(handle, Status::InvalidValue);
    std::vector<Handle> earlier(dependencies, dependencies + count);
    for (Handle dependency : earlier)
      require(graph.nodes.entries.contains(dependency) &&
              std::ranges::count(earlier, dependency) == 1);
    *node = graph.nodes.add(
        {given->function, makeLaunch(context, *given), std::move(earlier)});
  });
}

Status cuGraphInstantiateWithFlags(Handle *executable, Handle handle,
                                   unsigned long long flags) {
  return callInContext([&](Driver &driver, Context &context) {
    require(flags == 0, Status::NotSupported);
    const Graph &graph = driver.graphs.get(handle, Status::InvalidValue);
    dereference(executable) =
        context.executables.add({handle, graph, orderNodes(graph), Marker()});
    ++driver.counters.graphInstantiations;
  });
}

Status cuGraphExecKernelNodeSetParams_v2(Handle handle, Handle nodeHandle,
                                         const LaunchParameters *given) {
  return callInContext([&](Driver &driver, Context &context) {
    auto &executable = context.executables.get(handle, Status::InvalidValue);
    // A node is destroyed with the graph that it was added to.
    require(driver.graphs.entries.contains(executable.source));
    Graph::Node &node =
        executable.graph.nodes.get(nodeHandle, Status::InvalidValue);
    node.launch = makeLaunch(context, dereference(given));
    node.function = given->function;
    ++driver.counters.nodeUpdates;
  });
}

Status cuGraphLaunch(Handle handle, Handle streamHandle) {
  return callInContext([&](Driver &driver, Context &context) {
    auto &executable = context.executables.get(handle, Status::InvalidValue);
    HandleTable<Graph::Node> &nodes = executable.graph.nodes;
    for (const auto &[nodeHandle, node] : nodes.entries)
      context.functions.get(node.function);
    Stream &stream = context.prepareStream(streamHandle);
    stream.waitFor(executable.lastLaunch);
    for (Handle node : executable.order)
      enqueueLaunch(driver, context, stream, nodes.get(node).launch);
    executable.lastLaunch = stream.mark();
    ++driver.counters.graphLaunches;
  });
}

Status cuGraphExecDestroy(Handle executable) {
  return callInContext([&](Driver &, Context &context) {
    context.executables.remove(executable, Status::InvalidValue);
  });
}

} // extern "C"
// NOLINTEND(readability-identifier-naming)

} // namespace ingle::emulator
