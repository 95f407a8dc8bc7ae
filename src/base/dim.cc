#include "base/dim.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/range.h"

namespace runnel {
namespace {

/// An expression of more atoms becomes unknown, which keeps each operation's cost bounded.
constexpr int kMaxAtoms = 384;
/// Leaves room for formulas that use a size several times.
constexpr int kMaxWieldyAtoms = kMaxAtoms / 8;

enum class AtomKind : uint8_t { kSymbol, kFloorDiv, kMin, kMax, kBroadcast };

/// A factor that the polynomial cannot see into.
struct Atom {
  AtomKind kind = AtomKind::kSymbol;
  int id = 0;
  Dims operands{};
};

}  // namespace

struct Dim::Term {
  int64_t coefficient;
  std::vector<Atom> factors;  // Sorted.
};

/// The operations that need to see inside a Dim.
struct DimAlgebra {
  using Term = Dim::Term;
  using Terms = std::vector<Term>;

  static std::span<const Term> terms(const Dim& dim) { return dim.terms_ ? *dim.terms_ : std::span<const Term>(); }

  /// The terms with the constant as one more, of no factors.
  static Terms all_terms(const Dim& dim) {
    Terms all(terms(dim).begin(), terms(dim).end());
    if (dim.constant_ != 0) all.push_back({dim.constant_, {}});
    return all;
  }

  template <class Range>
  static std::strong_ordering compare_each(const Range& a, const Range& b) {
    return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(),
                                                  [](const auto& x, const auto& y) { return compare(x, y); });
  }
  static std::strong_ordering compare(const Atom& a, const Atom& b) {
    const auto order = std::pair(a.kind, a.id) <=> std::pair(b.kind, b.id);
    return order != 0 ? order : compare_each(a.operands, b.operands);
  }
  static std::strong_ordering compare(const Term& a, const Term& b) {
    const auto order = compare_each(a.factors, b.factors);
    return order != 0 ? order : a.coefficient <=> b.coefficient;
  }
  static std::strong_ordering compare(const Dim& a, const Dim& b) {
    const auto order = a.constant_ <=> b.constant_;
    return order != 0 ? order : compare_each(terms(a), terms(b));
  }
  static constexpr auto kLess = [](const auto& a, const auto& b) { return compare(a, b) < 0; };

  static int count_atoms(std::span<const Term> sum) {
    int count = 0;
    for (const Term& term : sum) {
      for (const Atom& atom : term.factors) {
        ++count;
        for (const Dim& operand : atom.operands) count += count_atoms(terms(operand));
      }
    }
    return count;
  }

  /// The canonical sum of any terms.
  static Dim sum(Terms given) {
    std::ranges::sort(given, kLess);
    Dim result;
    Terms merged;
    for (Term& term : given) {
      int64_t* total = &result.constant_;
      if (!term.factors.empty()) {
        if (merged.empty() || compare_each(merged.back().factors, term.factors) != 0) {
          merged.push_back({0, std::move(term.factors)});
        }
        total = &merged.back().coefficient;
      }
      if (__builtin_add_overflow(*total, term.coefficient, total)) return Dim::unknown();
    }
    std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
    if (count_atoms(merged) > kMaxAtoms) return Dim::unknown();
    if (!merged.empty()) result.terms_ = std::make_shared<Terms>(std::move(merged));
    return result;
  }

  static Dim atom(Atom factor) { return sum({{1, {std::move(factor)}}}); }

  static const Atom* as_atom(const Dim& dim, AtomKind kind) {
    if (dim.constant_ != 0 || terms(dim).size() != 1) return nullptr;
    const Term& term = terms(dim)[0];
    const bool bare = term.coefficient == 1 && term.factors.size() == 1 && term.factors[0].kind == kind;
    return bare ? term.factors.data() : nullptr;
  }

