// RUN: ingle-opt %s --te-fuse --remarks-filter=fusion -o %t 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=remark:

// Remarks are silent until they are asked for, and change nothing.
// RUN: ingle-opt %s --te-fuse 2>&1 | diff %t -
// RUN: ingle-opt %s --te-fuse --remarks-filter=schedule 2>&1 | diff %t -

// RUN: ingle-opt %s --te-fuse --remarks-filter=fusion -o /dev/null --remark-format=yaml \
// RUN:   --remarks-output-file=%t.yaml && FileCheck %s --check-prefix=YAML < %t.yaml
// YAML:      DebugLoc: { File: model.py, Line: 7, Column: 0 }
// YAML-NEXT: Function: layers

!row = tensor<8xf32>
!rows = tensor<4x8xf32>

// CHECK:      model.py:7:0: remark: [Missed] NotFused | Category:fusion | Function=layers |
// CHECK-SAME: Count=2, Module=layers.0, Reader="module 'head' (model.py:9)",
// CHECK-SAME: Reason="the reader is not known to load each element only once, so its work might be repeated",
// CHECK-SAME: Result=tensor<8xf32>
func.func @layers(%v: f32) -> !rows {
  %p = te.compute (%i) : !row { te.yield %v : f32 } loc("layers.0"("model.py":7:0))
  %q = te.compute (%i) : !row { te.yield %v : f32 } loc("layers.1"("model.py":7:0))
  %y = te.compute (%i, %j) : !rows {
    %a = te.load %p[%j] : !row
    %b = te.load %q[%j] : !row
    %r = arith.addf %a, %b : f32
    te.yield %r : f32
  } loc("head"("model.py":9:0))
  return %y : !rows
}

// CHECK: remark: {{.*}}=returned {{.*}}func.return needs its whole result too
func.func @returned(%v: f32) -> (!row, !row) {
  %p = te.compute (%i) : !row { te.yield %v : f32 }
  %y = te.compute (%i) : !row { %a = te.load %p[%i] : !row te.yield %a : f32 }
  return %p, %y : !row, !row
}

// What runs once for a model is not worth a remark.
func.func @prepare(%v: f32) -> (!row, !row) attributes {ingle.prepare} {
  %p = te.compute (%i) : !row { te.yield %v : f32 }
  %y = te.compute (%i) : !row { %a = te.load %p[%i] : !row te.yield %a : f32 }
  return %p, %y : !row, !row
}

// CHECK: remark: {{.*}}=readers {{.*}}it has 2 readers, and each would repeat its work
func.func @readers(%v: f32) -> (!row, !row) {
  %p = te.compute (%i) : !row { te.yield %v : f32 }
  %y = te.compute (%i) : !row { %a = te.load %p[%i] : !row te.yield %a : f32 }
  %z = te.compute (%i) : !row { %a = te.load %p[%i] : !row te.yield %a : f32 }
  return %y, %z : !row, !row
}

// CHECK: remark: {{.*}}=padded {{.*}}the reader pads it
func.func @padded(%v: f32) -> !row {
  %p = te.compute (%i) : !row { %e = math.exp %v : f32 te.yield %e : f32 }
  %y = te.compute (%i) : !row { %a = te.load %p[%i + 1] else %v : !row te.yield %a : f32 }
  return %y : !row
}

// CHECK: remark: {{.*}}=twice {{.*}}the reader has 2 loads of it
func.func @twice(%v: f32) -> !row {
  %p = te.compute (%i) : !row { te.yield %v : f32 }
  %y = te.compute (%i) : !row {
    %a = te.load %p[%i] : !row
    %b = te.load %p[7 - %i] : !row
    %r = arith.addf %a, %b : f32
    te.yield %r : f32
  }
  return %y : !row
}

// CHECK: remark: {{.*}}=element {{.*}}one element of it is loaded outside any kernel
func.func @element(%v: f32) -> f32 {
  %p = te.compute (%i) : !row { te.yield %v : f32 }
  %a = te.load %p[3] : !row
  return %a : f32
}

// A scalar, such as a check reads, gets no remark.
func.func @scalar(%v: f32) -> f32 {
  %p = te.compute () : tensor<f32> { te.yield %v : f32 }
  %a = te.load %p[] : tensor<f32>
  return %a : f32
}

