// What TVM's graph executor runs, as its files describe it. Reading this runs none of its code.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "graph/stored_tensor.h"
#include "runnel/info.hpp"

namespace runnel::tvm {

/// One tensor of the graph: a view of the start of a block, which later entries may take over.
struct Entry {
  DType dtype;
  Shape shape;
  int block;
};

/// An input or a weight.
struct NamedEntry {
  std::string name;
  int entry;
};

struct Call {
  std::string function;
  std::vector<int> inputs;
  std::vector<int> outputs;
  bool flattens;  ///< Whether the function takes its tensors as vectors.
};

struct GraphPlan {
  std::vector<Entry> entries{};
  std::vector<int64_t> storage_ids{};  ///< By block.
  std::vector<NamedEntry> arguments{};
  std::vector<Call> calls{};  ///< In the order in which they must run, without those that do nothing.
  std::vector<int> outputs{};
  bool is_for_cpu = true;
};

/// What SageMaker Neo adds.
struct NeoMetadata {
  std::string device{};  ///< "cpu", "gpu", "opencl" or another; empty if it does not say.
  std::vector<std::string> output_names{};
  bool transforms_data = false;
};

struct Parameter {
  std::string name;
  StoredTensor tensor;
};

struct ArtifactFiles {
  Bytes graph;
  Bytes parameters;
  std::filesystem::path library;
  std::optional<NeoMetadata> metadata{};
};

struct Artifact {
  explicit Artifact(const ArtifactFiles& files);

  TensorInfo describe(const std::string& name, int entry) const;
  /// Without metadata they are "output0", "output1" and so on.
  std::vector<TensorInfo> outputs() const;
  /// Why it cannot run here; empty if it may.
  std::vector<std::string> obstacles() const;

  GraphPlan graph;
  /// Those that the graph takes, in the order in which DLR lists them. They point into their file.
  std::vector<Parameter> weights;
  /// The graph's other arguments.
  std::vector<NamedEntry> inputs;
  std::filesystem::path library;
  std::optional<NeoMetadata> metadata;
};

}  // namespace runnel::tvm
