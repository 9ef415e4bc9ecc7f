// Arguments that eager PyTorch rejects too, or that Ingle does not honour.
// RUN: ingle-opt %s --convert-torch-to-te --verify-diagnostics

func.func @arguments(%x: !torch.vtensor<[3,4],f32>, %n: !torch.vtensor<[3,4],si64>) {
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int-1 = torch.constant.int -1
  %list_1_-1 = torch.prim.ListConstruct %int1, %int-1 : (!torch.int, !torch.int) -> !torch.list<int>
  %int5 = torch.constant.int 5
  %int99 = torch.constant.int 99
  %list_2 = torch.prim.ListConstruct %int2 : (!torch.int) -> !torch.list<int>
  %none = torch.constant.none
  %cuda = torch.constant.device "cuda"
  %list_-1 = torch.prim.ListConstruct %int-1 : (!torch.int) -> !torch.list<int>
  %int1099511627776 = torch.constant.int 1099511627776
  %list_1099511627776_1099511627776 = torch.prim.ListConstruct %int1099511627776, %int1099511627776 : (!torch.int, !torch.int) -> !torch.list<int>
  // expected-error @below {{cannot compile aten.select.int: dimension 2 is out of range for 2 dimensions}}
  %r0 = torch.aten.select.int %x, %int2, %int0 : !torch.vtensor<[3,4],f32>, !torch.int, !torch.int -> !torch.vtensor
  // expected-error @below {{dimension 1 is listed twice}}
  %r1 = torch.aten.flip %x, %list_1_-1 : !torch.vtensor<[3,4],f32>, !torch.list<int> -> !torch.vtensor
  // expected-error @below {{argument 1 is a tensor of int64, not of floats}}
  // expected-note @below {{.float()}}
  %r2 = torch.aten.silu %n : !torch.vtensor<[3,4],si64> -> !torch.vtensor
  %int8 = torch.constant.int 8
  // expected-error @below {{dtype complex<f16> is not supported}}
  // expected-note @below {{use a float type}}
  %r3 = torch.aten.sum %x, %int8 : !torch.vtensor<[3,4],f32>, !torch.int -> !torch.vtensor
  // expected-error @below {{dtype 99 is not supported}}
  // expected-note @below {{use a float type}}
  %r4 = torch.aten.sum %x, %int99 : !torch.vtensor<[3,4],f32>, !torch.int -> !torch.vtensor
  // expected-error @below {{only the strided layout is supported}}
  // expected-note @below {{use a dense tensor}}
  %r5 = torch.aten.zeros %list_2, %none, %int1, %none, %none : !torch.list<int>, !torch.none, !torch.int, !torch.none, !torch.none -> !torch.vtensor
  // expected-error @below {{it makes a tensor on the device 'cuda'}}
  // expected-note @below {{on the CPU}}
  %r6 = torch.aten.zeros %list_2, %none, %none, %cuda, %none : !torch.list<int>, !torch.none, !torch.none, !torch.Device, !torch.none -> !torch.vtensor
  // expected-error @below {{shape [-1] has a negative size}}
  %r7 = torch.aten.zeros %list_-1, %none, %none, %none, %none : !torch.list<int>, !torch.none, !torch.none, !torch.none, !torch.none -> !torch.vtensor
  // expected-error @below {{has more than 2^40 elements}}
  // expected-note @below {{smaller tensors}}
  %r8 = torch.aten.zeros %list_1099511627776_1099511627776, %none, %none, %none, %none : !torch.list<int>, !torch.none, !torch.none, !torch.none, !torch.none -> !torch.vtensor
  // expected-error @below {{its result is float32[3, 4], but is declared as}}
  %r9 = torch.aten.relu %x : !torch.vtensor<[3,4],f32> -> !torch.vtensor<[4,3],f32>
  // expected-error @below {{its result is float32[3, 4], but is declared as}}
  %r10 = torch.aten.relu %x : !torch.vtensor<[3,4],f32> -> !torch.vtensor<[3,4],f64>
  return
}

