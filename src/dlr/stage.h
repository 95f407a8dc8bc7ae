// One model as DLR shows it: inputs that keep their values, and outputs that stay where they are.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/model.hpp"
#include "tvm/artifact.h"
#include "tvm/host.h"

namespace runnel::dlr {

/// An input, a weight or an output.
struct Port {
  explicit Port(const TensorInfo& declared);

  bool is_fixed() const;
  /// As the model declares it, with -1 for a free size.
  Shape declared_shape() const;
  /// That of the value, once there is one.
  Shape shape() const { return value ? value->shape() : declared_shape(); }
  /// -1 while it is not known.
  int64_t size() const { return value || is_fixed() ? shape().count() : -1; }
  /// An input that has not been set is an error.
  const Tensor& current() const;

  TensorInfo info;
  std::string type;
  std::optional<Tensor> value;
};

/// A name goes before another's alias.
std::optional<int> index_named(const std::vector<Port>& ports, std::string_view name);

class Stage {
 public:
  /// `metadata` may rename the outputs.
  Stage(std::shared_ptr<LoadedModel> model, const std::optional<tvm::NeoMetadata>& metadata, tvm::Allocator allocator);

  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& weights() const { return weights_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  bool names_outputs() const { return names_outputs_; }

  /// An input or a weight; null if there is neither.
  Port* find(std::string_view name);
  /// The same, but an unknown name is an error.
  Port& port(std::string_view name);

  void copy_into(Port& port, const Tensor& tensor) const;
  void lend_to(Port& port, const Tensor& tensor) const;
  /// Lends the outputs of another to the inputs.
  void follow(const Stage& before);

  void run();
  void forget_results() { has_results_ = false; }
  /// Asking before a run has succeeded is an error.
  const Tensor& result(const Port& output) const;

  void set_threads(int threads);

 private:
  Tensor allocate(DType dtype, const Shape& shape) const;

  std::shared_ptr<LoadedModel> model_;
  Session session_;
  tvm::Allocator allocator_;
  bool is_tvm_ = false;
  bool names_outputs_ = true;
  bool has_results_ = false;
  std::vector<Port> inputs_;
  std::vector<Port> weights_;
  std::vector<Port> outputs_;
  std::vector<Input> kept_variables_;  // From the session before, for the next run.
};

}  // namespace runnel::dlr
