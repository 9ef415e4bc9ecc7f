//===- DescribeFunctions.cpp - The signatures of public functions ---------===//

#include "ingle/Backend/Target.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/ComplexPairs.h"
#include "ingle/Dialect/Ingle/IR/FunctionInfo.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/Lazy/IR/LazyOps.h"
#include "ingle/Dialect/TE/Analysis/Buffers.h"
#include "ingle/Program/Passes.h"
#include "ingle/Runtime/ABI.h"
#include "ingle/Support/Walks.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/JSON.h"

#include <map>

namespace ingle {
#define GEN_PASS_DEF_DESCRIBEFUNCTIONS
#include "ingle/Program/Passes.h.inc"
} // namespace ingle

using namespace mlir;
using namespace ingle;

static std::string showType(const TensorInfo &tensor) {
  std::string text = tensor.dtype + "[";
  llvm::raw_string_ostream stream(text);
  llvm::interleaveComma(tensor.shape, stream);
  return text + "]";
}

/// Reports state that does not get one first value, of the type that it has.
static LogicalResult verifyState(ArrayRef<FunctionInfo> functions,
                                 const SymbolTable &symbols) {
  llvm::StringMap<const TensorInfo *> initialized;
  for (const TensorInfo &tensor : getState(functions))
    initialized[tensor.name] = &tensor;
  bool ok = true, hasInitializer = false;
  for (const FunctionInfo &info : functions) {
    auto refuse = [&] {
      ok = false;
      return emitError(symbols.lookup(info.name)->getLoc())
             << "cannot compile '" << info.name << "': ";
    };
    if (info.isInitializer && std::exchange(hasInitializer, true))
      return refuse() << "only one function may initialize state";
    for (const TensorInfo &tensor : info.state) {
      const TensorInfo *first = initialized.lookup(tensor.name);
      if (!first)
        (refuse() << "state '" << tensor.name << "' has no first value")
                .attachNote()
            << "return one from the function marked " << kInitializerAttr;
      else if (!tensor.hasTypeOf(*first))
        refuse() << "state '" << tensor.name << "' is " << showType(tensor)
                 << " here, but starts as " << showType(*first);
    }
  }
  return success(ok);
}

/// Hashes `prepare` and all that it calls, without locations.
static std::string getFingerprint(func::FuncOp prepare,
                                  const SymbolTable &symbols) {
  llvm::BLAKE3 hash;
  SetVector<Operation *> functions;
  functions.insert(prepare);
  for (size_t i = 0; i < functions.size(); ++i) {
    hash.update(printForHash(functions[i]));
    functions[i]->walk([&](func::CallOp call) {
      functions.insert(symbols.lookup(call.getCallee()));
    });
  }
  return llvm::toHex(hash.final<16>(), /*LowerCase=*/true);
}

namespace {
/// Describes one public function, and reports all that a library cannot take.
class Describer {
public:
  Describer(func::FuncOp function, const SymbolTable &symbols)
      : function(function), symbols(symbols) {}

  FailureOr<FunctionInfo> describe() {
    FailureOr<Target> target = getTarget(function);
    if (failed(target))
      return failure();
    info.name = function.getName();
    info.isPrepare = function->hasAttr(kPrepareAttr);
    info.isInitializer = function->hasAttr(kInitializerAttr);
    info.target = target->name;
    if (auto metadata = function->getAttrOfType<StringAttr>(kMetadataAttr))
      info.metadata = metadata.str();
    if (!llvm::json::isUTF8(info.name))
      refuse() << "its name is not UTF-8";

    describeArguments();
    describeResults();
    describeRequests();
    llvm::SmallDenseSet<int64_t> writtenBack;
    for (const TensorInfo &output : info.outputs)
      if (output.writesBack && !writtenBack.insert(*output.writesBack).second)
        refuse() << kWritesBackAttr << " of output '" << output.name
                 << "' names an input that another output writes back to";
    if (info.isPrepare && !info.inputs.empty())
      refuse() << "it prepares weights, so it cannot take inputs";
    if (info.isPrepare && (info.isInitializer || !info.state.empty()))
      refuse() << "it prepares weights, so it cannot use state";
    if (info.isInitializer && !(info.inputs.empty() && info.outputs.empty()))
      refuse() << "it initializes state, so it cannot have inputs or outputs";
    if (refused)
      return failure();
    return std::move(info);
  }

private:
  InFlightDiagnostic refuse() {
    refused = true;
    return emitError(function.getLoc())
           << "cannot compile '" << function.getName() << "': ";
  }

