#include "rewrite/pattern.h"

#include <algorithm>
#include <cmath>

#include "base/narrow_float.h"

namespace runnel {

struct Pattern::Term {
  Test test;
  std::vector<Pattern> operands;
  std::vector<Pattern> alternatives{};

  /// Looks at the wire alone, which turns most of them away cheaply.
  bool admits(Wire wire) const {
    if (alternatives.empty()) return !test || test(wire);
    return std::ranges::any_of(alternatives, [&](const Pattern& each) { return each.term_->admits(wire); });
  }
};

Pattern::Pattern(Test test, std::vector<Pattern> operands)
    : term_(std::make_shared<Term>(Term{std::move(test), std::move(operands)})) {}

Pattern::Pattern(double value)
    : Pattern([value](Wire wire) {
        constexpr double kTolerance = 2e-6;
        const std::optional<double> found = wire.scalar();
        if (!found) return false;
        const uint16_t as_half = encode_narrow_float(DType::kFloat16, value);
        return std::abs(*found - value) <= kTolerance * std::abs(value) ||
               *found == decode_narrow_float(DType::kFloat16, as_half);
      }) {}

Pattern Pattern::any_of(std::vector<Pattern> alternatives) {
  Pattern pattern;
  pattern.ends_in_binary_ = std::ranges::all_of(alternatives, &Pattern::ends_in_binary_);
  pattern.term_ = std::make_shared<Term>(Term{nullptr, {}, std::move(alternatives)});
  return pattern;
}

Match::Match(const Pattern& pattern, Wire wire) : matched_(match(pattern, wire, [] { return true; })) {}

Wire Match::operator[](const Pattern& part) const {
  const auto found = std::ranges::find(bindings_, part.term_.get(), [](const auto& binding) { return binding.first; });
  return found != bindings_.end() ? found->second : Wire();
}

// `rest` matches the remainder of the whole pattern, so that a choice made here can be undone if that fails.
bool Match::match(const Pattern& pattern, Wire wire, Rest rest) {
  const Pattern::Term& term = *pattern.term_;
  if (const Wire bound = (*this)[pattern]) return bound == wire && rest();
  if (!wire || !term.admits(wire)) return false;

  bindings_.emplace_back(&term, wire);
  bool matched = false;
  if (!term.alternatives.empty()) {
    matched = std::ranges::any_of(term.alternatives, [&](const Pattern& each) { return match(each, wire, rest); });
  } else if (term.operands.empty()) {
    matched = rest();
  } else {
    const Wires& inputs = wire.producer()->inputs;
    const bool commutes = wire.op<Binary>() != nullptr && wire.op<Binary>()->is_commutative();
    matched = match_operands(term.operands, inputs, rest) ||
              (commutes && match_operands(term.operands, Wires{inputs[1], inputs[0]}, rest));
  }
  if (!matched) bindings_.pop_back();
  return matched;
}

bool Match::match_operands(std::span<const Pattern> patterns, std::span<const Wire> wires, Rest rest) {
  if (patterns.empty()) return rest();
  return match(patterns[0], wires[0], [&] { return match_operands(patterns.subspan(1), wires.subspan(1), rest); });
}

Rule rule(std::string_view name, Pattern pattern, std::function<Wire(const Match&)> replace) {
  return {name, [pattern = std::move(pattern), replace = std::move(replace)](const Node& node) {
            if (!pattern.may_end_in(node.op)) return Wire();
            const Match match(pattern, node.output());
            const Wire replacement = match ? replace(match) : Wire();
            // A scalar in the formula may have had axes of its own.
            return replacement && replacement.rank() == node.output().rank() ? replacement : Wire();
          }};
}

Pattern any_scalar() {
  return Pattern([](Wire wire) { return wire.scalar().has_value(); });
}

Pattern unary(UnaryKind kind, const Pattern& x) {
  return Pattern([kind](Wire wire) { return is_result_of(wire, kind); }, {x});
}

Pattern binary(BinaryKind kind, const Pattern& a, const Pattern& b) {
  Pattern pattern([kind](Wire wire) { return is_result_of(wire, kind); }, {a, b});
  pattern.ends_in_binary_ = true;
  return pattern;
}

Pattern scaled(const Pattern& x, double factor) { return Pattern::any_of({x * factor, x / (1 / factor)}); }

Pattern product_of(const Pattern& a, const Pattern& b, const Pattern& c) {
  return Pattern::any_of({(a * b) * c, (a * c) * b, (b * c) * a});
}

}  // namespace runnel
