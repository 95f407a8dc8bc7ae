// The StableHLO operators that the converter leaves where no builtin one will do, and their builtin kin.
#include <algorithm>

#include "tflite/operator_table.h"
#include "tflite/tensors.h"

namespace runnel::tflite {
namespace {

bool has(const Integers& values, int64_t value) { return std::ranges::count(values, value) != 0; }

Integers list_for_each_axis(const flatbuffers::Vector<int64_t>* stored, int rank, int64_t fallback) {
  Integers values = list_of<int64_t>(stored);
  if (values.empty()) values.assign(rank, fallback);
  require(std::ssize(values) == rank, "it has a list of {} for {} axes", values.size(), rank);
  return values;
}

/// Puts `steps - 1` fillers between neighbours.
Expr dilate(Expr x, const Integers& steps, const Expr& filler) {
  Writer& writer = *x.writer;
  for (int64_t axis = 0; axis < std::ssize(steps); ++axis) {
    require(steps[axis] >= 1 && steps[axis] <= INT32_MAX, "cannot dilate by {}", steps[axis]);
    if (steps[axis] == 1) continue;
    const Expr shape = shape_of(x);
    const Expr spaced =
        node("Pad", {unsqueeze(x, {axis + 1}), writer.list({0, steps[axis] - 1}), filler, writer.list({axis + 1})});
    const Expr size = sizes_of(x, {axis}) * static_cast<double>(steps[axis]);
    x = slice(reshape(spaced, concat({slice(shape, 0, 0, axis), size, slice(shape, 0, axis + 1, INT64_MAX)})), axis, 0,
              1 - steps[axis]);
  }
  return x;
}

Expr pad_with_interior(const Call& call) {
  const auto& options = call.options<schema::StablehloPadOptions>();
  const int rank = call.rank(0);
  Integers steps = list_for_each_axis(options.interior(), rank, 0);
  for (int64_t& step : steps) step = checked_add(step, 1);
  const Integers amounts =
      joined(list_for_each_axis(options.low(), rank, 0), list_for_each_axis(options.high(), rank, 0));
  return node("Pad", {dilate(call.input(0), steps, call.input(1)), call.list(amounts), call.input(1)});
}

/// How two values become one, as ONNX names that in an elementwise operator, in a reduction and in a scatter.
struct Combiner {
  std::string_view elementwise;
  std::string_view reduction;
  const char* scatter;
};

constexpr Combiner kSum{"Add", "ReduceSum", "add"};
constexpr Combiner kProduct{"Mul", "ReduceProd", "mul"};
constexpr Combiner kLeast{"Min", "ReduceMin", "min"};
constexpr Combiner kGreatest{"Max", "ReduceMax", "max"};
constexpr Combiner kReplacement{"", "", "none"};

/// A subgraph of one operator, or of none to replace.
Combiner combiner_of(const Call& call, int subgraph) {
  static const std::map<std::string_view, Combiner> kKnown = {
      {"ADD", kSum},           {"MUL", kProduct},      {"MULTIPLY", kProduct},   {"MINIMUM", kLeast},
      {"LOGICAL_AND", kLeast}, {"MAXIMUM", kGreatest}, {"LOGICAL_OR", kGreatest}};
  const std::vector<OperatorDef>& operators = subgraph_at(call.translation().model().file(), subgraph).operators;
  if (operators.empty()) return kReplacement;
  constexpr std::string_view kPrefix = "STABLEHLO_";
  const std::string_view name = operators[0].name;
  const auto found = kKnown.find(name.starts_with(kPrefix) ? name.substr(kPrefix.size()) : name);
  if (operators.size() != 1 || found == kKnown.end()) {
    fail(ErrorCode::kUnsupported, "its subgraph must be one sum, product, minimum or maximum");
  }
  return found->second;
}

/// One axis after another, by gathering each window's elements. The padding holds the initial value, input 1.
Expr reduce_windows(const Call& call, Expr x, const Combiner& combiner, const Integers& sizes, const Integers& strides,
                    const Integers& dilations) {
  require(strides.size() == sizes.size() && dilations.size() == sizes.size(), "its lists differ in length");
  const bool is_bool = call.output_type() == DType::kBool;
  if (is_bool) x = cast(x, DType::kUint8);
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    require(std::min({sizes[axis], strides[axis], dilations[axis]}) >= 1, "its windows are invalid");
    if (sizes[axis] == 1 && strides[axis] == 1) continue;
    const Expr taps = iota(call.list({sizes[axis]})) * call.list({dilations[axis]});
    const Expr room = sizes_of(x, {axis}) - call.list({checked_multiply(sizes[axis] - 1, dilations[axis])});
    const Expr starts =
        node("Range", {call.writer().integer(0), as_scalar(room), call.writer().integer(strides[axis])});
    x = reduce(combiner.reduction, gather(x, unsqueeze(starts, {1}) + taps, axis), {axis + 1}, /*keep_axes=*/false);
  }
  return cast(node(combiner.elementwise, {x, node("CastLike", {as_scalar(call.input(1)), x})}), call.output_type());
}

Expr reduce_window(const Call& call) {
  constexpr std::array kCombiners = {kSum, kProduct, kLeast, kGreatest, kLeast, kGreatest};
  const auto function = static_cast<size_t>(call.options<schema::ReduceWindowOptions>().function()) - 1;
  require(function < kCombiners.size(), "its function is unknown");
  return reduce_windows(call, call.input(0), kCombiners[function], call.integers(2), call.integers(3),
                        call.integers(4));
}

Expr reduce_padded_window(const Call& call) {
  const auto& options = call.options<schema::StablehloReduceWindowOptions>();
  const int rank = call.rank(0);
  const Combiner combiner = combiner_of(call, options.body_subgraph());
  require(!combiner.reduction.empty(), "its subgraph is empty");
  const Expr amounts = flatten(
      transpose(reshape(call.list(list_for_each_axis(options.padding(), 2 * rank, 0)), Integers{rank, 2}), {1, 0}));
  const Expr dilated = dilate(call.input(0), list_for_each_axis(options.base_dilations(), rank, 1), call.input(1));
  return reduce_windows(call, node("Pad", {dilated, amounts, call.input(1)}), combiner,
                        list_for_each_axis(options.window_dimensions(), rank, 1),
                        list_for_each_axis(options.window_strides(), rank, 1),
                        list_for_each_axis(options.window_dilations(), rank, 1));
}

/// How a gather or a scatter lays its slices out. Input 0 is the operand, and input 1 holds where each slice starts.
struct Slices {
  Integers window_axes;     ///< The axes of the result, or of the updates, that run within a slice.
  Integers collapsed_axes;  ///< The operand's axes that have none of those.
  Integers started_axes;    ///< The operand's axis for each element of a start.
  int64_t start_axis;       ///< The axis of input 1 that runs along a start.