  TensorInfo describeTensor(StringRef kind, size_t index, Type type,
                            DictionaryAttr attrs) {
    auto name = attrs ? attrs.getAs<StringAttr>(kNameAttr) : StringAttr();
    TensorInfo tensor;
    tensor.name = name ? name.str() : (kind + Twine(index)).str();
    auto refuseTensor = [&] {
      return refuse() << kind << " '" << tensor.name << "' ";
    };
    bool isStored = kind == "weight" || kind == "state" ||
                    (kind == "output" && info.isPrepare);
    if (isStored && !llvm::json::isUTF8(tensor.name))
      refuseTensor() << "has a name that is not UTF-8, as safetensors needs";

    if (!isa<RankedTensorType, MemRefType>(type)) {
      (refuseTensor() << "is " << type << ", not a tensor of known rank")
              .attachNote()
          << "use a tensor; one of rank 0 holds a number";
      return tensor;
    }
    auto shaped = cast<ShapedType>(type);
    // The code must have a complex tensor as pairs, and nothing else as such.
    bool isComplex = attrs && attrs.contains(kComplexAttr);
    bool isMistyped = isComplex ? !getComplexType(type)
                                : isa<ComplexType>(shaped.getElementType());
    if (isComplex && !isMistyped)
      shaped = getComplexType(type);
    llvm::append_range(tensor.shape, shaped.getShape());
    llvm::replace(tensor.shape, ShapedType::kDynamic, abi::kDynamicExtent);
    Type element = shaped.getElementType();
    if (attrs && attrs.contains(kBoolAttr) && element.isInteger(8))
      element = IntegerType::get(type.getContext(), 1);
    tensor.dtype =
        getDTypeName(element, attrs && attrs.contains(kUnsignedAttr));
    if (tensor.dtype.empty() || isMistyped)
      (refuseTensor() << "has an unsupported dtype: " << type).attachNote()
          << "use bool, uint8, int8 to int64, float16, bfloat16, float32 or "
             "float64";
    else if (!shaped.hasStaticShape() && isStored)
      (refuseTensor() << "has a dynamic shape: " << type).attachNote()
          << "give it a fixed size, and use a part of it";
    else if (!tensor.getBytes())
      refuseTensor() << "is larger than the 128 TiB that a process can hold";
    return tensor;
  }

  /// `seen` has the names of the earlier arguments, or of the earlier results.
  void describeState(Type type, DictionaryAttr attrs, llvm::StringSet<> &seen) {
    TensorInfo tensor = describeTensor("state", 0, type, attrs);
    auto [place, isNew] =
        statePlaces.try_emplace(tensor.name, info.state.size());
    if (!seen.insert(tensor.name).second)
      refuse() << "it has state '" << tensor.name << "' twice";
    else if (isNew)
      info.state.push_back(std::move(tensor));
    else if (!tensor.hasTypeOf(info.state[place->second]))
      refuse() << "it changes state '" << tensor.name << "' from "
               << showType(info.state[place->second]) << " to "
               << showType(tensor);
  }

  void describeResults() {
    llvm::StringSet<> written;
    for (auto [index, type] : llvm::enumerate(function.getResultTypes())) {
      DictionaryAttr attrs = function.getResultAttrDict(index);
      if (function.getResultAttr(index, kStateAttr)) {
        describeState(type, attrs, written);
        continue;
      }
      info.outputs.push_back(describeOutput(info.outputs.size(), type, attrs));
    }
  }

  TensorInfo describeOutput(size_t index, Type type, DictionaryAttr attrs) {
    TensorInfo output = describeTensor("output", index, type, attrs);
    auto input = attrs ? attrs.getAs<IntegerAttr>(kWritesBackAttr) : nullptr;
    if (!input)
      return output;
    output.writesBack = input.getValue().getLimitedValue(info.inputs.size());
    if (*output.writesBack == info.inputs.size() ||
        !output.hasTypeOf(info.inputs[*output.writesBack]))
      refuse() << kWritesBackAttr << " of output '" << output.name
               << "' must be the index of an input that is "
               << showType(output);
    return output;
  }

