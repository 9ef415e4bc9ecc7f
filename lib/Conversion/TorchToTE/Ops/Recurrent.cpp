//===- Recurrent.cpp - RNNs, GRUs and LSTMs, and their cells --------------===//
//
// A layer is one loop over time. What its steps take from the input is one
// large product before the loop. A packed sequence is padded first, and each
// sequence keeps its state through the steps that it lacks.
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "Functions.h"
#include "Products.h"
#include "Sequences.h"

namespace ingle::lowering {

namespace {

/// A step's two linear layers, each with the gates side by side.
struct Gates {
  Scalar ofInput(const Indices &i, int64_t gate) const {
    return input[{i[0], i[1] + width * gate}];
  }
  Scalar ofHidden(const Indices &i, int64_t gate) const {
    return hidden[{i[0], i[1] + width * gate}];
  }
  Scalar sum(const Indices &i, int64_t gate) const {
    return ofHidden(i, gate) + ofInput(i, gate);
  }

  Tensor input, hidden;
  Size width;
};

/// A kind of cell. Its state is the hidden one, and for an LSTM the cell's own.
struct Cell {
  int64_t gates;
  size_t states;
  Tensors (*step)(Lowering &, const Gates &, const Tensors &);
};

/// The parameters of a cell, or of one direction of a layer.
struct CellWeights {
  LogicalResult require(Lowering &te, const Cell &cell, Tensor x,
                        const Tensors &state) const;
  /// `fromInput` has been through the input's linear layer.
  FailureOr<Tensors> step(Lowering &te, const Cell &cell, Tensor fromInput,
                          const Tensors &state) const;

  Tensor input, hidden;
  optional<Tensor> inputBias, hiddenBias, projection;
};

/// The arguments that a stack of layers takes for any kind of input.
struct LayerStack {
  /// `x` has its steps first. Gives the output, and then the last state.
  FailureOr<Tensors> run(Lowering &te, Tensor x,
                         const optional<Packing> &packing) const;
  LogicalResult require(Lowering &te, Tensor input, int64_t rank) const;
  int64_t countRuns() const { return countElements({layers, directions}); }
  /// The number of parameters in each direction of each layer.
  int64_t countEach() const {
    return std::ssize(parameters) / std::max<int64_t>(countRuns(), 1);
  }
  bool projects() const {
    return cell.states == 2 && countEach() == (hasBiases ? 5 : 3);
  }

