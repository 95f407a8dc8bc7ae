// Numbers as a person reads them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace runnel::cli {

/// Three digits and a metric prefix, as in "8.18 GFLOP" or "102 MB".
std::string with_prefix(double amount, std::string_view unit);

/// As in "45.1 ms".
std::string duration_text(double seconds);

/// As in "1 case" and "2 cases".
std::string counted(int64_t count, std::string_view noun);

}  // namespace runnel::cli