  /// Without a sink, bufferization turns a result into an argument, which would
  /// pass for an input or a weight.
  bool mayBeBufferizedResult(unsigned index) {
    ArrayRef<Type> types = function.getArgumentTypes();
    return isa<MemRefType>(types[index]) && !function.isExternal() &&
           llvm::none_of(types, llvm::IsaPred<lazy::SinkType>) &&
           te::findWrites(function.getArgument(index), symbols) ==
               te::Written::ByKnownOp;
  }

  void describeArguments() {
    unsigned numInputs =
        getNumInputs(function, info.isPrepare ? 0 : function.getNumArguments());
    llvm::StringSet<> read;
    for (auto [index, type] : llvm::enumerate(function.getArgumentTypes())) {
      DictionaryAttr attrs = function.getArgAttrDict(index);
      if (isa<lazy::SourceType, lazy::SinkType>(type))
        continue;
      bool isState = function.getArgAttr(index, kStateAttr) != nullptr;
      if (isState && isa<TensorType>(type) &&
          (index >= numInputs || info.isInitializer))
        refuse() << "only a method takes state, and counts it in "
                 << kNumInputsAttr;
      else if (isState)
        describeState(type, attrs, read);
      else if (function.getArgAttr(index, kWorkspaceAttr))
        info.workspaceBytes =
            getBufferBytes(cast<ShapedType>(type)).value_or(0);
      else if (mayBeBufferizedResult(index))
        (refuse() << "it writes to argument " << index
                  << ", but a library gives its results to a sink")
                .attachNote()
            << "run --lazy-set-output before --convert-te-to-loops";
      else if (index < numInputs)
        info.inputs.push_back(describeTensor("input", index, type, attrs));
      else
        info.weights.push_back(
            describeTensor("weight", info.weights.size(), type, attrs));
    }
  }

  /// After the lazy passes, weights and outputs show only in the body.
  void describeRequests() {
    std::map<uint64_t, TensorInfo> weights, outputs;
    function.walk([&](lazy::GetOp get) {
      NamedAttrList attrs(get->getDiscardableAttrDictionary());
      attrs.set(kNameAttr, get.getNameAttr());
      weights[get.getIndex()] =
          describeTensor("weight", get.getIndex(), get.getType(),
                         attrs.getDictionary(function.getContext()));
    });
    function.walk([&](lazy::SetOp set) {
      outputs[set.getIndex()] =
          describeOutput(set.getIndex(), set.getValue().getType(),
                         set->getDiscardableAttrDictionary());
    });
    appendInOrder("weight", weights, info.weights);
    appendInOrder("output", outputs, info.outputs);
  }

  void appendInOrder(StringRef kind, std::map<uint64_t, TensorInfo> &requests,
                     std::vector<TensorInfo> &tensors) {
    for (auto &[index, tensor] : requests) {
      if (index != tensors.size()) {
        (refuse() << "it has " << kind << " " << index << " where " << kind
                  << " " << tensors.size() << " should come")
                .attachNote()
            << "run --ingle-describe-functions before the lazy passes";
        return;
      }
      tensors.push_back(std::move(tensor));
    }
  }

  func::FuncOp function;
  const SymbolTable &symbols;
  FunctionInfo info;
  llvm::StringMap<size_t> statePlaces;
  bool refused = false;
};

struct DescribeFunctionsPass
    : ingle::impl::DescribeFunctionsBase<DescribeFunctionsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (module->hasAttr(kFunctionInfoAttr) || getPhase(module) == Phase::Torch)
      return;

    SymbolTable symbols(module);
    std::vector<FunctionInfo> functions;
    func::FuncOp prepare;
    bool refused = false;
    for (auto function : module.getOps<func::FuncOp>()) {
      if (!function.isPublic())
        continue;
      FailureOr<FunctionInfo> info = Describer(function, symbols).describe();
      if (failed(info)) {
        refused = true;
        continue;
      }
      if (info->isPrepare && prepare) {
        emitError(function.getLoc(), "only one function may prepare weights")
                .attachNote(prepare.getLoc())
            << "'" << prepare.getName() << "' does so too";
        refused = true;
      } else if (info->isPrepare) {
        prepare = function;
        info->fingerprint = getFingerprint(function, symbols);
      }
      functions.push_back(std::move(*info));
    }
    if (refused || failed(verifyState(functions, symbols)))
      return signalPassFailure();
    if (functions.empty()) {
      emitError(module.getLoc(),
                "there is nothing to compile: no function is public");
      return signalPassFailure();
    }
    setFunctionInfo(module, functions);
  }
};

} // namespace