  static Dim multiply(const Dim& a, const Dim& b) {
    Terms products;
    for (const Term& x : all_terms(a)) {
      for (const Term& y : all_terms(b)) {
        Term& term = products.emplace_back();
        if (__builtin_mul_overflow(x.coefficient, y.coefficient, &term.coefficient)) return Dim::unknown();
        std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), kLess);
      }
    }
    return sum(std::move(products));
  }

  /// `a / b` where `b` has one term, which divides each of `a`'s.
  static std::optional<Dim> divide_exactly(const Dim& a, const Term& b) {
    Terms quotient;
    for (const Term& term : all_terms(a)) {
      if (b.coefficient <= 0 || term.coefficient % b.coefficient != 0) return std::nullopt;
      if (!std::ranges::includes(term.factors, b.factors, kLess)) return std::nullopt;
      Term& part = quotient.emplace_back(Term{term.coefficient / b.coefficient, {}});
      std::ranges::set_difference(term.factors, b.factors, std::back_inserter(part.factors), kLess);
    }
    return sum(std::move(quotient));
  }

  /// Takes whole multiples of the divisor out of the division, so that equal quotients get equal forms.
  static Dim divide_by_constant(const Dim& a, int64_t divisor) {
    Terms whole;
    Terms rest;
    for (const Term& term : terms(a)) {
      const bool divides = term.coefficient % divisor == 0;
      (divides ? whole : rest).push_back({divides ? term.coefficient / divisor : term.coefficient, term.factors});
    }
    whole.push_back({runnel::floor_div(a.constant_, divisor), {}});
    if (rest.empty()) return sum(std::move(whole));

    const Dim remainder = sum(std::move(rest));
    const int64_t carry = a.constant_ % divisor + (a.constant_ % divisor < 0 ? divisor : 0);
    // (x / m + carry) / n is (x + carry * m) / (m * n), which keeps a chain of strided layers short.
    if (const Atom* inner = as_atom(remainder, AtomKind::kFloorDiv); inner && inner->operands[1].is_constant()) {
      const Dim& inner_divisor = inner->operands[1];
      if (inner_divisor.value() > 0) {
        return sum(std::move(whole)) + floor_div(inner->operands[0] + inner_divisor * carry, inner_divisor * divisor);
      }
    }
    return sum(std::move(whole)) + atom({.kind = AtomKind::kFloorDiv, .operands = {remainder + carry, divisor}});
  }

  static Dim divide(const Dim& a, const Dim& b) {
    if (b.is_constant() && b.constant_ > 0) return divide_by_constant(a, b.constant_);
    const Terms divisor = all_terms(b);
    if (divisor.size() == 1) {
      if (const std::optional<Dim> quotient = divide_exactly(a, divisor[0])) return *quotient;
    }
    // A divisor of several terms, such as the height times the width after some strides, may leave a single term.
    for (const Term& term : all_terms(a)) {
      if (divisor.empty()) break;
      const std::optional<Dim> guess = divide_exactly(sum({term}), divisor[0]);
      if (guess && *guess * b == a) return *guess;
    }
    return atom({.kind = AtomKind::kFloorDiv, .operands = {a, b}});
  }

  /// An operation for which order, grouping and repetition make no difference.
  static Dim combine(AtomKind kind, const Dim& a, const Dim& b) {
    Dims operands;
    for (const Dim* side : {&a, &b}) {
      const Atom* nested = as_atom(*side, kind);
      for (const Dim& operand : nested != nullptr ? nested->operands : Dims{*side}) operands.push_back(operand);
    }
    std::ranges::sort(operands, kLess);
    operands.erase(std::unique(operands.begin(), operands.end()), operands.end());
    return operands.size() == 1 ? operands[0] : atom({.kind = kind, .operands = std::move(operands)});
  }

  static bool is_nonnegative(const Atom& factor) {
    return factor.kind == AtomKind::kMax
               ? std::ranges::any_of(factor.operands, &Dim::is_nonnegative)
               : factor.kind == AtomKind::kBroadcast || std::ranges::all_of(factor.operands, &Dim::is_nonnegative);
  }

  static Dim substitute(const Atom& factor, FunctionRef<Dim(int)> replacement) {
    if (factor.kind == AtomKind::kSymbol) return replacement(factor.id);
    Dim result = factor.operands[0].substitute(replacement);
    for (const Dim& operand : std::span(factor.operands).subspan(1)) {
      const Dim next = operand.substitute(replacement);
      switch (factor.kind) {
        case AtomKind::kFloorDiv: result = floor_div(result, next); break;
        case AtomKind::kMin: result = min(result, next); break;
        case AtomKind::kMax: result = max(result, next); break;
        default: result = broadcast(result, next);
      }
    }
    return result;
  }

  static std::string describe(const Atom& factor) {
    constexpr std::array kNames = {"", "floor_div", "min", "max", "broadcast"};
    if (factor.kind == AtomKind::kSymbol) return fmt::format("n{}", factor.id);
    return fmt::format("{}({})", kNames.at(static_cast<size_t>(factor.kind)), join(factor.operands));
  }

  static std::string describe(const Term& term) {
    const std::string factors = join(term.factors, "*", [](const Atom& factor) { return describe(factor); });
    if (factors.empty()) return std::to_string(term.coefficient);
    return term.coefficient == 1 ? factors : fmt::format("{}*{}", term.coefficient, factors);
  }
};

