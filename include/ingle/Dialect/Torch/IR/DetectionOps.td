//===- DetectionOps.td - The ops of torchvision ------------*- tablegen -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_DETECTIONOPS_TD
#define INGLE_DIALECT_TORCH_IR_DETECTIONOPS_TD

include "ingle/Dialect/Torch/IR/AtenBase.td"

// The importer writes torchvision's `batched_nms`, a loop over labels, with this op.
def IngleNmsByLabelOp : Aten<"ingle.nms_by_label", ValueSemantics, (ins Tensor:$dets, Tensor:$scores, Tensor:$labels, Float:$iou_threshold)>;
def TorchvisionDeformConv2dOp : Aten<"torchvision.deform_conv2d", ValueSemantics, (ins Tensor:$input, Tensor:$weight, Tensor:$offset, Tensor:$mask, Tensor:$bias, Int:$stride_h, Int:$stride_w, Int:$pad_h, Int:$pad_w, Int:$dilation_h, Int:$dilation_w, Int:$groups, Int:$offset_groups, Bool:$use_mask)>;
def TorchvisionNmsOp : Aten<"torchvision.nms", ValueSemantics, (ins Tensor:$dets, Tensor:$scores, Float:$iou_threshold)>;
def TorchvisionRoiAlignOp : Aten<"torchvision.roi_align", ValueSemantics, (ins Tensor:$input, Tensor:$rois, Float:$spatial_scale, Int:$pooled_height, Int:$pooled_width, Int:$sampling_ratio, Bool:$aligned)>;
def TorchvisionRoiPoolOp : Aten<"torchvision.roi_pool", ValueSemantics, (ins Tensor:$input, Tensor:$rois, Float:$spatial_scale, Int:$pooled_height, Int:$pooled_width), (outs TensorResult:$result0, TensorResult:$result1)>;

#endif // INGLE_DIALECT_TORCH_IR_DETECTIONOPS_TD
