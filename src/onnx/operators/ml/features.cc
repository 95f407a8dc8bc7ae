// The operators of ai.onnx.ml that prepare features and present results.
#include <cmath>

#include "graph/evaluate.h"
#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "onnx/operators/ml/scores.h"
#include "ops/containers.h"
#include "ops/indexing.h"
#include "ops/lookup.h"
#include "ops/search.h"

namespace runnel::onnx {
namespace {

Wire lower_array_feature_extractor(const Call& call) {
  return gather(with_rank(call.input(0), 2), flatten(call.input(1)), -1);
}

Wire lower_binarizer(const Call& call) {
  return cast_like(greater(as_real(call.input(0)), call.real("threshold", 0)), call.input(0));
}

Wire lower_scaler(const Call& call) {
  const Wire x = as_real(call.input(0));
  const auto list = [&](std::string_view attribute, double fallback) {
    return real_list(call.graph(), call.reals(attribute, {fallback}), x.dtype());
  };
  return as_float32((x - list("offset", 0)) * list("scale", 1));
}

Wire lower_normalizer(const Call& call) {
  const Wire x = as_float32(call.input(0));
  const auto measure = call.choice<Wire (*)(Wire)>("norm", {{"MAX", [](Wire v) { return largest(v, {-1}); }},
                                                            {"L1", [](Wire v) { return sum(abs(v), {-1}); }},
                                                            {"L2", [](Wire v) { return sqrt(sum(v * v, {-1})); }}});
  const Wire norm = measure(x);
  return x / select(~equal(norm, 0), norm, 1);
}

Wire lower_imputer(const Call& call) {
  Graph& graph = call.graph();
  const Wire x = call.input(0);
  const Wire imputed =
      cast_like(graph.constant(first_present(call, {"imputed_value_floats", "imputed_value_int64s"})), x);
  if (!is_float(x.dtype())) return select(equal(x, size_like(x, call.integer("replaced_value_int64", 0))), imputed, x);
  const double replaced = call.real("replaced_value_float", 0);
  return select(std::isnan(replaced) ? unary(UnaryKind::kIsNan, x) : equal(x, replaced), imputed, x);
}

Wire lower_feature_vectorizer(const Call& call) {
  const std::vector<int64_t> sizes = call.integers("inputdimensions");
  require(std::ssize(sizes) == call.input_count(), "inputdimensions must have a size for each input");
  Wires parts;
  for (int i = 0; i < call.input_count(); ++i) {
    parts.push_back(resized(as_float32(flatten(with_rank(call.input(i), 2), 1)), 1, sizes[i]));
  }
  return concat(parts, 1);
}

/// The position of each element among the keys, or their count.
Wire find_among(const Tensor& keys, Wire x) {
  const bool are_numbers = is_number(keys.dtype()) && is_number(x.dtype());
  return emit(Lookup(keys), {are_numbers ? cast(x, keys.dtype()) : x});
}

Wire lower_one_hot_encoder(const Call& call) {
  const Tensor categories = first_present(call, {"cats_strings", "cats_int64s"});
  const Wire all = iota(call.graph(), categories.size());
  Wire found = find_among(categories, call.input(0));
  if (!call.flag("zeros", true)) found = gather(all, found, 0);  // An unknown category is then out of bounds.
  return as_float32(equal(unsqueeze(found, {-1}), all));
}

/// What a key that is not in the table maps to.
Wire default_value(const Call& call, DType dtype) {
  Graph& graph = call.graph();
  if (call.has("default_tensor")) return graph.constant(call.tensor("default_tensor"));
  if (dtype == DType::kString) return text_scalar(graph, call.text("default_string", "_Unused"));
  return is_float(dtype) ? graph.scalar(dtype, call.real("default_float", -0.0))
                         : cast(graph.size(call.integer("default_int64", -1)), dtype);
}

Wire translate(const Call& call, const Tensor& keys, const Tensor& values) {
  require(keys.size() == values.size(), "there are {} keys but {} values", keys.size(), values.size());
  const Wire table = concat({call.graph().constant(values), flatten(default_value(call, values.dtype()))}, 0);
  return gather(table, find_among(keys, call.input(0)), 0);
}

/// From strings to integers or back, as the input's type decides.
Wire translate_either_way(const Call& call, const Tensor& strings, const Tensor& integers) {
  return call.input(0).dtype() == DType::kString ? translate(call, strings, integers)
                                                 : translate(call, integers, strings);
}

Wire lower_category_mapper(const Call& call) {
  return translate_either_way(call, first_present(call, {"cats_strings"}), first_present(call, {"cats_int64s"}));
}

Wire lower_label_encoder(const Call& call) {
  if (call.has("classes_strings")) {
    const Tensor classes = first_present(call, {"classes_strings"});
    return translate_either_way(call, classes, evaluate_constant(iota(call.graph(), classes.size())));
  }
  return translate(call, first_present(call, {"keys_tensor", "keys_strings", "keys_int64s", "keys_floats"}),
                   first_present(call, {"values_tensor", "values_strings", "values_int64s", "values_floats"}));
}

Wire lower_zip_map(const Call& call) {
  const Wire labels = class_labels(call);
  const Wire scores = feature_rows(call);
  const Type map = Type::container(Type::Kind::kMap, Type::tensor(scores.dtype(), {}), labels.dtype());
  return emit(MakeMaps{Type::container(Type::Kind::kSequence, map)},
              {labels, reshape(scores, {scores.dim(0), labels.dim(0)})});
}

struct Entries {
  Wire keys;
  Wire values;
};

Entries entries_of(Wire map) {
  require(map.type().kind == Type::Kind::kMap, "input 0 must be a map, but is {}", map.type());
  const auto column = [&](DType dtype, bool keys) {
    return emit(MapColumn{{Type::tensor(dtype, {Dim::unknown()})}, keys}, {map});
  };
  return {column(map.dtype(), true), column(map.type().element->dtype, false)};
}

/// A row of `size` zeros with the values at their places. The place `size` stands for none.
Wire dense_row(Wire places, Wire values, const Dim& size) {
  const Wire row =
      emit(ScatterAt{elements_along(0)}, {zeros(values.graph(), values.dtype(), {size + 1}), places, values});
  return unsqueeze(slice(row, 0, 0, size), {0});
}

Wire lower_dict_vectorizer(const Call& call) {
  const Tensor vocabulary = first_present(call, {"string_vocabulary", "int64_vocabulary"});
  const auto [keys, values] = entries_of(call.value(0));
  return dense_row(find_among(vocabulary, keys), values, vocabulary.size());
}

Wire lower_cast_map(const Call& call) {
  Graph& graph = call.graph();
  const auto [keys, values] = entries_of(call.value(0));
  const auto to = call.choice<DType>(
      "cast_to", {{"TO_FLOAT", DType::kFloat32}, {"TO_STRING", DType::kString}, {"TO_INT64", DType::kInt64}});
  const Wire converted = lower_as("CastLike", call, {values, zeros(graph, to, {})}).wires[0];
  if (call.choice<bool>("map_form", {{"DENSE", true}, {"SPARSE", false}})) {
    return unsqueeze(gather(converted, emit(TopK{.largest = false}, {keys, graph.size(keys.dim(0))}), 0), {0});
  }
  const Wire size = graph.size(checked_count(call.integer("max_map", 1), "max_map"));
  return dense_row(select(less(keys, 0), size, minimum(keys, size)), converted, as_size(size));
}

}  // namespace

OperatorTable ml_feature_operators() {
  return {
      {"ai.onnx.ml.ArrayFeatureExtractor", lower_array_feature_extractor},
      {"ai.onnx.ml.Binarizer", lower_binarizer},
      {"ai.onnx.ml.CastMap", lower_cast_map},
      {"ai.onnx.ml.CategoryMapper", lower_category_mapper},
      {"ai.onnx.ml.DictVectorizer", lower_dict_vectorizer},
      {"ai.onnx.ml.FeatureVectorizer", lower_feature_vectorizer},
      {"ai.onnx.ml.Imputer", lower_imputer},
      {"ai.onnx.ml.LabelEncoder", lower_label_encoder},
      {"ai.onnx.ml.Normalizer", lower_normalizer},
      {"ai.onnx.ml.OneHotEncoder", lower_one_hot_encoder},
      {"ai.onnx.ml.Scaler", lower_scaler},
      {"ai.onnx.ml.ZipMap", lower_zip_map},
  };
}

}  // namespace runnel::onnx
