#include "base/memory.h"

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>

#include "base/error.h"
#include "base/range.h"

namespace runnel {
namespace {

constexpr int64_t kPage = 4096;
constexpr int64_t kHugePage = 2 << 20;
constexpr size_t kLargestAllocation = size_t{1} << 46;

thread_local const std::shared_ptr<MemoryBudget>* current_budget = nullptr;

}  // namespace

void MemoryBudget::take(size_t bytes) {
  const size_t before = used_.fetch_add(bytes);
  if (before + bytes <= limit_) return;
  give_back(bytes);
  fail(ErrorCode::kOutOfMemory, "{} more bytes would pass the memory limit of {}, of which {} are in use", bytes,
       limit_, before);
}

BudgetScope::BudgetScope(const std::shared_ptr<MemoryBudget>* budget) : outer_(current_budget) {
  current_budget = budget;
}

BudgetScope::~BudgetScope() { current_budget = outer_; }

const std::shared_ptr<MemoryBudget>* BudgetScope::current() { return current_budget; }

std::shared_ptr<std::byte> allocate(size_t bytes) {
  if (bytes > kLargestAllocation) fail(ErrorCode::kOutOfMemory, "cannot allocate {} bytes", bytes);
  const std::shared_ptr<MemoryBudget> budget = current_budget != nullptr ? *current_budget : nullptr;
  if (budget) budget->take(bytes);
  const auto release = [budget, bytes](void* memory) {
    std::free(memory);
    if (budget) budget->give_back(bytes);
  };

  const auto size = static_cast<int64_t>(std::max<size_t>(bytes, 1));
  const bool huge = size >= kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : kCacheLine, size) != 0) {
    release(nullptr);
    fail(ErrorCode::kOutOfMemory, "cannot allocate {} bytes", bytes);
  }
  if (huge) madvise(memory, size / kPage * kPage, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(memory), release};
}

void Buffer::grow(size_t bytes) {
  *this = {};  // Free first, so that the old and the new never count together.
  memory_ = allocate(bytes);
  capacity_ = bytes;
}

}  // namespace runnel
