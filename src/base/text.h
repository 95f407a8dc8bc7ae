// Formatting for messages. Any type with a `to_string` beside it can be an argument of fmt::format.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace runnel {

template <class T>
concept Printable = requires(const T& value) {
  { to_string(value) } -> std::same_as<std::string>;
};

/// The items, each as `describe` gives it, with `separator` between them.
template <class Range, class Describe>
std::string join(const Range& items, std::string_view separator, const Describe& describe) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += before;
    text += fmt::format("{}", describe(item));
    before = separator;
  }
  return text;
}

template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  return join(items, separator, [](const auto& item) { return item; });
}

}  // namespace runnel

template <runnel::Printable T>
struct fmt::formatter<T> {
  constexpr auto parse(format_parse_context& context) { return context.begin(); }
  auto format(const T& value, format_context& context) const {
    return fmt::format_to(context.out(), "{}", to_string(value));
  }
};
