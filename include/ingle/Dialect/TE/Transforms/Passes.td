//===- Passes.td - Passes on tensor expressions ------------*- tablegen -*-===//

#ifndef INGLE_DIALECT_TE_TRANSFORMS_PASSES_TD
#define INGLE_DIALECT_TE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def VerifySupported : Pass<"te-verify-supported", "mlir::func::FuncOp"> {
  let summary = "Report what the passes after lowering cannot take";
  let description = [{
    Changes nothing. It reports each of these:

    - an op on tensors that is not of `te`, `lazy`, `func`, or `scf.if`,
      `scf.for`, `scf.while` or `tensor.dim`;
    - an op in a body that is not of `te`, `arith` or `math`;
    - a function of tensors that has several blocks;
    - a tensor of unknown rank;
    - an unguarded load that is certain to go out of bounds;
    - a tensor of more than 64 axes or 2^40 elements, or a reduction of more
      terms;
    - an element that is not a bool, an integer of 8 to 64 bits, or a float of
      16 to 64 bits.
  }];
}

def CollapseScatters : Pass<"te-collapse-scatters", "mlir::func::FuncOp"> {
  let summary = "Update a tensor itself, not a view that is then put back";
  let description = [{
    PyTorch states `cache[2][i] = v` as taking a view, updating it, and putting
    all of it back. This pass makes that one scatter into `cache`, whose cost is
    what it writes. A view is put back by a scatter to the same places, or by the
    inverse view. Other readers of the updated view get a view of the result.

    ```mlir
    func.func @set(%cache: tensor<4x99xf32>, %i: index, %v: f32) -> tensor<4x99xf32> {
      %row = te.compute (%j) : tensor<99xf32> {
        %e = te.load %cache[2, %j] : tensor<4x99xf32>
        te.yield %e : f32
      }
      %changed = te.scatter () into %row : tensor<99xf32> {
        te.put %v at [%i] : f32
      }
      %new = te.scatter (%j < 99) into %cache : tensor<4x99xf32> {
        %e = te.load %changed[%j] : tensor<99xf32>
        te.put %e at [2, %j] : f32
      }
      return %new : tensor<4x99xf32>
    }
    ```

    becomes

    ```mlir
    func.func @set(%cache: tensor<4x99xf32>, %i: index, %v: f32) -> tensor<4x99xf32> {
      %new = te.scatter () into %cache : tensor<4x99xf32> {
        te.put %v at [2, %i] : f32
      }
      return %new : tensor<4x99xf32>
    }
    ```
  }];
}

def MergeDuplicates : Pass<"te-merge-duplicates", "mlir::func::FuncOp"> {
  let summary = "Compute each value once";
  let description = [{
    Replaces a pure op by an earlier one that is equal to it, body and all, and
    erases those that nothing uses. It does what `--cse` does for them, in time
    that is linear in their number.
  }];
}

def OrderUpdates : Pass<"te-order-updates", "mlir::func::FuncOp"> {
  let summary = "Put reads of an old value, and checks, before an update";
  let description = [{
    An update is a `te.scatter`, or a branch or a loop that passes on what
    scatters make of a tensor. `--convert-te-to-loops` does it in place if nothing
    reads the old value afterwards. In each block, this pass delays

    - an update until all other readers of the old value are done, unless one of
      them needs the new value too;
    - an update of a state until every check has passed that needs no updated
      state, so that a bad index leaves the state as it was;
    - a scatter whose sizes vary until the checks before it have passed;
    - a compute that reads only weights, such as one that unpacks them, as long
      as all its readers wait for the checks.

    A state of up to 256 bytes does not count, since it is written only when the
    call can no longer fail. A function with memrefs or `lazy` ops is left alone.

    ```mlir
    func.func @exchange(%ok: i1, %v: f32,
                        %old: tensor<99xf32> {ingle.name = "s", ingle.state})
        -> (f32, tensor<99xf32> {ingle.name = "s", ingle.state}) {
      %new = te.scatter () into %old : tensor<99xf32> {
        te.put %v at [0] : f32
      }
      %first = te.load %old[0] : tensor<99xf32>
      te.check %ok, "it is full"
      return %first, %new : f32, tensor<99xf32>
    }
    ```

    becomes

    ```mlir
    func.func @exchange(%ok: i1, %v: f32,
                        %old: tensor<99xf32> {ingle.name = "s", ingle.state})
        -> (f32, tensor<99xf32> {ingle.name = "s", ingle.state}) {
      %first = te.load %old[0] : tensor<99xf32>
      te.check %ok, "it is full"
      %new = te.scatter () into %old : tensor<99xf32> {
        te.put %v at [0] : f32
      }
      return %first, %new : f32, tensor<99xf32>
    }
    ```
  }];
}

def WidenSums : Pass<"te-widen-sums", "mlir::func::FuncOp"> {
  let summary = "Accumulate long float32 sums in float64";
  let description = [{
    The rounding error of a running sum grows with its length, and not every
    kernel can sum in a cascade. This pass widens a sum of more than 4,096 terms,
    or of more than 65,536 products, whose errors mostly cancel. A size that
    varies counts at its largest, but at most as 4,096 if the result has it too:
    such work, as in attention, grows with its square and so stays moderate. Where
    the result has at most one axis, a cascade is certain, and a sum that is not
    of products may have up to 2^24 terms. `cascades=false` drops that exception,
    for loops that add their terms one by one.

    ```mlir
    func.func @sum(%x: tensor<20000000xf32>) -> tensor<f32> {
      %y = te.compute () : tensor<f32> {
        %sum = te.reduce add (%k < 20000000) : f32 {
          %v = te.load %x[%k] : tensor<20000000xf32>
          te.yield %v : f32
        }
        te.yield %sum : f32
      }
      return %y : tensor<f32>
    }
    ```

    becomes

    ```mlir
    func.func @sum(%x: tensor<20000000xf32>) -> tensor<f32> {
      %y = te.compute () : tensor<f32> {
        %sum = te.reduce add (%k < 20000000) : f64 {
          %v = te.load %x[%k] : tensor<20000000xf32>
          %wide = arith.extf %v : f32 to f64
          te.yield %wide : f64
        }
        %narrow = arith.truncf %sum : f64 to f32
        te.yield %narrow : f32
      }
      return %y : tensor<f32>
    }
    ```
  }];
  let options = [
    Option<"cascades", "cascades", "bool", "true",
           "Count on a cascade where the result has at most one axis">
  ];
  let dependentDialects = ["mlir::arith::ArithDialect"];
}

#endif // INGLE_DIALECT_TE_TRANSFORMS_PASSES_TD
