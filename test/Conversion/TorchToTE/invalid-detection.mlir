// Bad arguments of torchvision's ops, and of a resize.
// RUN: ingle-opt %s --convert-torch-to-te --verify-diagnostics

!row = !torch.vtensor<[3],f32>
!rois = !torch.vtensor<[3,5],f32>
!image = !torch.vtensor<[3,3,2,2],f32>
!ints = !torch.vtensor<[1,1,2,2],si32>

func.func @arguments(%row: !row, %rois: !rois, %image: !image, %ints: !ints) {
  %0 = torch.constant.int 0
  %1 = torch.constant.int 1
  %2 = torch.constant.int 2
  %half = torch.constant.float 0.5
  %false = torch.constant.bool false
  %none = torch.constant.none
  // expected-error @below {{the boxes must be float32[3, 4], not float32[3, 5]}}
  %a = torch.torchvision.nms %rois, %row, %half : !rois, !row, !torch.float -> !torch.vtensor
  // expected-error @below {{the output size must be 2 numbers from 1 to 2^31 - 1, not [0, 1]}}
  %b = torch.torchvision.roi_align %image, %rois, %half, %0, %1, %1, %false : !image, !rois, !torch.float, !torch.int, !torch.int, !torch.int, !torch.bool -> !torch.vtensor
  // expected-error @below {{3 channels do not make 2 groups of offsets}}
  %c = torch.torchvision.deform_conv2d %image, %image, %image, %image, %row, %1, %1, %0, %0, %1, %1, %1, %2, %false : !image, !image, !image, !image, !row, !torch.int, !torch.int, !torch.int, !torch.int, !torch.int, !torch.int, !torch.int, !torch.int, !torch.bool -> !torch.vtensor
  // expected-error @below {{the offset must be float32[3, 8, 1, 1], not float32[3, 3, 2, 2]}}
  %d = torch.torchvision.deform_conv2d %image, %image, %image, %image, %row, %1, %1, %0, %0, %1, %1, %1, %1, %false : !image, !image, !image, !image, !row, !torch.int, !torch.int, !torch.int, !torch.int, !torch.int, !torch.int, !torch.int, !torch.int, !torch.bool -> !torch.vtensor
  %size = torch.prim.ListConstruct %1, %1 : (!torch.int, !torch.int) -> !torch.list<int>
  // expected-error @below {{it resizes floats or uint8, not int32}}
  %e = torch.aten.upsample_bilinear2d.vec %ints, %size, %false, %none : !ints, !torch.list<int>, !torch.bool, !torch.none -> !torch.vtensor
  return
}
