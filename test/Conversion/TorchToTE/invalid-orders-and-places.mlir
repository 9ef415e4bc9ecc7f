// Bad arguments of the ops that sort, search, sample or slide.
// RUN: ingle-opt %s --convert-torch-to-te --verify-diagnostics

!x = !torch.vtensor<[3,4],f32>
!n = !torch.vtensor<[3,4],si64>
!image = !torch.vtensor<[1,1,3,2],f32>

func.func @arguments(%x: !x, %n: !n, %image: !image) {
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int4 = torch.constant.int 4
  %true = torch.constant.bool true
  %none = torch.constant.none
  %left = torch.constant.str "left"
  // expected-error @below {{k is 4, but the size is 3}}
  %r0:2 = torch.aten.topk %x, %int4, %int0, %true, %true : !x, !torch.int, !torch.int, !torch.bool, !torch.bool -> !torch.vtensor, !torch.vtensor
  // expected-error @below {{a dimension of size 3 has no value of rank 4}}
  %k:2 = torch.aten.kthvalue %x, %int4, %int0, %true : !x, !torch.int, !torch.int, !torch.bool -> !torch.vtensor, !torch.vtensor
  // expected-error @below {{unknown reduction 'left'}}
  %s0 = torch.aten.segment_reduce %x, %left, %n, %none, %none, %int1, %true, %none : !x, !torch.str, !n, !torch.none, !torch.none, !torch.int, !torch.bool, !torch.none -> !torch.vtensor
  %sum = torch.constant.str "sum"
  // expected-error @below {{it needs integer lengths or offsets, with the data's dimensions up to the axis}}
  %s1 = torch.aten.segment_reduce %x, %sum, %n, %none, %none, %int0, %true, %none : !x, !torch.str, !n, !torch.none, !torch.none, !torch.int, !torch.bool, !torch.none -> !torch.vtensor
  // expected-error @below {{side must be 'right', or 'left' without right=True}}
  %r1 = torch.aten.searchsorted.Tensor %x, %x, %true, %true, %left, %none : !x, !x, !torch.bool, !torch.bool, !torch.str, !torch.none -> !torch.vtensor
  // expected-error @below {{shape [3, 4] cannot be searched for values of shape []}}
  %r2 = torch.aten.searchsorted.Scalar %x, %int1, %true, %true, %none, %none : !x, !torch.int, !torch.bool, !torch.bool, !torch.none, !torch.none -> !torch.vtensor
  // expected-error @below {{unknown reduction 'left'}}
  %r3 = torch.aten.scatter_reduce.two %x, %int0, %n, %x, %left, %true : !x, !torch.int, !n, !x, !torch.str, !torch.bool -> !torch.vtensor
  // expected-error @below {{a grid of shape [3, 4] cannot sample shape [1, 1, 3, 2]}}
  %r4 = torch.aten.grid_sampler %image, %x, %int0, %int0, %true : !image, !x, !torch.int, !torch.int, !torch.bool -> !torch.vtensor
  // expected-error @below {{it has no mode 4 with padding mode 0}}
  %r5 = torch.aten.grid_sampler %image, %image, %int4, %int0, %true : !image, !image, !torch.int, !torch.int, !torch.bool -> !torch.vtensor
  // expected-error @below {{it needs two different dimensions}}
  %r6 = torch.aten.diagonal %x, %int0, %int1, %int1 : !x, !torch.int, !torch.int, !torch.int -> !torch.vtensor
  // expected-error @below {{shape [3, 4] has no windows of size 4 and step 1 in dimension 0}}
  %r7 = torch.aten.unfold %x, %int0, %int4, %int1 : !x, !torch.int, !torch.int, !torch.int -> !torch.vtensor
  // expected-error @below {{float32 and int64 differ in size}}
  // expected-note @below {{with shifts}}
  %r8 = torch.aten.view.dtype %x, %int4 : !x, !torch.int -> !torch.vtensor
  return
}
