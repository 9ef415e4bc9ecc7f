// RUN: ingle-opt %s --split-input-file | ingle-opt --split-input-file | FileCheck %s
// RUN: ingle-opt %s --split-input-file --mlir-print-op-generic | ingle-opt --split-input-file | FileCheck %s

// CHECK: @plain(!torch.int, !torch.float, !torch.bool, !torch.str, !torch.none, !torch.number, !torch.any, !torch.Device, !torch.Generator, !torch.LinearParams)
func.func private @plain(!torch.int, !torch.float, !torch.bool, !torch.str, !torch.none, !torch.number, !torch.any, !torch.Device, !torch.Generator, !torch.LinearParams)
// CHECK: @containers(!torch.list<optional<vtensor<[2],f32>>>, !torch.tuple<>, !torch.tuple<none, tensor>, !torch.union<>, !torch.union<int, str>, !torch.dict<str, tuple<int>>)
func.func private @containers(!torch.list<optional<vtensor<[2],f32>>>, !torch.tuple<>, !torch.tuple<none,tensor>, !torch.union<>, !torch.union<int, str>, !torch.dict<str, tuple<int>>)
// CHECK: @tensors(!torch.vtensor<[2,?,0],f32>, !torch.tensor<[],si64>, !torch.vtensor<*,i1>, !torch.vtensor<[3],unk>, !torch.vtensor, !torch.tensor)
func.func private @tensors(!torch.vtensor<[2, ?, 0], f32>, !torch.tensor<[],si64>, !torch.vtensor<*,i1>, !torch.vtensor<[3],unk>, !torch.vtensor<*,unk>, !torch.tensor)
// CHECK: @dtypes(!torch.vtensor<*,ui4>, !torch.vtensor<*,bf16>, !torch.vtensor<*,complex<f32>>, !torch.vtensor<*,f8E4M3FNUZ>, !torch.vtensor<*,!torch.quint8>, !torch.vtensor<[4],f32,"csr">)
func.func private @dtypes(!torch.vtensor<*,ui4>, !torch.vtensor<*,bf16>, !torch.vtensor<*,complex<f32>>, !torch.vtensor<*,f8E4M3FNUZ>, !torch.vtensor<*,!torch.quint8>, !torch.vtensor<[4],f32,"csr">)
// CHECK: @class_names(!torch.nn.Module<"a>\22b\\">, !torch.list<nn.Module<"\C3\A9">>)
func.func private @class_names(!torch.nn.Module<"a>\"b\\">, !torch.list<nn.Module<"é">>)

// -----

// CHECK-LABEL: @constants
func.func @constants() {
  // CHECK-NEXT: %int-2 = torch.constant.int -2
  %0 = torch.constant.int -2
  // CHECK-NEXT: torch.constant.int 9223372036854775807
  %1 = torch.constant.int 9223372036854775807
  // CHECK-NEXT: %float2.500000e00 = torch.constant.float 2.500000e+00
  %2 = torch.constant.float 2.5
  // CHECK-NEXT: torch.constant.float 0xFFF0000000000000
  %3 = torch.constant.float 0xFFF0000000000000
  // CHECK-NEXT: %true = torch.constant.bool true
  %4 = torch.constant.bool true
  // CHECK-NEXT: %none = torch.constant.none
  %5 = torch.constant.none
  // CHECK-NEXT: %str = torch.constant.str "a\22b"
  %6 = torch.constant.str "a\"b"
  // CHECK-NEXT: %cpu = torch.constant.device "cpu"
  %7 = torch.constant.device "cpu"
  return
}

