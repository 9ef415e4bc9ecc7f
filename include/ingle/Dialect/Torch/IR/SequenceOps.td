//===- SequenceOps.td - Packed sequences -------------------*- tablegen -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_SEQUENCEOPS_TD
#define INGLE_DIALECT_TORCH_IR_SEQUENCEOPS_TD

include "ingle/Dialect/Torch/IR/AtenBase.td"

def AtenPackPaddedSequenceOp : Aten<"aten._pack_padded_sequence", ValueSemantics, (ins Tensor:$input, Tensor:$lengths, Bool:$batch_first), (outs TensorResult:$result0, TensorResult:$result1)>;
def AtenPadPackedSequenceOp : Aten<"aten._pad_packed_sequence", ValueSemantics, (ins Tensor:$data, Tensor:$batch_sizes, Bool:$batch_first, Scalar:$padding_value, Int:$total_length), (outs TensorResult:$result0, TensorResult:$result1)>;
def AtenGruDataOp : Aten<"aten.gru.data", ValueSemantics, (ins Tensor:$data, Tensor:$batch_sizes, Tensor:$hx, List<Tensor>:$params, Bool:$has_biases, Int:$num_layers, Float:$dropout, Bool:$train, Bool:$bidirectional), (outs TensorResult:$result0, TensorResult:$result1)>;
def AtenLstmDataOp : Aten<"aten.lstm.data", ValueSemantics, (ins Tensor:$data, Tensor:$batch_sizes, List<Tensor>:$hx, List<Tensor>:$params, Bool:$has_biases, Int:$num_layers, Float:$dropout, Bool:$train, Bool:$bidirectional), (outs TensorResult:$result0, TensorResult:$result1, TensorResult:$result2)>;
def AtenRnnReluDataOp : Aten<"aten.rnn_relu.data", ValueSemantics, (ins Tensor:$data, Tensor:$batch_sizes, Tensor:$hx, List<Tensor>:$params, Bool:$has_biases, Int:$num_layers, Float:$dropout, Bool:$train, Bool:$bidirectional), (outs TensorResult:$result0, TensorResult:$result1)>;
def AtenRnnTanhDataOp : Aten<"aten.rnn_tanh.data", ValueSemantics, (ins Tensor:$data, Tensor:$batch_sizes, Tensor:$hx, List<Tensor>:$params, Bool:$has_biases, Int:$num_layers, Float:$dropout, Bool:$train, Bool:$bidirectional), (outs TensorResult:$result0, TensorResult:$result1)>;

#endif // INGLE_DIALECT_TORCH_IR_SEQUENCEOPS_TD
