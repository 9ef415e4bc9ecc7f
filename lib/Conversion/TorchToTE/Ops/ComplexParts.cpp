//===- ComplexParts.cpp - Complex ops that are real ops on the parts ------===//
//
// An op that moves or adds elements is linear, and a product is linear in each
// factor. So the op's own lowering, applied to the parts, gives its value:
//
//   f(a + bi) = f(a) + f(b) i
//   f(a + bi, c + di) = f(a, c) - f(b, d) + (f(a, d) + f(b, c)) i
//
// A table gives each op a letter for the role of each of its first operands.
// The rest must be real.
//
//   x  Data: a tensor, a list of them, a number or None.
//   m  A model for the result's shape or dtype. Its elements are not read.
//   d  The result's dtype, or None.
//   f  A factor of a product, or a list of them.
//   t  A tensor of which it only matters whether each element is zero.
//   .  Anything else, which must be real.
//
//===----------------------------------------------------------------------===//

#include "Complex.h"

namespace ingle::lowering {

namespace {
struct RoleRow {
  llvm::StringLiteral roles;
  /// Separated by spaces. Those with no namespace are ATen's.
  llvm::StringLiteral names;
};

/// Stands for a call, and gives the calls on its parts.
class PartedCall {
public:
  PartedCall(Lowering &te, StringRef name, StringRef roles,
             ArrayRef<TorchValue> values)
      : te(te), name(name), roles(roles), values(values) {}

  FailureOr<TorchValue> lowerLinear();
  FailureOr<TorchValue> lowerProduct();

private:
  char getRole(size_t position) const {
    return position < roles.size() ? roles[position] : '.';
  }
  bool hasComplex(char role) const;
  bool givesComplex() const;
  TorchValue getPart(const TorchValue &value, bool isImaginary);
  TorchValue getArgument(size_t position, bool isImaginary);
  /// `argument` gives the operand at each position.
  FailureOr<TorchValue> lower(function_ref<TorchValue(size_t)> argument);
  FailureOr<TorchValue> join(const TorchValue &real,
                             const optional<TorchValue> &imag);

