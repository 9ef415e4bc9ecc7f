// RUN: ingle-opt %s --te-merge-duplicates | FileCheck %s

!t = tensor<4xf32>

// The second pair is equal only once the first has been merged.
// CHECK-LABEL: @chains
// CHECK:       %[[FIRST:.+]] = te.compute
// CHECK:       %[[SECOND:.+]] = te.compute
// CHECK:         te.load %[[FIRST]]
// CHECK:       %[[OTHER:.+]] = te.compute
// CHECK-NEXT:    te.load %arg1
// CHECK-NOT:   te.compute
// CHECK:       return %[[SECOND]], %[[SECOND]], %[[OTHER]]
func.func @chains(%x: !t, %y: !t) -> (!t, !t, !t) {
  %a = te.compute (%i) : !t {
    %v = te.load %x[%i] : !t
    %r = math.exp %v : f32
    te.yield %r : f32
  }
  %b = te.compute (%i) : !t {
    %v = te.load %x[%i] : !t
    %r = math.exp %v : f32
    te.yield %r : f32
  }
  %c = te.compute (%i) : !t {
    %v = te.load %a[%i] : !t
    %r = math.exp %v : f32
    te.yield %r : f32
  }
  %d = te.compute (%i) : !t {
    %v = te.load %b[%i] : !t
    %r = math.exp %v : f32
    te.yield %r : f32
  }
  %e = te.compute (%i) : !t {
    %v = te.load %y[%i] : !t
    %r = math.exp %v : f32
    te.yield %r : f32
  }
  return %c, %d, %e : !t, !t, !t
}

// CHECK-LABEL: @a_branch_keeps_its_values_to_itself
// CHECK:       scf.if
// CHECK-NEXT:    math.exp
// CHECK:       %[[AFTER:.+]] = math.exp
// CHECK:       return %{{.+}}, %[[AFTER]]
func.func @a_branch_keeps_its_values_to_itself(%c: i1, %x: f32) -> (f32, f32) {
  %chosen = scf.if %c -> f32 {
    %inner = math.exp %x : f32
    scf.yield %inner : f32
  } else {
    scf.yield %x : f32
  }
  %after = math.exp %x : f32
  return %chosen, %after : f32, f32
}

// CHECK-LABEL:   @effects_stay
// CHECK-COUNT-2: memref.alloc
func.func @effects_stay() -> (memref<f32>, memref<f32>) {
  %a = memref.alloc() : memref<f32>
  %b = memref.alloc() : memref<f32>
  return %a, %b : memref<f32>, memref<f32>
}
