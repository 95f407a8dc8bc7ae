#include "cuda/term.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "cuda/kernel_writer.h"

namespace runnel::cuda {

Address Term::first() const {
  return {address.base, address.index, address.offset + layout.offset * static_cast<int64_t>(element_size(stored_as))};
}

Term Term::with_layout(const Layout& view) const {
  Term term = *this;
  term.layout = view;
  return term;
}

Term term_of(DType dtype, const Shape& shape, Formula formula) {
  formula.widest = std::min(formula.widest, width_dividing(shape.count()));
  for (const Term& operand : formula.operands) {
    formula.parts += operand.formula ? operand.formula->parts : 1;
    if (producer_of(operand) != nullptr) formula.producer = operand.formula->producer;
  }
  return {dtype, Layout::dense(shape), std::make_shared<Formula>(std::move(formula))};
}

const Producer* producer_of(const Term& term) { return term.formula ? term.formula->producer.get() : nullptr; }

int width_dividing(int64_t size) { return static_cast<int>(std::gcd<int64_t>(size, kWidest)); }

Layout merged(const Layout& layout) {
  Shape shape = layout.shape;
  std::array strides = {layout.strides};
  merge_axes(shape, strides);
  return {shape, strides[0], layout.offset};
}

int widest(const Term& term) {
  const int width = width_dividing(merged(term.layout).shape.back());
  return term.formula && term.is_in_order() ? std::min(width, term.formula->widest) : width;
}

Term reshaped(const Term& term, const Shape& shape) {
  if (const std::optional<Layout> layout = term.layout.reshaped(shape)) return term.with_layout(*layout);
  const auto write = [](KernelWriter& k, const Formula& self, int width) {
    return k.elements(self.operands[0], width);
  };
  Term nested = term_of(term.dtype, shape, {write, {term}, widest(term)});
  nested.may_be_half = term.may_be_half;
  return nested;
}

Term permuted(const Term& term, const std::vector<int>& order) { return term.with_layout(term.layout.permuted(order)); }

Term immediate(const Tensor& value, const Shape& shape) {
  const auto write = [value](KernelWriter& k, const Formula& /*self*/, int width) {
    return fmt::format("splat<{}>({})", width, k.scalar(value));
  };
  return term_of(value.dtype(), shape, {write});
}

Term kernel_result(const Shape& shape) {
  return term_of(DType::kFloat32, shape,
                 {[](KernelWriter& /*k*/, const Formula& /*self*/, int /*width*/) { return "result"; }});
}

Term zeros(DType dtype, const Shape& shape) { return immediate(Tensor::zeros(dtype, {}), shape); }

Term joined(const Term& first, const Term& second, int axis) {
  Shape shape = first.shape();
  shape[axis] += second.dim(axis);
  const int64_t run = shape.slice(axis, shape.rank()).count();
  const int64_t first_run = first.shape().slice(axis, shape.rank()).count();
  const int whole = std::min({width_dividing(run), width_dividing(first_run), widest(first), widest(second)});
  const auto write = [=](KernelWriter& k, const Formula& self, int width) {
    const int read = width <= whole ? width : 1;  // A vector that may span both parts is read lane by lane.
    const std::string joining = k.call("movement", "join",
                                       {"i", k.divisor(run), k.integer(first_run), k.reader(self.operands[0], read),
                                        k.reader(self.operands[1], read)});
    return read == width ? joining : fmt::format("read_strided<{}>([&](int i) {{ return {}; }}, i, 1)", width, joining);
  };
  return term_of(first.dtype, shape, {write, {first, second}, whole > 1 ? whole : width_dividing(run)});
}

}  // namespace runnel::cuda