// CHECK-LABEL: @containers
func.func @containers(%n: !torch.int, %s: !torch.str) {
  // CHECK-NEXT: %0 = torch.prim.ListConstruct %arg0, %arg0 : (!torch.int, !torch.int) -> !torch.list<number>
  %0 = torch.prim.ListConstruct %n, %n : (!torch.int, !torch.int) -> !torch.list<number>
  // CHECK-NEXT: torch.prim.ListConstruct : () -> !torch.list<int>
  %1 = torch.prim.ListConstruct : () -> !torch.list<int>
  // CHECK-NEXT: %2 = torch.prim.TupleConstruct %arg0, %arg1 : !torch.int, !torch.str -> !torch.tuple<int, str>
  %2 = torch.prim.TupleConstruct %n, %s : !torch.int, !torch.str -> !torch.tuple<int, str>
  // CHECK-NEXT: torch.prim.TupleConstruct : -> !torch.tuple<>
  %3 = torch.prim.TupleConstruct : -> !torch.tuple<>
  // CHECK-NEXT: torch.prim.DictConstruct keys(%arg1 : !torch.str) values(%arg0 : !torch.int) -> !torch.dict<str, int>
  %4 = torch.prim.DictConstruct keys(%s : !torch.str) values(%n : !torch.int) -> !torch.dict<str, int>
  // CHECK-NEXT: torch.prim.DictConstruct keys() values() -> !torch.dict<str, int>
  %5 = torch.prim.DictConstruct keys() values() -> !torch.dict<str, int>
  // CHECK-NEXT: torch.prim.ListUnpack %0 : !torch.list<number> -> !torch.number, !torch.number
  %6:2 = torch.prim.ListUnpack %0 : !torch.list<number> -> !torch.number, !torch.number
  // CHECK-NEXT: torch.prim.TupleUnpack %2 : !torch.tuple<int, str> -> !torch.int, !torch.str
  %7:2 = torch.prim.TupleUnpack %2 : !torch.tuple<int, str> -> !torch.int, !torch.str
  // CHECK-NEXT: torch.prim.TupleIndex %2, %arg0 : !torch.tuple<int, str>, !torch.int -> !torch.any
  %8 = torch.prim.TupleIndex %2, %n : !torch.tuple<int, str>, !torch.int -> !torch.any
  // CHECK-NEXT: %9 = torch.derefine %arg0 : !torch.int to !torch.optional<int>
  %9 = torch.derefine %n : !torch.int to !torch.optional<int>
  // CHECK-NEXT: torch.prim.unchecked_cast %9 : !torch.optional<int> -> !torch.int
  %10 = torch.prim.unchecked_cast %9 : !torch.optional<int> -> !torch.int
  return
}

// CHECK-LABEL: @tensors
func.func @tensors(%scale: !torch.float, %n: !torch.int) {
  // CHECK-NEXT: %0 = torch.vtensor.literal(dense<1> : tensor<2xi64>) : !torch.vtensor<[2],si64>
  %0 = torch.vtensor.literal(dense<1> : tensor<2xi64>) : !torch.vtensor<[2],si64>
  // CHECK-NEXT: %1 = torch.tensor.literal(dense_resource<"0.a b"> : tensor<2xf32>) : !torch.tensor
  %1 = torch.tensor.literal(dense_resource<"0.a b"> : tensor<2xf32>) : !torch.tensor
  // CHECK-NEXT: torch.tensor_static_info_cast %1 : !torch.tensor to !torch.tensor<[?],f32>
  %2 = torch.tensor_static_info_cast %1 : !torch.tensor to !torch.tensor<[?],f32>
  // CHECK-NEXT: %3 = torch.copy.to_tensor %0 : !torch.tensor<[2],si64>
  %3 = torch.copy.to_tensor %0 : !torch.tensor<[2],si64>
  // CHECK-NEXT: torch.copy.to_vtensor %3 : !torch.vtensor<[2],si64>
  %4 = torch.copy.to_vtensor %3 : !torch.vtensor<[2],si64>
  // CHECK-NEXT: torch.overwrite.tensor.contents %0 overwrites %3 : !torch.vtensor<[2],si64>, !torch.tensor<[2],si64>
  torch.overwrite.tensor.contents %0 overwrites %3 : !torch.vtensor<[2],si64>, !torch.tensor<[2],si64>
  // CHECK-NEXT: torch.linear_params.create %1, %1 : !torch.tensor, !torch.tensor
  %5 = torch.linear_params.create %1, %1 : !torch.tensor, !torch.tensor
  // CHECK-NEXT: torch.per_tensor_affine.create %1, %arg0, %arg1 : !torch.tensor, !torch.float, !torch.int -> !torch.tensor<*,!torch.qint8>
  %6 = torch.per_tensor_affine.create %1, %scale, %n : !torch.tensor, !torch.float, !torch.int -> !torch.tensor<*,!torch.qint8>
  // CHECK-NEXT: %7 = torch.symbolic_int "s0" {min_val = 2, max_val = 64} : !torch.int
  %7 = torch.symbolic_int "s0" {min_val = 2, max_val = 64} : !torch.int
  // CHECK-NEXT: torch.bind_symbolic_shape %0, [%7], affine_map<()[s0] -> (s0 * 2)> : !torch.vtensor<[2],si64>
  torch.bind_symbolic_shape %0, [%7], affine_map<()[s0] -> (s0 * 2)> : !torch.vtensor<[2],si64>
  return
}

