// RUN: ingle-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{cannot call a function named "": that is no C identifier; rename it}}
%y = te.external ""() for "mine.f" : () -> tensor<2xf32>

// -----

// expected-error @below {{"1st": that is no C identifier}}
%y = te.external "1st"() for "mine.f" : () -> tensor<2xf32>

// -----

// expected-error @below {{"ingle_library": names that start with '_' or 'ingle_' are reserved}}
%y = te.external "ingle_library"() for "mine.f" : () -> tensor<2xf32>

// -----

// expected-error @below {{"__truncsfhf2": names that start with '_' or 'ingle_' are reserved}}
%y = te.external "__truncsfhf2"() for "mine.f" : () -> tensor<2xf32>

// -----

// expected-error @below {{"atanf": libc or libm has that name}}
%y = te.external "atanf"() for "mine.f" : () -> tensor<2xf32>

// -----

// expected-error @below {{"memcpy": libc or libm has that name}}
%y = te.external "memcpy"() for "mine.f" : () -> tensor<2xf32>

// -----

// expected-error @below {{must have a result}}
te.external "f"() for "mine.f" : () -> ()

// -----

// expected-error @below {{has 0 extents for 2 dynamic axes}}
%y:2 = te.external "f"() for "mine.f" : () -> (tensor<?xf32>, tensor<?xf32>)

// -----

// expected-error @below {{elements must be i1, i8, i16, i32, i64, f16, bf16, f32 or f64}}
%y = te.external "f"() for "mine.f" : () -> tensor<2xi4>

// -----

// expected-error @below {{nones must be rising places among the arguments}}
%y = te.external "f"() for "mine.f" {nones = array<i64: 1>} : () -> tensor<2xf32>

// -----

// expected-error @below {{nones must be rising places among the arguments}}
%y = te.external "f"() for "mine.f" {nones = array<i64: 0, 0>} : () -> tensor<2xf32>

// -----

// expected-error @below {{uint8s must be rising places of buffers of i8}}
%y = te.external "f"() for "mine.f" {uint8s = array<i64: 0>} : () -> tensor<2xf32>

// -----

// expected-error @below {{uint8s must be rising places of buffers of i8}}
%y = te.external "f"() for "mine.f" {uint8s = array<i64: -1>} : () -> tensor<2xi8>

// -----

func.func @wrong_dtype(%y: memref<2xf32>) {
  // expected-error @below {{must have a dense operand of each dtype that is not 0}}
  %status = te.invoke "f" [10] outs(%y : memref<2xf32>)
  return
}

// -----

func.func @strided(%y: memref<2xf32, strided<[2]>>) {
  // expected-error @below {{must have a dense operand of each dtype that is not 0}}
  %status = te.invoke "f" [9] outs(%y : memref<2xf32, strided<[2]>>)
  return
}

// -----

func.func @absent_output(%y: memref<2xf32>) {
  // expected-error @below {{and a dtype for each output}}
  %status = te.invoke "f" [9, 0] outs(%y : memref<2xf32>)
  return
}
