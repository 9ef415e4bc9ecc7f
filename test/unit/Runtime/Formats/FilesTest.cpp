//===- FilesTest.cpp - Packing, loading and saving ------------------------===//

#include "SavedModel.h"
#include "Weights/PackedWeights.h"

#include <csignal>
#include <elf.h>
#include <sys/resource.h>

using namespace ingle::runtime;
using testing::AllOf;
using testing::HasSubstr;
using testing::Optional;
using testing::StartsWith;
namespace fs = std::filesystem;

using Loading = SavedModel;
using Packing = SavedModel;
using Saving = SavedModel;

static auto namesFile(const std::string &path, const std::string &cause) {
  return AllOf(StartsWith(path + ": "), HasSubstr(cause));
}

/// Runs `body` as if the disk were full once a file has `bytes`.
static void withFileSizeLimit(rlim_t bytes, const std::function<void()> &body) {
  rlimit old;
  getrlimit(RLIMIT_FSIZE, &old);
  rlimit limit{bytes, old.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &limit);
  body();
  setrlimit(RLIMIT_FSIZE, &old);
}

TEST_F(Loading, MapsAlignedWeights) {
  auto program = load();
  EXPECT_EQ(forward(program), y);
  for (auto weight :
       program->weights().getParts(program->description().methods[0]))
    EXPECT_EQ(reinterpret_cast<uintptr_t>(weight.data()) % 64, 0);
}

TEST_F(Loading, NamesWhatIsMissing) {
  EXPECT_THAT(getError([&] { Program program(library); }),
              namesFile(library, "a saved model is a folder"));
  EXPECT_THAT(getError([&] { Program program(folder + '\0' + "x"); }),
              HasSubstr("null byte"));
  fs::remove(weights);
  EXPECT_THAT(getLoadError(), namesFile(weights, "No such file"));
  fs::create_directory(weights);
  EXPECT_THAT(getLoadError(), namesFile(weights, "not a regular file"));
  fs::remove(library);
  EXPECT_THAT(getLoadError(), namesFile(library, "No such file"));
}

TEST_F(Loading, RefusesTruncatedFiles) {
  for (const std::string &path : {library, weights}) {
    std::string whole = readFile(path);
    size_t step = whole.size() / 60 + 1;
    for (size_t size = 0; size < whole.size(); size += step) {
      writeFile(path, whole.substr(0, size));
      ASSERT_THAT(getLoadError(), namesFile(path, "truncated")) << size;
    }
    writeFile(path, whole);
  }
}

TEST_F(Loading, RefusesOtherLibraries) {
  std::string good = readFile(library);
  std::string forArm = good, forRiscV = good, relocatable = good;
  forArm[18] = char(EM_AARCH64);
  forRiscV[18] = char(EM_RISCV);
  relocatable[16] = 1;
  std::pair<std::string, std::string> cases[] = {
      {"version https://git-lfs", "not a shared library"},
      {forArm, "its code is not for x86-64, as it claims"},
      {forRiscV, "not a library for x86-64 or AArch64"},
      {relocatable, "cannot load: "},
      {readFile(FOREIGN_LIBRARY), "it has no ingle_library"},
      {readFile(NEWER_LIBRARY), "has ABI version 99, but this runtime reads"}};
  for (const auto &[bytes, cause] : cases) {
    writeFile(library, bytes);
    EXPECT_THAT(getLoadError(), namesFile(library, cause));
  }
}

TEST_F(Loading, ReadsALibraryOfAnotherArchitecture) {
  auto writeForArm = [&](const char *path) {
    std::string bytes = readFile(path);
    bytes[18] = char(EM_AARCH64);
    writeFile(library, bytes);
    return bytes;
  };
  writeForArm(FOREIGN_LIBRARY);
  EXPECT_THAT(getLoadError(), namesFile(library, "it has no ingle_library"));
  writeForArm(NEWER_LIBRARY);
  EXPECT_THAT(getLoadError(), namesFile(library, "has ABI version 99"));
  std::string bytes = writeForArm(MODEL_LIBRARY);
  EXPECT_EQ(describeModel(folder).methods.at(0).name, "forward");

  // With no relocations, nothing says where the description is.
  const auto *header = reinterpret_cast<Elf64_Ehdr *>(bytes.data());
  for (Elf64_Shdr &section :
       std::span(reinterpret_cast<Elf64_Shdr *>(&bytes[header->e_shoff]),
                 header->e_shnum))
    if (section.sh_type == SHT_RELA)
      section.sh_size = 0;
  writeFile(library, bytes);
  EXPECT_THAT(getLoadError(), namesFile(library, "is damaged"));
}

