// A chain of 300 maps is more than one body may hold.
// RUN: awk 'BEGIN { print "func.func @chain(%%x0: tensor<8xf32>) -> tensor<8xf32> {"; \
// RUN:   for (n = 1; n <= 300; n++) print "%%x" n " = te.compute (%%i) : tensor<8xf32> {", \
// RUN:     "%%v = te.load %%x" n - 1 "[%%i] : tensor<8xf32>", \
// RUN:     "%%e = math.exp %%v : f32 te.yield %%e : f32 }"; \
// RUN:   print "return %%x300 : tensor<8xf32> }" }' \
// RUN:   | ingle-opt --te-fuse --remarks-filter=fusion -o %t 2>&1 | FileCheck %s
// CHECK: remark: {{.*}}the body would have {{[0-9]+}} ops, over 256
// RUN: grep te.compute %t | count 2
// RUN: grep math.exp %t | count 300
