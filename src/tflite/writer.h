// Writes a source graph one ONNX node at a time.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "onnx/source.h"

namespace runnel::tflite {

class Writer;

/// A value of the graph that is being written. A null one stands for an optional input that is left out.
struct Expr {
  Writer* writer = nullptr;
  std::string name{};

  explicit operator bool() const { return writer != nullptr; }
  bool operator==(const Expr&) const = default;
};

using Exprs = std::vector<Expr>;
using Attributes = std::vector<onnx::Attribute>;
using Integers = std::vector<int64_t>;

/// Hands out names, none of them twice.
class Names {
 public:
  /// `wanted` itself if that is free, and else with a number after it.
  std::string claim(const std::string& wanted);
  void reserve(const std::string& name) { last_numbers_.try_emplace(name); }

 private:
  std::unordered_map<std::string, int> last_numbers_;
};

class Writer {
 public:
  /// While it lives, nodes go into a subgraph, which may read all that was written before.
  class Subgraph {
   public:
    explicit Subgraph(Writer& writer) : writer_(writer) { writer.graphs_.emplace_back(); }
    Subgraph(const Subgraph&) = delete;
    Subgraph& operator=(const Subgraph&) = delete;
    ~Subgraph() { writer_.graphs_.pop_back(); }

    /// What has been written, which still lacks its inputs and outputs.
    onnx::SourceGraph take() { return std::move(writer_.graphs_.back()); }

   private:
    Writer& writer_;
  };

  Writer();

  /// The main graph is in here.
  onnx::SourceModel& model() { return model_; }
  /// Moves the nodes into the model.
  onnx::SourceModel finish();

  /// Nodes written from now on get this name.
  void set_origin(std::string origin) { origin_ = std::move(origin); }
  const std::string& origin() const { return origin_; }

  /// A name that nothing defines yet.
  Expr declare(const std::string& wanted) { return {this, names_.claim(wanted)}; }
  Expr declare() { return declare(origin_); }
  Exprs declare_several(size_t count);
  void define(const Expr& declared, const Expr& value) { add("Identity", {value}, {}, {declared}); }
  void define(const Expr& declared, onnx::TensorPtr weight) {
    model_.graph.initializers[declared.name] = std::move(weight);
  }

  /// `type` is after its domain, if it has one.
  void add(std::string_view type, const Exprs& inputs, Attributes attributes, const Exprs& outputs);

  Expr constant(const Tensor& tensor);
  /// An int64 vector.
  Expr list(const Integers& values) { return constant(Tensor::of(values, {std::ssize(values)})); }
  Expr integer(int64_t value) { return constant(Tensor::scalar(value)); }

  /// Values that depend on no input's elements. `what` names them in the error for any that does.
  std::vector<Tensor> evaluate(const Exprs& values, std::string_view what) const;

 private:
  onnx::SourceModel model_;
  std::vector<onnx::SourceGraph> graphs_{1};  // The nodes of the main graph, and of each open subgraph.
  Names names_;
  std::string origin_ = "model";
};

/// Gives a subgraph its inputs and outputs.
onnx::GraphPtr close_graph(onnx::SourceGraph graph, const Exprs& inputs, const Exprs& outputs);
/// The same for a Loop, whose first two inputs are the round and the condition.
onnx::GraphPtr close_loop_body(onnx::SourceGraph graph, const Exprs& inputs, const Exprs& outputs);

}  // namespace runnel::tflite
