//===- Losses.cpp - Loss functions ----------------------------------------===//

#include "Call.h"
#include "Families.h"
#include "Functions.h"
#include "Indexing.h"

#include <numbers>

namespace ingle::lowering {

/// PyTorch's numbers for `reduction`.
static constexpr int64_t kEachLoss = 0, kMeanLoss = 1, kSumOfLosses = 2;

static FailureOr<Tensor> reduceLosses(Lowering &te, FailureOr<Tensor> losses,
                                      int64_t reduction) {
  if (reduction < kEachLoss || reduction > kSumOfLosses)
    return te.refuse() << "unknown reduction " << reduction;
  if (reduction == kEachLoss)
    return losses;
  return call(te, reduction == kMeanLoss ? "aten.mean" : "aten.sum",
              {losses, kNone});
}

/// A loss whose terms are a formula of the operands' elements, as floats.
static FailureOr<Tensor>
mapLosses(Lowering &te, ArrayRef<Operand> operands, int64_t reduction,
          function_ref<Scalar(ArrayRef<Scalar>)> formula) {
  return reduceLosses(
      te, te.map(operands, promoteToFloat(promote(operands)), formula),
      reduction);
}

static Operand orOne(optional<Tensor> weight) {
  return weight ? Operand(*weight) : Number(1);
}

//===----------------------------------------------------------------------===//
// Element by element
//===----------------------------------------------------------------------===//

static FailureOr<Tensor> smoothL1Loss(Lowering &te, Tensor self, Tensor target,
                                      int64_t reduction, double beta) {
  return mapLosses(te, {self, target}, reduction, [&](ArrayRef<Scalar> x) {
    Scalar error = abs(x[0] - x[1]);
    return select(error < beta, 0.5 * error * error / beta, error - 0.5 * beta);
  });
}

/// The same, for a loss that has its input's dtype even if the target's is
/// wider.
static FailureOr<Tensor>
mapLossesLikeInput(Lowering &te, Tensor self, Tensor target, int64_t reduction,
                   function_ref<Scalar(ArrayRef<Scalar>)> formula) {
  return call(te, "prims.convert_element_type",
              {mapLosses(te, {self, target}, reduction, formula), self.dtype});
}

static FailureOr<Tensor> huberLoss(Lowering &te, FloatTensor self,
                                   Tensor target, int64_t reduction,
                                   double delta) {
  if (!(delta > 0))
    return te.refuse() << "delta must be positive, but is "
                       << show(Number(delta));
  return mapLossesLikeInput(te, self, target, reduction,
                            [&](ArrayRef<Scalar> x) {
                              Scalar error = abs(x[0] - x[1]);
                              return select(error < delta, 0.5 * error * error,
                                            delta * (error - 0.5 * delta));
                            });
}

static FailureOr<Tensor> softMarginLoss(Lowering &te, FloatTensor self,
                                        Tensor target, int64_t reduction) {
  return mapLossesLikeInput(
      te, self, target, reduction,
      [](ArrayRef<Scalar> x) { return log1p(exp(-x[0] * x[1])); });
}

static FailureOr<Tensor> divergence(Lowering &te, Tensor self, Tensor target,
                                    int64_t reduction, bool isLog) {
  return mapLosses(te, {self, target}, reduction, [&](ArrayRef<Scalar> x) {
    return isLog ? exp(x[1]) * (x[1] - x[0])
                 : timesLog(x[1], x[1]) - x[1] * x[0];
  });
}

static FailureOr<Tensor> poissonLoss(Lowering &te, Tensor self, Tensor target,
                                     bool isLog, bool addsStirling,
                                     double epsilon, int64_t reduction) {
  return mapLosses(te, {self, target}, reduction, [&](ArrayRef<Scalar> x) {
    Scalar count = x[1];
    Scalar loss =
        isLog ? exp(x[0]) - count * x[0] : x[0] - count * log(x[0] + epsilon);
    if (!addsStirling)
      return loss;
    return loss + select(count <= 1, 0,
                         count * log(count) - count +
                             0.5 * log(2 * std::numbers::pi * count));
  });
}

static FailureOr<Tensor> binaryEntropyOfLogits(Lowering &te, Tensor self,
                                               Tensor target,
                                               optional<Tensor> weight,
                                               optional<Tensor> ofPositives,
                                               int64_t reduction) {
  return reduceLosses(te,
                      te.map({self, target, orOne(weight), orOne(ofPositives)},
                             promoteToFloat(target.dtype),
                             [&](ArrayRef<Scalar> x) {
                               Scalar likelihood = logSigmoid(x[0]);
                               if (ofPositives)
                                 likelihood =
                                     likelihood * ((x[3] - 1) * x[1] + 1);
                               return ((1 - x[1]) * x[0] - likelihood) * x[2];
                             }),
                      reduction);
}

static FailureOr<Tensor> binaryEntropy(Lowering &te, FloatTensor self,
                                       Tensor target, optional<Tensor> weight,
                                       int64_t reduction) {
  constexpr double kLeastLog = -100;
  if (failed(te.requireType("target", target, self.extents(), self.dtype)))
    return failure();
  for (auto [role, values] :
       {std::pair<StringRef, Tensor>("input", self), {"target", target}})
    checkEach(
        te, values, [](Scalar x) { return (x >= 0) & (x <= 1); },
        ("all elements of binary_cross_entropy's " + role +
         " must be between 0 and 1")
            .str());
  return reduceLosses(te,
                      te.map({self, target, orOne(weight)}, self.dtype,
                             [&](ArrayRef<Scalar> x) {
                               return ((x[1] - 1) *
                                           maximum(log1p(-x[0]), kLeastLog) -
                                       x[1] * maximum(log(x[0]), kLeastLog)) *
                                      x[2];
                             }),
                      reduction);
}

static FailureOr<Tensor> rankingLoss(Lowering &te, Tensor a, Tensor b,
                                     Tensor target, double margin,
                                     int64_t reduction) {
  return mapLosses(te, {a, b, target}, reduction, [&](ArrayRef<Scalar> x) {
    return relu(margin - x[2] * (x[0] - x[1]));
  });
}

static FailureOr<Tensor> hingeLoss(Lowering &te, FloatTensor self,
                                   Tensor target, double margin,
                                   int64_t reduction) {
  return mapLosses(te, {self, te.convert(target, self.dtype)}, reduction,
                   [&](ArrayRef<Scalar> x) {
                     return select(x[1] != 1, relu(margin - x[0]), 0) +
                            select(x[1] != -1, x[0], 0);
                   });
}

//===----------------------------------------------------------------------===//
// Of vectors
//===----------------------------------------------------------------------===//

static FailureOr<Tensor> cosineLoss(Lowering &te, Tensor a, Tensor b,
                                    Tensor target, double margin,
                                    int64_t reduction) {
  constexpr double kEpsilon = 1e-12;
  int64_t rank = target.rank() + 1;
  if (failed(requireRank(te, target, 0, 1)) ||
      failed(requireRank(te, a, rank, rank)) ||
      failed(requireRank(te, b, rank, rank)))
    return failure();
  Tensors sums;
  for (auto [u, v] : {std::pair(a, b), {a, a}, {b, b}}) {
    FailureOr<Tensor> sum = call(te, "aten.linalg_vecdot", {u, v, -1});
    if (failed(sum))
      return failure();
    sums.push_back(*sum);
  }
  Tensor labels = te.convert(target, promoteToFloat(sums[0].dtype));
  return mapLosses(
      te, {sums[0], sums[1], sums[2], labels}, reduction,
      [&](ArrayRef<Scalar> x) {
        Scalar cosine = x[0] / sqrt((x[1] + kEpsilon) * (x[2] + kEpsilon));
        return select(x[3] == 1, 1 - cosine,
                      select(x[3] == -1, relu(cosine - margin), 0));
      });
}

static FailureOr<Tensor> tripletLoss(Lowering &te, Tensor anchor,
                                     Tensor positive, Tensor negative,
                                     double margin, double order,
                                     double epsilon, bool swaps,
                                     int64_t reduction) {
  auto measure = [&](Tensor a, Tensor b) {
    return call(te, "aten.pairwise_distance", {a, b, order, epsilon, false});
  };
  FailureOr<Tensor> near = measure(anchor, positive);
  FailureOr<Tensor> far = failed(near) ? near : measure(anchor, negative);
  if (swaps && succeeded(far))
    far = call(te, "aten.minimum", {far, measure(positive, negative)});
  if (failed(far))
    return failure();
  return mapLosses(te, {*near, *far}, reduction, [&](ArrayRef<Scalar> x) {
    return relu(margin + x[0] - x[1]);
  });
}

//===----------------------------------------------------------------------===//
// Of classes
//===----------------------------------------------------------------------===//

namespace {
/// Logarithms of probabilities, with the classes along an axis.
struct ClassScores {
  static FailureOr<ClassScores> get(Lowering &te, Tensor scores,
                                    optional<Tensor> weights);

