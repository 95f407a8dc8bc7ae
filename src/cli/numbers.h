// Numbers to and from text.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace runnel::cli {

/// None unless the whole text is a number of that type.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const char* first = text.data();
  const char* end = first + text.size();
  const auto [rest, error] = std::from_chars(first, end, number);
  return error == std::errc() && rest == end ? std::optional(number) : std::nullopt;
}

/// Three digits and a metric prefix, as in "8.18 GFLOP" or "102 MB".
std::string with_prefix(double amount, std::string_view unit);

/// As in "45.1 ms".
std::string duration_text(double seconds);

/// As in "1 case" and "2 cases".
std::string counted(int64_t count, std::string_view noun);

}  // namespace runnel::cli
