#pragma once

#include <string>

#include "support/compare.h"
#include "support/example.h"

namespace runnel::test {

struct RuleCase {
  const char* name;
  Wire (*build)(Example& e);
  /// The operators that remain, in order, as in "Conv add clamp". Constants and sizes are left out.
  const char* remaining;
};

/// Optimizes what each case builds. That must leave the stated operators, and the reference's result as it was.
void expect_outcomes(std::initializer_list<RuleCase> cases, const Tolerance& tolerance = {});

}  // namespace runnel::test
