//===- IngleDialect.cpp - The table of the ingle.* attributes -------------===//
//
// To add an attribute, give it a name in Attributes.h and a row here. The rules
// run after every pass, so none of them walks a function's body.
//
//===----------------------------------------------------------------------===//

#include "ingle/Dialect/Ingle/IR/IngleDialect.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/ComplexPairs.h"
#include "ingle/Dialect/Ingle/IR/FunctionInfo.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Support/AttributeRules.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace ingle;

#include "ingle/Dialect/Ingle/IR/IngleDialect.cpp.inc"

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

static bool isString(Attribute attr) { return isa<StringAttr>(attr); }

/// It is safe to call `getInt` on such a value.
static bool isCount(Attribute attr) {
  auto count = dyn_cast<IntegerAttr>(attr);
  return count && count.getType().isSignlessInteger(64) && count.getInt() >= 0;
}

/// Frontends write the public attributes, with integers of any width but a
/// bool's.
static bool isAnyCount(Attribute attr) {
  auto count = dyn_cast<IntegerAttr>(attr);
  return count && count.getValue().getBitWidth() > 1 &&
         (count.getType().isUnsignedInteger() ||
          count.getValue().isNonNegative());
}

template <bool (*IsItem)(Attribute)>
static bool isListOf(Attribute attr) {
  auto list = dyn_cast<ArrayAttr>(attr);
  return list && llvm::all_of(list, IsItem);
}

template <bool (*IsValue)(Attribute)>
static bool isDictionaryOf(Attribute attr) {
  auto entries = dyn_cast<DictionaryAttr>(attr);
  return entries && llvm::all_of(entries, [](NamedAttribute entry) {
           return IsValue(entry.getValue());
         });
}

static bool isPairOfStrings(Attribute attr) {
  return isListOf<isString>(attr) && cast<ArrayAttr>(attr).size() == 2;
}

static bool isElements(Attribute attr) { return isa<ElementsAttr>(attr); }
static bool isDictionary(Attribute attr) { return isa<DictionaryAttr>(attr); }

static bool isStateDict(Attribute attr) {
  auto isKnown = [](NamedAttribute entry) {
    StringRef key = entry.getName();
    if (key == "names" || key == "hooks")
      return isListOf<isString>(entry.getValue());
    return (key == "ignored" || key == "renamings") &&
           isListOf<isPairOfStrings>(entry.getValue());
  };
  auto entries = dyn_cast<DictionaryAttr>(attr);
  return entries && entries.contains("names") && llvm::all_of(entries, isKnown);
}

static constexpr AttributeValues kString = {"a string", isString};
static constexpr AttributeValues kCount = {"an i64 from 0", isCount};
static constexpr AttributeValues kAnyCount = {"an integer from 0", isAnyCount};

//===----------------------------------------------------------------------===//
// What attributes claim
//===----------------------------------------------------------------------===//

/// The arguments that the attributes count, or nothing if the function is
/// malformed or has LLVM's signature.
static std::optional<unsigned> countArguments(Operation *function) {
  auto attr = function->getAttrOfType<TypeAttr>("function_type");
  auto type = attr ? dyn_cast<FunctionType>(attr.getValue()) : nullptr;
  return type ? std::optional(type.getNumInputs()) : std::nullopt;
}

static LogicalResult verifyNumInputs(const AttributeUse &use) {
  std::optional<unsigned> count = countArguments(use.op);
  if (count && cast<IntegerAttr>(use.attr.getValue()).getValue().ugt(*count))
    return use.refuseValue()
           << "an integer from 0 to its " << *count << " arguments";
  return success();
}

static LogicalResult verifyWritesBack(const AttributeUse &use) {
  if (use.isBeside(kStateAttr))
    return use.refuse() << "cannot go with " << kStateAttr
                        << ": a result is an input's new contents or a "
                           "state's, not both";
  std::optional<unsigned> count = countArguments(use.op);
  if (count && cast<IntegerAttr>(use.attr.getValue()).getValue().uge(*count))
    return use.refuseValue()
           << "the index of one of the function's " << *count << " arguments";
  return success();
}

static LogicalResult verifyStateHasName(const AttributeUse &use) {
  if (use.isBeside(kNameAttr))
    return success();
  return use.refuse() << "needs an " << kNameAttr
                      << " beside it, to say which state it is";
}

static LogicalResult verifyUnsigned(const AttributeUse &use) {
  Type type = use.getType();
  if (type && isa<FloatType>(getElementTypeOrSelf(type)))
    return use.refuse() << "is for integers, but the type is " << type;
  return success();
}

static LogicalResult verifyComplex(const AttributeUse &use) {
  Type type = use.getType();
  if (type && !getComplexType(type))
    return use.refuse()
           << "is for f32 or f64 with a last size of 2, but the type is "
           << type;
  return success();
}

static LogicalResult verifyBool(const AttributeUse &use) {
  Type type = use.getType();
  if (auto buffer = dyn_cast_if_present<MemRefType>(type);
      isa_and_present<ShapedType>(type) &&
      !(buffer && buffer.getElementType().isSignlessInteger(8)))
    return use.refuse() << "is for a memref of i8, but the type is " << type;
  return success();
}

static LogicalResult verifyWorkspace(const AttributeUse &use) {
  auto type = dyn_cast<MemRefType>(use.getType());
  if (countArguments(use.op) && !(type && type.hasStaticShape()))
    return use.refuse() << "is for a memref of static shape, but the type is "
                        << use.getType();
  return success();
}

