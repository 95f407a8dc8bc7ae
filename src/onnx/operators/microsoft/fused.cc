// What ONNX Runtime's optimizer fuses, attention aside, and the standard's operators under com.microsoft names.
#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "ops/matmul.h"
#include "ops/normalize.h"

namespace runnel::onnx {
namespace {

Lowering biased_gelu(UnaryKind kind) {
  return in_float32([kind](const Call& call) { return unary(kind, biased(call.input(0), call.optional_input(1))); });
}

Wire lower_quick_gelu(const Call& call) { return unary(UnaryKind::kSwish, call.input(0), call.real("alpha", 1.702F)); }

/// Applies the operator that the node's "activation" names, with these attributes.
Wire activated(const Call& call, Wire x, std::vector<Attribute> attributes) {
  const std::string name = call.text("activation", "");
  if (name.empty()) return x;
  if (name.find('.') != std::string::npos) fail(ErrorCode::kUnsupported, "the activation \"{}\" is unknown", name);
  const SourceNode node{.op_type = name, .outputs = {"y"}, .attributes = std::move(attributes)};
  return lowering_of(node)(call.for_node(node, {x})).wires.at(0);
}

Wire lower_fused_conv(const Call& call) {
  const Wire y = lower_as("Conv", call, {call.input(0), call.input(1), call.optional_input(2)}).wires[0];
  const std::vector<double> parameters = call.reals("activation_params");
  const bool is_clip = call.text("activation", "") == "Clip";
  std::vector<Attribute> attributes;
  if (!parameters.empty()) attributes.push_back({is_clip ? "min" : "alpha", parameters[0]});
  if (parameters.size() > 1) attributes.push_back({is_clip ? "max" : "beta", parameters[1]});
  return activated(call, biased(y, call.optional_input(3)), attributes);
}

Wire lower_fused_gemm(const Call& call) {
  std::vector<Attribute> attributes;
  for (const std::string name : {"alpha", "beta", "gamma"}) {
    if (call.has("activation_" + name)) attributes.push_back({name, call.get<double>("activation_" + name)});
  }
  return activated(call, lowering_of("Gemm")(call).wires[0], attributes);
}

Wire lower_fused_matmul(const Call& call) {
  const auto operand = [&](int input, const std::string& side) {
    Wire x = call.input(input);
    if (call.flag("transBatch" + side)) x = move_axis(x, 0, -2);
    return call.flag("trans" + side) && x.rank() > 1 ? swap_axes(x, -2, -1) : x;
  };
  return scaled(matmul(operand(0, "A"), operand(1, "B")), call.real("alpha", 1));
}

double epsilon_of(const Call& call) { return call.real("epsilon", 1e-12F); }

Lowering skip_layer_normalization(bool centre) {
  return [centre](const Call& call) -> Results {
    const auto input = [&](int index) { return widened(call.input(index)); };
    const auto optional = [&](int index) { return call.has_input(index) ? input(index) : Wire(); };
    const Wire total = biased(input(0), optional(centre ? 4 : 3)) + input(1);
    const Wire y = biased(emit(Normalize{epsilon_of(call), centre}, {total}) * input(2), centre ? optional(3) : Wire());
    const Wire middle =
        centre ? mean(total, {-1}) : zeros(call.graph(), total.dtype(), joined(dims(total, 0, total.rank() - 1), {1}));
    const Wire deviation = sqrt(mean((total - middle) * (total - middle), {-1}) + epsilon_of(call));
    return {cast_like(y, call.input(0)), as_float32(middle), as_float32(1 / deviation),
            cast_like(total, call.input(0))};
  };
}

Results lower_embed_layer_normalization(const Call& call) {
  enum Input : uint8_t {
    kTokens,
    kSegments,
    kWordTable,
    kPositionTable,
    kSegmentTable,
    kScale,
    kBias,
    kMask,
    kPositions
  };
  const Wire tokens = call.input(kTokens);
  expect_rank(tokens, 2, "the token ids");
  const auto embed = [&](Input table, Wire ids) { return widened(gather(call.input(table), ids, 0)); };
  Wire total = embed(kWordTable, tokens) +
               embed(kPositionTable, call.has_input(kPositions) ? call.input(kPositions) : positions(tokens, 1));
  if (call.has_input(kSegments)) total = total + embed(kSegmentTable, call.input(kSegments));
  const Wire y = emit(Normalize{epsilon_of(call)}, {total}) * widened(call.input(kScale)) + widened(call.input(kBias));
  const Wire lengths = call.has_input(kMask) ? flatten(sum(cast(equal(call.input(kMask), 1), DType::kInt32), {1}))
                                             : zeros(call.graph(), DType::kInt32, {tokens.dim(0)});
  return {cast_like(y, call.input(kWordTable)), lengths, cast_like(total, call.input(kWordTable))};
}

Wire lower_nhwc_max_pool(const Call& call) {
  return channels_last(lower_as("MaxPool", call, {channels_first(call.input(0))}).wires[0]);
}

Results lower_range(const Call& call) {
  return lower_as("Range", call,
                  {call.input(0), call.input(1), call.has_input(2) ? call.input(2) : scalar_like(call.input(0), 1)});
}

Wire lower_cdist(const Call& call) {
  const Wire a = cast(call.input(0), DType::kFloat64);
  const Wire b = swap_axes(cast_like(call.input(1), a), 0, 1);
  const Wire squares = maximum(sum(a * a, {1}) + sum(b * b, {0}) - matmul(a, b) * 2, 0);
  return cast_like(call.choice<bool>("metric", {{"sqeuclidean", false}, {"euclidean", true}}) ? sqrt(squares) : squares,
                   call.input(0));
}

}  // namespace

OperatorTable microsoft_fused_operators() {
  return {
      {"com.microsoft.BiasGelu", biased_gelu(UnaryKind::kGelu)},
      {"com.microsoft.CDist", lower_cdist},
      {"com.microsoft.EmbedLayerNormalization", lower_embed_layer_normalization},
      {"com.microsoft.ExpandDims", alias_of("Unsqueeze")},
      {"com.microsoft.FastGelu", biased_gelu(UnaryKind::kGeluTanh)},
      {"com.microsoft.FusedConv", in_float32(lower_fused_conv)},
      {"com.microsoft.FusedGemm", in_float32(lower_fused_gemm)},
      {"com.microsoft.FusedMatMul", in_float32(lower_fused_matmul)},
      {"com.microsoft.GatherND", alias_of("GatherND")},
      {"com.microsoft.Gelu", alias_of("Gelu")},
      {"com.microsoft.GridSample", alias_of("GridSample")},
      {"com.microsoft.NhwcMaxPool", lower_nhwc_max_pool},
      {"com.microsoft.QuickGelu", lower_quick_gelu},
      {"com.microsoft.Range", lower_range},
      {"com.microsoft.SkipLayerNormalization", skip_layer_normalization(/*centre=*/true)},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skip_layer_normalization(/*centre=*/false)},
      {"com.microsoft.TransposeMatMul", alias_of("com.microsoft.FusedMatMul")},
      {"com.microsoft.Trilu", alias_of("Trilu")},
  };
}

}  // namespace runnel::onnx
