// DEFINE: %{generate} = python3 %S/Inputs/generate.py
// DEFINE: %{opt} = ingle-opt --ingle-to-te --mlir-print-op-on-diagnostic=false -o /dev/null

// Bytecode has no brackets to count.
// RUN: %{generate} regions 512 | mlir-opt --emit-bytecode | %{opt}
// RUN: %{generate} regions 513 | mlir-opt --emit-bytecode | not %{opt} 2>&1 | FileCheck %s --check-prefix=REGIONS
// REGIONS: error: regions nest more than 512 deep here

// RUN: %{generate} types 500 | %{opt}
// RUN: %{generate} types 50000 | not %{opt} 2>&1 | FileCheck %s --check-prefix=PARTS
// RUN: %{generate} doubling_types 60 | not %{opt} 2>&1 | FileCheck %s --check-prefix=PARTS
// RUN: %{generate} locations 600 | not %{opt} 2>&1 | FileCheck %s --check-prefix=PARTS
// PARTS: error: a type, an attribute or a location of func.func nests more than 512 deep, or has more than 4194304 parts

// RUN: %{generate} calls 500 | %{opt}
// RUN: %{generate} calls 501 | not %{opt} 2>&1 | FileCheck %s --check-prefix=CALLS
// CALLS: error: calls nest more than 500 deep here

// RUN: %{generate} types 50000 | not ingle-opt 2>&1 | FileCheck %s --check-prefix=PARTS

// RUN: not ingle-opt %s 2>&1 | FileCheck %s --check-prefix=BITS
// BITS: :[[@LINE+1]]:1: error: a constant has elements of 0 bits
memref.global @nothing : memref<2xi0> = dense<0>

// RUN: echo 'func.func private @f() { return } func.call @f() : () -> ()' \
// RUN:   | not %{opt} 2>&1 | FileCheck %s --check-prefix=OUTSIDE
// OUTSIDE: error: the call of @f is outside any function
