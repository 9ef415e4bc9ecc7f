//===- ArmDotProducts.cpp - The best forms of Arm's dot products ----------===//
//
// A register tile has a vector of four sums for each row and each four columns.
// Its loop is unrolled twice, so an iteration gives each vector two `sdot`s:
//
//   p += broadcast(p0) . w0 + broadcast(p1) . w1
//   q += broadcast(q0) . w0 + broadcast(q1) . w1
//
// Here p0 is a word of row p, and w0 has a word for each column. `smmla` takes
// two rows and two columns of two words each, and does twice the work of an
// `sdot` in the same time. So inside the loop, the vectors of two rows become
// two matrices of 2 by 2:
//
//   [p[0] p[1] q[0] q[1]] += [p0 p1 q0 q1] x [w0[0] w1[0] w0[1] w1[1]]
//   [p[2] p[3] q[2] q[3]] += [p0 p1 q0 q1] x [w0[2] w1[2] w0[3] w1[3]]
//
// All rows share the shuffles of w. Weights thus keep the layout that `sdot`
// needs, which serves methods with few rows too. Integer sums are the same in
// any order. This is done here, and not by the emitter of tiles, because only
// now are the loads that the rows share one value.
//
//===----------------------------------------------------------------------===//

#include "ArmDotProducts.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/IntrinsicsAArch64.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Local.h"

namespace {
/// A call of `sdot`, `udot` or `usdot` that has a broadcast word for a factor.
struct ArmDot {
  static std::optional<ArmDot> match(llvm::Value *value);
  llvm::Value *getEarlierSums() const { return call->getArgOperand(0); }

  llvm::IntrinsicInst *call;
  llvm::Value *word, *columns;
  /// The instruction for matrices that has the same signs.
  llvm::Intrinsic::ID forMatrices;
};

/// A vector of sums that gets two dot products in each iteration of a loop.
struct RowOfSums {
  static std::optional<RowOfSums> match(llvm::PHINode &phi);

  llvm::PHINode *phi;
  ArmDot first, second;
};
} // namespace

static bool multipliesIntegers(llvm::Instruction &instruction) {
  using namespace llvm::Intrinsic;
  auto *call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
  return call && llvm::is_contained({aarch64_neon_sdot, aarch64_neon_udot,
                                     aarch64_neon_usdot, aarch64_neon_smull},
                                    call->getIntrinsicID());
}

static llvm::Value *getBroadcastWord(llvm::Value *bytes) {
  auto *cast = llvm::dyn_cast<llvm::BitCastInst>(bytes);
  return cast && cast->getSrcTy()->getScalarType()->isIntegerTy(32)
             ? llvm::getSplatValue(cast->getOperand(0))
             : nullptr;
}

std::optional<ArmDot> ArmDot::match(llvm::Value *value) {
  using namespace llvm::Intrinsic;
  auto *call = llvm::dyn_cast<llvm::IntrinsicInst>(value);
  ID own = call ? call->getIntrinsicID() : not_intrinsic;
  ID forMatrices = own == aarch64_neon_sdot    ? aarch64_neon_smmla
                   : own == aarch64_neon_udot  ? aarch64_neon_ummla
                   : own == aarch64_neon_usdot ? aarch64_neon_usmmla
                                               : ID(not_intrinsic);
  if (forMatrices == not_intrinsic)
    return std::nullopt;
  llvm::Value *lhs = call->getArgOperand(1), *rhs = call->getArgOperand(2);
  if (own != aarch64_neon_usdot && !getBroadcastWord(lhs))
    std::swap(lhs, rhs);
  if (llvm::Value *word = getBroadcastWord(lhs))
    return ArmDot{call, word, rhs, forMatrices};
  return std::nullopt;
}

