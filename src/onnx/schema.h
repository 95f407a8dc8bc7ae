// The signatures that the standard gives its operators. Lowering takes whatever old files hold, but a node that Runnel
// makes itself must keep to these.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "onnx/source.h"

namespace runnel::onnx {

/// The oldest version of the standard's own domain that Runnel writes.
inline constexpr int64_t kBaseOpset = 21;

struct Schema {
  /// An input or an attribute.
  struct Part {
    std::string_view name;
    /// Of an attribute, its kind, such as "ints". Of an input, an element type, "any", or a variable that the inputs of
    /// one type share: "index" if that is int32 or int64, and with the prefix "real" if it is a float.
    std::string_view type;
    DType dtype = DType::kUndefined;  ///< The element type that `type` names, if any.
    bool is_required = false;
    bool is_variadic = false;
    int64_t since = 0;
  };

  std::string_view name;
  int64_t since;
  int usual_outputs;
  int most_outputs;
  std::vector<Part> inputs;
  std::vector<Part> attributes;

  /// These two are null if there is no such part.
  const Part* input(size_t position) const;
  const Part* attribute(std::string_view attribute_name) const;
  /// -1 if there is none of that name.
  int input_position(std::string_view input_name) const;
};

/// By qualified name. Null for an operator that is not the standard's, or that it has retired.
const Schema* find_schema(std::string_view name);

/// Checks a node against its schema, if it has one, and gives each attribute its exact kind: 1 may stand for 1.0, and
/// for a list of one. Returns the oldest version of its domain that has all that it uses.
int64_t conform(SourceNode& node);

/// An element type by the name that it had at opset 1, such as "FLOAT".
DType dtype_spelled(std::string_view name);

}  // namespace runnel::onnx
