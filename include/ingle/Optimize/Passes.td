//===- Passes.td - Faster tensor expressions for a target --*- tablegen -*-===//

#ifndef INGLE_OPTIMIZE_PASSES_TD
#define INGLE_OPTIMIZE_PASSES_TD

include "mlir/Pass/PassBase.td"

def RecognizeAttention : Pass<"te-recognize-attention", "mlir::ModuleOp"> {
  let summary = "Make one op of attention that is written out";
  let description = [{
    Looks for a product, a softmax of its rows, and a product of that. Views and
    elementwise work may come between them, and end up in the op's body. It
    leaves them alone if anything else reads what passes between them, if the
    keys or the values are weights, or if the target has no kernel for the op.

    ```mlir
    func.func @attend(%x: tensor<8x4xf32>) -> tensor<8x4xf32> {
      %scores = te.compute (%i, %j) : tensor<8x8xf32> {
        %sum = te.reduce add (%d < 4) : f32 {
          %a = te.load %x[%i, %d] : tensor<8x4xf32>
          %b = te.load %x[%j, %d] : tensor<8x4xf32>
          %p = arith.mulf %a, %b : f32
          te.yield %p : f32
        }
        te.yield %sum : f32
      }
      %peaks = te.compute (%i) : tensor<8xf32> {
        %peak = te.reduce max (%j < 8) : f32 {
          %s = te.load %scores[%i, %j] : tensor<8x8xf32>
          te.yield %s : f32
        }
        te.yield %peak : f32
      }
      %powers = te.compute (%i, %j) : tensor<8x8xf32> {
        %s = te.load %scores[%i, %j] : tensor<8x8xf32>
        %peak = te.load %peaks[%i] : tensor<8xf32>
        %less = arith.subf %s, %peak : f32
        %power = math.exp %less : f32
        te.yield %power : f32
      }
      %totals = te.compute (%i) : tensor<8xf32> {
        %total = te.reduce add (%j < 8) : f32 {
          %power = te.load %powers[%i, %j] : tensor<8x8xf32>
          te.yield %power : f32
        }
        te.yield %total : f32
      }
      %weights = te.compute (%i, %j) : tensor<8x8xf32> {
        %power = te.load %powers[%i, %j] : tensor<8x8xf32>
        %total = te.load %totals[%i] : tensor<8xf32>
        %weight = arith.divf %power, %total : f32
        te.yield %weight : f32
      }
      %y = te.compute (%i, %e) : tensor<8x4xf32> {
        %sum = te.reduce add (%j < 8) : f32 {
          %a = te.load %weights[%i, %j] : tensor<8x8xf32>
          %b = te.load %x[%j, %e] : tensor<8x4xf32>
          %p = arith.mulf %a, %b : f32
          te.yield %p : f32
        }
        te.yield %sum : f32
      }
      return %y : tensor<8x4xf32>
    }
    ```

    becomes

    ```mlir
    func.func @attend(%arg0: tensor<8x4xf32>) -> tensor<8x4xf32> {
      %0 = te.attention (%i0 < 8, %i1 < 4, %j < 8, %d < 4) query_axis 0 product(%product: f32) : tensor<8x4xf32> {
        %1 = te.load %arg0[%i0, %d] : tensor<8x4xf32>
        %2 = te.load %arg0[%j, %d] : tensor<8x4xf32>
        %3 = te.load %arg0[%j, %i1] : tensor<8x4xf32>
        te.attend %1, %2, %3, %product : f32
      }
      return %0 : tensor<8x4xf32>
    }
    ```
  }];
  let dependentDialects = ["mlir::arith::ArithDialect"];
}

