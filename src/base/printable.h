#pragma once

#include <string>
#include <string_view>

namespace runnel {

/// Text that a terminal only shows: each control character but those `kept` becomes an escape, as in \x1b.
std::string printable(std::string_view text, std::string_view kept = "\n\t");

}  // namespace runnel
