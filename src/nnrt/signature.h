// What each of NNRt's operations takes, and what it means.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "neural_network_runtime/operation_builder.hpp"
#include "runnel/array.hpp"

namespace runnel::nnrt {

class Translation;

struct Parameter {
  OH_NN_TensorType type;
  /// What translations call it, so that one serves several operations.
  std::string_view role;
  OH_NN_DataType data_type;
  int rank = 0;                      ///< The most that it may have. A scalar may also have the shape [1].
  std::optional<double> fallback{};  ///< A scalar's default.
  std::optional<int64_t> last{};     ///< Of an enumeration, the greatest value.
};

/// How many inputs or outputs an operation has.
struct Count {
  Count(size_t exactly) : least(exactly), most(exactly) {}  // NOLINT(google-explicit-constructor)
  Count(size_t from, size_t to) : least(from), most(to) {}

  size_t least;
  size_t most;
};

inline constexpr size_t kMostOperands = 200;

struct Results {
  Results(Array only) : arrays{std::move(only)} {}             // NOLINT(google-explicit-constructor)
  Results(std::vector<Array> all) : arrays(std::move(all)) {}  // NOLINT(google-explicit-constructor)

  std::vector<Array> arrays;
};

/// Works on real numbers: quantized operands are decoded before it, and the activation and encoding come after.
using Translator = std::function<Results(const Translation&)>;

struct Signature {
  OH_NN_OperationType operation;
  Count inputs;
  Count outputs;
  std::vector<Parameter> parameters;
  Translator translate;
  /// The few checks of operands that NNRt makes as soon as an operation is added.
  void (*check_operands)(const Primitive& primitive, std::span<const ModelTensor> tensors) = nullptr;
};

/// An unknown operation is a failure.
const Signature& signature_of(OH_NN_OperationType operation);

}  // namespace runnel::nnrt
