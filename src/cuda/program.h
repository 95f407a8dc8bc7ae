// Work for a GPU as plain data: what planning makes and the plug-in runs.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cuda/plugin_api.h"
#include "graph/graph.h"

namespace runnel::cuda {

/// What a plan depends on besides the model. The defaults describe an H100.
struct Target {
  int capability = 90;
  int multiprocessors = 132;
  /// Whether products take float16 operands.
  bool is_fast = false;

  DType product_type() const { return is_fast ? DType::kFloat16 : DType::kFloat32; }
  bool has_clusters() const { return capability >= 90; }
};

/// Buffers and weights start on such a boundary.
inline constexpr int64_t kAlignment = 256;

struct Address {
  enum class Base : uint8_t { kBuffer, kWeight, kFaultRecord };

  Base base = Base::kBuffer;
  int index = 0;
  int64_t offset = 0;  ///< In bytes.

  bool operator==(const Address&) const = default;
};

struct KernelCall {
  /// Holds no size of a tensor, so that a new shape seldom needs a new kernel.
  std::string source;
  RunnelCudaGeometry geometry{};
  std::vector<std::variant<uint64_t, Address>> arguments{};
};

struct LibraryCall {
  bool is_convolution = false;
  RunnelCudaProduct product{};
  Address a{};
  Address b{};
  std::optional<Address> bias{};
  std::optional<Address> residual{};
  Address out{};
};

struct Launch {
  std::variant<KernelCall, LibraryCall> call;
  // For profiles.
  std::string name{};
  std::vector<const Node*> nodes{};
  DType dtype = DType::kUndefined;
  Shape shape{};
  double flops = 0;
};

/// A bad value that only a kernel can find. Kernels number these from 1.
struct Fault {
  const Node* node = nullptr;
  std::string message{};  ///< "{}" stands for the value.
};

/// Of a growing tensor (`base/growing.h`).
struct Growth {
  int axis = 0;
  int64_t capacity = 0;
  /// The input whose block it lies in. Without one it needs a block of its own.
  std::optional<int> input{};
};

/// A tensor that goes in or comes out. It is dense unless it grows.
struct Port {
  DType dtype = DType::kUndefined;
  Shape shape{};
  /// Absent for an input whose elements nothing reads, and for an output that planning has worked out.
  std::optional<Address> address{};
  std::optional<Tensor> known{};
  /// Whether it is all of its buffer, so that the caller's own memory can stand in for that.
  bool is_whole_buffer = false;
  /// With this, its buffer is the tensor's own block, and has no place in the arena.
  std::optional<Growth> growth{};

  int64_t bytes() const { return shape.count() * static_cast<int64_t>(element_size(dtype)); }
};

struct Program {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<std::shared_ptr<const Launch>> launches{};
  std::vector<Fault> faults{};
  /// Values that planning worked out and kernels read. They lie at the start of the arena.
  std::vector<std::byte> tables{};
  std::vector<int64_t> buffer_offsets{};  ///< In the arena.
  int64_t arena_bytes = 0;
};

}  // namespace runnel::cuda
