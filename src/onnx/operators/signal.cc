// Fourier transforms, windows and filter banks.
#include <numbers>

#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "ops/fourier.h"

namespace runnel::onnx {
namespace {

/// Signals are [..., length, 1] if they are real, and [..., length, 2] if they are complex.
Wire as_complex(Wire x) {
  expect_rank_at_least(x, 2, "the signal");
  require(!provably_less(2, x.dim(-1)), "the last axis must have the size 1 or 2, but has {}", x.dim(-1));
  return resized(x, -1, 2);
}

Dim one_sided_size(const Dim& length) { return floor_div(length, 2) + 1; }

Wire forward_transform(Wire signal, bool one_sided) {
  const Wire spectrum = emit(Fourier{}, {signal});
  return one_sided ? slice(spectrum, -2, 0, one_sided_size(signal.dim(-2))) : spectrum;
}

/// The real signal whose spectrum starts with `half`, and goes on with its mirrored conjugates.
Wire inverse_of_one_side(Wire half, const Dim& length) {
  const Wire first = resized(half, -2, one_sided_size(length));
  const Wire rest =
      reversed(slice(first, -2, 1, length - first.dim(-2) + 1), -2) * real_list(half.graph(), {1, -1}, half.dtype());
  return slice(emit(Fourier{.inverse = true}, {concat({first, rest}, -2)}), -1, 0, 1);
}

Wire lower_dft(const Call& call) {
  const Wire given = as_complex(call.input(0));
  const int axis = checked_axis(
      call.has_input(2) ? call.constant_integer(2) : call.integer("axis", call.opset() < 20 ? 1 : -2), given.rank());
  require(axis != given.rank() - 1, "the last axis holds the real and imaginary parts");
  const Wire x = move_axis(given, axis, -2);
  const bool inverse = call.flag("inverse");
  const bool one_sided = call.flag("onesided");
  Dim length = inverse && one_sided ? (x.dim(-2) - 1) * 2 : x.dim(-2);
  if (call.has_input(1)) length = as_size(call.input(1));
  if (!inverse) return move_axis(forward_transform(resized(x, -2, length), one_sided), -2, axis);
  return move_axis(
      one_sided ? inverse_of_one_side(x, length) : emit(Fourier{.inverse = true}, {resized(x, -2, length)}), -2, axis);
}

Wire lower_stft(const Call& call) {
  Graph& graph = call.graph();
  const Wire signal = call.input(0).rank() == 2 ? unsqueeze(call.input(0), {2}) : call.input(0);
  expect_rank(signal, 3, "the signal");
  const Wire window = call.optional_input(2);
  Dim length = window ? product(window.shape()) : signal.dim(1);
  if (call.has_input(3)) length = as_size(call.input(3));
  const Wire step = as_int64(as_scalar(call.input(1)));
  const Wire starts = emit(Iota{}, {maximum(graph.size(signal.dim(1) - length) + step, 0) / step}) * step;
  Wire frames = gather(signal, unsqueeze(starts, {1}) + iota(graph, length), 1);
  if (window) frames = frames * reshape(window, {length, 1});
  return forward_transform(as_complex(frames), call.flag("onesided", true));
}

/// The sum of `weights[k] * cos(k * angle)`, where the angle goes once around.
Wire cosine_window(const Call& call, const std::vector<double>& weights) {
  const Dim size = as_size(call.input(0));
  const Wire steps = cast(iota(call.graph(), size), DType::kFloat64);
  const Wire angle =
      steps * (2 * std::numbers::pi) / size_like(steps, call.flag("periodic", true) ? size : max(size - 1, 1));
  Wire window = scalar_like(angle, weights[0]);
  for (size_t k = 1; k < weights.size(); ++k) window = window + cos(angle * static_cast<double>(k)) * weights[k];
  return cast(window, call.dtype("output_datatype", DType::kFloat32));
}

Wire lower_hamming_window(const Call& call) {
  if (call.opset() < 29) return cosine_window(call, {25.0 / 46, -21.0 / 46});
  return cosine_window(call, {call.real("alpha", 0.54F), -call.real("beta", 0.46F)});
}

Wire lower_mel_weight_matrix(const Call& call) {
  constexpr double kBreakFrequency = 700;
  Graph& graph = call.graph();
  const auto real = [&](int input) { return cast(as_scalar(call.input(input)), DType::kFloat64); };
  const auto mel = [&](int input) { return log(real(input) / kBreakFrequency + 1); };  // But for a factor.
  const Dim bands = as_size(call.input(0));
  const Wire marks = cast(iota(graph, bands + 2), DType::kFloat64);
  const Wire hertz = (exp(marks * ((mel(4) - mel(3)) / size_like(marks, bands + 2)) + mel(3)) - 1) * kBreakFrequency;
  const Wire edges = floor((real(1) + 1) * hertz / real(2));
  const Wire low = slice(edges, 0, 0, bands);
  const Wire centre = slice(edges, 0, 1, bands + 1);
  const Wire high = slice(edges, 0, 2, bands + 2);
  const Wire bins = cast(along(iota(graph, one_sided_size(as_size(call.input(1)))), 0, 2), DType::kFloat64);
  // Each band is a triangle, and a side of no width is a step.
  const auto side = [](Wire distance, Wire width) { return 1 - distance / maximum(width, 1); };
  const Wire weights = maximum(minimum(side(centre - bins, centre - low), side(bins - centre, high - centre)), 0);
  return cast(weights, call.dtype("output_datatype", DType::kFloat32));
}

}  // namespace

OperatorTable signal_operators() {
  return {
      {"BlackmanWindow", [](const Call& call) { return cosine_window(call, {0.42, -0.5, 0.08}); }},
      {"DFT", lower_dft},
      {"HammingWindow", lower_hamming_window},
      {"HannWindow", [](const Call& call) { return cosine_window(call, {0.5, -0.5}); }},
      {"MelWeightMatrix", lower_mel_weight_matrix},
      {"STFT", in_float32(lower_stft)},
  };
}

}  // namespace runnel::onnx
