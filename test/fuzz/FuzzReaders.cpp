//===- FuzzReaders.cpp - libFuzzer's way into each reader -----------------===//
//
// `fuzz-readers --reader=NAME CORPUS`. A reader may refuse its input with an
// Error that names the file. Any other exception is a finding, and so is a
// result that breaks the reader's promises.
//
//===----------------------------------------------------------------------===//

#include "Execution/Library.h"
#include "Formats/StateFile.h"
#include "Npy.h"
#include "Platform/AvailableCPUs.h"
#include "Platform/ElfFile.h"
#include "Weights/WeightFinder.h"
#include "ingle/Runtime/Error.h"
#include "ingle/Runtime/Execution/MemoryBudget.h"

#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <sstream>
#include <sys/mman.h>
#include <unistd.h>

using namespace ingle;
using namespace ingle::runtime;

static void require(bool holds, const std::string &what) {
  if (holds)
    return;
  std::fprintf(stderr, "fuzz-readers: %s\n", what.c_str());
  std::abort();
}

static std::span<const std::byte> asBytes(std::string_view text) {
  return std::as_bytes(std::span(text));
}

static void replaceContent(const Descriptor &file, std::string_view content) {
  file.write("the input", 0, asBytes(content));
  require(ftruncate(file.get(), content.size()) == 0, "cannot cut the input");
}

/// Gives `read` a file in memory.
static void readFromFile(std::string_view content,
                         void (*read)(const std::string &path)) {
  static Descriptor file(memfd_create("input", MFD_CLOEXEC));
  replaceContent(file, content);
  try {
    read(file.getAlias());
  } catch (const Error &error) {
    std::string message = error.what();
    require(message.starts_with(file.getAlias() + ": "),
            "no file is named: " + message);
    throw;
  }
}

/// Few mutations would keep a header's length right. So an input that starts
/// with '{' is a header, a null byte and the data, and gets that length here.
static std::string addLength(std::string_view input, const std::string &magic,
                             size_t width) {
  if (!input.starts_with('{'))
    return std::string(input);
  uint64_t length = std::min(input.find('\0'), input.size());
  return magic + std::string(reinterpret_cast<char *>(&length), width) +
         std::string(input.substr(0, length)) +
         std::string(input.substr(std::min(length + 1, input.size())));
}

/// Reads all elements into memory of exactly their size.
static void touch(const DLTensor &tensor) {
  std::vector<std::byte> dense(getDenseSize(tensor));
  copyToDense(tensor, dense.data());
}

//===----------------------------------------------------------------------===//
// The readers
//===----------------------------------------------------------------------===//

static void fuzzBudget(std::string_view input) {
  size_t bytes = parseBudget(input);
  require(bytes > size_t(1) << 53 ||
              parseBudget(std::to_string(bytes)) == bytes,
          "a budget changes when it is read again");
}

static void fuzzCgroup(std::string_view input) {
  std::istringstream file{std::string(input)};
  std::optional<int64_t> count = readCPUQuota(file);
  if (!count)
    throw Error("no limit");
  require(*count >= 1, "a quota leaves no CPU");
}

static void fuzzDescription(std::string_view input) {
  std::string text(input);
  Description description =
      readDescription({abi::kVersion, text.c_str(), /*entryPoints=*/nullptr});
  for (const Function *function : description.getReaders()) {
    for (const LiveRange &range : function->liveRanges)
      require(range.weight < function->weights.size() &&
                  range.until < function->liveRanges.size(),
              "a live range is out of bounds");
    for (const Result &result : function->results)
      require(!result.writesBack ||
                  *result.writesBack < function->inputs.size(),
              "a result is written to no input");
  }
}

static void fuzzLibrary(std::string_view input) {
  // AddressSanitizer watches libFuzzer's copy, but no mapped file.
  ElfFile file(asBytes(input));
  for (const Segment &segment : file.segments())
    require(segment.offset <= input.size() &&
                segment.size <= input.size() - segment.offset,
            "a segment lies outside the file");
  if (std::optional<uint64_t> address = file.findSymbol(abi::kLibrarySymbol))
    file.readString(file.readPointer(*address + sizeof(uint64_t)));
  // The loader would run the code of any other.
  if (!file.isNative())
    readFromFile(input, [](const std::string &path) {
      Library read{LibraryFile(path)};
    });
}

static void fuzzNpy(std::string_view input) {
  readFromFile(addLength(input, std::string("\x93NUMPY\2\0", 8), 4),
               [](const std::string &path) {
                 NpyArray array = readNpy(path);
                 require(getDenseSize(array.view()) == array.bytes.size(),
                         "an array has the wrong size");
                 // No model takes wider elements.
                 if (array.dtype.bits <= 64)
                   touch(array.view());
               });
}

static const std::vector<TensorInfo> kTensors = {
    {"layer.0.weight", DType::get("float32"), {2, 3}},
    {"layer.0.mask", DType::get("bool"), {2}},
    {"count", DType::get("int64"), {}}};

static void fuzzState(std::string_view input) {
  readFromFile(addLength(input, "", 8), [](const std::string &path) {
    SafetensorsFile saved(path);
    size_t size = saved.file.bytes().size();
    for (const auto &[name, tensor] : saved.tensors)
      require(tensor.bytes.size() <= size &&
                  saved.file.getOffset(tensor.bytes) <=
                      size - tensor.bytes.size(),
              "a tensor lies outside the file");
    checkStateFile(saved, kTensors);
    for (const TensorInfo &info : kTensors)
      require(saved.tensors.at(info.name).bytes.size() == info.byteSize(),
              "a state has the wrong size");
  });
}

