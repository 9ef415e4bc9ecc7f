// A function is described alike before and after its bools become bytes.
// DEFINE: %{opt} = ingle-opt %s --ingle-set-target=target=x86-64
// RUN: %{opt} --ingle-describe-functions | FileCheck %s
// RUN: %{opt} --lazy-get-input --lazy-set-output --convert-te-to-loops -o %t
// RUN: ingle-opt %t --ingle-describe-functions | FileCheck %s
// RUN: %{opt} --lazy-set-output --convert-te-to-loops --ingle-describe-functions | FileCheck %s
// RUN: ingle-opt %t --ingle-to-llvm | FileCheck %s --check-prefix=LIBRARY

// Without a sink, its result has become an argument.
// RUN: not %{opt} --convert-te-to-loops --ingle-to-llvm 2>&1 | FileCheck %s --check-prefix=REFUSED
// REFUSED: error: cannot compile 'forward': it writes to argument 4, but a library gives its results to a sink
// REFUSED: note: run --lazy-set-output before --convert-te-to-loops

// CHECK:      inputs = [{dtype = "bool", name = "x", shape = array<i64: 4>},
// CHECK-SAME:           {dtype = "int8", name = "bytes", shape = array<i64: 4>}]
// CHECK-SAME: outputs = [{dtype = "bool", name = "y", shape = array<i64: 4>}]
// CHECK-SAME: states = [{dtype = "bool", name = "seen", shape = array<i64: 4>}]
// CHECK-SAME: weights = [{dtype = "bool", name = "w", shape = array<i64: 4>}]
// CHECK-SAME: name = "start"
// CHECK-SAME: states = [{dtype = "bool", name = "seen", shape = array<i64: 4>}]
// LIBRARY:    @ingle_library
!flags = tensor<4xi1>
func.func @forward(%x: !flags {ingle.name = "x"}, %bytes: tensor<4xi8> {ingle.name = "bytes"},
                   %seen: !flags {ingle.name = "seen", ingle.state}, %w: !flags {ingle.name = "w"})
    -> (!flags {ingle.name = "y"}, !flags {ingle.name = "seen", ingle.state})
    attributes {ingle.num_inputs = 3} {
  %y = call @both(%seen, %w) : (!flags, !flags) -> !flags
  return %y, %x : !flags, !flags
}

func.func private @both(%a: !flags, %b: !flags) -> !flags attributes {ingle.task} {
  %y = te.compute (%i) : !flags {
    %left = te.load %a[%i] : !flags
    %right = te.load %b[%i] : !flags
    %both = arith.andi %left, %right : i1
    te.yield %both : i1
  }
  return %y : !flags
}

func.func @start() -> (!flags {ingle.name = "seen", ingle.state}) attributes {ingle.initializer} {
  %false = arith.constant false
  %none = te.compute (%i) : !flags { te.yield %false : i1 }
  return %none : !flags
}
