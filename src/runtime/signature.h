#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/info.hpp"
#include "runnel/value.hpp"

namespace runnel {

/// What a model takes and gives.
struct Signature {
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  /// Only to say why one of these cannot be fed.
  std::set<std::string, std::less<>> weight_names;
  /// An execution takes these after the inputs, and gives them after the outputs. They are numbered so here too.
  std::vector<TensorInfo> variables{};
  std::vector<Value> initial_values{};

  const TensorInfo& input(int index) const;
  const TensorInfo& output(int index) const;

  /// By name or alias. An unknown one is an error that lists the right ones.
  int input_index(std::string_view name) const;
  int output_index(std::string_view name) const;

  /// Checks a value against input `index`, and gives it the dense, aligned form that an execution takes.
  Value conform(int index, const Value& value) const;
  /// A quick look for the usual case, a tensor that `conform` would leave as it is.
  bool takes_as_it_is(int index, const Value& value) const;
};

bool has_declared_shape(const TensorInfo& info, const Shape& shape);

/// Throws with a list of a model's inputs after the message.
[[noreturn]] void fail_listing_inputs(const std::vector<TensorInfo>& inputs, std::string_view message);

}  // namespace runnel
