//===- ingle-run.cpp - Run a saved model on .npy files --------------------===//

#include "Npy.h"
#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Execution/InputChecks.h"
#include "ingle/Runtime/Execution/Instance.h"
#include "ingle/Runtime/Execution/MemoryBudget.h"
#include "ingle/Runtime/Formats/FileKind.h"
#include "ingle/Runtime/Platform/File.h"
#include "ingle/Runtime/Profile/Profile.h"

#include <CLI/CLI.hpp>

#include <chrono>
#include <cstdio>
#include <filesystem>

using namespace ingle::runtime;
namespace fs = std::filesystem;

namespace {

struct Options {
  std::string folder;
  std::optional<std::string> method;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::string weights;
  bool isStrict = true;
  std::optional<std::string> budget;
  int threads = 0;
  std::optional<uint64_t> seed;
  bool benchmark = false;
  bool profile = false;
  std::optional<std::string> trace;
  bool describe = false;
};

} // namespace

static void printTensors(const char *role,
                         std::span<const TensorInfo> tensors) {
  for (size_t index = 0; index < tensors.size(); ++index)
    std::printf("  %s %zu: %s%s%s\n", role, index, tensors[index].name.c_str(),
                tensors[index].name.empty() ? "" : " ",
                tensors[index].formatType().c_str());
}

static void printUnsaved(std::vector<TensorInfo> outputs,
                         std::span<const Tensor> results) {
  for (size_t index = 0; index < outputs.size(); ++index)
    outputs[index].shape = results[index].shape;
  printTensors("unsaved output", outputs);
}

static void describe(const Description &description) {
  std::printf("target: %s\n", description.target.c_str());
  if (description.hasSeparateHost())
    std::printf("host: %s\n", description.host.c_str());
  for (const TensorInfo &info : description.state)
    std::printf("state %s: %s, of %zu bytes\n", info.name.c_str(),
                info.formatType().c_str(), info.byteSize());
  for (const Function &method : description.methods) {
    std::printf("method %s\n", method.name.c_str());
    printTensors("input", method.inputs);
    printTensors("output", method.outputs);
    for (const Result &result : method.results)
      if (result.writesBack)
        std::printf("  writes to input %zu\n", *result.writesBack);
    size_t weightBytes = 0;
    for (const TensorInfo &weight : method.weights)
      weightBytes += weight.byteSize();
    std::printf("  weights: %zu, of %zu bytes\n", method.weights.size(),
                weightBytes);
    std::printf("  workspace: %zu bytes\n", method.workspaceBytes);
  }
}

/// Where a file that is written at `path` ends up, even if it is not there yet.
static fs::path followLinks(fs::path path) {
  constexpr int kMaxLinks = 40;
  std::error_code error;
  for (int count = 0; count < kMaxLinks && fs::is_symlink(path, error); ++count)
    path = path.parent_path() / fs::read_symlink(path);
  fs::path found = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : found;
}

static bool isSameFile(const std::string &first, const std::string &second) {
  std::error_code ignored;
  if (fs::exists(first, ignored))
    return fs::is_regular_file(first, ignored) &&
           fs::equivalent(first, second, ignored);
  return followLinks(first) == followLinks(second);
}

static void checkOutputPaths(const Options &options) {
  std::vector<std::string> paths = options.outputs;
  if (options.trace)
    paths.push_back(*options.trace);
  for (size_t i = 0; i < paths.size(); ++i) {
    if (auto fault = findOutputFault(paths[i], options.inputs, options.weights))
      throw Error(*fault);
    for (const std::string &earlier : std::span(paths).first(i))
      if (isSameFile(paths[i], earlier))
        throw Error(paths[i] + ": given for two outputs");
  }
}

static void checkOutputCount(const Options &options, const Function &method) {
  if (options.outputs.size() != method.outputs.size() &&
      !options.outputs.empty())
    throw Error(
        method.name + ": expected " + std::to_string(method.outputs.size()) +
        " of --output, but got " + std::to_string(options.outputs.size()) +
        "; /dev/null takes a result that you do not need");
}

static std::vector<NpyArray> readInputs(const Options &options,
                                        const Function &method) {
  std::vector<NpyArray> arrays;
  if ((options.benchmark || options.profile) && options.inputs.empty()) {
    for (const TensorInfo &info : method.inputs) {
      if (info.isDynamic())
        throw Error(method.name + ": input " + std::to_string(arrays.size()) +
                    " is " + info.formatType() + ", so " +
                    (options.benchmark ? "--benchmark" : "--profile") +
                    " needs --input files of the size to time");
      arrays.push_back({info.dtype->dlpack, info.shape, /*strides=*/{},
                        std::vector<std::byte>(info.byteSize())});
    }
    return arrays;
  }
  withContext(method.name,
              [&] { checkInputCount(method, options.inputs.size()); });
  for (const std::string &path : options.inputs) {
    arrays.push_back(readNpy(path));
    withContext(path, [&] {
      checkInput(method, arrays.size() - 1, arrays.back().view());
    });
  }
  return arrays;
}

