// Operators that read or write at given indices.
#include "ops/indexing.h"

#include "onnx/formulas.h"
#include "onnx/operator_table.h"

namespace runnel::onnx {
namespace {

Wire lower_gather(const Call& call) {
  return gather(call.input(0), call.input(1), call.axis("axis", 0, call.input(0).rank()));
}

Addressing elements(const Call& call) { return elements_along(call.axis("axis", 0, call.input(0).rank())); }

Addressing tuples(const Call& call) {
  call.fixed_dim(1, -1);  // The tuples' length decides the rank.
  return tuples_from(call.axis("batch_dims", 0, call.input(0).rank()));
}

Lowering gather_at(Addressing (*addressing)(const Call&)) {
  return [addressing](const Call& call) { return emit(GatherAt{addressing(call)}, {call.input(0), call.input(1)}); };
}

/// The mean of what is there and its updates. Integers round down.
Wire scatter_mean(const Addressing& addressing, Wire data, Wire indices, Wire updates) {
  const bool is_signed = family_of(data.dtype()) == TypeFamily::kSigned;
  const DType wide = is_float(data.dtype()) ? DType::kFloat64 : (is_signed ? DType::kInt64 : DType::kUint64);
  const auto add_up = [&](Wire first, Wire more) {
    return emit(ScatterAt{addressing, ReduceKind::kSum}, {first, indices, more});
  };
  const Wire one = data.graph().scalar(wide, 1);
  const Wire counts = add_up(broadcast_to(one, data.shape()), broadcast_to(one, updates.shape()));
  if (is_float(wide)) return cast_like(add_up(cast(data, wide), cast(updates, wide)) / counts, data);

  // Quotients and remainders are summed apart, so that nothing overflows.
  const Wire update_counts = emit(GatherAt{addressing}, {counts, indices});
  const auto quotient = [&](Wire x, Wire n) { return cast(x, wide) / n; };
  const auto remainder = [&](Wire x, Wire n) { return binary(BinaryKind::kRemainder, cast(x, wide), n); };
  const Wire wholes = add_up(quotient(data, counts), quotient(updates, update_counts));
  const Wire rest = add_up(remainder(data, counts), remainder(updates, update_counts));
  return cast_like(wholes + (rest - modulo(rest, counts)) / counts, data);
}

Lowering scatter_at(Addressing (*addressing)(const Call&)) {
  return [addressing](const Call& call) {
    using enum ReduceKind;
    const auto reduction = call.choice<std::optional<ReduceKind>>(
        "reduction",
        {{"none", std::nullopt}, {"add", kSum}, {"mul", kProduct}, {"min", kMin}, {"max", kMax}, {"mean", kMean}});
    if (reduction == kMean) return scatter_mean(addressing(call), call.input(0), call.input(1), call.input(2));
    return emit(ScatterAt{addressing(call), reduction}, {call.input(0), call.input(1), call.input(2)});
  };
}

Wire lower_tensor_scatter(const Call& call) {
  const Wire cache = call.input(0);
  const Wire update = call.input(1);
  const int axis = call.axis("axis", -2, cache.rank());
  expect_rank(update, cache.rank(), "the update");
  Wire places = along(iota(call.graph(), update.dim(axis)), axis, axis + 1);
  if (call.has_input(2)) places = places + along(call.input(2), 0, axis + 1);
  if (call.choice<bool>("mode", {{"linear", false}, {"circular", true}})) {
    places = modulo(places, size_like(places, cache.dim(axis)));
  }
  const Wire indices = unsqueeze(broadcast_to(places, dims(update, 0, axis + 1)), {-1});
  return emit(ScatterAt{tuples_from(axis)}, {cache, indices, update});
}

Wire lower_compress(const Call& call) {
  const Wire x = call.has("axis") ? call.input(0) : flatten(call.input(0));
  return gather(x, true_positions(call.input(1)), call.axis("axis", 0, x.rank()));
}

Wire lower_one_hot(const Call& call) {
  const int rank = call.input(0).rank() + 1;
  const int axis = call.axis("axis", -1, rank);
  const Dim depth = as_size(call.input(1));
  const Wire indices = unsqueeze(as_int64(call.input(0)), {axis});
  const Wire classes = select(less(indices, 0), indices + call.graph().size(depth), indices);
  const Wire values = reshape(call.input(2), {2});
  return select(equal(classes, along(iota(call.graph(), depth), axis, rank)), element(values, 1), element(values, 0));
}

Wire lower_reverse_sequence(const Call& call) {
  const Wire x = call.input(0);
  expect_rank_at_least(x, 2, "the input");
  const int time_axis = call.axis("time_axis", 0, 2);
  require(call.axis("batch_axis", 1, 2) != time_axis, "the batch and time axes are the same");
  const Wire by_batch = move_axis(x, time_axis, 1);
  const Wire lengths = reshape(call.input(1), {by_batch.dim(0), 1, 1});
  const Wire steps = along(iota(call.graph(), by_batch.dim(1)), 0, 2);
  const Wire sources = select(less(steps, lengths), lengths - 1 - steps, steps);
  return move_axis(emit(GatherAt{tuples_from(1)}, {by_batch, sources}), 1, time_axis);
}

}  // namespace

OperatorTable indexing_operators() {
  return {
      {"Compress", lower_compress},
      {"Gather", lower_gather},
      {"GatherElements", gather_at(elements)},
      {"GatherND", gather_at(tuples)},
      {"OneHot", lower_one_hot},
      {"ReverseSequence", lower_reverse_sequence},
      {"Scatter", scatter_at(elements)},
      {"ScatterElements", scatter_at(elements)},
      {"ScatterND", scatter_at(tuples)},
      {"TensorScatter", lower_tensor_scatter},
  };
}

}  // namespace runnel::onnx
