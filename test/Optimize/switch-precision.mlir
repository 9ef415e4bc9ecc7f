// RUN: ingle-opt %s --te-switch-precision | FileCheck %s
// RUN: ingle-opt %s --te-switch-precision --te-lower-precision=precision=bf16 \
// RUN:   | FileCheck %s --check-prefix=LOWERED
// RUN: ingle-opt %s --te-keep-precision=layers=w --te-switch-precision \
// RUN:   --te-lower-precision=precision=bf16 \
// RUN:   | FileCheck %s --check-prefix=KEPT --implicit-check-not=bf16 \
// RUN:       --implicit-check-not=ingle.lowers

// CHECK:       module attributes {ingle.full_precision = ["ingle.kept.w"]}
// CHECK-LABEL: @multiply(
// CHECK-SAME:    %[[X:[^:]+]]: tensor<2x16xf32>,
// CHECK-SAME:    %[[ON:[^:]+]]: tensor<i1> {ingle.name = "ingle.lowers.w", ingle.state},
// CHECK-SAME:    %[[W:[^:]+]]: tensor<8x16xf32> {ingle.name = "w"},
// CHECK-SAME:    %[[TWIN:[^:]+]]: tensor<8x16xf32> {ingle.name = "ingle.kept.w"})
// CHECK-SAME:    ingle.num_inputs = 2
// CHECK:       %[[FEWER:.+]] = te.compute
// CHECK:         te.load %[[W]][
// CHECK:       %[[FULL:.+]] = te.compute
// CHECK:         te.load %[[TWIN]][
// CHECK:       %[[CHOSEN:.+]] = te.compute
// CHECK-DAG:     %[[C:.+]] = te.load %[[ON]][]
// CHECK-DAG:     %[[A:.+]] = te.load %[[FEWER]][
// CHECK-DAG:     %[[B:.+]] = te.load %[[FULL]][
// CHECK:         arith.select %[[C]], %[[A]], %[[B]]
// CHECK:       return %[[CHOSEN]]

// LOWERED-LABEL: @multiply(
// LOWERED:       te.load {{.*}} : tensor<8x16xbf16>
// LOWERED:       te.load {{.*}} : tensor<8x16xf32>

// KEPT: ingle.full_precision = ["w"]
func.func @multiply(%x: tensor<2x16xf32>, %w: tensor<8x16xf32> {ingle.name = "w"})
    -> tensor<2x8xf32>
    attributes {ingle.num_inputs = 1 : i64, ingle.target = "x86-64-v3"} {
  %y = te.compute (%i, %j) : tensor<2x8xf32> {
    %sum = te.reduce add (%k < 16) : f32 {
      %a = te.load %x[%i, %k] : tensor<2x16xf32>
      %b = te.load %w[%j, %k] : tensor<8x16xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<2x8xf32>
}

// A method that only looks the weight up has the same switch.
// CHECK-LABEL: @look_up(
// CHECK-SAME:    "ingle.lowers.w"
// CHECK:       arith.select
func.func @look_up(%w: tensor<8x16xf32> {ingle.name = "w"}) -> tensor<16xf32>
    attributes {ingle.num_inputs = 0 : i64, ingle.target = "x86-64-v3"} {
  %y = te.compute (%i) : tensor<16xf32> {
    %v = te.load %w[3, %i] : tensor<8x16xf32>
    te.yield %v : f32
  }
  return %y : tensor<16xf32>
}

// CHECK-LABEL: @initialize() -> (tensor<i1> {ingle.name = "ingle.lowers.w", ingle.state})
// CHECK-SAME:    ingle.initializer
// CHECK:       arith.constant false
