#include "cpu/coding.h"

#include "ops/quantize.h"

namespace runnel::cpu {

std::optional<Coding> coding_of(const Node& node) {
  const std::optional<double> scale = node.input(1).scalar();
  const std::optional<double> zero_point = node.input(2).scalar();
  const DType dtype = node.input(2).dtype();
  if (node.is_constant || !scale || !zero_point || !is_tuned_code(dtype) ||
      !std::isnormal(static_cast<float>(*scale)) || *scale < 0 || node.input(0).rank() != node.output().rank()) {
    return std::nullopt;
  }
  return Coding{dtype, static_cast<float>(*scale), static_cast<int32_t>(*zero_point)};
}

std::optional<Coding> coding_behind(Wire wire) {
  return wire.op<Dequantize>() != nullptr ? coding_of(*wire.producer()) : std::nullopt;
}

void decode(const Kernels& kernels, const Coding& coding, AnyRows from, Rows to, Extent extent) {
  const auto [rows, columns] = extent.merged_for(from, to);
  for (int64_t row = 0; row < rows; ++row) kernels.decode(coding, from.row(row), to.row(row), columns);
}

void encode(const Kernels& kernels, const Coding& coding, ConstRows from, AnyRows to, Extent extent) {
  const auto [rows, columns] = extent.merged_for(from, to);
  for (int64_t row = 0; row < rows; ++row) kernels.encode(coding, from.row(row), to.row(row), columns);
}

std::string describe_codings(std::span<const Coding> inputs, const Coding& output) {
  return fmt::format("{} to {}", join(inputs, ", ", [](const Coding& input) { return input.dtype; }), output.dtype);
}

}  // namespace runnel::cpu
