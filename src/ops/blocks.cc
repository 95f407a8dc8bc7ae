#include "ops/blocks.h"

#include "base/strided.h"

namespace runnel {

void for_each_run(const EvalContext& c, FunctionRef<void(const Run&)> visit) {
  const Tensor& output = c.output();
  if (output.size() == 0) return;
  Shape shape = output.shape();
  std::array<Strides, 3> strides;
  for (int i = 0; i < c.size(); ++i) strides.at(i) = Layout::of(c.input(i)).broadcast(shape).strides;
  merge_axes(shape, std::span(strides).first(c.size()));

  const auto address = [](const Tensor& tensor, int64_t offset) {
    return tensor.data() + offset * static_cast<int64_t>(element_size(tensor.dtype()));
  };
  const int64_t length = shape.back();
  c.run().for_ranges(output.size(), /*nanoseconds=*/1, [&](Range part, int /*seat*/) {
    for (int64_t first = part.begin; first < part.end;) {
      Run run{address(output, first), std::min({kLongestRun, length - first % length, part.end - first}), {}, {}};
      for (int i = 0; i < c.size(); ++i) {
        run.inputs[i] = address(c.input(i), offset_of(first, shape, strides[i]));
        run.strides[i] = strides[i].back();
      }
      visit(run);
      first += run.count;
    }
  });
}

}  // namespace runnel
