// RUN: ingle-opt %s --convert-torch-to-te --verify-diagnostics

!x = !torch.vtensor<[3,4],f32>
!row = !torch.vtensor<[4],f32>
!ids = !torch.vtensor<[2,5],si64>
!mask = !torch.vtensor<[3,4],i1>

func.func @refused(%x: !x, %row: !row, %ids: !ids, %mask: !mask) {
  %int1 = torch.constant.int 1
  %int0 = torch.constant.int 0
  %false = torch.constant.bool false
  %masks = torch.prim.ListConstruct %mask : (!mask) -> !torch.list<vtensor>
  // expected-error @below {{indices must have 0 or 1 dimensions, not 2}}
  %0 = torch.aten.index_copy %x, %int0, %ids, %x : !x, !torch.int, !ids, !x -> !x
  // expected-error @below {{indices of shape [2, 5] cannot scatter into [3, 4]}}
  %1 = torch.aten.scatter.src %x, %int0, %ids, %x : !x, !torch.int, !ids, !x -> !x
  // expected-error @below {{indices of shape [2, 5] do not fit a source of [3, 4]}}
  %2 = torch.aten.scatter_add %x, %int1, %ids, %x : !x, !torch.int, !ids, !x -> !x
  // expected-error @below {{a mask of shape [3, 4] does not fit [4] at dimension 0}}
  %3 = torch.aten.index_put %row, %masks, %row, %false : !row, !torch.list<vtensor>, !row, !torch.bool -> !row
  // expected-error @below {{it takes one value, and indices of 0 or 1 dimensions}}
  %5 = torch.aten.index_fill.int_Scalar %x, %int0, %ids, %int1 : !x, !torch.int, !ids, !torch.int -> !x
  return
}
