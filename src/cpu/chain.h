// Convolutions, products with constant weights and pooling, with all that is fused into them.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cpu/panels.h"
#include "cpu/program.h"
#include "cpu/winograd_filters.h"
#include "graph/rewrite.h"
#include "ops/conv.h"
#include "runtime/step.h"

namespace runnel::cpu {

/// One layer, followed by its tile steps: scales, bias, addend, bounds, and a program or a table.
struct Stage {
  enum class Kind : uint8_t { kProduct, kDepthwise, kPool };

  /// The stage's inputs, from `first_input` on. Any may be left out. The program's inputs but the first follow them.
  enum Input : uint8_t { kWeights, kZeroPoints, kSumBias, kScales, kTable, kBias, kAddend, kFirstOperand };

  Kind kind;
  Window window{};  ///< Empty for a matrix product.
  int64_t groups = 1;
  Dim input_channels = 0;  ///< Like `channels`, unused by pooling.
  Dim channels = 0;
  bool has_constant_weights = true;
  Panels::Form form = Panels::Form::kPlain;
  int64_t scale_depth = 0;
  /// Where Winograd's method is known to suit, the weights are packed for that instead of in `form`.
  std::optional<WinogradFilters> winograd{};
  PoolKind pool = PoolKind::kMax;
  /// Whether the input is uint8 codes. Only then are there zero points, a bias for the sums, scales, a table, and a
  /// result other than float32.
  bool takes_codes = false;
  Encoding encoding{};
  /// Of a depthwise convolution of codes: how many int8 add up to each weight.
  int64_t weight_parts = 1;
  /// Of a network's first convolution: the input is [N, C, H, W], and its channels are interleaved as it is read.
  bool reads_planes = false;
  Bounds bounds{};
  Program program{};
  int first_input = 1;

  int input(Input which) const { return first_input + which; }
  int end_of_inputs() const { return input(kFirstOperand) + std::max(program.inputs - 1, 0); }
  bool is_pointwise() const;
  /// The inputs of one filter that lie side by side in an image of its group's channels.
  int64_t run_length() const;
  /// Of a channels-last input.
  Dims output_shape(const Dims& input) const;
  bool operator==(const Stage&) const = default;
};

/// Stages of which each reads only the one before, the first reading input 0. Where their intermediate images would not
/// stay in the cache, they run depth-first, a strip of rows at a time.
struct Chain {
  static constexpr std::string_view kName = "Chain";
  static constexpr Traits kTraits{.evaluated_by_kernel = true};
  static constexpr size_t kMostStages = 4;
  const Target* target;
  std::vector<Stage> stages;

  bool operator==(const Chain&) const = default;
  std::string describe() const;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
  double flops(const InferContext& c, const Shape& output) const;
};

std::unique_ptr<const Step> make_step(const Target& target, const Chain& op, const Node& node);

/// Makes chains of one stage, and takes in a bias, an addend and a clamp. These come before `elementwise_rules`.
Rules layer_rules(const Target& target);
/// The same for integer layers, which go on to take in their quantization.
Rules code_layer_rules(const Target& target);

/// Takes in programs, and joins chains. These come after.
Rules chain_rules();

}  // namespace runnel::cpu
