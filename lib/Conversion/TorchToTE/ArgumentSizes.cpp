//===- ArgumentSizes.cpp - Sizes that differ from call to call ------------===//

#include "Converter.h"

#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "llvm/Support/FormatVariadic.h"

using mlir::Value;

namespace ingle::lowering {

namespace {

/// An axis of an argument whose size varies.
struct OpenAxis {
  /// "dimension 1 of 'x'".
  std::string subject;
  Scalar given;
  /// What the frontend says it is, in terms of torch.symbolic_int values.
  optional<Size> stated;
  /// What the function takes it for, once that is known.
  optional<Size> size = std::nullopt;
};

using SymbolSizes = llvm::DenseMap<Value, Size>;

} // namespace

static torch::SymbolicIntOp getDefinition(const te::Symbol &symbol) {
  return symbol.value.getDefiningOp<torch::SymbolicIntOp>();
}

/// Nothing if no op states it, or it is no sum of multiples.
static optional<Size> findStatedSize(Value argument, int64_t axis) {
  for (mlir::Operation *user : argument.getUsers()) {
    auto binding = llvm::dyn_cast<torch::BindSymbolicShapeOp>(user);
    if (!binding || user->getBlock() != argument.getParentBlock() ||
        axis >= binding.getShapeExpressions().getNumResults())
      continue;
    mlir::AffineExpr expr = binding.getShapeExpressions().getResult(axis);
    auto stopUnlessLinear = [](mlir::AffineExpr part) {
      return mlir::WalkResult(llvm::failure(
          llvm::isa<mlir::AffineDimExpr>(part) ||
          (part.getKind() > mlir::AffineExprKind::Mul &&
           part.getKind() <= mlir::AffineExprKind::LAST_AFFINE_BINARY_OP)));
    };
    if (!expr.walk(stopUnlessLinear).wasInterrupted())
      return Size::fromAffine(
          expr, llvm::map_to_vector(binding.getShapeSymbols(), [](Value value) {
            return Size(te::Symbol{value});
          }));
  }
  return std::nullopt;
}

static Size bound(Lowering &te, Scalar value, int64_t min, int64_t max) {
  Size size = te.extent(value);
  mlir::OpBuilder &ops = te.getOpBuilder();
  return Size::of(te::BoundedOp::create(ops, value.value.getLoc(),
                                        ops.getIndexType(), size.getValue(ops),
                                        min, max));
}

/// Gives a symbol its value, if the axis is `factor * symbol + offset`.
static void solve(Lowering &te, OpenAxis &axis, SymbolSizes &known,
                  bool onlyIfPlain) {
  te::Symbols symbols = axis.stated.value_or(0).getSymbols();
  if (axis.size || symbols.size() != 1 || known.contains(symbols[0].value))
    return;
  auto [multiple, rest] = axis.stated->divide(Size(symbols[0]));
  int64_t factor = multiple.getStatic(), offset = rest.getStatic();
  bool isPlain = factor == 1 && offset == 0;
  if (factor < 1 || factor > kMaxElements || offset < -kMaxElements ||
      offset > kMaxElements || (onlyIfPlain && !isPlain))
    return;

  torch::SymbolicIntOp symbol = getDefinition(symbols[0]);
  int64_t min = std::clamp<int64_t>(symbol.getMinVal(), 0, kMaxElements);
  int64_t max = std::clamp<int64_t>(symbol.getMaxVal(), min, kMaxElements);
  std::string name = escapeBraces(symbol.getSymbolName());
  std::string range = max == kMaxElements
                          ? llvm::formatv("at least {0}", min).str()
                          : llvm::formatv("from {0} to {1}", min, max).str();
  std::string formula = isPlain ? ""
                                : llvm::formatv("be {0} * '{1}' + {2}, and ",
                                                factor, name, offset)
                                      .str();
  Scalar scaled = axis.given - offset, value = scaled / factor;
  te.check((value * factor == scaled) & (value >= min) & (value <= max),
           llvm::formatv("{0} has size {1}, but {2}'{3}' must be {4}; compile "
                         "the model for that size too{5}",
                         axis.subject, "{}", isPlain ? "" : "must " + formula,
                         name, range,
                         min == 1 ? " (size 0 may need an example of that size)"
                                  : "")
               .str(),
           axis.given);
  Size size = bound(te, value, min, max);
  if (mlir::Attribute example = symbol->getAttr(kExampleSizeAttr))
    size.getSymbols().front().value.getDefiningOp()->setAttr(kExampleSizeAttr,
                                                             example);
  known[symbol] = size;
  axis.size = size * factor + offset;
}

/// Checks an axis against what the other axes have made of its symbols.
static void settle(Lowering &te, OpenAxis &axis, const SymbolSizes &known) {
  if (axis.size)
    return;
  te::Symbols symbols = axis.stated.value_or(0).getSymbols();
  if (symbols.empty() || !llvm::all_of(symbols, [&](const te::Symbol &symbol) {
        return known.contains(symbol.value);
      })) {
    axis.size = bound(te, axis.given, 0, kMaxElements);
    return;
  }
  axis.size = axis.stated->substitute(
      [&](const te::Symbol &symbol) { return known.at(symbol.value); });
  Scalar wanted = te.size(*axis.size);
  te.check(axis.given == wanted,
           axis.subject + " has size {}, but must have {} to agree with '" +
               escapeBraces(getDefinition(symbols[0]).getSymbolName()) +
               "' in the other sizes",
           {axis.given, wanted});
}

void FunctionConverter::bindSizes() {
  te.insertBefore(&function.front().front());
  te.begin(function, ("@" + function.getName()).str());
  SmallVector<Tensor *> tensors;
  std::vector<OpenAxis> axes;
  for (mlir::BlockArgument argument : function.getArguments()) {
    auto found = values.find(argument);
    auto *tensor =
        found == values.end() ? nullptr : std::get_if<Tensor>(&found->second);
    if (!tensor || !tensor->isDynamic())
      continue;
    tensors.push_back(tensor);
    unsigned number = argument.getArgNumber();
    auto name = function.getArgAttrOfType<mlir::StringAttr>(number, kNameAttr);
    std::string owner = name ? "'" + escapeBraces(name) + "'"
                             : "input " + std::to_string(number);
    for (int64_t axis = 0; axis < tensor->rank(); ++axis)
      if (!tensor->extent(axis).isStatic())
        axes.push_back({llvm::formatv("dimension {0} of {1}", axis, owner),
                        te.size(tensor->extent(axis)),
                        findStatedSize(argument, axis)});
  }

  SymbolSizes known;
  for (bool onlyIfPlain : {true, false})
    for (OpenAxis &axis : axes)
      solve(te, axis, known, onlyIfPlain);
  for (OpenAxis &axis : axes)
    settle(te, axis, known);

  mlir::OpBuilder &ops = te.getOpBuilder();
  const OpenAxis *next = axes.data();
  for (Tensor *tensor : tensors) {
    SmallVector<Value> extents(tensor->getType().getNumDynamicDims());
    for (Value &extent : extents)
      extent = next++->size->getValue(ops);
    tensor->value = te::SizedOp::create(
        ops, tensor->value.getLoc(), tensor->getType(), tensor->value, extents);
  }
  function.walk([&](torch::SymbolicIntOp symbol) {
    if (auto size = known.find(symbol); size != known.end())
      values[symbol] = te.size(size->second);
  });
}

Tensor FunctionConverter::refine(Tensor tensor, mlir::Type declared) {
  auto type = llvm::dyn_cast<torch::BaseTensorType>(declared);
  if (!tensor.isDynamic() || !type || !type.hasSizes() ||
      std::ssize(type.getSizes()) != tensor.rank())
    return tensor;
  Sizes sizes = tensor.extents();
  for (auto [size, stated] : llvm::zip(sizes, type.getSizes()))
    if (mlir::ShapedType::isStatic(stated))
      size = te.unify(size, stated).value_or(size);
  if (sizes == tensor.extents())
    return tensor;
  return te.round(
      te.compute(sizes, [&](const Indices &i) { return tensor[i]; }));
}

} // namespace ingle::lowering
