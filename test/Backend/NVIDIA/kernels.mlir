// RUN: ingle-opt %s --ingle-set-target=target=cuda:sm_80 --convert-te-to-loops | FileCheck %s

// CHECK-LABEL: @map
// CHECK:       gpu.launch
// CHECK:       vector.load {{.*}} {alignment = 16 : i64} : memref<1000xf32>, vector<4xf32>
// CHECK:       vector.store {{.*}} {alignment = 16 : i64}
func.func private @map(%x: tensor<1000xf32>) -> tensor<1000xf32>
    attributes {ingle.task, te.schedule = #te.gpu_map<threads = 128, lanes = 4>} {
  %y = te.compute (%i) : tensor<1000xf32> {
    %v = te.load %x[%i] : tensor<1000xf32>
    te.yield %v : f32
  }
  return %y : tensor<1000xf32>
}

// Rows of 6 elements are aligned only to pairs. Two warps meet in shared memory.
// CHECK-LABEL:   @rows
// CHECK:         gpu.launch {{.*}} dynamic_shared_memory_size
// CHECK:         vector.load {{.*}} {alignment = 8 : i64}
// CHECK-COUNT-5: gpu.shuffle xor
// CHECK:         memref.store {{.*}} #gpu.address_space<workgroup>>
// CHECK-NEXT:    gpu.barrier
func.func private @rows(%x: tensor<9x100x6xf32>) -> tensor<9xf32> attributes {ingle.task,
    te.schedule = #te.gpu_rows<threads = 128, team = 64, batch_axes = 1, lanes = 4>} {
  %y = te.compute (%i) : tensor<9xf32> {
    %sum = te.reduce add (%j < 100, %k < 6) : f32 {
      %v = te.load %x[%i, %j, %k] : tensor<9x100x6xf32>
      te.yield %v : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<9xf32>
}

// CHECK-LABEL:   @tiles
// CHECK:         nvgpu.device_async_copy {{.*}}, 8 {bypassL1}
// CHECK:         nvvm.cp.async.commit.group
// CHECK:         nvvm.cp.async.wait.group 1
// CHECK-NEXT:    gpu.barrier
// CHECK:         nvgpu.ldmatrix {{.*}} transpose = true
// CHECK:         nvgpu.ldmatrix {{.*}} transpose = false
// CHECK-COUNT-2: nvvm.mma.sync {{.*}} #nvvm.mma_type<bf16>
func.func private @tiles(%x: tensor<64x64xbf16>) -> tensor<64x64xf32> attributes {ingle.task,
    te.schedule = #te.gpu_tiles<threads = 32, rows = 16, columns = 16, terms = 16, stages = 3,
                                tensor_cores = true>} {
  %y = te.compute (%i, %j) : tensor<64x64xf32> {
    %dot = te.reduce add (%k < 64) : f32 {
      %a = te.load %x[%i, %k] : tensor<64x64xbf16>
      %b = te.load %x[%k, %j] : tensor<64x64xbf16>
      %wide_a = arith.extf %a : bf16 to f32
      %wide_b = arith.extf %b : bf16 to f32
      %p = arith.mulf %wide_a, %wide_b : f32
      te.yield %p : f32
    }
    te.yield %dot : f32
  }
  return %y : tensor<64x64xf32>
}

// Each column has a thread. Rows may be repeated, so it writes them in turn.
// CHECK-LABEL: @scatter
// CHECK:       gpu.launch
// CHECK:       vector.store
// CHECK:       gpu.launch
// CHECK:       scf.if
// CHECK:       scf.for {{.*}} to %c3
// CHECK-NOT:   scf.for
// CHECK:       gpu.terminator
func.func private @scatter(%x: tensor<8x40xf32>, %rows: tensor<3xi8>, %v: f32) -> tensor<8x40xf32> {
  %y = te.scatter (%i < 3, %j < 40) into %x : tensor<8x40xf32> {
    %byte = te.load %rows[%i] : tensor<3xi8>
    %row = arith.index_castui %byte : i8 to index
    te.put %v at [%row, %j] : f32
  }
  return %y : tensor<8x40xf32>
}

// CHECK-LABEL: @lone_load
// CHECK:       %[[LANDING:.+]] = memref.alloca() : memref<1xi64>
// CHECK:       gpu.memcpy %[[LANDING]],
// CHECK:       memref.load %[[LANDING]]
func.func private @lone_load(%x: tensor<4xi64>) -> i64 {
  %v = te.load %x[2] : tensor<4xi64>
  return %v : i64
}

// CHECK-LABEL: @leaves_the_gpu
// CHECK-SAME:  (%[[X:.+]]: memref<4xi32>, %[[Y:.+]]: memref<4xi32>)
// CHECK:       %[[IN:.+]] = memref.alloc() {ingle.host_slot = 0 : i64}
// CHECK-NEXT:  gpu.memcpy %[[IN]], %[[X]]
// CHECK-NEXT:  %[[OUT:.+]] = memref.alloc() {ingle.host_slot = 1 : i64}
// CHECK-NEXT:  call @on_cpu(%[[IN]], %[[OUT]])
// CHECK-NEXT:  gpu.memcpy %[[Y]], %[[OUT]]
func.func @leaves_the_gpu(%x: tensor<4xi32>) -> tensor<4xi32> {
  %y = call @on_cpu(%x) : (tensor<4xi32>) -> tensor<4xi32>
  return %y : tensor<4xi32>
}
func.func private @on_cpu(%x: tensor<4xi32>) -> tensor<4xi32> attributes {ingle.target = "x86-64"} {
  return %x : tensor<4xi32>
}
