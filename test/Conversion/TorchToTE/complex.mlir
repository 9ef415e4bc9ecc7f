// RUN: ingle-opt %s --convert-torch-to-te --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @pairs
// CHECK-SAME:  tensor<?x2xf32> {ingle.complex}) -> (tensor<?x2xf32> {ingle.complex})
// CHECK:       arith.negf
// CHECK:       te.choose
func.func @pairs(%z: !torch.vtensor<[?],complex<f32>>) -> !torch.vtensor {
  %0 = torch.aten._conj %z : !torch.vtensor<[?],complex<f32>> -> !torch.vtensor
  return %0 : !torch.vtensor
}

// -----

// The radices are 10, 8 and 5. The last stage gives only 3 * 80 frequencies.
// CHECK:       ingle.checkpoint_names = {[[ROOTS:fourier.[a-z0-9.]+]] = []}
// CHECK:       @stages({{.+}} tensor<400x2xf32> {ingle.name = "[[ROOTS]]"})
// CHECK:       {te.stored} : tensor<1x10x20xf32>
// CHECK:       te.compute {{.+}} : tensor<3x40x20xf32>
// CHECK:       {te.stored} : tensor<10x2x8x16xf32>
// CHECK:       te.compute {{.+}} : tensor<3x5x10x16xf32>
// CHECK:       {te.stored} : tensor<10x8x2x5x6xf32>
// CHECK:       te.compute {{.+}} : tensor<3x1x10x8x6xf32>
func.func @stages(%x: !torch.vtensor<[3,400],f32>) -> !torch.vtensor {
  %none = torch.constant.none
  %last = torch.constant.int -1
  %0 = torch.aten.fft_rfft %x, %none, %last, %none : !torch.vtensor<[3,400],f32>, !torch.none, !torch.int, !torch.none -> !torch.vtensor
  return %0 : !torch.vtensor
}

// -----

// Both parts leave a branch, and a table that is needed in one is an argument.
// CHECK-LABEL: @branch
// CHECK-SAME:  tensor<4x2xf32> {ingle.name = "fourier.
// CHECK:       scf.if {{.+}} -> (tensor<4xf32>, tensor<4xf32>)
!z = !torch.vtensor<[4],complex<f32>>
func.func @branch(%z: !z, %flag: !torch.bool) -> !z {
  %none = torch.constant.none
  %last = torch.constant.int -1
  %0 = torch.prim.If %flag -> (!z) {
    %1 = torch.aten.fft_fft %z, %none, %last, %none : !z, !torch.none, !torch.int, !torch.none -> !z
    torch.prim.If.yield %1 : !z
  } else {
    torch.prim.If.yield %z : !z
  }
  return %0 : !z
}

// -----

!z = !torch.vtensor<[3,4],complex<f32>>
!x = !torch.vtensor<[3,4],f32>
!h = !torch.vtensor<[2],f16>
func.func @complex_refusals(%z: !z, %x: !x, %h: !h) {
  %none = torch.constant.none
  %one = torch.constant.int 1
  %nine = torch.constant.int 9
  %float = torch.constant.float 1.0
  %i = torch.operator "torch.aten.Complex.float"(%float, %float) : (!torch.float, !torch.float) -> !torch.number
  // expected-error @below {{aten.acos: argument 1 is complex, and only real numbers are supported there}}
  // expected-note @below {{torch.complex}}
  %0 = torch.aten.acos %z : !z -> !torch.vtensor
  // expected-error @below {{aten.index_select: argument 3 is complex}}
  // expected-note @below {{torch.complex}}
  %1 = torch.aten.index_select %z, %one, %z : !z, !torch.int, !z -> !torch.vtensor
  // expected-error @below {{mine.f: argument 1 is complex}}
  // expected-note @below {{torch.complex}}
  %2 = torch.external "f"(%z) for "mine.f" : (!z) -> !x
  // expected-error @below {{aten.cumprod: it is not supported for complex64}}
  // expected-note @below {{torch.complex}}
  %3 = torch.aten.cumprod %x, %one, %nine : !x, !torch.int, !torch.int -> !torch.vtensor
  // expected-error @below {{the parts of a complex number must be float32 or float64, not float16}}
  // expected-note @below {{.float()}}
  %4 = torch.aten.mul.Scalar %h, %i : !h, !torch.number -> !torch.vtensor
  // expected-error @below {{the last size of [3, 4] must be 2}}
  %5 = torch.aten.view_as_complex %x : !x -> !torch.vtensor
  // expected-error @below {{expected a complex tensor in argument 1}}
  %6 = torch.aten.imag %x : !x -> !torch.vtensor
  // expected-error @below {{its result is complex64[3, 4], but is declared as}}
  %7 = torch.aten.neg %z : !z -> !x
  %floor = torch.constant.str "floor"
  // expected-error @below {{complex numbers cannot be rounded}}
  %8 = torch.aten.div.Tensor_mode %z, %z, %floor : !z, !z, !torch.str -> !torch.vtensor
  %equation = torch.constant.str "ab,ab,ab,ab,ab"
  %five = torch.prim.ListConstruct %z, %z, %z, %z, %z : (!z, !z, !z, !z, !z) -> !torch.list<vtensor>
  // expected-error @below {{it has 5 complex factors, and the limit is 4}}
  // expected-note @below {{several steps}}
  %9 = torch.aten.einsum %equation, %five, %none : !torch.str, !torch.list<vtensor>, !torch.none -> !torch.vtensor
  return
}

