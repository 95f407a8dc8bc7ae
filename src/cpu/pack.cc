#include "cpu/pack.h"

#include "cpu/formats.h"
#include "cpu/formats/codes.h"
#include "cpu/formats/narrow.h"
#include "ops/elementwise.h"
#include "ops/views.h"
#include "rewrite/narrow_weights.h"

namespace runnel::cpu {
namespace {

using Form = Panels::Form;

/// Input 0 is the matrix. The others are the zero points of codes, or the scales and zero points of narrow codes.
struct Pack {
  static constexpr std::string_view kName = "Pack";
  const Target* target;
  Form form;
  int filter_axis;
  int64_t groups = 1;
  int64_t run_length = 0;
  int64_t scale_depth = 0;

  Panels panels(const Shape& matrix) const {
    const int64_t depth = matrix[1 - filter_axis];
    const int64_t padded =
        run_length > 0 ? depth / run_length * round_up(run_length, format_of(form).depth_per_word) : depth;
    return {*target, padded, matrix[filter_axis] / groups, form, scale_depth};
  }

  bool operator==(const Pack&) const = default;

  Type infer(const InferContext& c) const {
    return Type::tensor(DType::kFloat32, {Dim(groups) * panels(shape_of(c.tensor(0).shape)).size()});
  }

  void eval(const EvalContext& c) const {
    const Tensor& matrix = c.input(0);
    const Panels layout = panels(matrix.shape());
    const int64_t row_stride = matrix.strides()[1 - filter_axis];
    const int64_t column_stride = matrix.strides()[filter_axis];
    const bool is_signed = family_of(matrix.dtype()) == TypeFamily::kSigned;
    for (int64_t group = 0; group < groups; ++group) {
      const int64_t first = group * layout.columns();
      float* packed = c.output().data<float>() + group * layout.size();
      if (format_of(form).takes_codes) {
        const CodeMatrix part{matrix.data() + first * column_stride, is_signed, row_stride, column_stride, run_length,
                              c.input(1).data<int32_t>() + first};
        pack(target->kernels, part, layout, packed);
      } else if (matrix.dtype() == DType::kFloat32) {
        pack(target->kernels, StridedMatrix{matrix.data<float>(), row_stride, column_stride}.from_column(first), layout,
             packed);
      } else {
        const NarrowMatrix whole{matrix.data(), is_signed, c.has(1) ? c.input(1).data<float>() : nullptr,
                                 c.has(2) ? c.input(2).data<uint8_t>() : nullptr};
        pack(target->kernels, whole, layout, packed);
      }
    }
  }
};

/// Input 0 is [channels, depth]: floats, or centred codes.
struct PackWinograd {
  static constexpr std::string_view kName = "PackWinograd";
  WinogradFilters filters;

  bool operator==(const PackWinograd&) const = default;

  Type infer(const InferContext& /*c*/) const {
    return Type::tensor(DType::kFloat32, {filters.points(), filters.panels().size()});
  }

  void eval(const EvalContext& c) const {
    const Tensor& matrix = c.input(0);
    if (filters.takes_codes()) return filters.pack_codes(matrix.data<int32_t>(), rows_of(c.output()));
    const Tensor plain = Tensor::empty(DType::kFloat32, {matrix.dim(1), matrix.dim(0)});
    filters.target->kernels.transpose(rows_of(matrix), rows_of(plain), {matrix.dim(0), matrix.dim(1)});
    filters.pack(plain.data<float>(), rows_of(c.output()), 1);
  }
};

/// A transposed matrix is packed from where it lies.
Wire emit_pack(Pack op, Wires inputs) {
  if (inputs[0].op<Transpose>() != nullptr) {
    inputs[0] = inputs[0].operand(0);
    op.filter_axis = 1 - op.filter_axis;
  }
  return emit(op, inputs);
}

Form narrow_form(DType dtype) {
  if (is_float(dtype)) return dtype == DType::kFloat16 ? Form::kFloat16 : Form::kBfloat16;
  return bit_width(dtype) == 8 ? Form::kBytes : Form::kNibbles;
}

}  // namespace

Wire pack_winograd(const WinogradFilters& filters, Wire matrix) { return emit(PackWinograd{filters}, {matrix}); }

Wire pack_floats(const Target& target, const Stage& stage, Wire matrix, int filter_axis) {
  return emit_pack({&target, stage.form, filter_axis, stage.groups}, {matrix});
}

Wire pack_codes(const Target& target, const Stage& stage, Wire matrix, int filter_axis, int64_t run_length,
                Wire zero_points) {
  const int64_t groups = stage.kind == Stage::Kind::kProduct ? stage.groups : 1;
  return emit_pack({&target, stage.form, filter_axis, groups, run_length}, {matrix, zero_points});
}

Wire pack_narrow(const Target& target, Stage& stage, Wire matrix, int filter_axis) {
  // Weights that stay in the cache as floats would only be widened over and over. Those of images meet many rows.
  const int64_t smallest = stage.window.empty() ? target.cache_floats / 4 : target.cache_floats;
  if (stage.groups != 1 || !stage.is_pointwise() || product(matrix.shape()).value() <= smallest) return {};
  const std::optional<NarrowWeights> stored = NarrowWeights::of(matrix, filter_axis);
  if (!stored) return {};
  const Form form = narrow_form(stored->values.dtype());
  const bool has_whole_words = stored->block % format_of(form).depth_per_word == 0 || stored->scales.dim(1) == 1;
  const bool is_as_narrow_anyway = stage.form == Form::kScaled && stored->block == 0;
  if (narrow_kernels(target.kernels, form) == nullptr || !has_whole_words || is_as_narrow_anyway) return {};
  stage.form = form;
  stage.scale_depth = stored->block;
  return emit(Pack{.target = &target, .form = form, .filter_axis = 0, .scale_depth = stored->block},
              {stored->values, stored->scales, stored->zero_points});
}

}  // namespace runnel::cpu