TEST_F(Loading, RefusesMalformedDescriptions) {
  std::string good = readFile(library);
  std::string ones = "[1";
  for (int axis = 0; axis < 64; ++axis)
    ones += ",1";
  std::array<std::string, 3> cases[] = {
      {"]}", "]", "parse error"},
      {"fingerprint", "thumbprint", "key 'fingerprint' not found"},
      {"float32", "float31", "unknown dtype 'float31'"},
      {"[2, 3]", "[2, -3]", "a size is not an integer"},
      {"[2, 3]", "[2, 3.5]", "a size is not an integer"},
      {"[2, 3]", "[4294967296, 4294967296]", "is too large"},
      {"[2, 3]", ones + "]", "65 dimensions, and the limit is 64"},
      {R"("method")", R"("other")", "unknown role 'other'"},
      {R"("method")", R"("prepare")", "there can be one 'prepare'"},
      {"x86-64", "x86-64-v9", "a target that this runtime does not know"}};
  for (const auto &[from, to, cause] : cases) {
    writeFile(library, good);
    editDescription(from, to);
    EXPECT_THAT(getLoadError(), namesFile(library, cause));
  }
}

TEST_F(Loading, RefusesOtherWeights) {
  // Checksums would find most of these edits first.
  std::string good =
      replaced(readFile(weights), "ingle.checksums", "other.checksums");
  good = replaced(good, "ingle.header_checksum", "other.header_checksum");
  std::array<std::string, 3> cases[] = {
      {"f00d", "beef", "was packed for another library"},
      {"ingle.format", "other.format", "holds no weights that Ingle packed"},
      {R"(format":"1")", R"(format":"2")", "has format version 2"},
      {"doubled", "tripled", "'doubled' is missing, expected float32[3]"},
      {"[2,3]", "[3,2]", "'copied' is float32[3, 2], expected float32[2, 3]"},
      {"F32", "I32", "'copied' is int32[2, 3]"},
      {"F32", "U32", "'copied' is 'U32'[2, 3]"},
      {"[2,3]", "[2,4]", "24 bytes cannot be float32[2, 4]"},
      {"[64,88]", "[88,64]", "ends before it begins"},
      {"[64,88]", "[65,89]", "' overlap"},
      {"{\"__", "[\"__", "not valid safetensors"},
      {good.substr(0, 8), "PK\3\4zzzz", "not a safetensors file"}};
  for (const auto &[from, to, cause] : cases) {
    writeFile(weights, replaced(good, from, to));
    EXPECT_THAT(getLoadError(), namesFile(weights, cause));
  }
}

TEST_F(Loading, RefusesMisalignedWeights) {
  std::string good = readFile(weights);
  uint64_t size = 0;
  std::memcpy(&size, good.data(), sizeof(size));
  writeFile(weights,
            makeSafetensors(good.substr(8, size) + " ", good.substr(8 + size)));
  EXPECT_THAT(getLoadError(), namesFile(weights, "is not aligned"));
}

TEST_F(Loading, RefusesHalfOfASaveOverAModelWithTheSamePrepare) {
  std::string packed = readFile(weights);
  editDescription("forward", "onward");
  writeFile(weights, packed);
  EXPECT_THAT(getLoadError(), namesFile(weights, "packed for another library"));

  // Another build of `prepare` may pack them, as for a target above the host.
  request.preparePath = source;
  ASSERT_EQ(prepareWeights(request), std::nullopt);
  EXPECT_EQ(forward(load()), y);
}

TEST_F(Loading, SurvivesADeeplyNestedHeader) {
  std::string nest = std::string(200000, '[') + std::string(200000, ']');
  writeFile(weights, makeSafetensors("{\"copied\":" + nest + "}", ""));
  EXPECT_THAT(getLoadError(), namesFile(weights, "not valid safetensors"));
}

TEST_F(Loading, SeesALibraryThatWasOverwrittenInPlace) {
  auto before = load();
  editDescription("forward", "onward");
  EXPECT_EQ(load()->description().methods[0].name, "onward");
  writeFile(library + ".kept", readFile(library));
  writeFile(library, "");
  EXPECT_EQ(forward(before), y);
  fs::rename(library + ".kept", library);
  before.reset();
  EXPECT_EQ(load()->description().methods[0].name, "onward");
}

TEST_F(Loading, NoticesWeightsThatWereOverwrittenInPlace) {
  auto program = load();
  writeFile(weights, "");
  EXPECT_THAT(getError([&] { forward(program); }),
              HasSubstr(weights + ": changed while in use"));
  EXPECT_THAT(getError([&] { program->save(folder + "/copy"); }),
              namesFile(weights, "changed while in use"));
}

TEST_F(Loading, FindsMethods) {
  EXPECT_EQ(load()->findMethod("echo"), 1);
  EXPECT_EQ(load()->findDefaultMethod(), 0);
  editDescription("forward", "onward");
  EXPECT_EQ(getError([&] { load()->findDefaultMethod(); }),
            "the model has no method 'forward'; it has 'onward', 'echo', "
            "'misbehave', 'survey'");
}

TEST_F(Loading, LeaksNoDescriptorsOrThreads) {
  auto count = [](const char *path) {
    return std::distance(fs::directory_iterator(path), {});
  };
  auto descriptors = count("/proc/self/fd"), threads = count("/proc/self/task");
  for (int round = 0; round < 10; ++round) {
    Instance instance(load(), 2);
    ASSERT_EQ(forward(instance), y);
  }
  EXPECT_EQ(count("/proc/self/fd"), descriptors);
  // The kernel may list the last thread for a moment after it was joined.
  EXPECT_LE(count("/proc/self/task"), threads + 2);
}

