//===- Passes.td - From ATen ops to tensor expressions -----*- tablegen -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_PASSES_TD
#define INGLE_CONVERSION_TORCHTOTE_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertTorchToTE : Pass<"convert-torch-to-te", "::mlir::ModuleOp"> {
  let summary = "State each ATen op as tensor expressions";
  let description = [{
    Rewrites the public functions that use the `torch` dialect, once their
    weights are arguments. Arguments need a rank and a dtype. The shape and
    dtype of every other tensor are inferred by eager PyTorch's rules, and must
    agree with what its type declares. One run reports every op that it cannot
    take.

    The function starts by checking what `torch.bind_symbolic_shape` says of its
    arguments. Sizes that an op needs to be equal are compared at run time,
    unless that follows from those symbols.

    Numbers are folded where they are known, and are `arith` ops elsewhere. In a
    signature, a number is a tensor with no axes. Lists, tuples and strings
    exist only at compile time, and `print` and warnings are dropped.

    A branch on a known condition is replaced by the side that it takes, and any
    other by `scf.if`. An exception is a `te.check`, or an error if every call
    would raise it. A loop is `scf.for` or `scf.while`. One whose length is known
    is unrolled instead, up to 4096 times, if it changes a shape or a list or
    needs its index as a constant. A size that differs between branches or
    iterations becomes dynamic. Branches and loops nest at most 256 deep, and
    the loops of a function take at most 2^20 ops to lower.

    An op that draws random numbers reads and advances the mutable
    `ml_program.global` `@ingle.generator`, which `--ingle-globals-to-arguments`
    turns into state.

    Elements become signless, and a `uint8` argument or result is marked
    `ingle.unsigned`. A tensor has at most 32 axes and 2^40 elements.

    A complex tensor becomes two real ones. In a signature it is one, with a
    last axis of 2, and is marked `ingle.complex`. The roots of unity that an FFT
    needs become a weight, whose data goes in `ingle.weight_data`.

    ```mlir
    func.func @shift(%x: !torch.vtensor<[4],f32>, %y: !torch.vtensor<[],si64>)
        -> !torch.vtensor {
      %one = torch.constant.int 1
      %sum = torch.aten.add.Tensor %x, %y, %one
          : !torch.vtensor<[4],f32>, !torch.vtensor<[],si64>, !torch.int
          -> !torch.vtensor
      return %sum : !torch.vtensor
    }
    ```

    becomes

    ```mlir
    func.func @shift(%x: tensor<4xf32>, %y: tensor<i64>) -> tensor<4xf32> {
      %sum = te.compute (%i) : tensor<4xf32> {
        %a = te.load %x[%i] : tensor<4xf32>
        %b = te.load %y[] : tensor<i64>
        %c = arith.sitofp %b : i64 to f32
        %d = arith.addf %a, %c : f32
        te.yield %d : f32
      }
      return %sum : tensor<4xf32>
    }
    ```
  }];
  let dependentDialects = [
    "::ingle::te::TEDialect",
    "::mlir::ml_program::MLProgramDialect",
    "::mlir::scf::SCFDialect",
    "::mlir::tensor::TensorDialect",
  ];
}

#endif // INGLE_CONVERSION_TORCHTOTE_PASSES_TD