  Size count() const { return scores.extent(axis); }
  /// For each sample, minus the weighted sum of `share` of each score.
  Tensor sumLosses(Lowering &te, Body share) const {
    return Reduction(scores, Axes::only(axis)).sum(te, [&](const Indices &i) {
      return -scores[i] * share(i) * weights[{i[axis]}];
    });
  }

  Tensor scores, weights;
  int64_t axis;
};
} // namespace

FailureOr<ClassScores> ClassScores::get(Lowering &te, Tensor scores,
                                        optional<Tensor> weights) {
  if (failed(requireRank(te, scores, 1)))
    return failure();
  int64_t axis = scores.rank() == 1 ? 0 : 1;
  Sizes classes = {scores.extent(axis)};
  if (failed(te.requireType("weight", weights, classes, scores.dtype)))
    return failure();
  return ClassScores{
      scores, weights ? *weights : te.fill(classes, 1, scores.dtype), axis};
}

/// The loss for a class of each sample, and the total weight of those classes.
static FailureOr<Tensors> labelLoss(Lowering &te, Tensor scores, Tensor target,
                                    optional<Tensor> weights, int64_t reduction,
                                    int64_t ignored, double smoothing) {
  FailureOr<ClassScores> classes = ClassScores::get(te, scores, weights);
  if (failed(classes))
    return failure();
  Sizes samples = Axes::only(classes->axis).drop(scores.extents());
  if (target.dtype == DType::UInt8)
    target = te.convert(target, DType::Int64);
  if (samples.empty() && target.shape() == Shape{1})
    target = te.reshape(target, samples);
  if (failed(te.requireType("target", target, samples, DType::Int64)))
    return failure();
  Tensor labels = te.map(
      target, [&](Scalar label) { return select(label == ignored, 0, label); });
  FailureOr<Tensor> picked =
      call(te, "aten.gather",
           {scores, classes->axis, te.unsqueeze(labels, classes->axis), false});
  FailureOr<Tensor> own =
      failed(picked) ? picked
                     : call(te, "aten.take", {classes->weights, labels});
  if (failed(own))
    return failure();
  optional<Tensor> spread;
  if (smoothing > 0)
    spread = classes->sumLosses(te, [&](const Indices &) {
      return smoothing / te.size(classes->count()).to(scores.dtype);
    });
  Tensors terms = te.compute(samples, 2, [&](const Indices &i) -> Scalars {
    Scalar counts = target[i] != ignored, weight = (*own)[i];
    Scalar loss = -(*picked)[i.inserting(classes->axis, 0)] * weight;
    if (spread)
      loss = loss * (1 - smoothing) + (*spread)[i];
    return {select(counts, loss, 0), select(counts, weight, 0)};
  });
  // Eager does not add up the weights of a batch that it does not reduce.
  FailureOr<Tensor> total = reduction == kEachLoss && !samples.empty()
                                ? te.fill(Shape(), 0, scores.dtype)
                                : call(te, "aten.sum", {terms[1], kNone});
  FailureOr<Tensor> loss = reduceLosses(
      te, terms[0], reduction == kMeanLoss ? kSumOfLosses : reduction);
  if (reduction == kMeanLoss)
    loss = call(te, "aten.div.Tensor", {loss, total});
  if (failed(loss) || failed(total))
    return failure();
  return Tensors{*loss, *total};
}

static FailureOr<Tensor> crossEntropy(Lowering &te, FloatTensor self,
                                      Tensor target, optional<Tensor> weights,
                                      int64_t reduction, int64_t ignored,
                                      double smoothing) {
  FailureOr<Tensor> scores =
      call(te, "aten.log_softmax.int", {self, self.rank() > 1 ? 1 : 0, kNone});
  if (failed(scores))
    return failure();
  if (!isFloat(target.dtype))
    return getFirst(
        labelLoss(te, *scores, target, weights, reduction, ignored, smoothing));
  FailureOr<ClassScores> classes = ClassScores::get(te, *scores, weights);
  if (failed(classes) ||
      failed(te.requireType("target", target, self.extents(), self.dtype)))
    return failure();
  Tensor losses = classes->sumLosses(te, [&](const Indices &i) {
    if (smoothing <= 0)
      return target[i];
    return target[i] * (1 - smoothing) +
           smoothing / te.size(classes->count()).to(self.dtype);
  });
  return reduceLosses(te, losses, reduction);
}

/// A matrix with a row for each sample, and a column for each class.
static Tensor toSampleRows(Lowering &te, Tensor x) {
  return te.reshape(
      x, {x.rank() == 2 ? x.extent(0) : 1, x.rank() == 0 ? 1 : x.extent(-1)});
}

/// As in eager, a margin that is NaN adds nothing.
static FailureOr<Tensor>
multiMarginLoss(Lowering &te, FloatTensor self, Tensor target, double power,
                double margin, optional<Tensor> weights, int64_t reduction) {
  if (power != 1 && power != 2)
    return te.refuse() << "p must be 1 or 2, not " << show(Number(power));
  if (failed(requireRank(te, self, 0, 2)) ||
      failed(requireRank(te, target, 0, 1)))
    return failure();
  FailureOr<ClassScores> classes =
      ClassScores::get(te, toSampleRows(te, self), weights);
  if (failed(classes))
    return failure();
  Tensor scores = classes->scores, labels = atLeastVector(te, target);
  if (failed(
          te.requireType("target", labels, {scores.extent(0)}, DType::Int64)) ||
      failed(checkIndices(te, labels, classes->count(), Negative::IsError)))
    return failure();
  Tensor losses =
      Reduction(scores, Axes::only(1)).mean(te, [&](const Indices &i) {
        Scalar label = labels[{i[0]}];
        Index own = clampIndex(te, label, classes->count(), Negative::IsError);
        Scalar excess = margin - scores[{i[0], own}] + scores[i];
        return select((excess > 0) & (te.position(i[1]) != label),
                      (power == 1 ? excess : excess * excess) *
                          classes->weights[{own}],
                      0);
      });
  return reduceLosses(te, te.reshape(losses, target.extents()), reduction);
}

/// Also gives which classes are targets. A negative label ends a sample's list.
static FailureOr<Tensors> multilabelMarginLoss(Lowering &te, FloatTensor self,
                                               Tensor target,
                                               int64_t reduction) {
  if (failed(requireRank(te, self, 0, 2)) ||
      failed(requireRank(te, target, 0, 2)))
    return failure();
  Tensor scores = toSampleRows(te, self), labels = toSampleRows(te, target);
  Size classes = scores.extent(1);
  if (failed(te.requireType("target", labels, scores.extents(), DType::Int64)))
    return failure();
  if (classes == 0)
    return te.refuse() << "shape " << show(self.shape()) << " has no classes";
  checkEach(
      te, labels,
      [&](Scalar label) { return (label >= -1) & (label < te.size(classes)); },
      "a label is out of range");
  FailureOr<Tensor> ends =
      call(te, "aten.cumsum",
           {te.map(labels, [](Scalar label) { return label < 0; }), 1, kNone});
  if (failed(ends))
    return failure();
  Tensor isTarget = te.compute(scores.extents(), [&](const Indices &i) {
    return te.reduce(ReduceKind::Or, {classes}, [&](const Indices &k) {
      Indices place = {i[0], k[0]};
      return ((*ends)[place] == 0) & (labels[place] == te.position(i[1]));
    });
  });
  Tensor ofClasses = te.compute(scores.extents(), [&](const Indices &i) {
    return te.sum({classes}, [&](const Indices &k) {
      Indices place = {i[0], k[0]};
      Index own = clampIndex(te, labels[place], classes, Negative::IsError);
      Scalar excess = 1 - scores[{i[0], own}] + scores[i];
      return select((excess > 0) & ((*ends)[place] == 0) & ~isTarget[i], excess,
                    0);
    });
  });
  Tensor losses =
      Reduction(scores, Axes::only(1)).mean(te, [&](const Indices &i) {
        return ofClasses[i];
      });
  return makePair(
      reduceLosses(te, self.rank() == 2 ? losses : te.reshape(losses, Shape()),
                   reduction),
      te.convert(te.reshape(isTarget, target.extents()), self.dtype));
}

void addLosses(Lowerings &table) {
  table.add("aten.mse_loss", [](Lowering &te, Tensor self, Tensor target,
                                int64_t reduction) {
    return mapLosses(te, {self, target}, reduction, [](ArrayRef<Scalar> x) {
      return (x[0] - x[1]) * (x[0] - x[1]);
    });
  });
  table.add("aten.l1_loss", [](Lowering &te, FloatTensor self, Tensor target,
                               int64_t reduction) {
    return smoothL1Loss(te, self, target, reduction, 0);
  });
  table.add("aten.smooth_l1_loss", smoothL1Loss);
  table.add("aten.huber_loss", huberLoss);
  table.add("aten.soft_margin_loss", softMarginLoss);
  table.add("aten.binary_cross_entropy", binaryEntropy);
  table.add("aten.kl_div", divergence);
  table.add("aten.poisson_nll_loss", poissonLoss);
  table.add("aten.binary_cross_entropy_with_logits", binaryEntropyOfLogits);
  table.add("aten.margin_ranking_loss", rankingLoss);
  table.add("aten.hinge_embedding_loss", hingeLoss);
  table.add("aten.cosine_embedding_loss", cosineLoss);
  table.add("aten.triplet_margin_loss", tripletLoss);
  table.add("aten.nll_loss_forward", [](Lowering &te, FloatTensor self,
                                        Tensor target, optional<Tensor> weights,
                                        int64_t reduction, int64_t ignored) {
    return labelLoss(te, self, target, weights, reduction, ignored, 0);
  });
  table.add("aten.nll_loss_nd",
            [](Lowering &te, FloatTensor self, Tensor target,
               optional<Tensor> weights, int64_t reduction, int64_t ignored) {
              return getFirst(
                  labelLoss(te, self, target, weights, reduction, ignored, 0));
            });
  table.add("aten.cross_entropy_loss", crossEntropy);
  table.add("aten.multi_margin_loss", multiMarginLoss);
  table.add("aten.multilabel_margin_loss_forward", multilabelMarginLoss);
  table.add(
      "aten.multilabel_margin_loss",
      [](Lowering &te, FloatTensor self, Tensor target, int64_t reduction) {
        return getFirst(multilabelMarginLoss(te, self, target, reduction));
      });
}

} // namespace ingle::lowering