// CHECK-LABEL: @control
func.func @control(%go: !torch.bool, %n: !torch.int) {
  // CHECK-NEXT: torch.prim.If %arg0 -> (!torch.number, !torch.bool) {
  // CHECK-NEXT:   torch.prim.If.yield %arg1, %arg0 : !torch.int, !torch.bool
  // CHECK-NEXT: } else {
  %0:2 = torch.prim.If %go -> (!torch.number, !torch.bool) {
    torch.prim.If.yield %n, %go : !torch.int, !torch.bool
  } else {
    torch.prim.If.yield %n, %go : !torch.int, !torch.bool
  }
  // CHECK:      torch.prim.If %arg0 -> () {
  // CHECK-NEXT:   torch.runtime.assert %arg0, "stop"
  // CHECK-NEXT:   torch.prim.If.yield{{$}}
  torch.prim.If %go -> () {
    torch.runtime.assert %go, "stop"
    torch.prim.If.yield
  } else {
    torch.prim.If.yield
  }
  // CHECK:      torch.prim.Loop %arg1, %arg0, init(%arg1) {
  // CHECK-NEXT: ^bb0(%arg2: !torch.int, %arg3: !torch.int):
  // CHECK-NEXT:   torch.prim.Loop.condition %arg0, iter(%arg2 : !torch.int)
  // CHECK-NEXT: } : (!torch.int, !torch.bool, !torch.int) -> !torch.int
  %1 = torch.prim.Loop %n, %go, init(%n) {
  ^bb0(%i: !torch.int, %x: !torch.int):
    torch.prim.Loop.condition %go, iter(%i : !torch.int)
  } : (!torch.int, !torch.bool, !torch.int) -> !torch.int
  // CHECK: init() {
  // CHECK: iter()
  torch.prim.Loop %n, %go, init() {
  ^bb0(%i: !torch.int):
    torch.prim.Loop.condition %go, iter()
  } : (!torch.int, !torch.bool) -> ()
  return
}

// CHECK-LABEL: @registry
func.func @registry(%t: !torch.tensor, %none: !torch.none, %s: !torch.str) {
  // CHECK-NEXT: torch.aten.linear %arg0, %arg0, %arg1 {tag} : !torch.tensor, !torch.tensor, !torch.none -> !torch.tensor
  torch.aten.linear %t, %t, %none {tag} : !torch.tensor, !torch.tensor, !torch.none -> !torch.tensor
  // CHECK-NEXT: torch.aten.frob.out %arg0 {tag} : !torch.tensor -> !torch.int, !torch.str
  %0:2 = torch.aten.frob.out %t {tag} : !torch.tensor -> !torch.int, !torch.str
  // CHECK-NEXT: torch.mylib.log %arg2, %arg0 : !torch.str, !torch.tensor
  torch.mylib.log %s, %t : !torch.str, !torch.tensor
  // CHECK-NEXT: torch.mylib.now : !torch.int
  %1 = torch.mylib.now : !torch.int
  // CHECK-NEXT: torch.aten.format(%arg2, %arg0) : !torch.str, !torch.tensor -> !torch.str
  %2 = torch.aten.format(%s, %t) : !torch.str, !torch.tensor -> !torch.str
  // CHECK-NEXT: torch.prim.Print(%arg2) : !torch.str
  torch.prim.Print(%s) : !torch.str
  // CHECK-NEXT: torch.operator "torch.mylib.log"(%arg2) : (!torch.str) -> ()
  torch.operator "torch.mylib.log"(%s) : (!torch.str) -> ()
  // CHECK-NEXT: torch.operator "no name"(%arg2) {torch.schema_syntax = false}
  torch.operator "no name"(%s) {torch.schema_syntax = false} : (!torch.str) -> ()
  // CHECK-NEXT: torch.operator "onnx.If"() : () -> !torch.str {
  // CHECK-NEXT:   torch.operator_terminator %arg2 : !torch.str
  // CHECK-NEXT: }, {
  %3 = torch.operator "onnx.If"() : () -> !torch.str {
    torch.operator_terminator %s : !torch.str
  }, {
    torch.operator_terminator %s : !torch.str
  }
  return
}

// -----

