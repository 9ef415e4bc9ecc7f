//===- CHeader.cpp - The typed C interface of a model ---------------------===//

#include "CHeader.h"

#include "ingle/Runtime/ABI.h"
#include "ingle/Runtime/Formats/FileKind.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace ingle;

static bool isWordCharacter(char c) { return llvm::isAlnum(c) || c == '_'; }

bool ingle::isModelName(StringRef name) {
  return !name.empty() && name.size() <= kMaxModelName &&
         llvm::isAlpha(name.front()) && llvm::all_of(name, isWordCharacter);
}

static std::string getCType(StringRef dtype) {
  return llvm::StringSwitch<std::string>(dtype)
      .Case("bool", "bool")
      .Case("float32", "float")
      .Case("float64", "double")
      .Case("complex64", "float _Complex")
      .Case("complex128", "double _Complex")
      .Cases({"float16", "bfloat16"}, "uint16_t")
      .Default((dtype + "_t").str());
}

namespace {
/// Makes distinct C identifiers of any text. No other text of the user's enters
/// the header.
class Identifiers {
public:
  std::string make(StringRef prefix, StringRef text, size_t position) {
    // C++ reserves names with two underscores in a row.
    std::string word;
    for (char c : text.take_front(kMaxModelName))
      if (llvm::isAlnum(c))
        word += c;
      else if (!word.empty() && word.back() != '_')
        word += '_';
    word = StringRef(word).rtrim('_').str();
    std::string base =
        (prefix + "_" + (word.empty() ? std::to_string(position) : word)).str();
    // Macros are in capitals, so case does not tell names apart.
    std::string name = base;
    unsigned &copies = counts[StringRef(base).upper()];
    while (!taken.insert(StringRef(name).upper()).second)
      name = base + "_" + std::to_string(++copies + 1);
    return name;
  }

private:
  llvm::StringSet<> taken;
  llvm::StringMap<unsigned> counts;
};

/// Writes the function that calls one method.
class MethodWriter {
public:
  MethodWriter(std::string function, const FunctionInfo &info,
               Identifiers &macros)
      : function(std::move(function)), macros(macros) {
    llvm::DenseSet<int64_t> written;
    for (const TensorInfo &output : info.outputs)
      if (output.writesBack)
        written.insert(*output.writesBack);
    for (auto [index, input] : llvm::enumerate(info.inputs))
      addInput(input, written.contains(index));
    for (const TensorInfo &output : info.outputs)
      if (!output.writesBack)
        addOutput(output);
  }

  void write(raw_ostream &out, StringRef model, size_t index) const {
    out << "\n"
        << counts << (counts.empty() ? "" : "\n") << comments
        << "static inline IngleError *" << function << "(\n    "
        << llvm::join(parameters, ",\n    ") << ") {\n";
    auto list = [&](StringRef type, StringRef name,
                    ArrayRef<std::string> values) -> StringRef {
      if (values.empty())
        return "NULL";
      out << "  " << type << name << "[] = {" << llvm::join(values, ", ")
          << "};\n";
      return name;
    };
    SmallVector<StringRef> lists = {list("const void *", "inputs", inputs),
                                    list("const int64_t ", "extents", extents),
                                    list("void *", "outputs", outputs)};
    out << "  return ingleInstanceRunLinked(\n      instance, &" << model
        << "_linked, " << model.upper() << "_SIGNATURE, " << index
        << ",\n      " << llvm::join(lists, ", ") << ");\n}\n";
  }

private:
  static bool varies(const TensorInfo &tensor) {
    return llvm::is_contained(tensor.shape, abi::kDynamicExtent);
  }

  void addInput(const TensorInfo &tensor, bool isWritten) {
    std::string name =
        inputs.emplace_back(names.make("in", tensor.name, inputs.size()));
    parameters.push_back((isWritten ? "" : "const ") + getCType(tensor.dtype) +
                         " *" + name);
    SmallVector<std::string> shape;
    for (auto [axis, extent] : llvm::enumerate(tensor.shape)) {
      if (extent != abi::kDynamicExtent) {
        shape.push_back(std::to_string(extent));
        continue;
      }
      shape.push_back(names.make(name, "size" + std::to_string(axis), axis));
      extents.push_back(shape.back());
      parameters.push_back("int64_t " + shape.back());
    }
    describe(name, tensor, shape, isWritten ? ", which the call changes" : "");
  }

  void addOutput(const TensorInfo &tensor) {
    std::string name = names.make("out", tensor.name, outputs.size());
    SmallVector<std::string> shape;
    for (int64_t extent : tensor.shape)
      shape.push_back(extent == abi::kDynamicExtent ? "?"
                                                    : std::to_string(extent));
    outputs.push_back("(void *)" + name);
    parameters.push_back((varies(tensor) ? "DLManagedTensor **"
                                         : getCType(tensor.dtype) + " *") +
                         name);
    describe(name, tensor, shape,
             varies(tensor) ? ", which its deleter frees" : "");
  }

  void describe(StringRef name, const TensorInfo &tensor,
                ArrayRef<std::string> shape, StringRef remark) {
    comments += llvm::formatv("/// {0}: {1}[{2}]{3}\n", name, tensor.dtype,
                              llvm::join(shape, ", "), remark);
    if (!varies(tensor))
      counts += llvm::formatv(
          "#define {0} {1}\n",
          StringRef(macros.make(function + "_" + name.str(), "count", 0))
              .upper(),
          llvm::product_of(tensor.shape));
  }

  std::string function;
  Identifiers &macros;
  Identifiers names;
  SmallVector<std::string> parameters = {"IngleInstance *instance"};
  SmallVector<std::string> inputs, extents, outputs;
  std::string counts, comments;
};
} // namespace

static constexpr const char *kHeaderText =
    R"(// The model in lib{0}{4} Tensors are dense and
// row-major. Link with -l{0} -lingle-runtime -lm.

#ifndef {1}_INGLE_H
#define {1}_INGLE_H

#include <ingle-c/Linked.h>

#ifdef __cplusplus
extern "C" {{
#endif

extern const IngleLinkedModel {0}_linked;

/// Stands for the types below, so that a call through a stale header fails.
#define {1}_SIGNATURE UINT64_C({2:x16})

/// `folder` holds the model's weights.safetensors. `options` may be NULL.
static inline IngleError *{0}_load(
    const char *folder,
    const IngleLoadOptions *options,
    IngleProgram **program) {{
  return ingleProgramLoadLinked(&{0}_linked, folder, options, program);
}
{3}
#ifdef __cplusplus
} // extern "C"
#endif

#endif // {1}_INGLE_H
)";

CHeader ingle::makeCHeader(StringRef name, ArrayRef<FunctionInfo> functions) {
  Identifiers globals;
  for (StringRef own : {"linked", "load", "signature", "ingle_h"})
    globals.make(name, own, 0);
  std::string methods;
  llvm::raw_string_ostream out(methods);
  size_t index = 0;
  for (const FunctionInfo &info : functions) {
    if (info.isPrepare || info.isInitializer)
      continue;
    MethodWriter(globals.make(name, info.name, index), info, globals)
        .write(out, name, index);
    ++index;
  }
  uint64_t signature = llvm::xxh3_64bits(methods);
  return {llvm::formatv(kHeaderText, name, name.upper(), signature, methods,
                        StringRef(runtime::kHeaderMark)),
          (name + "_linked").str(), signature};
}
