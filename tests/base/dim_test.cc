#include "base/dim.h"

#include <gtest/gtest.h>

#include <cmath>

#include "support/random.h"

namespace runnel::test {
namespace {

using Values = std::array<int64_t, 3>;

/// A symbolic size, and what integer arithmetic makes of the same formula.
struct Formula {
  Dim symbolic;
  int64_t value;
};

Formula random_formula(Random& random, const Values& symbols, int depth) {
  if (depth == 0 || random.chance(0.15)) {
    const int symbol = random.index(symbols.size());
    const int64_t number = random.integer(-3, 6);
    return random.chance(0.6) ? Formula{Dim::symbol(symbol), symbols.at(symbol)} : Formula{number, number};
  }
  Formula a = random_formula(random, symbols, depth - 1);
  const Formula b = random_formula(random, symbols, random.index(depth));
  switch (random.integer(0, 6)) {
    case 0: return {a.symbolic + b.symbolic, a.value + b.value};
    case 1: return {a.symbolic - b.symbolic, a.value - b.value};
    case 2: return {a.symbolic * b.symbolic, a.value * b.value};
    case 3: return {min(a.symbolic, b.symbolic), std::min(a.value, b.value)};
    case 4: return {max(a.symbolic, b.symbolic), std::max(a.value, b.value)};
    default: break;
  }
  if (b.value == 0) return a;  // Cancelling a factor supposes that it is not zero.
  const double quotient = std::floor(static_cast<double>(a.value) / static_cast<double>(b.value));
  return {floor_div(a.symbolic, b.symbolic), static_cast<int64_t>(quotient)};
}

TEST(Dim, AgreesWithIntegerArithmetic) {
  Random random(1);
  int known = 0;
  for (int round = 0; round < 20000 && !HasFailure(); ++round) {
    const Values symbols = {random.integer(0, 3), random.integer(0, 12), random.integer(0, 40)};
    const auto [a, x] = random_formula(random, symbols, 4);
    const auto [b, y] = random_formula(random, symbols, 2);
    if (a.is_unknown()) continue;
    ++known;
    const auto context = [&, &p = a, &q = b] { return fmt::format("{} and {} at {}", p, q, join(symbols)); };
    EXPECT_EQ(a.substitute([&](int id) { return Dim(symbols.at(id)); }).value(), x) << context();
    EXPECT_TRUE(!a.is_nonnegative() || x >= 0) << context();
    EXPECT_TRUE(a != b || x == y) << context();
    EXPECT_TRUE(!differ(a, b) || x != y) << context();
    EXPECT_TRUE(!provably_less(a, b) || x < y) << context();
  }
  EXPECT_GT(known, 19000);
}

TEST(Dim, ProvesWhatShapeArithmeticNeeds) {
  const Dim n = Dim::symbol(0);
  const Dim m = Dim::symbol(1);
  const Dim half = ceil_div(n, 2);
  const std::pair<Dim, Dim> equal[] = {
      {n * m + n, (m + 1) * n},
      {n + m - n, m},
      {floor_div(n * m * 12, m * 4), n * 3},
      {floor_div(n * 6 + 4, 2), n * 3 + 2},
      {floor_div(n + 2 - 3, 2) + 1, half},
      {ceil_div(half, 2), ceil_div(n, 4)},
      {floor_div((n + 1) * (m + 2) * 8, (n + 1) * (m + 2)), 8},
      {min(n, n + m), n},
      {max(n, 0), n},
      {max(max(n, m), n), max(m, n)},
      {broadcast(n, 1), n},
      {broadcast(n, 5), 5},
      {broadcast(broadcast(n, m), m), broadcast(m, n)},
  };
  for (const auto& [a, b] : equal) EXPECT_TRUE(a == b) << fmt::format("{} and {}", a, b);
  EXPECT_TRUE(differ(n, n + 1));
  EXPECT_FALSE(differ(n, m));
  EXPECT_FALSE(differ(n * 2, n));
  EXPECT_FALSE(broadcast(n, m) == n);
  EXPECT_FALSE(half * 2 == n);
}

TEST(Dim, KnowsNothingOfAnUnknown) {
  const Dim unknown = Dim::unknown();
  EXPECT_FALSE(unknown == Dim::unknown());
  EXPECT_FALSE(differ(unknown, 0));
  EXPECT_FALSE(unknown.is_nonnegative());
  for (const Dim& result : {unknown + 1, unknown * 2, floor_div(4, unknown), min(unknown, 1), max(1, unknown)}) {
    EXPECT_TRUE(result.is_unknown());
  }
}

TEST(Dim, GivesUpOnOverflowAndOnLongExpressions) {
  EXPECT_TRUE((Dim(INT64_MAX) + 1).is_unknown());
  EXPECT_TRUE((Dim::symbol(0) * INT64_MAX * 2).is_unknown());
  EXPECT_TRUE(floor_div(Dim(INT64_MIN), -1).is_unknown());
  Dim growing = 1;
  for (int id = 0; id < 100; ++id) growing = growing * (Dim::symbol(id) + 1);
  EXPECT_TRUE(growing.is_unknown());
}

}  // namespace
}  // namespace runnel::test
