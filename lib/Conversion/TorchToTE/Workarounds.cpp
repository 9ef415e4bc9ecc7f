//===- Workarounds.cpp - Advice for what cannot be compiled ---------------===//

#include "Workarounds.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace llvm;

ingle::lowering::Advice
ingle::lowering::adviseOnUnsupportedOp(StringRef name, bool isOperator) {
  auto [space, overload] = name.split('.');
  StringRef base = overload.split('.').first;

  Advice inPlace = {"it changes a tensor in place",
                    "use the form that returns a new tensor"};
  if (space == "aten" && base.ends_with("_") && !base.ends_with("__"))
    return inPlace;
  if (isOperator &&
      !is_contained({"aten", "higher_order", "prim", "prims", "python"}, space))
    return {"this op is not supported",
            "bind it to a C function, with externals=[ingle.External(op, "
            "symbol, source)], or write it with supported ops"};
  return StringSwitch<Advice>((space + "." + base).str())
      .Cases({"aten.binomial", "aten.poisson"},
             {"it draws random numbers of a distribution that is not supported",
              "pass the random values as an input"})
      .Cases({"aten.rrelu_with_noise", "aten.rrelu_with_noise_functional"},
             {"it draws random slopes", "pass training=False"})
      .Cases({"aten.Generator", "aten.manual_seed", "aten.seed"},
             {"a model has one generator, which only its caller can seed",
              "draw without generator=, and call seed() on the model"})
      .Case("aten.unfold_backward", {"it writes through the windows of unfold",
                                     "write to slices of the tensor"})
      .Case("python.embedding_max_norm",
            {"TorchScript has dropped the max_norm of this embedding",
             "call F.embedding from a method of a module that is not frozen, "
             "or compile the module that the script was made from"})
      .Case("overwrite.tensor", inPlace)
      .Cases({"higher_order.auto_functionalized",
              "higher_order.auto_functionalized_v2"},
             {"it is a custom op that changes its arguments",
              "have the op return new tensors, and bind it to a C function "
              "with ingle.External"})
      .Cases({"func.call", "prim.CallMethod"},
             {"calls must be inlined first", "run --ingle-to-te, which does"})
      .Default({"this op is not supported",
                "write it with supported ops, or run this part of the model "
                "outside the compiled module"});
}
