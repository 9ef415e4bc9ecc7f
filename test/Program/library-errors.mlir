// RUN: ingle-opt %s --split-input-file --verify-diagnostics --ingle-to-llvm

// expected-error @+1 {{@missing has no body, but a library must hold all its code}}
func.func private @missing()
func.func @forward(%sink: !lazy.sink) {
  call @missing() : () -> ()
  return
}

// -----

func.func @other(%source: !lazy.source, %sink: !lazy.sink) {
  return
}
func.func @forward(%source: !lazy.source, %sink: !lazy.sink) {
  // expected-error @+1 {{cannot call the public function @other}}
  call @other(%source, %sink) : (!lazy.source, !lazy.sink) -> ()
  return
}

// -----

func.func @forward(%x: memref<f32>, %sink: !lazy.sink) {
  %y = lazy.reserve %sink[0] : memref<f32>
  // expected-error @+1 {{output 0 of 'forward' is reserved, but lazy.set delivers another buffer}}
  lazy.set %sink[0], %x : memref<f32>
  return
}

// -----

func.func @forward(%sink: !lazy.sink) {
  // expected-error @+1 {{'forward' and ingle.function_info disagree on output 0}}
  %y = lazy.reserve %sink[0] : memref<f32>
  return
}

// -----

module attributes {ingle.function_info = [{
    name = "forward", role = "method", target = "x86-64", weights = [], outputs = [],
    inputs = [{name = "x", dtype = "float32", shape = array<i64: 2>}], workspace_bytes = 0}]} {
  // expected-error @+1 {{disagree on input 0, which must be a dense memref of the size given}}
  func.func @forward(%x: memref<3xf32>, %source: !lazy.source, %sink: !lazy.sink) {
    return
  }
}

// -----

module attributes {ingle.function_info = [{
    name = "forward", role = "method", target = "x86-64", weights = [], outputs = [],
    inputs = [{name = "x", dtype = "float32", shape = array<i64: 2>}], workspace_bytes = 0}]} {
  // expected-error @+1 {{disagree on the number of inputs}}
  func.func @forward(%source: !lazy.source, %sink: !lazy.sink) {
    return
  }
}

// -----

module attributes {ingle.function_info = [{
    name = "forward", role = "method", target = "x86-64", weights = [], inputs = [],
    outputs = [{name = "y", dtype = "float32", shape = array<i64: 2>}], workspace_bytes = 0}]} {
  // expected-error @+1 {{disagree on the number of outputs}}
  func.func @forward(%source: !lazy.source, %sink: !lazy.sink) {
    return
  }
}

// -----

// expected-error @+1 {{ingle.function_info must list each public function once}}
module attributes {ingle.function_info = [{
    name = "renamed", role = "method", target = "x86-64", inputs = [], weights = [],
    outputs = [], workspace_bytes = 0}]} {
  func.func @forward(%sink: !lazy.sink) {
    return
  }
}

// -----

// expected-error @+1 {{@counter is a mutable global, which instances would share}}
memref.global @counter : memref<i64> = dense<0>
func.func @forward(%sink: !lazy.sink) {
  return
}

// -----

// Each kind of op is reported once.
func.func private @task.leaky(%ok: i1) {
  // expected-error @+1 {{cannot compile memref.alloc: no pass lowers it}}
  %a = memref.alloc() : memref<4xf32>
  %b = memref.alloc() : memref<4xf32>
  memref.copy %a, %b : memref<4xf32> to memref<4xf32>
  // expected-error @+1 {{cannot compile te.check}}
  te.check %ok, "a task cannot fail"
  return
}
func.func @forward(%sink: !lazy.sink) {
  %ok = arith.constant true
  call @task.leaky(%ok) : (i1) -> ()
  return
}

// -----

func.func @forward(%sink: !lazy.sink) attributes {ingle.target = "x86-64"} {
  return
}
// expected-error @+1 {{@other is for aarch64, but another function of the library is for x86-64}}
func.func @other(%sink: !lazy.sink) attributes {ingle.target = "aarch64"} {
  return
}
