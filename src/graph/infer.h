// Inference over nodes and graphs, and the errors that it leads to.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace runnel {

/// Null where an optional input is left out.
using InputTypes = std::vector<const Type*>;

InputTypes input_types(const Wires& inputs);

/// The operator's result types, with the elements of small results as far as the inputs tell them.
std::vector<Type> infer_results(const Op& op, std::span<const Type* const> inputs);

/// The type of each edge, by id, when the graph's inputs have these types. Dead edges stay unknown.
std::vector<Type> infer_edges(const Graph& graph, std::span<const Type> inputs);

/// The same for the outputs alone.
std::vector<Type> infer_outputs(const Graph& graph, std::span<const Type> inputs);

/// The types of a node's inputs, out of those of all edges.
InputTypes input_types(const Node& node, std::span<const Type> edges);

/// The floating-point operations of a node whose types are concrete; else 0.
double count_flops(const Node& node, std::span<const Type> edges);

/// Throws `error` again, naming the node and listing its inputs.
[[noreturn]] void fail_at(const Node& node, std::span<const Type* const> inputs, const Error& error);

}  // namespace runnel
