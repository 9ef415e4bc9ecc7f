// The requests keep what the arguments and results said, so a function has the same description
// before and after the lazy passes.

// RUN: ingle-opt %s --ingle-describe-functions | FileCheck %s
// RUN: ingle-opt %s --lazy-get-input --lazy-set-output --ingle-describe-functions | FileCheck %s
// RUN: ingle-opt %s --lazy-set-output --lazy-get-input --ingle-describe-functions | FileCheck %s
// RUN: ingle-opt %s --lazy-get-input --lazy-set-output --convert-te-to-loops \
// RUN:   --ingle-describe-functions | FileCheck %s

// CHECK:      outputs = [{dtype = "uint8", name = "y", shape = array<i64: 4>},
// CHECK-SAME:            {dtype = "uint8", name = "x", shape = array<i64: 4>, writes_back = 0 : i64}]
// CHECK-SAME: weights = [{dtype = "uint8", name = "w", shape = array<i64: 4>}]
func.func @forward(%x: tensor<4xi8> {ingle.name = "x", ingle.unsigned},
                   %w: tensor<4xi8> {ingle.name = "w", ingle.unsigned})
    -> (tensor<4xi8> {ingle.name = "y", ingle.unsigned},
        tensor<4xi8> {ingle.name = "x", ingle.unsigned, ingle.writes_back = 0})
    attributes {ingle.num_inputs = 1, ingle.target = "x86-64"} {
  return %x, %w : tensor<4xi8>, tensor<4xi8>
}