/// As packing does: matches names, compares tied tensors and converts floats.
static void readCheckpoint(const std::string &path) {
  Description description;
  description.checkpointNames["layer.0.weight"] = {"layer.0.weight",
                                                   "head.weight"};
  OriginalWeights originals;
  originals.checkpoint = path;
  std::map<std::string, FileTensor> saved;
  WeightFinder reader(description, originals, saved, kTensors);
  for (const TensorInfo &info : kTensors)
    reader.read(info).copy();
}

static void fuzzCheckpoint(std::string_view input) {
  readFromFile(addLength(input, "", 8), readCheckpoint);
}

/// The shards are in the current folder.
static void fuzzIndex(std::string_view input) {
  // No mutation may name a file elsewhere.
  for (const char *slash : {"/", "002f", "002F"})
    if (input.find(slash) != std::string_view::npos)
      throw Error("has a slash");
  static Descriptor file(open("index.json", O_WRONLY | O_CREAT, 0666));
  replaceContent(file, input);
  try {
    readCheckpoint("index.json");
  } catch (const Error &error) {
    std::string message = error.what();
    require(message.starts_with("index.json: "),
            "no file is named: " + message);
    throw;
  }
}

//===----------------------------------------------------------------------===//
// Mutations that get past a reader's syntax, as few of libFuzzer's own do
//===----------------------------------------------------------------------===//

static constexpr uint64_t kEdges[] = {
    0,          1,          2,          3,         64,         65,
    1ULL << 31, 1ULL << 32, 1ULL << 62, INT64_MAX, 1ULL << 63, UINT64_MAX};

/// The start and the length of the number or name around `at`, or after it.
static std::pair<size_t, size_t> findWord(const std::string &text, size_t at) {
  const char *gaps = " \n\"',:{}[]()";
  at = std::min(text.find_first_not_of(gaps, at), text.size() - 1);
  size_t start = std::min(text.find_last_of(gaps, at) + 1, at);
  return {start, std::min(text.find_first_of(gaps, at), text.size()) - start};
}

static void replaceWord(std::string &text, unsigned seed) {
  static constexpr const char *words[] = {
      "",     "-1", "0.5",  "1e308", "null",    "[]",   "{}", "1,1,1,1,1,1,1",
      "BF16", "I8", "BOOL", "F64",   "\\u0000", "True", ".",  "cuda:sm_90"};
  auto [start, length] = findWord(text, rand_r(&seed) % text.size());
  auto [other, otherLength] = findWord(text, rand_r(&seed) % text.size());
  std::string choices[] = {
      text.substr(other, otherLength), words[rand_r(&seed) % std::size(words)],
      std::to_string(kEdges[rand_r(&seed) % std::size(kEdges)])};
  text.replace(start, length, choices[rand_r(&seed) % std::size(choices)]);
}

/// A library's tables are near its two ends.
static void replaceField(std::string &bytes, unsigned seed) {
  size_t width = 2 << rand_r(&seed) % 3;
  size_t count = bytes.size() / width;
  if (count == 0)
    return;
  size_t index = rand_r(&seed) % std::min(count, 2048 / width);
  uint64_t value = kEdges[rand_r(&seed) % std::size(kEdges)];
  if (rand_r(&seed) % 2)
    value = bytes.size() - value;
  bytes.replace((rand_r(&seed) % 2 ? index : count - 1 - index) * width, width,
                reinterpret_cast<char *>(&value), width);
}

//===----------------------------------------------------------------------===//
// libFuzzer
//===----------------------------------------------------------------------===//

using Reader = void (*)(std::string_view input);
static constexpr std::pair<std::string_view, Reader> kReaders[] = {
    {"--reader=budget", fuzzBudget},
    {"--reader=cgroup", fuzzCgroup},
    {"--reader=checkpoint", fuzzCheckpoint},
    {"--reader=description", fuzzDescription},
    {"--reader=index", fuzzIndex},
    {"--reader=library", fuzzLibrary},
    {"--reader=npy", fuzzNpy},
    {"--reader=state", fuzzState}};

static Reader chosenReader = nullptr;
static size_t taken = 0, refused = 0;

// NOLINTBEGIN(readability-identifier-naming)

/// libFuzzer leaves options with two dashes to this.
extern "C" int LLVMFuzzerInitialize(int *argc, char ***argv) {
  for (const char *argument : std::span(*argv, *argc))
    for (auto [option, reader] : kReaders)
      if (argument == option)
        chosenReader = reader;
  require(chosenReader, "give --reader=NAME");
  std::atexit([] { std::printf("%zu taken, %zu refused\n", taken, refused); });
  return 0;
}

extern "C" size_t LLVMFuzzerMutate(char *data, size_t size, size_t maxSize);

extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  if (size == 0 || seed % 3 == 0)
    return LLVMFuzzerMutate(data, size, maxSize);
  std::string text(data, size);
  if (chosenReader == fuzzLibrary)
    replaceField(text, seed / 3);
  else
    replaceWord(text, seed / 3);
  return text.copy(data, maxSize);
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  try {
    chosenReader({data, size});
    ++taken;
    return 0;
  } catch (const Error &) {
    ++refused;
    // Keeps it out of the corpus. A reader stops at the first fault, so few
    // mutations of such an input would get any further.
    return -1;
  }
}

// NOLINTEND(readability-identifier-naming)
