#include "runtime/check/not_finite.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"

namespace runnel::check {
namespace {

using Test = bool (*)(double);

int64_t count_in(const Value& value, Test test) {
  if (!value.is_tensor() || !is_float(value.dtype())) return 0;
  return std::ranges::count_if(widen<double>(value.tensor()), test);
}

std::string source_among(const Wires& inputs, std::span<const Value> values, Test test) {
  for (const Wire& input : inputs) {
    if (!input || count_in(values[input.id()], test) == 0) continue;
    const std::string_view kind = input.is_constant() ? "constant" : "input";
    return input.name().empty() ? fmt::format("one of its {}s", kind)
                                : fmt::format("the {} \"{}\"", kind, input.name());
  }
  return "";
}

std::optional<Sighting> look(const Node& node, std::span<const Value> values, Test test) {
  for (const Wire& output : node.outputs) {
    const Value& value = values[output.id()];
    if (const int64_t count = count_in(value, test)) {
      return Sighting{join(node.origin->nodes), to_string(node.op), source_among(node.inputs, values, test), count,
                      to_string(value)};
    }
  }
  return std::nullopt;
}

}  // namespace

void NotFinite::watch(const Node& node, std::span<const Value> values) {
  if (!nan) nan = look(node, values, [](double number) { return std::isnan(number); });
  if (!infinity) infinity = look(node, values, [](double number) { return std::isinf(number); });
}

}  // namespace runnel::check
