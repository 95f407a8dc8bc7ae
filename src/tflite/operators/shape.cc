// Operators that report a shape, make a tensor of one, or give elements another. Codes pass through as they are.
#include "tflite/operator_table.h"

namespace runnel::tflite {
namespace {

Expr reshape_input(const Call& call) {
  if (call.has_input(1) && (call.rank(1) == 1 || !call.is_stored(1))) return reshape(call.input(0), call.sizes(1));
  Integers sizes = list_of<int64_t>(call.options<schema::ReshapeOptions>().new_shape());
  if (sizes == Integers{0}) sizes.clear();  // How old converters wrote a scalar's shape.
  return reshape(call.input(0), sizes);
}

Expr squeeze_input(const Call& call) {
  const Integers axes = list_of<int64_t>(call.options<schema::SqueezeOptions>().axes());
  return axes.empty() ? node("Squeeze", {call.input(0)}) : squeeze(call.input(0), axes);
}

Expr transpose_input(const Call& call) {
  Integers order = call.integers(1);
  for (int64_t& axis : order) axis += axis < 0 ? std::ssize(order) : 0;
  return transpose(call.input(0), order);
}

Expr broadcast_args(const Call& call) {
  return cast(shape_of(expand(expand(call.writer().integer(0), call.sizes(0)), call.sizes(1))), call.output_type());
}

Expr zeros_like(const Call& call) { return expand(scalar_like(call.input(0), 0), shape_of(call.input(0))); }

Expr pack(const Call& call) {
  const int64_t axis = call.options<schema::PackOptions>().axis();
  Exprs parts = call.inputs();
  for (Expr& part : parts) part = unsqueeze(part, {axis});
  return concat(parts, axis);
}

Exprs unpack(const Call& call) {
  const int64_t axis = call.options<schema::UnpackOptions>().axis();
  Exprs parts = split(call.input(0), axis, call.output_count());
  for (Expr& part : parts) part = squeeze(part, {axis});
  return parts;
}

Attributes seed_of(const Call& call) {
  const auto& options = call.options<schema::RandomOptions>();
  if (options.seed() == 0 && options.seed2() == 0) return {};
  constexpr uint64_t kExactInFloat = 1 << 24;
  const uint64_t mixed = static_cast<uint64_t>(options.seed()) * 65537 + static_cast<uint64_t>(options.seed2());
  return {{"seed", static_cast<double>(mixed % kExactInFloat)}};
}

Translator random_like(std::string_view type) {
  return [type](const Call& call) {
    return node(type, {expand(cast(call.writer().integer(0), call.output_type()), call.sizes(0))}, seed_of(call));
  };
}

Expr multinomial(const Call& call) {
  const Attributes attributes = {{"sample_size", call.integer(1)}, {"dtype", static_cast<int64_t>(call.output_type())}};
  return node("Multinomial", {call.input(0)}, joined(attributes, seed_of(call)));
}

}  // namespace

OperatorTable shape_operators() {
  return {
      {"BROADCAST_ARGS", broadcast_args},
      {"BROADCAST_TO", [](const Call& call) { return expand(call.input(0), call.sizes(1)); }},
      {"EXPAND_DIMS", [](const Call& call) { return node("Unsqueeze", {call.input(0), call.sizes(1)}); }},
      {"FILL", [](const Call& call) { return expand(call.input(1), call.sizes(0)); }},
      {"MULTINOMIAL", multinomial},
      {"PACK", pack},
      {"RANDOM_STANDARD_NORMAL", random_like("RandomNormalLike")},
      {"RANDOM_UNIFORM", random_like("RandomUniformLike")},
      {"RANGE", [](const Call& call) { return node("Range", call.inputs()); }},
      {"RANK", [](const Call& call) { return cast(node("Size", {shape_of(call.input(0))}), DType::kInt32); }},
      {"RESHAPE", reshape_input},
      {"SHAPE", [](const Call& call) { return cast(shape_of(call.input(0)), call.output_type()); }},
      {"SQUEEZE", squeeze_input},
      {"TILE", [](const Call& call) { return node("Tile", {call.input(0), call.sizes(1)}); }},
      {"TRANSPOSE", transpose_input},
      {"UNPACK", unpack},
      {"ZEROS_LIKE", zeros_like},
  };
}

}  // namespace runnel::tflite
