#pragma once

#include "cpu/program.h"
#include "cpu/target.h"
#include "graph/rewrite.h"
#include "runtime/step.h"

namespace runnel::cpu {

/// A program over inputs that broadcast. It computes in float32, whatever they are stored as.
struct Elementwise {
  static constexpr std::string_view kName = "Elementwise";
  static constexpr Traits kTraits{.evaluated_by_kernel = true};
  const Target* target;
  Program program;
  std::array<Coding, Program::kMostInputs> inputs{};
  Coding output{};

  bool has_codes() const;

  bool operator==(const Elementwise&) const = default;
  std::string describe() const;
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

/// For an `Elementwise` that only decodes or encodes.
const Program& identity_program();

std::unique_ptr<const Step> make_step(const Target& target, const Elementwise& op, const Node& node);

/// Turns elementwise nodes into programs, and joins those whose intermediate results nothing else needs.
Rules elementwise_rules(const Target& target);
/// Afterwards, lets a comparison that has joined nothing give its booleans itself.
Rule lone_comparison_rule();

}  // namespace runnel::cpu
