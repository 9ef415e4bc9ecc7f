// RUN: rm -rf %t && split-file %s %t && cd %t

// RUN: not ingle-compile nowhere.mlir -o out 2>&1 | FileCheck %s --check-prefix=INPUT
// INPUT: ingle-compile: error: cannot read 'nowhere.mlir': No such file or directory

// RUN: not ingle-compile fine.mlir -o out --weights=nowhere 2>&1 | FileCheck %s --check-prefix=WEIGHTS
// WEIGHTS: ingle-compile: error: cannot read 'nowhere': No such file or directory
// RUN: not ingle-compile fine.mlir -o out --weights= 2>&1 | FileCheck %s --check-prefix=NO-PATH
// NO-PATH: --weights option: the path is empty

// RUN: not ingle-compile fine.mlir -o out --tuning=fine.mlir 2>&1 | FileCheck %s --check-prefix=RECORDS
// RECORDS: fine.mlir:1: error: this is no tuning record
// RUN: not ingle-compile fine.mlir -o out --tuning= 2>&1 | FileCheck %s --check-prefix=NO-RECORDS
// NO-RECORDS: --tuning option: the path is empty

// RUN: not ingle-compile fine.mlir -o out --target=z80 2>&1 | FileCheck %s --check-prefix=TARGET
// TARGET:      ingle-compile: error: unknown target 'z80'
// TARGET-NEXT: ingle-compile: note: use host, x86-64,

// RUN: not ingle-compile fine.mlir -o out --target=haswell 2>&1 | FileCheck %s --check-prefix=OTHER
// OTHER:      fine.mlir:1:1: error: cannot compile for x86-64-v3: @forward was made for x86-64
// OTHER-NEXT: note: leave out --target

// RUN: not ingle-compile fine.mlir -o fine.mlir 2>&1 | FileCheck %s --check-prefix=FILE
// FILE: error: cannot write to 'fine.mlir': Not a directory

// RUN: not ingle-compile fine.mlir -o '' 2>&1 | FileCheck %s --check-prefix=UNNAMED
// UNNAMED: error: the name of the output folder is empty

// RUN: not ingle-compile fine.mlir -o out --static-library=../a 2>&1 | FileCheck %s --check-prefix=NAME
// NAME: error: '../a' cannot name a static library; give up to 64 ASCII letters
// RUN: not ingle-compile fine.mlir -o out --static-library= 2>&1 | FileCheck %s --check-prefix=NO-NAME
// NO-NAME: --static-library option: the name is empty

// RUN: mkdir -p taken/model.so
// RUN: not ingle-compile fine.mlir -o taken 2>&1 | FileCheck %s --check-prefix=TAKEN
// TAKEN: error: taken/model.so: cannot write: not a regular file

// RUN: bash -c 'ulimit -f 1; not ingle-compile fine.mlir -o full' 2>&1 | FileCheck %s --check-prefix=FULL
// FULL:      error: cannot {{write|link}} the library: {{.*}}File too large
// FULL-NEXT: note: while writing 'full'
// RUN: not ls full
// RUN: not ingle-opt fine.mlir -o /dev/full 2>&1 | FileCheck %s --check-prefix=OPT-FULL
// OPT-FULL: ingle-opt: error: cannot write '/dev/full': No space left on device
// RUN: ingle-compile fine.mlir -o 'a%%20b' --static-library=a
// RUN: not ingle-run 'a%%20b' --describe 2>errors >/dev/full
// RUN: FileCheck %s --check-prefix=PRINTING <errors
// PRINTING: ingle-run: error: standard output: cannot write: No space left on device

// RUN: echo | not ingle-compile - -o out 2>&1 | FileCheck %s --check-prefix=EMPTY
// EMPTY: <stdin>: error: there is nothing to compile

// RUN: echo 'func.func @f(' | not ingle-compile - -o out 2>&1 | FileCheck %s --check-prefix=SYNTAX
// SYNTAX: <stdin>:1:{{[0-9]+}}: error: expected

