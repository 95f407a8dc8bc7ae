#include "ops/lookup.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <unordered_map>

#include "base/elements.h"

namespace runnel {
namespace {

/// Integers that are equal just where the numbers are.
std::vector<uint64_t> number_keys(const Tensor& numbers) {
  if (!is_float(numbers.dtype())) return widen<uint64_t>(numbers);
  std::vector<uint64_t> keys;
  keys.reserve(numbers.size());
  for (const double x : widen<double>(numbers)) {
    keys.push_back(std::isnan(x) ? UINT64_MAX : std::bit_cast<uint64_t>(x == 0 ? 0.0 : x));
  }
  return keys;
}

}  // namespace

struct Lookup::Table {
  DType dtype;
  int64_t count = 0;
  std::unordered_map<std::string, int64_t> strings{};
  std::unordered_map<uint64_t, int64_t> numbers{};
};

Lookup::Lookup(const Tensor& keys) {
  Table table{keys.dtype()};
  if (keys.dtype() == DType::kString) {
    for (const std::string& key : keys.values<std::string>()) table.strings[key] = table.count++;
  } else {
    for (const uint64_t key : number_keys(keys)) table.numbers[key] = table.count++;
  }
  table_ = std::make_shared<Table>(std::move(table));
}

Type Lookup::infer(const InferContext& c) const {
  const Type& x = c.tensor(0);
  require(x.dtype == table_->dtype, "the keys are {}, but the input holds {}", table_->dtype, x.dtype);
  return Type::tensor(DType::kInt64, x.shape);
}

void Lookup::eval(const EvalContext& c) const {
  const auto look_up = [&](const auto& keys, const auto& positions) {
    std::ranges::transform(keys, c.output().data<int64_t>(), [&](const auto& key) {
      const auto found = positions.find(key);
      return found != positions.end() ? found->second : table_->count;
    });
  };
  if (table_->dtype == DType::kString) {
    look_up(c.input(0).values<std::string>(), table_->strings);
  } else {
    look_up(number_keys(c.input(0)), table_->numbers);
  }
}

struct CountNgrams::Trie {
  static constexpr int64_t kNoColumn = -1;

  /// From a node and the next item to a node. Node 0 is the root.
  std::map<std::pair<int64_t, int64_t>, int64_t> edges;
  /// Of the n-gram that ends at each node.
  std::vector<int64_t> columns = {kNoColumn};

  /// Counts the n-grams that start at the row's first item.
  void count(std::span<const int64_t> row, int64_t spacing, float* counts) const {
    int64_t node = 0;
    for (int64_t at = 0; at < std::ssize(row); at += spacing) {
      const auto edge = edges.find({node, row[at]});
      if (edge == edges.end()) return;
      node = edge->second;
      const bool was_counted = at == 0 && spacing > 1;  // A single item has no spacing.
      if (columns[node] != kNoColumn && !was_counted) ++counts[columns[node]];
    }
  }
};

CountNgrams::CountNgrams(const std::vector<Ngram>& ngrams, int64_t columns, int64_t most_skipped)
    : columns_(columns), most_skipped_(most_skipped) {
  require(most_skipped >= 0, "cannot skip {} items", most_skipped);
  Trie trie;
  for (const Ngram& ngram : ngrams) {
    require(ngram.column >= 0 && ngram.column < columns, "there is no column {}", ngram.column);
    int64_t node = 0;
    for (const int64_t item : ngram.items) {
      const auto [edge, is_new] = trie.edges.try_emplace({node, item}, std::ssize(trie.columns));
      if (is_new) trie.columns.push_back(Trie::kNoColumn);
      node = edge->second;
    }
    trie.columns[node] = ngram.column;
  }
  trie_ = std::make_shared<Trie>(std::move(trie));
}

Type CountNgrams::infer(const InferContext& c) const {
  c.expect_rank(0, 2);
  return Type::tensor(DType::kFloat32, {c.tensor(0, kIndices).dim(0), columns_});
}

void CountNgrams::eval(const EvalContext& c) const {
  const std::vector<int64_t> items = widen<int64_t>(c.input(0));
  const int64_t length = c.input(0).dim(1);
  auto* counts = c.output().data<float>();
  std::fill_n(counts, c.output().size(), 0);
  for (int64_t first = 0; first < std::ssize(items); first += length, counts += columns_) {
    const std::span row = std::span(items).subspan(first, length);
    for (int64_t skipped = 0; skipped <= std::min(most_skipped_, length); ++skipped) {
      for (int64_t start = 0; start < length; ++start) trie_->count(row.subspan(start), skipped + 1, counts);
    }
  }
}

}  // namespace runnel
