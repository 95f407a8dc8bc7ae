#pragma once

#include <memory>
#include <optional>

#include "graph/graph.h"

namespace runnel {

/// Float64 numbers in the shape in input 0. Each run of a loaded model goes on with one stream.
class Random {
 public:
  enum class Distribution : uint8_t {
    kUniform,  ///< From 0 up to 1. With a seed, these are the numbers that NumPy's RandomState gives.
    kNormal,
  };

  static constexpr std::string_view kName = "Random";
  static constexpr Traits kTraits{.impure = true};

  Random(Distribution distribution, std::optional<uint32_t> seed);

  Type infer(const InferContext& c) const { return Type::tensor(DType::kFloat64, c.integers(0)); }
  void eval(const EvalContext& c) const;

 private:
  struct Stream;

  Distribution distribution_;
  std::shared_ptr<Stream> stream_;
};

}  // namespace runnel
