#include "runnel/builder.hpp"

#include "api/arrays/recording.h"
#include "api/load.h"

namespace runnel {

Builder::Builder() : recording_(std::make_shared<Recording>()) {}

Array Builder::input(std::string_view name, DType dtype, std::initializer_list<Dimension> shape) {
  return input({.name = std::string(name), .dtype = dtype, .shape = std::vector<AxisInfo>(shape.begin(), shape.end())});
}

Array Builder::input(const TensorInfo& info) { return recording_->add_input(info); }

Array Builder::constant(const Operand& value, DType dtype, std::string_view name) {
  const Array eager = runnel::constant(value, dtype);
  return recording_->add_constant(eager.tensor(), name);
}

std::vector<Array> Builder::add(std::string_view name, std::vector<Operand> inputs, const Attributes& attributes,
                                int count, const GraphAttributes& graphs) {
  return Operation(name, std::move(inputs), attributes, count, graphs).apply(recording_.get());
}

void Builder::output(std::string_view name, const Array& value) { recording_->add_output(name, value); }

void Builder::set_metadata(std::string key, std::string value) {
  recording_->metadata[std::move(key)] = std::move(value);
}

Builder Builder::subgraph() const {
  Builder inner;
  inner.recording_ = std::make_shared<Recording>(recording_);
  return inner;
}

Model Builder::build(const LoadOptions& options) const { return compile_model(recording_->whole_model(), options); }

}  // namespace runnel
