// Tuned steps for core operators that need no rewriting. Each is null where the plain evaluation has to do.
#pragma once

#include <memory>

#include "cpu/target.h"
#include "graph/rewrite.h"
#include "ops/attention.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "ops/quantize.h"
#include "ops/recurrent.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "ops/sample.h"
#include "ops/search.h"
#include "runtime/step.h"

namespace runnel::cpu {

using StepPtr = std::unique_ptr<const Step>;

/// Normalize with a scale and a bias for each position of the last axis, either of which may be left out.
struct LayerNorm {
  static constexpr std::string_view kName = "LayerNorm";
  static constexpr Traits kTraits{.evaluated_by_kernel = true};
  const Target* target;
  Normalize normalize;

  bool operator==(const LayerNorm&) const = default;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// Resize from codes to codes.
struct CodedResize {
  static constexpr std::string_view kName = "CodedResize";
  static constexpr Traits kTraits{.evaluated_by_kernel = true};
  const Target* target;
  Resize resize;
  Coding input;
  Coding output;

  bool operator==(const CodedResize&) const = default;
  Type infer(const InferContext& c) const { return Type::tensor(output.dtype, resize.infer(c).shape); }
  void eval(const EvalContext& c) const;
};

/// Whether there is a step for that form of resizing.
bool is_tuned(const Resize& op, const Node& node);

StepPtr make_step(const Target& target, const Attention& op, const Node& node);
StepPtr make_step(const Target& target, const Cast& op, const Node& node);
StepPtr make_step(const Target& target, const CodedResize& op, const Node& node);
StepPtr make_step(const Target& target, const Gru& op, const Node& node);
StepPtr make_step(const Target& target, const LayerNorm& op, const Node& node);
StepPtr make_step(const Target& target, const Lstm& op, const Node& node);
StepPtr make_step(const Target& target, const MatMul& op, const Node& node);
StepPtr make_step(const Target& target, const OverlapAdd& op, const Node& node);
StepPtr make_step(const Target& target, const Quantize& op, const Node& node);
StepPtr make_step(const Target& target, const FlipSign& op, const Node& node);
StepPtr make_step(const Target& target, const Recode& op, const Node& node);
StepPtr make_step(const Target& target, const Reduce& op, const Node& node);
StepPtr make_step(const Target& target, const Resize& op, const Node& node);
StepPtr make_step(const Target& target, const Sample& op, const Node& node);
StepPtr make_step(const Target& target, const Softmax& op, const Node& node);
StepPtr make_step(const Target& target, const TopK& op, const Node& node);
StepPtr make_copy_step(const Target& target);

/// Bring softmax, norms and reductions into the forms that their steps take.
Rules row_rules(const Target& target);
/// Spare transposed convolutions the summing of their patches, where that can be done.
Rules overlap_rules();
/// Lets attention read keys and values of float16 as they are.
Rule narrow_cache_rule(const Target& target);
/// Write out as formulas the quantization whose parameters vary or are computed.
Rules code_expanding_rules();
/// Let programs and resizing read and write codes themselves. These come last.
Rules coding_rules(const Target& target);

}  // namespace runnel::cpu