std::optional<RowOfSums> RowOfSums::match(llvm::PHINode &phi) {
  llvm::BasicBlock *loop = phi.getParent();
  std::optional<ArmDot> second =
      ArmDot::match(phi.getIncomingValueForBlock(loop));
  std::optional<ArmDot> first =
      second ? ArmDot::match(second->getEarlierSums()) : std::nullopt;
  if (!first || first->getEarlierSums() != &phi ||
      first->forMatrices != second->forMatrices)
    return std::nullopt;
  auto isNotNeededInLoop = [&](llvm::User *user) {
    return user == &phi ||
           llvm::cast<llvm::Instruction>(user)->getParent() != loop;
  };
  if (!phi.hasOneUse() || !first->call->hasOneUse() ||
      !llvm::all_of(second->call->users(), isNotNeededInLoop))
    return std::nullopt;
  return RowOfSums{&phi, *first, *second};
}

/// Turns two rows of four sums into two matrices, and back again.
static std::array<llvm::Value *, 2>
exchangeHalves(llvm::IRBuilder<> &builder, llvm::Value *a, llvm::Value *b) {
  return {builder.CreateShuffleVector(a, b, {0, 1, 4, 5}),
          builder.CreateShuffleVector(a, b, {2, 3, 6, 7})};
}

/// Instruction selection makes this one load, if the words are neighbours.
static llvm::Value *joinWords(llvm::IRBuilder<> &builder,
                              const RowOfSums &row) {
  llvm::Value *low = builder.CreateZExt(row.first.word, builder.getInt64Ty());
  llvm::Value *high = builder.CreateZExt(row.second.word, builder.getInt64Ty());
  return builder.CreateOr(low, builder.CreateShl(high, 32));
}

static void multiplyAsMatrices(llvm::Loop &loop, const RowOfSums &p,
                               const RowOfSums &q) {
  llvm::BasicBlock *before = loop.getLoopPreheader(), *body = loop.getHeader();
  llvm::IRBuilder<> builder(before->getTerminator());
  std::array initial =
      exchangeHalves(builder, p.phi->getIncomingValueForBlock(before),
                     q.phi->getIncomingValueForBlock(before));

  builder.SetInsertPoint(body->getTerminator());
  llvm::Type *words = p.phi->getType(), *bytes = p.first.columns->getType();
  llvm::Value *rows = builder.CreateInsertElement(
      llvm::FixedVectorType::get(builder.getInt64Ty(), 2),
      joinWords(builder, p), uint64_t{0});
  rows = builder.CreateInsertElement(rows, joinWords(builder, q), 1);
  rows = builder.CreateBitCast(rows, bytes);
  llvm::Value *w0 = builder.CreateBitCast(p.first.columns, words);
  llvm::Value *w1 = builder.CreateBitCast(p.second.columns, words);
  std::array<llvm::Value *, 2> matrices;
  for (int half : {0, 1}) {
    int column = 2 * half;
    llvm::Value *columns = builder.CreateShuffleVector(
        w0, w1, {column, column + 4, column + 1, column + 5});
    llvm::PHINode *phi = half == 0 ? p.phi : q.phi;
    matrices[half] = builder.CreateIntrinsic(
        words, p.first.forMatrices,
        {phi, rows, builder.CreateBitCast(columns, bytes)});
    phi->setIncomingValueForBlock(before, initial[half]);
    phi->setIncomingValueForBlock(body, matrices[half]);
  }

  builder.SetInsertPoint(loop.getExitBlock()->getFirstInsertionPt());
  for (auto [row, sums] :
       llvm::zip(std::array{p, q},
                 exchangeHalves(builder, matrices[0], matrices[1]))) {
    row.second.call->replaceAllUsesWith(sums);
    llvm::RecursivelyDeleteTriviallyDeadInstructions(row.second.call);
  }
}