// -----

func.func @a_number(%z: !torch.vtensor<[],complex<f64>>) -> !torch.number {
  %0 = torch.aten.item %z : !torch.vtensor<[],complex<f64>> -> !torch.number
  // expected-error @below {{result 1 is a complex number}}
  // expected-note @below {{in a tensor}}
  return %0 : !torch.number
}

// -----

!z = !torch.vtensor<[3,4],complex<f32>>
!x = !torch.vtensor<[4],f32>
!v = !torch.vtensor<[?],f32>
!n = !torch.none
!i = !torch.int
!b = !torch.bool
!l = !torch.list<int>
func.func @fourier_refusals(%z: !z, %x: !x, %v: !v) {
  %n = torch.constant.none
  %0 = torch.constant.int 0
  %1 = torch.constant.int 1
  %3 = torch.constant.int 3
  %4 = torch.constant.int 4
  %no = torch.constant.bool false
  %yes = torch.constant.bool true
  %word = torch.constant.str "unit"
  %empty = torch.prim.ListConstruct : () -> !l
  %twice = torch.prim.ListConstruct %1, %1 : (!i, !i) -> !l
  // expected-error @below {{the length of a transform must be known at compile time}}
  // expected-note @below {{n=}}
  %a = torch.aten.fft_fft %v, %n, %0, %n : !v, !n, !i, !n -> !torch.vtensor
  // expected-error @below {{must be from 1 to 2^24, not 0}}
  %b = torch.aten.fft_fft %x, %0, %0, %n : !x, !i, !i, !n -> !torch.vtensor
  // expected-error @below {{unknown norm 'unit'}}
  %c = torch.aten.fft_fft %x, %n, %0, %word : !x, !n, !i, !torch.str -> !torch.vtensor
  // expected-error @below {{it takes a real tensor, not a complex one}}
  %d = torch.aten.fft_rfft %z, %n, %0, %n : !z, !n, !i, !n -> !torch.vtensor
  // expected-error @below {{it needs a dimension to transform}}
  %e = torch.aten.fft_irfftn %z, %n, %empty, %n : !z, !n, !l, !n -> !torch.vtensor
  // expected-error @below {{it has 0 lengths for 2 dimensions}}
  %f = torch.aten.fft_fftn %z, %empty, %twice, %n : !z, !l, !l, !n -> !torch.vtensor
  // expected-error @below {{dimension 1 is listed twice}}
  %g = torch.aten.fft_fftn %z, %n, %twice, %n : !z, !n, !l, !n -> !torch.vtensor
  // expected-error @below {{unknown normalization 3}}
  %h = torch.aten._fft_c2c %z, %empty, %3, %no : !z, !l, !i, !b -> !torch.vtensor
  // expected-error @below {{hop_length is 0 and win_length 4, but both must be positive}}
  %i = torch.aten.stft %x, %4, %0, %n, %n, %no, %n, %yes, %n : !x, !i, !i, !n, !n, !b, !n, !b, !n -> !torch.vtensor
  // expected-error @below {{the window must be a tensor of shape [3]}}
  %j = torch.aten.stft %x, %3, %1, %n, %x, %no, %n, %yes, %n : !x, !i, !i, !n, !x, !b, !n, !b, !n -> !torch.vtensor
  // expected-error @below {{n_fft - win_length must be even, not 1}}
  // expected-note @below {{pad the signal}}
  %k = torch.aten.stft %x, %4, %1, %3, %n, %no, %n, %yes, %yes : !x, !i, !i, !i, !n, !b, !n, !b, !b -> !torch.vtensor
  // expected-error @below {{the spectrogram must have 4 frequencies, not 3}}
  %l = torch.aten.istft %z, %4, %1, %n, %n, %no, %no, %no, %n, %no : !z, !i, !i, !n, !n, !b, !b, !b, !n, !b -> !torch.vtensor
  // expected-error @below {{a complex signal needs both sides of the spectrum}}
  %m = torch.aten.istft %z, %4, %1, %n, %n, %no, %no, %n, %n, %yes : !z, !i, !i, !n, !n, !b, !b, !n, !n, !b -> !torch.vtensor
  // expected-error @below {{a hop_length of at most win_length}}
  %o = torch.aten.istft %z, %4, %4, %3, %n, %no, %no, %n, %n, %no : !z, !i, !i, !i, !n, !b, !b, !n, !n, !b -> !torch.vtensor
  return
}
