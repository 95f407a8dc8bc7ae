#include "base/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>

#include "base/error.h"
#include "base/lock.h"
#include "base/range.h"

namespace runnel {
namespace {

constexpr size_t kHugePage = 2 << 20;
constexpr size_t kManyPages = 512 << 10;  // Faulting these in takes several times as long as one huge page does.
constexpr size_t kLargestAllocation = size_t{1} << 46;
constexpr size_t kSmallestSpare = 128 << 10;  // The C library recycles smaller blocks itself.
constexpr size_t kMostSpares = 64;

thread_local const std::shared_ptr<MemoryBudget>* current_budget = nullptr;

/// What a large block may grow to when it is reused, as a cache's is from run to run. Untouched pages cost nothing.
size_t capacity_of(size_t bytes) {
  if (bytes < kSmallestSpare || bytes > kLargestAllocation) return bytes;
  return round_up(static_cast<int64_t>(bytes), static_cast<int64_t>(std::bit_floor(bytes) / 8));
}

/// For the pages that lie wholly within the block.
void advise(MemoryBudget::Block block, int advice) {
  static const auto kPageSize = static_cast<size_t>(getpagesize());
  if (std::align(kPageSize, kPageSize, block.memory, block.bytes) == nullptr) return;
  madvise(block.memory, block.bytes / kPageSize * kPageSize, advice);
}

/// In half the time that a fault for each page takes.
void fault_in([[maybe_unused]] void* memory, [[maybe_unused]] size_t bytes) {
#ifdef MADV_POPULATE_WRITE
  advise({memory, bytes}, MADV_POPULATE_WRITE);
#endif
}

/// The C library would keep the pages of a block that lies within its heap. Those of a small one it soon uses again.
void free_with_pages(MemoryBudget::Block block) {
  if (block.bytes >= kManyPages) advise(block, MADV_DONTNEED);
  std::free(block.memory);
}

/// A tiny block is not aligned, since that takes the C library several times as long, but has room for `aligned`.
void* allocate_block(size_t bytes) {
#ifndef RUNNEL_SANITIZED  // The room would hide an overrun.
  constexpr size_t kLargestTiny = 1024 - kCacheLine;
  if (void* tiny = bytes <= kLargestTiny ? std::malloc(bytes + kCacheLine) : nullptr) return tiny;
#endif

  const bool huge = bytes >= kHugePage;
  const size_t capacity = std::max<size_t>(capacity_of(bytes), 1);
  void* memory = nullptr;
  if (bytes > kLargestAllocation || posix_memalign(&memory, huge ? kHugePage : kCacheLine, capacity) != 0) {
    fail(ErrorCode::kOutOfMemory, "cannot allocate {} bytes", bytes);
  }
  if (huge) advise({memory, bytes}, MADV_HUGEPAGE);
  return memory;
}

bool is_limited() { return current_budget != nullptr && *current_budget && (*current_budget)->has_limit(); }

std::byte* aligned(void* block) {
  return static_cast<std::byte*>(block) + -reinterpret_cast<uintptr_t>(block) % kCacheLine;
}

}  // namespace

void MemoryBudget::count(size_t bytes) {
  const size_t before = used_.fetch_add(bytes);
  if (before + bytes <= limit_) return;
  used_ -= bytes;
  fail(ErrorCode::kOutOfMemory, "{} more bytes would pass the memory limit of {}, of which {} are in use", bytes,
       limit_, before);
}

MemoryBudget::Block MemoryBudget::take(size_t bytes) {
  if (bytes < kSmallestSpare) {
    count(bytes);
  } else {
    const Lock lock(mutex_);
    const auto suits = [&](const Block& spare) {
      return capacity_of(spare.bytes) >= bytes && spare.bytes <= bytes + bytes / 2;
    };
    if (const auto found = std::ranges::find_if(spares_.rbegin(), spares_.rend(), suits); found != spares_.rend()) {
      const Block block{found->memory, std::max(found->bytes, bytes)};
      count(block.bytes);
      spare_bytes_ -= found->bytes;
      spares_.erase(std::next(found).base());
      peak_ = std::max<size_t>(peak_, used_);
      return block;
    }
    count(bytes);
    const size_t used = used_;
    peak_ = std::max(peak_, used);
    trim_spares(room_for_spares(used));
  }
  try {
    return {allocate_block(bytes), bytes};
  } catch (const Error&) {
    used_ -= bytes;
    throw;
  }
}

void MemoryBudget::give_back(Block block) {
  const size_t used = used_ -= block.bytes;
  if (block.bytes < kSmallestSpare) return std::free(block.memory);
  const Lock lock(mutex_);
  spares_.push_back(block);
  spare_bytes_ += block.bytes;
  trim_spares(room_for_spares(used) + kSmallestSpare);  // Small blocks come and go without moving the peak.
}

void MemoryBudget::release_spares() {
  const Lock lock(mutex_);
  peak_ = 0;
  resting_ = used_;
  trim_spares(0);
}

size_t MemoryBudget::room_for_spares(size_t used) const {
  // A run has a few stages. Many spares come from inputs of many sizes, and the oldest will hardly be wanted again.
  constexpr size_t kFewSpares = 28;
  const size_t beyond_peak = spares_.size() <= kFewSpares ? peak_ - std::min(resting_, peak_) : 0;
  const size_t most = std::min(peak_ + beyond_peak, limit_);
  return most - std::min(used, most);
}

void MemoryBudget::trim_spares(size_t most_bytes) {
  while (spare_bytes_ > std::min(most_bytes, most_spare_bytes_) || spares_.size() > kMostSpares) {
    free_with_pages(spares_.front());
    spare_bytes_ -= spares_.front().bytes;
    spares_.erase(spares_.begin());
  }
}

BudgetScope::BudgetScope(const std::shared_ptr<MemoryBudget>* budget) : outer_(current_budget) {
  current_budget = budget;
}

BudgetScope::~BudgetScope() { current_budget = outer_; }

const std::shared_ptr<MemoryBudget>* BudgetScope::current() { return current_budget; }

std::shared_ptr<std::byte> allocate(size_t bytes) {
  if (current_budget == nullptr || !*current_budget) {
    void* memory = allocate_block(bytes);
    return {aligned(memory), [memory](void* /*start*/) { std::free(memory); }};
  }
  const MemoryBudget::Block block = (*current_budget)->take(bytes);
  return {aligned(block.memory), [budget = *current_budget, block](void* /*start*/) { budget->give_back(block); }};
}

void Buffer::grow(size_t bytes) {
  *this = {};  // Free first, so that the old and the new never count together.
  // Each thread has a small one, and a run that needs a large one takes far longer than its faults do.
  const bool is_middling = bytes > kHugePage && bytes < 4 * kHugePage;
  if (is_middling && bytes % kHugePage >= kManyPages && !is_limited()) {
    bytes = round_up(static_cast<int64_t>(bytes), kHugePage);
  }
  memory_ = allocate(bytes);
  if (bytes >= kSmallestSpare && bytes < kHugePage) fault_in(memory_.get(), bytes);
  capacity_ = bytes;
}

}  // namespace runnel
