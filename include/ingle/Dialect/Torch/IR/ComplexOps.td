//===- ComplexOps.td - Complex numbers and FFTs ------------*- tablegen -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_COMPLEXOPS_TD
#define INGLE_DIALECT_TORCH_IR_COMPLEXOPS_TD

include "ingle/Dialect/Torch/IR/AtenBase.td"

def AtenLazyConjOp : Aten<"aten._conj", ReadOnly, (ins Tensor:$self)>;
def AtenInnerConjPhysicalOp : Aten<"aten._conj_physical", ValueSemantics, (ins Tensor:$self)>;
def AtenNegViewOp : Aten<"aten._neg_view", ReadOnly, (ins Tensor:$self)>;
def AtenAngleOp : Composite<"aten.angle", ValueSemantics, (ins Tensor:$self)>;
def AtenComplexOp : Aten<"aten.complex", ValueSemantics, (ins Tensor:$real, Tensor:$imag)>;
def AtenImagOp : Composite<"aten.imag", ReadOnly, (ins Tensor:$self)>;
def AtenIsComplexOp : Composite<"aten.is_complex", ValueSemantics, (ins Tensor:$self), (outs Bool:$result)>;
def AtenPolarOp : Aten<"aten.polar", ValueSemantics, (ins Tensor:$abs, Tensor:$angle)>;
def AtenViewAsComplexOp : Aten<"aten.view_as_complex", ReadOnly, (ins Tensor:$self)>;
def AtenViewAsRealOp : Aten<"aten.view_as_real", ReadOnly, (ins Tensor:$self)>;

def AtenFftC2cOp : Aten<"aten._fft_c2c", ValueSemantics, (ins Tensor:$self, List<Int>:$dim, Int:$normalization, Bool:$forward)>;
def AtenFftC2rOp : Aten<"aten._fft_c2r", ValueSemantics, (ins Tensor:$self, List<Int>:$dim, Int:$normalization, Int:$last_dim_size)>;
def AtenFftR2cOp : Aten<"aten._fft_r2c", ValueSemantics, (ins Tensor:$self, List<Int>:$dim, Int:$normalization, Bool:$onesided)>;
def AtenFftFftOp : Aten<"aten.fft_fft", ValueSemantics, (ins Tensor:$self, Opt<Int>:$n, Int:$dim, Opt<Str>:$norm)>;
def AtenFftFft2Op : Aten<"aten.fft_fft2", ValueSemantics, (ins Tensor:$self, Opt<List<Int>>:$s, List<Int>:$dim, Opt<Str>:$norm)>;
def AtenFftFftnOp : Aten<"aten.fft_fftn", ValueSemantics, (ins Tensor:$self, Opt<List<Int>>:$s, Opt<List<Int>>:$dim, Opt<Str>:$norm)>;
def AtenFftHfftOp : Aten<"aten.fft_hfft", ValueSemantics, (ins Tensor:$self, Opt<Int>:$n, Int:$dim, Opt<Str>:$norm)>;
def AtenFftHfft2Op : Aten<"aten.fft_hfft2", ValueSemantics, (ins Tensor:$self, Opt<List<Int>>:$s, List<Int>:$dim, Opt<Str>:$norm)>;
def AtenFftHfftnOp : Aten<"aten.fft_hfftn", ValueSemantics, (ins Tensor:$self, Opt<List<Int>>:$s, Opt<List<Int>>:$dim, Opt<Str>:$norm)>;
def AtenFftIfftOp : Aten<"aten.fft_ifft", ValueSemantics, (ins Tensor:$self, Opt<Int>:$n, Int:$dim, Opt<Str>:$norm)>;
def AtenFftIfft2Op : Aten<"aten.fft_ifft2", ValueSemantics, (ins Tensor:$self, Opt<List<Int>>:$s, List<Int>:$dim, Opt<Str>:$norm)>;
def AtenFftIfftnOp : Aten<"aten.fft_ifftn", ValueSemantics, (ins Tensor:$self, Opt<List<Int>>:$s, Opt<List<Int>>:$dim, Opt<Str>:$norm)>;
def AtenFftIhfftOp : Aten<"aten.fft_ihfft", ValueSemantics, (ins Tensor:$self, Opt<Int>:$n, Int:$dim, Opt<Str>:$norm)>;
def AtenFftIhfft2Op : Aten<"aten.fft_ihfft2", ValueSemantics, (ins Tensor:$self, Opt<List<Int>>:$s, List<Int>:$dim, Opt<Str>:$norm)>;
def AtenFftIhfftnOp : Aten<"aten.fft_ihfftn", ValueSemantics, (ins Tensor:$self, Opt<List<Int>>:$s, Opt<List<Int>>:$dim, Opt<Str>:$norm)>;
def AtenFftIrfftOp : Aten<"aten.fft_irfft", ValueSemantics, (ins Tensor:$self, Opt<Int>:$n, Int:$dim, Opt<Str>:$norm)>;
def AtenFftIrfft2Op : Aten<"aten.fft_irfft2", ValueSemantics, (ins Tensor:$self, Opt<List<Int>>:$s, List<Int>:$dim, Opt<Str>:$norm)>;
def AtenFftIrfftnOp : Aten<"aten.fft_irfftn", ValueSemantics, (ins Tensor:$self, Opt<List<Int>>:$s, Opt<List<Int>>:$dim, Opt<Str>:$norm)>;
def AtenFftRfftOp : Aten<"aten.fft_rfft", ValueSemantics, (ins Tensor:$self, Opt<Int>:$n, Int:$dim, Opt<Str>:$norm)>;
def AtenFftRfft2Op : Aten<"aten.fft_rfft2", ValueSemantics, (ins Tensor:$self, Opt<List<Int>>:$s, List<Int>:$dim, Opt<Str>:$norm)>;
def AtenFftRfftnOp : Aten<"aten.fft_rfftn", ValueSemantics, (ins Tensor:$self, Opt<List<Int>>:$s, Opt<List<Int>>:$dim, Opt<Str>:$norm)>;
def AtenIstftOp : Aten<"aten.istft", ValueSemantics, (ins Tensor:$self, Int:$n_fft, Opt<Int>:$hop_length, Opt<Int>:$win_length, Opt<Tensor>:$window, Bool:$center, Bool:$normalized, Opt<Bool>:$onesided, Opt<Int>:$length, Bool:$return_complex)>;
def AtenStftOp : Aten<"aten.stft", ValueSemantics, (ins Tensor:$self, Int:$n_fft, Opt<Int>:$hop_length, Opt<Int>:$win_length, Opt<Tensor>:$window, Bool:$normalized, Opt<Bool>:$onesided, Opt<Bool>:$return_complex, Opt<Bool>:$align_to_window)>;
def AtenStftCenterOp : Aten<"aten.stft.center", ValueSemantics, (ins Tensor:$self, Int:$n_fft, Opt<Int>:$hop_length, Opt<Int>:$win_length, Opt<Tensor>:$window, Bool:$center, Str:$pad_mode, Bool:$normalized, Opt<Bool>:$onesided, Opt<Bool>:$return_complex, Opt<Bool>:$align_to_window)>;

#endif // INGLE_DIALECT_TORCH_IR_COMPLEXOPS_TD
