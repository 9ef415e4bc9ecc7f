//===- FunctionInfo.cpp - The contents of ingle.function_info -------------===//

#include "ingle/Dialect/Ingle/IR/FunctionInfo.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Runtime/ABI.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace ingle;

//===----------------------------------------------------------------------===//
// Types and sizes
//===----------------------------------------------------------------------===//

static std::optional<int64_t> getBytes(ArrayRef<int64_t> shape,
                                       int64_t elementBytes) {
  // An empty axis does not excuse the others, whose strides must fit too.
  int64_t bytes = elementBytes;
  for (int64_t size : shape)
    if (size < 0 ||
        llvm::MulOverflow(bytes, std::max<int64_t>(size, 1), bytes) ||
        bytes > kMaxBufferBytes)
      return std::nullopt;
  return llvm::is_contained(shape, 0) ? 0 : bytes;
}

std::optional<int64_t> TensorInfo::getBytes() const {
  int64_t elementBytes = llvm::StringSwitch<int64_t>(dtype)
                             .Cases({"bool", "uint8", "int8"}, 1)
                             .Cases({"int16", "float16", "bfloat16"}, 2)
                             .Cases({"int32", "float32"}, 4)
                             .Cases({"int64", "float64", "complex64"}, 8)
                             .Case("complex128", 16)
                             .Default(0);
  SmallVector<int64_t> least = shape;
  llvm::replace(least, abi::kDynamicExtent, int64_t{0});
  return elementBytes ? ::getBytes(least, elementBytes) : std::nullopt;
}

std::optional<int64_t> ingle::getBufferBytes(ShapedType type) {
  Type element = type.getElementType();
  if (!element.isIntOrIndexOrFloat())
    return std::nullopt;
  unsigned bits = element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
  return getBytes(type.getShape(),
                  llvm::PowerOf2Ceil(llvm::divideCeil(bits, 8)));
}

StringRef ingle::getDTypeName(Type element, bool isUnsigned) {
  if (element.isInteger(1))
    return "bool";
  if (auto complex = dyn_cast<ComplexType>(element))
    return complex.getElementType().isF32()   ? "complex64"
           : complex.getElementType().isF64() ? "complex128"
                                              : "";
  if (isUnsigned || element.isUnsignedInteger())
    return element.isInteger(8) ? "uint8" : "";
  std::pair<bool, StringRef> names[] = {
      {element.isInteger(8), "int8"},   {element.isInteger(16), "int16"},
      {element.isInteger(32), "int32"}, {element.isInteger(64), "int64"},
      {element.isF16(), "float16"},     {element.isBF16(), "bfloat16"},
      {element.isF32(), "float32"},     {element.isF64(), "float64"}};
  for (auto [matches, name] : names)
    if (matches)
      return name;
  return "";
}

//===----------------------------------------------------------------------===//
// The attribute
//===----------------------------------------------------------------------===//

StringRef FunctionInfo::getRole() const {
  if (isPrepare)
    return "prepare";
  return isInitializer ? "initializer" : "method";
}

namespace {
/// Reads the fields of dictionaries, and remembers a key that was bad.
struct FieldReader {
  template <typename AttrT>
  AttrT read(Attribute parent, StringRef key) {
    auto fields = dyn_cast<DictionaryAttr>(parent);
    AttrT value = fields ? fields.getAs<AttrT>(key) : AttrT();
    require(value != nullptr, key);
    return value;
  }

  std::string readString(Attribute parent, StringRef key) {
    auto text = read<StringAttr>(parent, key);
    return text ? text.str() : "";
  }

  std::vector<TensorInfo> readTensors(Attribute parent, StringRef key) {
    auto list = read<ArrayAttr>(parent, key);
    if (!list)
      return {};
    std::vector<TensorInfo> tensors;
    for (Attribute fields : list) {
      TensorInfo &tensor = tensors.emplace_back();
      tensor.name = readString(fields, "name");
      tensor.dtype = readString(fields, "dtype");
      if (auto shape = read<DenseI64ArrayAttr>(fields, "shape"))
        llvm::append_range(tensor.shape, shape.asArrayRef());
      require(tensor.getBytes().has_value(), key);
      if (auto entry = dyn_cast<DictionaryAttr>(fields))
        if (auto input = entry.getAs<IntegerAttr>("writes_back"))
          tensor.writesBack = input.getValue().getLimitedValue(INT64_MAX);
    }
    return tensors;
  }

