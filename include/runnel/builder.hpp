// Models from code.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/model.hpp"
#include "runnel/operations.hpp"

namespace runnel {

/// An axis of an input: a fixed size, or a free one with a name or, by default, without.
struct Dimension : AxisInfo {
  // NOLINTBEGIN(google-explicit-constructor)
  Dimension() = default;
  template <std::integral T>
  Dimension(T fixed) : AxisInfo{.size = static_cast<int64_t>(fixed)} {}
  Dimension(std::string free) : AxisInfo{.name = std::move(free)} {}
  Dimension(const char* free) : AxisInfo{.name = free} {}
  // NOLINTEND(google-explicit-constructor)
};

class Recording;

/// Records the operations on its arrays, checking each as it comes. A call that fails changes nothing. Copies share
/// the graph, which one thread may use at a time.
class RUNNEL_API Builder {
 public:
  Builder();

  Array input(std::string_view name, DType dtype, std::initializer_list<Dimension> shape);
  /// An input of any kind, such as one that a model declares.
  Array input(const TensorInfo& info);

  /// A copy, as a weight. An eager operand becomes a weight by itself, but anew for each operation.
  Array constant(const Operand& value, DType dtype = DType::kUndefined, std::string_view name = {});

  /// As `op_outputs`, but recorded even if no input is.
  std::vector<Array> add(std::string_view name, std::vector<Operand> inputs, const Attributes& attributes = {},
                         int count = 0, const GraphAttributes& graphs = {});

  /// Adds a loaded model's graph, so that it compiles into one with what comes before and after. Its inputs and
  /// outputs are in the model's order.
  std::vector<Array> call(const Model& model, const std::vector<Operand>& inputs);

  void output(std::string_view name, const Array& value);
  void set_metadata(std::string key, std::string value);

  /// A builder for a branch or a loop's body, whose operations may use this one's arrays.
  Builder subgraph() const;

  /// Compiles what the outputs need. The builder stays usable, and the model does not depend on it.
  Model build(const LoadOptions& options = {}) const;

  /// Writes the same as an ONNX file, at opset 21 or whatever later one its operators need.
  void save(const std::filesystem::path& path) const;

  Recording& recording() const { return *recording_; }

 private:
  std::shared_ptr<Recording> recording_;
};

}  // namespace runnel
