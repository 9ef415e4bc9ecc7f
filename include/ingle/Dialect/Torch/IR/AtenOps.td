//===- AtenOps.td - The supported ATen ops -----------------*- tablegen -*-===//
//
// One line for each op, with the operands of its schema in order. AtenBase.td
// defines the kinds. An op gives one tensor unless it lists `(outs ...)`.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_DIALECT_TORCH_IR_ATENOPS_TD
#define INGLE_DIALECT_TORCH_IR_ATENOPS_TD

include "ingle/Dialect/Torch/IR/AtenBase.td"

def AtenAddTensorOp : Aten<"aten.add.Tensor", ValueSemantics, (ins Tensor:$self, Tensor:$other, Scalar:$alpha)>;
def AtenLinearOp : Aten<"aten.linear", ValueSemantics, (ins Tensor:$input, Tensor:$weight, Opt<Tensor>:$bias)>;
def AtenReluOp : Aten<"aten.relu", ValueSemantics, (ins Tensor:$self)>;
def AtenViewOp : Aten<"aten.view", ReadOnly, (ins Tensor:$self, List<Int>:$size)>;

#endif // INGLE_DIALECT_TORCH_IR_ATENOPS_TD