  FunctionInfo readFunction(DictionaryAttr fields) {
    FunctionInfo info;
    info.name = readString(fields, "name");
    std::string role = readString(fields, "role");
    info.isPrepare = role == "prepare";
    info.isInitializer = role == "initializer";
    require(role == info.getRole(), "role");
    info.target = readString(fields, "target");
    info.inputs = readTensors(fields, "inputs");
    info.weights = readTensors(fields, "weights");
    info.outputs = readTensors(fields, "outputs");
    if (fields.contains("states"))
      info.state = readTensors(fields, "states");
    if (auto bytes = read<IntegerAttr>(fields, "workspace_bytes"))
      info.workspaceBytes = bytes.getValue().getLimitedValue(INT64_MAX);
    if (fields.contains("metadata"))
      info.metadata = readString(fields, "metadata");
    if (info.isPrepare)
      info.fingerprint = readString(fields, "fingerprint");
    return info;
  }

  void require(bool condition, StringRef key) {
    if (!condition && badKey.empty())
      badKey = key;
  }

  StringRef badKey;
};
} // namespace

FailureOr<std::vector<FunctionInfo>> ingle::getFunctionInfo(ModuleOp module) {
  auto refuse = [&](const Twine &problem) -> LogicalResult {
    InFlightDiagnostic diag = emitError(module.getLoc())
                              << kFunctionInfoAttr << " " << problem;
    diag.attachNote() << "remove it, and --ingle-describe-functions writes it";
    return diag;
  };
  auto list = module->getAttrOfType<ArrayAttr>(kFunctionInfoAttr);
  if (!list || list.empty())
    return refuse("describes no function");

  FieldReader reader;
  std::vector<FunctionInfo> functions;
  for (auto fields : list.getAsRange<DictionaryAttr>())
    functions.push_back(reader.readFunction(fields));
  if (!reader.badKey.empty())
    return refuse("has a missing or malformed '" + reader.badKey + "'");
  return functions;
}

static void addTensors(Builder &builder, NamedAttrList &fields, StringRef kind,
                       ArrayRef<TensorInfo> tensors) {
  SmallVector<Attribute> list;
  uint64_t bytes = 0;
  for (const TensorInfo &tensor : tensors) {
    NamedAttrList entry;
    entry.set("name", builder.getStringAttr(tensor.name));
    entry.set("dtype", builder.getStringAttr(tensor.dtype));
    entry.set("shape", builder.getDenseI64ArrayAttr(tensor.shape));
    if (tensor.writesBack)
      entry.set("writes_back", builder.getI64IntegerAttr(*tensor.writesBack));
    list.push_back(entry.getDictionary(builder.getContext()));
    bytes = std::min<uint64_t>(bytes + *tensor.getBytes(), INT64_MAX);
  }
  fields.set((kind + "s").str(), builder.getArrayAttr(list));
  fields.set((kind + "_bytes").str(), builder.getI64IntegerAttr(bytes));
}

void ingle::setFunctionInfo(ModuleOp module, ArrayRef<FunctionInfo> functions) {
  Builder builder(module.getContext());
  SmallVector<Attribute> list;
  for (const FunctionInfo &info : functions) {
    NamedAttrList fields;
    fields.set("name", builder.getStringAttr(info.name));
    fields.set("role", builder.getStringAttr(info.getRole()));
    fields.set("target", builder.getStringAttr(info.target));
    addTensors(builder, fields, "input", info.inputs);
    addTensors(builder, fields, "weight", info.weights);
    addTensors(builder, fields, "output", info.outputs);
    addTensors(builder, fields, "state", info.state);
    if (info.state.empty())
      fields.erase("states");
    fields.set("workspace_bytes",
               builder.getI64IntegerAttr(info.workspaceBytes));
    if (!info.metadata.empty())
      fields.set("metadata", builder.getStringAttr(info.metadata));
    if (info.isPrepare)
      fields.set("fingerprint", builder.getStringAttr(info.fingerprint));
    list.push_back(fields.getDictionary(module.getContext()));
  }
  module->setAttr(kFunctionInfoAttr, builder.getArrayAttr(list));
}

ArrayRef<TensorInfo> ingle::getState(ArrayRef<FunctionInfo> functions) {
  for (const FunctionInfo &info : functions)
    if (info.isInitializer)
      return info.state;
  return {};
}