def ExpandAttention : Pass<"te-expand-attention", "mlir::func::FuncOp"> {
  let summary = "State attention as computes";
  let description = [{
    Replaces each `te.attention` that the target has no kernel for by computes:
    the products, the scores, each row's peak, the exponentials, their total,
    and their product with the values, which is divided last.

    The computes leave out the keys after the last one that any query sees, by
    a size that the mask decides. If that differs among 512 or more queries,
    they are cut into up to four runs, each with its own size.

    Here it runs with `all=true`:

    ```mlir
    func.func @attend(%x: tensor<8x4xf32>) -> tensor<8x4xf32> {
      %y = te.attention (%i < 8, %e < 4, %j < 8, %d < 4) query_axis 0
          product(%p: f32) or_zero : tensor<8x4xf32> {
        %query = te.load %x[%i, %d] : tensor<8x4xf32>
        %key = te.load %x[%j, %d] : tensor<8x4xf32>
        %value = te.load %x[%j, %e] : tensor<8x4xf32>
        te.attend %query, %key, %value, %p : f32
      }
      return %y : tensor<8x4xf32>
    }
    ```

    becomes

    ```mlir
    func.func @attend(%arg0: tensor<8x4xf32>) -> tensor<8x4xf32> {
      %0 = te.compute (%i0, %i1) : tensor<8x8xf32> {
        %7 = te.reduce add (%k0 < 4) : f32 {
          %8 = te.load %arg0[%i0, %k0] : tensor<8x4xf32>
          %9 = te.load %arg0[%i1, %k0] : tensor<8x4xf32>
          %10 = arith.mulf %8, %9 : f32
          te.yield %10 : f32
        }
        te.yield %7 : f32
      }
      %1 = te.compute (%i0, %i1) : tensor<8x8xf32> {
        %7 = te.load %0[%i0, %i1] : tensor<8x8xf32>
        te.yield %7 : f32
      }
      %2 = te.compute (%i0) : tensor<8xf32> {
        %7 = te.reduce max (%k0 < 8) : f32 {
          %8 = te.load %1[%i0, %k0] : tensor<8x8xf32>
          te.yield %8 : f32
        }
        te.yield %7 : f32
      }
      %3 = te.compute (%i0, %i1) : tensor<8x8xf32> {
        %7 = te.load %2[%i0] : tensor<8xf32>
        %8 = te.load %1[%i0, %i1] : tensor<8x8xf32>
        %cst = arith.constant 0xFF800000 : f32
        %9 = arith.cmpf oeq, %7, %cst : f32
        %cst_0 = arith.constant 0.000000e+00 : f32
        %10 = arith.select %9, %cst_0, %7 : f32
        %11 = arith.subf %8, %10 : f32
        %12 = math.exp %11 : f32
        te.yield %12 : f32
      }
      %4 = te.compute (%i0) : tensor<8xf32> {
        %7 = te.reduce add (%k0 < 8) : f32 {
          %8 = te.load %3[%i0, %k0] : tensor<8x8xf32>
          te.yield %8 : f32
        }
        te.yield %7 : f32
      }
      %5 = te.compute (%i0, %i1) : tensor<8x4xf32> {
        %7 = te.reduce add (%k0 < 8) : f32 {
          %8 = te.load %3[%i0, %k0] : tensor<8x8xf32>
          %9 = te.load %arg0[%k0, %i1] : tensor<8x4xf32>
          %10 = arith.mulf %8, %9 : f32
          te.yield %10 : f32
        }
        te.yield %7 : f32
      }
      %6 = te.compute (%i0, %i1) : tensor<8x4xf32> {
        %7 = te.load %4[%i0] : tensor<8xf32>
        %cst = arith.constant 0.000000e+00 : f32
        %8 = arith.cmpf oeq, %7, %cst : f32
        %9 = te.load %5[%i0, %i1] : tensor<8x4xf32>
        %cst_0 = arith.constant 1.000000e+00 : f32
        %10 = arith.select %8, %cst_0, %7 : f32
        %11 = arith.divf %9, %10 : f32
        te.yield %11 : f32
      }
      return %6 : tensor<8x4xf32>
    }
    ```
  }];
  let options = [
    Option<"all", "all", "bool", "false",
           "Expand the ops that the target has a kernel for, too">
  ];
  let dependentDialects = ["mlir::arith::ArithDialect",
                           "mlir::math::MathDialect"];
}

