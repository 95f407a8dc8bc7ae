// Files that people mistake for a model.
#pragma once

#include <optional>
#include <string_view>

namespace runnel {

/// What the content is instead, and what to do about it. Ask only once it has failed to parse as a model.
std::optional<std::string_view> recognise_look_alike(std::string_view content);

}  // namespace runnel