// RUN: seq 20000 | sed 's/.*/module {/' | not ingle-compile - -o out 2>&1 | FileCheck %s --check-prefix=DEEP
// RUN: seq 20000 | sed 's/.*/module {/' | not ingle-opt 2>&1 | FileCheck %s --check-prefix=DEEP
// DEEP: error: '<stdin>' nests brackets more than 512 deep

// RUN: not ingle-compile leftover.mlir -o out 2>&1 | FileCheck %s --check-prefix=PLACE --implicit-check-not={{.}}
// PLACE: model.py:12: error: cannot compile memref.alloc: no pass lowers it to machine code in this form or place
// PLACE: model.py:12: note: in module 'head'

// RUN: not ingle-compile builtin.mlir -o out 2>&1 | FileCheck %s --check-prefix=LINK
// LINK: error: cannot link the library: {{.*}}undefined symbol: __divti3

// RUN: not ingle-compile data.mlir -o out 2>&1 | FileCheck %s --check-prefix=DATA
// DATA: error: ingle.weight_data of the module is 1 : i64, but must be a dictionary of tensors

// RUN: not ls out

// RUN: not ingle-compile names.mlir -o out 2>&1 | FileCheck %s --check-prefix=NAMES
// NAMES: error: ingle.checkpoint_names of the module is {w = "v"}, but must be a dictionary of lists of strings

// RUN: not ingle-compile state-dict.mlir -o out 2>&1 | FileCheck %s --check-prefix=STATE-DICT
// STATE-DICT: error: ingle.state_dict of the module is {{.*}}, but must be a dictionary with the strings 'names'

// RUN: not ingle-compile rows.mlir -o out 2>&1 | FileCheck %s --check-prefix=ROWS
// ROWS: error: the rows of lazy.get must be dense

//--- fine.mlir
func.func @forward(%sink: !lazy.sink) attributes {ingle.target = "x86-64"} {
  return
}

//--- leftover.mlir
func.func private @task.head(%x: memref<4xf32>) {
  %a = memref.alloc() : memref<4xf32> loc("head"("model.py":12:0))
  memref.copy %x, %a : memref<4xf32> to memref<4xf32>
  return
}
func.func @forward(%x: memref<4xf32>, %sink: !lazy.sink) {
  call @task.head(%x) : (memref<4xf32>) -> ()
  return
}

//--- builtin.mlir
func.func @forward(%x: memref<i64>, %sink: !lazy.sink) {
  %v = memref.load %x[] : memref<i64>
  %wide = arith.extsi %v : i64 to i128
  %huge = arith.constant 100000000000000000000000 : i128
  %quotient = arith.divsi %huge, %wide : i128
  %ok = arith.cmpi ne, %quotient, %wide : i128
  te.check %ok, "a root"
  return
}

//--- data.mlir
module attributes {ingle.weight_data = 1} {
  func.func @prepare(%sink: !lazy.sink) attributes {ingle.prepare} {
    return
  }
}

//--- names.mlir
module attributes {ingle.checkpoint_names = {w = "v"}} {
  func.func @forward(%sink: !lazy.sink) {
    return
  }
}

//--- state-dict.mlir
module attributes {ingle.state_dict = {names = ["w"], ignored = [["v"]]}} {
  func.func @forward(%sink: !lazy.sink) {
    return
  }
}

//--- rows.mlir
func.func @forward(%ids: memref<4xi64>, %source: !lazy.source, %sink: !lazy.sink)
    attributes {ingle.num_inputs = 1} {
  %rows = memref.subview %ids[0] [2] [2] : memref<4xi64> to memref<2xi64, strided<[2]>>
  %w = lazy.get %source[0] "w" rows(%rows : memref<2xi64, strided<[2]>>) : memref<9xf32>
  lazy.release %source[0], %w : memref<9xf32>
  return
}
