// RUN: ingle-opt --help | FileCheck %s --implicit-check-not=--aarch64 \
// RUN:   --implicit-check-not=--x86 --implicit-check-not=--nvptx

// CHECK:      PIPELINES:
// CHECK-NEXT:   --ingle-to-llvm Compile IR of any stage to the LLVM dialect
// CHECK:      OPTIONS:
// CHECK-EMPTY:
// CHECK-NEXT: All passes and pipelines:
// CHECK:        --te-fuse
// CHECK:      --mlir-print-ir-after-all

// RUN: ingle-opt --help-hidden | FileCheck %s --check-prefix=HIDDEN
// HIDDEN: --x86-asm-syntax
