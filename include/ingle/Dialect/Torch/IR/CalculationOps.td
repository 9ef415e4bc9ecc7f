//===- CalculationOps.td - torch-mlir's type inference -----*- tablegen -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_CALCULATIONOPS_TD
#define INGLE_DIALECT_TORCH_IR_CALCULATIONOPS_TD

include "ingle/Dialect/Torch/IR/TorchTypes.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

defvar Torch_ShapeExample = [{

    ```mlir
    func.func @f(%x: !torch.vtensor) {
      %0 = torch.shape.calculate {
        %1 = torch.aten.tanh %x : !torch.vtensor -> !torch.vtensor
        torch.shape.calculate.yield %1 : !torch.vtensor
      } shapes {
        %1 = torch.aten.size %x : !torch.vtensor -> !torch.list<int>
        torch.shape.calculate.yield.shapes %1 : !torch.list<int>
      } : !torch.vtensor
      return
    }
    ```
}];

defvar Torch_DtypeExample = [{

    ```mlir
    func.func @f(%x: !torch.vtensor) {
      %0 = torch.dtype.calculate {
        %1 = torch.aten.tanh %x : !torch.vtensor -> !torch.vtensor
        torch.dtype.calculate.yield %1 : !torch.vtensor
      } dtypes {
        %1 = torch.prim.dtype %x : !torch.vtensor -> !torch.int
        torch.dtype.calculate.yield.dtypes %1 : !torch.int
      } : !torch.vtensor
      return
    }
    ```
}];

class Torch_CalculateOp<string what, string example>
    : Torch_Op<what # ".calculate", [NoRegionArguments]> {
  let summary = "Ops, and a way to work out the " # what # "s of their results";
  let description = [{
    The first region gives the results. The second is for torch-mlir's type
    inference, and Ingle drops it.}] # example;
  let results = (outs Variadic<Torch_AnyValue>:$results);
  let regions = (region SizedRegion<1>:$body, SizedRegion<1>:$calculation);
  let assemblyFormat =
      "$body `" # what # "s` $calculation attr-dict `:` type($results)";
  let hasRegionVerifier = 1;
}

class Torch_CalculateYieldOp<string mnemonic, string parent, string what,
                             string example>
    : Torch_Op<mnemonic, [Terminator, Pure, HasParent<parent>]> {
  let summary = "Give the " # what # " of a calculation";
  let description = [{
    It has one operand for each result of the op around it.}] # example;
  let arguments = (ins Variadic<Torch_AnyValue>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Torch_ShapeCalculateOp : Torch_CalculateOp<"shape", Torch_ShapeExample>;
def Torch_ShapeCalculateYieldOp : Torch_CalculateYieldOp<
    "shape.calculate.yield", "ShapeCalculateOp", "results", Torch_ShapeExample>;
def Torch_ShapeCalculateYieldShapesOp : Torch_CalculateYieldOp<
    "shape.calculate.yield.shapes", "ShapeCalculateOp", "shapes",
    Torch_ShapeExample>;

def Torch_DtypeCalculateOp : Torch_CalculateOp<"dtype", Torch_DtypeExample>;
def Torch_DtypeCalculateYieldOp : Torch_CalculateYieldOp<
    "dtype.calculate.yield", "DtypeCalculateOp", "results", Torch_DtypeExample>;
def Torch_DtypeCalculateYieldDtypesOp : Torch_CalculateYieldOp<
    "dtype.calculate.yield.dtypes", "DtypeCalculateOp", "dtypes",
    Torch_DtypeExample>;

def Torch_PromoteDtypesOp : Torch_Op<"promote_dtypes", [Pure]> {
  let summary = "The dtype in which operands are combined";
  let description = [{
    It takes each operand's rank, or None for a number, and its dtype. Only
    calculations use it, so it has no lowering.

    ```mlir
    func.func @f(%ranks: !torch.list<optional<int>>, %dtypes: !torch.list<int>) {
      %0 = torch.promote_dtypes %ranks, %dtypes
          : (!torch.list<optional<int>>, !torch.list<int>) -> !torch.int
      return
    }
    ```
  }];
  let arguments = (ins Torch_ListType:$ranks, Torch_ListType:$dtypes);
  let results = (outs Torch_IntType:$result);
  let assemblyFormat = [{
    $ranks `,` $dtypes attr-dict `:` functional-type(operands, results)
  }];
}

#endif // INGLE_DIALECT_TORCH_IR_CALCULATIONOPS_TD