Dim Dim::symbol(int id) { return DimAlgebra::atom({.id = id}); }

Dim Dim::unknown() {
  static const auto kNoTerms = std::make_shared<const std::vector<Term>>();
  Dim dim;
  dim.terms_ = kNoTerms;
  return dim;
}

bool Dim::is_unknown() const { return terms_ && terms_->empty(); }

bool Dim::is_unwieldy() const { return terms_ && (is_unknown() || DimAlgebra::count_atoms(*terms_) > kMaxWieldyAtoms); }

int64_t Dim::value() const {
  if (!is_constant()) fail(ErrorCode::kInternal, "the size {} is not known yet", *this);
  return constant_;
}

bool Dim::is_nonnegative() const {
  return !is_unknown() && constant_ >= 0 && std::ranges::all_of(DimAlgebra::terms(*this), [](const Term& term) {
    return term.coefficient > 0 && std::ranges::all_of(term.factors, DimAlgebra::is_nonnegative);
  });
}

bool Dim::has_terms_of(const Dim& other) const {
  return !is_unknown() && (terms_ == other.terms_ || DimAlgebra::compare(*this, other) == 0);
}

Dim Dim::substitute(FunctionRef<Dim(int)> replacement) const {
  if (is_unknown()) return *this;
  Dim sum = constant_;
  for (const Term& term : DimAlgebra::terms(*this)) {
    Dim part = term.coefficient;
    for (const Atom& factor : term.factors) part = part * DimAlgebra::substitute(factor, replacement);
    sum = sum + part;
  }
  return sum;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if (a.is_constant() || b.is_constant()) {
    Dim sum = a.is_constant() ? b : a;
    return __builtin_add_overflow(a.constant_, b.constant_, &sum.constant_) ? Dim::unknown() : sum;
  }
  DimAlgebra::Terms terms = DimAlgebra::all_terms(a);
  std::ranges::move(DimAlgebra::all_terms(b), std::back_inserter(terms));
  return DimAlgebra::sum(std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) {
    int64_t product = 0;
    return __builtin_mul_overflow(a.constant_, b.constant_, &product) ? Dim::unknown() : Dim(product);
  }
  if (a == 1 || b == 1) return a == 1 ? b : a;
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  return DimAlgebra::multiply(a, b);
}

Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

Dim floor_div(const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if (b == 0 || b == 1 || b == -1) return a * b;
  if (a.is_constant() && b.is_constant()) return floor_div(a.constant_, b.constant_);
  return DimAlgebra::divide(a, b);
}

Dim min(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return std::min(a.constant_, b.constant_);
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if ((b - a).is_nonnegative()) return a;
  if ((a - b).is_nonnegative()) return b;
  return DimAlgebra::combine(AtomKind::kMin, a, b);
}

Dim max(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return std::max(a.constant_, b.constant_);
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if ((b - a).is_nonnegative()) return b;
  if ((a - b).is_nonnegative()) return a;
  return DimAlgebra::combine(AtomKind::kMax, a, b);
}

Dim broadcast(const Dim& a, const Dim& b) {
  if (a == 1 || b == 1) return a == 1 ? b : a;
  if (a.is_constant() || b.is_constant()) return a.is_constant() ? a : b;
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  return a == b ? a : DimAlgebra::combine(AtomKind::kBroadcast, a, b);
}

std::string to_string(const Dim& dim) {
  if (dim.is_unknown()) return "?";
  if (dim.is_constant()) return std::to_string(dim.constant_);
  return join(DimAlgebra::all_terms(dim), " + ", [](const auto& term) { return DimAlgebra::describe(term); });
}

bool provably_less(const Dim& a, const Dim& b) {
  return a.is_constant() && b.is_constant() ? a.value() < b.value() : (b - a - 1).is_nonnegative();
}

bool differ(const Dim& a, const Dim& b) { return a != b && (provably_less(a, b) || provably_less(b, a)); }

Dim product(std::span<const Dim> dims) {
  Dim result = 1;
  for (const Dim& dim : dims) result = result * dim;
  return result;
}

Dims dims_of(std::span<const int64_t> sizes) { return {sizes.begin(), sizes.end()}; }

bool all_constant(std::span<const Dim> dims) { return std::ranges::all_of(dims, &Dim::is_constant); }

Shape shape_of(std::span<const Dim> dims) {
  Shape shape;
  for (const Dim& dim : dims) shape.push_back(dim.value());
  return shape;
}

std::string to_string(const Dims& dims) { return "[" + join(dims) + "]"; }

}  // namespace runnel
