//===- TMTensorOps.td - torch-mlir's ops beside linalg -----*- tablegen -*-===//
//
// The attributes have torch-mlir's names and types, so that its bytecode opens.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_DIALECT_TMTENSOR_IR_TMTENSOROPS_TD
#define INGLE_DIALECT_TMTENSOR_IR_TMTENSOROPS_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def TMTensor_Dialect : Dialect {
  let name = "tm_tensor";
  let cppNamespace = "::ingle::tm_tensor";
  let summary = "What torch-mlir writes where linalg has no op";
  let description = [{
    These ops have torch-mlir's syntax, on tensors only. As in `linalg`, each
    result has the type and the shape of one of the `outs`.
    `--convert-tm-tensor-to-te` says which forms Ingle compiles.
  }];
}

class TMTensor_Op<string mnemonic, dag attributes, list<Trait> traits = []>
    : Op<TMTensor_Dialect, mnemonic, traits # [
        AttrSizedOperandSegments, DestinationStyleOpInterface,
        RecursiveMemoryEffects]> {
  let arguments = !con((ins Variadic<AnyRankedTensor>:$inputs,
                            Variadic<AnyRankedTensor>:$outputs), attributes);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getOutputsMutable();
    }
  }];
  string operandsFormat = [{
    (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    `outs` `(` $outputs `:` type($outputs) `)`
  }];
  string resultsFormat = " `->` type($results)";
}

class TMTensor_RegionOp<string mnemonic, dag attributes, string prefix>
    : TMTensor_Op<mnemonic, attributes, [SingleBlock]> {
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = prefix # operandsFormat # "$region" # resultsFormat;
}

def TMTensor_ScanOp : TMTensor_RegionOp<"scan",
    (ins I64Attr:$dimension, BoolAttr:$inclusive),
    "`dimension` `(` $dimension `)` `inclusive` `(` $inclusive `)` attr-dict"> {
  let summary = "Combine the elements along an axis, and keep each step";
  let description = [{
    The body combines the running value with the next element. The second of the
    `outs` lacks the axis, and has the first value of a scan that is not
    inclusive.

    ```mlir
    func.func @cumsum(%x: tensor<8xf32>, %zero: tensor<f32>) -> tensor<8xf32> {
      %y:2 = tm_tensor.scan dimension(0) inclusive(true) ins(%x : tensor<8xf32>)
          outs(%x, %zero : tensor<8xf32>, tensor<f32>) {
      ^body(%a: f32, %b: f32):
        %sum = arith.addf %a, %b : f32
        tm_tensor.yield %sum : f32
      } -> tensor<8xf32>, tensor<f32>
      return %y#0 : tensor<8xf32>
    }
    ```
  }];
}

def TMTensor_ScatterOp : TMTensor_RegionOp<"scatter",
    (ins DenseI64ArrayAttr:$dimension_map,
         DefaultValuedAttr<BoolAttr, "true">:$unique_indices),
    "attr-dict `unique_indices` `(` $unique_indices `)`"> {
  let summary = "Combine slices with a tensor, at places that come from data";
  let description = [{
    The `ins` are the updates and the indices, with a row of indices for each
    update. The other axes of the updates line up with the last axes of the
    destination. Column `c` of the indices gives an offset along the axis
    `dimension_map[c]`. The body takes an update's element and the old one.

    ```mlir
    func.func @set_rows(%x: tensor<8x4xf32>, %rows: tensor<2x4xf32>, %at: tensor<2x1xi64>)
        -> tensor<8x4xf32> {
      %y = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(false)
          ins(%rows, %at : tensor<2x4xf32>, tensor<2x1xi64>) outs(%x : tensor<8x4xf32>) {
      ^body(%new: f32, %old: f32):
        tm_tensor.yield %new : f32
      } -> tensor<8x4xf32>
      return %y : tensor<8x4xf32>
    }
    ```
  }];
}

def TMTensor_SortOp : TMTensor_RegionOp<"sort", (ins I64Attr:$dimension),
    "attr-dict `dimension` `(` $dimension `)`"> {
  let summary = "Put several tensors in one order along an axis";
  let description = [{
    The body takes two elements of each of the `outs`, and says whether the first
    may stay before the second.

    ```mlir
    func.func @ascend(%x: tensor<8xi32>) -> tensor<8xi32> {
      %y = tm_tensor.sort dimension(0) outs(%x : tensor<8xi32>) {
      ^body(%a: i32, %b: i32):
        %stays = arith.cmpi sle, %a, %b : i32
        tm_tensor.yield %stays : i1
      } -> tensor<8xi32>
      return %y : tensor<8xi32>
    }
    ```
  }];
}

def TMTensor_TopkOp : TMTensor_RegionOp<"topk", (ins I64Attr:$dimension),
    "attr-dict `dimension` `(` $dimension `)`"> {
  let summary = "Merge values into the best few so far";
  let description = [{
    The `outs` are the best values so far, in order, and their positions. The `ins`
    are more values, and perhaps their positions, which otherwise count from 0.
    The body says whether its first value is the better one.

    ```mlir
    func.func @largest(%x: tensor<8xf32>, %best: tensor<2xf32>, %at: tensor<2xi32>)
        -> tensor<2xf32> {
      %y:2 = tm_tensor.topk dimension(0) ins(%x : tensor<8xf32>)
          outs(%best, %at : tensor<2xf32>, tensor<2xi32>) {
      ^body(%a: f32, %b: f32):
        %wins = arith.cmpf ogt, %a, %b : f32
        tm_tensor.yield %wins : i1
      } -> tensor<2xf32>, tensor<2xi32>
      return %y#0 : tensor<2xf32>
    }
    ```
  }];
}

def TMTensor_AttentionOp
    : TMTensor_Op<"attention", (ins OptionalAttr<F64Attr>:$scale)> {
  let summary = "Scaled dot-product attention";
  let description = [{
    The `ins` are the queries, the keys, the values and perhaps a mask, as in
    PyTorch's `scaled_dot_product_attention`.

    ```mlir
    func.func @attend(%x: tensor<2x9x16xf32>) -> tensor<2x9x16xf32> {
      %y = tm_tensor.attention
          ins(%x, %x, %x : tensor<2x9x16xf32>, tensor<2x9x16xf32>, tensor<2x9x16xf32>)
          outs(%x : tensor<2x9x16xf32>) -> tensor<2x9x16xf32>
      return %y : tensor<2x9x16xf32>
    }
    ```
  }];
  let assemblyFormat = "attr-dict" # operandsFormat # resultsFormat;
}

def TMTensor_YieldOp : Op<TMTensor_Dialect, "yield", [
    Pure, Terminator, ParentOneOf<["ScanOp", "ScatterOp", "SortOp", "TopkOp"]>]> {
  let summary = "End a body with its value";
  let arguments = (ins AnyType:$value);
  let assemblyFormat = "attr-dict $value `:` type($value)";
}

#endif // INGLE_DIALECT_TMTENSOR_IR_TMTENSOROPS_TD
