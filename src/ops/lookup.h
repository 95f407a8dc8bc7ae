// Operators that look their input up in a fixed table.
#pragma once

#include <memory>
#include <vector>

#include "graph/graph.h"

namespace runnel {

/// The int64 position of each element among the keys, or their count for one that is not there. Of equal keys the last
/// counts, and NaN finds NaN.
class Lookup {
 public:
  static constexpr std::string_view kName = "Lookup";

  /// Strings or numbers, of the input's type.
  explicit Lookup(const Tensor& keys);

  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;

 private:
  struct Table;
  std::shared_ptr<const Table> table_;
};

/// How often each n-gram occurs in each row of an int64 matrix, as float32 [rows, columns].
class CountNgrams {
 public:
  struct Ngram {
    std::vector<int64_t> items;
    int64_t column;
  };

  static constexpr std::string_view kName = "CountNgrams";

  /// The items of an occurrence are evenly spaced, with up to `most_skipped` others between each two.
  CountNgrams(const std::vector<Ngram>& ngrams, int64_t columns, int64_t most_skipped);

  Type infer(const InferContext& c) const;
  void eval(const EvalContext& c) const;

 private:
  struct Trie;
  std::shared_ptr<const Trie> trie_;
  int64_t columns_;
  int64_t most_skipped_;
};

}  // namespace runnel