def BoundAttention : Pass<"te-bound-attention", "mlir::func::FuncOp"> {
  let summary = "Find the keys that a mask leaves to each query";
  let description = [{
    If a mask is added to the scores of a `te.attention` or selects among them,
    and there may be more than 64 keys, two computes find the first and the last
    key that it shows to each query. They become the op's bounds, so its kernel
    skips what a causal mask, a window, padding or an unfilled cache hides.
    Layers with the same mask share the computes.

    A mask hides a key with -inf, or with a number near the lowest float. A row
    that has only the latter keeps all its keys, since they then weigh the same.

    ```mlir
    func.func @attend(%x: tensor<99x4xf32>, %mask: tensor<99xf32>) -> tensor<99x4xf32> {
      %y = te.attention (%i < 99, %e < 4, %j < 99, %d < 4) query_axis 0
          product(%p: f32) : tensor<99x4xf32> {
        %query = te.load %x[%i, %d] : tensor<99x4xf32>
        %key = te.load %x[%j, %d] : tensor<99x4xf32>
        %value = te.load %x[%j, %e] : tensor<99x4xf32>
        %bias = te.load %mask[%j] : tensor<99xf32>
        %score = arith.addf %p, %bias : f32
        te.attend %query, %key, %value, %score : f32
      }
      return %y : tensor<99x4xf32>
    }
    ```

    becomes

    ```mlir
    func.func @attend(%arg0: tensor<99x4xf32>, %arg1: tensor<99xf32>) -> tensor<99x4xf32> {
      %0 = te.compute () : tensor<i64> {
        %3 = te.reduce min (%k0 < 99) : i32 {
          %cst = arith.constant 0.000000e+00 : f32
          %7 = te.load %arg1[%k0] : tensor<99xf32>
          %8 = arith.addf %cst, %7 : f32
          %9 = arith.index_cast %k0 : index to i64
          %10 = arith.trunci %9 : i64 to i32
          %cst_0 = arith.constant -3.36879526E+38 : f32
          %11 = arith.cmpf ole, %8, %cst_0 : f32
          %true = arith.constant true
          %12 = arith.xori %11, %true : i1
          %cst_1 = arith.constant 0xFF800000 : f32
          %13 = arith.cmpf une, %8, %cst_1 : f32
          %c2147483647_i32_2 = arith.constant 2147483647 : i32
          %14 = arith.select %12, %10, %c2147483647_i32_2 : i32
          te.yield %14 : i32
        }
        %c2147483647_i32 = arith.constant 2147483647 : i32
        %4 = arith.cmpi eq, %3, %c2147483647_i32 : i32
        %c0_i32 = arith.constant 0 : i32
        %5 = arith.select %4, %c0_i32, %3 : i32
        %6 = arith.extsi %5 : i32 to i64
        te.yield %6 : i64
      }
      %1 = te.compute () : tensor<i64> {
        %3 = te.reduce max (%k0 < 99) : i32 {
          %cst = arith.constant 0.000000e+00 : f32
          %9 = te.load %arg1[%k0] : tensor<99xf32>
          %10 = arith.addf %cst, %9 : f32
          %11 = arith.index_cast %k0 : index to i64
          %12 = arith.trunci %11 : i64 to i32
          %cst_2 = arith.constant -3.36879526E+38 : f32
          %13 = arith.cmpf ole, %10, %cst_2 : f32
          %true = arith.constant true
          %14 = arith.xori %13, %true : i1
          %cst_3 = arith.constant 0xFF800000 : f32
          %15 = arith.cmpf une, %10, %cst_3 : f32
          %c-1_i32_4 = arith.constant -1 : i32
          %c-2_i32 = arith.constant -2 : i32
          %16 = arith.select %15, %c-1_i32_4, %c-2_i32 : i32
          %17 = arith.select %14, %12, %16 : i32
          te.yield %17 : i32
        }
        %c-1_i32 = arith.constant -1 : i32
        %4 = arith.cmpi eq, %3, %c-1_i32 : i32
        %c99_i64 = arith.constant 99 : i64
        %c0_i32 = arith.constant 0 : i32
        %c0_i32_0 = arith.constant 0 : i32
        %5 = arith.maxsi %3, %c0_i32_0 : i32
        %6 = arith.extsi %5 : i32 to i64
        %c1_i64 = arith.constant 1 : i64
        %c1_i64_1 = arith.constant 1 : i64
        %7 = arith.addi %6, %c1_i64_1 : i64
        %8 = arith.select %4, %c99_i64, %7 : i64
        te.yield %8 : i64
      }
      %2 = te.attention (%i0 < 99, %i1 < 4, %j < 99, %d < 4) query_axis 0 product(%product: f32) : tensor<99x4xf32> {
        %3 = te.load %arg0[%i0, %d] : tensor<99x4xf32>
        %4 = te.load %arg0[%j, %d] : tensor<99x4xf32>
        %5 = te.load %arg0[%j, %i1] : tensor<99x4xf32>
        %6 = te.load %arg1[%j] : tensor<99xf32>
        %7 = arith.addf %product, %6 : f32
        %8 = te.load %0[] : tensor<i64>
        %9 = te.load %1[] : tensor<i64>
        te.attend %3, %4, %5, %7 from %8 to %9 {hint} : f32
      }
      return %2 : tensor<99x4xf32>
    }
    ```
  }];
  let dependentDialects = ["mlir::arith::ArithDialect"];
}

