#include "nnrt/translation.h"

#include <algorithm>

#include "nnrt/descriptions.h"

namespace runnel::nnrt {
namespace {

bool is_quantized(const ModelTensor& tensor) {
  return !tensor.scales.empty() && tensor.data_type != OH_NN_BOOL && !is_real(to_dtype(tensor.data_type));
}

bool is_single(const std::vector<AxisInfo>& axes) { return axes.empty() || (axes.size() == 1 && axes[0].size == 1); }

Array activate(const Array& x, int64_t activation) {
  if (activation == OH_NN_FUSED_NONE) return x;
  return activation == OH_NN_FUSED_RELU ? op("Relu", {x}) : op("Clip", {x, 0, 6});
}

}  // namespace

bool is_real(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kFloat32 || dtype == DType::kFloat64; }

Translation::Translation(Builder& builder, const Primitive& primitive, std::span<const ModelTensor> tensors,
                         std::vector<Array> inputs)
    : builder_(builder),
      primitive_(primitive),
      signature_(signature_of(primitive.operation)),
      tensors_(tensors),
      inputs_(std::move(inputs)) {}

std::vector<Array> Translation::results() const {
  std::vector<Array> results = signature_.translate(*this).arrays;
  check(std::ssize(results) == output_count(), "it gives {} outputs, not {}", results.size(), output_count());
  if (has("activation")) results[0] = activate(results[0], integer("activation"));
  for (int i = 0; i < output_count(); ++i) results[i] = as_declared(results[i], i);
  return results;
}

bool Translation::fits(const Array& result, int index) const {
  const std::vector<AxisInfo> declared = *to_info(output(index)).shape;
  const std::optional<std::vector<AxisInfo>> found = result.info().shape;
  refuse_if(!found, "an operand that decides the result's rank must be a constant");
  const auto agree = [](const AxisInfo& a, const AxisInfo& b) { return !a.size || !b.size || a.size == b.size; };
  // A description cannot have rank 0, so [1] stands for a scalar.
  return std::ranges::equal(*found, declared, agree) || (is_single(*found) && is_single(declared));
}

Array Translation::as_declared(Array result, int index) const {
  const ModelTensor& declared = output(index);
  const DType dtype = to_dtype(declared.data_type);
  const bool holds_positions = result.dtype() == DType::kInt64 && dtype == DType::kInt32;
  if (is_quantized(declared) && is_real(result.dtype())) {
    result = recode("QuantizeLinear", result.astype(DType::kFloat32), declared, quantized_axis());
  } else if (holds_positions) {
    result = result.astype(dtype);
  }
  check(result.dtype() == dtype && fits(result, index), "output {} is {}, but is declared as {}", index, result.info(),
        to_info(declared));
  const bool shows_its_shape = to_string(result.info()) == to_string(to_info(declared));
  return is_dynamic(declared.shape) || shows_its_shape ? result : result.reshape(to_shape(declared.shape));
}

std::optional<int64_t> Translation::quantized_axis() const {
  return find("quantized axis") != nullptr ? std::optional(integer("quantized axis")) : std::nullopt;
}

/// Recorded even for a constant, so that the compiler sees the codes.
Array Translation::recode(std::string_view name, const Array& x, const ModelTensor& codes,
                          std::optional<int64_t> axis) const {
  const bool is_per_axis = codes.scales.size() > 1;
  refuse_if(is_per_axis && !axis, "NNRt does not say along which axis this operand's {} scales run",
            codes.scales.size());
  const Shape shape = is_per_axis ? Shape{-1} : Shape{};
  const Array scales = runnel::constant(codes.scales, DType::kFloat32).reshape(shape);
  const Array zero_points = runnel::constant(codes.zero_points, to_dtype(codes.data_type)).reshape(shape);
  return builder_.add(name, {x, scales, zero_points}, is_per_axis ? Attributes{{"axis", *axis}} : Attributes())[0];
}

Array Translation::input(int index) const {
  const ModelTensor& declared = declared_input(index);
  return is_quantized(declared) ? recode("DequantizeLinear", inputs_[index], declared, quantized_axis())
                                : inputs_[index];
}

std::vector<Operand> Translation::inputs() const {
  std::vector<Operand> all;
  all.reserve(inputs_.size());
  for (int i = 0; i < input_count(); ++i) all.emplace_back(input(i));
  return all;
}

Array Translation::weights() const {
  return is_quantized(declared_input(1)) ? recode("DequantizeLinear", inputs_[1], declared_input(1), 0) : inputs_[1];
}

Array Translation::bias() const {
  ModelTensor codes{declared_input(2).data_type};
  if (codes.data_type != OH_NN_INT32 || !is_quantized(declared_input(0))) return input(2);
  for (const double scale : declared_input(1).scales) codes.scales.push_back(scale * declared_input(0).scales[0]);
  check(!codes.scales.empty(), "the input is quantized, but the weights are not");
  codes.zero_points.resize(codes.scales.size());
  return recode("DequantizeLinear", inputs_[2], codes, 0);
}

Integers Translation::constant(int index) const {
  refuse_if(inputs_[index].is_recorded(), "input {} must be a constant", index);
  check(!is_real(inputs_[index].dtype()), "input {} must hold integers", index);
  return inputs_[index].astype(DType::kInt64).values<int64_t>();
}

int64_t Translation::only_constant(int index) const {
  const Integers all = constant(index);
  check(all.size() == 1, "input {} must hold one number", index);
  return all[0];
}

const Primitive::Setting* Translation::find(std::string_view role) const {
  const auto found = std::ranges::find(signature_.parameters, role, &Parameter::role);
  return found != signature_.parameters.end() ? primitive_.find(found->type) : nullptr;
}

int64_t Translation::integer(std::string_view role) const { return exactly(1, role, find(role)->integers)[0]; }

double Translation::real(std::string_view role) const {
  check(reals(role).size() == 1, "the {} must be given, as one number", role);
  return reals(role)[0];
}

Integers Translation::integers(std::string_view role, Integers fallback) const {
  return has(role) ? find(role)->integers : std::move(fallback);
}

Integers Translation::exactly(size_t count, std::string_view role, Integers fallback) const {
  Integers list = integers(role, std::move(fallback));
  check(!list.empty(), "the {} must be given", role);
  check(list.size() == count, "the {} must have {} numbers, not {}", role, count, list.size());
  return list;
}

}  // namespace runnel::nnrt
