// What an emulated kernel sees of the GPU. It includes nothing, so that each kernel compiles quickly.
#pragma once

namespace emulator {

struct Extent {
  unsigned x;
  unsigned y;
};

enum class Scope : unsigned char { kWarp, kBlock, kCluster };

struct Thread {
  Extent index;
  Extent block_index;
  Extent block_size;
  Extent grid_size;
  char* shared;
  unsigned shared_stride;  ///< From one block of a cluster to the next.
};

struct Machine {
  /// The one that is running.
  Thread* thread;
  void (*synchronize)(Scope scope);
  /// Waits for the warp, and gives the values of all its lanes, `kExchangeBytes` apart.
  const char* (*exchange)(const void* value, unsigned bytes);
  /// A fetch spoils its target at once and fills it only when awaited, so that a missing wait shows. Null stands for
  /// zeros.
  void (*fetch)(void* to, const void* from);
  void (*end_fetch_group)();
  void (*await_fetches)(unsigned pending_groups);
};

inline constexpr unsigned kExchangeBytes = 48;

/// A compiled kernel exports one of these as `emulated_kernel`.
struct Kernel {
  unsigned parameter_count;
  /// Each argument lies at the start of its word.
  void (*run)(const Machine* machine, const unsigned long long* arguments);
};

}  // namespace emulator
