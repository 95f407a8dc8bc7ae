// What a person sees: aligned tables on standard output.
#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "base/printable.h"
#include "base/text.h"

namespace runnel::cli {

/// Prints to standard output. Names come from the model, so they must not be able to drive the terminal.
template <class... Args>
void say(fmt::format_string<const Args&...> format, const Args&... arguments) {
  fmt::print("{}", printable(fmt::vformat(format, fmt::make_format_args(arguments...))));
}

/// For a name, which must not start a line of its own.
inline std::string one_line(std::string_view text) { return printable(text, /*kept=*/""); }

using Row = std::vector<std::string>;

/// Prints indented rows. `alignment` has '<' or '>' for each column.
void print_table(std::string_view alignment, const std::vector<Row>& rows);
/// A table under a title, or nothing if it has no rows.
void print_section(std::string_view title, std::string_view alignment, const std::vector<Row>& rows);

/// The text on one line of at most `width` characters.
std::string shortened(std::string_view text, size_t width);

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
};

}  // namespace runnel::cli
