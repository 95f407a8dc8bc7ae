// Reading text.
#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string_view>

namespace runnel {

inline constexpr std::string_view kWhiteSpace = " \t\n\v\f\r";

inline std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kWhiteSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kWhiteSpace) + 1);
}

/// Whether a byte of UTF-8 is the first of its character.
inline bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

/// None unless the whole text is a number of that type.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const char* first = text.data();
  const char* end = first + text.size();
  const auto [rest, error] = std::from_chars(first, end, number);
  return error == std::errc() && rest == end ? std::optional(number) : std::nullopt;
}

}  // namespace runnel