def FoldDequantization : Pass<"te-fold-dequantization", "mlir::func::FuncOp"> {
  let summary = "Multiply the bytes that quantized tensors are stored as";
  let description = [{
    Applies to a contraction whose operands are dequantized: each is a byte,
    less a zero point, times scales. Views and conversions may lie between those
    steps. If no scale or zero point changes along the sum, and the sum cannot
    overflow int32, it becomes a product of the bytes. The zero points are taken
    off afterwards, exactly, by way of each operand's own sum. Padding becomes
    the zero point, which must be a constant for that.

    Otherwise, an operand that is a dequantized weight is decoded inside the
    sum. A gather from such a weight decodes only what it picks. A matrix of
    16-bit floats that is widened to float32 is widened inside the sum too.

    ```mlir
    func.func @linear(%a: tensor<2x8xi8>, %w: tensor<4x8xi8>, %scale: f32) -> tensor<2x4xf32> {
      %x = te.compute (%m, %k) : tensor<2x8xf32> {
        %level = te.load %a[%m, %k] : tensor<2x8xi8>
        %steps = arith.uitofp %level : i8 to f32
        %v = arith.mulf %steps, %scale : f32
        te.yield %v : f32
      }
      %y = te.compute (%m, %n) : tensor<2x4xf32> {
        %dot = te.reduce add (%k < 8) : f32 {
          %left = te.load %x[%m, %k] : tensor<2x8xf32>
          %level = te.load %w[%n, %k] : tensor<4x8xi8>
          %right = arith.sitofp %level : i8 to f32
          %p = arith.mulf %left, %right : f32
          te.yield %p : f32
        }
        te.yield %dot : f32
      }
      return %y : tensor<2x4xf32>
    }
    ```

    becomes

    ```mlir
    func.func @linear(%a: tensor<2x8xi8>, %w: tensor<4x8xi8>, %scale: f32) -> tensor<2x4xf32> {
      %y = te.compute (%m, %n) : tensor<2x4xf32> {
        %dot = te.reduce add (%k < 8) : i32 {
          %first = te.load %a[%m, %k] : tensor<2x8xi8>
          %left = arith.extui %first : i8 to i32
          %second = te.load %w[%n, %k] : tensor<4x8xi8>
          %right = arith.extsi %second : i8 to i32
          %p = arith.muli %left, %right : i32
          te.yield %p : i32
        }
        %steps = arith.sitofp %dot : i32 to f32
        %v = arith.mulf %steps, %scale : f32
        te.yield %v : f32
      }
      return %y : tensor<2x4xf32>
    }
    ```
  }];
  let dependentDialects = ["mlir::arith::ArithDialect"];
}

def FoldGathers : Pass<"te-fold-gathers", "mlir::func::FuncOp"> {
  let summary = "Multiply by gathered matrices where they lie";
  let description = [{
    Applies to a contraction whose operand is gathered from a stack of matrices,
    as the chosen experts of a mixture are. The contraction then loads from the
    stack itself, which can be packed and have its precision lowered, and no
    matrix is copied. Views, widening and the scales of integers may lie between
    the gather and the product.

    If each matrix meets 16 rows or more, a copy costs little. The gather is
    then folded only if the stack is a weight, and the back end can tile the
    result.

    ```mlir
    func.func @experts(%x: tensor<2x8xf32>, %ids: tensor<2xi64>,
                       %w: tensor<9x4x8xf32>) -> tensor<2x4xf32> {
      %chosen = te.compute (%r, %n, %k) : tensor<2x4x8xf32> {
        %id = te.load %ids[%r] : tensor<2xi64>
        %e = arith.index_cast %id : i64 to index
        %v = te.load %w[%e, %n, %k] : tensor<9x4x8xf32>
        te.yield %v : f32
      }
      %y = te.compute (%r, %n) : tensor<2x4xf32> {
        %dot = te.reduce add (%k < 8) : f32 {
          %a = te.load %x[%r, %k] : tensor<2x8xf32>
          %b = te.load %chosen[%r, %n, %k] : tensor<2x4x8xf32>
          %p = arith.mulf %a, %b : f32
          te.yield %p : f32
        }
        te.yield %dot : f32
      }
      return %y : tensor<2x4xf32>
    }
    ```

    becomes

    ```mlir
    func.func @experts(%x: tensor<2x8xf32>, %ids: tensor<2xi64>,
                       %w: tensor<9x4x8xf32>) -> tensor<2x4xf32> {
      %y = te.compute (%r, %n) : tensor<2x4xf32> {
        %id = te.load %ids[%r] : tensor<2xi64>
        %e = arith.index_cast %id : i64 to index
        %dot = te.reduce add (%k < 8) : f32 {
          %a = te.load %x[%r, %k] : tensor<2x8xf32>
          %b = te.load %w[%e, %n, %k] : tensor<9x4x8xf32>
          %p = arith.mulf %a, %b : f32
          te.yield %p : f32
        }
        te.yield %dot : f32
      }
      return %y : tensor<2x4xf32>
    }
    ```
  }];
  let dependentDialects = ["mlir::arith::ArithDialect"];
}