// CHECK: remark: {{.*}}=scatter {{.*}}the reader is a scatter
func.func @scatter(%x: !row, %v: f32) -> !row {
  %p = te.compute (%i) : !row { te.yield %v : f32 }
  %y = te.scatter (%i < 8) into %x : !row {
    %a = te.load %p[%i] : !row
    te.put %a at [%i] : f32
  }
  return %y : !row
}

// CHECK: remark: {{.*}}=scan {{.*}}it transposes, and the reader is a scan
func.func @scan(%x: tensor<8x8xf32>, %v: f32) -> tensor<8x8xf32> {
  %p = te.compute (%i, %j) : tensor<8x8xf32> {
    %a = te.load %x[%j, %i] : tensor<8x8xf32>
    te.yield %a : f32
  }
  %y = te.scan (%i, %j) along 1 from(%v) : tensor<8x8xf32> {
    %a = te.load %p[%i, %j] : tensor<8x8xf32>
    te.yield %a : f32
  } combine (%a: f32, %b: f32) {
    %sum = arith.addf %a, %b : f32
    te.yield %sum : f32
  }
  return %y : tensor<8x8xf32>
}

// CHECK: remark: {{.*}}=loop {{.*}}the reader is inside scf.for, and it is not
func.func @loop(%x: !row, %v: f32, %n: index) -> !row {
  %p = te.compute (%i) : !row { te.yield %v : f32 }
  %y = scf.for %t = %n to %n step %n iter_args(%carried = %x) -> !row {
    %next = te.compute (%i) : !row { %a = te.load %p[%i] : !row te.yield %a : f32 }
    scf.yield %next : !row
  }
  return %y : !row
}

// CHECK: remark: {{.*}}=ragged {{.*}}one of them works out the extent of its reduction
func.func @ragged(%v: f32) -> !row {
  %p = te.compute (%i) : !row {
    %sum = te.reduce add (%k < %i) : f32 { te.yield %v : f32 }
    te.yield %sum : f32
  }
  %y = te.compute (%i) : !row { %a = te.load %p[%i] : !row te.yield %a : f32 }
  return %y : !row
}

