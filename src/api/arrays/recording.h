// The inside of a `Builder`, whose documentation applies.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "api/arrays/operation.h"
#include "graph/graph.h"

namespace runnel {

struct NamedSize {
  std::string name;
  Dim size;
};

/// A type as a declaration, without a name.
TensorInfo describe(const Type& type, std::span<const NamedSize> named_sizes);

/// Keeps the source graph, and beside it a core graph into which each addition is lowered, once, to check it and to
/// infer its types. What a failed addition leaves in the core graph is dead, and that graph is never compiled.
class Recording : public std::enable_shared_from_this<Recording> {
 public:
  explicit Recording(std::shared_ptr<Recording> parent = nullptr);

  Recording* parent() const { return parent_.get(); }
  /// Whether this is `outer`, or a subgraph of it at any depth.
  bool is_within(const Recording& outer) const;

  Array add_input(TensorInfo info);
  Array add_constant(const Tensor& tensor, std::string_view name);
  std::vector<Array> add(const Operation& operation);
  std::vector<Array> add_model(const onnx::SourceModel& model, std::span<const Array> inputs);
  void add_output(std::string_view name, const Array& value);
  int output_count() const { return static_cast<int>(source_.outputs.size()); }

  /// What is known of a value of this graph.
  TensorInfo describe(const std::string& name) const;

  /// The model so far, with only what its outputs need.
  onnx::SourceModel source() const;
  /// The same, for building or saving. A subgraph is an error.
  onnx::SourceModel whole_model() const;

  Metadata metadata;

 private:
  /// What a graph shares with its subgraphs, since ONNX gives them one space of names.
  struct Shared {
    std::unordered_set<std::string> names;
    int64_t generated_names = 0;
    onnx::Opsets opsets{{"", onnx::kBaseOpset}};
  };

  /// Nodes and weights that are added together or not at all. The graph's outputs are the values that it defines.
  struct Addition {
    onnx::SourceGraph graph;
    onnx::Opsets opsets;
    int64_t generated_names;
  };

  Addition begin() const { return {{}, shared_->opsets, shared_->generated_names}; }
  std::vector<Array> commit(Addition addition);

  bool is_taken(const Addition& addition, const std::string& name) const;
  std::string generate_name(Addition& addition, std::string_view stem) const;
  /// In a subgraph, the caller's name is only a stem, so that both branches of an If may call their output "y".
  std::string claim_name(Addition& addition, std::string_view name) const;
  /// The name of a recorded array, or of the weight that an eager one becomes.
  std::string refer_to(Addition& addition, const Array& array) const;

  Wire wire_named(const std::string& name);
  Array array_named(const std::string& name);

  std::shared_ptr<Recording> parent_;
  std::shared_ptr<Shared> shared_;
  onnx::SourceGraph source_;
  Graph checked_;
  std::unordered_map<std::string, Wire> wires_;
  std::vector<NamedSize> named_sizes_;
  /// What called models declare of their outputs, for those whose type is not known until they run.
  std::unordered_map<std::string, Type> declared_;
};

/// Makes each domain's version at least that in `needed`.
void raise_opsets(onnx::Opsets& opsets, const onnx::Opsets& needed);

}  // namespace runnel
