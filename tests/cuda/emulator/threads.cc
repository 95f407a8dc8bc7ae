#include "threads.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <memory>
#include <mutex>
#include <span>

namespace emulator {
namespace {

constexpr unsigned kWarp = 32;
constexpr size_t kChunk = 16;
constexpr size_t kStackBytes = 64 << 10;
constexpr int kSpoiled = 0xff;  // As floats, NaN.

void require(bool condition, const char* complaint) {
  if (condition) return;
  std::fprintf(stderr, "emulator: %s\n", complaint);
  std::abort();
}

struct Barrier {
  unsigned size = 0;
  unsigned arrived = 0;
  unsigned round = 0;
};

struct Warp {
  Barrier barrier{kWarp};
  /// Two take turns, since a lane may get one exchange ahead of the others.
  alignas(kChunk) std::array<std::array<char, size_t{kWarp} * kExchangeBytes>, 2> values{};
};

struct Fetch {
  void* to;
  const void* from;
  unsigned group;
};

struct Fiber {
  std::unique_ptr<std::array<char, kStackBytes>> stack;  // Null until it first runs.
  std::jmp_buf place{};
  Thread thread{};
  Warp* warp = nullptr;
  unsigned lane = 0;
  std::array<Barrier*, 3> barriers{};  // By scope.
  const Barrier* awaited = nullptr;
  unsigned awaited_round = 0;
  bool is_done = true;
  std::vector<Fetch> fetches;
  unsigned groups = 0;

  bool can_run() const { return !is_done && (awaited == nullptr || awaited->round != awaited_round); }
};

std::deque<Fiber> fibers;
Fiber* current = nullptr;
const Launch* launched = nullptr;
std::jmp_buf scheduler;

// These jumps cost no system call, unlike swapcontext.
void yield() {
  if (_setjmp(current->place) == 0) _longjmp(scheduler, 1);
}

void synchronize(Scope scope) {
  Barrier& barrier = *current->barriers.at(static_cast<size_t>(scope));
  current->awaited = &barrier;
  current->awaited_round = barrier.round;
  if (++barrier.arrived == barrier.size) barrier = {barrier.size, 0, barrier.round + 1};
  yield();
}

const char* exchange(const void* value, unsigned bytes) {
  char* values = current->warp->values.at(current->warp->barrier.round % 2).data();
  std::memcpy(values + size_t{current->lane} * kExchangeBytes, value, bytes);
  synchronize(Scope::kWarp);
  return values;
}

void fetch(void* to, const void* from) {
  require((reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from)) % kChunk == 0,
          "a fetch is not aligned");
  std::memset(to, kSpoiled, kChunk);
  current->fetches.push_back({to, from, current->groups});
}

void await_fetches(unsigned pending_groups) {
  std::erase_if(current->fetches, [&](const Fetch& started) {
    if (started.group + pending_groups >= current->groups) return false;
    started.from != nullptr ? std::memcpy(started.to, started.from, kChunk) : std::memset(started.to, 0, kChunk);
    return true;
  });
}

Machine machine{nullptr, synchronize, exchange, fetch, [] { ++current->groups; }, await_fetches};

[[noreturn]] void run_kernels() {
  while (true) {
    launched->kernel->run(&machine, launched->arguments.data());
    current->is_done = true;
    yield();
  }
}

void resume(Fiber& fiber) {
  current = &fiber;
  machine.thread = &fiber.thread;
  if (_setjmp(scheduler) != 0) return;
  if (current->stack) _longjmp(current->place, 1);
  current->stack = std::make_unique_for_overwrite<std::array<char, kStackBytes>>();
  ucontext_t start;
  getcontext(&start);
  start.uc_stack = {.ss_sp = current->stack->data(), .ss_flags = 0, .ss_size = kStackBytes};
  makecontext(&start, run_kernels, 0);
  setcontext(&start);
}

/// Tells whether any of its threads could run.
bool advance_warp(size_t warp) {
  bool advanced = false;
  for (size_t lane = 0; lane < kWarp; ++lane) {
    Fiber& fiber = fibers[warp * kWarp + lane];
    if (!fiber.can_run()) continue;
    resume(fiber);
    advanced = true;
  }
  return advanced;
}

void run_cluster(const Launch& launch, Extent first_block) {
  constexpr unsigned kGuardBytes = 1024;
  const unsigned block_size = launch.block.x * launch.block.y;
  const unsigned count = block_size * launch.cluster_size;
  const unsigned shared_stride = (launch.shared_bytes + kGuardBytes) / kChunk * kChunk;
  std::vector<char> shared(size_t{shared_stride} * launch.cluster_size, static_cast<char>(kSpoiled));
  std::vector<Warp> warps(count / kWarp);
  std::vector<Barrier> blocks(launch.cluster_size, {block_size});
  Barrier cluster{count};
  fibers.resize(std::max<size_t>(fibers.size(), count));
  for (unsigned i = 0; i < count; ++i) {
    const unsigned block = i / block_size;
    Fiber& fiber = fibers[i];
    fiber.thread = {.index = {i % launch.block.x, i % block_size / launch.block.x},
                    .block_index = {first_block.x, first_block.y + block},
                    .block_size = launch.block,
                    .grid_size = launch.grid,
                    .shared = &shared[size_t{block} * shared_stride],
                    .shared_stride = shared_stride};
    fiber.warp = &warps[i / kWarp];
    fiber.lane = i % kWarp;
    fiber.barriers = {&fiber.warp->barrier, &blocks[block], &cluster};
    fiber.awaited = nullptr;
    fiber.is_done = false;
    fiber.fetches.clear();
  }

  for (bool advanced = true; advanced;) {
    advanced = false;
    for (size_t warp = 0; warp < warps.size(); ++warp) {
      while (advance_warp(warp)) advanced = true;
    }
  }
  require(std::ranges::all_of(fibers, &Fiber::is_done), "threads wait at a barrier that others never reach");
  const auto is_spoiled = [](char byte) { return byte == static_cast<char>(kSpoiled); };
  require(std::ranges::all_of(std::span(shared).first(shared_stride).subspan(launch.shared_bytes), is_spoiled),
          "a kernel wrote past its shared memory");
}

}  // namespace

void run(const Launch& launch) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  require(launch.block.x * launch.block.y % kWarp == 0, "a block is not made of whole warps");
  launched = &launch;
  for (unsigned y = 0; y < launch.grid.y; y += launch.cluster_size) {
    for (unsigned x = 0; x < launch.grid.x; ++x) run_cluster(launch, {x, y});
  }
}

}  // namespace emulator
