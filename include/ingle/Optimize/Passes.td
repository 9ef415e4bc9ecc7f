//===- Passes.td - Faster tensor expressions for a target --*- tablegen -*-===//

#ifndef INGLE_OPTIMIZE_PASSES_TD
#define INGLE_OPTIMIZE_PASSES_TD

include "mlir/Pass/PassBase.td"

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
  }];
  let dependentDialects = ["mlir::arith::ArithDialect",
                           "mlir::math::MathDialect"];
}

def LowerPrecision : Pass<"te-lower-precision", "mlir::ModuleOp"> {
  let summary = "Store the weights of products in fewer bits";
  let description = [{
    Applies to each weight that is a factor of a float32 sum of 16 or more
    products, but not to a depthwise convolution's, nor where both factors are
    constant. Sums stay in float32. Other readers of such a weight, as a tied
    embedding is, get the same rounded values, so that it is stored once.

    - With `bf16`, the weight is rounded to bfloat16. On a target with bfloat16
      dot products, so is the other factor, and both are stored in pairs: each
      element of the first half of a summed axis with one of the second. On a
      GPU the other factor is rounded too, for tensor cores.
    - With `int8`, each slice of the weight that one sum reads is scaled so that
      its largest magnitude is 127, and rounded. The scale multiplies the sum.
    - With `tf32`, each function for a GPU is marked `ingle.tf32`, and its
      schedules may round both factors of any float32 product.
  }];
  let options = [
    Option<"precision", "precision", "std::string", "\"\"",
           "bf16, int8 or tf32; with none, nothing changes">
  ];
  let dependentDialects = ["mlir::arith::ArithDialect",
                           "mlir::math::MathDialect"];
}

def UseDotProducts : Pass<"te-use-dot-products", "mlir::ModuleOp"> {
  let summary = "Multiply several narrow integers in each lane";
  let description = [{
    Applies to a contraction of two widened integers, if the target's table of
    matrix instructions has a dot product for their types. Both operands are
    packed into 32-bit words along one reduction axis, and the sum adds a
    `te.dot` of each two words. The result is exact.

    The length of that axis must be a multiple of the terms in a word. An operand
    that is no weight is packed in each call, so each of its elements must be
    used at least 8 times.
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
