// RUN: not ingle-opt %s --ingle-to-te 2>&1 | FileCheck %s

// CHECK: model.py:12:0: error: cannot keep 'decoder.mode' as state: it is a !torch.str
// CHECK: note: in module 'decoder'
// CHECK: note: keep tensors, ints, floats and bools
torch.global_slot.module_initializer {
  %str = torch.constant.str "fast"
  torch.initialize.global_slots [
    @decoder.mode(%str : !torch.str)
  ]
}
torch.global_slot @decoder.mode : !torch.str
func.func @f() {
  %str = torch.constant.str "slow"
  torch.global_slot.set @decoder.mode = %str : !torch.str loc("decoder"("model.py":12:0))
  return
}
