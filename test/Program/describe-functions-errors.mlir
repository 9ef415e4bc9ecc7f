// RUN: ingle-opt %s --split-input-file --verify-diagnostics --ingle-describe-functions

// expected-error @+8 {{cannot compile 'forward': input 'scale' is 'f32', not a tensor of known rank}}
// expected-note @+7 {{one of rank 0 holds a number}}
// expected-error @+6 {{state 'h' has a dynamic shape: 'tensor<?xf32>'}}
// expected-note @+5 {{give it a fixed size}}
// expected-error @+4 {{input 'input2' has an unsupported dtype: 'tensor<4xi16>'}}
// expected-note @+3 {{use bool, uint8}}
// expected-error @+2 {{input 'input3' is larger than the 128 TiB}}
// expected-error @+1 {{has a name that is not UTF-8}}
func.func @forward(%a: f32 {ingle.name = "scale"}, %b: tensor<?xf32> {ingle.state, ingle.name = "h"},
                   %c: tensor<4xi16> {ingle.unsigned},
                   %d: tensor<4294967296x4294967296xf32>,
                   %w: tensor<f32> {ingle.name = "\FF"})
    attributes {ingle.num_inputs = 4, ingle.target = "x86-64"} {
  return
}

// -----

// expected-error @+1 {{its name is not UTF-8}}
func.func @"\FF"() attributes {ingle.target = "x86-64"} {
  return
}

// -----

// expected-error @+2 {{@untargeted has no ingle.target string}}
// expected-note @+1 {{--ingle-set-target gives each function one}}
func.func @untargeted() {
  return
}

// expected-error @+2 {{unknown target 'z80'}}
// expected-note @+1 {{use host}}
func.func @unknown() attributes {ingle.target = "z80"} {
  return
}

// -----

// expected-error @+1 {{there is nothing to compile: no function is public}}
module {
  func.func private @hidden() {
    return
  }
}

// -----

// expected-note @+1 {{'first' does so too}}
func.func @first() attributes {ingle.prepare, ingle.target = "x86-64"} {
  return
}

// expected-error @+1 {{only one function may prepare weights}}
func.func @second() attributes {ingle.prepare, ingle.target = "x86-64"} {
  return
}

// -----

// expected-error @+1 {{it prepares weights, so it cannot take inputs}}
func.func @prepare(%x: tensor<f32>)
    attributes {ingle.num_inputs = 1, ingle.prepare, ingle.target = "x86-64"} {
  return
}

// -----

// expected-error @+2 {{it has output 1 where output 0 should come}}
// expected-note @+1 {{run --ingle-describe-functions before the lazy passes}}
func.func @gap(%x: tensor<f32>, %sink: !lazy.sink) attributes {ingle.target = "x86-64"} {
  lazy.set %sink[1], %x : tensor<f32>
  return
}