def KeepPrecision : Pass<"te-keep-precision", "mlir::ModuleOp"> {
  let summary = "Choose the layers whose precision is not lowered";
  let description = [{
    Adds the weights of the given layers to the module's `ingle.full_precision`.
    A name covers all that is beneath it, and `*` in it stands for any text. A
    tied weight goes by any of its `ingle.checkpoint_names`. A name that covers
    no tensor is an error. For example, with `layers=head`,

    ```mlir
    func.func @forward(%w: tensor<4xf32> {ingle.name = "head.weight"})
        -> tensor<4xf32> attributes {ingle.num_inputs = 0 : i64} {
      return %w : tensor<4xf32>
    }
    ```

    becomes

    ```mlir
    module attributes {ingle.full_precision = ["head.weight"]} {
      func.func @forward(%w: tensor<4xf32> {ingle.name = "head.weight"})
          -> tensor<4xf32> attributes {ingle.num_inputs = 0 : i64} {
        return %w : tensor<4xf32>
      }
    }
    ```
  }];
  let options = [
    ListOption<"layers", "layers", "std::string",
               "The layers' names in PyTorch; with none, nothing changes">
  ];
}

def SwitchPrecision : Pass<"te-switch-precision", "mlir::ModuleOp"> {
  let summary = "Let each call choose which weights have fewer bits";
  let description = [{
    This is how `ingle.verify` measures each layer's error with one compilation.
    Each weight `W` that `--te-lower-precision` may change gets a twin,
    `ingle.kept.W`, which is listed in `ingle.full_precision` and must be given
    the same data. It also gets a bool state, `ingle.lowers.W`, which starts
    false. So `y = product(x, W)` turns into

    ```text
    y = select(ingle.lowers.W, product(x, W), product(x, ingle.kept.W))
    ```

    and so does each other reader of `W`, such as a tied embedding's lookup.
  }];
  let dependentDialects = ["mlir::arith::ArithDialect"];
}

def UseWinograd : Pass<"te-use-winograd", "mlir::ModuleOp"> {
  let summary = "Do 3 by 3 convolutions with fewer multiplications";
  let description = [{
    Rewrites a float32 sum of products that slides a 3 by 3 weight over two axes,
    one step at a time, by Winograd's method. Three computes take its place: a
    transform of the input's tiles, a product for each point of a tile, and a
    transform back. A tile of 2 by 2 results takes 16 multiplications in place of
    36, and one of 4 by 4 takes 36 in place of 144.

    The transformed weight is 1.8 or 4 times as large, and is marked `te.stored`.
    So each weight gets the tile that saves most time for its bytes, or none,
    while the module's weights stay within twice their size. A weight that has any
    other use is left alone, and so is a convolution for a GPU.

    A tile would spread a NaN, an infinity, or the rounding error of a huge input
    to its other results. So for the large tile, two more computes compare each
    window of the input with its tile. A `te.fallback` takes the plain sum for
    each result that is not finite or whose window is far smaller.

    With `precision=int8`, a tile must also beat the integer products that
    `--te-lower-precision` would give the convolution.
  }];
  let options = [
    Option<"precision", "precision", "std::string", "\"\"",
           "The precision that --te-lower-precision will be given">
  ];
  let dependentDialects = ["mlir::arith::ArithDialect",
                           "mlir::math::MathDialect"];
}

