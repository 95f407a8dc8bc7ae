#pragma once

#include <string>
#include <string_view>

namespace runnel {

/// Text that a terminal only shows: each control character but the line feed and the tab becomes an escape, as in \x1b.
std::string printable(std::string_view text);

}  // namespace runnel
