//===- Passes.td - Passes that make functions lazy ---------*- tablegen -*-===//

#ifndef INGLE_DIALECT_LAZY_TRANSFORMS_PASSES_TD
#define INGLE_DIALECT_LAZY_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def GetInput : Pass<"lazy-get-input"> {
  let summary = "Fetch each weight from a source when it is needed";
  let description = [{
    Replaces the arguments of each public function from `ingle.num_inputs` on
    (absent means 0) with one source. A weight's index counts from the first
    weight, and its name is its `ingle.name`. The request keeps `ingle.unsigned`.

    - A weight is fetched at most once a call, just before its first use, and
      never if it is unused. The request stays outside loops and outside regions
      that are not control flow.
    - A weight that only some branches of an `scf.if` or `scf.index_switch` use
      is fetched in those branches, unless one of them yields it.
    - It is released after the last use of itself or of an alias: a view, a cast,
      a select, or the result of a region or of a call. A function marked
      `ingle.task` returns no alias. A weight that is returned is released once
      `--lazy-set-output` has delivered it.
    - Under `cf` branches, a weight that is not confined to one block outside any
      loop is held from the entry block to the return.

    A scalar travels as a tensor of rank 0. Calls of a public function go to a
    private copy that keeps the old signature. A function that already has a
    source is left alone.

    ```mlir
    func.func @forward(%x: tensor<4xf32>, %w: tensor<4xf32> {ingle.name = "bias"})
        -> tensor<4xf32> attributes {ingle.num_inputs = 1} {
      %e = math.exp %x : tensor<4xf32>
      %s = arith.addf %e, %w : tensor<4xf32>
      %y = math.tanh %s : tensor<4xf32>
      return %y : tensor<4xf32>
    }
    ```

    becomes

    ```mlir
    func.func @forward(%x: tensor<4xf32>, %source: !lazy.source)
        -> tensor<4xf32> attributes {ingle.num_inputs = 1} {
      %e = math.exp %x : tensor<4xf32>
      %bias = lazy.get %source[0] "bias" : tensor<4xf32>
      %s = arith.addf %e, %bias : tensor<4xf32>
      lazy.release %source[0], %bias : tensor<4xf32>
      %y = math.tanh %s : tensor<4xf32>
      return %y : tensor<4xf32>
    }
    ```
  }];
  let dependentDialects = ["::ingle::lazy::LazyDialect",
                           "::mlir::tensor::TensorDialect"];
}

def SetOutput : Pass<"lazy-set-output"> {
  let summary = "Deliver each result to a sink as soon as it exists";
  let description = [{
    Replaces the results of each public function with one sink, its last
    argument. A value that is returned twice is delivered twice. Arguments are
    delivered first of all, and memrefs last, since any op may still write them.
    Results marked `ingle.state` stay results, and take no index of the sink.
    A `lazy.set` keeps its result's `ingle.name`, `ingle.unsigned` and
    `ingle.writes_back`.

    A scalar travels as a tensor of rank 0. Calls of a public function go to a
    private copy that keeps the old signature. A function that already has a sink
    is left alone. This pass and `--lazy-get-input` run in either order.

    ```mlir
    func.func @forward(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
      %e = math.exp %x : tensor<4xf32>
      %y = math.tanh %e : tensor<4xf32>
      return %y, %e : tensor<4xf32>, tensor<4xf32>
    }
    ```

    becomes

    ```mlir
    func.func @forward(%x: tensor<4xf32>, %sink: !lazy.sink) {
      %e = math.exp %x : tensor<4xf32>
      lazy.set %sink[1], %e : tensor<4xf32>
      %y = math.tanh %e : tensor<4xf32>
      lazy.set %sink[0], %y : tensor<4xf32>
      return
    }
    ```
  }];
  let dependentDialects = ["::ingle::lazy::LazyDialect",
                           "::mlir::tensor::TensorDialect"];
}

def VerifyReleases : Pass<"lazy-verify-releases"> {
  let summary = "Check that no weight is read after its release";
  let description = [{
    Changes nothing, and fails if a weight or an alias of it is used after the
    `lazy.release` in the block that fetched it. Run it after bufferization and
    folding, which can turn a fresh tensor into a view of a weight. It refuses
    this function:

    ```mlir
    func.func @forward(%source: !lazy.source, %sink: !lazy.sink) {
      %w = lazy.get %source[0] "w" : memref<4xf32>
      %view = memref.cast %w : memref<4xf32> to memref<?xf32>
      lazy.release %source[0], %w : memref<4xf32>
      lazy.set %sink[0], %view : memref<?xf32>
      return
    }
    ```
  }];
}

#endif // INGLE_DIALECT_LAZY_TRANSFORMS_PASSES_TD