def LowerPrecision : Pass<"te-lower-precision", "mlir::ModuleOp"> {
  let summary = "Store the weights of products in fewer bits";
  let description = [{
    Applies to each weight that is a factor of a float32 sum of 16 or more
    products, but not to a depthwise convolution's, nor where both factors are
    constant. Other readers of such a weight, as a tied
    embedding is, get the same rounded values, so that it is stored once.

    - With `bf16`, the weight is rounded to bfloat16. On a target with bfloat16
      dot products, so is the other factor, and both are stored in pairs: each
      element of the first half of a summed axis with one of the second. On a
      GPU the other factor is rounded too, for tensor cores.
    - With `int8`, each slice of the weight that one sum reads is scaled so that
      its largest magnitude is 127, and rounded. The scale multiplies the sum.
      On a target with integer dot products, a linear layer does the same to
      each row of its input, and sums the products in `i32`. Both factors are
      first rotated by Hadamard transforms, which spread their outliers. The
      input takes `i16` if it has at most 4 rows. A layer keeps its float32
      input if it has under 64 terms or columns, if it is a router, or if a
      steep function such as a logarithm takes its result.
    - With `int4`, the matrix of such a linear layer is stored as codes of 4
      bits, with a multiplier for each 64. A product of up to 32 rows decodes
      them with `te.lookup`, and any other first unpacks them into bytes. The
      layer that makes attention's values, a last layer that widens, a tied
      embedding and all other weights are treated as with `int8`. It is an error
      on a GPU.
    - With `tf32`, each function for a GPU is marked `ingle.tf32`, and its
      schedules may round both factors of any float32 product.
  }];
  let options = [
    Option<"precision", "precision", "std::string", "\"\"",
           "bf16, int8, int4 or tf32; with none, nothing changes">
  ];
  let dependentDialects = ["mlir::arith::ArithDialect",
                           "mlir::math::MathDialect"];
}

def UseDotProducts : Pass<"te-use-dot-products", "mlir::ModuleOp"> {
  let summary = "Multiply several narrow numbers in each lane";
  let description = [{
    Applies to a contraction of two widened integers, or to the sums of its
    groups, if the target's table of matrix instructions has a dot product for
    the weight's type. Both operands are packed into words along one reduction
    axis, and the sum adds a `te.dot` of each two words. The result is exact.

    - A weight's words depend only on the weight and the target, and its other
      readers load those too.
    - The other operand is widened, or offset by half its range, if the
      instruction needs that. Sums of the weight undo the offset.
    - An axis that the words do not divide is padded. Its length must not vary.
    - An operand that is no weight is packed in each call, so each of its
      elements must be used at least 8 times.

    The pass does the same for a bfloat16 weight, if all that it is multiplied
    by is bfloat16 too. So it rounds no operand.
  }];
  let dependentDialects = ["mlir::arith::ArithDialect"];
}

def ChooseLayouts : Pass<"te-choose-layouts", "mlir::func::FuncOp"> {
  let summary = "Lay tensors out so that vectors read and write them whole";
  let description = [{
    Goes through a public function in order. For each compute it does the
    following, for the function's `ingle.target` or else for the host.

    - It reads through views, unless a reduction would then need a division in
      its loop.
    - It moves the axis that vectors should run along to the end. The old order
      is a view of the new, so a layout spreads to the readers: a convolution's
      channels stay last through the whole network.
    - In a contraction, it pads an operand in a copy, to keep guards out of the
      inner loop. It packs the operand that vectors load into panels that the
      kernel reads front to back, if that is a weight or is not contiguous.
      Gathers read a packed weight through its panels, so a tied embedding is
      stored once. For a GPU it pads nothing, and packs only weights.
    - It transposes an operand in a copy if that is a sliding window, which
      packing would store many times, or if its terms lie far apart.
    - A packed operand keeps its type, and the kernel decodes it. Its scales and
      zero points are packed in the same panels, one for each group. If data
      picks one of several matrices, each of them is packed.
    - It orders a reduction's indices by stride, and merges contiguous ones.

    ```mlir
    func.func @linear(%x: tensor<5x7xf32>, %w: tensor<32x7xf32>)
        -> tensor<5x32xf32>
        attributes {ingle.num_inputs = 1, ingle.target = "x86-64-v3"} {
      %y = te.compute (%i, %j) : tensor<5x32xf32> {
        %dot = te.reduce add (%k < 7) : f32 {
          %a = te.load %x[%i, %k] : tensor<5x7xf32>
          %b = te.load %w[%j, %k] : tensor<32x7xf32>
          %p = arith.mulf %a, %b : f32
          te.yield %p : f32
        }
        te.yield %dot : f32
      }
      return %y : tensor<5x32xf32>
    }
    ```

    becomes

    ```mlir
    func.func @linear(%x: tensor<5x7xf32>, %w: tensor<32x7xf32>)
        -> tensor<5x32xf32>
        attributes {ingle.num_inputs = 1, ingle.target = "x86-64-v3"} {
      %panels = te.compute (%p, %k, %j) {te.packed} : tensor<2x7x16xf32> {
        %v = te.load %w[%p * 16 + %j, %k] : tensor<32x7xf32>
        te.yield %v : f32
      }
      %y = te.compute (%i, %j) : tensor<5x32xf32> {
        %dot = te.reduce add (%k < 7) : f32 {
          %a = te.load %x[%i, %k] : tensor<5x7xf32>
          %b = te.load %panels[%j floordiv 16, %k, %j mod 16] : tensor<2x7x16xf32>
          %p = arith.mulf %a, %b : f32
          te.yield %p : f32
        }
        te.yield %dot : f32
      }
      return %y : tensor<5x32xf32>
    }
    ```
  }];
  let dependentDialects = ["mlir::arith::ArithDialect"];
}

