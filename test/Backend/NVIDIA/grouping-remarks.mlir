// RUN: ingle-opt %s --ingle-set-target=target=cuda:sm_80 --te-outline-tasks \
// RUN:   --remarks-filter=grouping -o /dev/null 2>&1 | FileCheck %s --implicit-check-not=remark:

!row = tensor<64xf32>
!rows = tensor<64x64xf32>

// CHECK: remark: {{.*}}=map {{.*}}it is no reduction along rows
func.func @map(%v: f32) -> !row {
  %p = te.compute (%i) : !row { te.yield %v : f32 }
  %y = te.compute (%i) : !row { %a = te.load %p[%i] : !row te.yield %a : f32 }
  return %y : !row
}

// CHECK: remark: {{.*}}=rows {{.*}}te.check comes between them
// CHECK: remark: {{.*}}=rows {{.*}}one of them is a contraction
// CHECK: remark: {{.*}}=rows {{.*}}one of them runs on the host, as cuda:sm_80 has no math.fpowi
// CHECK: remark: {{.*}}=rows {{.*}}they cannot go row by row: {{.+}}
// CHECK: remark: {{.*}}=rows {{.*}}the reader makes 2048 KiB for each row, over 1024 KiB
// CHECK: remark: {{.*}}=rows {{.*}}a compute that does not read it comes between them
func.func @rows(%x: !rows, %ok: i1) {
  %p = te.compute (%i) : !row {
    %sum = te.reduce add (%k < 64) : f32 { %a = te.load %x[%i, %k] : !rows te.yield %a : f32 }
    te.yield %sum : f32
  }
  te.check %ok, "no"
  %q = te.compute (%i) : !row {
    %sum = te.reduce add (%k < 64) : f32 { %a = te.load %x[%i, %k] : !rows te.yield %a : f32 }
    %b = te.load %p[%i] : !row
    %r = arith.addf %sum, %b : f32
    te.yield %r : f32
  }
  %product = te.compute (%i) : !row {
    %dot = te.reduce add (%k < 64) : f32 {
      %a = te.load %q[%k] : !row
      %b = te.load %x[%i, %k] : !rows
      %r = arith.mulf %a, %b : f32
      te.yield %r : f32
    }
    te.yield %dot : f32
  }

  %s = te.compute (%i) : !row {
    %sum = te.reduce add (%k < 64) : f32 { %a = te.load %x[%i, %k] : !rows te.yield %a : f32 }
    te.yield %sum : f32
  }
  %rest = te.compute (%i) : !row {
    %a = te.load %s[%i] : !row
    %three = arith.constant 3 : i32 %r = math.fpowi %a, %three : f32, i32
    te.yield %r : f32
  }

  %t = te.compute (%i) : !row {
    %sum = te.reduce add (%k < 64) : f32 { %a = te.load %x[%i, %k] : !rows te.yield %a : f32 }
    te.yield %sum : f32
  }
  %flipped = te.compute (%i) : !row { %a = te.load %t[63 - %i] : !row te.yield %a : f32 }

  %u = te.compute (%i) : !row {
    %sum = te.reduce add (%k < 64) : f32 { %a = te.load %x[%i, %k] : !rows te.yield %a : f32 }
    te.yield %sum : f32
  }
  %wide = te.compute (%i, %j) : tensor<64x524288xf32> {
    %a = te.load %u[%i] : !row
    te.yield %a : f32
  }

  %v = te.compute (%i) : !row {
    %sum = te.reduce add (%k < 64) : f32 { %a = te.load %x[%i, %k] : !rows te.yield %a : f32 }
    te.yield %sum : f32
  }
  %w = te.compute (%i) : !row {
    %max = te.reduce max (%k < 64) : f32 { %a = te.load %x[%i, %k] : !rows te.yield %a : f32 }
    te.yield %max : f32
  }
  %both = te.compute (%i) : !row {
    %a = te.load %v[%i] : !row
    %b = te.load %w[%i] : !row
    %r = arith.addf %a, %b : f32
    te.yield %r : f32
  }
  return
}

// CHECK: remark: {{.*}}=long {{.*}}a task that goes row by row has at most 8 computes
func.func @long(%x: !rows) -> !row {
  %0 = te.compute (%i) : !row {
    %sum = te.reduce add (%k < 64) : f32 { %a = te.load %x[%i, %k] : !rows te.yield %a : f32 }
    te.yield %sum : f32
  }
  %1 = te.compute (%i) : !row { %a = te.load %0[%i] : !row te.yield %a : f32 }
  %2 = te.compute (%i) : !row { %a = te.load %1[%i] : !row te.yield %a : f32 }
  %3 = te.compute (%i) : !row { %a = te.load %2[%i] : !row te.yield %a : f32 }
  %4 = te.compute (%i) : !row { %a = te.load %3[%i] : !row te.yield %a : f32 }
  %5 = te.compute (%i) : !row { %a = te.load %4[%i] : !row te.yield %a : f32 }
  %6 = te.compute (%i) : !row { %a = te.load %5[%i] : !row te.yield %a : f32 }
  %7 = te.compute (%i) : !row { %a = te.load %6[%i] : !row te.yield %a : f32 }
  %y = te.compute (%i) : !row { %a = te.load %7[%i] : !row te.yield %a : f32 }
  return %y : !row
}