  Lowering &te;
  StringRef name, roles;
  ArrayRef<TorchValue> values;
};
} // namespace

static bool isComplexCode(const TorchValue &value) {
  const auto *code = std::get_if<Number>(&value);
  return code && (code->is(getCode(DType::Float32) + kComplexCodeOffset) ||
                  code->is(getCode(DType::Float64) + kComplexCodeOffset));
}

bool PartedCall::hasComplex(char role) const {
  return llvm::any_of(llvm::seq(values.size()), [&](size_t position) {
    return getRole(position) == role && holdComplex(values[position]);
  });
}

bool PartedCall::givesComplex() const {
  if (size_t position = roles.find('d');
      position < values.size() && !values[position].isNone())
    return isComplexCode(values[position]);
  return hasComplex(roles.contains('m') ? 'm' : 'x');
}

TorchValue PartedCall::getPart(const TorchValue &value, bool isImaginary) {
  if (const auto *tensor = std::get_if<ComplexTensor>(&value))
    return isImaginary ? tensor->imag : tensor->real;
  if (const auto *number = std::get_if<ComplexNumber>(&value))
    return TorchValue::of(isImaginary ? number->imag : number->real);
  if (const List *list = value.getList()) {
    std::vector<TorchValue> parts;
    parts.reserve(list->elements.size());
    for (const TorchValue &element : list->elements)
      parts.push_back(element.getList() ? TorchValue(Undefined())
                                        : getPart(element, isImaginary));
    return te.makeList(std::move(parts));
  }
  if (const auto *tensor = std::get_if<Tensor>(&value); tensor && isImaginary)
    return te.fill(tensor->extents(), 0, tensor->dtype);
  if (value.isNumber() && isImaginary)
    return TorchValue::of(te.constant(0, te.toScalar(value).dtype));
  return value;
}

TorchValue PartedCall::getArgument(size_t position, bool isImaginary) {
  const TorchValue &value = values[position];
  switch (getRole(position)) {
  case 'x':
    return getPart(value, isImaginary);
  case 'm':
    return getPart(value, /*isImaginary=*/false);
  case 'd':
    return isComplexCode(value)
               ? Number(std::get<Number>(value).toInt() - kComplexCodeOffset)
               : value;
  case 't':
    if (const auto *z = std::get_if<ComplexTensor>(&value))
      return te.compute(z->real.extents(), [&](const Indices &i) {
        return (z->real[i] != 0) | (z->imag[i] != 0);
      });
    return value;
  default:
    return value;
  }
}

FailureOr<TorchValue>
PartedCall::lower(function_ref<TorchValue(size_t)> argument) {
  std::vector<TorchValue> arguments;
  for (size_t position = 0; position < values.size(); ++position)
    if (holdComplex(arguments.emplace_back(argument(position))))
      return refuseComplex(te, position);
  return callWith(te, name, arguments);
}

/// With no `imag`, that part is zero.
FailureOr<TorchValue> PartedCall::join(const TorchValue &real,
                                       const optional<TorchValue> &imag) {
  if (const auto *tensor = std::get_if<Tensor>(&real)) {
    if (failed(requirePartDType(te, tensor->dtype)))
      return failure();
    return TorchValue(ComplexTensor{
        *tensor, std::get<Tensor>(imag ? *imag : getPart(real, true))});
  }
  if (real.isNumber())
    return TorchValue(ComplexNumber{te.toScalar(real), te.toScalar(*imag)});
  std::vector<TorchValue> joined;
  for (auto [a, b] :
       llvm::zip_equal(real.getList()->elements, imag->getList()->elements)) {
    FailureOr<TorchValue> element = join(a, b);
    if (failed(element))
      return failure();
    joined.push_back(*element);
  }
  return TorchValue(te.makeList(std::move(joined)));
}

FailureOr<TorchValue> PartedCall::lowerLinear() {
  auto lowerPart = [&](bool isImaginary) {
    return lower([&](size_t at) { return getArgument(at, isImaginary); });
  };
  FailureOr<TorchValue> real = lowerPart(false);
  if (failed(real))
    return failure();
  const auto *tensor = std::get_if<Tensor>(&*real);
  // What the op says of a model, such as its size, holds for both parts.
  if (!hasComplex('x'))
    return tensor && givesComplex() ? join(*real, std::nullopt) : real;
  // A cast to a real dtype drops the imaginary part, unless it is to bool.
  if (!givesComplex() && !(tensor && tensor->dtype == DType::Bool))
    return real;
  FailureOr<TorchValue> imag = lowerPart(true);
  if (failed(imag))
    return failure();
  return givesComplex() ? join(*real, imag)
                        : callWith(te, "aten.logical_or", {*real, *imag});
}

/// Adds up a term for each choice of one part of each complex factor. A bias,
/// which has the role of data, goes in the first term of each part.
FailureOr<TorchValue> PartedCall::lowerProduct() {
  constexpr unsigned kMaxFactors = 4;
  optional<TorchValue> sums[2];
  unsigned factors = 0;
  for (unsigned choice = 0; choice < 1U << factors; ++choice) {
    unsigned power = llvm::popcount(choice);
    optional<TorchValue> &sum = sums[power % 2];
    factors = 0;
    auto choose = [&](const TorchValue &factor) {
      if (!factor.isComplex())
        return factor;
      unsigned bit = factors++;
      return getPart(factor, bit < kMaxFactors && (choice >> bit & 1) != 0);
    };
    FailureOr<TorchValue> term = lower([&](size_t position) -> TorchValue {
      const TorchValue &value = values[position];
      if (getRole(position) == 'x')
        return sum ? TorchValue() : getPart(value, power % 2 == 1);
      if (getRole(position) != 'f')
        return value;
      if (!value.getList())
        return choose(value);
      std::vector<TorchValue> parts = value.getList()->elements;
      llvm::transform(parts, parts.begin(), choose);
      return te.makeList(std::move(parts));
    });
    if (factors > kMaxFactors)
      return te.refuse("multiply them in several steps")
             << "it has " << factors << " complex factors, and the limit is "
             << kMaxFactors;
    // i squared is -1.
    if (sum)
      term = callForValue(te,
                          power % 4 < 2 ? "aten.add.Tensor" : "aten.sub.Tensor",
                          {*sum, term, 1});
    if (failed(term))
      return failure();
    sum = *term;
  }
  if (!sums[1])
    return refuseComplex(te, roles.find('x'));
  return join(*sums[0], sums[1]);
}

static constexpr RoleRow kLinearRows[] = {
    // Views, and other ways to rearrange or repeat elements.
    {"x", "_unsafe_view alias broadcast_to channel_shuffle chunk clone "
          "contiguous detach diag diag_embed diagflat diagonal dropout "
          "embedding expand feature_dropout flatten.using_ints flip gather "
          "im2col index.Tensor index_select mT mT.a masked_select movedim.int "
          "movedim.intlist narrow numpy_T numpy_T.a permute pixel_shuffle "
          "pixel_unshuffle ravel repeat repeat_interleave.self_Tensor "
          "repeat_interleave.self_int reshape roll rot90 select.int "
          "slice.Tensor split.Tensor split.sizes split_with_sizes squeeze "
          "squeeze.dim squeeze.dims t take take_along_dim "
          "tensor_split.indices tensor_split.sections tile transpose.int tril "
          "triu unbind.int unflatten.int unfold unsafe_chunk unsqueeze view "
          "prims.split_dim prims.squeeze"},
    {"x", "_local_scalar_dense item ScalarImplicit"},
    // Ways to put tensors together.
    {"x", "block_diag cat column_stack dstack hstack stack vstack"},
    {"xx", "diagonal_scatter select_scatter slice_scatter"},
    {"x.x", "constant_pad_nd index_put masked_fill.Scalar masked_fill.Tensor "
            "masked_scatter put"},
    {"x..x", "_unsafe_masked_index index_add index_copy index_fill.int_Scalar "
             "index_fill.int_Tensor "
             "pad scatter.src scatter.value scatter_add"},
    {".xx", "where.Scalar where.ScalarOther where.ScalarSelf where.self"},
    // Sums.
    {"x", "col2im neg sum_to_size trace"},
    {"xd", "mean sum"},
    {"x.d", "cumsum"},
    {"x..d", "mean.dim sum.dim_IntList"},
    {"x..xx", "diff"},
    // Casts.
    {"xd", "_to_copy to.dtype to.dtype_layout to.prim_dtype "
           "prims.convert_element_type"},
    {"x.d", "to.device to.prim_Device"},
    {"xm", "to.other type_as"},
    {"mx", "copy fill.Scalar fill.Tensor"},
    // New tensors.
    {".d", "empty.memory_format eye ones zeros"},
    {"..d", "empty_permuted empty_strided eye.m"},
    {"xd", "scalar_tensor"},
    {".xd", "full"},
    {"xx.d", "linspace"},
    {"md", "empty_like ones_like zeros_like"},
    {"m.d", "new_empty new_ones new_zeros"},
    {"m..d", "new_empty_strided"},
    {"mxd", "full_like"},
    {"m.xd", "new_full"},
    // Questions.
    {"m", "dim len.Tensor numel size size.int sym_size.int zero prim.device "
          "prim.is_cuda prim.is_nested prim.is_sparse prim.layout"},
    {"t", "Bool.Tensor all all.dim all.dims any any.dim any.dims count_nonzero "
          "count_nonzero.dim_IntList is_nonzero logical_not nonzero "
          "nonzero_numpy nonzero_static"},
    {"tt", "logical_and logical_or logical_xor"},
};

static constexpr RoleRow kProductRows[] = {
    {"ff",
     "bmm cross dot inner kron linalg_cross matmul mm mv outer tensordot"},
    {".f", "einsum"},
    {"ffx", "_convolution conv1d conv1d.padding conv2d conv2d.padding conv3d "
            "conv3d.padding conv_transpose1d conv_transpose2d.input "
            "conv_transpose3d.input convolution linear"},
};

static void addRoleRows(Lowerings &table, ArrayRef<RoleRow> rows,
                        FailureOr<TorchValue> (PartedCall::*lower)()) {
  for (const RoleRow &row : rows) {
    StringRef roles = row.roles;
    auto applies = [dtype = roles.find('d')](ArrayRef<TorchValue> values) {
      return holdComplex(values) ||
             (dtype < values.size() && isComplexCode(values[dtype]));
    };
    for (StringRef word : llvm::split(row.names, ' ')) {
      std::string name = (word.starts_with("prim") ? "" : "aten.") + word.str();
      table.overload(name, applies,
                     [=](Lowering &te, ArrayRef<TorchValue> values) {
                       return (PartedCall(te, name, roles, values).*lower)();
                     });
    }
  }
}

void overloadByParts(Lowerings &table) {
  addRoleRows(table, kLinearRows, &PartedCall::lowerLinear);
  addRoleRows(table, kProductRows, &PartedCall::lowerProduct);

  // Here only the first operand says whether the result is complex.
  for (StringRef name : {"aten.expand_as", "aten.reshape_as", "aten.view_as"})
    table.addForComplex({name}, [name](Lowering &te, const TorchValue &self,
                                       const TorchValue &other) {
      return PartedCall(
                 te, name, "x",
                 {self, getRealTensor(other) ? *getRealTensor(other) : other})
          .lowerLinear();
    });
}

} // namespace ingle::lowering
