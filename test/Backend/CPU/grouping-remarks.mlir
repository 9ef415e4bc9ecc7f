// DEFINE: %{outline} = ingle-opt %s --ingle-set-target=target=x86-64-v3 --te-outline-tasks
// RUN: %{outline} --remarks-filter=grouping -o %t 2>&1 | FileCheck %s --implicit-check-not=remark:
// RUN: %{outline} 2>&1 | diff %t -

!row = tensor<8xf32>
!big = tensor<1024x1024xf32>

func.func @shared(%v: f32) -> !big {
  %p = te.compute (%i, %j) : !big { te.yield %v : f32 }
  %y = te.compute (%i, %j) : !big { %a = te.load %p[%i, %j] : !big te.yield %a : f32 }
  return %y : !big
}

// CHECK:      model.py:3:0: remark: [Missed] NotShared | Category:grouping | Function=check |
// CHECK-SAME: Module=first, Reader="module 'second' (model.py:5)",
// CHECK-SAME: Reason="te.check comes between them", Result=tensor<8xf32>
func.func @check(%v: f32, %ok: i1) -> !row {
  %p = te.compute (%i) : !row { te.yield %v : f32 } loc("first"("model.py":3:0))
  te.check %ok, "no"
  %y = te.compute (%i) : !row {
    %a = te.load %p[%i] : !row
    te.yield %a : f32
  } loc("second"("model.py":5:0))
  return %y : !row
}

// CHECK: remark: {{.*}}=far {{.*}}only neighbours share a task, and the reader's is 2 tasks further on
func.func @far(%v: f32, %ok: i1) -> (!row, !row) {
  %p = te.compute (%i) : !row { te.yield %v : f32 }
  te.check %ok, "no"
  %q = te.compute (%i) : !row { te.yield %v : f32 }
  te.check %ok, "no"
  %y = te.compute (%i) : !row { %a = te.load %p[%i] : !row te.yield %a : f32 }
  return %q, %y : !row, !row
}

// CHECK: remark: {{.*}}=loop {{.*}}a loop or a branch holds only one of them
func.func @loop(%x: !row, %v: f32, %n: index) -> !row {
  %p = te.compute (%i) : !row { te.yield %v : f32 }
  %y = scf.for %t = %n to %n step %n iter_args(%carried = %x) -> !row {
    %next = te.compute (%i) : !row { %a = te.load %p[%i] : !row te.yield %a : f32 }
    scf.yield %next : !row
  }
  return %y : !row
}

// CHECK: remark: {{.*}}=scan {{.*}}te.scan shares no task
func.func @scan(%v: f32) -> !row {
  %p = te.compute (%i) : !row { te.yield %v : f32 }
  %y = te.scan (%i) along 0 from(%v) : !row {
    %a = te.load %p[%i] : !row
    te.yield %a : f32
  } combine (%a: f32, %b: f32) { te.yield %b : f32 }
  return %y : !row
}

// CHECK: remark: {{.*}}=empty {{.*}}one of them is empty
func.func @empty(%v: f32) -> tensor<0xf32> {
  %p = te.compute (%i) : !row { te.yield %v : f32 }
  %y = te.compute (%i) : tensor<0xf32> { %a = te.load %p[%i] : !row te.yield %a : f32 }
  return %y : tensor<0xf32>
}

// CHECK: remark: {{.*}}=long {{.*}}the task would have 11 computes, over 10
func.func @long(%v: f32) -> !big {
  %0 = te.compute (%j) : tensor<1024xf32> { te.yield %v : f32 }
  %1 = te.compute (%i, %j) : !big { %a = te.load %0[%j] : tensor<1024xf32> te.yield %a : f32 }
  %2 = te.compute (%i, %j) : !big { %a = te.load %1[%i, %j] : !big te.yield %a : f32 }
  %3 = te.compute (%i, %j) : !big { %a = te.load %2[%i, %j] : !big te.yield %a : f32 }
  %4 = te.compute (%i, %j) : !big { %a = te.load %3[%i, %j] : !big te.yield %a : f32 }
  %5 = te.compute (%i, %j) : !big { %a = te.load %4[%i, %j] : !big te.yield %a : f32 }
  %6 = te.compute (%i, %j) : !big { %a = te.load %5[%i, %j] : !big te.yield %a : f32 }
  %7 = te.compute (%i, %j) : !big { %a = te.load %6[%i, %j] : !big te.yield %a : f32 }
  %8 = te.compute (%i, %j) : !big { %a = te.load %7[%i, %j] : !big te.yield %a : f32 }
  %9 = te.compute (%i, %j) : !big { %a = te.load %8[%i, %j] : !big te.yield %a : f32 }
  %y = te.compute (%i, %j) : !big { %a = te.load %9[%i, %j] : !big te.yield %a : f32 }
  return %y : !big
}

// CHECK: remark: {{.*}}=weights {{.*}}the task would hold 12.0 MiB of weights, over 8 MiB
func.func @weights(%w: tensor<1024x3072xf32>, %v: f32) -> tensor<1024x3072xf32> {
  %p = te.compute (%i, %j) : !big { te.yield %v : f32 }
  %y = te.compute (%i, %j) : tensor<1024x3072xf32> {
    %dot = te.reduce add (%k < 1024) : f32 {
      %a = te.load %p[%i, %k] : !big
      %b = te.load %w[%k, %j] : tensor<1024x3072xf32>
      %r = arith.mulf %a, %b : f32
      te.yield %r : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<1024x3072xf32>
}

// CHECK: remark: {{.*}}=flipped {{.*}}no patch suits all 2 computes
func.func @flipped(%v: f32) -> !big {
  %p = te.compute (%i, %j) : !big { te.yield %v : f32 }
  %y = te.compute (%i, %j) : !big {
    %a = te.load %p[1023 - %i, 1023 - %j] : !big
    te.yield %a : f32
  }
  return %y : !big
}

// Each patch would compute all of the producer again.
// CHECK: remark: {{.*}}=costly {{.*}}patch by patch they would take about {{[0-9]+}} instructions, and apart {{[0-9]+}}"
func.func @costly(%x: !big) -> !big {
  %p = te.compute (%j) : tensor<1024xf32> {
    %sum = te.reduce add (%k < 1024) : f32 {
      %a = te.load %x[%k, %j] : !big
      %e = math.exp %a : f32
      te.yield %e : f32
    }
    te.yield %sum : f32
  }
  %y = te.compute (%i, %j) : !big {
    %a = te.load %p[1023 - %j] : tensor<1024xf32>
    te.yield %a : f32
  }
  return %y : !big
}
