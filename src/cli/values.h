// Values as a person reads them.
#pragma once

#include <optional>
#include <string>

#include "runnel/value.hpp"

namespace runnel::cli {

/// The element of a dense tensor at a row-major index.
std::string element_text(const Tensor& tensor, int64_t index);

/// A complex tensor as real numbers, with a last axis of 2. Any other as it is.
Tensor as_reals(const Tensor& tensor);

/// Over the elements that are finite.
struct Statistics {
  double least = 0;
  double mean = 0;
  double most = 0;
  int64_t not_finite = 0;
};

/// None unless the value is a tensor of numbers that is not empty.
std::optional<Statistics> statistics_of(const Value& value);

/// The elements if they are few, else their statistics or the first of them.
std::string preview(const Value& value);

}  // namespace runnel::cli
