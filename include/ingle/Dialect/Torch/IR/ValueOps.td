//===- ValueOps.td - Constants, containers and tensors -----*- tablegen -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_VALUEOPS_TD
#define INGLE_DIALECT_TORCH_IR_VALUEOPS_TD

include "ingle/Dialect/Torch/IR/TorchTypes.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// A result that is a new mutable object. The op goes if it is unused, but two
// equal ops are never merged.
class Torch_New<Type type> : Res<type, "", [MemAlloc]>;

def Torch_IntAttr : TypedSignlessIntegerAttrBase<I64, "int64_t", "an int"> {
  let convertFromStorage = "$_self.getInt()";
}

class Torch_ConstantOp<string kind>
    : Torch_Op<"constant." # kind, [
        ConstantLike, Pure,
        DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>]> {
  let hasFolder = 1;
}

def Torch_ConstantIntOp : Torch_ConstantOp<"int"> {
  let summary = "A constant int";
  let description = [{
    The result is named after its value.

    ```mlir
    %int-2 = torch.constant.int -2
    ```
  }];
  let arguments = (ins Torch_IntAttr:$value);
  let results = (outs Torch_IntType:$result);
  let assemblyFormat = "$value attr-dict";
}

def Torch_ConstantFloatOp : Torch_ConstantOp<"float"> {
  let summary = "A constant float";
  let description = [{
    Infinities and NaN are written as their bits, in hexadecimal.

    ```mlir
    %0 = torch.constant.float 2.500000e+00
    ```
  }];
  let arguments = (ins F64Attr:$value);
  let results = (outs Torch_FloatType:$result);
  let assemblyFormat = "$value attr-dict";
}

def Torch_ConstantBoolOp : Torch_ConstantOp<"bool"> {
  let summary = "A constant bool";
  let description = [{
    `True` or `False`.

    ```mlir
    %true = torch.constant.bool true
    ```
  }];
  let arguments = (ins BoolAttr:$value);
  let results = (outs Torch_BoolType:$result);
  let assemblyFormat = "$value attr-dict";
}

def Torch_ConstantStrOp : Torch_ConstantOp<"str"> {
  let summary = "A constant string";
  let description = [{
    The string may hold any bytes.

    ```mlir
    %str = torch.constant.str "tanh"
    ```
  }];
  let arguments = (ins StrAttr:$value);
  let results = (outs Torch_StringType:$result);
  let assemblyFormat = "$value attr-dict";
}

def Torch_ConstantDeviceOp : Torch_ConstantOp<"device"> {
  let summary = "A constant device";
  let description = [{
    The string is what `torch.device` takes.

    ```mlir
    %cpu = torch.constant.device "cpu"
    ```
  }];
  let arguments = (ins StrAttr:$value);
  let results = (outs Torch_DeviceType:$result);
  let assemblyFormat = "$value attr-dict";
}

def Torch_ConstantNoneOp : Torch_ConstantOp<"none"> {
  let summary = "The constant None";
  let description = [{
    Stands for an optional argument that is left out.

    ```mlir
    %none = torch.constant.none
    ```
  }];
  let results = (outs Torch_NoneType:$result);
  let assemblyFormat = "attr-dict";
}

def Torch_PrimListConstructOp
    : Torch_Op<"prim.ListConstruct", [Torch_ReadOnly]> {
  let summary = "Make a list";
  let description = [{
    Each element is of a subtype of the list's element type.

    ```mlir
    func.func @f(%n: !torch.int) {
      %0 = torch.prim.ListConstruct %n : (!torch.int) -> !torch.list<int>
      return
    }
    ```
  }];
  let arguments = (ins Variadic<Torch_AnyValue>:$elements);
  let results = (outs Torch_New<Torch_ListType>:$result);
  let assemblyFormat = [{
    $elements attr-dict `:` functional-type($elements, $result)
  }];
  let hasVerifier = 1;
}

