//===- ConvertTorchToTE.cpp - From ATen ops to tensor expressions ---------===//
//
// Walks a function once, in order, and keeps what each torch value is at
// compile time. This is no dialect conversion: types flow forward from the
// arguments, and the walk goes on after an error to report all the others.
//
//===----------------------------------------------------------------------===//

#include "Converter.h"
#include "Ops/Complex.h"
#include "Ops/Levels.h"
#include "Workarounds.h"

#include "ingle/Conversion/TorchToTE/Passes.h"
#include "ingle/Dialect/Ingle/IR/Attributes.h"
#include "ingle/Dialect/Ingle/IR/ComplexPairs.h"
#include "ingle/Dialect/Ingle/IR/Phase.h"
#include "ingle/Dialect/Torch/IR/TorchAttributes.h"
#include "ingle/Dialect/Torch/IR/TorchOps.h"
#include "ingle/Support/Types.h"
#include "ingle/Support/Walks.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace ingle {
#define GEN_PASS_DEF_CONVERTTORCHTOTE
#include "ingle/Conversion/TorchToTE/Passes.h.inc"
} // namespace ingle

using llvm::cast;
using llvm::dyn_cast;
using llvm::isa;
using mlir::Operation;
using mlir::Type;
using mlir::Value;
using mlir::func::FuncOp;

