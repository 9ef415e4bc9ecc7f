// RUN: ingle-opt %s --split-input-file --te-use-winograd | FileCheck %s

// With no other weight to share the growth, only the small tile fits.
// CHECK-LABEL: @convolution
// CHECK:       %[[KINDS:.+]] = te.compute {{.*}} : tensor<64xi32>
// CHECK:       %[[WEIGHT:.+]] = te.compute {{.*}} {te.stored} : tensor<16x4x64x16xf32>
// CHECK:       %[[TILES:.+]] = te.compute {{.*}} : tensor<15x16x16x64xf32>
// CHECK:         te.choose
// CHECK:       %[[PRODUCTS:.+]] = te.compute {{.*}} : tensor<16x15x16x64xf32>
// CHECK-NEXT:    te.reduce add (%k0 < 64)
// CHECK-DAG:       te.load %[[TILES]][%i1, %i2, %i0, %k0]
// CHECK-DAG:       te.load %[[WEIGHT]][%i0, %i3 floordiv 16, %k0, %i3 mod 16]
// CHECK:       te.compute {{.*}} : tensor<30x31x64xf32>
// CHECK-COUNT-16: te.load %[[PRODUCTS]][{{[0-9]+}}, %i0 floordiv 2, %i1 floordiv 2, %i2]
// CHECK:         %[[QUICK:.+]] = te.choose
// CHECK:         te.load %[[KINDS]][%i2]
// CHECK:         %[[VETTED:.+]] = te.fallback %{{.+}}, %[[QUICK]]
// CHECK:         te.fallback %{{.+}}, %[[VETTED]]
// CHECK:           te.reduce add (%k0 < 64)
// CHECK-COUNT-16:    te.load %[[WEIGHT]]
// CHECK:         te.fallback
// CHECK:           te.reduce add (%k0 < 3, %k1 < 3, %k2 < 64)
// CHECK-NOT:   te.load %arg1
func.func @convolution(%x: tensor<64x30x31xf32>, %w: tensor<64x64x3x3xf32> {ingle.name = "w"})
    -> tensor<64x30x31xf32> attributes {ingle.num_inputs = 1, ingle.target = "x86-64-v3"} {
  %zero = arith.constant 0.0 : f32
  %y = te.compute (%o, %i, %j) : tensor<64x30x31xf32> {
    %sum = te.reduce add (%c < 64, %r < 3, %s < 3) : f32 {
      %a = te.load %x[%c, %i + %r - 1, %j + %s - 1] else %zero : tensor<64x30x31xf32>
      %b = te.load %w[%o, %c, %r, %s] : tensor<64x64x3x3xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<64x30x31xf32>
}

// -----

// A result of the large tile reads beyond its window, so each window is rated.
// CHECK-LABEL: @large_tile
// CHECK:       {te.stored} : tensor<36x4x64x16xf32>
// CHECK:       %[[PIXELS:.+]] = te.compute {{.*}} : tensor<34x4x9xf32>
// CHECK:       %[[RATINGS:.+]] = te.compute {{.*}} : tensor<8x16x8xf32>
// CHECK-COUNT-36: te.load %[[PIXELS]]
// CHECK:       te.compute {{.*}} : tensor<30x31x64xf32>
// CHECK:         %[[QUICK:.+]] = te.choose
// CHECK:         %[[RATING:.+]] = te.load %[[RATINGS]]
// CHECK:         %[[RATED:.+]] = math.fma %[[QUICK]], %[[RATING]]
// CHECK:         te.fallback %{{.+}}, %[[RATED]]
func.func @large_tile(%x: tensor<64x30x31xf32>, %w: tensor<64x64x3x3xf32> {ingle.name = "w"},
    %room: tensor<200000xf32> {ingle.name = "room"})
    -> (tensor<64x30x31xf32>, tensor<200000xf32>) attributes {ingle.num_inputs = 1, ingle.target = "x86-64-v3"} {
  %zero = arith.constant 0.0 : f32
  %y = te.compute (%o, %i, %j) : tensor<64x30x31xf32> {
    %sum = te.reduce add (%c < 64, %r < 3, %s < 3) : f32 {
      %a = te.load %x[%c, %i + %r - 1, %j + %s - 1] else %zero : tensor<64x30x31xf32>
      %b = te.load %w[%o, %c, %r, %s] : tensor<64x64x3x3xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y, %room : tensor<64x30x31xf32>, tensor<200000xf32>
}

// -----

// Neighbouring windows share too little.
// CHECK-LABEL: @strided
// CHECK-NOT:   te.choose
// CHECK:       return
func.func @strided(%x: tensor<64x60x30xf32>, %w: tensor<64x64x3x3xf32> {ingle.name = "w"})
    -> tensor<64x30x30xf32> attributes {ingle.num_inputs = 1, ingle.target = "x86-64-v3"} {
  %pad = arith.constant 0.0 : f32
  %y = te.compute (%o, %i, %j) : tensor<64x30x30xf32> {
    %sum = te.reduce add (%c < 64, %r < 3, %s < 3) : f32 {
      %a = te.load %x[%c, %i * 2 + %r, %j + %s - 1] else %pad : tensor<64x60x30xf32>
      %b = te.load %w[%o, %c, %r, %s] : tensor<64x64x3x3xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<64x30x30xf32>
}

// -----

// The transform pads with zeros.
// CHECK-LABEL: @padded_with_ones
// CHECK-NOT:   te.choose
// CHECK:       return
func.func @padded_with_ones(%x: tensor<64x60x30xf32>, %w: tensor<64x64x3x3xf32> {ingle.name = "w"})
    -> tensor<64x30x30xf32> attributes {ingle.num_inputs = 1, ingle.target = "x86-64-v3"} {
  %pad = arith.constant 1.0 : f32
  %y = te.compute (%o, %i, %j) : tensor<64x30x30xf32> {
    %sum = te.reduce add (%c < 64, %r < 3, %s < 3) : f32 {
      %a = te.load %x[%c, %i + %r - 1, %j + %s - 1] else %pad : tensor<64x60x30xf32>
      %b = te.load %w[%o, %c, %r, %s] : tensor<64x64x3x3xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<64x30x30xf32>
}

// -----

// The transforms would cost more than they save.
// CHECK-LABEL: @few_channels
// CHECK-NOT:   te.choose
// CHECK:       return
func.func @few_channels(%x: tensor<3x60x30xf32>, %w: tensor<64x3x3x3xf32> {ingle.name = "w"})
    -> tensor<64x30x30xf32> attributes {ingle.num_inputs = 1, ingle.target = "x86-64-v3"} {
  %pad = arith.constant 0.0 : f32
  %y = te.compute (%o, %i, %j) : tensor<64x30x30xf32> {
    %sum = te.reduce add (%c < 3, %r < 3, %s < 3) : f32 {
      %a = te.load %x[%c, %i + %r - 1, %j + %s - 1] else %pad : tensor<3x60x30xf32>
      %b = te.load %w[%o, %c, %r, %s] : tensor<64x3x3x3xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<64x30x30xf32>
}

// -----

// Fetching the larger weight would too.
// CHECK-LABEL: @few_pixels
// CHECK-NOT:   te.choose
// CHECK:       return
func.func @few_pixels(%x: tensor<64x60x2xf32>, %w: tensor<64x64x3x3xf32> {ingle.name = "w"})
    -> tensor<64x2x2xf32> attributes {ingle.num_inputs = 1, ingle.target = "x86-64-v3"} {
  %pad = arith.constant 0.0 : f32
  %y = te.compute (%o, %i, %j) : tensor<64x2x2xf32> {
    %sum = te.reduce add (%c < 64, %r < 3, %s < 3) : f32 {
      %a = te.load %x[%c, %i + %r - 1, %j + %s - 1] else %pad : tensor<64x60x2xf32>
      %b = te.load %w[%o, %c, %r, %s] : tensor<64x64x3x3xf32>
      %p = arith.mulf %a, %b : f32
      te.yield %p : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<64x2x2xf32>
}
