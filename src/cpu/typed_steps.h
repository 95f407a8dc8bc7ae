// Steps that compute in the type of their operands. Each is null where the plain evaluation has to do.
#pragma once

#include "cpu/kernels/typed/kernels.h"
#include "cpu/steps.h"
#include "ops/cumulative.h"

namespace runnel::cpu {

StepPtr make_step(const Target& target, const Binary& op, const Node& node);
StepPtr make_step(const Target& target, const Cumulative& op, const Node& node);
StepPtr make_step(const Target& target, const Select& op, const Node& node);
StepPtr make_step(const Target& target, const Unary& op, const Node& node);

inline bool are_neighbours(const Axes& axes) { return axes.back() - axes.front() + 1 == std::ssize(axes); }

/// Whether a TopK finds the one most extreme element.
inline bool is_arg_extreme(const TopK& op, const Node& node) { return node.output().dim(op.axis) == 1; }
StepPtr make_arg_extreme_step(const Target& target, const TopK& op, const Node& node);

inline int64_t width_of(const Tensor& tensor) { return static_cast<int64_t>(element_size(tensor.dtype())); }

}  // namespace runnel::cpu
