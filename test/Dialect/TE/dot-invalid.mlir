// RUN: ingle-opt %s --split-input-file --verify-diagnostics

func.func @dot_c1(%a: i32) -> i32 {
  // expected-error @+1 {{needs 2 elements in each word, or 4, but has 4 and 2}}
  %sum = te.dot %a, %a : i8, i16 -> i32
  return %sum : i32
}

// -----

func.func @dot_c1_eight(%a: i64) -> i32 {
  // expected-error @+1 {{needs 2 elements in each word, or 4, but has 8 and 8}}
  %sum = te.dot %a, %a : i8, i8 in i64, i64 -> i32
  return %sum : i32
}

// -----

func.func @dot_c2_float(%a: i32) -> f32 {
  // expected-error @+1 {{cannot widen 'i16' to 'f32'}}
  %sum = te.dot %a, %a : bf16, i16 -> f32
  return %sum : f32
}

// -----

func.func @dot_c2_integer(%a: i32) -> i32 {
  // expected-error @+1 {{cannot widen 'index' to 'i32'}}
  %sum = te.dot %a, %a : index, index -> i32
  return %sum : i32
}
