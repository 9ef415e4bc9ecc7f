//===- TorchTypes.td - Types of the torch dialect ----------*- tablegen -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_TORCHTYPES_TD
#define INGLE_DIALECT_TORCH_IR_TORCHTYPES_TD

include "ingle/Dialect/Torch/IR/TorchDialect.td"
include "mlir/IR/AttrTypeBase.td"

class Torch_Type<string name, string keyword, string text,
                 string base = "::mlir::Type">
    : TypeDef<Torch_Dialect, name, [], base> {
  let mnemonic = keyword;
  let summary = text;
}

def Torch_AnyType : Torch_Type<"Any", "any", "any Python value">;
def Torch_BoolType : Torch_Type<"Bool", "bool", "a bool">;
def Torch_DeviceType : Torch_Type<"Device", "Device", "a device">;
def Torch_FloatType : Torch_Type<"Float", "float", "a float of 64 bits">;
def Torch_GeneratorType
    : Torch_Type<"Generator", "Generator", "a random number generator">;
def Torch_IntType : Torch_Type<"Int", "int", "an int of 64 bits">;
def Torch_LinearParamsType
    : Torch_Type<"LinearParams", "LinearParams", "a packed weight and bias">;
def Torch_NoneType : Torch_Type<"None", "none", "None">;
def Torch_NumberType : Torch_Type<"Number", "number", "an int or a float">;
def Torch_StringType : Torch_Type<"String", "str", "a string">;

def Torch_QInt8Type : Torch_Type<"QInt8", "qint8", "the dtype qint8">;
def Torch_QUInt8Type : Torch_Type<"QUInt8", "quint8", "the dtype quint8">;
def Torch_QInt16Type : Torch_Type<"QInt16", "qint16", "the dtype qint16">;
def Torch_QInt32Type : Torch_Type<"QInt32", "qint32", "the dtype qint32">;

def Torch_OptionalType : Torch_Type<"Optional", "optional", "an optional"> {
  let parameters = (ins "::mlir::Type":$containedType);
  let assemblyFormat = "`<` custom<Nested>($containedType) `>`";
}

def Torch_ListType : Torch_Type<"List", "list", "a list"> {
  let parameters = (ins "::mlir::Type":$containedType);
  let assemblyFormat = "`<` custom<Nested>($containedType) `>`";
}

def Torch_DictType : Torch_Type<"Dict", "dict", "a dict"> {
  let parameters = (ins "::mlir::Type":$keyType, "::mlir::Type":$valueType);
  let assemblyFormat =
      "`<` custom<Nested>($keyType) `,` custom<Nested>($valueType) `>`";
}

def Torch_TupleType : Torch_Type<"Tuple", "tuple", "a tuple"> {
  let parameters = (ins ArrayRefParameter<"::mlir::Type">:$containedTypes);
  let assemblyFormat = "`` custom<NestedList>($containedTypes)";
}

def Torch_UnionType : Torch_Type<"Union", "union", "a union"> {
  let parameters = (ins ArrayRefParameter<"::mlir::Type">:$containedTypes);
  let assemblyFormat = "`` custom<NestedList>($containedTypes)";
}

def Torch_NnModuleType : Torch_Type<"NnModule", "nn.Module", "a module"> {
  let description = "An instance of the `torch.class_type` that it names.";
  let parameters = (ins StringRefParameter<>:$className);
  let assemblyFormat = "`<` $className `>`";
}

class Torch_TensorType<string name, string keyword, string text>
    : Torch_Type<name, keyword, text, "::ingle::torch::BaseTensorType"> {
  let parameters = (ins
    "bool":$ranked,
    ArrayRefParameter<"int64_t", "kDynamic where unknown">:$sizes,
    OptionalParameter<"::mlir::Type", "null if unknown">:$dtype,
    OptionalParameter<"::mlir::Attribute", "null unless sparse">:$encoding);
  let builders = [
    TypeBuilderWithInferredContext<
        (ins "::llvm::ArrayRef<int64_t>":$sizes, "::mlir::Type":$dtype),
        "return $_get(dtype.getContext(), true, sizes, dtype, nullptr);">
  ];
  let hasCustomAssemblyFormat = 1;
}

def Torch_ValueTensorType
    : Torch_TensorType<"ValueTensor", "vtensor", "an immutable tensor"> {
  let description = [{
    Sizes and dtype may be unknown: `<[2,?],f32>`, `<*,f32>`, `<[3],unk>`.
    Plain `!torch.vtensor` knows neither. Integer dtypes have a sign (`si64`,
    `ui8`), and `i1` is bool.
  }];
}

def Torch_NonValueTensorType
    : Torch_TensorType<"NonValueTensor", "tensor", "a mutable tensor"> {
  let description = [{
    A tensor that may be aliased and changed in place. It is written like
    `!torch.vtensor`.
  }];
}

def Torch_AnyTensor
    : Type<CPred<"::llvm::isa<::ingle::torch::BaseTensorType>($_self)">,
           "a tensor", "::ingle::torch::BaseTensorType">;

def Torch_AnyValue
    : Type<CPred<"::llvm::isa<::ingle::torch::TorchDialect>($_self.getDialect())">,
           "a torch type">;

#endif // INGLE_DIALECT_TORCH_IR_TORCHTYPES_TD