def GroupRows : Pass<"te-group-rows", "mlir::func::FuncOp"> {
  let summary = "Multiply the rows that pick the same matrix together";
  let description = [{
    Applies to a contraction in which data picks a matrix for each row, as
    `--te-fold-gathers` leaves it. The pass sorts the rows by their choice, and
    makes a loop over the matrices. For each that is picked, the loop has an
    ordinary product of its rows, and scatters that into the result. So each
    matrix is read once at most, and only one is needed at a time.

    ```text
    y[r, n] = sum over k of x[r, k] * w[expert[r], n, k]
    ```

    turns into

    ```text
    order     = the rows, sorted by expert
    starts[e] = how many rows pick a matrix before e
    sorted[r] = x[order[r]]
    for each e that some row picks:
      part[i, n] = sum over k of sorted[starts[e] + i, k] * w[e, n, k]
      y[order[starts[e] + i]] = part[i]
    ```

    A contraction stays as it is in these cases:

    - It has at most 2 rows, or a quarter as many rows as matrices.
    - Each choice serves 16 rows or more already.
    - A matrix has fewer than 4,096 elements, or fewer than there are matrices.
    - The choice is not one whole subscript, along an axis of static size.
  }];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::scf::SCFDialect"];
}

def LiftWeightTransforms : Pass<"lift-weight-transforms", "mlir::ModuleOp"> {
  let summary = "Move the work on weights alone into a function `prepare`";
  let description = [{
    `prepare` takes the original weights and returns those that the public
    functions take from now on, each once, changed or not. Weights with the same
    `ingle.name` are one weight. A value is lifted only if it takes no more
    bytes than what it is made from, so a broadcast or a widening never is.
    Padding in a `te.packed` compute does not count, and a `te.stored` compute
    is lifted whatever its size. A method that only gathers
    from a weight reads the copy that another method packs. A module with no
    weights, or with a `prepare`, is left alone.

    ```mlir
    func.func @forward(%w: tensor<4xf32> {ingle.name = "w"}) -> tensor<4xf32>
        attributes {ingle.num_inputs = 0} {
      %e = te.compute (%i) : tensor<4xf32> {
        %v = te.load %w[%i] : tensor<4xf32>
        %r = math.exp %v : f32
        te.yield %r : f32
      }
      return %e : tensor<4xf32>
    }
    ```

    becomes

    ```mlir
    func.func @forward(%e: tensor<4xf32> {ingle.name = "w.folded"})
        -> tensor<4xf32> attributes {ingle.num_inputs = 0} {
      return %e : tensor<4xf32>
    }
    func.func @prepare(%w: tensor<4xf32> {ingle.name = "w"})
        -> (tensor<4xf32> {ingle.name = "w.folded"})
        attributes {ingle.num_inputs = 0, ingle.prepare} {
      %e = te.compute (%i) : tensor<4xf32> {
        %v = te.load %w[%i] : tensor<4xf32>
        %r = math.exp %v : f32
        te.yield %r : f32
      }
      return %e : tensor<4xf32>
    }
    ```
  }];
}

