// Operators that rearrange elements.
#include "ops/movement.h"

#include "base/elements.h"
#include "cuda/lowering.h"
#include "ops/resize.h"

namespace runnel::cuda {
namespace {

Term lower_reshape(const Reshape& /*op*/, const Call& call) { return reshaped(call.operands[0], call.shape); }

Terms lower_view(const Call& call) {
  const Term& x = call.operands[0];
  const bool repeats_work = call.shape.count() > x.size() && x.formula && x.formula->parts > 1;
  const Term source = repeats_work ? call.builder.in_memory(x) : call.builder.without_producer(x);
  return {source.with_layout(call.node.op.view(InferContext(call.types), source.layout, call.shape).value())};
}

Term lower_concat(const Concat& op, const Call& call) {
  constexpr size_t kMostJoined = 4;
  Terms parts = call.operands;
  std::erase_if(parts, [](const Term& part) { return part.size() == 0; });
  const auto is_joinable = [](const Term& part) {
    return !part.formula || (!part.formula->producer && part.formula->parts <= 8);
  };
  if (parts.size() <= kMostJoined && std::ranges::all_of(parts, is_joinable)) {
    Term whole = parts[0];
    for (const Term& part : std::span(parts).subspan(1)) whole = joined(whole, part, op.axis);
    return whole;
  }

  // Each part's kernel writes straight into its place.
  const Term whole = call.builder.allocate(call.dtype, call.shape, call.may_be_half ? DType::kFloat16 : call.dtype);
  int64_t position = 0;
  for (const Term& part : parts) {
    call.builder.store(part, whole.with_layout(whole.layout.sliced(op.axis, position, part.dim(op.axis))));
    position += part.dim(op.axis);
  }
  return whole;
}

/// For an operator that may read some elements several times, and others never.
Term random_access(const Call& call, const Term& term) {
  const bool is_cheap = !term.formula || (!term.formula->producer && term.formula->parts <= 4);
  return is_cheap ? term : call.builder.in_memory(term);
}

Term lower_gather(const Gather& op, const Call& call) {
  const Term data = random_access(call, call.operands[0]);
  const Term indices = random_access(call, call.operands[1]);
  const AxisSplit from(data.shape(), op.axis);
  const auto write = [from](KernelWriter& k, const Formula& self, int width) {
    const std::string message = fmt::format("the index {{}} is outside an axis of size {}", from.size);
    return k.call("movement", "gather",
                  {"i", k.divisor(self.operands[1].size()), k.divisor(from.inner), k.integer(from.size),
                   k.fault(*self.node, message), k.reader(self.operands[0], width), k.reader(self.operands[1], 1)});
  };
  return call.result(Formula{write, {data, indices}, std::min(width_dividing(from.inner), widest(data))});
}

/// Each position along `axis` is a weighted sum of `taps` of `x`'s, or `outside` where the first of those is negative.
struct Resampling {
  int axis;
  std::vector<int64_t> positions;
  Tensor outside;
  int64_t taps = 1;
  std::vector<double> weights{};  ///< Empty if elements are only copied.
};

Term resample(const Call& call, const Term& x, const Resampling& how) {
  const auto table = [&](DType dtype, const auto& values) {
    return call.builder.in_memory(call.builder.table(tensor_of(dtype, {std::ssize(values)}, values)));
  };
  const AxisSplit from(x.shape(), how.axis);
  Shape shape = x.shape();
  shape[how.axis] = std::ssize(how.positions) / how.taps;
  Terms operands = {random_access(call, x), table(DType::kInt32, how.positions)};
  if (!how.weights.empty()) operands.push_back(table(DType::kFloat32, how.weights));

  const auto write = [from, count = shape[how.axis], taps = how.taps, outside = how.outside](
                         KernelWriter& k, const Formula& self, int width) {
    const std::string sizes = join(std::array{k.divisor(count), k.divisor(from.inner), k.integer(from.size)});
    const bool blends = self.operands.size() == 3;
    const std::string tables =
        blends ? join(std::array{k.integer(taps), k.pointer(self.operands[1]), k.pointer(self.operands[2])})
               : k.pointer(self.operands[1]);
    return k.call("movement", fmt::format("{}<{}>", blends ? "blend" : "pick", width),
                  {"i", sizes, tables, k.scalar(outside), k.reader(self.operands[0], width)});
  };
  const int width = std::min(width_dividing(from.inner), widest(operands[0]));
  // A formula that reads its operand many times is one to store, not to repeat.
  Term result = term_of(
      x.dtype, shape,
      {.write = write, .operands = operands, .widest = width, .node = &call.node, .parts = how.taps > 2 ? 8 : 1});
  result.may_be_half = call.may_be_half;
  return result;
}

Term lower_pad(const Pad& op, const Call& call) {
  const std::vector<int64_t> amounts = widen<int64_t>(*call.setting(1));
  const int rank = call.shape.rank();
  Term x = call.operands[0];
  for (int axis = 0; axis < rank; ++axis) {
    if (amounts[axis] == 0 && amounts[rank + axis] == 0) continue;
    x = resample(call, x, {axis, op.sources(x.dim(axis), amounts[axis], amounts[rank + axis]), *call.setting(2)});
  }
  return x;
}

Term lower_resize(const Resize& op, const Call& call) {
  const Tensor outside = tensor_of<double>(call.dtype, {}, {op.extrapolation});
  Term x = call.operands[0];
  for (int index = 0; index < std::ssize(op.axes); ++index) {
    const int axis = op.axes[index];
    const ResizeTaps taps = op.taps(index, x.dim(axis), call.shape[axis], call.setting(2), call.setting(3));
    Resampling how{axis, taps.positions, outside, taps.count};
    if (op.mode != Resize::Mode::kNearest) how.weights = taps.weights;
    for (int64_t position = 0; position < call.shape[axis]; ++position) {
      if (taps.is_outside[position]) how.positions[position * taps.count] = -1;
    }
    x = resample(call, x, how);
  }
  return x;
}

bool accepts_resize(const Node& node) {
  return node.op.as<Resize>()->mode == Resize::Mode::kNearest || has_float32_result(node);
}

}  // namespace

Lowerings movement_lowerings() {
  return {
      {.op = Reshape::kName, .lower = lower_with(lower_reshape), .settings = 0b10, .passes_half = true},
      {.op = Transpose::kName, .lower = lower_view, .passes_half = true},
      {.op = Slice::kName, .lower = lower_view, .settings = 0b110, .passes_half = true},
      {.op = Broadcast::kName, .lower = lower_view, .settings = 0b10, .passes_half = true},
      {.op = Concat::kName, .lower = lower_with(lower_concat), .passes_half = true, .takes_empty_operands = true},
      {.op = Gather::kName, .lower = lower_with(lower_gather)},
      {.op = Pad::kName, .lower = lower_with(lower_pad), .settings = 0b110, .passes_half = true},
      {.op = Resize::kName,
       .lower = lower_with(lower_resize),
       .accepts = accepts_resize,
       .settings = 0b1110,
       .passes_half = true},
  };
}

}  // namespace runnel::cuda
