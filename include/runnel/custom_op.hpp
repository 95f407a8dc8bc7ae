#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "runnel/export.hpp"
#include "runnel/info.hpp"
#include "runnel/value.hpp"

namespace runnel {

using AttributeValue = std::variant<int64_t, double, std::string, Tensor, std::vector<int64_t>, std::vector<double>,
                                    std::vector<std::string>>;
using Attributes = std::map<std::string, AttributeValue, std::less<>>;

/// Computes a node's outputs. An input that is left out is none; the others are copies that the function may keep or
/// change. Several threads may call it at once, and what it throws ends the run.
using OpFunction = std::function<std::vector<Value>(std::span<const Value> inputs, const Attributes& attributes)>;

/// Describes the outputs from the inputs. A free size of an input has a name, which an output may repeat.
using OpInference =
    std::function<std::vector<TensorInfo>(std::span<const TensorInfo> inputs, const Attributes& attributes)>;

/// Adds an operator for the models that are loaded from now on. It replaces an earlier one of the same name, but not
/// one of Runnel's own. Without `infer`, whatever follows the operator in a model is compiled on the first run.
RUNNEL_API void register_op(std::string_view domain, std::string_view name, OpFunction function,
                            OpInference infer = nullptr);

}  // namespace runnel