namespace ingle::lowering {

/// The name that a user knows the op by.
static StringRef getUserName(Operation *op) {
  auto external = dyn_cast<torch::ExternalOp>(op);
  return external ? external.getOrigin() : torch::getTorchName(op);
}

/// Whether the op only makes, packs or passes on values.
static bool isStructural(Operation *op) {
  using namespace torch;
  return isa<ConstantNoneOp, ConstantBoolOp, ConstantIntOp, ConstantFloatOp,
             ConstantStrOp, ConstantDeviceOp, ValueTensorLiteralOp,
             PrimListConstructOp, PrimTupleConstructOp, PrimListUnpackOp,
             PrimTupleUnpackOp, DerefineOp, TensorStaticInfoCastOp,
             PrimUncheckedCastOp, CopyToValueTensorOp, CopyToNonValueTensorOp>(
      op);
}

static bool isWithinLimits(Shape shape) {
  // An empty tensor's other extents are still multiplied.
  llvm::erase_if(shape, [](int64_t size) { return size <= 0; });
  return countElements(shape) <= kMaxElements;
}

/// The type of the pairs of parts of a complex tensor. Null for any other.
static torch::BaseTensorType getPairsType(torch::BaseTensorType type) {
  if (!type.hasSizes() || !getPartDType(type.getDtype()))
    return nullptr;
  Shape shape(type.getSizes());
  shape.push_back(2);
  return torch::ValueTensorType::get(
      type.getContext(), /*hasSizes=*/true, shape,
      cast<mlir::ComplexType>(type.getDtype()).getElementType(),
      type.getEncoding());
}

/// The value must be a tensor, real or complex.
static StoredType getStoredType(const TorchValue &value) {
  Tensor real = *getRealTensor(value);
  return {real.shape(), real.dtype, value.isComplex()};
}

static std::string showStored(const StoredType &type) {
  return show(type.dtype, type.isComplex).str() + show(type.shape);
}

LogicalResult FunctionConverter::run() {
  if (!function.getBody().hasOneBlock()) {
    te.begin(function, ("@" + function.getName()).str());
    return te.refuse() << "its body must be one block";
  }
  bool ok = true;
  mlir::Block &body = function.front();
  for (Operation &op : body.without_terminator())
    if (getPhase(&op) == Phase::Torch)
      converted.push_back(&op);
  for (mlir::BlockArgument argument : body.getArguments())
    if (isTorchType(argument.getType()))
      ok &= succeeded(convertArgument(argument));
  bindSizes();
  splitComplexArguments();
  for (Operation *op : converted) {
    te.insertBefore(op);
    Outcome outcome = convertOp(op);
    if (outcome == Outcome::Raised)
      return refuseRaise();
    if (outcome == Outcome::Done)
      continue;
    if (isExhausted())
      return refuseExhausted(op);
    ok = false;
    bindPlaceholders(op);
  }
  if (failed(convertReturn(body.getTerminator())) || !ok)
    return failure();
  eraseUnusedOps();
  return success();
}

LogicalResult FunctionConverter::convertArgument(mlir::BlockArgument argument) {
  unsigned number = argument.getArgNumber();
  auto name = function.getArgAttrOfType<mlir::StringAttr>(number, kNameAttr);
  te.begin(function,
           llvm::formatv("{0} of @{1}",
                         name ? "'" + name.str() + "'"
                              : "argument " + std::to_string(number + 1),
                         function.getName()));
  if (optional<DType> dtype = getScalarDType(argument.getType())) {
    argument.setType(mlir::RankedTensorType::get(
        {}, getElementType(*dtype, te.getContext())));
    te.insertBefore(&function.front().front());
    values[argument] = Tensor{&te, argument, *dtype}[{}];
    return success();
  }
  auto type = dyn_cast<torch::BaseTensorType>(argument.getType());
  if (!type)
    return te.refuse("pass a list as separate tensors")
           << "it is " << argument.getType() << ", not a tensor or a number";
  if (torch::BaseTensorType pairs = getPairsType(type)) {
    type = pairs;
    function.setArgAttr(number, kComplexAttr,
                        mlir::UnitAttr::get(te.getContext()));
  }
  FailureOr<DType> dtype = checkDeclaredType(type);
  if (failed(dtype))
    return failure();
  argument.setType(mlir::RankedTensorType::get(
      type.getSizes(), getElementType(*dtype, te.getContext())));
  if (*dtype == DType::UInt8)
    function.setArgAttr(number, kUnsignedAttr,
                        mlir::UnitAttr::get(te.getContext()));
  values[argument] = Tensor{&te, argument, *dtype};
  return success();
}

void FunctionConverter::splitComplexArguments() {
  for (mlir::BlockArgument argument : function.getArguments()) {
    auto found = values.find(argument);
    if (found == values.end() ||
        !function.getArgAttr(argument.getArgNumber(), kComplexAttr))
      continue;
    te.setLocation(argument.getLoc());
    found->second = splitPairs(te, std::get<Tensor>(found->second));
  }
}

LogicalResult FunctionConverter::lookUp(Operation *op, TorchValues &operands) {
  for (auto [number, operand] : llvm::enumerate(op->getOperands())) {
    auto known = values.find(operand);
    if (known != values.end())
      operands.push_back(known->second);
    else if (isTorchType(operand.getType()))
      return failure(); // Its source has been reported.
    else
      return te.refuse() << "argument " << number + 1 << " is no torch value";
  }
  return success();
}

/// An in-place op may round or wrap its result, but not store floats in
/// integers, either in bools, or complex numbers in real ones.
static LogicalResult checkInPlaceCast(Lowering &te, Operation *op,
                                      ArrayRef<TorchValue> operands) {
  auto origin = op->getAttrOfType<mlir::StringAttr>(torch::kInPlaceAttr);
  if (!origin || operands.size() < 2 || !operands[0].is<Tensor>() ||
      !getRealTensor(operands[1]))
    return success();
  DType to = std::get<Tensor>(operands[0]).dtype,
        from = getRealTensor(operands[1])->dtype;
  bool isComplex = operands[1].isComplex();
  if (!isComplex && (isFloat(to) || from == DType::Bool ||
                     (to != DType::Bool && !isFloat(from))))
    return success();
  te.begin(op, origin.str());
  return te.refuse("make a new tensor, as in x = x / 255")
         << "its result is " << show(from, isComplex)
         << ", which cannot be stored in a tensor of " << show(to);
}

Outcome FunctionConverter::convertOp(Operation *op) {
  StringRef name = getUserName(op);
  te.begin(op, name.str());
  if (isa<torch::BindSymbolicShapeOp>(op))
    return Outcome::Done;
  if (isa<torch::SymbolicIntOp>(op)) {
    if (values.contains(op->getResult(0)) ||
        llvm::all_of(op->getUsers(), llvm::IsaPred<torch::BindSymbolicShapeOp>))
      return Outcome::Done;
    te.refuse("take the size from a tensor, with aten.size")
        << "no argument's shape gives it a value";
    return Outcome::Failed;
  }
  bool isExternal = isa<torch::ExternalOp>(op);
  bool isControl = isa<torch::PrimIfOp, torch::PrimLoopOp>(op) ||
                   (torch::isTorchOp(op) && !isExternal &&
                    op->getNumRegions() == 0 && isFailure(name));
  if (!isControl && !isExternal && !isStructural(op) &&
      (!torch::isTorchOp(op) || op->getNumRegions() != 0 ||
       !lowerings.find(name))) {
    refuseUnsupported(op);
    return Outcome::Failed;
  }
  TorchValues operands;
  if (failed(lookUp(op, operands)) ||
      failed(checkInPlaceCast(te, op, operands)))
    return Outcome::Failed;
  if (isControl)
    return convertControl(op, name, operands);

  mlir::OpBuilder &ops = te.getOpBuilder();
  mlir::Block *block = ops.getInsertionBlock();
  auto getLast = [&] {
    return ops.getInsertionPoint() == block->begin()
               ? nullptr
               : &*std::prev(ops.getInsertionPoint());
  };
  Operation *previous = getLast();
  FailureOr<TorchValue> result = evaluate(op, operands);
  if (failed(result))
    return Outcome::Failed;
  for (Operation *made = getLast(); made != previous;
       made = made->getPrevNode())
    if (failed(checkShapes(made)))
      return Outcome::Failed;

  ArrayRef<TorchValue> results = *result;
  if (op->getNumResults() == 0 && result->isNone())
    results = {};
  else if (result->getList() &&
           (op->getNumResults() != 1 ||
            isa<torch::PrimListUnpackOp, torch::PrimTupleUnpackOp>(op)))
    results = result->getList()->elements;
  return bindResults(op, results);
}

FailureOr<TorchValue>
FunctionConverter::evaluate(Operation *op, ArrayRef<TorchValue> operands) {
  using namespace torch;
  return llvm::TypeSwitch<Operation *, FailureOr<TorchValue>>(op)
      .Case([](ConstantNoneOp) { return TorchValue(); })
      .Case<ConstantBoolOp, ConstantIntOp>(
          [](auto constant) { return TorchValue(Number(constant.getValue())); })
      .Case([](ConstantFloatOp constant) {
        return TorchValue(Number(constant.getValue().convertToDouble()));
      })
      .Case<ConstantStrOp, ConstantDeviceOp>(
          [](auto constant) { return TorchValue(constant.getValue()); })
      .Case([&](ValueTensorLiteralOp literal) { return lowerLiteral(literal); })
      .Case(
          [&](torch::ExternalOp call) { return lowerExternal(call, operands); })
      .Case<PrimListConstructOp, PrimTupleConstructOp>([&](auto) {
        return TorchValue(
            te.makeList(operands.vec(), isa<PrimTupleConstructOp>(op)));
      })
      // No op here mutates a tensor, so a copy is the same as its source.
      .Case<PrimListUnpackOp, PrimTupleUnpackOp, DerefineOp,
            PrimUncheckedCastOp, TensorStaticInfoCastOp, CopyToValueTensorOp,
            CopyToNonValueTensorOp>([&](auto) { return operands.front(); })
      .Default([&](Operation *) {
        if (isProductOfLevels(op, operands))
          return multiplyLevels(te, getUserName(op), operands);
        return (*lowerings.find(getUserName(op)))(te, operands);
      });
}

FailureOr<TorchValue>
FunctionConverter::lowerLiteral(torch::ValueTensorLiteralOp op) {
  auto type = cast<torch::BaseTensorType>(op.getType());
  torch::BaseTensorType pairs = getPairsType(type);
  FailureOr<DType> dtype = checkDeclaredType(pairs ? pairs : type);
  if (failed(dtype))
    return failure();
  Shape shape(type.getSizes());
  Number value, imag;
  if (countElements(shape) != 0) {
    auto splat = dyn_cast<mlir::SplatElementsAttr>(op.getValue());
    if (!splat)
      return te.refuse("run --ingle-to-te, which makes it an argument")
             << "it is a weight";
    if (pairs) {
      auto number = splat.getSplatValue<std::complex<llvm::APFloat>>();
      value = number.real().convertToDouble();
      imag = number.imag().convertToDouble();
    } else if (isFloat(*dtype)) {
      value = splat.getSplatValue<llvm::APFloat>().convertToDouble();
    } else {
      value = splat.getSplatValue<llvm::APInt>().getSExtValue();
    }
  }
  if (pairs)
    return TorchValue(ComplexTensor{te.fill(shape, value, *dtype),
                                    te.fill(shape, imag, *dtype)});
  return TorchValue(te.round(te.fill(shape, value, *dtype)));
}

void FunctionConverter::refuseUnsupported(Operation *op) {
  // Export follows a size that depends on data with arithmetic and assertions
  // on it. The user wrote none of those, and they go when their source does.
  auto isUnknown = [&](Value operand) {
    return isTorchType(operand.getType()) && !values.contains(operand);
  };
  if (op->getNumRegions() == 0 && llvm::any_of(op->getOperands(), isUnknown) &&
      llvm::all_of(op->getResultTypes(),
                   llvm::IsaPred<torch::IntType, torch::FloatType,
                                 torch::BoolType, torch::NoneType>))
    return;

  op->walk<mlir::WalkOrder::PreOrder>([&](Operation *inner) {
    StringRef name = getUserName(inner);
    if (inner != op && (!isa<torch::OperatorOp>(inner) || lowerings.find(name)))
      return;
    Advice advice = adviseOnUnsupportedOp(name, isa<torch::OperatorOp>(inner));
    te.begin(inner, name.str());
    te.refuse(advice.workaround) << advice.cause;
  });
}

Outcome FunctionConverter::bindResults(Operation *op,
                                       ArrayRef<TorchValue> results) {
  if (results.size() != op->getNumResults()) {
    te.refuse() << "it gives " << results.size() << " results, not "
                << op->getNumResults();
    return Outcome::Failed;
  }
  for (auto [result, given] : llvm::zip_equal(op->getResults(), results)) {
    TorchValue known = given;
    if (auto *tensor = std::get_if<Tensor>(&known))
      *tensor = refine(*tensor, result.getType());
    if (auto *tensor = std::get_if<ComplexTensor>(&known))
      *tensor = {refine(tensor->real, result.getType()),
                 refine(tensor->imag, result.getType())};
    optional<Tensor> tensor = getRealTensor(known);
    if ((tensor && tensor->isDynamic() && te.surroundings.canUnroll) ||
        failed(checkAgreement(result.getType(), known)))
      return Outcome::Failed;
    values[result] = known;
  }
  return Outcome::Done;
}

/// Lets the ops that follow a refused one be checked too, where its results'
/// types tell enough.
void FunctionConverter::bindPlaceholders(Operation *op) {
  for (Value result : op->getResults()) {
    values.erase(result); // An earlier iteration may have set it.
    auto type = dyn_cast<torch::BaseTensorType>(result.getType());
    if (!type || !type.hasSizes() || !type.getDtype())
      continue;
    Shape shape(type.getSizes());
    optional<DType> part = getPartDType(type.getDtype());
    optional<DType> dtype = part ? part : getDType(type.getDtype());
    if (!dtype || !mlir::ShapedType::isStaticShape(shape) ||
        std::ssize(shape) > kMaxRank || !isWithinLimits(shape))
      continue;
    Tensor zeros = te.round(te.fill(shape, 0, *dtype));
    values[result] = part ? TorchValue(ComplexTensor{zeros, zeros}) : zeros;
  }
}

LogicalResult FunctionConverter::convertReturn(Operation *op) {
  te.insertBefore(op);
  te.begin(op, ("@" + function.getName()).str());
  if (!isa<mlir::func::ReturnOp>(op))
    return te.refuse() << "its body must end with func.return";
  for (mlir::OpOperand &operand : op->getOpOperands()) {
    unsigned number = operand.getOperandNumber();
    if (!isTorchType(function.getResultTypes()[number]))
      continue;
    auto known = values.find(operand.get());
    if (known == values.end())
      return failure(); // Its source has been reported.
    TorchValue value = known->second;
    if (value.isNumber())
      value = te.compute(Shape(),
                         [&](const Indices &) { return te.toScalar(value); });
    if (value.is<ComplexNumber>())
      return te.refuse("return it in a tensor")
             << "result " << number + 1 << " is a complex number";
    if (!getRealTensor(value))
      return te.refuse(
                 "return tensors and numbers, each as a result of its own")
             << "result " << number + 1 << " is not a tensor or a number";
    if (failed(checkDestination(number, value)))
      return failure();
    const auto *complex = std::get_if<ComplexTensor>(&value);
    Tensor tensor = complex ? joinPairs(te, *complex) : std::get<Tensor>(value);
    if (complex && failed(checkShape(tensor.shape())))
      return failure();
    operand.set(tensor.value);
    if (complex || tensor.dtype == DType::UInt8)
      function.setResultAttr(number, complex ? kComplexAttr : kUnsignedAttr,
                             mlir::UnitAttr::get(te.getContext()));
  }
  function.setType(mlir::FunctionType::get(te.getContext(),
                                           function.front().getArgumentTypes(),
                                           op->getOperandTypes()));
  return success();
}

LogicalResult FunctionConverter::checkDestination(unsigned number,
                                                  const TorchValue &result) {
  StoredType type = getStoredType(result);
  if (function.getResultAttr(number, kStateAttr))
    return checkState(
        function.getResultAttrOfType<mlir::StringAttr>(number, kNameAttr),
        type);
  auto target =
      function.getResultAttrOfType<mlir::IntegerAttr>(number, kWritesBackAttr);
  if (!target)
    return success();
  uint64_t index = target.getValue().getLimitedValue();
  TorchValue value = index < function.getNumArguments()
                         ? values.lookup(function.getArgument(index))
                         : TorchValue();
  optional<Tensor> input = getRealTensor(value);
  if (!input)
    return te.refuse() << "result " << number + 1
                       << " writes back to no tensor argument";
  if (getStoredType(value) != type ||
      !te.agree(input->extents(), getRealTensor(result)->extents()))
    return te.refuse("return the new tensor instead")
           << "it changes input " << index + 1 << " from "
           << showStored(getStoredType(value)) << " to " << showStored(type);
  return success();
}

LogicalResult FunctionConverter::checkState(mlir::StringAttr name,
                                            const StoredType &type) {
  const StoredType &first = state.try_emplace(name, type).first->second;
  if (type != first)
    return te.refuse("give it its final shape and dtype in __init__, and write "
                     "to a part of it")
           << "it changes the state '" << name.getValue() << "' from "
           << showStored(first) << " to " << showStored(type);
  return success();
}

void FunctionConverter::eraseUnusedOps() {
  for (Operation *op : llvm::reverse(converted))
    op->erase();
  eraseUnused(function);
}

FailureOr<DType>
FunctionConverter::checkDeclaredType(torch::BaseTensorType type) {
  if (!type.hasSizes() || !type.getDtype())
    return te.refuse("state both, with ? for a size that varies")
           << "its rank and dtype must be known, but it is " << type;
  if (type.getEncoding())
    return te.refuse("convert it with .to_dense()") << "it is sparse";
  optional<DType> dtype = getDType(type.getDtype());
  // An 8-bit model would otherwise get an error for every weight.
  if (!dtype && !refusedDTypes.insert(type.getDtype()).second)
    return failure();
  if (!dtype)
    return te.refuse(kUseSupportedDType)
           << "dtype " << showDeclared(type.getDtype()) << " is not supported";
  if (failed(checkShape(Shape(type.getSizes()))))
    return failure();
  return *dtype;
}

LogicalResult FunctionConverter::checkShapes(Operation *made) {
  for (Type type : made->getResultTypes())
    if (auto tensor = dyn_cast<mlir::RankedTensorType>(type);
        tensor && failed(checkShape(Shape(tensor.getShape()))))
      return failure();
  return success();
}

LogicalResult FunctionConverter::checkShape(const Shape &shape) {
  if (std::ssize(shape) > kMaxRank)
    return te.refuse("merge dimensions with reshape")
           << "a tensor has " << shape.size()
           << " dimensions, and the limit is " << kMaxRank;
  if (llvm::any_of(shape, [](int64_t extent) {
        return extent < 0 && mlir::ShapedType::isStatic(extent);
      }))
    return te.refuse() << "shape " << show(shape) << " has a negative size";
  if (!isWithinLimits(shape))
    return te.refuse("split the work into smaller tensors")
           << "shape " << show(shape) << " has more than 2^40 elements";
  return success();
}

LogicalResult FunctionConverter::checkAgreement(Type declared,
                                                const TorchValue &value) {
  if (!isTorchType(declared))
    return te.refuse() << "its result is declared as " << declared
                       << ", which is no torch type";
  auto type = dyn_cast<torch::BaseTensorType>(declared);
  if (!type || value.is<Undefined>() || (isQuantized(type) && value.getList()))
    return success();
  optional<Tensor> tensor = getRealTensor(value);
  if (!tensor)
    return te.refuse() << "its result is not a tensor";
  auto sizeAgrees = [](int64_t stated, int64_t size) {
    return mlir::ShapedType::isDynamic(stated) || stated == size;
  };
  if ((type.hasSizes() &&
       !llvm::equal(type.getSizes(), tensor->shape(), sizeAgrees)) ||
      (type.getDtype() && (value.isComplex() ? getPartDType : getDType)(
                              type.getDtype()) != tensor->dtype) ||
      type.getEncoding())
    return te.refuse() << "its result is " << showStored(getStoredType(value))
                       << ", but is declared as " << declared;
  return success();
}

} // namespace ingle::lowering

namespace {

struct ConvertTorchToTEPass
    : ingle::impl::ConvertTorchToTEBase<ConvertTorchToTEPass> {
  void runOnOperation() override {
    using namespace ingle::lowering;
    Lowerings lowerings;
    StateTypes state;
    // The initializer goes first, since it sets the type of each state.
    SmallVector<FuncOp> functions;
    for (bool isInitializer : {true, false})
      for (FuncOp function : getOperation().getOps<FuncOp>())
        if (function->hasAttr(ingle::kInitializerAttr) == isInitializer)
          functions.push_back(function);
    for (FuncOp function : functions) {
      if (!function.isPublic() ||
          ingle::getPhase(function) != ingle::Phase::Torch)
        continue;
      if (failed(FunctionConverter(function, lowerings, state).run()))
        signalPassFailure();
    }
  }
};

} // namespace
