// Aligned memory, counted against a model's limit.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

namespace runnel {

inline constexpr size_t kCacheLine = 64;

/// The bytes that one model's weights and runs hold together.
class MemoryBudget {
 public:
  explicit MemoryBudget(size_t limit) : limit_(limit) {}

  /// Fails, taking nothing, if this would pass the limit.
  void take(size_t bytes);
  void give_back(size_t bytes) { used_ -= bytes; }

 private:
  size_t limit_;
  std::atomic<size_t> used_ = 0;
};

/// While it lives, whatever this thread allocates counts against `budget`, which may be null. Pool workers inherit it.
class BudgetScope {
 public:
  explicit BudgetScope(const std::shared_ptr<MemoryBudget>* budget);
  BudgetScope(const BudgetScope&) = delete;
  BudgetScope& operator=(const BudgetScope&) = delete;
  ~BudgetScope();

  static const std::shared_ptr<MemoryBudget>* current();

 private:
  const std::shared_ptr<MemoryBudget>* outer_;
};

/// Uninitialised memory on a cache line's boundary; large blocks lie on huge pages where the system allows.
std::shared_ptr<std::byte> allocate(size_t bytes);

/// Memory that only grows, so that repeated runs allocate nothing. Growing loses the contents.
class Buffer {
 public:
  template <class T = std::byte>
  T* reserve(size_t count) {
    if (count * sizeof(T) > capacity_ || !memory_) grow(count * sizeof(T));
    return reinterpret_cast<T*>(memory_.get());
  }

 private:
  void grow(size_t bytes);

  std::shared_ptr<std::byte> memory_;
  size_t capacity_ = 0;
};

}  // namespace runnel
