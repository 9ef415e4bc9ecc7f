//===- Checkpoint.cpp - The files of a checkpoint -------------------------===//

#include "Checkpoint.h"

#include "Json.h"
#include "StateFile.h"
#include "WeightsFormat.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>

using namespace ingle::runtime;
namespace fs = std::filesystem;

static bool isPickle(const fs::path &path) {
  static const std::set<fs::path> extensions = {".bin", ".ckpt", ".pt", ".pth"};
  return extensions.contains(path.extension());
}

static bool isJson(const fs::path &path) {
  return std::ranges::equal(path.extension().string(),
                            std::string_view(".json"), {},
                            [](unsigned char c) { return std::tolower(c); });
}

static std::string explainPickle(const fs::path &path) {
  return path.string() + ": only safetensors can be read; convert the file " +
         "with safetensors.torch.save_file, or in Python give " +
         "weights=torch.load(path, mmap=True)";
}

Checkpoint::Checkpoint(const std::string &path) {
  checkPath(path);
  std::error_code ignored;
  if (fs::is_directory(path, ignored))
    addFolder(path);
  else if (isJson(path))
    addIndex(path);
  else
    addFile(path);
}

void Checkpoint::checkUnchanged() const {
  for (const SafetensorsFile &each : files)
    each.file.checkUnchanged();
}

const SafetensorsFile &Checkpoint::open(const std::string &path) {
  try {
    files.emplace_back(path);
  } catch (const Error &) {
    if (std::error_code ignored; isPickle(path) && fs::exists(path, ignored))
      throw Error(explainPickle(path));
    throw;
  }
  if (files.back().metadata.contains(kFormatKey))
    throw Error(path + ": holds weights that Ingle has packed; give a " +
                "checkpoint of the original ones");
  if (files.back().metadata.contains(kStateVersionKey))
    files.back().useChecksums(kEditedStateAdvice);
  return files.back();
}

void Checkpoint::addFile(const std::string &path) {
  const SafetensorsFile &shard = open(path);
  for (const auto &[name, tensor] : shard.tensors)
    byName.emplace(name, FileTensor{&shard.file, &tensor});
}

void Checkpoint::addIndex(const std::string &path) {
  MappedFile index(path);
  if (index.bytes().size() > kMaxJsonBytes)
    throw Error(path + ": not an index of shards: it is longer than the limit "
                       "of 100 MB");
  std::string text = index.readText(index.bytes());
  Metadata places =
      readJson(text, path + ": not an index of shards", [](const Json &json) {
        return json.at("weight_map").get<Metadata>();
      });
  std::map<std::string, const SafetensorsFile *> shards;
  for (const auto &[name, fileName] : places) {
    const SafetensorsFile *&shard = shards[fileName];
    if (!shard)
      shard = withContext(
          path, [&] { return &open(fs::path(path).parent_path() / fileName); });
    // One that its shard lacks is listed later, with all else that is missing.
    if (auto found = shard->tensors.find(name); found != shard->tensors.end())
      byName.emplace(name, FileTensor{&shard->file, &found->second});
  }
}

void Checkpoint::addFolder(const std::string &path) {
  std::error_code error;
  std::set<fs::path> indices, shards, pickles;
  for (const fs::path &file : fs::directory_iterator(path, error)) {
    // Archives from macOS have a "._" file beside each real one.
    if (file.filename().string().starts_with('.'))
      continue;
    if (file.string().ends_with(".safetensors.index.json"))
      indices.insert(file);
    else if (file.extension() == ".safetensors")
      shards.insert(file);
    else if (isPickle(file))
      pickles.insert(file);
  }
  if (error)
    throw Error(path + ": cannot read: " + error.message());

  // The usual names come first, as in transformers.
  if (fs::path file = fs::path(path) / "model.safetensors";
      shards.contains(file))
    return addFile(file);
  if (fs::path file = fs::path(path) / "model.safetensors.index.json";
      indices.contains(file))
    return addIndex(file);
  if (indices.size() == 1)
    return addIndex(*indices.begin());
  if (shards.empty())
    throw Error(pickles.empty() ? path + ": the folder has no safetensors file"
                                : explainPickle(*pickles.begin()));
  for (const fs::path &file : shards)
    addFile(file);
}
