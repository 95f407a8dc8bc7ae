// Convolution and pooling.
#include <array>

#include "cuda/lower/product.h"
#include "ops/conv.h"

namespace runnel::cuda {
namespace {

Sliding sliding_of(const Window& window, const Call& call) {
  const Shape& image = call.operands[0].shape();
  return {resolved(window, image), spatial_shape(image), spatial_shape(call.shape)};
}

/// A function of kernels/window.cuh that each thread calls for some channels of one pixel.
Term over_windows(const Call& call, const Sliding& sliding, Terms operands, const std::string& function,
                  const std::string& more_parameters = {}) {
  const int64_t channels = call.shape.back();
  int width = width_dividing(channels);
  for (Term& operand : operands) {
    operand = call.builder.in_memory(operand);
    width = std::min(width, widest(operand));
  }
  const auto write = [=](KernelWriter& k, const Formula& self, int lanes) {
    return k.call("window", fmt::format("{}<{}{}>", function, lanes, more_parameters),
                  {"i", k.divisor(channels), sliding.write(k),
                   join(self.operands, ", ", [&](const Term& operand) { return k.reader(operand, lanes); })});
  };
  // It counts as many parts, so that what would compute it more than once stores it instead.
  return call.result(Formula{.write = write, .operands = operands, .widest = width, .parts = 8});
}

Term lower_pool(const Pool& op, const Call& call) {
  constexpr std::array kKinds = {", kMax", ", kMean", ", kMeanWithPadding", ", kSum"};
  return over_windows(call, sliding_of(op.window, call), call.operands, "pool",
                      kKinds.at(static_cast<size_t>(op.kind)));
}

Term lower_overlap_add(const OverlapAdd& op, const Call& call) {
  const Sliding sliding{op.window, spatial_shape(call.operands[0].shape()), spatial_shape(call.shape)};
  return over_windows(call, sliding, {call.operands[0]}, "overlap_add");
}

bool is_depthwise(const Node& node) {
  const int64_t groups = node.op.as<Conv>()->groups;
  return groups > 1 && node.input(1).dim(0) == groups && node.input(1).dim(-1) == 1;
}

Axes first_axis_last(int rank) {
  Axes order = identity_order(rank);
  std::ranges::rotate(order, order.begin() + 1);
  return order;
}

Term lower_conv(const Conv& op, const Call& call) {
  Builder& builder = call.builder;
  const Term& image = call.operands[0];
  Sliding sliding = sliding_of(op.window, call);
  if (is_depthwise(call.node)) {
    const Term filters = permuted(builder.without_producer(call.operands[1]), first_axis_last(call.shape.rank()));
    return over_windows(call, sliding, {image, filters}, "depthwise");
  }

  if (std::ranges::all_of(sliding.window, &WindowAxis::is_pointwise)) sliding = {};
  const DType dtype = call.builder.target().product_type();
  const int64_t channels = image.dim(-1);
  const int64_t count = call.shape.back();
  const Term pixels =
      builder.in_chunks(reshaped(image, {image.size() / channels, op.groups, channels / op.groups}), dtype);
  const Term padded = builder.in_chunks(call.operands[1], dtype);
  const Term filters =
      builder.in_chunks(reshaped(padded, {op.groups, count / op.groups, padded.size() / count}), dtype);
  return call.result(
      producer_for({permuted(pixels, {1, 0, 2}), filters, call.shape.count() / count, sliding, /*interleaves=*/true}));
}

std::optional<WeightForm> filter_form(const Node& node, int input, const Target& target) {
  if (input != 1) return std::nullopt;
  if (is_depthwise(node)) return WeightForm{DType::kFloat32, first_axis_last(node.input(1).rank())};
  return WeightForm{target.product_type(), {}, true};
}

}  // namespace

Lowerings window_lowerings() {
  return {
      {.op = Conv::kName,
       .lower = lower_with(lower_conv),
       .accepts = has_float32_result,
       .half_inputs = 0b11,
       .weight_form = filter_form},
      {.op = Pool::kName, .lower = lower_with(lower_pool), .accepts = has_float32_result, .passes_half = true},
      {.op = OverlapAdd::kName,
       .lower = lower_with(lower_overlap_add),
       .accepts = has_float32_result,
       .settings = 0b10},
  };
}

}  // namespace runnel::cuda
