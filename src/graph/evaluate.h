// Plain evaluation of operators and of constants' recipes.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace runnel {

/// Evaluates an operator whose result types are known, on one thread. `present` is null for inputs left out.
std::vector<Value> evaluate_as(const Op& op, std::span<const Type* const> present, std::span<const Value> inputs,
                               std::span<const Type> results);

/// The same into outputs that are allocated already, where their types are concrete.
void evaluate_into(const Op& op, std::span<const Type* const> present, std::span<const Value> inputs,
                   std::span<Value> outputs);

/// The types of values that exist, for inference at run time.
class ActualTypes {
 public:
  explicit ActualTypes(std::span<const Value* const> values);

  std::span<const Type* const> types() const { return pointers_; }

 private:
  std::vector<Type> types_;
  std::vector<const Type*> pointers_;
};

/// Allocates each output that is not there yet and whose type is concrete.
void allocate_outputs(std::span<const Type> types, const EvalContext& context);

/// Runs the recipe of a constant. The result has memory of its own, or is lasting bytes.
Tensor evaluate_constant(Wire wire);

/// By edge id, each constant that a node which is not constant or the graph's outputs need; none elsewhere.
std::vector<Value> evaluate_constants(const Graph& graph, int threads);

/// The same for constants that are all to be kept. They share memory, and go through the current `ConstantCache`.
std::vector<Value> evaluate_weights(const Graph& graph, int threads);

}  // namespace runnel
