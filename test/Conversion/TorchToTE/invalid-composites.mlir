// RUN: ingle-opt %s --convert-torch-to-te --verify-diagnostics

!row = !torch.vtensor<[4],f32>
!x = !torch.vtensor<[3,4],f32>
!cube = !torch.vtensor<[2,3,4],f32>
!ids = !torch.vtensor<[4],si64>
!long = !torch.vtensor<[2000],si64>
!bytes = !torch.vtensor<[3,3],si8>
!tall = !torch.vtensor<[4,3],f32>
!deep = !torch.vtensor<[4,2,3],f32>
!void = !torch.vtensor<[3,0],f32>
!levels = !torch.vtensor<[3,3],!torch.qint8>

func.func @f(%row: !row, %x: !x, %cube: !cube, %ids: !ids, %long: !long, %bytes: !bytes, %tall: !tall, %deep: !deep, %wide: !torch.vtensor<[2,2000],f32>) {
  %none = torch.constant.none
  %int4 = torch.constant.int 4
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %true = torch.constant.bool true
  %float1.0 = torch.constant.float 1.0
  %int-1 = torch.constant.int -1
  %int1 = torch.constant.int 1
  %list_row = torch.prim.ListConstruct %row : (!row) -> !torch.list<vtensor>
  %ji = torch.constant.str "ji"
  %list_0 = torch.prim.ListConstruct %int0 : (!torch.int) -> !torch.list<int>
  %list_0_1 = torch.prim.ListConstruct %int0, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %list_0_0 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %sum = torch.constant.str "sum"
  %false = torch.constant.bool false
  %float-1.0 = torch.constant.float -1.0
  %list_2 = torch.prim.ListConstruct %int2 : (!torch.int) -> !torch.list<int>
  %area = torch.constant.str "area"
  %nearest_even = torch.constant.str "nearest,even"

  // expected-error @below {{aten._assert_tensor_metadata: the tensor must be int64[3, 4], not float32[3, 4]}}
  torch.aten._assert_tensor_metadata %x, %none, %none, %int4, %none, %none : !x, !torch.none, !torch.none, !torch.int, !torch.none, !torch.none
  // expected-error @below {{aten.trace: it takes a tensor of 2 dimensions, not one of shape [4]}}
  torch.aten.trace %row : !row -> !torch.vtensor
  // expected-error @below {{aten.renorm: it takes a tensor of at least 2 dimensions}}
  torch.aten.renorm %row, %int2, %int0, %int2 : !row, !torch.int, !torch.int, !torch.int -> !torch.vtensor
  // expected-error @below {{aten.diag: it takes a tensor of at most 2 dimensions}}
  torch.aten.diag %cube, %int0 : !cube, !torch.int -> !torch.vtensor
  // expected-error @below {{aten.native_batch_norm: it updates its running statistics}}
  // expected-note @below {{eval()}}
  torch.aten.native_batch_norm %x, %none, %none, %row, %row, %true, %float1.0, %float1.0 : !x, !torch.none, !torch.none, !row, !row, !torch.bool, !torch.float, !torch.float -> !torch.vtensor, !torch.vtensor, !torch.vtensor
  // expected-error @below {{aten.softshrink: lambd must be from 0 to the largest float32, not -1}}
  torch.aten.softshrink %x, %int-1 : !x, !torch.int -> !torch.vtensor
  // expected-error @below {{aten.polygamma: n must be from 0 to 170, not -1}}
  torch.aten.polygamma %int-1, %x : !torch.int, !x -> !torch.vtensor
  // expected-error @below {{aten.mvlgamma: p must be at least 1, not 0}}
  torch.aten.mvlgamma %x, %int0 : !x, !torch.int -> !torch.vtensor
  // expected-error @below {{aten.diag_embed: it needs two different dimensions}}
  torch.aten.diag_embed %x, %int0, %int1, %int1 : !x, !torch.int, !torch.int, !torch.int -> !torch.vtensor
  // expected-error @below {{aten.tensor_split.sections: the number of sections must be from 1 to 65536, not 0}}
  torch.aten.tensor_split.sections %x, %int0, %int0 : !x, !torch.int, !torch.int -> !torch.list<vtensor>
  // expected-error @below {{aten.vsplit.int: size 3 has no 2 equal sections}}
  torch.aten.vsplit.int %x, %int2 : !x, !torch.int -> !torch.list<vtensor>
  // expected-error @below {{aten.meshgrid.indexing: unknown indexing 'ji'}}
  torch.aten.meshgrid.indexing %list_row, %ji : !torch.list<vtensor>, !torch.str -> !torch.list<vtensor>
  // expected-error @below {{aten.movedim.intlist: it has 1 sources and 2 destinations}}
  torch.aten.movedim.intlist %x, %list_0, %list_0_1 : !x, !torch.list<int>, !torch.list<int> -> !torch.vtensor
  // expected-error @below {{aten.movedim.intlist: dimension 0 is listed twice}}
  torch.aten.movedim.intlist %x, %list_0_1, %list_0_0 : !x, !torch.list<int>, !torch.list<int> -> !torch.vtensor
  // expected-error @below {{aten.rot90: it needs two different dimensions}}
  torch.aten.rot90 %x, %int1, %list_0 : !x, !torch.int, !torch.list<int> -> !torch.vtensor
  // expected-error @below {{aten.pixel_unshuffle: shape [2, 3, 4] cannot be downscaled by 2}}
  torch.aten.pixel_unshuffle %cube, %int2 : !cube, !torch.int -> !torch.vtensor
  // expected-error @below {{aten.scatter.reduce: unknown reduction 'sum'}}
  torch.aten.scatter.reduce %row, %int0, %ids, %row, %sum : !row, !torch.int, !ids, !row, !torch.str -> !torch.vtensor
  // expected-error @below {{aten.tril_indices: there is no matrix of -1 by 2}}
  torch.aten.tril_indices %int-1, %int2, %int0, %none, %none, %none, %none : !torch.int, !torch.int, !torch.int, !torch.none, !torch.none, !torch.none, !torch.none -> !torch.vtensor
  // expected-error @below {{aten.linalg_norm: of the norms of a matrix, only Frobenius's and those of order 1, -1, inf and -inf are supported}}
  // expected-note @below {{vector_norm}}
  torch.aten.linalg_norm %x, %int2, %none, %false, %none : !x, !torch.int, !torch.none, !torch.bool, !torch.none -> !torch.vtensor
  // expected-error @below {{aten.pdist: p must not be negative, but is -1}}
  torch.aten.pdist %x, %float-1.0 : !x, !torch.float -> !torch.vtensor
  // expected-error @below {{aten.cdist: shapes [3, 4] and [4, 3] have rows of different lengths}}
  torch.aten.cdist %x, %tall, %float1.0, %none : !x, !tall, !torch.float, !torch.none -> !torch.vtensor
  // expected-error @below {{aten.addbmm: shapes [2, 3, 4] and [4, 2, 3] cannot be multiplied}}
  torch.aten.addbmm %x, %cube, %deep, %int1, %int1 : !x, !cube, !deep, !torch.int, !torch.int -> !torch.vtensor
  // expected-error @below {{aten.tensordot: it sums over 1 dimensions of one tensor and 2 of the other}}
  torch.aten.tensordot %x, %x, %list_0, %list_0_1 : !x, !x, !torch.list<int>, !torch.list<int> -> !torch.vtensor
  // expected-error @below {{aten.tensordot: a dimension is listed twice}}
  torch.aten.tensordot %x, %x, %list_0_0, %list_0_1 : !x, !x, !torch.list<int>, !torch.list<int> -> !torch.vtensor
  // expected-error @below {{aten.cross: shapes [4] and [4] do not hold vectors of 3 elements}}
  torch.aten.cross %row, %row, %none : !row, !row, !torch.none -> !torch.vtensor
  // expected-error @below {{aten.linalg_multi_dot: it needs at least two tensors}}
  torch.aten.linalg_multi_dot %list_row : !torch.list<vtensor> -> !torch.vtensor
  // expected-error @below {{aten.mse_loss: unknown reduction 4}}
  torch.aten.mse_loss %x, %x, %int4 : !x, !x, !torch.int -> !torch.vtensor
  // expected-error @below {{aten.upsample_linear1d: its factors give sizes [4], not [2]}}
  // expected-note @below {{either the sizes or the factors}}
  torch.aten.upsample_linear1d %cube, %list_2, %false, %float1.0 : !cube, !torch.list<int>, !torch.bool, !torch.float -> !torch.vtensor
  // expected-error @below {{aten.__interpolate.size_list_scale_list: mode 'area' is not supported with these options}}
  // expected-note @below {{upsample_}}
  torch.aten.__interpolate.size_list_scale_list %cube, %list_2, %none, %area, %none, %none, %false : !cube, !torch.list<int>, !torch.none, !torch.str, !torch.none, !torch.none, !torch.bool -> !torch.vtensor
  // expected-error @below {{aten.__interpolate.size_list_scale_list: unknown rounding 'even'}}
  torch.aten.__interpolate.size_list_scale_list %cube, %list_2, %none, %nearest_even, %none, %none, %false : !cube, !torch.list<int>, !torch.none, !torch.str, !torch.none, !torch.none, !torch.bool -> !torch.vtensor
  // expected-error @below {{aten.dequantize.self: expected a quantized tensor}}
  torch.aten.dequantize.self %x : !x -> !torch.vtensor
  // expected-error @below {{aten.quantize_per_tensor: its result must be declared as a tensor of qint8}}
  // expected-note @below {{quantized_decomposed}}
  torch.aten.quantize_per_tensor %x, %float1.0, %int0, %int4 : !x, !torch.float, !torch.int, !torch.int -> !torch.vtensor
  // expected-error @below {{prim.tolist: it makes 2000 numbers, and the limit is 1024}}
  // expected-note @below {{work on the tensor}}
  torch.prim.tolist(%long) : !long -> !torch.list<int>
  %three = torch.aten.select.int %x, %int1, %int0 : !x, !torch.int, !torch.int -> !torch.vtensor
  %q = torch.aten._make_per_channel_quantized_tensor %bytes, %three, %three, %int0 : !bytes, !torch.vtensor, !torch.vtensor, !torch.int -> !levels
  // expected-error @below {{aten.mm: a factor has a scale for each channel}}
  // expected-note @below {{dequantize the factors}}
  torch.aten.mm %q, %q : !levels, !levels -> !torch.vtensor<[3,3],si32>
  // expected-error @below {{a slice may have a fixed number of at most 64 elements, not 2000}}
  // expected-note @below {{give each slice a number}}
  torch.aten.unique_dim %wide, %int0, %true, %true, %true : !torch.vtensor<[2,2000],f32>, !torch.int, !torch.bool, !torch.bool, !torch.bool -> !torch.vtensor, !torch.vtensor, !torch.vtensor
  // expected-error @below {{aten.histc: it needs at least one bin, not 0}}
  torch.aten.histc %x, %int0, %int0, %int1 : !x, !torch.int, !torch.int, !torch.int -> !torch.vtensor
  %one = torch.prim.ListConstruct %float1.0 : (!torch.float) -> !torch.list<float>
  // expected-error @below {{the range must have 2 numbers, not 1}}
  torch.aten.histogram.bin_ct %x, %int2, %one, %none, %false : !x, !torch.int, !torch.list<float>, !torch.none, !torch.bool -> !torch.vtensor, !torch.vtensor
  return
}

