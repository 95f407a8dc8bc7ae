#pragma once

#include "cpu/program.h"
#include "cpu/target.h"
#include "graph/rewrite.h"
#include "runtime/step.h"

namespace runnel::cpu {

/// A program over float32 inputs that broadcast.
struct Elementwise {
  static constexpr std::string_view kName = "Elementwise";
  const Target* target;
  Program program;

  bool operator==(const Elementwise&) const = default;
  std::string describe() const { return to_string(program); }
  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;
};

std::unique_ptr<const Step> make_step(const Target& target, const Elementwise& op, const Node& node);

/// Turns elementwise nodes into programs, and joins those whose intermediate results nothing else needs.
Rules elementwise_rules(const Target& target);

}  // namespace runnel::cpu