static void useMatrixInstructions(llvm::Loop &loop) {
  llvm::BasicBlock *body = loop.getHeader(), *exit = loop.getExitBlock();
  if (loop.getNumBlocks() != 1 || !loop.getLoopPreheader() || !exit ||
      !exit->getSinglePredecessor())
    return;
  using Columns = std::tuple<llvm::Value *, llvm::Value *, llvm::Intrinsic::ID>;
  llvm::MapVector<Columns, llvm::SmallVector<RowOfSums, 0>> tile;
  for (llvm::PHINode &phi : body->phis())
    if (std::optional<RowOfSums> row = RowOfSums::match(phi))
      tile[{row->first.columns, row->second.columns, row->first.forMatrices}]
          .push_back(*row);

  // With one pair of rows, the shuffles cost all that is saved. If some columns
  // stayed as they are, each word would be needed in two forms.
  constexpr size_t kFewestRows = 4;
  size_t dots = 0;
  for (const auto &[columns, rows] : tile)
    dots += rows.size() < kFewestRows ? 0 : 2 * rows.size();
  if (dots == 0 || dots != llvm::count_if(*body, multipliesIntegers))
    return;

  llvm::FoldSingleEntryPHINodes(exit);
  for (const auto &[columns, rows] : tile)
    for (size_t row = 0; row + 1 < rows.size(); row += 2)
      multiplyAsMatrices(loop, rows[row], rows[row + 1]);
}

/// LLVM would load and broadcast the word with `ld1r`, which takes a turn in a
/// vector unit. Behind a fence it is a plain load, and the dot product names
/// its lane.
static llvm::Value *broadcastByElement(llvm::LoadInst *word,
                                       llvm::Type *bytes) {
  // LLVM would also load a row's next word with it, and run out of registers.
  word->setVolatile(true);
  llvm::IRBuilder<> builder(word->getNextNode());
  auto *words = llvm::FixedVectorType::get(word->getType(), 4);
  auto *floats = llvm::FixedVectorType::get(builder.getFloatTy(), 4);
  llvm::Value *vector = builder.CreateInsertElement(words, word, uint64_t{0});
  vector = builder.CreateArithmeticFence(builder.CreateBitCast(vector, floats),
                                         floats);
  vector = builder.CreateShuffleVector(builder.CreateBitCast(vector, words),
                                       {0, 0, 0, 0});
  return builder.CreateBitCast(vector, bytes);
}

llvm::PreservedAnalyses
ingle::SelectArmDotProductsPass::run(llvm::Function &function,
                                     llvm::FunctionAnalysisManager &analyses) {
  if (llvm::none_of(llvm::instructions(function), multipliesIntegers))
    return llvm::PreservedAnalyses::all();
  // The generic core runs in order. A schedule for it starts so many loads and
  // products early that a tile's sums no longer fit in registers.
  function.addFnAttr("tune-cpu", "neoverse-v2");

  if (function.getFnAttribute("target-features")
          .getValueAsString()
          .contains("+i8mm"))
    for (llvm::Loop *loop :
         analyses.getResult<llvm::LoopAnalysis>(function).getLoopsInPreorder())
      useMatrixInstructions(*loop);

  llvm::DenseMap<llvm::Value *, llvm::Value *> broadcasts;
  for (llvm::Instruction &instruction : llvm::instructions(function)) {
    std::optional<ArmDot> dot = ArmDot::match(&instruction);
    if (!dot || !llvm::isa<llvm::LoadInst>(dot->word))
      continue;
    llvm::Value *&broadcast = broadcasts[dot->word];
    if (!broadcast)
      broadcast = broadcastByElement(llvm::cast<llvm::LoadInst>(dot->word),
                                     dot->columns->getType());
    // The lane is named in the last operand, unless the signs fix the order.
    bool isFirst = dot->forMatrices == llvm::Intrinsic::aarch64_neon_usmmla;
    dot->call->setArgOperand(isFirst ? 1 : 2, broadcast);
    dot->call->setArgOperand(isFirst ? 2 : 1, dot->columns);
  }
  return llvm::PreservedAnalyses::none();
}