func.func @bags_and_strides(%row: !row, %x: !x, %cube: !cube, %ids: !ids, %void: !void, %one: !torch.vtensor<[],si64>) {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int4 = torch.constant.int 4
  %float0.0 = torch.constant.float 0.0
  %nuc = torch.constant.str "nuc"
  %linear = torch.constant.str "linear"
  %list_1 = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %list_0 = torch.prim.ListConstruct %int0 : (!torch.int) -> !torch.list<int>
  %list_4 = torch.prim.ListConstruct %int4 : (!torch.int) -> !torch.list<int>
  %list_2_2 = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %t = torch.aten.t %x : !x -> !torch.vtensor
  %none_of = torch.aten.select.int %void, %int0, %int0 : !void, !torch.int, !torch.int -> !torch.vtensor
  %no_labels = torch.prims.convert_element_type %none_of, %int4 : !torch.vtensor, !torch.int -> !torch.vtensor

  // expected-error @below {{delta must be positive, but is 0}}
  torch.aten.huber_loss %x, %x, %int0, %float0.0 : !x, !x, !torch.int, !torch.float -> !torch.vtensor
  // expected-error @below {{p must be 1 or 2, not 4}}
  torch.aten.multi_margin_loss %x, %ids, %int4, %int1, %none, %int0 : !x, !ids, !torch.int, !torch.int, !torch.none, !torch.int -> !torch.vtensor
  // expected-error @below {{shape [0] has no classes}}
  torch.aten.multilabel_margin_loss %none_of, %no_labels, %int0 : !torch.vtensor, !torch.vtensor, !torch.int -> !torch.vtensor
  // expected-error @below {{it takes two vectors}}
  torch.aten.addr %x, %x, %row, %int1, %int1 : !x, !x, !row, !torch.int, !torch.int -> !torch.vtensor
  // expected-error @below {{a tensor of int64 cannot be scaled by a float}}
  torch.aten.addr %ids, %ids, %ids, %float0.0, %int1 : !ids, !ids, !ids, !torch.float, !torch.int -> !torch.vtensor
  // expected-error @below {{its other results are for gradients}}
  // expected-note @below {{use only its first result}}
  %bags:4 = torch.aten.embedding_bag %x, %ids, %ids, %false, %int0, %false, %none, %false : !x, !ids, !ids, !torch.bool, !torch.int, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor, !torch.vtensor, !torch.vtensor, !torch.vtensor
  torch.aten.neg %bags#2 : !torch.vtensor -> !torch.vtensor
  // expected-error @below {{unknown mode 4}}
  torch.aten.embedding_bag %x, %ids, %ids, %false, %int4, %false, %none, %false : !x, !ids, !ids, !torch.bool, !torch.int, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor, !torch.vtensor, !torch.vtensor, !torch.vtensor
  // expected-error @below {{only a sum takes per_sample_weights}}
  torch.aten.embedding_bag %x, %ids, %ids, %false, %int1, %false, %row, %false : !x, !ids, !ids, !torch.bool, !torch.int, !torch.bool, !row, !torch.bool -> !torch.vtensor, !torch.vtensor, !torch.vtensor, !torch.vtensor
  // expected-error @below {{offsets of float32[4] do not mark bags}}
  torch.aten.embedding_bag %x, %ids, %row, %false, %int1, %false, %none, %false : !x, !ids, !row, !torch.bool, !torch.int, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor, !torch.vtensor, !torch.vtensor, !torch.vtensor
  // expected-error @below {{there is no image of size [0, 0]}}
  torch.aten.col2im %x, %list_0, %list_1, %list_1, %list_0, %list_1 : !x, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.list<int> -> !torch.vtensor
  // expected-error @below {{shape [3, 4] does not hold the windows of size [1, 1] of an image of size [4, 4]}}
  torch.aten.col2im %x, %list_4, %list_1, %list_1, %list_0, %list_1 : !x, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.list<int> -> !torch.vtensor
  // expected-error @below {{there is no view of shape [2, 2] with strides [1] at offset 0}}
  torch.aten.as_strided_copy %x, %list_2_2, %list_1, %none : !x, !torch.list<int>, !torch.list<int>, !torch.none -> !torch.vtensor
  // expected-error @below {{may reach outside the tensor's own elements}}
  // expected-note @below {{use slices}}
  torch.aten.as_strided_copy %x, %list_4, %list_4, %none : !x, !torch.list<int>, !torch.list<int>, !torch.none -> !torch.vtensor
  // expected-error @below {{or write to an element twice}}
  // expected-note @below {{use slices}}
  torch.aten.as_strided_scatter %x, %row, %list_4, %list_0, %none : !x, !row, !torch.list<int>, !torch.list<int>, !torch.none -> !torch.vtensor
  // expected-error @below {{it depends on how its tensor lies in memory}}
  // expected-note @below {{give it an input}}
  torch.aten.as_strided_copy %t, %list_4, %list_1, %none : !torch.vtensor, !torch.list<int>, !torch.list<int>, !torch.none -> !torch.vtensor
  // expected-error @below {{shape [3, 0] has too few elements for [4]}}
  // expected-note @below {{use pad}}
  torch.aten.resize %void, %list_4, %none : !void, !torch.list<int>, !torch.none -> !torch.vtensor
  // expected-error @below {{it depends on how its tensor lies in memory}}
  // expected-note @below {{use flatten}}
  torch.aten.resize %t, %list_4, %none : !torch.vtensor, !torch.list<int>, !torch.none -> !torch.vtensor
  // expected-error @below {{unknown interpolation 'nuc'}}
  torch.aten.quantile.scalar %x, %float0.0, %none, %false, %nuc : !x, !torch.float, !torch.none, !torch.bool, !torch.str -> !torch.vtensor
  // expected-error @below {{shape [3, 0] has no elements}}
  torch.aten.quantile.scalar %void, %float0.0, %none, %false, %linear : !void, !torch.float, !torch.none, !torch.bool, !torch.str -> !torch.vtensor
  // expected-error @below {{the norm 'nuc' is not supported}}
  // expected-note @below {{an order of 1}}
  torch.aten.linalg_norm.ord_str %x, %nuc, %none, %false, %none : !x, !torch.str, !torch.none, !torch.bool, !torch.none -> !torch.vtensor
  // expected-error @below {{the norm of a matrix is over 2 dimensions, not 3}}
  torch.aten.linalg_norm.ord_str %cube, %nuc, %none, %false, %none : !cube, !torch.str, !torch.none, !torch.bool, !torch.none -> !torch.vtensor
  // expected-error @below {{the number of sections must be known at compile time}}
  // expected-note @below {{pass an int}}
  torch.aten.tensor_split.tensor_indices_or_sections %x, %one, %int0 : !x, !torch.vtensor<[],si64>, !torch.int -> !torch.list<vtensor>
  return
}

func.func @dicts(%x: !x, %n: !torch.int) {
  %a = torch.constant.str "a"
  %int1 = torch.constant.int 1
  %empty = torch.prim.DictConstruct keys() values() -> !torch.dict<str, vtensor>
  // expected-error @below {{the dict has no key 'a'}}
  torch.aten.__getitem__.Dict_str %empty, %a : !torch.dict<str, vtensor>, !torch.str -> !torch.vtensor
  %one = torch.prim.DictConstruct keys(%int1 : !torch.int) values(%x : !x) -> !torch.dict<int, vtensor>
  // expected-error @below {{a dict's keys must be known at compile time}}
  // expected-note @below {{index a tensor instead}}
  torch.aten.__getitem__.Dict_int %one, %n : !torch.dict<int, vtensor>, !torch.int -> !torch.vtensor
  %list = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  // expected-error @below {{expected a dict, or pairs of a key and a value}}
  torch.aten.dict.int %list : !torch.list<int> -> !torch.dict<int, int>
  return
}