func.func @arithmetic(%x: !torch.vtensor<[3,4],f32>, %row: !torch.vtensor<[4],f32>, %n: !torch.vtensor<[3,4],si64>, %b: !torch.vtensor<[4],i1>, %u: !torch.vtensor<[4],ui8>, %empty: !torch.vtensor<[0,4],f32>) {
  %float0.5 = torch.constant.float 5.0e-01
  %int1 = torch.constant.int 1
  %int256 = torch.constant.int 256
  %up = torch.constant.str "up"
  %int-1 = torch.constant.int -1
  %none = torch.constant.none
  %sigmoid = torch.constant.str "sigmoid"
  %int0 = torch.constant.int 0
  // expected-error @below {{shapes [3, 4] and [0, 4] do not broadcast}}
  %r0 = torch.aten.mul.Tensor %x, %empty : !torch.vtensor<[3,4],f32>, !torch.vtensor<[0,4],f32> -> !torch.vtensor
  // expected-error @below {{a tensor of int64 cannot be scaled by the float 0.5}}
  %r1 = torch.aten.add.Tensor %n, %n, %float0.5 : !torch.vtensor<[3,4],si64>, !torch.vtensor<[3,4],si64>, !torch.float -> !torch.vtensor
  // expected-error @below {{bools cannot be subtracted}}
  // expected-note @below {{use ^ or ~}}
  %r2 = torch.aten.sub.Tensor %b, %b, %int1 : !torch.vtensor<[4],i1>, !torch.vtensor<[4],i1>, !torch.int -> !torch.vtensor
  // expected-error @below {{it takes bools and integers, not float32}}
  %r3 = torch.aten.bitwise_and.Tensor %x, %x : !torch.vtensor<[3,4],f32>, !torch.vtensor<[3,4],f32> -> !torch.vtensor
  // expected-error @below {{it takes bools and integers, not float32}}
  %r4 = torch.aten.bitwise_not %x : !torch.vtensor<[3,4],f32> -> !torch.vtensor
  // expected-error @below {{bools cannot be divided}}
  %r5 = torch.aten.floor_divide %b, %b : !torch.vtensor<[4],i1>, !torch.vtensor<[4],i1> -> !torch.vtensor
  // expected-error @below {{integer division by zero}}
  %r6 = torch.aten.remainder.Scalar %u, %int256 : !torch.vtensor<[4],ui8>, !torch.int -> !torch.vtensor
  // expected-error @below {{unknown rounding_mode 'up'}}
  %r7 = torch.aten.div.Tensor_mode %x, %x, %up : !torch.vtensor<[3,4],f32>, !torch.vtensor<[3,4],f32>, !torch.str -> !torch.vtensor
  // expected-error @below {{integers have no negative powers}}
  %r8 = torch.aten.pow.Tensor_Scalar %n, %int-1 : !torch.vtensor<[3,4],si64>, !torch.int -> !torch.vtensor
  // expected-error @below {{bools have no powers}}
  %r9 = torch.aten.pow.Tensor_Tensor %b, %b : !torch.vtensor<[4],i1>, !torch.vtensor<[4],i1> -> !torch.vtensor
  // expected-error @below {{expected a tensor of bool, not float32}}
  %r10 = torch.aten.where.self %x, %x, %x : !torch.vtensor<[3,4],f32>, !torch.vtensor<[3,4],f32>, !torch.vtensor<[3,4],f32> -> !torch.vtensor
  // expected-error @below {{the value must have no dimensions}}
  %r11 = torch.aten.masked_fill.Tensor %x, %b, %row : !torch.vtensor<[3,4],f32>, !torch.vtensor<[4],i1>, !torch.vtensor<[4],f32> -> !torch.vtensor
  // expected-error @below {{256 does not fit in uint8}}
  %r12 = torch.aten.masked_fill.Scalar %u, %b, %int256 : !torch.vtensor<[4],ui8>, !torch.vtensor<[4],i1>, !torch.int -> !torch.vtensor
  // expected-error @below {{it needs a min or a max}}
  %r13 = torch.aten.clamp %x, %none, %none : !torch.vtensor<[3,4],f32>, !torch.none, !torch.none -> !torch.vtensor
  // expected-error @below {{-1 does not fit in uint8}}
  // expected-note @below {{from 0 to 255}}
  %r14 = torch.aten.clamp %u, %int-1, %none : !torch.vtensor<[4],ui8>, !torch.int, !torch.none -> !torch.vtensor
  // expected-error @below {{unknown approximation 'sigmoid'}}
  %r15 = torch.aten.gelu %x, %sigmoid : !torch.vtensor<[3,4],f32>, !torch.str -> !torch.vtensor
  // expected-error @below {{alpha must not be 0}}
  %r16 = torch.aten.celu %x, %int0 : !torch.vtensor<[3,4],f32>, !torch.int -> !torch.vtensor
  // expected-error @below {{size 3 cannot be halved}}
  %r17 = torch.aten.glu %x, %int0 : !torch.vtensor<[3,4],f32>, !torch.int -> !torch.vtensor
  return
}

