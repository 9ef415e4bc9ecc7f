// RUN: ingle-opt %s --convert-torch-to-te --verify-diagnostics

!T = !torch.vtensor
!cube = !torch.vtensor<[5,2,4],f32>
!rows = !torch.vtensor<[6,4],f32>
!counts = !torch.vtensor<[3],si64>
!list = !torch.list<vtensor>

func.func @packing(%cube: !cube, %rows: !rows, %counts: !counts) {
  %false = torch.constant.bool false
  %zero = torch.constant.int 0
  // expected-error @below {{the lengths must be a vector of int64 that is not empty, not float32[6, 4]}}
  %0:2 = torch.aten._pack_padded_sequence %cube, %rows, %false : !cube, !rows, !torch.bool -> !T, !T
  // expected-error @below {{shape [5, 2, 4] cannot be packed with lengths of shape [3]}}
  %1:2 = torch.aten._pack_padded_sequence %cube, %counts, %false : !cube, !counts, !torch.bool -> !T, !T
  // expected-error @below {{the batch sizes must be a vector of int64}}
  %2:2 = torch.aten._pad_packed_sequence %rows, %rows, %false, %zero, %zero : !rows, !rows, !torch.bool, !torch.int, !torch.int -> !T, !T
  return
}

func.func @layers(%cube: !cube, %rows: !rows, %counts: !counts,
                  %h: !torch.vtensor<[1,2,4],f32>, %c: !torch.vtensor<[1,3,4],f32>) {
  %false = torch.constant.bool false
  %one = torch.constant.int 1
  %never = torch.constant.float 0.0
  %state = torch.prim.ListConstruct %h, %c : (!torch.vtensor<[1,2,4],f32>, !torch.vtensor<[1,3,4],f32>) -> !list
  %weights = torch.prim.ListConstruct %rows, %rows : (!rows, !rows) -> !list
  // expected-error @below {{it needs an input of 2 dimensions}}
  %0:3 = torch.aten.lstm.data %cube, %counts, %state, %weights, %false, %one, %never, %false, %false : !cube, !counts, !list, !list, !torch.bool, !torch.int, !torch.float, !torch.bool, !torch.bool -> !T, !T, !T
  // expected-error @below {{its two states have different batches}}
  %1:3 = torch.aten.lstm.data %rows, %counts, %state, %weights, %false, %one, %never, %false, %false : !rows, !counts, !list, !list, !torch.bool, !torch.int, !torch.float, !torch.bool, !torch.bool -> !T, !T, !T
  return
}
