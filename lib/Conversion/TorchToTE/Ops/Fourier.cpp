//===- Fourier.cpp - Fourier transforms and spectrograms ------------------===//

#include "Complex.h"
#include "Families.h"
#include "FourierStages.h"

#include "llvm/ADT/StringSwitch.h"

#include <cmath>

namespace ingle::lowering {

namespace {
/// Whether, along the last axis of a transform, one side has only the first
/// half of a spectrum that mirrors itself. The other side is then real.
enum class Halved : uint8_t { Neither, Result, Input };

/// What results are divided by, with PyTorch's numbers.
enum class Divisor : uint8_t { One, RootOfLength, Length };

struct FourierKind {
  Halved halved;
  bool isInverse;
};
} // namespace

static FailureOr<Signal> toSignal(Lowering &te, const TorchValue &value) {
  if (const auto *tensor = std::get_if<ComplexTensor>(&value))
    return Signal{tensor->real, tensor->imag};
  const auto *tensor = std::get_if<Tensor>(&value);
  if (!tensor)
    return te.refuse() << "expected a tensor in argument 1";
  DType dtype = promoteToFloat(tensor->dtype);
  if (failed(requirePartDType(te, dtype)))
    return failure();
  return Signal{te.convert(*tensor, dtype)};
}

/// Each frequency but the first and the middle one stands for its mirror image
/// too. Those two must be real, so their imaginary parts are ignored.
static Signal weighHalfSpectrum(Lowering &te, const Signal &x, int64_t axis,
                                int64_t length) {
  Sizes shape = x.real.extents();
  shape[axis] = length / 2 + 1;
  auto weigh = [&](Tensor part, bool isImaginary) {
    return te.compute(shape, [&](const Indices &i) {
      Scalar k = te.position(i[axis]), value = part.loadOr(i, 0);
      return select((k == 0) | (k + k == length),
                    isImaginary ? te.constant(0, part.dtype) : value,
                    value + value);
    });
  };
  return {weigh(x.real, false),
          x.imag ? optional(weigh(*x.imag, true)) : std::nullopt};
}

static FailureOr<int64_t> requireLength(Lowering &te, const Size &length) {
  optional<int64_t> known = length.getConstant();
  if (!known)
    return te.refuse("give the transform a fixed length, as with n=, to which "
                     "it pads or cuts the signal")
           << "the length of a transform must be known at compile time";
  if (*known < 1 || *known > kMaxTransformLength)
    return te.refuse() << "the length of a transform must be from 1 to 2^24, "
                          "not "
                       << *known;
  return *known;
}

/// A length of -1 is that of the axis, or the even one that it is a half of.
static FailureOr<TorchValue> transformAxes(Lowering &te, const TorchValue &self,
                                           FourierKind kind, const Shape &dims,
                                           const Sizes &given,
                                           Divisor divisor) {
  FailureOr<Signal> x = toSignal(te, self);
  if (failed(x))
    return failure();
  if (kind.halved == Halved::Result && x->imag)
    return te.refuse() << "it takes a real tensor, not a complex one";
  if (kind.halved != Halved::Neither && dims.empty())
    return te.refuse() << "it needs a dimension to transform";
  if (given.size() != dims.size())
    return te.refuse() << "it has " << given.size() << " lengths for "
                       << dims.size() << " dimensions";

  SmallVector<std::pair<int64_t, Transform>> steps;
  Axes seen;
  for (auto [number, dim] : llvm::enumerate(dims)) {
    FailureOr<int64_t> axis = te.wrapAxis(dim, x->real.rank());
    if (failed(axis))
      return failure();
    if (seen.contains(*axis))
      return te.refuse() << "dimension " << *axis << " is listed twice";
    seen.insert(*axis);
    Halved halved = number + 1 == dims.size() ? kind.halved : Halved::Neither;
    Size own = x->real.extent(*axis);
    FailureOr<int64_t> n =
        requireLength(te, given[number] != -1       ? given[number]
                          : halved == Halved::Input ? (own - 1) * 2
                                                    : own);
    if (failed(n))
      return failure();
    double scale = divisor == Divisor::One      ? 1
                   : divisor == Divisor::Length ? 1 / double(*n)
                                                : 1 / std::sqrt(double(*n));
    steps.push_back({*axis,
                     {*n, halved == Halved::Result ? *n / 2 + 1 : *n,
                      kind.isInverse, halved == Halved::Input, scale}});
  }
  // The halved axis is transformed while the other side is real.
  if (kind.halved != Halved::Input)
    std::reverse(steps.begin(), steps.end());
  for (auto [axis, transform] : steps) {
    if (transform.givesReal)
      x = weighHalfSpectrum(te, *x, axis, transform.length);
    x = applyTransform(te, *x, axis, transform);
  }
  if (kind.halved == Halved::Input)
    return TorchValue(x->real);
  return TorchValue(ComplexTensor{
      x->real,
      x->imag ? *x->imag : te.fill(x->real.extents(), 0, x->real.dtype)});
}

//===----------------------------------------------------------------------===//
// torch.fft
//===----------------------------------------------------------------------===//

static auto transformOfMany(FourierKind kind) {
  return [=](Lowering &te, const TorchValue &self, optional<Sizes> lengths,
             optional<Shape> dims,
             optional<StringRef> norm) -> FailureOr<TorchValue> {
    optional<Divisor> divisor =
        llvm::StringSwitch<optional<Divisor>>(norm.value_or("backward"))
            .Case("backward", kind.isInverse ? Divisor::Length : Divisor::One)
            .Case("forward", kind.isInverse ? Divisor::One : Divisor::Length)
            .Case("ortho", Divisor::RootOfLength)
            .Default(std::nullopt);
    if (!divisor)
      return te.refuse() << "unknown norm '" << *norm << "'";
    if (!dims) {
      optional<Tensor> tensor = getRealTensor(self);
      int64_t count = lengths  ? std::ssize(*lengths)
                      : tensor ? tensor->rank()
                               : 0;
      dims = llvm::to_vector_of<int64_t, 6>(llvm::seq<int64_t>(-count, 0));
    }
    return transformAxes(te, self, kind, *dims,
                         lengths.value_or(Sizes(dims->size(), -1)), *divisor);
  };
}

static auto transformOfOne(FourierKind kind) {
  return [=](Lowering &te, const TorchValue &self, optional<Size> length,
             int64_t dim, optional<StringRef> norm) -> FailureOr<TorchValue> {
    if (length && failed(requireLength(te, *length)))
      return failure();
    return transformOfMany(kind)(te, self, Sizes{length.value_or(-1)},
                                 Shape{dim}, norm);
  };
}

/// The ops that PyTorch's decompositions end in.
static FailureOr<TorchValue> transformCore(Lowering &te, const TorchValue &self,
                                           FourierKind kind, const Shape &dims,
                                           int64_t normalization,
                                           const Size &lastLength = -1) {
  if (normalization < 0 || normalization > llvm::to_underlying(Divisor::Length))
    return te.refuse() << "unknown normalization " << normalization;
  Sizes lengths(dims.size(), -1);
  if (!lengths.empty())
    lengths.back() = lastLength;
  return transformAxes(te, self, kind, dims, lengths, Divisor(normalization));
}

//===----------------------------------------------------------------------===//
// Spectrograms
//===----------------------------------------------------------------------===//

namespace {
/// How a signal is cut into frames.
struct Framing {
  int64_t length, hop;
  /// The zeros that pad the window to `length`, on both sides together.
  int64_t margins;
  TorchValue window;
};
} // namespace

static FailureOr<Framing> getFraming(Lowering &te, int64_t length,
                                     optional<int64_t> hop,
                                     optional<int64_t> windowLength,
                                     TorchValue window, DType dtype) {
  int64_t step = hop.value_or(length / 4),
          width = windowLength.value_or(length);
  if (failed(requireLength(te, length)))
    return failure();
  if (step < 1 || width < 1 || width > length)
    return te.refuse() << "hop_length is " << step << " and win_length "
                       << width
                       << ", but both must be positive, and win_length at most "
                       << length;
  if (window.isNone())
    window = te.fill({width}, 1, dtype);
  optional<Tensor> tensor = getRealTensor(window);
  if (!tensor || !te.agree(tensor->extents(), {width}))
    return te.refuse() << "the window must be a tensor of shape [" << width
                       << "]";
  int64_t margins = length - width;
  FailureOr<TorchValue> padded =
      callForValue(te, "aten.constant_pad_nd",
                   {window, Shape{margins / 2, margins - margins / 2}, 0});
  if (failed(padded))
    return failure();
  return Framing{length, std::min(step, kMaxElements), margins, *padded};
}

static FailureOr<TorchValue>
stft(Lowering &te, const TorchValue &self, int64_t length,
     optional<int64_t> hop, optional<int64_t> windowLength,
     const TorchValue &window, bool center, StringRef padMode, bool normalized,
     optional<bool> oneSided, optional<bool> givesComplex,
     optional<bool> alignsToWindow) {
  FailureOr<Signal> x = toSignal(te, self);
  if (failed(x) || failed(requireRank(te, x->real, 1, 2)))
    return failure();
  FailureOr<Framing> framing =
      getFraming(te, length, hop, windowLength, window, x->real.dtype);
  if (failed(framing))
    return failure();
  FailureOr<TorchValue> signal = self;
  if (center || alignsToWindow.value_or(false)) {
    if (!center && framing->margins % 2 != 0)
      return te.refuse("pad the signal, and leave align_to_window out")
             << "with align_to_window, n_fft - win_length must be even, not "
             << framing->margins;
    int64_t amount = (center ? length : framing->margins) / 2;
    signal = callForValue(te, "aten.unsqueeze", {self, 0});
    signal = callForValue(
        te, "aten.pad",
        {signal, Shape{amount, amount}, center ? padMode : "constant", kNone});
    signal = callForValue(te, "aten.squeeze.dim", {signal, 0});
  }
  FailureOr<TorchValue> frames =
      callForValue(te, "aten.unfold", {signal, -1, length, framing->hop});
  frames = callForValue(te, "aten.mul.Tensor", {frames, framing->window});
  if (failed(frames))
    return failure();

  bool isComplex = frames->isComplex();
  Halved halved =
      oneSided.value_or(!isComplex) ? Halved::Result : Halved::Neither;
  FailureOr<TorchValue> spectra =
      transformAxes(te, *frames, {halved, /*isInverse=*/false}, {-1}, {length},
                    normalized ? Divisor::RootOfLength : Divisor::One);
  spectra = callForValue(te, "aten.mT", {spectra});
  return givesComplex.value_or(isComplex)
             ? spectra
             : callForValue(te, "aten.view_as_real", {spectra});
}

/// Gives `count` samples from `start` on, of the sum of the frames in their
/// places. `frames` is [..., frame, sample].
static TorchValue overlapFrames(Lowering &te, const TorchValue &frames,
                                int64_t hop, int64_t start, const Size &count) {
  if (const auto *z = std::get_if<ComplexTensor>(&frames))
    return ComplexTensor{
        std::get<Tensor>(overlapFrames(te, z->real, hop, start, count)),
        std::get<Tensor>(overlapFrames(te, z->imag, hop, start, count))};
  Tensor x = std::get<Tensor>(frames);
  size_t rank = x.rank() - 2;
  Sizes shape = x.extents();
  shape.truncate(rank);
  // A row for each hop keeps the loads contiguous.
  shape.append({te.floorDiv(count + (start + hop - 1), hop), hop});
  Tensor rows = te.compute(shape, [&](const Indices &i) {
    return te.sum(
        {llvm::divideCeilSigned(x.size(-1), hop)}, [&](const Indices &j) {
          return x.loadOr(
              i.first(rank).then({i[rank] - j[0], i.back() + j[0] * hop}), 0);
        });
  });
  shape.truncate(rank);
  shape.push_back(count);
  return te.compute(shape, [&](const Indices &i) {
    Index t = i.back() + start;
    return rows.loadInBounds(i.first(rank).then({t / hop, t % hop}));
  });
}

static FailureOr<TorchValue> istft(Lowering &te, ComplexTensor self,
                                   int64_t length, optional<int64_t> hop,
                                   optional<int64_t> windowLength,
                                   const TorchValue &window, bool center,
                                   bool normalized, optional<bool> oneSided,
                                   optional<Size> samples, bool givesComplex) {
  if (failed(requireRank(te, self.real, 2, 3)))
    return failure();
  FailureOr<Framing> framing =
      getFraming(te, length, hop, windowLength, window, self.real.dtype);
  if (failed(framing))
    return failure();
  Size bins = self.real.extent(-2), frameCount = self.real.extent(-1);
  bool isHalf = oneSided.value_or(bins != length);
  int64_t wanted = isHalf ? length / 2 + 1 : length;
  if (!te.unify(bins, wanted))
    return te.refuse() << "the spectrogram must have " << wanted
                       << " frequencies, not " << show(bins);
  if (givesComplex ? isHalf : window.isComplex())
    return te.refuse() << "a complex signal needs both sides of the spectrum, "
                          "and a complex window needs return_complex=True";
  if (framing->hop > length - framing->margins || !te.isAtMost(1, frameCount) ||
      (samples && !te.isAtMost(1, *samples)))
    return te.refuse() << "it needs a frame, a positive length, and a "
                          "hop_length of at most win_length";

  FailureOr<TorchValue> frames = transformAxes(
      te, *callForValue(te, "aten.mT", {TorchValue(self)}),
      {givesComplex ? Halved::Neither : Halved::Input, /*isInverse=*/true},
      {-1}, {length}, normalized ? Divisor::RootOfLength : Divisor::Length);
  frames = callForValue(te, "aten.mul.Tensor", {frames, framing->window});
  FailureOr<TorchValue> weights =
      callForValue(te, "aten.expand",
                   {callForValue(te, "aten.square", {framing->window}),
                    Sizes{frameCount, length}, false});
  if (failed(frames) || failed(weights))
    return failure();

  // Samples beyond the frames' reach are zeros.
  int64_t start = center ? length / 2 : 0;
  Size reach = (frameCount - 1) * framing->hop + (length - start);
  Size count = samples.value_or(reach - start);
  TorchValue sums = overlapFrames(te, *frames, framing->hop, start, count);
  Tensor isBeyond = te.compute({count}, [&](const Indices &i) {
    return te.position(i[0]) >= te.size(reach);
  });
  FailureOr<TorchValue> envelope = callForValue(
      te, "aten.masked_fill.Scalar",
      {overlapFrames(te, *weights, framing->hop, start, count), isBeyond, 1});
  checkEach(
      te, *call(te, "aten.abs", {envelope}),
      [](Scalar weight) { return ~(weight < 1e-11); },
      "istft cannot recover a sample at which all the windows are zero");
  return callForValue(te, "aten.div.Tensor", {sums, envelope});
}

void addFourier(Lowerings &table) {
  for (auto [name, kind] : {std::pair<StringRef, FourierKind>(
                                "aten.fft_fft", {Halved::Neither, false}),
                            {"aten.fft_ifft", {Halved::Neither, true}},
                            {"aten.fft_rfft", {Halved::Result, false}},
                            {"aten.fft_ihfft", {Halved::Result, true}},
                            {"aten.fft_hfft", {Halved::Input, false}},
                            {"aten.fft_irfft", {Halved::Input, true}}}) {
    table.add(name, transformOfOne(kind));
    table.add({(name + "2").str(), (name + "n").str()}, transformOfMany(kind));
  }
  table.add("aten._fft_c2c", [](Lowering &te, ComplexTensor self,
                                const Shape &dims, int64_t norm, bool forward) {
    return transformCore(te, self, {Halved::Neither, !forward}, dims, norm);
  });
  table.add("aten._fft_r2c", [](Lowering &te, FloatTensor self,
                                const Shape &dims, int64_t norm,
                                bool oneSided) {
    return transformCore(te, Tensor(self),
                         {oneSided ? Halved::Result : Halved::Neither, false},
                         dims, norm);
  });
  table.add("aten._fft_c2r", [](Lowering &te, ComplexTensor self,
                                const Shape &dims, int64_t norm,
                                const Size &length) {
    return transformCore(te, self, {Halved::Input, true}, dims, norm, length);
  });

  table.add("aten.stft.center", stft);
  table.add("aten.stft",
            [](Lowering &te, const TorchValue &self, int64_t length,
               optional<int64_t> hop, optional<int64_t> windowLength,
               const TorchValue &window, bool normalized,
               optional<bool> oneSided, optional<bool> givesComplex,
               optional<bool> alignsToWindow) {
              return stft(te, self, length, hop, windowLength, window,
                          /*center=*/false, "", normalized, oneSided,
                          givesComplex, alignsToWindow);
            });
  table.add("aten.istft", istft);
}

} // namespace ingle::lowering
