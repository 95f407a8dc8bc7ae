// Operators that read, write or find positions.
#include <cfloat>

#include "tflite/codes.h"
#include "tflite/operator_table.h"
#include "tflite/tensors.h"

namespace runnel::tflite {
namespace {

/// Batch axes lead both the data and the indices. GatherND takes those, if the gathered axis comes right after them.
Expr gather_in_batches(const Call& call, int64_t axis, int64_t batch) {
  const int64_t rank = call.rank(0);
  require(batch >= 0 && batch <= axis && axis < rank && batch <= call.rank(1),
          "its axis and batch axes do not suit its inputs");
  const Integers order =
      joined(joined(joined(count_up(0, batch), {axis}), count_up(batch, axis)), count_up(axis + 1, rank));
  const Expr picked =
      node("GatherND", {transpose(call.input(0), order), unsqueeze(call.indices(1), {-1})}, {{"batch_dims", batch}});
  const int64_t between = call.rank(1);
  const int64_t rest = between + axis - batch;
  const Integers leading = joined(joined(count_up(0, batch), count_up(between, rest)), count_up(batch, between));
  return transpose(picked, joined(leading, count_up(rest, rest + rank - axis - 1)));
}

Expr gather_slices(const Call& call) {
  const auto& options = call.options<schema::GatherOptions>();
  const int64_t batch = options.batch_dims() + (options.batch_dims() < 0 ? call.rank(1) : 0);
  if (batch == 0) return gather(call.input(0), call.indices(1), options.axis());
  return gather_in_batches(call, options.axis() + (options.axis() < 0 ? call.rank(0) : 0), batch);
}

/// A quantized table stays so, and only the rows that are picked become floats.
Expr embedding_lookup(const Call& call) {
  const Expr rows = call.sizes(0);
  if (call.is_blockwise(1)) return gather(call.real(1), rows);
  if (!is_float(call.output_type()) || is_float(call.input_tensor(1).dtype)) return gather(call.input(1), rows);
  const Codes table = symmetric_weights(call, 1);
  const bool is_per_row = call.input_tensor(1).quantization.scale.size() > 1;
  const Expr scale = is_per_row ? unsqueeze(gather(table.scale, rows), count_up(1, call.rank(1))) : table.scale;
  return cast(as_float32(gather(table.values, rows)) * scale, call.output_type());
}

Expr scatter_nd(const Call& call) {
  const bool is_bool = call.output_type() == DType::kBool;
  const Expr updates = is_bool ? cast(call.input(1), DType::kInt32) : call.input(1);
  const Expr zeros = expand(scalar_like(updates, 0), call.sizes(2));
  return cast(node("ScatterND", {zeros, call.indices(0), updates}, {{"reduction", "add"}}), call.output_type());
}

Expr sparse_to_dense(const Call& call) {
  const Expr shape = call.sizes(1);
  const Expr indices = reshape(call.sizes(0), concat({call.list({-1}), shape_of(shape)}));
  return node("ScatterND",
              {expand(as_scalar(call.input(3)), shape), indices, expand(call.input(2), sizes_of(indices, {0}))});
}

/// The start moves as far as it must for the update to fit.
Expr dynamic_update_slice(const Call& call) {
  const Expr x = call.input(0);
  const Expr update = call.input(1);
  const Expr starts =
      minimum(maximum(reshape(call.sizes(2), Integers{call.rank(0)}), 0), shape_of(x) - shape_of(update));
  Expr places = call.writer().integer(0);
  for (int64_t axis = 0; axis < call.rank(0); ++axis) {
    places = unsqueeze(places, {-1}) * sizes_of(x, {axis}) +
             (iota(sizes_of(update, {axis})) + gather(starts, call.list({axis})));
  }
  return reshape(node("ScatterElements", {flatten(x), flatten(places), flatten(update)}), shape_of(x));
}

/// Rows with a negative id go to one more segment, which is dropped.
Expr reduce_segments(const Call& call, const Expr& count, const char* reduction, double initial) {
  const Expr x = call.input(0);
  const Expr ids = as_int64(call.input(1));
  const Expr row_shape = node("Slice", {shape_of(x), shape_of(shape_of(ids)), call.list({INT64_MAX})});
  const Expr blank = expand(scalar_like(x, initial), concat({count + 1, row_shape}));
  const Expr places = unsqueeze(where(less(ids, 0), as_scalar(count), ids), {-1});
  return slice(node("ScatterND", {blank, places, x}, {{"reduction", reduction}}), 0, 0, -1);
}

Expr segment_sum(const Call& call) {
  return reduce_segments(call, maximum(reduce("ReduceMax", call.sizes(1), {0}), -1) + 1, "add", 0);
}

/// An empty segment gets `of_floats` or `of_integers`.
Translator unsorted_segments(const char* reduction, double of_floats, double of_integers) {
  return [=](const Call& call) {
    return reduce_segments(call, call.sizes(2), reduction, is_float(call.output_type()) ? of_floats : of_integers);
  };
}

/// Unlike ONNX's, it has no class for a negative index.
Expr one_hot(const Call& call) {
  constexpr int64_t kExactInFloat = 1 << 24;
  const int64_t axis = call.options<schema::OneHotOptions>().axis();
  const Expr indices = unsqueeze(call.input(0), {axis});
  const Expr later_axes = axis < 0 ? call.list({-1 - axis}) : shape_of(shape_of(call.input(0))) - call.list({axis});
  const Expr classes = reshape(iota(call.sizes(1)), concat({call.sizes(1), expand(call.list({1}), later_axes)}));
  // Comparisons of floats fuse with what follows.
  const DType dtype = call.is_stored(1) && call.integer(1) <= kExactInFloat ? DType::kFloat32 : DType::kInt64;
  return where(node("Equal", {cast(indices, dtype), cast(classes, dtype)}), as_scalar(call.input(2)),
               as_scalar(call.input(3)));
}

Expr on_diagonal(const Expr& rows, const Expr& columns) {
  return node("Equal", {unsqueeze(iota(rows), {1}), iota(columns)});
}

Expr matrix_diag(const Call& call) {
  const Expr x = call.input(0);
  const Expr size = sizes_of(x, {-1});
  return where(on_diagonal(size, size), unsqueeze(x, {-1}), scalar_like(x, 0));
}

Expr matrix_set_diag(const Call& call) {
  const Expr x = call.input(0);
  const Expr rows = sizes_of(x, {-2});
  return where(on_diagonal(rows, sizes_of(x, {-1})), unsqueeze(resized(call.input(1), -1, rows), {-1}), x);
}

Translator find_extreme(std::string_view type) {
  return [type](const Call& call) {
    return cast(node(type, {call.input(0)}, {{"axis", call.integer(1)}, {"keepdims", 0}}), call.output_type());
  };
}

Exprs top_k(const Call& call) {
  const Exprs found = node("TopK", {call.input(0), call.sizes(1)}, {}, 2);
  return {found[0], cast(found[1], call.output_type(1))};
}

Exprs unique(const Call& call) {
  const Exprs found = node("Unique", {call.input(0)}, {{"sorted", 0}}, 3);
  return {found[0], cast(found[2], call.output_type(1))};
}

}  // namespace

OperatorTable indexing_operators() {
  return {
      {"ARG_MAX", find_extreme("ArgMax")},
      {"ARG_MIN", find_extreme("ArgMin")},
      {"DYNAMIC_UPDATE_SLICE", dynamic_update_slice},
      {"EMBEDDING_LOOKUP", embedding_lookup},
      {"GATHER", gather_slices},
      {"GATHER_ND", [](const Call& call) { return node("GatherND", {call.input(0), call.indices(1)}); }},
      {"MATRIX_DIAG", matrix_diag},
      {"MATRIX_SET_DIAG", matrix_set_diag},
      {"ONE_HOT", one_hot},
      {"SCATTER_ND", scatter_nd},
      {"SEGMENT_SUM", segment_sum},
      {"SPARSE_TO_DENSE", sparse_to_dense},
      {"TOPK_V2", top_k},
      {"UNIQUE", unique},
      {"UNSORTED_SEGMENT_MAX", unsorted_segments("max", -FLT_MAX, INT32_MIN)},
      {"UNSORTED_SEGMENT_MIN", unsorted_segments("min", FLT_MAX, INT32_MAX)},
      {"UNSORTED_SEGMENT_PROD", unsorted_segments("mul", 1, 1)},
      {"UNSORTED_SEGMENT_SUM", unsorted_segments("add", 0, 0)},
      {"WHERE", [](const Call& call) { return transpose(node("NonZero", {call.input(0)}), {1, 0}); }},
  };
}

}  // namespace runnel::tflite
