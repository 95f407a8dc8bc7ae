// One operation, as the function that translates it sees it.
#pragma once

#include <string_view>
#include <vector>

#include "nnrt/signature.h"
#include "nnrt/status.h"
#include "runnel/builder.hpp"

namespace runnel::nnrt {

using Integers = std::vector<int64_t>;

/// For a form whose meaning NNRt leaves open, which the device then counts as lacking.
template <class... Args>
void refuse_if(bool condition, fmt::format_string<const Args&...> format, const Args&... arguments) {
  check<Args...>(!condition, OH_NN_FAILED, format, arguments...);
}

class Translation {
 public:
  /// `inputs` are as stored: a constant is eager, and any other recorded in `builder`.
  Translation(Builder& builder, const Primitive& primitive, std::span<const ModelTensor> tensors,
              std::vector<Array> inputs);

  /// The outputs, in the types that they are declared with.
  std::vector<Array> results() const;

  Builder& builder() const { return builder_; }

  int input_count() const { return static_cast<int>(inputs_.size()); }
  const Array& stored_input(int index) const { return inputs_[index]; }
  /// Decoded, if it is quantized.
  Array input(int index) const;
  std::vector<Operand> inputs() const;
  /// Input 1 of a convolution or a full connection, which may have a scale for each output channel.
  Array weights() const;
  /// Their input 2, whose scale is the product of the other two's if they are quantized.
  Array bias() const;
  /// The elements of an input that must be a constant.
  Integers constant(int index) const;
  int64_t only_constant(int index) const;

  int output_count() const { return static_cast<int>(primitive_.outputs.size()); }
  const ModelTensor& output(int index) const { return tensors_[primitive_.outputs[index]]; }
  /// Whether a result has the shape declared for that output, as far as is known.
  bool fits(const Array& result, int index) const;

  // Parameters, by role. A scalar that is not given and has no default is a failure.
  bool has(std::string_view role) const { return find(role) != nullptr && find(role)->is_given; }
  int64_t integer(std::string_view role) const;
  bool flag(std::string_view role) const { return integer(role) != 0; }
  double real(std::string_view role) const;
  const std::vector<float>& reals(std::string_view role) const { return find(role)->reals; }
  Integers integers(std::string_view role, Integers fallback = {}) const;
  /// A list that must have that length.
  Integers exactly(size_t count, std::string_view role, Integers fallback = {}) const;

 private:
  const Primitive::Setting* find(std::string_view role) const;
  const ModelTensor& declared_input(int index) const { return tensors_[primitive_.inputs[index]]; }
  std::optional<int64_t> quantized_axis() const;
  Array recode(std::string_view name, const Array& x, const ModelTensor& codes, std::optional<int64_t> axis) const;
  Array as_declared(Array result, int index) const;

  Builder& builder_;
  const Primitive& primitive_;
  const Signature& signature_;
  std::span<const ModelTensor> tensors_;
  std::vector<Array> inputs_;
};

bool is_real(DType dtype);

}  // namespace runnel::nnrt
