// RUN: not ingle-opt %s --ingle-to-te 2>&1 | FileCheck %s

// CHECK: model.py:12:0: error: the module changes itself: 'decoder.steps' is assigned to
// CHECK: note: in module 'decoder'
// CHECK: note: pass the value in as an input, and return its new value
torch.global_slot @decoder.steps : !torch.int
func.func @f(%n: !torch.int) {
  torch.global_slot.set @decoder.steps = %n : !torch.int loc("decoder"("model.py":12:0))
  return
}
