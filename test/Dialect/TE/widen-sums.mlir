// RUN: ingle-opt %s --te-widen-sums -o %t && FileCheck %s < %t
// RUN: ingle-opt %t --te-widen-sums | diff %t -
// RUN: ingle-opt %s --te-widen-sums=cascades=false | FileCheck %s --check-prefix=PLAIN

// CHECK-LABEL: @terms
func.func @terms(%v: f32, %n: index, %count: i32) {
  %y = te.compute (%i, %j) : tensor<2x2xf32> {
    // CHECK: te.reduce add (%k0 < 4096) : f32
    %short = te.reduce add (%k < 4096) : f32 { te.yield %v : f32 }
    // CHECK: te.reduce max (%k0 < 5000) : f32
    %peak = te.reduce max (%k < 5000) : f32 { te.yield %v : f32 }
    // CHECK: te.reduce add (%k0 < 5000) : i32
    %exact = te.reduce add (%k < 5000) : i32 { te.yield %count : i32 }
    // CHECK: te.reduce add (%k0 < %arg1) : f64
    %unknown = te.reduce add (%k < %n) : f32 { te.yield %v : f32 }
    // CHECK:      %[[SUM:.+]] = te.reduce add (%k0 < 17, %k1 < 241) : f64
    // CHECK-NEXT:   %[[WIDE:.+]] = arith.extf %arg0
    // CHECK-NEXT:   te.yield %[[WIDE]]
    // CHECK:      %[[NARROW:.+]] = arith.truncf %[[SUM]]
    // CHECK-NEXT: te.yield %[[NARROW]]
    %long = te.reduce add (%k < 17, %l < 241) : f32 { te.yield %v : f32 }
    te.yield %long : f32
  }
  return
}

// CHECK-LABEL: @one_row_of_sums
func.func @one_row_of_sums(%v: f32, %n: index) {
  %y = te.compute (%i, %j) : tensor<1x9xf32> {
    // CHECK: te.reduce add (%k0 < 16777216) : f32
    // PLAIN: te.reduce add (%k0 < 16777216) : f64
    %short = te.reduce add (%k < 16777216) : f32 { te.yield %v : f32 }
    // CHECK: te.reduce add (%k0 < 16777217) : f64
    %long = te.reduce add (%k < 16777217) : f32 { te.yield %v : f32 }
    // CHECK: te.reduce add (%k0 < %arg1) : f64
    %unknown = te.reduce add (%k < %n) : f32 { te.yield %v : f32 }
    te.yield %long : f32
  }
  return
}

// CHECK-LABEL: @products
func.func @products(%x: tensor<65537xf32>, %w: tensor<65537xf32>) {
  %y = te.compute (%i, %j) : tensor<2x2xf32> {
    // CHECK: te.reduce add (%k0 < 65536) : f32
    %short = te.reduce add (%k < 65536) : f32 {
      %a = te.load %x[%k] : tensor<65537xf32>
      %b = te.load %w[%k] : tensor<65537xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    // CHECK: te.reduce add (%k0 < 65537) : f64
    %long = te.reduce add (%k < 65537) : f32 {
      %a = te.load %x[%k] : tensor<65537xf32>
      %b = te.load %w[%k] : tensor<65537xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    // The errors of squares do not cancel.
    // CHECK: te.reduce add (%k0 < 4097) : f64
    %squares = te.reduce add (%k < 4097) : f32 {
      %a = te.load %x[%k] : tensor<65537xf32>
      %p = arith.mulf %a, %a : f32
      te.yield %p : f32
    }
    te.yield %long : f32
  }
  return
}
