// RUN: ingle-opt %s --te-verify-supported --verify-diagnostics

// expected-error @+1 {{cannot compile 'tensor<*xf32>': the number of axes must be known when compiling}}
func.func private @unranked(tensor<*xf32>)
// expected-error @+1 {{elements must be i1, i8, i16, i32, i64, f16, bf16, f32 or f64}}
func.func private @odd_width(tensor<2xi4>)
// expected-error @+1 {{the limit is 2^40 elements}}
func.func private @huge(tensor<1048576x1048577xi8>)
// expected-error @+1 {{the limit is 2^40 elements}}
func.func private @empty_with_huge_strides(tensor<0x1048576x1048577xi8>)
// expected-error @+1 {{the limit is 64 axes}}
func.func private @many_axes(tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>)
func.func private @at_the_limits(tensor<1048576x1048576xi1>, tensor<0xbf16>)

func.func @every_problem_in_one_run(%x: tensor<4xf32>, %v: f32, %n: index) {
  // expected-error @+1 {{cannot compile math.exp on tensors: state it as a te.compute}}
  %e = math.exp %x : tensor<4xf32>
  // A compute and a reduction may have dynamic extents.
  %open = te.compute (%i) [%n] : tensor<?xf32> { te.yield %v : f32 }
  %y = te.compute () : tensor<f32> {
    %a = te.reduce add (%k < %n) : f32 { te.yield %v : f32 }
    // expected-error @+1 {{cannot compile te.reduce: the limit is 2^40 elements}}
    %b = te.reduce add (%k < 1048576, %l < 1048577) : f32 { te.yield %v : f32 }
    // expected-error @+1 {{cannot compile llvm.fneg in a tensor expression: use arith and math ops}}
    %c = llvm.fneg %v : f32
    te.yield %c : f32
  }
  return
}

func.func @control_flow_is_supported(%x: tensor<4xf32>, %c: i1, %n: index) -> tensor<4xf32> {
  %y = scf.for %i = %n to %n step %n iter_args(%a = %x) -> tensor<4xf32> {
    %b = scf.if %c -> tensor<4xf32> {
      scf.yield %a : tensor<4xf32>
    } else {
      scf.yield %x : tensor<4xf32>
    }
    scf.yield %b : tensor<4xf32>
  }
  return %y : tensor<4xf32>
}

// -----

func.func @out_of_bounds(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = te.compute (%i) : tensor<4xf32> {
    // expected-error @+1 {{cannot compile te.load: a subscript goes out of bounds}}
    %v = te.load %x[%i + 1] : tensor<4xf32>
    te.yield %v : f32
  }
  return %y : tensor<4xf32>
}

// expected-error @+1 {{cannot compile @blocks: a function of tensors needs one block}}
func.func @blocks(%x: tensor<2xf32>) -> tensor<2xf32> {
  cf.br ^next
^next:
  return %x : tensor<2xf32>
}
