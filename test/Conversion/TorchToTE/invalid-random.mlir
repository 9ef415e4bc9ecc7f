// RUN: ingle-opt %s --convert-torch-to-te --verify-diagnostics

!T = !torch.vtensor
!row = !torch.vtensor<[4],f32>
!ints = !torch.vtensor<[4],si8>

func.func @arguments(%x: !row, %n: !ints, %s: !torch.vtensor<[],f32>) {
  %none = torch.constant.none
  %true = torch.constant.bool true
  %false = torch.constant.bool false
  %zero = torch.constant.float 0.0
  %one = torch.constant.float 1.0
  %two = torch.constant.float 2.0
  %minus = torch.constant.float -1.0
  %huge = torch.constant.float 1.0e39
  %int0 = torch.constant.int 0
  %int5 = torch.constant.int 5
  %int300 = torch.constant.int 300
  %below = torch.constant.int -300
  // expected-error @below {{the probability must be from 0 to 1, but is 2}}
  %0 = torch.aten.dropout %x, %two, %true : !row, !torch.float, !torch.bool -> !T
  // expected-error @below {{it draws floats, not int8}}
  %1 = torch.aten.dropout %n, %one, %true : !ints, !torch.float, !torch.bool -> !T
  // expected-error @below {{a tensor of at least 2 dimensions}}
  %2 = torch.aten.feature_dropout %x, %one, %true : !row, !torch.float, !torch.bool -> !T
  // expected-error @below {{it draws floats, not int8}}
  %3 = torch.aten.randn_like %n, %none, %none, %none, %none, %none : !ints, !torch.none, !torch.none, !torch.none, !torch.none, !torch.none -> !T
  // expected-error @below {{the upper bound must be at least the lower one, but is 0}}
  %4 = torch.aten.uniform %x, %one, %zero, %none : !row, !torch.float, !torch.float, !torch.none -> !T
  // expected-error @below {{the range must be within that of float32, but is 1e+39}}
  %5 = torch.aten.uniform %x, %zero, %huge, %none : !row, !torch.float, !torch.float, !torch.none -> !T
  // expected-error @below {{the standard deviation must be at least 0, but is -1}}
  %6 = torch.aten.normal_functional %x, %zero, %minus, %none : !row, !torch.float, !torch.float, !torch.none -> !T
  // expected-error @below {{the standard deviation must be above 0, but is 0}}
  %7 = torch.aten.log_normal %x, %zero, %zero, %none : !row, !torch.float, !torch.float, !torch.none -> !T
  // expected-error @below {{the rate must be above 0, but is 0}}
  %8 = torch.aten.exponential %x, %zero, %none : !row, !torch.float, !torch.none -> !T
  // expected-error @below {{sigma must be above 0, but is -1}}
  %9 = torch.aten.cauchy %x, %zero, %minus, %none : !row, !torch.float, !torch.float, !torch.none -> !T
  // expected-error @below {{the probability must be above 0 and below 1, but is 1}}
  %10 = torch.aten.geometric %x, %one, %none : !row, !torch.float, !torch.none -> !T
  // expected-error @below {{the probabilities must be floats, not int8}}
  %11 = torch.aten.bernoulli %n, %none : !ints, !torch.none -> !T
  // expected-error @below {{the upper bound must be above the lower one, but is 0}}
  %12 = torch.aten.random.to %x, %int0, %none : !row, !torch.int, !torch.none -> !T
  // expected-error @below {{the least value must be from -128 to 127 for int8, but is -300}}
  %13 = torch.aten.random.from %n, %below, %int5, %none : !ints, !torch.int, !torch.int, !torch.none -> !T
  // expected-error @below {{the greatest value must be from -128 to 127 for int8, but is 299}}
  %14 = torch.aten.random.to %n, %int300, %none : !ints, !torch.int, !torch.none -> !T
  // expected-error @below {{n must be at least 0, but is -300}}
  %15 = torch.aten.randperm %below, %none, %none, %none, %none : !torch.int, !torch.none, !torch.none, !torch.none, !torch.none -> !T
  // expected-error @below {{it cannot take 5 samples of 4 categories without replacement}}
  %16 = torch.aten.multinomial %x, %int5, %false, %none : !row, !torch.int, !torch.bool, !torch.none -> !T
  // expected-error @below {{it cannot take 0 samples of 4 categories}}
  %17 = torch.aten.multinomial %x, %int0, %true, %none : !row, !torch.int, !torch.bool, !torch.none -> !T
  // expected-error @below {{a tensor of at least 1 dimensions}}
  %18 = torch.aten.multinomial %s, %int5, %true, %none : !torch.vtensor<[],f32>, !torch.int, !torch.bool, !torch.none -> !T
  return
}

func.func @generators(%x: !row, %seed: !torch.int) {
  // expected-error @below {{a model has one generator, which only its caller can seed}}
  // expected-note @below {{call seed() on the model}}
  torch.aten.manual_seed %seed : !torch.int
  // expected-error @below {{cannot compile aten.Generator: a model has one generator}}
  // expected-note @below {{draw without generator=}}
  %own = torch.aten.Generator %seed : !torch.int -> !torch.Generator
  %0 = torch.aten.random %x, %own : !row, !torch.Generator -> !T
  // expected-error @below {{it draws random slopes}}
  // expected-note @below {{training=False}}
  %1 = torch.aten.rrelu_with_noise_functional %x : !row -> !T
  return
}
