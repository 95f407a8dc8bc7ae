// Operators on strings and tokens.
#include <algorithm>

#include "base/elements.h"
#include "graph/evaluate.h"
#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "ops/lookup.h"
#include "ops/strings.h"

namespace runnel::onnx {
namespace {

Wires lower_string_split(const Call& call) {
  return call.graph().add(SplitStrings{call.text("delimiter", ""), call.integer("maxsplit", INT64_MAX)},
                          {call.input(0)});
}

Tokenize tokenizer_of(const Call& call) {
  using enum Tokenize::Matches;
  const int64_t shortest = checked_count(call.get<int64_t>("mincharnum"), "mincharnum");
  const std::vector<std::string> separators = call.texts("separators");
  if (separators == std::vector<std::string>{""}) return {{"(?s)."}, kTokens, shortest};
  if (separators.empty()) return {{call.get<std::string>("tokenexp")}, kTokens, shortest};
  return {separators, kSeparators, shortest};
}

Wire lower_tokenizer(const Call& call) {
  Graph& graph = call.graph();
  const Wires split = graph.add(tokenizer_of(call), {call.input(0)});
  const int marks = call.flag("mark") ? 1 : 0;
  Wire tokens = pad_axis(split[0], -1, marks, marks);
  const Wire places = positions(tokens, -1);
  const Wire ends = unsqueeze(split[1], {-1}) + 2 * marks;
  if (marks != 0) {
    tokens = select(equal(places, ends - 1), text_scalar(graph, "\x03"), tokens);
    tokens = select(equal(places, 0), text_scalar(graph, "\x02"), tokens);
  }
  return select(less(places, ends), tokens, text_scalar(graph, call.text("pad_value", "")));
}

Wire without_stop_words(const Call& call, Wire words) {
  if (call.texts("stopwords").empty()) return words;
  const auto comparable = [&](Wire text) { return call.flag("is_case_sensitive") ? text : emit(ChangeCase{}, {text}); };
  const Wire stop_words = comparable(call.graph().constant(call.tensor("stopwords")));
  const Wire found = emit(Lookup(evaluate_constant(stop_words)), {comparable(words)});
  const Wire kept = gather(words, true_positions(equal(found, size_like(found, stop_words.dim(0)))), -1);
  return resized(kept, -1, max(kept.dim(-1), 1));  // If nothing is left, one empty string is.
}

Wire lower_string_normalizer(const Call& call) {
  const Wire x = call.input(0);
  require(x.rank() == 1 || (x.rank() == 2 && !differ(x.dim(0), 1)), "the input must be one row of words");
  const auto change = call.choice<std::optional<ChangeCase>>(
      "case_change_action", {{"NONE", std::nullopt}, {"LOWER", ChangeCase{}}, {"UPPER", ChangeCase{.upper = true}}});
  const Wire words = without_stop_words(call, x);
  return change ? emit(*change, {words}) : words;
}

/// The pool lists all the 1-grams, then the 2-grams and so on.
std::vector<CountNgrams::Ngram> wanted_ngrams(const Call& call, const std::vector<int64_t>& pool) {
  const std::vector<int64_t> starts = joined(call.integers("ngram_counts"), {std::ssize(pool)});
  const std::vector<int64_t> columns = call.integers("ngram_indexes");
  require(starts[0] >= 0 && std::ranges::is_sorted(starts), "ngram_counts does not suit the pool");
  std::vector<CountNgrams::Ngram> ngrams;
  size_t index = 0;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    const bool is_wanted =
        length >= call.get<int64_t>("min_gram_length") && length <= call.get<int64_t>("max_gram_length");
    for (int64_t at = starts[length - 1]; at + length <= starts[length]; at += length, ++index) {
      require(index < columns.size(), "ngram_indexes is too short");
      if (is_wanted) ngrams.push_back({{pool.begin() + at, pool.begin() + at + length}, columns[index]});
    }
  }
  return ngrams;
}

Wire lower_tf_idf_vectorizer(const Call& call) {
  Graph& graph = call.graph();
  Wire items = with_rank(call.input(0), 2);
  std::vector<int64_t> pool = call.integers("pool_int64s");
  if (items.dtype() == DType::kString) {
    const Lookup number(call.tensor("pool_strings"));
    pool = widen<int64_t>(evaluate_constant(emit(number, {graph.constant(call.tensor("pool_strings"))})));
    items = emit(number, {items});
  }
  const int64_t columns = checked_add(std::ranges::max(joined(call.integers("ngram_indexes"), {0})), 1);
  Wire y = emit(CountNgrams(wanted_ngrams(call, pool), columns, call.get<int64_t>("max_skip_count")), {items});
  const auto [counts, weighs] = call.choice<std::pair<bool, bool>>(
      "mode", {{"TF", {true, false}}, {"IDF", {false, true}}, {"TFIDF", {true, true}}});
  if (!counts) y = clamp(y, 0, 1);
  if (weighs && !call.reals("weights").empty()) y = y * graph.constant(call.tensor("weights"));
  return call.input(0).rank() < 2 ? squeeze(y, {0}) : y;
}

}  // namespace

OperatorTable text_operators() {
  return {
      {"RegexFullMatch",
       [](const Call& call) { return emit(MatchStrings(call.text("pattern", "")), {call.input(0)}); }},
      {"StringConcat", [](const Call& call) { return emit(JoinStrings{}, {call.input(0), call.input(1)}); }},
      {"StringNormalizer", lower_string_normalizer},
      {"StringSplit", lower_string_split},
      {"TfIdfVectorizer", lower_tf_idf_vectorizer},
      {"com.microsoft.Tokenizer", lower_tokenizer},
  };
}

}  // namespace runnel::onnx
