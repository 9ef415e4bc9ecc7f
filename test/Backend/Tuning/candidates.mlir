// DEFINE: %{two} = {#te.schedule<batch_axes = 0, split = [1, 1, 2], [<column_axes = 1>]>}
// DEFINE: %{five} = {#te.schedule<batch_axes = 0, split = [1, 1, 5], [<column_axes = 1>]>}
// DEFINE: %{nine} = {#te.schedule<batch_axes = 0, split = [1, 1, 9], [<column_axes = 1>]>}

// RUN: ingle-opt %s --te-list-neighbours='schedule=%{five}' -o /dev/null | FileCheck %s --check-prefix=NEXT
// NEXT: {"name":"task","schedule":"#te.schedule<batch_axes = 0, split = [1, 1, 2], [<column_axes = 1>]>"}

// RUN: ingle-opt %s --te-build-benchmark='schedules={%{two},%{five}}' | FileCheck %s
// CHECK:      func.func private @task0({{.*}}split = [1, 1, 2]
// CHECK:      func.func @compute0(%[[X:.+]]: tensor<8xf32>) -> tensor<8xf32> attributes {ingle.target = "x86-64"}
// CHECK-NEXT:   %[[FLOAT:.+]] = arith.constant 1.0{{.*}} : f32
// CHECK-NEXT:   %[[INTEGER:.+]] = arith.constant 1 : i64
// CHECK-NEXT:   %[[Y:.+]] = call @task0(%[[FLOAT]], %[[X]], %[[INTEGER]])
// CHECK-NEXT:   return %[[Y]]
// CHECK:      func.func @time0(%{{.+}}: tensor<8xf32>) attributes
// CHECK:        call @task0
// CHECK-NEXT:   return{{$}}
// CHECK:      func.func private @task1({{.*}}split = [1, 1, 5]
// CHECK:      func.func @compute1
// CHECK:        call @task1
// CHECK:      func.func @time1
// CHECK:        call @task1
// CHECK-NOT:  func.func

// RUN: not ingle-opt %s --te-build-benchmark='schedules={%{nine}}' 2>&1 | FileCheck %s --check-prefix=UNFIT
// RUN: not ingle-opt %s --te-list-neighbours='schedule=%{nine}' 2>&1 | FileCheck %s --check-prefix=UNFIT
// UNFIT: error: cannot give @task the schedule '#te.schedule<{{.*}}>': it does not fit: {{.*}}9 parts

// RUN: echo | not ingle-opt --te-build-benchmark 2>&1 | FileCheck %s --check-prefix=NONE
// NONE: error: a benchmark is built from a module of one task and nothing else

func.func private @task(%s: f32, %x: tensor<8xf32>, %n: i64) -> tensor<8xf32> attributes {
    ingle.task, ingle.target = "x86-64",
    te.schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<column_axes = 1>]>} {
  %y = te.compute (%i) : tensor<8xf32> {
    %v = te.load %x[%i] : tensor<8xf32>
    %r = arith.mulf %v, %s : f32
    te.yield %r : f32
  }
  return %y : tensor<8xf32>
}
