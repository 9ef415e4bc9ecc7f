// RUN: rm -rf %t && mkdir %t && cd %t
// DEFINE: %{functions} = sed 's/.*/func.func @f&(%%x: tensor<2xi7>) -> tensor<2xi7> { %%e = tensor.empty() : tensor<2xi7> return %%e : tensor<2xi7> }/'

// RUN: seq 300 | %{functions} > many.mlir
// RUN: not ingle-opt many.mlir --ingle-to-te 2>&1 | FileCheck %s --implicit-check-not=error:
// RUN: not ingle-compile many.mlir -o out 2>&1 | FileCheck %s --implicit-check-not=error:
// CHECK: many.mlir:1:{{[0-9]+}}: error: {{.*}}i7
// CHECK: note: 299 more places have the same error

// RUN: seq 5 | %{functions} | not ingle-compile - -o out 2>&1 \
// RUN:   | FileCheck %s --check-prefix=FEW --implicit-check-not='more places'
// FEW-COUNT-5: error: {{.*}}i7
