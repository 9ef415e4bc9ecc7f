// RUN: ingle-opt %s --ingle-to-llvm=target=x86-64-v3 --split-input-file --verify-diagnostics | FileCheck %s

// Calls on a weight alone are neither lifted, merged nor removed, and the
// function may have a method's name.
// CHECK:         module attributes {ingle.external_modules = ["/src/f.c", "/src/g.o"]
// CHECK-NOT:     @method.prepare
// CHECK:         llvm.func internal @method.forward(
// CHECK-COUNT-3: llvm.call @forward(%{{.+}}) : (!llvm.ptr) -> i32
// CHECK:         llvm.func hidden @forward(!llvm.ptr) -> i32{{$}}
module attributes {ingle.external_modules = ["/src/f.c", "/src/g.o"]} {
  func.func @forward(%w: tensor<4xf32> {ingle.name = "w"}) -> (tensor<4xf32>, tensor<4xf32>)
      attributes {ingle.num_inputs = 0 : i64} {
    %a = te.external "forward"(%w) for "mine.f" : (tensor<4xf32>) -> tensor<4xf32>
    %b = te.external "forward"(%w) for "mine.f" : (tensor<4xf32>) -> tensor<4xf32>
    %unused = te.external "forward"(%w) for "mine.f" : (tensor<4xf32>) -> tensor<4xf32>
    return %a, %b : tensor<4xf32>, tensor<4xf32>
  }
}

// -----

llvm.mlir.global private constant @taken(0 : i32) : i32

func.func @forward() -> tensor<4xf32> {
  // expected-error @below {{cannot call a function named "taken": the library has a symbol of that name; rename it}}
  %y = te.external "taken"() for "mine.f" : () -> tensor<4xf32>
  return %y : tensor<4xf32>
}