  /// Of the result, or of the updates.
  int64_t rank(const Call& call) const {
    return call.rank(1) - (start_axis < call.rank(1) ? 1 : 0) + std::ssize(window_axes);
  }

  /// Where each slice starts on one of the operand's axes, shaped to broadcast with the result.
  Expr start(const Call& call, int64_t axis) const {
    const auto found = std::ranges::find(started_axes, axis);
    if (found == started_axes.end()) return call.writer().integer(0);
    const Expr starts = as_int64(call.input(1));
    return unsqueeze(start_axis < call.rank(1)
                         ? gather(starts, call.writer().integer(found - started_axes.begin()), start_axis)
                         : starts,
                     window_axes);
  }

  /// The axis of the result that runs along one of the operand's, if there is one.
  std::optional<int64_t> window_axis(int64_t axis) const {
    if (has(collapsed_axes, axis)) return std::nullopt;
    const int64_t index = axis - std::ranges::count_if(collapsed_axes, [&](int64_t other) { return other < axis; });
    require(index >= 0 && index < std::ssize(window_axes), "it has too few window axes");
    return window_axes[index];
  }

  /// The positions from `first` on, along the window axis for one of the operand's.
  Expr positions(const Call& call, int64_t axis, const Expr& first, const Expr& size) const {
    const std::optional<int64_t> along = window_axis(axis);
    require(!along || (*along >= 0 && *along < rank(call) && rank(call) <= kMaxRank), "a window axis is out of range");
    return along ? first + unsqueeze(iota(size), count_up(1, rank(call) - *along)) : first;
  }
};

/// A slice moves as far as it must to fit.
Expr gather_slices(const Call& call) {
  const auto& options = call.options<schema::StablehloGatherOptions>();
  const Slices slices{list_of<int64_t>(options.offset_dims()), list_of<int64_t>(options.collapsed_slice_dims()),
                      list_of<int64_t>(options.start_index_map()), options.index_vector_dim()};
  const Integers sizes = list_for_each_axis(options.slice_sizes(), call.rank(0), 1);
  const Expr x = call.input(0);
  Expr places = call.writer().integer(0);
  for (int64_t axis = 0; axis < call.rank(0); ++axis) {
    const Expr length = as_scalar(sizes_of(x, {axis}));
    const Expr size = call.writer().integer(sizes[axis]);
    places = places * length +
             slices.positions(call, axis, minimum(maximum(slices.start(call, axis), 0), length - size), size);
  }
  return gather(flatten(x), places);
}

/// Updates that fall outside go to one more element, which is dropped.
Expr scatter_slices(const Call& call) {
  const auto& options = call.options<schema::StablehloScatterOptions>();
  const Slices slices{list_of<int64_t>(options.update_window_dims()), list_of<int64_t>(options.inserted_window_dims()),
                      list_of<int64_t>(options.scatter_dims_to_operand_dims()), options.index_vector_dim()};
  const Expr x = call.input(0);
  const Expr updates = call.input(2);
  Expr places = call.writer().integer(0);
  Expr margin = places;  // To the nearest edge; negative outside.
  for (int64_t axis = 0; axis < call.rank(0); ++axis) {
    const Expr length = as_scalar(sizes_of(x, {axis}));
    const Expr position = slices.positions(call, axis, slices.start(call, axis),
                                           sizes_of(updates, {slices.window_axis(axis).value_or(0)}));
    places = places * length + position;
    margin = minimum(margin, minimum(position, length - 1 - position));
  }
  places = expand(where(less(margin, 0), node("Size", {x}), places), shape_of(updates));
  const Expr elements = pad(flatten(x), {0}, call.list({0}), call.list({1}));
  const Expr updated = node("ScatterElements", {elements, flatten(places), flatten(updates)},
                            {{"reduction", combiner_of(call, options.update_subgraph()).scatter}});
  return reshape(slice(updated, 0, 0, -1), shape_of(x));
}

}  // namespace

OperatorTable stablehlo_operators() {
  return {
      {"DILATE", [](const Call& call) { return dilate(call.input(0), call.integers(1), call.input(2)); }},
      {"REDUCE_WINDOW", reduce_window},
      {"STABLEHLO_GATHER", gather_slices},
      {"STABLEHLO_PAD", pad_with_interior},
      {"STABLEHLO_REDUCE_WINDOW", reduce_padded_window},
      {"STABLEHLO_SCATTER", scatter_slices},
  };
}

}  // namespace runnel::tflite
