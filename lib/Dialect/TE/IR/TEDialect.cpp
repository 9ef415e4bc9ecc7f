//===- TEDialect.cpp - Tensor expressions ---------------------------------===//

#include "ingle/Dialect/TE/IR/TEDialect.h"

#include "ingle/Dialect/Ingle/IR/IngleDialect.h"
#include "ingle/Dialect/TE/IR/TEAttrs.h"
#include "ingle/Dialect/TE/IR/TEOps.h"
#include "ingle/Support/AttributeRules.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace ingle;
using namespace ingle::te;

#include "ingle/Dialect/TE/IR/TEDialect.cpp.inc"
#include "ingle/Dialect/TE/IR/TEEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "ingle/Dialect/TE/IR/TEAttrs.cpp.inc"

LogicalResult StageAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                int64_t columnAxes, int64_t lanes,
                                int64_t vectors, int64_t rows, int64_t unroll,
                                int64_t reductionBlocks, bool alongReduction,
                                bool /*prefetch*/, bool /*spread*/,
                                int64_t batchAxes) {
  for (int64_t size : {lanes, vectors, rows, unroll})
    if (size < 1 || size > 64)
      return emitError() << "lanes, vectors, rows and unroll must be 1 to 64";
  if (vectors * rows * unroll > 512)
    return emitError() << "vectors * rows * unroll must be at most 512";
  if (columnAxes < 0 || reductionBlocks < 0 || batchAxes < 0)
    return emitError()
           << "column_axes, reduction_blocks and batch_axes cannot be negative";
  if (alongReduction && (columnAxes != 0 || reductionBlocks != 0))
    return emitError() << "vectors along the reduction leave no columns and no "
                          "blocks";
  return success();
}

LogicalResult ScheduleAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                   int64_t batchAxes, ArrayRef<int64_t> split,
                                   ArrayRef<StageAttr> stages,
                                   int64_t itemTerms, ArrayRef<int64_t> patch) {
  if (batchAxes < 0 || itemTerms < 0 || split.size() != 3 ||
      *llvm::min_element(split) < 1)
    return emitError() << "batch_axes and item_terms cannot be negative, and "
                          "split must have three positive counts";
  if (patch.empty())
    return llvm::any_of(stages, std::mem_fn(&StageAttr::getBatchAxes))
               ? emitError() << "a stage has batch_axes only within a patch"
               : success();
  if (*llvm::min_element(patch) < 0 || batchAxes != 0 || split[1] != 1 ||
      split[2] != 1)
    return emitError() << "a patch has no negative length and no batch_axes, "
                          "and only the first count of split cuts patches";
  return success();
}

static bool isSchedule(Attribute attr) {
  return isa<ScheduleAttr, GPUAttentionAttr, GPUMapAttr, GPURowsAttr,
             GPUTilesAttr>(attr);
}

static LogicalResult verifyStored(const AttributeUse &use) {
  for (Type type : use.op->getResultTypes())
    if (auto shaped = dyn_cast<ShapedType>(type);
        shaped && !shaped.hasStaticShape())
      return use.refuse() << "is for a static shape, but the result is "
                          << type;
  return success();
}

static std::vector<AttributeRule> getTERules() {
  return {
      {kKeepsShapesAttr,
       {"scf.for"},
       kUnitValue,
       "Each tensor that the loop carries keeps its shape, so one buffer holds "
       "it throughout. Where the sizes do not show that, the call checks it."},
      {kOriginAttr,
       {"te.invoke"},
       {"a string", [](Attribute attr) { return isa<StringAttr>(attr); }},
       "What diagnostics call the op that the function computes."},
      {kPackedAttr,
       {"te.compute"},
       kUnitValue,
       "The compute lays out a contraction's operand, and is larger than that "
       "only by padding. Its layout is final, and `prepare` stores it if it "
       "would store the operand. This is a hint: a pass that needs a plain "
       "copy checks the body."},
      {kPortableAttr,
       {"te.dot", "te.lookup"},
       kUnitValue,
       "The op becomes plain arithmetic, and no instruction of the target's "
       "own. The tasks of `prepare` need that, since a machine that cannot run "
       "the target compiles the same code for itself."},
      {kScheduleAttr,
       {kOnFunction},
       {"a #te.schedule or one of the #te.gpu_* schedules", isSchedule},
       "How the function's computes become loops. The back end checks that it "
       "fits before it emits them."},
      {kStoredAttr,
       {"te.compute"},
       kUnitValue,
       "If only weights affect the compute, `prepare` stores its result even "
       "though it is larger than they are.",
       verifyStored},
      {kUnorderedAttr,
       {"te.scan", "te.scatter"},
       kUnitValue,
       "The op may take its points in any order. Its own syntax writes this as "
       "the keyword `unordered`."},
  };
}

namespace {
struct AlwaysInline : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const final {
    return true;
  }
};
} // namespace

void TEDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "ingle/Dialect/TE/IR/TEOps.cpp.inc"
      >();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "ingle/Dialect/TE/IR/TEAttrs.cpp.inc"
      >();
  addInterfaces<AlwaysInline>();
  addInterface<AttributeRules>(getTERules());
}

INGLE_VERIFY_ATTRIBUTES_BY_RULES(TEDialect)