TEST_F(Packing, ReadsAMisalignedFileBeforeMemory) {
  float other[] = {0, 0, 0};
  request.originals.checkpoint = folder + "/original.safetensors";
  writeFile(request.originals.checkpoint,
            makeSafetensors(R"({
    "unused": {"dtype": "F8_E4M3", "shape": [1], "data_offsets": [0, 1]},
    "scale": {"dtype": "F32", "shape": [3], "data_offsets": [1, 13]}})",
                            "?" + std::string(reinterpret_cast<char *>(other),
                                              sizeof(other))));
  ASSERT_EQ(prepareWeights(request), std::nullopt);
  EXPECT_THAT(forward(load()), testing::ElementsAreArray(bias));
}

TEST_F(Packing, NoticesACheckpointThatIsOverwritten) {
  std::string path = request.originals.checkpoint = folder + "/original";
  writeFile(path, makeSafetensors(R"({
    "scale": {"dtype": "F32", "shape": [3], "data_offsets": [0, 12]},
    "bias": {"dtype": "F32", "shape": [2, 3], "data_offsets": [12, 36]}})",
                                  std::string(36, 0)));
  request.progress = [&](uint64_t, uint64_t) { writeFile(path, ""); };
  EXPECT_THAT(prepareWeights(request),
              Optional(HasSubstr(path + ": changed while in use")));
  EXPECT_EQ(forward(load()), y);
}

TEST_F(Packing, ListsEveryWeightThatDoesNotFit) {
  request.originals.own = {{"scale", "float64", {3}, scale}};
  EXPECT_EQ(prepareWeights(request),
            "the weights do not fit the model:\n"
            "  'scale' is float64[3], expected float32[3]\n"
            "  'bias' is missing, expected float32[2, 3]");
  request.originals.checkpoint = weights;
  EXPECT_THAT(prepareWeights(request),
              Optional(namesFile(weights, "weights that Ingle has packed")));
}

TEST_F(Packing, CopiesTheWeightsThatNoPrepareGives) {
  editDescription(R"("role": "prepare")", R"("role": "method")");
  request.originals.own.push_back({"doubled", "float32", {3}, bias});
  request.originals.own.push_back({"copied", "float32", {2, 3}, x});
  ASSERT_EQ(prepareWeights(request), std::nullopt);
  EXPECT_THAT(forward(load()), testing::ElementsAre(1, 4, 9, 4, 10, 18));
}

TEST_F(Packing, KeepsNamesApart) {
  editDescription("nothing", "__padding__.1");
  ASSERT_EQ(prepareWeights(request), std::nullopt);
  EXPECT_THAT(readFile(weights), HasSubstr("\"__padding__.1_\""));
  editDescription("__padding__.1", "__metadata__");
  EXPECT_THAT(prepareWeights(request),
              Optional(namesFile(weights, "'__metadata__' is already taken")));
}

TEST_F(Packing, LeavesTheOldFileWhenItFails) {
  editDescription("\"int8\", \"shape\": [0]", "\"int8\", \"shape\": [1]");
  scale[0] = 7;
  EXPECT_THAT(prepareWeights(request),
              Optional(StartsWith("while packing the weights: ")));
  EXPECT_EQ(forward(load()), y);
  EXPECT_EQ(countFiles(), 2);
}

TEST_F(Saving, OutlivesTheFolder) {
  auto program = load();
  fs::remove_all(folder);
  program->save(folder + "/a/b");
  EXPECT_EQ(forward(std::make_shared<Program>(folder + "/a/b")), y);
}

TEST_F(Saving, ReplacesAnotherModelOrItself) {
  auto first = load();
  scale[0] = 0;
  ASSERT_EQ(prepareWeights(request), std::nullopt);
  auto second = load();
  first->save(folder);
  load()->save(folder);
  EXPECT_EQ(forward(load()), y);
  EXPECT_EQ(forward(second)[0], 0);
  EXPECT_EQ(countFiles(), 2);
}

TEST_F(Saving, LeavesTheOldModelWhenTheDiskIsFull) {
  auto program = load();
  std::string error;
  withFileSizeLimit(100,
                    [&] { error = getError([&] { program->save(folder); }); });
  EXPECT_THAT(error, namesFile(library, "cannot write"));
  EXPECT_EQ(forward(load()), y);
  EXPECT_EQ(countFiles(), 2);
}

TEST_F(Saving, NamesWhatIsInTheWay) {
  EXPECT_THAT(getError([&] { load()->save(library); }),
              namesFile(library, "cannot create the folder"));
  fs::create_directories(folder + "/copy/weights.safetensors");
  EXPECT_THAT(getError([&] { load()->save(folder + "/copy"); }),
              namesFile(folder + "/copy/weights.safetensors", "not a regular"));
  EXPECT_FALSE(fs::exists(folder + "/copy/model.so"));
}
