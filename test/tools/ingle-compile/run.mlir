// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: ingle-compile %S/Inputs/tokens.mlir -o tokens
// RUN: ingle-run tokens --method=good --output=good.npy
// RUN: ingle-run tokens --method=bad --output=bad.npy

// Without their mark, this file's packed weights are a checkpoint for the model under test.
// RUN: ingle-compile %s -o originals
// RUN: not ingle-compile %S/Inputs/embedding.mlir -o a/b --weights=originals 2>&1 \
// RUN:   | FileCheck %s --check-prefix=PACKED
// PACKED: error: originals/weights.safetensors: holds weights that Ingle has packed
// RUN: sed -i s/ingle.format/other.format/ originals/weights.safetensors tokens/weights.safetensors
// RUN: ingle-compile %S/Inputs/embedding.mlir -o a/b --weights=originals/weights.safetensors 2>&1 | count 0
// RUN: ls -A a/b | count 2
// RUN: ingle-run a/b --input=good.npy --output=y.npy
// RUN: tail -c 32 y.npy | od -An -tf4 | FileCheck %s
// CHECK:      16.5 18.5 20.5 22.5
// CHECK-NEXT: 0.5 2.5 4.5 6.5

// RUN: not ingle-run a/b --input=bad.npy --output=y.npy 2>&1 | FileCheck %s --check-prefix=BAD
// BAD: index 7 is out of range for size 3{{.*}}module 'text.embed' (model.py:12)

// RUN: llvm-nm --dynamic --defined-only a/b/model.so | count 1
// RUN: llvm-nm a/b/model.so | FileCheck %s --check-prefix=SYMBOLS
// SYMBOLS: ingle_library
// SYMBOLS: t task.embed{{$}}
// SYMBOLS: t task.embed.item{{$}}

// Later stages, and bytecode, give the same model.
// RUN: ingle-opt %S/Inputs/embedding.mlir --ingle-to-llvm --emit-bytecode \
// RUN:   | ingle-compile - -o late --weights=originals/weights.safetensors
// RUN: diff a/b/model.so late/model.so
// RUN: diff a/b/weights.safetensors late/weights.safetensors
// RUN: ingle-opt %S/Inputs/embedding.mlir --ingle-set-target=target=x86-64 --ingle-describe-functions \
// RUN:   --ingle-plan-workspace --ingle-outline-work-items --ingle-lower-to-abi \
// RUN:   | ingle-compile - -o middle --weights=originals/weights.safetensors
// RUN: ingle-run middle --input=good.npy --output=middle.npy
// RUN: diff y.npy middle.npy

// A failure leaves the model whole, and no new folder.
// RUN: not ingle-compile %S/Inputs/embedding.mlir -o a/b --target=x86-64 \
// RUN:   --weights=tokens/weights.safetensors 2>&1 | FileCheck %s --check-prefix=LACKING
// LACKING: ingle-compile: error: tokens/weights.safetensors
// LACKING: table
// RUN: diff -r a/b late
// RUN: not ingle-compile %S/Inputs/embedding.mlir -o new --weights=tokens/weights.safetensors
// RUN: not ls new
// RUN: not ingle-compile %s -o originals --weights=originals 2>&1 | FileCheck %s --check-prefix=ORIGINALS
// RUN: not ingle-compile %S/Inputs/embedding.mlir -o originals 2>&1 | FileCheck %s --check-prefix=ORIGINALS
// ORIGINALS: error: originals/weights.safetensors: is a checkpoint, which the packed weights would replace

// The IR's own data does not hide a wrong checkpoint.
// RUN: not ingle-compile %s -o new --weights=tokens 2>&1 | FileCheck %s --check-prefix=UNUSED
// UNUSED: error: the checkpoint has none of the model's weights, such as 'table'

// Without data, the old weights stay, and so does their library.
// RUN: not ingle-compile %S/Inputs/embedding.mlir -o a/b 2>&1 | FileCheck %s --check-prefix=KEPT
// KEPT:      error: there is no data for weight 'table', so the weights in 'a/b/weights.safetensors' would be lost
// KEPT-NEXT: note: give --weights, or write the library alone into another folder
// RUN: diff -r a/b late
// RUN: rm a/b/weights.safetensors
// RUN: ingle-compile %S/Inputs/embedding.mlir -o a/b 2>&1 | FileCheck %s --check-prefix=ALONE
// ALONE:      ingle-compile: warning: writing the library alone: there is no data for weight 'table'
// ALONE-NEXT: ingle-compile: note: give --weights here, or when the model is run
// RUN: not ingle-run a/b --input=good.npy 2>&1 | FileCheck %s --check-prefix=UNPACKED
// UNPACKED: weights.safetensors: holds only the model's constants{{.*}}as weights= or --weights
// RUN: ingle-run a/b --weights=originals --memory-budget=1M --input=good.npy --output=later.npy
// RUN: diff y.npy later.npy
// RUN: sed 's/ingle.weight_data =/other.unused =/' %s | ingle-compile - -o a/b
// RUN: ls -A a/b | FileCheck %s --check-prefix=FILES --implicit-check-not={{.}}
// FILES: model.so

module attributes {ingle.weight_data = {
    table = dense<[[0., 1., 2., 3.], [4., 5., 6., 7.], [8., 9., 10., 11.]]> : tensor<3x4xf32>}} {
  func.func @prepare(%source: !lazy.source, %sink: !lazy.sink) attributes {ingle.prepare} {
    %table = lazy.get %source[0] "table" : memref<3x4xf32>
    lazy.set %sink[0], %table {ingle.name = "table"} : memref<3x4xf32>
    lazy.release %source[0], %table : memref<3x4xf32>
    return
  }
}

// A byte-order mark and CRLF change nothing.
// RUN: sed -e '1s/^/\xef\xbb\xbf/' -e 's/$/\r/' %S/Inputs/tokens.mlir | ingle-compile - -o edited
// RUN: ingle-run edited --method=good --output=edited.npy
// RUN: cmp edited.npy good.npy