static void benchmark(Instance &instance, size_t method,
                      std::span<const DLTensor> inputs) {
  constexpr double kMinMilliseconds = 1000;
  constexpr size_t kMinCalls = 5;
  std::vector<double> times;
  for (double total = 0;
       total < kMinMilliseconds || times.size() < kMinCalls;) {
    auto start = std::chrono::steady_clock::now();
    instance.run(method, inputs);
    std::chrono::duration<double, std::milli> time =
        std::chrono::steady_clock::now() - start;
    total += times.emplace_back(time.count());
  }
  std::ranges::sort(times);
  std::printf("%s: median %.3f ms, min %.3f ms, max %.3f ms (calls: %zu, "
              "threads: %d)\n",
              instance.program().description().methods[method].name.c_str(),
              times[times.size() / 2], times.front(), times.back(),
              times.size(), instance.threads());
}

static void run(const Options &options) {
  checkOutputPaths(options);
  std::optional<size_t> budget;
  if (options.budget)
    budget = parseBudget(*options.budget);
  OriginalWeights originals;
  originals.checkpoint = options.weights;
  originals.isStrict = options.isStrict;
  auto program =
      std::make_shared<Program>(options.folder, originals, printProgress());
  size_t index = withContext(options.folder, [&] {
    return options.method ? program->findMethod(*options.method)
                          : program->findDefaultMethod();
  });
  const Function &method = program->description().methods[index];
  checkOutputCount(options, method);
  Instance instance = withContext(options.folder, [&] {
    return Instance(program, options.threads, budget);
  });
  instance.seed(options.seed);
  std::vector<NpyArray> arrays = readInputs(options, method);
  std::vector<DLTensor> inputs;
  inputs.reserve(arrays.size());
  for (NpyArray &array : arrays)
    inputs.push_back(array.view());

  if (options.profile) {
    Profile measured = withContext(
        options.folder, [&] { return profile(instance, index, inputs); });
    std::puts(measured.formatTable().c_str());
    if (options.trace)
      measured.writeTrace(*options.trace);
    if (options.outputs.empty() && !options.benchmark)
      return;
  }
  std::vector<Tensor> results =
      withContext(options.folder, [&] { return instance.run(index, inputs); });
  for (size_t i = 0; i < options.outputs.size(); ++i)
    writeNpy(options.outputs[i], results[i]);
  if (options.benchmark)
    benchmark(instance, index, inputs);
  else if (options.outputs.empty())
    printUnsaved(method.outputs, results);
}

static void addOptions(CLI::App &app, Options &options) {
  app.add_option("folder", options.folder, "The saved model")->required();
  app.add_option("--method", options.method,
                 "The method to run (default: forward, or the only one)");
  app.add_option("--input", options.inputs, "A .npy file for the next input")
      ->allow_extra_args(false);
  app.add_option("--output", options.outputs,
                 "The .npy file to write the next output to")
      ->allow_extra_args(false);
  app.add_option("--threads", options.threads,
                 "How many threads to use (default: one for each CPU)")
      ->check(CLI::Range(1, kMaxThreads));
  app.add_option("--seed", options.seed,
                 "The seed of random numbers (default: one from the system)");
  app.add_option("--weights", options.weights,
                 "A checkpoint to run in place of the saved weights")
      ->check(CLI::ExistingPath);
  app.add_flag(
      "--strict", options.isStrict,
      "With =false, ignore tensors of --weights that the module lacks");
  app.add_option("--memory-budget", options.budget,
                 "The most memory for workspace, state and weights, as 128M");
  app.add_flag("--benchmark", options.benchmark,
               "Time calls for a second, on zeros if there is no --input");
  app.add_flag("--profile", options.profile,
               "Time each layer, on zeros if there is no --input");
  app.add_option("--trace", options.trace,
                 "The file to write the profile to, as a Chrome trace")
      ->needs("--profile");
  app.add_flag("--describe", options.describe,
               "List the state and the methods, and run nothing")
      ->excludes("--input", "--output", "--benchmark", "--profile");
}

int main(int argc, char **argv) try {
  Options options;
  CLI::App app("Runs a model that Ingle compiled.", "ingle-run");
  addOptions(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success &help) {
    return app.exit(help);
  }
  if (options.describe)
    describe(describeModel(options.folder));
  else
    run(options);
  if (std::fflush(stdout) != 0 || std::ferror(stdout))
    throwSystemError("standard output: cannot write");
  return 0;
} catch (const std::exception &error) {
  std::fprintf(stderr, "ingle-run: error: %s\n", error.what());
  return 1;
}