  Cell cell;
  ArrayRef<Tensor> initial, parameters;
  bool hasBiases;
  int64_t layers, directions;
  bool dropsOut;
};

} // namespace

//===----------------------------------------------------------------------===//
// Cells
//===----------------------------------------------------------------------===//

static Tensors tanhStep(Lowering &te, const Gates &gates,
                        const Tensors &state) {
  return {te.compute(state[0].extents(),
                     [&](const Indices &i) { return tanh(gates.sum(i, 0)); })};
}

static Tensors reluStep(Lowering &te, const Gates &gates,
                        const Tensors &state) {
  return {te.compute(state[0].extents(),
                     [&](const Indices &i) { return relu(gates.sum(i, 0)); })};
}

static Tensors gruStep(Lowering &te, const Gates &gates, const Tensors &state) {
  return {te.compute(state[0].extents(), [&](const Indices &i) {
    Scalar reset = sigmoid(gates.sum(i, 0)), keep = sigmoid(gates.sum(i, 1));
    Scalar fresh = tanh(gates.ofInput(i, 2) + gates.ofHidden(i, 2) * reset);
    return (state[0][i] - fresh) * keep + fresh;
  })};
}

static Tensors lstmStep(Lowering &te, const Gates &gates,
                        const Tensors &state) {
  return te.compute(state[1].extents(), 2, [&](const Indices &i) -> Scalars {
    Scalar kept = sigmoid(gates.sum(i, 1)) * state[1][i];
    Scalar admit = sigmoid(gates.sum(i, 0));
    Scalar c = kept + admit * tanh(gates.sum(i, 2));
    return {sigmoid(gates.sum(i, 3)) * tanh(c), c};
  });
}

static constexpr Cell kTanhCell = {1, 1, tanhStep},
                      kReluCell = {1, 1, reluStep}, kGruCell = {3, 1, gruStep},
                      kLstmCell = {4, 2, lstmStep};

LogicalResult CellWeights::require(Lowering &te, const Cell &cell, Tensor x,
                                   const Tensors &state) const {
  Size batch = x.extent(-2), width = state.back().extent(1);
  Size given = projection ? state[0].extent(1) : width;
  Size all = width * cell.gates;
  auto fails = [&](StringRef role, optional<Tensor> part,
                   const Extents &shape) {
    return failed(te.requireType(role, part, shape, x.dtype));
  };
  return failure(fails("state", state[0], {batch, given}) ||
                 fails("state", state.back(), {batch, width}) ||
                 fails("input weight", input, {all, x.extent(-1)}) ||
                 fails("hidden weight", hidden, {all, given}) ||
                 fails("projection", projection, {given, width}));
}

FailureOr<Tensors> CellWeights::step(Lowering &te, const Cell &cell,
                                     Tensor fromInput,
                                     const Tensors &state) const {
  FailureOr<Tensor> fromHidden = linear(te, state[0], hidden, hiddenBias);
  if (failed(fromHidden))
    return failure();
  Tensors next =
      cell.step(te, {fromInput, *fromHidden, state.back().extent(1)}, state);
  if (projection)
    next[0] = *linear(te, next[0], *projection, std::nullopt);
  return next;
}

/// An LSTM takes a list of its two states, and gives both.
template <typename State>
static auto oneStep(Cell cell) {
  return
      [=](Lowering &te, FloatTensor x, const State &given, Tensor inputWeight,
          Tensor hiddenWeight, optional<Tensor> inputBias,
          optional<Tensor> hiddenBias) -> FailureOr<State> {
        Tensors state(ArrayRef<Tensor>{given});
        if (state.size() != cell.states || x.rank() != 2 ||
            llvm::any_of(state, [](Tensor part) { return part.rank() != 2; }))
          return te.refuse()
                 << "it needs an input and a whole state, each of 2 dimensions";
        CellWeights weights{
            inputWeight, hiddenWeight, inputBias, hiddenBias, {}};
        if (failed(weights.require(te, cell, x, state)))
          return failure();
        FailureOr<Tensor> fromInput = linear(te, x, inputWeight, inputBias);
        if (failed(fromInput))
          return failure();
        FailureOr<Tensors> next = weights.step(te, cell, *fromInput, state);
        if constexpr (std::is_same_v<State, Tensors>)
          return next;
        else
          return failed(next) ? FailureOr<Tensor>() : next->front();
      };
}

//===----------------------------------------------------------------------===//
// Layers
//===----------------------------------------------------------------------===//

static Tensor swapTimeAndBatch(Lowering &te, Tensor x) {
  return te.compute({x.extent(1), x.extent(0), x.extent(2)},
                    [&](const Indices &i) { return x[{i[1], i[0], i[2]}]; });
}

/// Slice `index` along the first axis, which takes the extent `batch` next.
static Tensor takeSlice(Lowering &te, Tensor x, const Index &index,
                        const Size &batch) {
  return te.compute({batch, x.extent(2)},
                    [&](const Indices &i) { return x[i.inserting(0, index)]; });
}

/// Runs one direction of a layer, which writes its half of `output` if there
/// are two. Gives the last state, and then the output.
static FailureOr<Tensors> runDirection(Lowering &te, const Cell &cell,
                                       const CellWeights &weights, Tensor x,
                                       Tensors state, Tensor output,
                                       bool isReversed,
                                       const optional<Packing> &packing) {
  if (failed(weights.require(te, cell, x, state)))
    return failure();
  FailureOr<Tensor> fromInput = linear(te, x, weights.input, weights.inputBias);
  if (failed(fromInput))
    return failure();
  Size length = x.extent(0), offset = state[0].extent(1) * isReversed;
  bool isValid = true;
  state.push_back(output);
  Tensors last = te.loop(length, state, [&](const Index &step, Tensors now) {
    Index time = isReversed ? Index(length - 1) - step : step;
    Tensor written = now.pop_back_val();
    FailureOr<Tensors> next = weights.step(
        te, cell, takeSlice(te, *fromInput, time, x.extent(1)), now);
    isValid = succeeded(next);
    if (isValid && packing)
      for (auto [fresh, old] : llvm::zip_equal(*next, now))
        fresh = te.compute(old.extents(), [&](const Indices &i) {
          return select(packing->has(time, i[0]), fresh[i], old[i]);
        });
    now = next.value_or(now);
    now.push_back(te.scatter(written, now[0].extents(), [&](const Indices &i) {
      return Put{{time, i[0], i[1] + offset}, now[0][i]};
    }));
    return now;
  });
  return isValid ? last : FailureOr<Tensors>();
}

LogicalResult LayerStack::require(Lowering &te, Tensor input,
                                  int64_t rank) const {
  if (dropsOut)
    return te.refuse("call .eval() on the module")
           << "dropout draws random numbers";
  if (layers < 1 || input.rank() != rank || initial.size() != cell.states ||
      countEach() != 2 + 2 * hasBiases + projects() ||
      countEach() * countRuns() != std::ssize(parameters) ||
      llvm::any_of(
          initial,
          [&](Tensor part) {
            return part.rank() != 3 || !te.unify(part.extent(0), countRuns());
          }))
    return te.refuse() << "it needs an input of " << rank
                       << " dimensions, and a state and weights for each "
                          "layer and direction";
  return success();
}

FailureOr<Tensors> LayerStack::run(Lowering &te, Tensor x,
                                   const optional<Packing> &packing) const {
  Size length = x.extent(0), batch = x.extent(1);
  int64_t runs = countRuns(), each = countEach();
  Tensors finals = llvm::map_to_vector<2>(initial, [&](Tensor part) {
    return te.fill({runs, batch, part.extent(2)}, 0, part.dtype);
  });
  Tensor output;
  for (int64_t run = 0; run < runs; ++run) {
    if (run % directions == 0) {
      x = run == 0 ? x : output;
      output = te.fill({length, batch, initial[0].extent(2) * directions}, 0,
                       x.dtype);
    }
    ArrayRef<Tensor> own = parameters.slice(run * each, each);
    auto ifThere = [&](bool isThere, size_t place) {
      return isThere ? optional(own[place]) : std::nullopt;
    };
    CellWeights weights{own[0], own[1], ifThere(hasBiases, 2),
                        ifThere(hasBiases, 3), ifThere(projects(), each - 1)};
    Tensors state = llvm::map_to_vector<2>(
        initial, [&](Tensor part) { return takeSlice(te, part, run, batch); });
    FailureOr<Tensors> last = runDirection(te, cell, weights, x, state, output,
                                           run % directions == 1, packing);
    if (failed(last))
      return failure();
    output = last->pop_back_val();
    for (auto [all, part] : llvm::zip_equal(finals, *last))
      all = te.scatter(all, part.extents(), [&](const Indices &i) {
        return Put{i.inserting(0, run), part[i]};
      });
  }
  finals.insert(finals.begin(), output);
  return finals;
}

static FailureOr<Tensors> runOnPadded(Lowering &te, const LayerStack &stack,
                                      Tensor input, bool isBatchFirst) {
  if (failed(stack.require(te, input, 3)))
    return failure();
  Tensor x = isBatchFirst ? swapTimeAndBatch(te, input) : input;
  if (!te.isAtMost(1, x.extent(0)) ||
      llvm::any_of(stack.initial, [&](Tensor part) {
        return !te.unify(part.extent(1), x.extent(1));
      }))
    return te.refuse() << "shape " << show(input.shape())
                       << " has no steps, or another batch than its state";
  FailureOr<Tensors> results = stack.run(te, x, std::nullopt);
  if (succeeded(results) && isBatchFirst)
    results->front() = swapTimeAndBatch(te, results->front());
  return results;
}

static FailureOr<Tensors> runOnPacked(Lowering &te, const LayerStack &stack,
                                      Tensor data, Tensor batchSizes) {
  if (failed(stack.require(te, data, 2)))
    return failure();
  FailureOr<Packing> packing = Packing::get(te, data, batchSizes);
  if (failed(packing))
    return failure();
  Size batch = stack.initial.front().extent(1);
  if (!te.unify(stack.initial.back().extent(1), batch))
    return te.refuse() << "its two states have different batches";
  te.check(batchSizes[{0}] == te.size(batch),
           "a packed sequence has a batch of {}, but its state has one of {}",
           {batchSizes[{0}], te.size(batch)});
  Tensor x = packing->pad(te, data, batchSizes.extent(0), batch,
                          te.constant(0, data.dtype));
  FailureOr<Tensors> results = stack.run(te, x, packing);
  if (failed(results))
    return failure();
  Tensor output = *packing->pack(te, results->front());
  // Later ops should know that it has as many rows as the input.
  results->front() = te.compute({data.extent(0), output.extent(1)},
                                [&](const Indices &i) { return output[i]; });
  return results;
}

/// Adds the overloads for both kinds of input. An LSTM's state is a list.
template <typename State>
static void addLayerStacks(Lowerings &table, StringRef padded, StringRef packed,
                           Cell cell) {
  table.add(padded, [=](Lowering &te, FloatTensor input, const State &state,
                        const Tensors &parameters, bool hasBiases,
                        int64_t layers, double dropout, bool isTraining,
                        bool isBidirectional, bool isBatchFirst) {
    return runOnPadded(te,
                       {cell, state, parameters, hasBiases, layers,
                        1 + isBidirectional, isTraining && dropout != 0},
                       input, isBatchFirst);
  });
  table.add(packed, [=](Lowering &te, FloatTensor data, Tensor batchSizes,
                        const State &state, const Tensors &parameters,
                        bool hasBiases, int64_t layers, double dropout,
                        bool isTraining, bool isBidirectional) {
    return runOnPacked(te,
                       {cell, state, parameters, hasBiases, layers,
                        1 + isBidirectional, isTraining && dropout != 0},
                       data, batchSizes);
  });
}

void addRecurrent(Lowerings &table) {
  table.add("aten.rnn_tanh_cell", oneStep<Tensor>(kTanhCell));
  table.add("aten.rnn_relu_cell", oneStep<Tensor>(kReluCell));
  table.add("aten.gru_cell", oneStep<Tensor>(kGruCell));
  table.add("aten.lstm_cell", oneStep<Tensors>(kLstmCell));
  addLayerStacks<Tensor>(table, "aten.rnn_tanh.input", "aten.rnn_tanh.data",
                         kTanhCell);
  addLayerStacks<Tensor>(table, "aten.rnn_relu.input", "aten.rnn_relu.data",
                         kReluCell);
  addLayerStacks<Tensor>(table, "aten.gru.input", "aten.gru.data", kGruCell);
  addLayerStacks<Tensors>(table, "aten.lstm.input", "aten.lstm.data",
                          kLstmCell);
}

} // namespace ingle::lowering
