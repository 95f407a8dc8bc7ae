// A TVM artifact as an executable, whose steps call the artifact's own library.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/device.h"
#include "tvm/artifact.h"
#include "tvm/host.h"
#include "tvm/library.h"

namespace runnel::tvm {

class Program final : public Executable {
 public:
  struct Weight {
    TensorInfo info;
    Tensor tensor;  ///< What runs read, so that writing to it changes the model.
  };

  /// Opens the library, and copies the weights.
  Program(const Artifact& artifact, Allocator allocate);

  std::unique_ptr<Execution> start() const override;

  GraphPlan graph;
  Allocator allocator;
  Library library;
  std::vector<PackedFunction> functions;  ///< By call.
  std::vector<size_t> block_sizes;
  /// By block; null where each session needs its own.
  std::vector<std::shared_ptr<std::byte>> constant_blocks;
  std::vector<Weight> weights;
  /// The artifact's, less the weights that are compiled into the library.
  std::vector<NamedEntry> inputs;
};

}  // namespace runnel::tvm