func.func @views(%x: !torch.vtensor<[3,4],f32>, %empty: !torch.vtensor<[0,4],f32>, %cube: !torch.vtensor<[2,3,4],f32>, %big: !torch.vtensor<[1048576],f32>) {
  %int5 = torch.constant.int 5
  %int-1 = torch.constant.int -1
  %list_5_-1 = torch.prim.ListConstruct %int5, %int-1 : (!torch.int, !torch.int) -> !torch.list<int>
  %int0 = torch.constant.int 0
  %list_0_-1 = torch.prim.ListConstruct %int0, %int-1 : (!torch.int, !torch.int) -> !torch.list<int>
  %int1 = torch.constant.int 1
  %list_1_1 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %list = torch.prim.ListConstruct : () -> !torch.list<int>
  %int2 = torch.constant.int 2
  %none = torch.constant.none
  %int-4 = torch.constant.int -4
  %int3 = torch.constant.int 3
  %list_3_5 = torch.prim.ListConstruct %int3, %int5 : (!torch.int, !torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %list_2 = torch.prim.ListConstruct %int2 : (!torch.int) -> !torch.list<int>
  // expected-error @below {{shape [3, 4] cannot be viewed as [5, -1]}}
  %r0 = torch.aten.view %x, %list_5_-1 : !torch.vtensor<[3,4],f32>, !torch.list<int> -> !torch.vtensor
  // expected-error @below {{shape [0, 4] cannot be viewed as [0, -1]}}
  %r1 = torch.aten.view %empty, %list_0_-1 : !torch.vtensor<[0,4],f32>, !torch.list<int> -> !torch.vtensor
  // expected-error @below {{[1, 1] is not an order of 2 dimensions}}
  %r2 = torch.aten.permute %x, %list_1_1 : !torch.vtensor<[3,4],f32>, !torch.list<int> -> !torch.vtensor
  // expected-error @below {{it needs one shift for each dimension}}
  %r3 = torch.aten.roll %x, %list_1_1, %list : !torch.vtensor<[3,4],f32>, !torch.list<int>, !torch.list<int> -> !torch.vtensor
  // expected-error @below {{shape [2, 3, 4] cannot be upscaled by 2}}
  %r4 = torch.aten.pixel_shuffle %cube, %int2 : !torch.vtensor<[2,3,4],f32>, !torch.int -> !torch.vtensor
  // expected-error @below {{the step must be positive, not 0}}
  %r5 = torch.aten.slice.Tensor %x, %int0, %none, %none, %int0 : !torch.vtensor<[3,4],f32>, !torch.int, !torch.none, !torch.none, !torch.int -> !torch.vtensor
  // expected-error @below {{index -4 is out of range for size 3}}
  %r6 = torch.aten.select.int %x, %int0, %int-4 : !torch.vtensor<[3,4],f32>, !torch.int, !torch.int -> !torch.vtensor
  // expected-error @below {{the size of a part must be positive, not 0}}
  %r7 = torch.aten.split.Tensor %x, %int0, %int0 : !torch.vtensor<[3,4],f32>, !torch.int, !torch.int -> !torch.list<vtensor>
  // expected-error @below {{sizes [1, 1] do not add up to 3}}
  %r8 = torch.aten.split_with_sizes %x, %list_1_1, %int0 : !torch.vtensor<[3,4],f32>, !torch.list<int>, !torch.int -> !torch.list<vtensor>
  // expected-error @below {{it makes 1048576 tensors, and the limit is 65536}}
  // expected-note @below {{the whole tensor}}
  %r9 = torch.aten.unbind.int %big, %int0 : !torch.vtensor<[1048576],f32>, !torch.int -> !torch.list<vtensor>
  // expected-error @below {{shape [3, 4] does not broadcast to [3, 5]}}
  %r10 = torch.aten.expand %x, %list_3_5, %false : !torch.vtensor<[3,4],f32>, !torch.list<int>, !torch.bool -> !torch.vtensor
  // expected-error @below {{shape [3, 4] cannot be repeated [2] times}}
  %r11 = torch.aten.repeat %x, %list_2 : !torch.vtensor<[3,4],f32>, !torch.list<int> -> !torch.vtensor
  // expected-error @below {{repeats is negative, or output_size is wrong}}
  %r12 = torch.aten.repeat_interleave.self_int %x, %int2, %none, %int5 : !torch.vtensor<[3,4],f32>, !torch.int, !torch.none, !torch.int -> !torch.vtensor
  return
}

func.func @assembly(%x: !torch.vtensor<[3,4],f32>, %row: !torch.vtensor<[4],f32>) {
  %no_tensors = torch.prim.ListConstruct : () -> !torch.list<vtensor>
  %int0 = torch.constant.int 0
  %list_x_row = torch.prim.ListConstruct %x, %row : (!torch.vtensor<[3,4],f32>, !torch.vtensor<[4],f32>) -> !torch.list<vtensor>
  %int-1 = torch.constant.int -1
  %none = torch.constant.none
  %int1 = torch.constant.int 1
  %list_1_1 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %wrap = torch.constant.str "wrap"
  %list_1 = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %constant = torch.constant.str "constant"
  %reflect = torch.constant.str "reflect"
  %float2 = torch.constant.float 2.0e+00
  %int4 = torch.constant.int 4
  %list_4_1 = torch.prim.ListConstruct %int4, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %list_-1_4 = torch.prim.ListConstruct %int-1, %int4 : (!torch.int, !torch.int) -> !torch.list<int>
  %circular = torch.constant.str "circular"
  // expected-error @below {{it needs at least one tensor}}
  %r0 = torch.aten.cat %no_tensors, %int0 : !torch.list<vtensor>, !torch.int -> !torch.vtensor
  // expected-error @below {{shapes [3, 4] and [4] cannot be joined along dimension 0}}
  %r1 = torch.aten.cat %list_x_row, %int0 : !torch.list<vtensor>, !torch.int -> !torch.vtensor
  // expected-error @below {{n must be from 0 to 1024}}
  %r2 = torch.aten.diff %x, %int-1, %int0, %none, %none : !torch.vtensor<[3,4],f32>, !torch.int, !torch.int, !torch.none, !torch.none -> !torch.vtensor
  // expected-error @below {{unknown mode 'wrap'}}
  %r3 = torch.aten.pad %x, %list_1_1, %wrap, %none : !torch.vtensor<[3,4],f32>, !torch.list<int>, !torch.str, !torch.none -> !torch.vtensor
  // expected-error @below {{[1] is not a pair of amounts}}
  %r4 = torch.aten.pad %x, %list_1, %constant, %none : !torch.vtensor<[3,4],f32>, !torch.list<int>, !torch.str, !torch.none -> !torch.vtensor
  // expected-error @below {{only the constant mode takes a value}}
  %r5 = torch.aten.pad %x, %list_1_1, %reflect, %float2 : !torch.vtensor<[3,4],f32>, !torch.list<int>, !torch.str, !torch.float -> !torch.vtensor
  // expected-error @below {{size 4 cannot be padded by 4 in mode 'reflect'}}
  %r6 = torch.aten.pad %x, %list_4_1, %reflect, %none : !torch.vtensor<[3,4],f32>, !torch.list<int>, !torch.str, !torch.none -> !torch.vtensor
  // expected-error @below {{size 3 cannot be padded by 4 in mode 'circular'}}
  %r7 = torch.aten.pad %x, %list_-1_4, %circular, %none : !torch.vtensor<[3,4],f32>, !torch.list<int>, !torch.str, !torch.none -> !torch.vtensor
  // expected-error @below {{the source must be float32[3], not float32[4]}}
  %r8 = torch.aten.select_scatter %x, %row, %int1, %int0 : !torch.vtensor<[3,4],f32>, !torch.vtensor<[4],f32>, !torch.int, !torch.int -> !torch.vtensor
  // expected-error @below {{it needs at least 2 dimensions}}
  %r9 = torch.aten.tril %row, %int0 : !torch.vtensor<[4],f32>, !torch.int -> !torch.vtensor
  return
}

func.func @creation(%x: !torch.vtensor<[3,4],f32>, %row: !torch.vtensor<[4],f32>) {
  %int2 = torch.constant.int 2
  %list_2 = torch.prim.ListConstruct %int2 : (!torch.int) -> !torch.list<int>
  %float1e300 = torch.constant.float 1.0e+300
  %none = torch.constant.none
  %int0 = torch.constant.int 0
  %int5 = torch.constant.int 5
  %int-9223372036854775808 = torch.constant.int -9223372036854775808
  %int9223372036854775807 = torch.constant.int 9223372036854775807
  %float2.5 = torch.constant.float 2.5e+00
  %int4 = torch.constant.int 4
  %int1 = torch.constant.int 1
  // expected-error @below {{1e+300 does not fit in float32}}
  %r0 = torch.aten.full %list_2, %float1e300, %none, %none, %none, %none : !torch.list<int>, !torch.float, !torch.none, !torch.none, !torch.none, !torch.none -> !torch.vtensor
  // expected-error @below {{the value must have no dimensions}}
  %r1 = torch.aten.fill.Tensor %x, %row : !torch.vtensor<[3,4],f32>, !torch.vtensor<[4],f32> -> !torch.vtensor
  // expected-error @below {{there is no range from 0 to 5 by 0}}
  %r2 = torch.aten.arange.start_step %int0, %int5, %int0, %none, %none, %none, %none : !torch.int, !torch.int, !torch.int, !torch.none, !torch.none, !torch.none, !torch.none -> !torch.vtensor
  // expected-error @below {{of at most 2^40 elements}}
  %r3 = torch.aten.arange.start %int-9223372036854775808, %int9223372036854775807, %none, %none, %none, %none : !torch.int, !torch.int, !torch.none, !torch.none, !torch.none, !torch.none -> !torch.vtensor
  // expected-error @below {{a range of int64 needs whole numbers}}
  // expected-note @below {{a range of floats}}
  %r4 = torch.aten.arange %float2.5, %int4, %none, %none, %none : !torch.float, !torch.int, !torch.none, !torch.none, !torch.none -> !torch.vtensor
  %bool = torch.constant.int 11
  // expected-error @below {{dtype bool is not supported}}
  %r5 = torch.aten.linspace %int0, %int1, %int2, %bool, %none, %none, %none : !torch.int, !torch.int, !torch.int, !torch.int, !torch.none, !torch.none, !torch.none -> !torch.vtensor
  return
}

func.func @indexing(%x: !torch.vtensor<[3,4],f32>, %row: !torch.vtensor<[4],f32>, %n: !torch.vtensor<[3,4],si64>, %b: !torch.vtensor<[4],i1>, %empty: !torch.vtensor<[0,4],f32>) {
  %int-1 = torch.constant.int -1
  %false = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %none = torch.constant.none
  %list_none_n = torch.prim.ListConstruct %none, %n : (!torch.none, !torch.vtensor<[3,4],si64>) -> !torch.list<optional<vtensor>>
  %list_b = torch.prim.ListConstruct %b : (!torch.vtensor<[4],i1>) -> !torch.list<vtensor>
  // expected-error @below {{indices must be int64 or int32, not float32}}
  %r0 = torch.aten.embedding %x, %x, %int-1, %false, %false : !torch.vtensor<[3,4],f32>, !torch.vtensor<[3,4],f32>, !torch.int, !torch.bool, !torch.bool -> !torch.vtensor
  // expected-error @below {{it indexes a dimension of size 0}}
  %r1 = torch.aten.embedding %empty, %n, %int-1, %false, %false : !torch.vtensor<[0,4],f32>, !torch.vtensor<[3,4],si64>, !torch.int, !torch.bool, !torch.bool -> !torch.vtensor
  // expected-error @below {{the weight must have 2 dimensions, not 1}}
  %r2 = torch.aten.embedding %row, %n, %int-1, %false, %false : !torch.vtensor<[4],f32>, !torch.vtensor<[3,4],si64>, !torch.int, !torch.bool, !torch.bool -> !torch.vtensor
  // expected-error @below {{indices of shape [3, 4] cannot select from [3, 4]}}
  %r3 = torch.aten.index_select %x, %int0, %n : !torch.vtensor<[3,4],f32>, !torch.int, !torch.vtensor<[3,4],si64> -> !torch.vtensor
  // expected-error @below {{indices of shape [3, 4] cannot gather from [0, 4]}}
  %r4 = torch.aten.gather %empty, %int1, %n, %false : !torch.vtensor<[0,4],f32>, !torch.int, !torch.vtensor<[3,4],si64>, !torch.bool -> !torch.vtensor
  // expected-error @below {{there are 2 indices for 1 dimensions}}
  %r5 = torch.aten.index.Tensor %row, %list_none_n : !torch.vtensor<[4],f32>, !torch.list<optional<vtensor>> -> !torch.vtensor
  // expected-error @below {{a mask of shape [4] does not fit [3, 4] at dimension 0}}
  %r6 = torch.aten.index.Tensor %x, %list_b : !torch.vtensor<[3,4],f32>, !torch.list<vtensor> -> !torch.vtensor
  %any = torch.aten.any %b : !torch.vtensor<[4],i1> -> !torch.vtensor
  %list_any = torch.prim.ListConstruct %any : (!torch.vtensor) -> !torch.list<vtensor>
  // expected-error @below {{its mask has no dimensions}}
  // expected-note @below {{torch.where}}
  %r7 = torch.aten.index.Tensor %x, %list_any : !torch.vtensor<[3,4],f32>, !torch.list<vtensor> -> !torch.vtensor
  return
}

func.func @reductions_and_norms(%x: !torch.vtensor<[3,4],f32>, %row: !torch.vtensor<[4],f32>, %n: !torch.vtensor<[3,4],si64>, %empty: !torch.vtensor<[0,4],f32>, %double: !torch.vtensor<[4],f64>) {
  %none = torch.constant.none
  %int0 = torch.constant.int 0
  %false = torch.constant.bool false
  %int2 = torch.constant.int 2
  %int6 = torch.constant.int 6
  %int3 = torch.constant.int 3
  %list_3 = torch.prim.ListConstruct %int3 : (!torch.int) -> !torch.list<int>
  %int4 = torch.constant.int 4
  %list_4 = torch.prim.ListConstruct %int4 : (!torch.int) -> !torch.list<int>
  %int1 = torch.constant.int 1
  %float0.1 = torch.constant.float 1.0e-01
  %true = torch.constant.bool true
  // expected-error @below {{a tensor of int64 has no mean}}
  // expected-note @below {{.float()}}
  %r0 = torch.aten.mean %n, %none : !torch.vtensor<[3,4],si64>, !torch.none -> !torch.vtensor
  // expected-error @below {{it has no value over a dimension of size 0}}
  %r1 = torch.aten.argmax %empty, %int0, %false : !torch.vtensor<[0,4],f32>, !torch.int, !torch.bool -> !torch.vtensor
  // expected-error @below {{float64 cannot be narrowed to float32}}
  %r2 = torch.aten.linalg_vector_norm %double, %int2, %none, %false, %int6 : !torch.vtensor<[4],f64>, !torch.int, !torch.none, !torch.bool, !torch.int -> !torch.vtensor
  // expected-error @below {{it takes floats, not int64}}
  // expected-note @below {{.float()}}
  %r3 = torch.aten.softmax.int %n, %int0, %none : !torch.vtensor<[3,4],si64>, !torch.int, !torch.none -> !torch.vtensor
  // expected-error @below {{shape [3, 4] does not end with [3]}}
  %r4 = torch.aten.rms_norm %x, %list_3, %none, %none : !torch.vtensor<[3,4],f32>, !torch.list<int>, !torch.none, !torch.none -> !torch.vtensor
  // expected-error @below {{the weight must be float32[4], not float64[4]}}
  %r5 = torch.aten.rms_norm %x, %list_4, %double, %none : !torch.vtensor<[3,4],f32>, !torch.list<int>, !torch.vtensor<[4],f64>, !torch.none -> !torch.vtensor
  // expected-error @below {{it needs at least 2 dimensions}}
  %r6 = torch.aten.group_norm %row, %int1, %none, %none, %float0.1, %false : !torch.vtensor<[4],f32>, !torch.int, !torch.none, !torch.none, !torch.float, !torch.bool -> !torch.vtensor
  // expected-error @below {{4 channels cannot form 3 groups}}
  %r7 = torch.aten.group_norm %x, %int3, %none, %none, %float0.1, %false : !torch.vtensor<[3,4],f32>, !torch.int, !torch.none, !torch.none, !torch.float, !torch.bool -> !torch.vtensor
  // expected-error @below {{it updates its running statistics}}
  // expected-note @below {{.eval()}}
  %r8 = torch.aten.instance_norm %x, %none, %none, %row, %row, %true, %float0.1, %float0.1, %false : !torch.vtensor<[3,4],f32>, !torch.none, !torch.none, !torch.vtensor<[4],f32>, !torch.vtensor<[4],f32>, !torch.bool, !torch.float, !torch.float, !torch.bool -> !torch.vtensor
  // expected-error @below {{it needs running statistics}}
  %r9 = torch.aten.instance_norm %x, %none, %none, %none, %none, %false, %float0.1, %float0.1, %false : !torch.vtensor<[3,4],f32>, !torch.none, !torch.none, !torch.none, !torch.none, !torch.bool, !torch.float, !torch.float, !torch.bool -> !torch.vtensor
  return
}

func.func @products(%x: !torch.vtensor<[3,4],f32>, %row: !torch.vtensor<[4],f32>, %n: !torch.vtensor<[3,4],si64>, %cube: !torch.vtensor<[2,3,4],f32>, %image: !torch.vtensor<[1,4,5,5],f32>) {
  %none = torch.constant.none
  %ij_jk = torch.constant.str "ij,jk"
  %list_x_x = torch.prim.ListConstruct %x, %x : (!torch.vtensor<[3,4],f32>, !torch.vtensor<[3,4],f32>) -> !torch.list<vtensor>
  %ij__ii = torch.constant.str "ij->ii"
  %list_x = torch.prim.ListConstruct %x : (!torch.vtensor<[3,4],f32>) -> !torch.list<vtensor>
  %float0.1 = torch.constant.float 1.0e-01
  %false = torch.constant.bool false
  %float0 = torch.constant.float 0.0e+00
  %true = torch.constant.bool true
  // expected-error @below {{shapes [3, 4] and [3, 4] cannot be multiplied}}
  %r0 = torch.aten.matmul %x, %x : !torch.vtensor<[3,4],f32>, !torch.vtensor<[3,4],f32> -> !torch.vtensor
  // expected-error @below {{shapes [3, 4] and [4] cannot be multiplied}}
  %r1 = torch.aten.mm %x, %row : !torch.vtensor<[3,4],f32>, !torch.vtensor<[4],f32> -> !torch.vtensor
  // expected-error @below {{the weight must have 1 or 2 dimensions, not 3}}
  %r2 = torch.aten.linear %x, %cube, %none : !torch.vtensor<[3,4],f32>, !torch.vtensor<[2,3,4],f32>, !torch.none -> !torch.vtensor
  // expected-error @below {{it takes two vectors}}
  %r3 = torch.aten.outer %x, %row : !torch.vtensor<[3,4],f32>, !torch.vtensor<[4],f32> -> !torch.vtensor
  // expected-error @below {{'ij,jk' does not fit its operands}}
  %r4 = torch.aten.einsum %ij_jk, %list_x_x, %none : !torch.str, !torch.list<vtensor>, !torch.none -> !torch.vtensor
  // expected-error @below {{'ij->ii' does not fit its operands}}
  %r5 = torch.aten.einsum %ij__ii, %list_x, %none : !torch.str, !torch.list<vtensor>, !torch.none -> !torch.vtensor
  // expected-error @below {{it needs at least 2 dimensions}}
  %r7 = torch.aten.scaled_dot_product_attention %x, %x, %row, %none, %float0, %false, %none, %false : !torch.vtensor<[3,4],f32>, !torch.vtensor<[3,4],f32>, !torch.vtensor<[4],f32>, !torch.none, !torch.float, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor
  // expected-error @below {{the mask must be bool or float, not int64}}
  %r8 = torch.aten.scaled_dot_product_attention %x, %x, %x, %n, %float0, %false, %none, %false : !torch.vtensor<[3,4],f32>, !torch.vtensor<[3,4],f32>, !torch.vtensor<[3,4],f32>, !torch.vtensor<[3,4],si64>, !torch.float, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor
  // expected-error @below {{the heads of shape [2, 3, 4] cannot share those of [1, 4, 5, 5]}}
  %r9 = torch.aten.scaled_dot_product_attention %cube, %image, %image, %none, %float0, %false, %none, %true : !torch.vtensor<[2,3,4],f32>, !torch.vtensor<[1,4,5,5],f32>, !torch.vtensor<[1,4,5,5],f32>, !torch.none, !torch.float, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor
  return
}

func.func @windows(%x: !torch.vtensor<[3,4],f32>, %cube: !torch.vtensor<[2,3,4],f32>, %image: !torch.vtensor<[1,4,5,5],f32>, %kernel: !torch.vtensor<[6,4,3,3],f32>) {
  %none = torch.constant.none
  %int0 = torch.constant.int 0
  %list_0 = torch.prim.ListConstruct %int0 : (!torch.int) -> !torch.list<int>
  %int1 = torch.constant.int 1
  %list_1 = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %int3 = torch.constant.int 3
  %list_3 = torch.prim.ListConstruct %int3 : (!torch.int) -> !torch.list<int>
  %int2 = torch.constant.int 2
  %list_2 = torch.prim.ListConstruct %int2 : (!torch.int) -> !torch.list<int>
  %same = torch.constant.str "same"
  %list = torch.prim.ListConstruct : () -> !torch.list<int>
  %false = torch.constant.bool false
  %float1.2 = torch.constant.float 1.2e+00
  %list_float1.2 = torch.prim.ListConstruct %float1.2 : (!torch.float) -> !torch.list<float>
  // expected-error @below {{the stride must be 2 numbers from 1 to 2^31 - 1, not [0, 0]}}
  %r0 = torch.aten.conv2d %image, %kernel, %none, %list_0, %list_0, %list_1, %int1 : !torch.vtensor<[1,4,5,5],f32>, !torch.vtensor<[6,4,3,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !torch.vtensor
  // expected-error @below {{the input must have 3 or 4 dimensions, not 2}}
  %r1 = torch.aten.conv2d %x, %kernel, %none, %list_1, %list_0, %list_1, %int1 : !torch.vtensor<[3,4],f32>, !torch.vtensor<[6,4,3,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !torch.vtensor
  // expected-error @below {{the weight must have 4 dimensions, not 2}}
  %r2 = torch.aten.conv2d %image, %x, %none, %list_1, %list_0, %list_1, %int1 : !torch.vtensor<[1,4,5,5],f32>, !torch.vtensor<[3,4],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !torch.vtensor
  // expected-error @below {{a kernel of size [3, 3] does not fit in shape [1, 4, 5, 5]}}
  %r3 = torch.aten.conv2d %image, %kernel, %none, %list_1, %list_0, %list_3, %int1 : !torch.vtensor<[1,4,5,5],f32>, !torch.vtensor<[6,4,3,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !torch.vtensor
  // expected-error @below {{a weight of shape [6, 4, 3, 3] does not fit 4 channels in 2 groups}}
  %r4 = torch.aten.conv2d %image, %kernel, %none, %list_1, %list_0, %list_1, %int2 : !torch.vtensor<[1,4,5,5],f32>, !torch.vtensor<[6,4,3,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !torch.vtensor
  // expected-error @below {{padding must be 'valid', or 'same' with a stride of 1}}
  %r5 = torch.aten.conv2d.padding %image, %kernel, %none, %list_2, %same, %list_1, %int1 : !torch.vtensor<[1,4,5,5],f32>, !torch.vtensor<[6,4,3,3],f32>, !torch.none, !torch.list<int>, !torch.str, !torch.list<int>, !torch.int -> !torch.vtensor
  // expected-error @below {{the padding is more than half the kernel's size}}
  %r6 = torch.aten.max_pool2d %image, %list_2, %list, %list_2, %list_1, %false : !torch.vtensor<[1,4,5,5],f32>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool -> !torch.vtensor
  // expected-error @below {{divisor_override must not be 0}}
  %r7 = torch.aten.avg_pool2d %image, %list_2, %list, %list_0, %false, %false, %int0 : !torch.vtensor<[1,4,5,5],f32>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.bool, !torch.int -> !torch.vtensor
  // expected-error @below {{it needs 3 dimensions, and either 1 sizes or 1 factors}}
  %r8 = torch.aten.upsample_nearest1d.vec %cube, %none, %none : !torch.vtensor<[2,3,4],f32>, !torch.none, !torch.none -> !torch.vtensor
  // expected-error @below {{size 4 cannot be resized to 0}}
  %r9 = torch.aten.upsample_nearest1d.vec %cube, %list_0, %none : !torch.vtensor<[2,3,4],f32>, !torch.list<int>, !torch.none -> !torch.vtensor
  // expected-error @below {{PyTorch's kernels disagree on resizing 4 to 4}}
  // expected-note @below {{give size=}}
  %r10 = torch.aten.upsample_nearest1d.vec %cube, %none, %list_float1.2 : !torch.vtensor<[2,3,4],f32>, !torch.none, !torch.list<float> -> !torch.vtensor
  return
}

func.func @extreme_windows(%flat: !torch.vtensor<[1,0],f32>, %wide: !torch.vtensor<[1,1099511627776],f32>, %tap: !torch.vtensor<[1,1,1],f32>) {
  %int1 = torch.constant.int 1
  %list_1 = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %int1073741824 = torch.constant.int 1073741824
  %list_1073741824 = torch.prim.ListConstruct %int1073741824 : (!torch.int) -> !torch.list<int>
  %none = torch.constant.none
  %int0 = torch.constant.int 0
  %list_0 = torch.prim.ListConstruct %int0 : (!torch.int) -> !torch.list<int>
  // expected-error @below {{shape [1, 0] has no pixels}}
  %r0 = torch.aten.adaptive_avg_pool1d %flat, %list_1 : !torch.vtensor<[1,0],f32>, !torch.list<int> -> !torch.vtensor
  // expected-error @below {{the output size 1073741824 is too large}}
  %r1 = torch.aten.adaptive_avg_pool1d %wide, %list_1073741824 : !torch.vtensor<[1,1099511627776],f32>, !torch.list<int> -> !torch.vtensor
  // expected-error @below {{its result has more than 2^40 elements}}
  %r2 = torch.aten.conv_transpose1d %wide, %tap, %none, %list_1073741824, %list_0, %list_0, %int1, %list_1 : !torch.vtensor<[1,1099511627776],f32>, !torch.vtensor<[1,1,1],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int, !torch.list<int> -> !torch.vtensor
  return
}
