#include "tvm/host.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/memory.h"
#include "base/narrow_float.h"
#include "tvm/launch.h"
#include "tvm/sorting.h"

namespace runnel::tvm {
namespace {

/// Whom the code on this thread works for.
struct Seat {
  Host* host = nullptr;
  Workspace* workspace = nullptr;
};

thread_local Seat seat;
thread_local std::string last_error;

/// No exception may pass through compiled code.
template <class Body>
int status_of(const Body& body) noexcept {
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    last_error = error.what();
    return -1;
  }
}

/// Runs compiled code in that seat, and turns its failure into an exception.
void run_in(Seat taken, FunctionRef<int()> code) {
  const Seat outer = std::exchange(seat, taken);
  last_error.clear();
  const int status = code();
  seat = outer;
  if (status == 0) return;
  taken.workspace->give_back_all();
  throw Error(ErrorCode::kInvalidModel, last_error.empty() ? fmt::format("it returned {}", status) : last_error);
}

void set_last_error(const char* message) noexcept { last_error = message != nullptr ? message : ""; }

void* allocate_workspace(int /*device_type*/, int /*device_id*/, uint64_t bytes, int /*type_code*/, int /*bits*/) {
  void* memory = nullptr;
  status_of([&] {
    require(seat.host != nullptr, "memory was asked for outside a run");
    memory = seat.workspace->take(bytes, seat.host->allocator);
  });
  return memory;
}

int free_workspace(int /*device_type*/, int /*device_id*/, void* memory) {
  return status_of(
      [&] { require(seat.host != nullptr && seat.workspace->give_back(memory), "unknown memory was freed"); });
}

/// What each task of a launch is given.
struct Group {
  Launch* launch;
  int32_t task_count;
};

int launch_in_parallel(int (*task)(int id, Group* group, void* closure), void* closure, int task_count) {
  return status_of([&] {
    Host* host = seat.host;
    require(host != nullptr && seat.workspace == &host->workspaces[0], "parallel launches cannot be nested");
    const int count = task_count > 0 ? task_count : host->threads;
    if (std::ssize(host->workspaces) <= count) host->workspaces.resize(count + 1);
    Group group{nullptr, count};
    const auto run_task = [&](int id) {
      run_in({host, &host->workspaces[id + 1]}, [&] { return task(id, &group, closure); });
    };
    Launch launch(count, run_task);
    group.launch = &launch;
    launch.run(host->threads);
  });
}

int wait_at_barrier(int /*task*/, Group* group) {
  return status_of([&] { group->launch->wait_for_all(); });
}

int find_function(void* /*module*/, const char* name, const void** handle) {
  return status_of([&] {
    const auto found = sorting_functions().find(name);
    require(found != sorting_functions().end(), "it calls {}, which Runnel lacks", name);
    *handle = &found->second;
  });
}

int call_function(const HostFunction* function, const Argument* arguments, const TypeCode* codes, int count,
                  Argument* /*result*/, TypeCode* result_code) {
  *result_code = kNull;
  return status_of([&] { (*function)({{arguments, static_cast<size_t>(count)}, codes}); });
}

int run_once(void** done, int (*function)(void*), void* closure, int /*closure_size*/) {
  return std::exchange(*done, static_cast<void*>(done)) == nullptr ? function(closure) : 0;
}

/// Functions are found by `dlsym` instead.
int register_symbol(const char* /*name*/, void* /*address*/) { return 0; }

float half_to_float(uint16_t half) { return narrow_float_values(DType::kFloat16)[half]; }
uint16_t double_to_half(double value) { return encode_narrow_float(DType::kFloat16, value); }
uint16_t float_to_half(float value) { return double_to_half(value); }

template <class Function>
void* erased(Function* function) {
  return reinterpret_cast<void*>(function);
}

}  // namespace

const std::map<std::string, void*>& host_functions() {
  static const std::map<std::string, void*> kFunctions = {
      {"TVMAPISetLastError", erased(set_last_error)},
      {"TVMBackendAllocWorkspace", erased(allocate_workspace)},
      {"TVMBackendFreeWorkspace", erased(free_workspace)},
      {"TVMBackendParallelLaunch", erased(launch_in_parallel)},
      {"TVMBackendParallelBarrier", erased(wait_at_barrier)},
      {"TVMBackendGetFuncFromEnv", erased(find_function)},
      {"TVMFuncCall", erased(call_function)},
      {"TVMBackendRunOnce", erased(run_once)},
      {"TVMBackendRegisterSystemLibSymbol", erased(register_symbol)},
      {"__gnu_h2f_ieee", erased(half_to_float)},
      {"__gnu_f2h_ieee", erased(float_to_half)},
      {"__truncdfhf2", erased(double_to_half)},
  };
  return kFunctions;
}

std::shared_ptr<std::byte> allocate_aligned(size_t bytes) {
  require(bytes < SIZE_MAX - kAlignment, "cannot allocate {} bytes", bytes);
  size_t room = bytes + kAlignment;
  const std::shared_ptr<std::byte> memory = allocate(room);
  void* start = memory.get();
  return {memory, static_cast<std::byte*>(std::align(kAlignment, bytes, start, room))};
}

void* Workspace::take(size_t bytes, const Allocator& allocator) {
  // Blocks come and go as on a stack, so each grows to the largest that is asked for at its depth.
  auto block = std::ranges::find(blocks_, false, &Block::is_taken);
  if (block == blocks_.end()) block = blocks_.emplace(block);
  if (block->bytes < bytes || !block->memory) {
    *block = {};
    *block = {allocator(bytes), bytes};
  }
  block->is_taken = true;
  return block->memory.get();
}

bool Workspace::give_back(const void* memory) {
  const auto block =
      std::ranges::find(blocks_, memory, [](const Block& each) -> const void* { return each.memory.get(); });
  return block != blocks_.end() && std::exchange(block->is_taken, false);
}

void Workspace::give_back_all() {
  for (Block& block : blocks_) block.is_taken = false;
}

void Host::call(PackedFunction function, std::span<Argument> arguments, std::span<TypeCode> codes) {
  Argument result{};
  TypeCode result_code = kNull;
  run_in({this, &workspaces[0]}, [&] {
    return function(arguments.data(), codes.data(), static_cast<int>(arguments.size()), &result, &result_code, nullptr);
  });
}

}  // namespace runnel::tvm
