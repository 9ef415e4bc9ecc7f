// Past its limit, each of these would take exponential time or overflow the stack.
// DEFINE: %{generate} = python3 %S/Inputs/generate.py
// DEFINE: %{compile} = ingle-opt --ingle-to-llvm -o /dev/null

// RUN: %{generate} remainders 6 | %{compile}
// RUN: %{generate} remainders 40 | not ingle-opt 2>&1 | FileCheck %s --check-prefix=PARTS
// PARTS: error: 'te.load' op an expression has more than 4096 parts, once multiplied out

// RUN: %{generate} long_sum 512 | ingle-opt -o /dev/null
// RUN: %{generate} long_sum 513 | not ingle-opt 2>&1 | FileCheck %s --check-prefix=DEPTH
// DEPTH: error: 'te.load' op an expression nests more than 512 operations

// RUN: %{generate} squares 3 | %{compile}
// RUN: %{generate} squares 40 | not %{compile} 2>&1 | FileCheck %s --check-prefix=SIZE
// RUN: %{generate} squares 40 | not ingle-opt --te-fuse 2>&1 | FileCheck %s --check-prefix=SIZE
// RUN: %{generate} increments 2000 | not %{compile} 2>&1 | FileCheck %s --check-prefix=SIZE
// SIZE: error: cannot compile te.size: written out, its sizes have more than 1024 parts
// SIZE: note: passes do not look through a te.bounded

// RUN: %{generate} padded_axes 3 | %{compile}
// RUN: %{generate} padded_axes 24 | not %{compile} 2>&1 | FileCheck %s --check-prefix=PRODUCT
// PRODUCT: error: cannot compile te.compute: written out, its sizes have more than 1024 parts

// These need no limit.
// RUN: %{generate} quotients 100 | %{compile}
// RUN: %{generate} layers 40 | %{compile}
// RUN: %{generate} axes 24 | %{compile}