def Torch_PrimTupleConstructOp : Torch_Op<"prim.TupleConstruct", [Pure]> {
  let summary = "Make a tuple";
  let description = [{
    Each element is of a subtype of the type in its place.

    ```mlir
    func.func @f(%n: !torch.int) {
      %0 = torch.prim.TupleConstruct %n : !torch.int -> !torch.tuple<int>
      return
    }
    ```
  }];
  let arguments = (ins Variadic<Torch_AnyValue>:$elements);
  let results = (outs Torch_TupleType:$result);
  let assemblyFormat = [{
    $elements attr-dict `:` custom<Types>(type($elements)) `->`
    qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Torch_PrimDictConstructOp
    : Torch_Op<"prim.DictConstruct", [
        Torch_ReadOnly,
        AttrSizedOperandSegments]> {
  let summary = "Make a dict";
  let description = [{
    There is one value for each key.

    ```mlir
    func.func @f(%k: !torch.str, %v: !torch.int) {
      %0 = torch.prim.DictConstruct keys(%k : !torch.str) values(%v : !torch.int)
          -> !torch.dict<str, int>
      return
    }
    ```
  }];
  let arguments = (ins
    Variadic<Torch_AnyValue>:$keys,
    Variadic<Torch_AnyValue>:$values);
  let results = (outs Torch_New<Torch_DictType>:$result);
  let assemblyFormat = [{
    `keys` `(` ($keys^ `:` type($keys))? `)` `values` `(` ($values^ `:`
    type($values))? `)` attr-dict `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Torch_PrimListUnpackOp
    : Torch_SchemaOp<"prim.ListUnpack", [Torch_ReadOnly]> {
  let summary = "Take the elements of a list";
  let description = [{
    The list must have as many elements as there are results.

    ```mlir
    func.func @f(%l: !torch.list<int>) {
      %0:2 = torch.prim.ListUnpack %l : !torch.list<int> -> !torch.int, !torch.int
      return
    }
    ```
  }];
  let arguments = (ins Torch_ListType:$list);
  let results = (outs Variadic<Torch_AnyValue>:$elements);
}

def Torch_PrimTupleUnpackOp : Torch_SchemaOp<"prim.TupleUnpack", [Pure]> {
  let summary = "Take the elements of a tuple";
  let description = [{
    There is one result for each element.

    ```mlir
    func.func @f(%t: !torch.tuple<int>) {
      %0 = torch.prim.TupleUnpack %t : !torch.tuple<int> -> !torch.int
      return
    }
    ```
  }];
  let arguments = (ins Torch_TupleType:$tuple);
  let results = (outs Variadic<Torch_AnyValue>:$elements);
  let hasVerifier = 1;
}

def Torch_PrimTupleIndexOp
    : Torch_SchemaOp<"prim.TupleIndex", [Torch_ReadOnly]> {
  let summary = "Take one element of a tuple";
  let description = [{
    A negative index counts from the end.

    ```mlir
    func.func @f(%t: !torch.tuple<int>, %i: !torch.int) {
      %0 = torch.prim.TupleIndex %t, %i : !torch.tuple<int>, !torch.int -> !torch.int
      return
    }
    ```
  }];
  let arguments = (ins Torch_TupleType:$tuple, Torch_IntType:$index);
  let results = (outs Torch_AnyValue:$result);
}

def Torch_ValueTensorLiteralOp : Torch_Op<"vtensor.literal", [Pure]> {
  let summary = "An immutable tensor with given elements";
  let description = [{
    The type has exactly the shape and dtype of the elements. A weight is a
    `dense_resource` whose key is its PyTorch name, and may come without data.

    ```mlir
    %0 = torch.vtensor.literal(dense<1.0> : tensor<2xf32>) : !torch.vtensor<[2],f32>
    ```
  }];
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Torch_ValueTensorType:$result);
  let assemblyFormat = [{
    `(` $value `)` attr-dict `:` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Torch_NonValueTensorLiteralOp : Torch_Op<"tensor.literal"> {
  let summary = "A new mutable tensor with given elements";
  let description = [{
    Like `torch.vtensor.literal`, but the type may know less than the elements
    do.

    ```mlir
    %0 = torch.tensor.literal(dense_resource<fc.bias> : tensor<2xf32>) : !torch.tensor
    ```
  }];
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Torch_New<Torch_NonValueTensorType>:$result);
  let assemblyFormat = [{
    `(` $value `)` attr-dict `:` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Torch_DerefineOp : Torch_Op<"derefine", [Pure]> {
  let summary = "Give a value a supertype";
  let description = [{
    The result is the same object.

    ```mlir
    func.func @f(%n: !torch.int) {
      %0 = torch.derefine %n : !torch.int to !torch.optional<int>
      return
    }
    ```
  }];
  let arguments = (ins Torch_AnyValue:$operand);
  let results = (outs Torch_AnyValue:$result);
  let assemblyFormat = [{
    $operand attr-dict `:` type($operand) `to` type($result)
  }];
  let hasVerifier = 1;
}

def Torch_PrimUncheckedCastOp : Torch_SchemaOp<"prim.unchecked_cast", [Pure]> {
  let summary = "Give a value the subtype that it is known to have";
  let description = [{
    The result is the same object.

    ```mlir
    func.func @f(%n: !torch.optional<int>) {
      %0 = torch.prim.unchecked_cast %n : !torch.optional<int> -> !torch.int
      return
    }
    ```
  }];
  let arguments = (ins Torch_AnyValue:$operand);
  let results = (outs Torch_AnyValue:$result);
}

def Torch_TensorStaticInfoCastOp : Torch_Op<"tensor_static_info_cast", [Pure]> {
  let summary = "Change what a tensor's type knows";
  let description = [{
    The result is the same tensor. Sizes and dtypes that both types know agree.

    ```mlir
    func.func @f(%t: !torch.vtensor<[2],f32>) {
      %0 = torch.tensor_static_info_cast %t : !torch.vtensor<[2],f32> to !torch.vtensor
      return
    }
    ```
  }];
  let arguments = (ins Torch_AnyTensor:$operand);
  let results = (outs Torch_AnyTensor:$result);
  let assemblyFormat = [{
    $operand attr-dict `:` type($operand) `to` type($result)
  }];
  let hasVerifier = 1;
}

// The operand's type is the result's of the other kind.
class Torch_CopyOp<string mnemonic, string toOperandType>
    : Torch_Op<mnemonic, [
        Torch_ReadOnly,
        TypesMatchWith<"the operand has the result's sizes and dtype",
                       "result", "operand",
                       "::llvm::cast<BaseTensorType>($_self)." # toOperandType>]> {
  let assemblyFormat = "$operand attr-dict `:` qualified(type($result))";
}

def Torch_CopyToNonValueTensorOp
    : Torch_CopyOp<"copy.to_tensor", "withValueSemantics()"> {
  let summary = "Copy a value into a new mutable tensor";
  let description = [{
    Only the result's type is written.

    ```mlir
    func.func @f(%v: !torch.vtensor<[2],f32>) {
      %0 = torch.copy.to_tensor %v : !torch.tensor<[2],f32>
      return
    }
    ```
  }];
  let arguments = (ins Torch_ValueTensorType:$operand);
  let results = (outs Torch_New<Torch_NonValueTensorType>:$result);
}

def Torch_CopyToValueTensorOp
    : Torch_CopyOp<"copy.to_vtensor", "withoutValueSemantics()"> {
  let summary = "Take the present contents of a mutable tensor";
  let description = [{
    Only the result's type is written.

    ```mlir
    func.func @f(%t: !torch.tensor<[2],f32>) {
      %0 = torch.copy.to_vtensor %t : !torch.vtensor<[2],f32>
      return
    }
    ```
  }];
  let arguments = (ins Arg<Torch_NonValueTensorType, "", [MemRead]>:$operand);
  let results = (outs Torch_ValueTensorType:$result);
}

def Torch_OverwriteTensorContentsOp
    : Torch_Op<"overwrite.tensor.contents", [Torch_Mutates]> {
  let summary = "Replace the contents of a mutable tensor";
  let description = [{
    Both types have the same sizes and dtype. Every alias sees the change.

    ```mlir
    func.func @f(%v: !torch.vtensor<[2],f32>, %t: !torch.tensor<[2],f32>) {
      torch.overwrite.tensor.contents %v overwrites %t
          : !torch.vtensor<[2],f32>, !torch.tensor<[2],f32>
      return
    }
    ```
  }];
  let arguments = (ins
    Torch_ValueTensorType:$value,
    Torch_NonValueTensorType:$overwritten);
  let assemblyFormat = [{
    $value `overwrites` $overwritten attr-dict `:` qualified(type($value)) `,`
    qualified(type($overwritten))
  }];
  let hasVerifier = 1;
}

def Torch_LinearParamsCreateOp
    : Torch_Op<"linear_params.create", [Torch_ReadOnly]> {
  let summary = "Pack the weight and bias of a quantized linear layer";
  let description = [{
    The bias is optional.

    ```mlir
    func.func @f(%w: !torch.tensor) {
      %0 = torch.linear_params.create %w : !torch.tensor
      return
    }
    ```
  }];
  let arguments = (ins
    Torch_AnyTensor:$weight,
    Optional<Torch_AnyTensor>:$bias);
  let results = (outs Torch_New<Torch_LinearParamsType>:$result);
  let assemblyFormat = [{
    $weight (`,` $bias^)? attr-dict `:` type($weight) (`,` type($bias)^)?
  }];
}

def Torch_PerTensorAffineCreateOp
    : Torch_SchemaOp<"per_tensor_affine.create", [Torch_ReadOnly]> {
  let summary = "Make a quantized tensor";
  let description = [{
    An element stands for `(integer - offset) * scale`.

    ```mlir
    func.func @f(%t: !torch.tensor, %scale: !torch.float, %offset: !torch.int) {
      %0 = torch.per_tensor_affine.create %t, %scale, %offset
          : !torch.tensor, !torch.float, !torch.int -> !torch.tensor<*,!torch.qint8>
      return
    }
    ```
  }];
  let arguments = (ins
    Torch_AnyTensor:$integers,
    Torch_FloatType:$scale,
    Torch_IntType:$offset);
  let results = (outs Torch_New<Torch_AnyTensor>:$result);
}

def Torch_SymbolicIntOp : Torch_Op<"symbolic_int", [Pure]> {
  let summary = "Name a size that is known only at run time";
  let description = [{
    The size lies between the two bounds, inclusive.

    ```mlir
    %0 = torch.symbolic_int "s0" {min_val = 2, max_val = 64} : !torch.int
    ```
  }];
  let arguments = (ins
    StrAttr:$symbol_name,
    Torch_IntAttr:$min_val,
    Torch_IntAttr:$max_val);
  let results = (outs Torch_IntType:$result);
  let assemblyFormat = [{
    $symbol_name ` ` `{` `min_val` `=` $min_val `,` `max_val` `=` $max_val `}`
    attr-dict `:` qualified(type($result))
  }];
}

def Torch_BindSymbolicShapeOp : Torch_Op<"bind_symbolic_shape"> {
  let summary = "State a tensor's sizes in terms of symbolic ints";
  let description = [{
    The map has one symbol for each `torch.symbolic_int`.

    ```mlir
    func.func @f(%t: !torch.vtensor<[?,3],f32>) {
      %s = torch.symbolic_int "s0" {min_val = 2, max_val = 64} : !torch.int
      torch.bind_symbolic_shape %t, [%s], affine_map<()[s0] -> (s0 * 2, 3)>
          : !torch.vtensor<[?,3],f32>
      return
    }
    ```
  }];
  let arguments = (ins
    Torch_ValueTensorType:$operand,
    Variadic<Torch_IntType>:$shape_symbols,
    AffineMapAttr:$shape_expressions);
  let assemblyFormat = [{
    $operand `,` `[` $shape_symbols `]` `,`
    custom<InlineMap>($shape_expressions) attr-dict `:`
    qualified(type($operand))
  }];
  let hasVerifier = 1;
}

#endif // INGLE_DIALECT_TORCH_IR_VALUEOPS_TD