// CHECK-LABEL: torch.class_type @"N\C3\A9t" {
// CHECK-NEXT:    torch.attr private "a\22b" : !torch.optional<int>
// CHECK-NEXT:    torch.attr "" : !torch.int
// CHECK-NEXT:    torch.method private "run", @run
// CHECK-NEXT:  }
torch.class_type @"Nét" {
  torch.attr private "a\"b" : !torch.optional<int>
  torch.attr "" : !torch.int
  torch.method private "run", @run
}
// CHECK:      torch.prim.GetAttr %arg0[""] : !torch.nn.Module<"N\C3\A9t"> -> !torch.int
// CHECK-NEXT: torch.prim.SetAttr %arg0[""] = %1 : !torch.nn.Module<"N\C3\A9t">, !torch.int
// CHECK-NEXT: torch.prim.CallMethod %arg0["run"] (%1) : !torch.nn.Module<"N\C3\A9t">, (!torch.int) -> !torch.int
func.func private @run(%self: !torch.nn.Module<"Nét">, %n: !torch.int) -> !torch.int {
  %0 = torch.prim.GetAttr %self[""] : !torch.nn.Module<"Nét"> -> !torch.int
  torch.prim.SetAttr %self[""] = %0 : !torch.nn.Module<"Nét">, !torch.int
  %1 = torch.prim.CallMethod %self["run"] (%0) : !torch.nn.Module<"Nét">, (!torch.int) -> !torch.int
  return %1 : !torch.int
}
%int1 = torch.constant.int 1
// CHECK:      torch.nn_module {
// CHECK-NEXT:   torch.slot "a\22b", %int1 : !torch.int
// CHECK-NEXT:   torch.slot "", %int1 : !torch.int
// CHECK-NEXT: } : !torch.nn.Module<"N\C3\A9t">
%root = torch.nn_module {
  torch.slot "a\"b", %int1 : !torch.int
  torch.slot "", %int1 : !torch.int
} : !torch.nn.Module<"Nét">

// -----

// CHECK-LABEL: torch.global_slot.module_initializer {
// CHECK:         torch.initialize.global_slots [
// CHECK-NEXT:      @a.w(%int1 : !torch.int)
// CHECK-NEXT:      @"ethos-u"(%int1 : !torch.int)
// CHECK-NEXT:    ]
torch.global_slot.module_initializer {
  %int1 = torch.constant.int 1
  torch.initialize.global_slots [
    @a.w(%int1 : !torch.int)
    @"ethos-u"(%int1 : !torch.int)
  ]
}
// CHECK:      torch.global_slot "private" @a.w : !torch.int
// CHECK-NEXT: torch.global_slot @"ethos-u" : !torch.number
torch.global_slot "private" @a.w : !torch.int
torch.global_slot @"ethos-u" : !torch.number
func.func @copy() {
  // CHECK:      torch.global_slot.get @a.w : !torch.int
  // CHECK-NEXT: torch.global_slot.set @"ethos-u" = %0 : !torch.int
  %0 = torch.global_slot.get @a.w : !torch.int
  torch.global_slot.set @"ethos-u" = %0 : !torch.int
  return
}

// -----

// CHECK-LABEL: @partly_lowered
// CHECK-NEXT:    %0 = torch_c.to_builtin_tensor %arg0 : !torch.vtensor<[2],f32> -> tensor<2xf32>
// CHECK-NEXT:    torch_c.from_builtin_tensor %0 : tensor<2xf32> -> !torch.vtensor<[2],f32>
// CHECK-NEXT:    %2 = torch_c.to_i64 %arg1{{$}}
// CHECK-NEXT:    torch_c.from_i64 %2{{$}}
// CHECK-NEXT:    %4 = torch_c.to_f64 %arg2{{$}}
// CHECK-NEXT:    torch_c.from_f64 %4{{$}}
// CHECK-NEXT:    %6 = torch_c.to_i1 %arg3{{$}}
// CHECK-NEXT:    torch_c.from_i1 %6{{$}}
func.func @partly_lowered(%t: !torch.vtensor<[2],f32>, %n: !torch.int, %x: !torch.float, %b: !torch.bool) {
  %0 = torch_c.to_builtin_tensor %t : !torch.vtensor<[2],f32> -> tensor<2xf32>
  %1 = torch_c.from_builtin_tensor %0 : tensor<2xf32> -> !torch.vtensor<[2],f32>
  %2 = torch_c.to_i64 %n
  %3 = torch_c.from_i64 %2
  %4 = torch_c.to_f64 %x
  %5 = torch_c.from_f64 %4
  %6 = torch_c.to_i1 %b
  %7 = torch_c.from_i1 %6
  return
}
