//===- TorchCOps.td - Casts to and from builtin types ------*- tablegen -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_TORCHCOPS_TD
#define INGLE_DIALECT_TORCH_IR_TORCHCOPS_TD

include "ingle/Dialect/Torch/IR/TorchTypes.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def TorchC_Dialect : Dialect {
  let name = "torch_c";
  let cppNamespace = "::ingle::torch_c";
  let summary = "The casts in IR that torch-mlir has partly lowered";
  let description = [{
    Ingle reads and prints these ops, but neither makes nor compiles them.
  }];
  let dependentDialects = ["::ingle::torch::TorchDialect"];
}

class TorchC_CastOp<string mnemonic, Type from, Type to, string types = "">
    : Op<TorchC_Dialect, mnemonic, [Pure]> {
  let summary = "Turn " # from.summary # " into " # to.summary;
  let arguments = (ins from:$operand);
  let results = (outs to:$result);
  let assemblyFormat = "$operand attr-dict" # types;
}

class TorchC_TensorCastOp<string mnemonic, Type from, Type to>
    : TorchC_CastOp<mnemonic, from, to,
                    " `:` qualified(type($operand)) `->` qualified(type($result))">;

def TorchC_ToBuiltinTensorOp
    : TorchC_TensorCastOp<"to_builtin_tensor", Torch_ValueTensorType, AnyTensor>;
def TorchC_FromBuiltinTensorOp
    : TorchC_TensorCastOp<"from_builtin_tensor", AnyTensor, Torch_ValueTensorType>;
def TorchC_ToI1Op : TorchC_CastOp<"to_i1", Torch_BoolType, I1>;
def TorchC_FromI1Op : TorchC_CastOp<"from_i1", I1, Torch_BoolType>;
def TorchC_ToI64Op : TorchC_CastOp<"to_i64", Torch_IntType, I64>;
def TorchC_FromI64Op : TorchC_CastOp<"from_i64", I64, Torch_IntType>;
def TorchC_ToF64Op : TorchC_CastOp<"to_f64", Torch_FloatType, F64>;
def TorchC_FromF64Op : TorchC_CastOp<"from_f64", F64, Torch_FloatType>;

#endif // INGLE_DIALECT_TORCH_IR_TORCHCOPS_TD
