// RUN: ingle-opt %s --ingle-shorten-live-ranges > %t && FileCheck %s < %t
// RUN: ingle-opt %t --ingle-shorten-live-ranges | diff %t -

!weight = tensor<64x256xf32>

func.func private @expert(%count: index, %w: !weight) -> tensor<?x256xf32> attributes {ingle.task} {
  %rows = te.bounded %count from 0 to 8
  %y = te.compute (%i, %j) [%rows] : tensor<?x256xf32> {
    %sum = te.reduce add (%k < 64) : f32 {
      %v = te.load %w[%k, %j] : !weight
      te.yield %v : f32
    }
    te.yield %sum : f32
  }
  return %y : tensor<?x256xf32>
}

// CHECK-LABEL: @a_count_for_each_weight
// CHECK:       %[[COUNT:.+]] = te.bounded
// CHECK:       %[[ROWS:.+]] = te.compute (%i0) : tensor<64xi64>
// CHECK:         %[[NEEDED:.+]] = arith.cmpi ne, %[[COUNT]]
// CHECK:         arith.select %[[NEEDED]]
// CHECK-NEXT:    te.yield
// CHECK:       lazy.get %{{.+}}[0] "a" rows(%[[ROWS]] :
// CHECK:       lazy.get %{{.+}}[1] "b" :
func.func @a_count_for_each_weight(%data: i64, %other: index, %source: !lazy.source) {
  %index = arith.index_cast %data : i64 to index
  %count = te.bounded %index from 0 to 8
  %a = lazy.get %source[0] "a" : !weight
  %x = call @expert(%count, %a) : (index, !weight) -> tensor<?x256xf32>
  lazy.release %source[0], %a : !weight
  %b = lazy.get %source[1] "b" : !weight
  %y = call @expert(%other, %b) : (index, !weight) -> tensor<?x256xf32>
  lazy.release %source[1], %b : !weight
  return
}

// These are better read ahead.
// CHECK-LABEL: @one_count_for_all
// CHECK-NOT:   rows(
func.func @one_count_for_all(%data: i64, %source: !lazy.source) {
  %index = arith.index_cast %data : i64 to index
  %count = te.bounded %index from 0 to 8
  %a = lazy.get %source[0] "a" : !weight
  %x = call @expert(%count, %a) : (index, !weight) -> tensor<?x256xf32>
  lazy.release %source[0], %a : !weight
  return
}
