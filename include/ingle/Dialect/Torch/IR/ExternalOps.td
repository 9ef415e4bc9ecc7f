//===- ExternalOps.td - Calls of users' C functions --------*- tablegen -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_EXTERNALOPS_TD
#define INGLE_DIALECT_TORCH_IR_EXTERNALOPS_TD

include "ingle/Dialect/Torch/IR/TorchTypes.td"

def Torch_ExternalOp : Torch_Op<"external", [AttrSizedOperandSegments,
                                             Torch_ValueSemantics]> {
  let summary = "A custom op that a C function computes";
  let description = [{
    It becomes a `te.external`, and is Ingle's own: torch-mlir has no such op.
    Sizes that the results' types leave open follow in square brackets.

    - (C1) `symbol` is as for `te.external`.
    - (C2) There is a result, and each has a known rank and dtype.
    - (C3) There is a size for each `?` of the results.

    ```mlir
    func.func @f(%x: !torch.vtensor<[?,4],f32>, %limit: !torch.float,
                 %rows: !torch.int) {
      %y = torch.external "my_clip"(%x, %limit) [%rows] for "mine.clip"
          : (!torch.vtensor<[?,4],f32>, !torch.float) -> !torch.vtensor<[?,4],f32>
      return
    }
    ```
  }];
  let arguments = (ins
    StrAttr:$symbol,
    StrAttr:$origin,
    Variadic<AnyTypeOf<[Torch_ValueTensorType, Torch_IntType, Torch_FloatType,
                        Torch_BoolType, Torch_NoneType]>>:$arguments,
    Variadic<Torch_IntType>:$sizes);
  let results = (outs Variadic<Torch_ValueTensorType>:$results);
  let assemblyFormat = [{
    $symbol `(` $arguments `)` (` ` `[` $sizes^ `]`)? `for` $origin attr-dict `:`
    functional-type($arguments, $results)
  }];
  let hasVerifier = 1;
}

#endif // INGLE_DIALECT_TORCH_IR_EXTERNALOPS_TD
