// Prints the microseconds that small eager operations take from C++. bench/eager.py shows them beside Python's.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <runnel/runnel.hpp>

namespace {

/// The least of several rounds.
template <class Operation>
void report(const char* formula, const Operation& operation) {
  constexpr int kCalls = 5000;
  std::chrono::duration<double, std::micro> least = std::chrono::hours(1);
  for (int round = 0; round < 20; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < kCalls; ++call) operation();
    least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - start);
  }
  std::printf("%s\t%f\n", formula, least.count() / kCalls);
}

}  // namespace

int main() {
  const runnel::Array a = runnel::ones({4, 4});
  const runnel::Array b = runnel::ones({4, 4});
  report("a + b", [&] { return a + b; });
  report("a * 2", [&] { return a * 2; });
  report("a < b", [&] { return a < b; });
  report("exp(a)", [&] { return runnel::op("Exp", {a}); });
  report("a @ b", [&] { return matmul(a, b); });
  report("a.sum()", [&] { return a.sum(); });
  report("a.max(1)", [&] { return a.max(1); });
  report("a.reshape(16)", [&] { return a.reshape({16}); });
  report("a[1]", [&] { return a[1]; });
}
