// Translations of the operations on images, which are all NHWC, and of products.
#include <array>

#include "nnrt/translators.h"

namespace runnel::nnrt {
namespace {

Attributes window_of(const Translation& t) {
  Attributes attributes{{"strides", t.exactly(2, "strides", {1, 1})}};
  if (t.has("dilations")) attributes["dilations"] = t.exactly(2, "dilations");
  check(!t.has("pads") || !t.has("pad mode"), "the pads and the pad mode exclude each other");
  if (t.has("pad mode")) attributes["auto_pad"] = std::string(t.integer("pad mode") == 0 ? "SAME_UPPER" : "VALID");
  if (t.has("pads")) {
    const Integers pads = t.exactly(4, "pads");  // Top, bottom, left, right.
    attributes["pads"] = Integers{pads[0], pads[2], pads[1], pads[3]};
  }
  return attributes;
}

bool is_switched_off(const Translation& t, std::string_view role) { return t.has(role) && !t.flag(role); }

}  // namespace

Array channels_first(const Array& x) {
  check(x.rank() == 4, "{} must have four axes", x.info());
  return x.transpose({0, 3, 1, 2});
}

Array channels_last(const Array& x) { return x.transpose({0, 2, 3, 1}); }

Array convolution(const Translation& t, int64_t groups) {
  Attributes attributes = window_of(t);
  attributes["group"] = groups;
  return channels_last(op("Conv", {channels_first(t.input(0)), channels_first(t.weights()), t.bias()}, attributes));
}

Array depthwise_convolution(const Translation& t) {
  const std::optional<int64_t> channels = channels_first(t.stored_input(0)).info().shape->at(1).size;
  refuse_if(!channels, "the number of channels must be fixed");
  return convolution(t, *channels);
}

Array transposed_convolution(const Translation& t) {
  const int64_t groups = t.integer("group");
  check(groups > 0, "there cannot be {} groups", groups);
  // From [O, kH, kW, I / groups] to [I, O / groups, kH, kW].
  const Shape shape = t.stored_input(1).shape();
  const Array filters = t.weights()
                            .reshape({groups, shape[0] / groups, shape[1], shape[2], shape[3]})
                            .transpose({0, 4, 1, 2, 3})
                            .reshape({-1, shape[0] / groups, shape[1], shape[2]});
  Integers extra = t.integers("output pads", {0});
  if (extra.size() == 1) extra.push_back(extra[0]);
  Attributes attributes = window_of(t);
  attributes["group"] = groups;
  attributes["output_padding"] = extra;
  return channels_last(op("ConvTranspose", {channels_first(t.input(0)), filters, t.bias()}, attributes));
}

/// A mean leaves the padding out, as the kernels of NNRt's CPU driver do.
Array pool(const Translation& t, std::string_view name) {
  const Array x = channels_first(t.input(0));
  if (t.flag("global")) return channels_last(op("Global" + std::string(name), {x}));
  Attributes attributes = window_of(t);
  attributes["kernel_shape"] = t.exactly(2, "kernel size");
  attributes["ceil_mode"] = t.integer("round mode");
  return channels_last(op(name, {x}, attributes));
}

/// The weights are [outputs, inputs].
Array full_connection(const Translation& t) {
  check(!t.has("axis") || !is_switched_off(t, "use axis"), "an axis is given, but is not to be used");
  const Array x = t.input(0);
  const Array weights = t.weights();
  check(weights.rank() == 2, "the weights must be a matrix");
  const bool uses_axis = t.has("axis") || t.flag("use axis");
  const int64_t axis = t.integer("axis");
  const Array rows = uses_axis ? op("Flatten", {x}, {{"axis", axis}}) : reshape(x, {{-1}, sizes_of(weights, 1, 2)});
  Array y = matmul(rows, weights.transpose());
  if (t.input_count() == 3 && !is_switched_off(t, "has bias")) y = y + t.bias();
  return uses_axis && !t.fits(y, 0) ? reshape(y, {sizes_of(x, 0, axis), sizes_of(weights, 0, 1)}) : y;
}

Array matrix_product(const Translation& t) {
  const auto operand = [&](int input, std::string_view transposed) {
    Array x = t.input(input);
    if (!t.flag(transposed) || x.rank() < 2) return x;
    Integers order;
    for (int axis = 0; axis < x.rank() - 2; ++axis) order.push_back(axis);
    order.insert(order.end(), {-1, -2});
    return x.transpose(order);
  };
  return matmul(operand(0, "transpose a"), operand(1, "transpose b"));
}

/// ONNX divides alpha by the window's size, and NNRt does not.
Array local_response_norm(const Translation& t) {
  const int64_t radius = t.integer("radius");
  check(radius >= 0 && radius <= INT32_MAX, "the radius cannot be {}", radius);
  const int64_t size = 2 * radius + 1;
  const Attributes attributes{{"size", size},
                              {"alpha", t.real("alpha") * static_cast<double>(size)},
                              {"beta", t.real("beta")},
                              {"bias", t.real("bias")}};
  return channels_last(op("LRN", {channels_first(t.input(0))}, attributes));
}

Array resize_bilinear(const Translation& t) {
  constexpr std::array kMappings = {"asymmetric", "align_corners", "half_pixel"};
  refuse_if(t.flag("keep aspect"), "NNRt does not say how the aspect ratio is preserved");
  const Attributes attributes{{"mode", "linear"},
                              {"axes", Integers{2, 3}},
                              {"coordinate_transformation_mode", kMappings.at(t.integer("mapping"))},
                              {"exclude_outside", int64_t{t.flag("exclude outside")}}};
  const Integers sizes{t.integer("height"), t.integer("width")};
  return channels_last(op("Resize", {channels_first(t.input(0)), std::nullopt, std::nullopt, sizes}, attributes));
}

/// The gates lie in ONNX's order: input, output, forget, cell. Dropout does nothing in inference.
std::vector<Array> lstm(const Translation& t) {
  refuse_if(t.integer("layers") > 1 || t.integer("projection") != 0 || t.real("cell zoneout") != 0 ||
                t.real("hidden zoneout") != 0,
            "NNRt does not define an LSTM with several layers, a projection or zoneout");
  const bool is_bidirectional = t.flag("bidirectional") || t.integer("directions") == 2;
  const Operand bias = is_switched_off(t, "has bias") ? Operand() : t.input(3);
  const Attributes attributes{{"direction", is_bidirectional ? "bidirectional" : "forward"},
                              {"hidden_size", t.stored_input(2).shape().back()}};
  std::vector<Array> results =
      op_outputs("LSTM", {t.input(0), t.input(1), t.input(2), bias, std::nullopt, t.input(4), t.input(5)}, attributes);
  results[0] = op("Reshape", {results[0].transpose({0, 2, 1, 3}), {0, 0, -1}});
  return results;
}

}  // namespace runnel::nnrt