static LogicalResult verifyTargetPlace(const AttributeUse &use) {
  if (use.getPlace() != kOnModule || isLibrary(use.op))
    return success();
  InFlightDiagnostic diag = use.refuse() << "has no effect before the module "
                                            "is a library";
  diag.attachNote() << "put it on each function, or give ingle-compile a "
                       "--target";
  return diag;
}

static LogicalResult verifyFunctionInfo(const AttributeUse &use) {
  return getFunctionInfo(cast<ModuleOp>(use.op));
}

//===----------------------------------------------------------------------===//
// The table
//===----------------------------------------------------------------------===//

static std::vector<AttributeRule> getIngleRules() {
  return {
      // The module.
      {kCheckpointNamesAttr,
       {kOnModule},
       {"a dictionary of lists of strings", isDictionaryOf<isListOf<isString>>},
       "For a weight or a state, the names that a checkpoint may give it. An "
       "empty list marks a constant, which no checkpoint replaces."},
      {kExternalModulesAttr,
       {kOnModule},
       {"a list of strings", isListOf<isString>},
       "The C sources, objects and static libraries that define the functions "
       "of `te.external` ops."},
      {kFullPrecisionAttr,
       {kOnModule},
       {"a list of strings", isListOf<isString>},
       "The weights that `--te-lower-precision` leaves as they are, each by "
       "its `ingle.name`."},
      {kFunctionInfoAttr,
       {kOnModule},
       {"a list of dictionaries", isListOf<isDictionary>},
       "The signature and sizes of each public function, as "
       "`--ingle-describe-functions` writes them.",
       verifyFunctionInfo},
      {kStateDictAttr,
       {kOnModule},
       {"a dictionary with the strings 'names', and otherwise only the strings "
        "'hooks' and the pairs of strings 'ignored' and 'renamings'",
        isStateDict},
       "Which checkpoints the PyTorch module would load. It becomes "
       "`state_dict` in the library's description."},
      {kWeightDataAttr,
       {kOnModule},
       {"a dictionary of tensors", isDictionaryOf<isElements>},
       "The weights whose data came with the IR, by name."},

      // Sizes.
      {kExampleSizeAttr,
       {"torch.symbolic_int", "te.bounded"},
       kCount,
       "The size in a typical call. It steers choices of speed, and claims "
       "nothing."},

      // Functions.
      {kInitializerAttr,
       {kOnFunction},
       kUnitValue,
       "The function returns the first value of every state."},
      {kMetadataAttr,
       {kOnFunction},
       kString,
       "A frontend's own text, which the library's description repeats."},
      {kNumInputsAttr,
       {kOnFunction},
       kAnyCount,
       "How many leading arguments are inputs. The rest are weights.",
       verifyNumInputs},
      {kPrepareAttr,
       {kOnFunction},
       kUnitValue,
       "The function turns the original weights into those that methods read."},
      {kSharedBytesAttr,
       {kOnFunction},
       kCount,
       "The dynamic shared memory of each block of a GPU's kernel."},
      {kTargetAttr,
       {kOnFunction, kOnModule},
       kString,
       "The machine that the code runs on. Only a finished library has it on "
       "the module.",
       verifyTargetPlace},
      {kTaskAttr,
       {kOnFunction},
       kUnitValue,
       "The function becomes one kernel, and returns fresh tensors."},
      {kTF32Attr,
       {kOnFunction},
       kUnitValue,
       "The function's float32 products may be rounded to TF32."},
      {kWorkItemAttr,
       {kOnFunction},
       kUnitValue,
       "The function is the body of a parallel loop, whose index is its last "
       "argument."},

      // Arguments and results.
      {kBoolAttr,
       {kOnArgument, "lazy.get", "lazy.set"},
       kUnitValue,
       "Its bytes stand for bools. Bufferization sets it in a module that has "
       "no `ingle.function_info` yet.",
       verifyBool},
      {kComplexAttr,
       {kOnArgument, kOnResult, "lazy.get", "lazy.set"},
       kUnitValue,
       "It stands for a complex tensor. Its last axis, which that tensor "
       "lacks, holds the real and the imaginary part.",
       verifyComplex},
      {kNameAttr,
       {kOnArgument, kOnResult, kOnFunction, "lazy.set", "torch.global_slot",
        "torch.tensor.literal", "torch.vtensor.literal"},
       kString,
       "Its name in PyTorch, of any bytes. A function or a global slot has one "
       "only if its symbol could not be that name."},
      {kStateAttr,
       {kOnArgument, kOnResult},
       kUnitValue,
       "It is the old or the new value of the state that its `ingle.name` "
       "names. A state argument counts as an input.",
       verifyStateHasName},
      {kUnsignedAttr,
       {kOnArgument, kOnResult, "lazy.get", "lazy.set"},
       kUnitValue,
       "Its signless integers stand for unsigned ones.",
       verifyUnsigned},
      {kWorkspaceAttr,
       {kOnArgument},
       kUnitValue,
       "It is the memory that holds the function's planned buffers.",
       verifyWorkspace},
      {kWritesBackAttr,
       {kOnResult, "lazy.set"},
       kAnyCount,
       "The index of the input whose new contents it is.",
       verifyWritesBack},

      // Allocations.
      {kDynamicBufferAttr,
       {"memref.alloc"},
       kCount,
       "The number of the runtime's dynamic buffer that the allocation takes."},
      {kHostBufferAttr,
       {"memref.alloc"},
       kCount,
       "In a function for a GPU, the allocation is in the host's memory, and "
       "takes the runtime's buffer of this number."},
  };
}

void IngleDialect::initialize() {
  addInterface<AttributeRules>(getIngleRules());
}

INGLE_VERIFY_ATTRIBUTES_BY_RULES(IngleDialect)
