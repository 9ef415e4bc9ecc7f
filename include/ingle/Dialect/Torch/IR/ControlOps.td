//===- ControlOps.td - Branches, loops, unknown ops --------*- tablegen -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_CONTROLOPS_TD
#define INGLE_DIALECT_TORCH_IR_CONTROLOPS_TD

include "ingle/Dialect/Torch/IR/TorchTypes.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Torch_PrimIfOp
    : Torch_Op<"prim.If", [RecursiveMemoryEffects, NoRegionArguments]> {
  let summary = "Branch on a bool";
  let description = [{
    Each region yields a value of a subtype of each result's type.

    ```mlir
    func.func @f(%c: !torch.bool, %a: !torch.int, %b: !torch.int) {
      %0 = torch.prim.If %c -> (!torch.int) {
        torch.prim.If.yield %a : !torch.int
      } else {
        torch.prim.If.yield %b : !torch.int
      }
      return
    }
    ```
  }];
  let arguments = (ins Torch_BoolType:$condition);
  let results = (outs Variadic<Torch_AnyValue>:$results);
  let regions = (region SizedRegion<1>:$thenRegion, SizedRegion<1>:$elseRegion);
  let assemblyFormat = [{
    $condition `->` ` ` `(` custom<Types>(type($results)) `)` $thenRegion
    `else` $elseRegion attr-dict
  }];
  let hasRegionVerifier = 1;
}

def Torch_PrimIfYieldOp
    : Torch_Op<"prim.If.yield", [Terminator, Pure, HasParent<"PrimIfOp">]> {
  let summary = "Give the results of a branch";
  let description = [{
    Ends each region of a `torch.prim.If`, even one without results.

    ```mlir
    func.func @f(%c: !torch.bool, %a: !torch.int, %b: !torch.int) {
      %0 = torch.prim.If %c -> (!torch.int) {
        torch.prim.If.yield %a : !torch.int
      } else {
        torch.prim.If.yield %b : !torch.int
      }
      return
    }
    ```
  }];
  let arguments = (ins Variadic<Torch_AnyValue>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Torch_PrimLoopOp : Torch_Op<"prim.Loop"> {
  let summary = "Loop while a condition holds, up to a number of times";
  let description = [{
    The body takes the number of the iteration, from 0, and the carried values.
    The results are their last values.

    ```mlir
    func.func @f(%max: !torch.int, %go: !torch.bool, %x: !torch.float) {
      %0 = torch.prim.Loop %max, %go, init(%x) {
      ^bb0(%i: !torch.int, %y: !torch.float):
        torch.prim.Loop.condition %go, iter(%y : !torch.float)
      } : (!torch.int, !torch.bool, !torch.float) -> !torch.float
      return
    }
    ```
  }];
  let arguments = (ins
    Torch_IntType:$maxTripCount,
    Torch_BoolType:$initialCondition,
    Variadic<Torch_AnyValue>:$initialValues);
  let results = (outs Variadic<Torch_AnyValue>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $maxTripCount `,` $initialCondition `,` `init` `(` $initialValues `)`
    $region attr-dict `:` functional-type(operands, results)
  }];
  let hasRegionVerifier = 1;
}

def Torch_PrimLoopConditionOp
    : Torch_Op<"prim.Loop.condition", [
        Terminator,
        Pure,
        HasParent<"PrimLoopOp">]> {
  let summary = "End an iteration of a loop";
  let description = [{
    Says whether to go on, and gives the next carried values.

    ```mlir
    func.func @f(%max: !torch.int, %go: !torch.bool, %x: !torch.float) {
      %0 = torch.prim.Loop %max, %go, init(%x) {
      ^bb0(%i: !torch.int, %y: !torch.float):
        torch.prim.Loop.condition %go, iter(%y : !torch.float)
      } : (!torch.int, !torch.bool, !torch.float) -> !torch.float
      return
    }
    ```
  }];
  let arguments = (ins
    Torch_BoolType:$shouldContinue,
    Variadic<Torch_AnyValue>:$values);
  let assemblyFormat = [{
    $shouldContinue `,` `iter` `(` ($values^ `:` type($values))? `)` attr-dict
  }];
}

def Torch_RuntimeAssertOp : Torch_Op<"runtime.assert"> {
  let summary = "Fail the call unless a condition holds";
  let description = [{
    The message becomes the error.

    ```mlir
    func.func @f(%ok: !torch.bool) {
      torch.runtime.assert %ok, "the cache is full"
      return
    }
    ```
  }];
  let arguments = (ins Torch_BoolType:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict";
}

def Torch_OperatorOp : Torch_Op<"operator"> {
  let summary = "An op that Ingle does not know";
  let description = [{
    It may have any effect. The parser makes one of each op of PyTorch's
    registry that has no record, such as `torch.aten.frob`. That prints as it
    was written.

    ```mlir
    func.func @f(%t: !torch.vtensor) {
      %0 = torch.operator "torch.aten.frob"(%t) : (!torch.vtensor) -> !torch.vtensor
      return
    }
    ```
  }];
  let arguments = (ins StrAttr:$name, Variadic<AnyType>:$arguments);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region VariadicRegion<AnyRegion>:$bodies);
  let assemblyFormat = [{
    $name `(` $arguments `)` attr-dict `:` functional-type($arguments,
    $results) ($bodies^)?
  }];
  let extraClassDeclaration = [{
    /// Hides the default, which always starts with the op's own name.
    static ::mlir::OperationName::PrintAssemblyFn getPrintAssemblyFn();
  }];
}

def Torch_OperatorTerminatorOp
    : Torch_Op<"operator_terminator", [Terminator, HasParent<"OperatorOp">]> {
  let summary = "End a region of an unknown op";
  let description = [{
    What the values mean is up to that op.

    ```mlir
    func.func @f(%n: !torch.int) {
      torch.operator "torch.frob"() : () -> () {
        torch.operator_terminator %n : !torch.int
      }
      return
    }
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

#endif // INGLE_DIALECT_TORCH_IR_CONTROLOPS_TD
