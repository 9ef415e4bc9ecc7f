//===- AtenBase.td - The words that ATen records use -------*- tablegen -*-===//
//
// A record checks only the number and kinds of operands and results. Shapes,
// dtypes and whether an operand is a constant are for its lowering to report.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_DIALECT_TORCH_IR_ATENBASE_TD
#define INGLE_DIALECT_TORCH_IR_ATENBASE_TD

include "ingle/Dialect/Torch/IR/TorchTypes.td"

def Any : Type<Torch_AnyValue.predicate, "a torch type">;
def Bool : Type<Torch_BoolType.predicate, "a bool">;
def Device : Type<Torch_DeviceType.predicate, "a device">;
def Float : Type<Torch_FloatType.predicate, "a float">;
def Generator : Type<Torch_GeneratorType.predicate, "a generator">;
def Int : Type<Torch_IntType.predicate, "an int">;
def Str : Type<Torch_StringType.predicate, "a string">;
def Tensor : Type<Torch_AnyTensor.predicate, "a tensor">;
def Scalar : Type<CPred<"::ingle::torch::isSubtype($_self, "
                        "::ingle::torch::NumberType::get($_self.getContext()))">,
                  "an int or a float">;

// `T?` in a schema.
class Opt<Type kind>
    : Type<Or<[kind.predicate, Torch_NoneType.predicate,
               Torch_OptionalType.predicate]>,
           kind.summary # " or None">;

// `T[]` in a schema.
class List<Type kind>
    : Type<And<[Torch_ListType.predicate,
                SubstLeaves<"$_self",
                            "::llvm::cast<::ingle::torch::ListType>($_self)"
                            ".getContainedType()",
                            kind.predicate>]>,
           "a list, each element " # kind.summary>;

// A tensor result may be absent.
defvar TensorResult = Opt<Tensor>;

// What an op does to its operands: see TorchDialect.h.
defvar ValueSemantics = Torch_ValueSemantics;
defvar ReadOnly = Torch_ReadOnly;
defvar Mutates = Torch_Mutates;

// `name` has PyTorch's namespace and overload: "aten.add.Tensor".
class Aten<string name, Trait effect, dag operandKinds,
           dag resultKinds = (outs TensorResult:$result),
           list<Trait> otherTraits = []>
    : Torch_SchemaOp<name, [effect] # otherTraits> {
  let summary = "PyTorch's `" # name # "`";
  let arguments = operandKinds;
  let results = resultKinds;
  // One builder in place of several keeps the generated code small.
  let skipDefaultBuilders = 1;
  let builders = [
    OpBuilder<(ins "::mlir::TypeRange":$types, "::mlir::ValueRange":$values), [{
      $_state.addOperands(values);
      $_state.addTypes(types);
    }]>
  ];
}

// An op that the importer decomposes, and other frontends keep.
class Composite<string name, Trait effect, dag operandKinds,
                dag resultKinds = (outs TensorResult:$result)>
    : Aten<name, effect, operandKinds, resultKinds, [Torch_Trait<"Composite">]>;

#endif // INGLE_DIALECT_TORCH_IR_ATENBASE_TD
