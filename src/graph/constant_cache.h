// The results of one model's recipes, by keys that the next load of it will arrive at too.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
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

  struct Entry {
    Tensor bytes;
    bool is_base = false;  ///< Whether another form derives from it, which runs are likely to read instead.
  };
  using Entries = std::map<Key, Entry>;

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

  std::optional<Tensor> find(Key key, DType dtype, const Shape& shape) const;
  /// Remembers a constant that was not found, but does not keep it alive.
  void note(Key key, const Tensor& tensor);

  /// Finds or makes another `form` of the constant whose elements start at `base`.
  Tensor derive(const void* base, std::string_view form, DType dtype, const Shape& shape, FunctionRef<Tensor()> make);

  /// All that were saved, or have been made and are still in use.
  Entries entries() const;

 private:
  struct Noted {
    std::span<const std::byte> bytes;
    std::weak_ptr<const void> owner;
    bool is_base = false;
  };

  std::optional<Key> key_of_base(const void* base);

  Entries saved_;
  std::atomic<int> graph_count_ = 0;
  mutable std::mutex mutex_;
  std::unordered_map<Key, Noted> noted_;
  std::unordered_map<const void*, Key> keys_;  // By the address of the elements.
};

}  // namespace runnel
