// An artifact's JSON, so that only one file compiles that library.
#pragma once

#include <optional>
#include <string_view>

#include "tvm/artifact.h"

namespace runnel::tvm {

/// Every index in the result is valid.
GraphPlan parse_graph(std::string_view text);

/// As in DLR, text that is not JSON counts as no metadata.
std::optional<NeoMetadata> parse_metadata(std::string_view text);

}  // namespace runnel::tvm
