//===- RandomOps.td - Random numbers -----------------------*- tablegen -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_RANDOMOPS_TD
#define INGLE_DIALECT_TORCH_IR_RANDOMOPS_TD

include "ingle/Dialect/Torch/IR/AtenBase.td"

def AtenSampleDirichletOp : Aten<"aten._sample_dirichlet", ValueSemantics, (ins Tensor:$self, Opt<Generator>:$generator)>;
def AtenStandardGammaOp : Aten<"aten._standard_gamma", ValueSemantics, (ins Tensor:$self, Opt<Generator>:$generator)>;
def AtenBernoulliOp : Aten<"aten.bernoulli", ValueSemantics, (ins Tensor:$self, Opt<Generator>:$generator)>;
def AtenBernoulliTensorOp : Aten<"aten.bernoulli.Tensor", ValueSemantics, (ins Tensor:$self, Tensor:$p, Opt<Generator>:$generator)>;
def AtenBernoulliPOp : Aten<"aten.bernoulli.p", ValueSemantics, (ins Tensor:$self, Float:$p, Opt<Generator>:$generator)>;
def AtenCauchyOp : Aten<"aten.cauchy", ValueSemantics, (ins Tensor:$self, Float:$median, Float:$sigma, Opt<Generator>:$generator)>;
def AtenExponentialOp : Aten<"aten.exponential", ValueSemantics, (ins Tensor:$self, Float:$lambd, Opt<Generator>:$generator)>;
def AtenGeometricOp : Aten<"aten.geometric", ValueSemantics, (ins Tensor:$self, Float:$p, Opt<Generator>:$generator)>;
def AtenLogNormalOp : Aten<"aten.log_normal", ValueSemantics, (ins Tensor:$self, Float:$mean, Float:$std, Opt<Generator>:$generator)>;
def AtenMultinomialOp : Aten<"aten.multinomial", ValueSemantics, (ins Tensor:$self, Int:$num_samples, Bool:$replacement, Opt<Generator>:$generator)>;
def AtenNativeDropoutOp : Aten<"aten.native_dropout", ValueSemantics, (ins Tensor:$input, Float:$p, Opt<Bool>:$train), (outs TensorResult:$result0, TensorResult:$result1)>;
def AtenNormalTensorTensorOp : Aten<"aten.normal.Tensor_Tensor", ValueSemantics, (ins Tensor:$mean, Tensor:$std, Opt<Generator>:$generator)>;
def AtenNormalTensorFloatOp : Aten<"aten.normal.Tensor_float", ValueSemantics, (ins Tensor:$mean, Float:$std, Opt<Generator>:$generator)>;
def AtenNormalFloatTensorOp : Aten<"aten.normal.float_Tensor", ValueSemantics, (ins Float:$mean, Tensor:$std, Opt<Generator>:$generator)>;
def AtenNormalFloatFloatOp : Aten<"aten.normal.float_float", ValueSemantics, (ins Float:$mean, Float:$std, List<Int>:$size, Opt<Generator>:$generator, Opt<Int>:$dtype, Opt<Int>:$layout, Opt<Device>:$device, Opt<Bool>:$pin_memory)>;
def AtenNormalFunctionalOp : Aten<"aten.normal_functional", ValueSemantics, (ins Tensor:$self, Float:$mean, Float:$std, Opt<Generator>:$generator)>;
def AtenRandOp : Aten<"aten.rand", ValueSemantics, (ins List<Int>:$size, Opt<Int>:$dtype, Opt<Int>:$layout, Opt<Device>:$device, Opt<Bool>:$pin_memory)>;
def AtenRandGeneratorOp : Aten<"aten.rand.generator", ValueSemantics, (ins List<Int>:$size, Opt<Generator>:$generator, Opt<Int>:$dtype, Opt<Int>:$layout, Opt<Device>:$device, Opt<Bool>:$pin_memory)>;
def AtenRandLikeOp : Aten<"aten.rand_like", ValueSemantics, (ins Tensor:$self, Opt<Int>:$dtype, Opt<Int>:$layout, Opt<Device>:$device, Opt<Bool>:$pin_memory, Opt<Int>:$memory_format)>;
def AtenRandLikeGeneratorOp : Aten<"aten.rand_like.generator", ValueSemantics, (ins Tensor:$self, Opt<Generator>:$generator, Opt<Int>:$dtype, Opt<Int>:$layout, Opt<Device>:$device, Opt<Bool>:$pin_memory, Opt<Int>:$memory_format)>;
def AtenRandintOp : Aten<"aten.randint", ValueSemantics, (ins Int:$high, List<Int>:$size, Opt<Int>:$dtype, Opt<Int>:$layout, Opt<Device>:$device, Opt<Bool>:$pin_memory)>;
def AtenRandintGeneratorOp : Aten<"aten.randint.generator", ValueSemantics, (ins Int:$high, List<Int>:$size, Opt<Generator>:$generator, Opt<Int>:$dtype, Opt<Int>:$layout, Opt<Device>:$device, Opt<Bool>:$pin_memory)>;
def AtenRandintLowOp : Aten<"aten.randint.low", ValueSemantics, (ins Int:$low, Int:$high, List<Int>:$size, Opt<Int>:$dtype, Opt<Int>:$layout, Opt<Device>:$device, Opt<Bool>:$pin_memory)>;
def AtenRandintLowGeneratorOp : Aten<"aten.randint.low_generator", ValueSemantics, (ins Int:$low, Int:$high, List<Int>:$size, Opt<Generator>:$generator, Opt<Int>:$dtype, Opt<Int>:$layout, Opt<Device>:$device, Opt<Bool>:$pin_memory)>;
def AtenRandintLikeOp : Aten<"aten.randint_like", ValueSemantics, (ins Tensor:$self, Int:$high, Opt<Int>:$dtype, Opt<Int>:$layout, Opt<Device>:$device, Opt<Bool>:$pin_memory, Opt<Int>:$memory_format)>;
def AtenRandintLikeGeneratorOp : Aten<"aten.randint_like.generator", ValueSemantics, (ins Tensor:$self, Int:$high, Opt<Generator>:$generator, Opt<Int>:$dtype, Opt<Int>:$layout, Opt<Device>:$device, Opt<Bool>:$pin_memory, Opt<Int>:$memory_format)>;
def AtenRandintLikeLowDtypeOp : Aten<"aten.randint_like.low_dtype", ValueSemantics, (ins Tensor:$self, Int:$low, Int:$high, Opt<Int>:$dtype, Opt<Int>:$layout, Opt<Device>:$device, Opt<Bool>:$pin_memory, Opt<Int>:$memory_format)>;
def AtenRandintLikeLowGeneratorDtypeOp : Aten<"aten.randint_like.low_generator_dtype", ValueSemantics, (ins Tensor:$self, Int:$low, Int:$high, Opt<Generator>:$generator, Opt<Int>:$dtype, Opt<Int>:$layout, Opt<Device>:$device, Opt<Bool>:$pin_memory, Opt<Int>:$memory_format)>;
def AtenRandnOp : Aten<"aten.randn", ValueSemantics, (ins List<Int>:$size, Opt<Int>:$dtype, Opt<Int>:$layout, Opt<Device>:$device, Opt<Bool>:$pin_memory)>;
def AtenRandnGeneratorOp : Aten<"aten.randn.generator", ValueSemantics, (ins List<Int>:$size, Opt<Generator>:$generator, Opt<Int>:$dtype, Opt<Int>:$layout, Opt<Device>:$device, Opt<Bool>:$pin_memory)>;
def AtenRandnLikeOp : Aten<"aten.randn_like", ValueSemantics, (ins Tensor:$self, Opt<Int>:$dtype, Opt<Int>:$layout, Opt<Device>:$device, Opt<Bool>:$pin_memory, Opt<Int>:$memory_format)>;
def AtenRandnLikeGeneratorOp : Aten<"aten.randn_like.generator", ValueSemantics, (ins Tensor:$self, Opt<Generator>:$generator, Opt<Int>:$dtype, Opt<Int>:$layout, Opt<Device>:$device, Opt<Bool>:$pin_memory, Opt<Int>:$memory_format)>;
def AtenRandomOp : Aten<"aten.random", ValueSemantics, (ins Tensor:$self, Opt<Generator>:$generator)>;
def AtenRandomFromOp : Aten<"aten.random.from", ValueSemantics, (ins Tensor:$self, Int:$from, Opt<Int>:$to, Opt<Generator>:$generator)>;
def AtenRandomToOp : Aten<"aten.random.to", ValueSemantics, (ins Tensor:$self, Int:$to, Opt<Generator>:$generator)>;
def AtenRandpermOp : Aten<"aten.randperm", ValueSemantics, (ins Int:$n, Opt<Int>:$dtype, Opt<Int>:$layout, Opt<Device>:$device, Opt<Bool>:$pin_memory)>;
def AtenRandpermGeneratorOp : Aten<"aten.randperm.generator", ValueSemantics, (ins Int:$n, Opt<Generator>:$generator, Opt<Int>:$dtype, Opt<Int>:$layout, Opt<Device>:$device, Opt<Bool>:$pin_memory)>;
def AtenUniformOp : Aten<"aten.uniform", ValueSemantics, (ins Tensor:$self, Float:$from, Float:$to, Opt<Generator>:$generator)>;

#endif // INGLE_DIALECT_TORCH_IR_RANDOMOPS_TD
