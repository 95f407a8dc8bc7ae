#include "cli/numbers.h"

#include <initializer_list>

#include "base/text.h"

namespace runnel::cli {
namespace {

/// Each prefix stands for a thousand of the one before.
std::string scaled(double amount, std::initializer_list<std::string_view> prefixes, std::string_view unit) {
  const std::string_view* prefix = prefixes.begin();
  for (; amount >= 999.5 && prefix + 1 != prefixes.end(); ++prefix) amount /= 1000;
  return fmt::format("{} {}{}", amount < 999.5 ? fmt::format("{:.3g}", amount) : fmt::format("{:.0f}", amount), *prefix,
                     unit);
}

}  // namespace

std::string with_prefix(double amount, std::string_view unit) { return scaled(amount, {"", "k", "M", "G", "T"}, unit); }

std::string duration_text(double seconds) { return scaled(seconds * 1e9, {"n", "µ", "m", ""}, "s"); }

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace runnel::cli
