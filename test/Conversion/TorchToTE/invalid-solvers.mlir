// RUN: ingle-opt %s --convert-torch-to-te --verify-diagnostics

!a = !torch.vtensor<[3,3],f32>
!wide = !torch.vtensor<[3,4],f32>
!row = !torch.vtensor<[3],f32>
!half = !torch.vtensor<[3,3],f16>
!ids = !torch.vtensor<[3],si64>

func.func @solvers(%a: !a, %wide: !wide, %row: !row, %half: !half, %ids: !ids) {
  %true = torch.constant.bool true
  %false = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  // expected-error @below {{aten.linalg_inv: expected a tensor of float32 or float64, not float16}}
  torch.aten.linalg_inv %half : !half -> !torch.vtensor
  // expected-error @below {{aten.linalg_det: shape [3, 4] does not hold square matrices}}
  torch.aten.linalg_det %wide : !wide -> !torch.vtensor
  // expected-error @below {{it takes a tensor of at least 2 dimensions, not one of shape [3]}}
  torch.aten.linalg_cholesky %row, %true : !row, !torch.bool -> !torch.vtensor
  // expected-error @below {{shapes [3, 3] and [3, 4] do not fit the system X A = B}}
  torch.aten.linalg_solve %a, %wide, %false : !a, !wide, !torch.bool -> !torch.vtensor
  // expected-error @below {{with left=False, B must hold matrices, and shape [3] holds vectors}}
  torch.aten.linalg_solve %a, %row, %false : !a, !row, !torch.bool -> !torch.vtensor
  // expected-error @below {{pivot=False is not supported, as in eager on a CPU}}
  torch.aten.linalg_lu_factor %a, %false : !a, !torch.bool -> !torch.vtensor, !torch.vtensor
  // expected-error @below {{the pivots must be int32[3], not int64[3]}}
  torch.aten.lu_solve %wide, %a, %ids : !wide, !a, !ids -> !torch.vtensor
  // expected-error @below {{ind must be from 1 to 2, not 0}}
  torch.aten.linalg_tensorinv %a, %int0 : !a, !torch.int -> !torch.vtensor
  // expected-error @below {{the first 1 dimensions of shape [3, 4] must have as many elements as the others}}
  torch.aten.linalg_tensorinv %wide, %int1 : !wide, !torch.int -> !torch.vtensor
  return
}

func.func @others(%wide: !wide, %ids: !ids, %one: !torch.vtensor<[5,1],f32>, %edge: !torch.vtensor<[1],f32>) {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %int2 = torch.constant.int 2
  %zero = torch.constant.float 0.0
  %bins = torch.prim.ListConstruct %int2 : (!torch.int) -> !torch.list<int>
  %range = torch.prim.ListConstruct %zero : (!torch.float) -> !torch.list<float>
  %edges = torch.prim.ListConstruct %edge : (!torch.vtensor<[1],f32>) -> !torch.list<vtensor>
  // expected-error @below {{aten.igamma: expected a tensor of floats, not int64}}
  torch.aten.igamma %ids, %ids : !ids, !ids -> !torch.vtensor
  // expected-error @below {{it has bins for 1 coordinates, and points of shape [3, 4]}}
  torch.aten._histogramdd_from_bin_cts %wide, %bins, %none, %none, %false : !wide, !torch.list<int>, !torch.none, !torch.none, !torch.bool -> !torch.vtensor
  // expected-error @below {{the range must have 2 numbers, not 1}}
  torch.aten._histogramdd_from_bin_cts %wide, %bins, %range, %none, %false : !wide, !torch.list<int>, !torch.list<float>, !torch.none, !torch.bool -> !torch.vtensor
  // expected-error @below {{it needs at least one bin, not 0}}
  torch.aten._histogramdd_from_bin_tensors %one, %edges, %none, %false : !torch.vtensor<[5,1],f32>, !torch.list<vtensor>, !torch.none, !torch.bool -> !torch.vtensor
  return
}
