//===- Divisions.cpp - Dividing by what a loop does not change ------------===//
//
// A kernel finds the line and the column of a tile's row by dividing by the
// image's width. If that is a constant, LLVM multiplies instead. If it varies,
// the division is slow, and may trap, so LLVM does not hoist it. Worse, loop
// strength reduction expands an address that holds it anew, in the innermost
// loop.
//
// So each divisor d gets one reciprocal, m = (2^64 - 1) / d, outside its loops.
// The high half of n * m is n / d or one less, and the remainder tells which.
//
//===----------------------------------------------------------------------===//

#include "Divisions.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/LICM.h"
#include "llvm/Transforms/Scalar/LoopPassManager.h"
#include "llvm/Transforms/Utils/LoopSimplify.h"

using namespace ingle;

/// The block before the outermost loop around `division` that leaves its
/// divisor alone, or null.
static llvm::BasicBlock *findPlaceOfReciprocal(llvm::Instruction &division,
                                               const llvm::LoopInfo &loops) {
  llvm::BasicBlock *place = nullptr;
  for (llvm::Loop *loop = loops.getLoopFor(division.getParent());
       loop && loop->isLoopInvariant(division.getOperand(1));
       loop = loop->getParentLoop())
    if (llvm::BasicBlock *before = loop->getLoopPreheader())
      place = before;
  return place;
}

static void multiplyByReciprocal(llvm::Instruction &division,
                                 llvm::BasicBlock *place) {
  llvm::Value *dividend = division.getOperand(0);
  llvm::Value *divisor = division.getOperand(1);
  llvm::IRBuilder<> builder(place->getTerminator());
  // The loops may never divide, and then the divisor may be anything.
  llvm::Value *safe = builder.CreateBinaryIntrinsic(
      llvm::Intrinsic::umax, builder.CreateFreeze(divisor),
      builder.getInt64(1));
  llvm::Value *reciprocal =
      builder.CreateUDiv(builder.getInt64(UINT64_MAX), safe);
  // Scalar evolution does not look through a freeze.
  reciprocal = builder.CreateFreeze(reciprocal);

  builder.SetInsertPoint(&division);
  llvm::Value *wide = builder.CreateZExt(dividend, builder.getInt128Ty());
  wide =
      builder.CreateMul(wide, builder.CreateZExt(reciprocal, wide->getType()));
  llvm::Value *rough =
      builder.CreateTrunc(builder.CreateLShr(wide, 64), division.getType());
  llvm::Value *rest =
      builder.CreateSub(dividend, builder.CreateMul(rough, divisor));
  llvm::Value *isShort = builder.CreateICmpUGE(rest, divisor);
  llvm::Value *result = builder.CreateFreeze(
      builder.CreateAdd(rough, builder.CreateZExt(isShort, rough->getType())));
  if (division.getOpcode() == llvm::Instruction::URem)
    result = builder.CreateSub(dividend, builder.CreateMul(result, divisor));
  division.replaceAllUsesWith(result);
  division.eraseFromParent();
}

static void hideFromScalarEvolution(llvm::Instruction &value) {
  auto *frozen =
      new llvm::FreezeInst(&value, "", std::next(value.getIterator()));
  value.replaceAllUsesWith(frozen);
  frozen->setOperand(0, &value);
}

llvm::PreservedAnalyses
MultiplyByReciprocalsPass::run(llvm::Function &function,
                               llvm::FunctionAnalysisManager &analyses) {
  llvm::SmallVector<llvm::Instruction *> divisions;
  for (llvm::Instruction &op : llvm::instructions(function))
    if ((op.getOpcode() == llvm::Instruction::UDiv ||
         op.getOpcode() == llvm::Instruction::URem) &&
        op.getType()->isIntegerTy(64) &&
        !llvm::isa<llvm::Constant>(op.getOperand(1)))
      divisions.push_back(&op);
  if (divisions.empty())
    return llvm::PreservedAnalyses::all();
  // Loops get their preheaders.
  analyses.invalidate(function,
                      llvm::LoopSimplifyPass().run(function, analyses));
  const auto &loops = analyses.getResult<llvm::LoopAnalysis>(function);
  for (llvm::Instruction *division : divisions)
    if (llvm::BasicBlock *place = findPlaceOfReciprocal(*division, loops))
      multiplyByReciprocal(*division, place);
    else
      hideFromScalarEvolution(*division);
  analyses.invalidate(function, llvm::PreservedAnalyses::none());

  // Nothing here may be InstCombine, which would move the freezes.
  llvm::FunctionPassManager cleanUp;
  cleanUp.addPass(llvm::EarlyCSEPass());
  cleanUp.addPass(llvm::createFunctionToLoopPassAdaptor(
      llvm::LICMPass(llvm::LICMOptions()), /*UseMemorySSA=*/true));
  cleanUp.run(function, analyses);
  return llvm::PreservedAnalyses::none();
}