// CHECK: remark: {{.*}}=factor {{.*}}it is a factor of a contraction
func.func @factor(%w: !rows, %v: f32) -> tensor<4xf32> {
  %p = te.compute (%i) : !row { te.yield %v : f32 }
  %y = te.compute (%i) : tensor<4xf32> {
    %dot = te.reduce add (%k < 8) : f32 {
      %a = te.load %p[%k] : !row
      %b = te.load %w[%i, %k] : !rows
      %r = arith.mulf %a, %b : f32
      te.yield %r : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<4xf32>
}

// CHECK: remark: {{.*}}=fallback {{.*}}it is read in a te.fallback
func.func @fallback(%ok: i1, %v: f32) -> !row {
  %p = te.compute (%i) : !row { te.yield %v : f32 }
  %y = te.compute (%i) : !row {
    %r = te.fallback %ok, %v : f32 { %a = te.load %p[%i] : !row te.yield %a : f32 }
    te.yield %r : f32
  }
  return %y : !row
}

// CHECK: remark: {{.*}}=evicted {{.*}}a reduction would move to the host, as cuda:sm_80 has no math.fpowi
// CHECK: remark: {{.*}}=evicted {{.*}}a reduction would move to the host, as cuda:sm_80 has no math.fpowi
func.func @evicted(%v: f32) -> !row attributes {ingle.target = "cuda:sm_80"} {
  %p = te.compute (%i, %j) : !rows { %three = arith.constant 3 : i32 %r = math.fpowi %v, %three : f32, i32 te.yield %r : f32 }
  %q = te.compute (%j) : !row {
    %sum = te.reduce add (%k < 4) : f32 { %a = te.load %p[%k, %j] : !rows te.yield %a : f32 }
    te.yield %sum : f32
  }
  %y = te.compute (%j) : !row {
    %a = te.load %q[%j] : !row
    %three = arith.constant 3 : i32 %r = math.fpowi %a, %three : f32, i32
    te.yield %r : f32
  }
  return %y : !row
}

// CHECK: remark: {{.*}}=reductions {{.*}}each of them needs a kernel of its own
func.func @reductions(%v: f32) -> tensor<f32> {
  %p = te.compute (%j) : !row {
    %sum = te.reduce add (%k < 4) : f32 { te.yield %v : f32 }
    te.yield %sum : f32
  }
  %y = te.compute () : tensor<f32> {
    %max = te.reduce max (%k < 8) : f32 { %a = te.load %p[%k] : !row te.yield %a : f32 }
    te.yield %max : f32
  }
  return %y : tensor<f32>
}

// CHECK: remark: {{.*}}=epilogues {{.*}}must keep its innermost extent, 8, but the reader's is 2
// CHECK: remark: {{.*}}=epilogues {{.*}}must visit its elements in order
// CHECK: remark: {{.*}}=epilogues {{.*}}the reader merges its axes
// CHECK: remark: {{.*}}=epilogues {{.*}}would hide the blocks that share the options of its te.choose
func.func @epilogues(%v: f32, %w: f32) -> (tensor<4x2xf32>, !row, !rows, tensor<2x2x8xf32>) {
  %p = te.compute (%j) : !row {
    %sum = te.reduce add (%k < 4) : f32 { te.yield %v : f32 }
    te.yield %sum : f32
  }
  %cut = te.compute (%i, %j) : tensor<4x2xf32> {
    %a = te.load %p[%i * 2 + %j] : !row
    te.yield %a : f32
  }
  %q = te.compute (%j) : !row {
    %sum = te.reduce add (%k < 4) : f32 { te.yield %v : f32 }
    te.yield %sum : f32
  }
  %flipped = te.compute (%j) : !row { %a = te.load %q[7 - %j] : !row te.yield %a : f32 }
  %r = te.compute (%b, %i, %j) : tensor<2x2x8xf32> {
    %sum = te.reduce add (%k < 4) : f32 { te.yield %v : f32 }
    te.yield %sum : f32
  }
  %merged = te.compute (%i, %j) : !rows {
    %a = te.load %r[%i floordiv 2, %i mod 2, %j] : tensor<2x2x8xf32>
    te.yield %a : f32
  }
  %s = te.compute (%i, %j) : !rows {
    %a = te.choose %i of %v, %w, %v, %w : f32
    te.yield %a : f32
  }
  %split = te.compute (%b, %i, %j) : tensor<2x2x8xf32> {
    %a = te.load %s[%b * 2 + %i, %j] : !rows
    te.yield %a : f32
  }
  return %cut, %flipped, %merged, %split : tensor<4x2xf32>, !row, !rows, tensor<2x2x8xf32>
}

// CHECK: remark: {{.*}}=subscripts {{.*}}the subscripts of its loads would grow too long
!cube = tensor<7x7x7x7x7x7xf32>
func.func @subscripts(%x: tensor<117649xf32>) -> !cube {
  %p = te.compute (%i) : tensor<117649xf32> {
    %a = te.load %x[(%i mod 2 + %i mod 3 + %i mod 5 + %i mod 11 + %i mod 13 + %i mod 17 +
                     %i mod 19 + %i mod 23 + %i mod 29 + %i mod 31)] : tensor<117649xf32>
    te.yield %a : f32
  }
  %y = te.compute (%a, %b, %c, %d, %e, %f) : !cube {
    %v = te.load %p[%a * 16807 + %b * 2401 + %c * 343 + %d * 49 + %e * 7 + %f] : tensor<117649xf32>
    te.yield %v : f32
  }
  return %y : !cube
}

// CHECK: remark: {{.*}}=state {{.*}}it reads a part of a state that is updated before the reader runs
func.func @state(%s: !rows {ingle.name = "s", ingle.state}, %v: f32) -> (!row, !rows) {
  %p = te.compute (%j) : !row { %a = te.load %s[0, %j] : !rows te.yield %a : f32 }
  %new = te.scatter (%j < 8) into %s : !rows { te.put %v at [0, %j] : f32 }
  %y = te.compute (%j) : !row { %a = te.load %p[%j] : !row te.yield %a : f32 }
  return %y, %new : !row, !rows
}

// CHECK: remark: {{.*}}=lazy {{.*}}the function releases weights, so no load may move
func.func @lazy(%source: !lazy.source) -> !row {
  %w = lazy.get %source[0] "w" : !row
  %y = te.compute (%j) : !row { %a = te.load %w[%j] : !row te.yield %a : f32 }
  lazy.release %source[0], %w : !row
  return %y : !row
}
