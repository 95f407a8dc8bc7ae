// The results of one model's recipes, by keys that the next load of it will arrive at too.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/function_ref.h"
#include "runnel/tensor.hpp"

namespace runnel {

/// Compiling is deterministic, so a key need only tell apart the constants of one model, compiled by one build with
/// one device and the same options. Whoever saves entries records those, and offers them back only if all are equal.
class ConstantCache {
 public:
  using Key = uint64_t;
  /// Each tensor is a vector of bytes.
  using Entries = std::map<Key, Tensor>;

  /// While it lives, the graphs that this thread compiles use `cache`, which may be null.
  class Scope {
   public:
    explicit Scope(std::shared_ptr<ConstantCache> cache);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    std::shared_ptr<ConstantCache> outer_;
  };

  static std::shared_ptr<ConstantCache> current();

  explicit ConstantCache(Entries saved);

  /// Numbers the graphs of a model in the order in which they are compiled.
  int next_graph() { return graph_count_++; }

  /// The constant with that key, or else what `make` gives. That is noted, but not kept alive.
  Tensor get(Key key, DType dtype, const Shape& shape, FunctionRef<Tensor()> make);

  /// The same for another `form` of the constant whose elements start at `base`.
  Tensor derive(const void* base, std::string_view form, DType dtype, const Shape& shape, FunctionRef<Tensor()> make);

  /// All that were saved, or have been made and are still in use.
  Entries entries() const;

 private:
  struct Noted {
    std::span<const std::byte> bytes;
    std::weak_ptr<const void> owner;
  };

  void note(Key key, const Tensor& tensor);

  Entries saved_;
  std::atomic<int> graph_count_ = 0;
  mutable std::mutex mutex_;
  std::unordered_map<Key, Noted> noted_;
  std::unordered_map<const void*, Key> keys_;  // By the address of the elements.
};

}  // namespace runnel
