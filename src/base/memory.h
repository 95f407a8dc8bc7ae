// Aligned memory, counted against a model's limit.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

namespace runnel {

inline constexpr size_t kCacheLine = 64;

/// The memory of one model's weights and runs. It enforces their limit, and keeps freed blocks for reuse: the system
/// would take large ones back, and each run would then fault its outputs in page by page.
class MemoryBudget {
 public:
  struct Block {
    void* memory;
    size_t bytes;
  };

  /// A `limit` of 0 sets none.
  explicit MemoryBudget(size_t limit, size_t most_spare_bytes = SIZE_MAX)
      : limit_(limit != 0 ? limit : SIZE_MAX), most_spare_bytes_(most_spare_bytes) {}
  MemoryBudget(const MemoryBudget&) = delete;
  MemoryBudget& operator=(const MemoryBudget&) = delete;
  ~MemoryBudget() { release_spares(); }

  bool has_limit() const { return limit_ != SIZE_MAX; }

  /// At least `bytes`. Fails, taking nothing, if that would pass the limit.
  Block take(size_t bytes);
  void give_back(Block block);

  /// Counts memory that was not taken from here. Fails, counting nothing, if that would pass the limit.
  void count(size_t bytes);

  /// Frees the spare blocks, and forgets the peak of use.
  void release_spares();

 private:
  /// Spares may fill up to the peak. Since blocks of one size cannot serve for another, they may also pass it by as
  /// much as runs have used.
  size_t room_for_spares(size_t used) const;
  void trim_spares(size_t most_bytes);

  size_t limit_;
  size_t most_spare_bytes_;
  std::atomic<size_t> used_ = 0;
  std::mutex mutex_;
  size_t peak_ = 0;
  size_t spare_bytes_ = 0;
  size_t resting_ = SIZE_MAX;  // What was in use when the spares were last released, as they are after loading.
  std::vector<Block> spares_;  // The oldest first.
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

/// Memory that only grows, so that repeated runs allocate nothing. Growing loses the contents. It is there to be used
/// in full, so unless memory is limited it takes a huge page for what would be many small ones.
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
