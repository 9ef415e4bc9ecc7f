//===- AtenBase.td - The words that ATen records use -------*- tablegen -*-===//
//
// A record checks only the number and kinds of operands and results. Shapes,
// dtypes and whether an operand is a constant are for its lowering to report.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_DIALECT_TORCH_IR_ATENBASE_TD
#define INGLE_DIALECT_TORCH_IR_ATENBASE_TD

include "ingle/Dialect/Torch/IR/TorchTypes.td"
include "llvm/TableGen/SearchableTable.td"

// `test` is a function in AtenOps.cpp, which takes a type.
class Kind<string test, string text> : Type<CPred<test # "($_self)">, text> {
  string check = test;
}

def Any : Kind<"isAnyValue", "a torch type">;
def Bool : Kind<"isKind<BoolType>", "a bool">;
def Device : Kind<"isKind<DeviceType>", "a device">;
def Float : Kind<"isKind<FloatType>", "a float">;
def Generator : Kind<"isKind<GeneratorType>", "a generator">;
def Int : Kind<"isKind<IntType>", "an int">;
def Str : Kind<"isKind<StringType>", "a string">;
def Tensor : Kind<"isKind<BaseTensorType>", "a tensor">;
def Scalar : Kind<"isScalar", "an int or a float">;

// `T?` in a schema.
class Opt<Kind kind>
    : Kind<"isOptional<" # kind.check # ">", kind.summary # " or None">;

// `T[]` in a schema.
class List<Kind kind> : Kind<"isListOf<" # kind.check # ">",
                             "a list, each element " # kind.summary>;

// A tensor result may be absent.
defvar TensorResult = Opt<Tensor>;

// What an op does to its operands: see TorchDialect.h.
defvar ValueSemantics = Torch_ValueSemantics;
defvar ReadOnly = Torch_ReadOnly;
defvar Mutates = Torch_Mutates;

// The initializer of an array with an entry for each kind.
class KindArray<dag kinds> {
  list<Kind> all = !foreach(i, !range(!size(kinds)), !getdagarg<Kind>(kinds, i));
  string text = "{" # !interleave(
      !foreach(kind, all, "{" # kind.check # ", \"" # kind.summary # "\"}"),
      ", ") # "}";
}

// `name` has PyTorch's namespace and overload: "aten.add.Tensor".
class Aten<string name, Torch_Trait effect, dag operandKinds,
           dag resultKinds = (outs TensorResult:$result)>
    : Torch_Op<name, [effect]> {
  let summary = "PyTorch's `" # name # "`";
  let arguments = operandKinds;
  let results = resultKinds;

  string fullName = "torch." # name;
  string getEffect = "TypeID::get<" # effect.trait # ">";
  string operandArray = KindArray<operandKinds>.text;
  string resultArray = KindArray<resultKinds>.text;
  bit isComposite = false;
}

// An op that the importer decomposes, and other frontends keep.
class Composite<string name, Torch_Trait effect, dag operandKinds,
                dag resultKinds = (outs TensorResult:$result)>
    : Aten<name, effect, operandKinds, resultKinds> {
  let isComposite = true;
}

// The ops are rows of a table. A class for each would take a minute to compile,
// and all code finds them by name.
def kAtenRecords : GenericTable {
  let FilterClass = "Aten";
  let CppTypeName = "AtenRecord";
  let Fields = [
    "fullName", "getEffect", "isComposite", "operandArray", "resultArray"];
  string TypeOf_getEffect = "code";
  string TypeOf_operandArray = "code";
  string TypeOf_resultArray = "code";
}

#endif // INGLE_DIALECT_TORCH_IR_ATENBASE_TD
