// RUN: ingle-opt %s '--te-keep-precision=layers=blocks.1,*.down,head,unread' \
// RUN:   | FileCheck %s
// RUN: ingle-opt %s '--ingle-to-tasks=target=x86-64-v3 full-precision=head,blocks.1.up' \
// RUN:   | FileCheck %s --check-prefix=PIPELINE
// RUN: not ingle-compile %s -o %t --precision=int8 --full-precision=head,blocks.2 \
// RUN:   --full-precision=up 2>&1 | FileCheck %s --check-prefix=ERROR

// CHECK: ingle.full_precision = ["first", "blocks.1.up.weight", "blocks.10.down.weight", "table.weight"]

// PIPELINE: ingle.full_precision = ["first", "table.weight", "blocks.1.up.weight"]

// ERROR: error: cannot keep 'blocks.2' in full precision: no layer of that name has a weight; the nearest names are 'blocks.1', 'blocks', 'blocks.10'
// ERROR: error: cannot keep 'up' {{.*}} the nearest names are 'blocks.1.up', 'blocks.10.up',

!w = tensor<4xf32>
module attributes {
    ingle.checkpoint_names = {table.weight = ["table.weight", "head.weight"]},
    ingle.full_precision = ["first"],
    ingle.state_dict = {names = ["unread.weight"]}} {
  func.func @forward(%a: !w {ingle.name = "blocks.1.up.weight"},
                     %b: !w {ingle.name = "blocks.10.up.weight"},
                     %c: !w {ingle.name = "blocks.10.down.weight"},
                     %d: !w {ingle.name = "table.weight"}) -> (!w, !w, !w, !w)
      attributes {ingle.num_inputs = 0 : i64} {
    return %a, %b, %c, %d : !w, !w, !w, !w
  }
}
