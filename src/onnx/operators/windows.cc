#include "onnx/operators/windows.h"

#include "onnx/formulas.h"
#include "ops/conv.h"

namespace runnel::onnx {

Window read_window(const Call& call, const std::vector<int64_t>& kernel) {
  using enum WindowAxis::Padding;
  const size_t rank = kernel.size();
  const auto list = [&](std::string_view attribute, size_t count, int64_t fallback) {
    std::vector<int64_t> values = call.integers(attribute);
    if (values.empty()) values.assign(count, fallback);
    require(values.size() == count, "\"{}\" must have {} values, but has {}", attribute, count, values.size());
    return values;
  };
  const std::vector<int64_t> strides = list("strides", rank, 1);
  const std::vector<int64_t> dilations = list("dilations", rank, 1);
  std::vector<int64_t> pads = list("pads", 2 * rank, 0);
  const WindowAxis::Padding stated = call.flag("ceil_mode") ? kRoundUp : kExplicit;
  const auto padding = call.choice<WindowAxis::Padding>(
      "auto_pad",
      {{"NOTSET", stated}, {"", stated}, {"VALID", stated}, {"SAME_UPPER", kSameUpper}, {"SAME_LOWER", kSameLower}});
  if (padding != stated || call.text("auto_pad", "") == "VALID") pads.assign(2 * rank, 0);

  Window window;
  for (size_t i = 0; i < rank; ++i) {
    window.push_back({kernel[i], strides[i], dilations[i], pads[i], pads[rank + i], padding});
    window.back().output_size(Dim::unknown());  // Checks the numbers before any arithmetic on them.
  }
  return window;
}

std::vector<int64_t> kernel_of(const Call& call, int filters) {
  expect_rank_at_least(call.input(filters), 3, "the filters");
  std::vector<int64_t> kernel;
  for (int axis = 2; axis < call.input(filters).rank(); ++axis) kernel.push_back(call.fixed_dim(filters, axis));
  return kernel;
}

int64_t group_count(const Call& call) { return checked_count(call.integer("group", 1), "the number of groups"); }

Wire convolve(const Call& call, Wire image, Wire filters, const std::vector<int64_t>& kernel) {
  expect_rank(image, filters.rank(), "the image");
  return emit(Conv{read_window(call, kernel), group_count(call)}, {channels_last(image), channels_last(filters)});
}

}  // namespace runnel::onnx
