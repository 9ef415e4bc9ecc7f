//===- IngleDialect.td - The attributes of a program -------*- tablegen -*-===//

#ifndef INGLE_DIALECT_INGLE_IR_INGLEDIALECT_TD
#define INGLE_DIALECT_INGLE_IR_INGLEDIALECT_TD

include "mlir/IR/DialectBase.td"

def Ingle_Dialect : Dialect {
  let name = "ingle";
  let cppNamespace = "::ingle";
  let summary = "What a program says of its methods, weights and state";
  let description = [{
    This dialect has no ops and no types. It owns the `ingle.*` attributes, which
    stay on a module and its functions while their bodies go from one dialect to
    the next. Their values are builtin attributes, so tools that do not know
    Ingle read and keep them.

    An unknown name, a wrong value or a wrong place is an error wherever IR is
    verified: when it is read, and after each pass.

    ```mlir
    func.func @scale(%x: tensor<4xf32> {ingle.name = "x"},
                     %w: tensor<4xf32> {ingle.name = "weight"})
        -> tensor<4xf32> attributes {ingle.num_inputs = 1 : i64} {
      %y = arith.mulf %x, %w : tensor<4xf32>
      return %y : tensor<4xf32>
    }
    ```
  }];
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
}

#endif // INGLE_DIALECT_INGLE_IR_INGLEDIALECT_TD
