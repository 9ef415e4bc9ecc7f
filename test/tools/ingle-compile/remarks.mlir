// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: ingle-compile %s -o quiet 2>&1 | count 0
// RUN: ingle-compile %s -o loud --remarks-filter='.*' 2>&1 | FileCheck %s --implicit-check-not=remark:
// RUN: cmp quiet/model.so loud/model.so
// CHECK: model.py:3: remark: [Missed] NotFused | Category:fusion {{.*}} Module=gate,
// CHECK: model.py:3: remark: [Missed] NotShared | Category:grouping {{.*}} Module=gate,
// CHECK: model.py:5: remark: [Missed] NoVectors | Category:schedule {{.*}} Module=total,
// CHECK: model.py:5: remark: [Missed] NoThreads | Category:schedule {{.*}} Module=total,

// RUN: ingle-compile %s -o loud --remarks-filter='fusion|grouping' 2>&1 | count 2

// RUN: not ingle-compile %s -o loud --remarks-filter=fuse 2>&1 | FileCheck %s --check-prefix=NONE
// RUN: not ingle-compile %s -o loud --remarks-filter='*' 2>&1 | FileCheck %s --check-prefix=NONE
// NONE: '{{.+}}' matches none of the categories fusion, grouping, schedule; '.*' matches all

!row = tensor<65536xf32>

func.func @forward(%x: !row) -> (!row, !row) {
  %zero = arith.constant 0.0 : f32
  %p = te.compute (%i) : !row {
    %a = te.load %x[%i] : !row
    %r = math.exp %a : f32
    te.yield %r : f32
  } loc("gate"("model.py":3:0))
  %y = te.scan (%i) along 0 from(%zero) : !row {
    %a = te.load %p[%i] : !row
    te.yield %a : f32
  } combine (%a: f32, %b: f32) {
    %sum = arith.addf %a, %b : f32
    te.yield %sum : f32
  } loc("total"("model.py":5:0))
  return %p, %y : !row, !row
}