def Fuse : Pass<"te-fuse", "mlir::func::FuncOp"> {
  let summary = "Compute values where they are read";
  let description = [{
    Substitutes a compute into its only reader, which saves a buffer. No work is
    ever repeated, so the reader must read each element once.

    - Nothing enters a sum of products, whose operands must stay plain loads.
    - A reduction enters only a map that reads it in order. The map becomes its
      epilogue, and takes its layer's name.
    - A reader that pads its producer, or joins it to others, takes in only a
      few cheap ops, which also run where their result is not used.
    - A map of narrow integers enters the compute that packs it into words,
      unless it can be an epilogue.
    - A body grows to at most 256 ops.
    - Nothing moves in a function that releases weights.

    `--remarks-filter=fusion` prints the reason for each compute that stays.

    ```mlir
    func.func @f(%x: tensor<8xf32>) -> tensor<8xf32> {
      %e = te.compute (%i) : tensor<8xf32> {
        %v = te.load %x[%i] : tensor<8xf32>
        %r = math.exp %v : f32
        te.yield %r : f32
      }
      %y = te.compute (%i) : tensor<8xf32> {
        %v = te.load %e[7 - %i] : tensor<8xf32>
        %r = arith.negf %v : f32
        te.yield %r : f32
      }
      return %y : tensor<8xf32>
    }
    ```

    becomes

    ```mlir
    func.func @f(%x: tensor<8xf32>) -> tensor<8xf32> {
      %y = te.compute (%i) : tensor<8xf32> {
        %v = te.load %x[-%i + 7] : tensor<8xf32>
        %e = math.exp %v : f32
        %r = arith.negf %e : f32
        te.yield %r : f32
      }
      return %y : tensor<8xf32>
    }
    ```
  }];
  let dependentDialects = ["mlir::arith::ArithDialect"];
}

def SplitReductions : Pass<"te-split-reductions", "mlir::func::FuncOp"> {
  let summary = "Give a long reduction with few results to several threads";
  let description = [{
    Threads share out the elements of a compute. Where those are too few and
    their terms are many, a new compute reduces each of several parts of the
    terms, and the old one combines the parts. The parts depend on the shapes
    and the target, and never on the number of threads.

    ```mlir
    func.func @f(%x: tensor<524288xf32>) -> tensor<f32>
        attributes {ingle.target = "x86-64-v3"} {
      %y = te.compute () : tensor<f32> {
        %peak = te.reduce max (%k < 524288) : f32 {
          %v = te.load %x[%k] : tensor<524288xf32>
          te.yield %v : f32
        }
        te.yield %peak : f32
      }
      return %y : tensor<f32>
    }
    ```

    becomes

    ```mlir
    func.func @f(%x: tensor<524288xf32>) -> tensor<f32>
        attributes {ingle.target = "x86-64-v3"} {
      %parts = te.compute (%p) : tensor<8xf32> {
        %peak = te.reduce max (%k < 65536) : f32 {
          %v = te.load %x[%p * 65536 + %k] : tensor<524288xf32>
          te.yield %v : f32
        }
        te.yield %peak : f32
      }
      %y = te.compute () : tensor<f32> {
        %peak = te.reduce max (%p < 8) : f32 {
          %v = te.load %parts[%p] : tensor<8xf32>
          te.yield %v : f32
        }
        te.yield %peak : f32
      }
      return %y : tensor<f32>
    }
    ```
  }];
  let dependentDialects = ["mlir::arith::ArithDialect"];
}

def OutlineTasks : Pass<"te-outline-tasks", "mlir::ModuleOp"> {
  let summary = "Make a function of each distinct kernel";
  let description = [{
    Moves each compute or scan into a private function marked `ingle.task`,
    named after its layer. Tasks that differ only in names are one function. A
    reduction along rows shares a task with the computes after it that read it
    row by row, so a softmax or a norm is one kernel. A run of computes shares one
    if it is likely to be faster patch by patch, and so do neighbouring products
    of a few rows that have an operand in common. Sizes that vary come in as
    arguments.

    Computes share a task only if `--te-schedule` has a way to run them together.
    `--remarks-filter=grouping` prints why a compute and its reader do not.

    ```mlir
    func.func @f(%x: tensor<8xf32>) -> tensor<8xf32>
        attributes {ingle.target = "x86-64"} {
      %y = te.compute (%i) : tensor<8xf32> {
        %v = te.load %x[%i] : tensor<8xf32>
        %r = math.exp %v : f32
        te.yield %r : f32
      } loc("head.act")
      return %y : tensor<8xf32>
    }
    ```

    becomes

    ```mlir
    func.func @f(%x: tensor<8xf32>) -> tensor<8xf32>
        attributes {ingle.target = "x86-64"} {
      %y = call @task.head.act(%x) : (tensor<8xf32>) -> tensor<8xf32>
      return %y : tensor<8xf32>
    }
    func.func private @task.head.act(%x: tensor<8xf32>) -> tensor<8xf32>
        attributes {ingle.target = "x86-64", ingle.task, no_inline} {
      %y = te.compute (%i) : tensor<8xf32> {
        %v = te.load %x[%i] : tensor<8xf32>
        %r = math.exp %v : f32
        te.yield %r : f32
      }
      return %y : tensor<8xf32>
    }
    ```
  }];
}

#endif // INGLE_OPTIMIZE_PASSES_TD
