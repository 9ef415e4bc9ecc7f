// RUN: ingle-opt %s --convert-te-to-linalg --split-input-file --verify-diagnostics

// expected-error @+1 {{cannot convert the torch dialect to linalg; run --ingle-to-te first}}
module {
  func.func @same(%x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
    return %x : !torch.vtensor<[2],f32>
  }
}

// -----

module attributes {ingle.external_modules = ["/src/clip.c"]} {
  func.func @clip(%x: tensor<4xf32>) -> tensor<4xf32> {
    // expected-error @+1 {{cannot convert te.external to linalg: mine.clip is a C function that only Ingle's runtime can call; state it with PyTorch's ops}}
    %y = te.external "my_clip"(%x) for "mine.clip" : (tensor<4xf32>) -> tensor<4xf32>
    return %y : tensor<4xf32>
  }
}

// -----

func.func @dots(%a: i32) -> i32 {
  // expected-error @+1 {{cannot convert te.dot to linalg: convert the output of --ingle-to-te, not a later stage}}
  %b = te.dot %a, %a : i8, i8 -> i32
  %c = te.dot %b, %b : i8, i8 -> i32
  return %c : i32
}

// -----

module attributes {ingle.weight_data = {w = dense<1.0> : tensor<3xf32>}} {
  // expected-error @+1 {{the data of weight 'w' in ingle.weight_data is not that of a 'tensor<2xf32>'}}
  func.func @f(%w: tensor<2xf32> {ingle.name = "w"}) attributes {ingle.num_inputs = 0} {
    return
  }
}

// -----

module attributes {ingle.weight_data = {w = dense<1.0> : tensor<2xf32>}} {
  // expected-error @+1 {{cannot make constants of the weights of @f, since its callers pass them; run --inline first}}
  func.func @f(%w: tensor<2xf32> {ingle.name = "w"}) attributes {ingle.num_inputs = 0} {
    return
  }
  func.func @g(%x: tensor<2xf32>) {
    call @f(%x) : (tensor<2xf32>) -> ()
    return
  }
}
