// RUN: ingle-opt %s --ingle-drop-copied-weights | FileCheck %s

// CHECK-LABEL: @prepare(
// CHECK-SAME:    %[[BOTH:[^:]+]]: tensor<2xf32> {ingle.name = "both"},
// CHECK-SAME:    %[[OLD:[^:]+]]: tensor<2xf32> {ingle.name = "old"})
// CHECK-SAME:    -> (tensor<2xf32> {ingle.name = "both.folded"}, tensor<2xf32> {ingle.name = "new"})
// CHECK:       %[[FOLDED:.+]] = arith.negf %[[BOTH]]
// CHECK:       return %[[FOLDED]], %[[OLD]] :
func.func @prepare(%copied: tensor<2xf32> {ingle.name = "copied"},
                   %both: tensor<2xf32> {ingle.name = "both"},
                   %old: tensor<2xf32> {ingle.name = "old"})
    -> (tensor<2xf32> {ingle.name = "copied"}, tensor<2xf32> {ingle.name = "both"},
        tensor<2xf32> {ingle.name = "both.folded"}, tensor<2xf32> {ingle.name = "new"})
    attributes {ingle.prepare} {
  %folded = arith.negf %both : tensor<2xf32>
  return %copied, %both, %folded, %old : tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
}

// CHECK-LABEL: @a_method_is_left_alone
// CHECK-NEXT:  return %{{.+}} : tensor<2xf32>
func.func @a_method_is_left_alone(%w: tensor<2xf32> {ingle.name = "w"})
    -> (tensor<2xf32> {ingle.name = "w"}) {
  return %w : tensor<2xf32>
}
