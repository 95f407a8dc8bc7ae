// Operators that rearrange elements.
#include "ops/movement.h"

#include "base/elements.h"
#include "cuda/lowering.h"
#include "ops/indexing.h"
#include "ops/resize.h"
#include "ops/splice.h"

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
  call.builder.store_in_turn(parts, whole, op.axis);
  return whole;
}

/// For an operator that may read some elements several times, and others never.
Term random_access(const Call& call, const Term& term) {
  const bool is_cheap = !term.formula || (!term.formula->producer && term.formula->parts <= 4);
  return is_cheap ? term : call.builder.in_memory(term);
}

std::string write_bad_index(KernelWriter& k, const Node& node, int64_t size) {
  return k.fault(node, fmt::format("the index {{}} is outside an axis of size {}", size));
}

Term lower_gather(const Gather& op, const Call& call) {
  const Term data = random_access(call, call.operands[0]);
  const Term indices = random_access(call, call.operands[1]);
  const AxisSplit from(data.shape(), op.axis);
  const auto write = [from](KernelWriter& k, const Formula& self, int width) {
    return k.call(
        "movement", "gather",
        {"i", k.divisor(self.operands[1].size()), k.divisor(from.inner), k.integer(from.size),
         write_bad_index(k, *self.node, from.size), k.reader(self.operands[0], width), k.reader(self.operands[1], 1)});
  };
  return call.result(Formula{write, {data, indices}, std::min(width_dividing(from.inner), widest(data))});
}

/// Where a gathered element lies: in `rest`, moved along the axes from the first indexed one by each of `indices`.
struct Places {
  Layout rest;
  Terms indices;  ///< Each has the result's shape.
};

Places places_of(const Addressing& addressing, const Strides& strides, const Term& indices, const Shape& shape) {
  if (addressing.kind == Addressing::Kind::kElements) {
    Layout rest{shape, strides};
    rest.strides[addressing.axis] = 0;
    return {rest, {indices}};
  }
  const int tuple_axes = indices.shape().rank() - 1;
  Places places{{shape, {}}, {}};
  Layout member{shape, {}, indices.layout.offset};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int data_axis = axis < tuple_axes ? axis : axis + strides.rank() - shape.rank();
    places.rest.strides.push_back(axis < addressing.axis || axis >= tuple_axes ? strides[data_axis] : 0);
    member.strides.push_back(axis < tuple_axes ? indices.layout.strides[axis] : 0);
  }
  for (int64_t i = 0; i < indices.dim(-1); ++i, member.offset += indices.layout.strides.back()) {
    places.indices.push_back(indices.with_layout(member));
  }
  return places;
}

Term lower_gather_at(const GatherAt& op, const Call& call) {
  const Term data = random_access(call, call.operands[0]);
  const Strides strides = dense_strides(data.shape());
  Places places = places_of(op.addressing, strides, random_access(call, call.operands[1]), call.shape);
  const auto write = [strides, rest = places.rest, first_axis = op.addressing.axis](
                         KernelWriter& k, const Formula& self, int /*width*/) {
    const Term& from = self.operands.back();
    std::string position = k.offset(rest, "i");
    for (int i = 0; i + 1 < std::ssize(self.operands); ++i) {
      const int64_t size = from.dim(first_axis + i);
      const std::string along =
          k.call("movement", "checked_index",
                 {k.elements(self.operands[i], 1) + "[0]", k.integer(size), write_bad_index(k, *self.node, size)});
      position += fmt::format(" + {} * {}", along, k.integer(strides[first_axis + i]));
    }
    return fmt::format("{}({})", k.reader(from, 1), position);
  };
  places.indices.push_back(data);
  return call.result(Formula{write, places.indices, 1});
}

Term lower_splice(const Splice& /*op*/, const Call& call) {
  Term cache = random_access(call, call.operands[Splice::kCache]);
  Shape added = call.shape;
  added[Splice::kAxis] -= cache.dim(Splice::kAxis);
  if (added.count() != 0) {
    const Term filling = zeros(call.dtype, added);
    cache = cache.size() == 0 ? filling : joined(cache, filling, Splice::kAxis);
  }
  const Term update = random_access(call, call.operands[Splice::kUpdate]);
  if (update.size() == 0) return cache;

  const auto write = [shape = call.shape](KernelWriter& k, const Formula& self, int width) {
    const int64_t size = shape[Splice::kAxis];
    const int64_t count = self.operands[1].dim(Splice::kAxis);
    const std::string message = fmt::format("{} positions from {{}} on do not fit a cache of {}", count, size);
    return k.call(
        "movement", "splice",
        {"i", k.divisor(shape[1]), k.divisor(size), k.divisor(shape[3]), k.integer(count), k.fault(*self.node, message),
         k.reader(self.operands[0], width), k.reader(self.operands[1], width), k.reader(self.operands[2], 1)});
  };
  const int width = std::min({width_dividing(call.shape[3]), widest(cache), widest(update)});
  return call.result(Formula{write, {cache, update, random_access(call, call.operands[Splice::kStarts])}, width});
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

/// Empty tuples name all of the data, and planning takes an empty operand to mean that no element matters.
bool accepts_gather_at(const Node& node) {
  return node.op.as<GatherAt>()->addressing.kind == Addressing::Kind::kElements || node.input(1).dim(-1) != 0;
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
      {.op = GatherAt::kName, .lower = lower_with(lower_gather_at), .accepts = accepts_gather_at},
      {.op = Splice::kName,
       .lower = lower_with(lower_splice),
       .settings = 1U << Splice::kLength,
       .takes_empty_operands = true},
      {.op = Pad::kName, .lower = lower_with(lower_pad), .settings = 0b110, .passes_half = true},
      {.op = Resize::kName,
       .lower = lower_with(lower_resize),
       .accepts = accepts_resize,
       .settings = 0b1110,
       .passes_half = true},
  };
}

}  // namespace runnel::cuda
