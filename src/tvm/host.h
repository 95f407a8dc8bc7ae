// What compiled code asks of its host: scratch memory, threads, errors and a few functions.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tvm/abi.h"

namespace runnel::tvm {

/// Gives memory at a multiple of `kAlignment`, or throws.
using Allocator = std::function<std::shared_ptr<std::byte>(size_t bytes)>;

/// From Runnel's own memory, and so counted against the current budget.
std::shared_ptr<std::byte> allocate_aligned(size_t bytes);

/// By the names that TVM's runtime exports them under.
const std::map<std::string, void*>& host_functions();

/// The scratch memory of one task. A function asks for the same blocks on each run, so they are kept.
class Workspace {
 public:
  void* take(size_t bytes, const Allocator& allocator);
  bool give_back(const void* memory);
  /// A function that fails leaves its blocks taken.
  void give_back_all();

 private:
  struct Block {
    std::shared_ptr<std::byte> memory{};
    size_t bytes = 0;
    bool is_taken = false;
  };

  std::vector<Block> blocks_;
};

/// Serves the calls of one session.
class Host {
 public:
  explicit Host(Allocator allocate) : allocator(std::move(allocate)), workspaces(1) {}

  /// A function that fails is an error with its own message.
  void call(PackedFunction function, std::span<Argument> arguments, std::span<TypeCode> codes);

  Allocator allocator;
  int threads = 1;
  std::deque<Workspace> workspaces;  ///< The caller's, and then one for each task of a parallel launch.
};

}  // namespace runnel::tvm
