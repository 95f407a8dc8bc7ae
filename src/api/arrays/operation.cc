#include "api/arrays/operation.h"

#include <algorithm>
#include <array>

#include "api/arrays/plain.h"
#include "api/arrays/recording.h"
#include "base/dtype.h"
#include "onnx/operator_table.h"
#include "runnel/builder.hpp"

namespace runnel {
namespace {

constexpr std::string_view kIndexVariable = "index";
constexpr std::string_view kRealVariable = "real";
constexpr int kMostOutputs = 1 << 16;

/// Inputs that must have an axis, even for one number.
bool is_list(const onnx::Schema::Part* input) {
  constexpr auto kLists = std::to_array<std::string_view>({"K", "axes", "ends", "repeats", "shape", "starts", "steps"});
  const bool holds_positions = input != nullptr && (input->dtype == DType::kInt64 || input->type == kIndexVariable);
  return holds_positions && std::ranges::count(kLists, input->name) != 0;
}

onnx::Attribute to_attribute(const std::string& name, const AttributeValue& value) {
  const auto convert = [&]<class T>(const T& held) -> onnx::Attribute {
    if constexpr (std::same_as<T, Tensor>) {
      return {name, std::make_shared<StoredTensor>(held.clone())};
    } else {
      return {name, held};
    }
  };
  return std::visit(convert, value);
}

}  // namespace

Operation::Operation(std::string_view name, std::vector<Operand> inputs, const Attributes& attributes, int output_count,
                     const GraphAttributes& graphs)
    : name_(name),
      schema_(onnx::find_schema(name)),
      inputs_(std::move(inputs)),
      attributes_(attributes),
      output_count_(output_count),
      graphs_(graphs) {
  while (!inputs_.empty() && std::holds_alternative<std::monostate>(inputs_.back().value)) inputs_.pop_back();
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (const auto* plain = std::get_if<Plain>(&inputs_[i].value)) {
      const Tensor typed = to_tensor(*plain, type_for_plain(i), Integers::kExact);
      inputs_[i] = typed.rank() == 0 && is_list(formal(i)) ? typed.reshaped({1}) : typed;
      plain_inputs_ |= i < 64 ? uint64_t{1} << i : 0;
    } else if (input(i) != nullptr && formal(i) != nullptr && formal(i)->dtype == DType::kInt64) {
      // Integers are int32 by default, and shapes and axes would otherwise all need a cast.
      if (input(i)->dtype() == DType::kInt32) inputs_[i] = input(i)->astype(DType::kInt64);
    }
  }
}

const onnx::Schema::Part* Operation::formal(size_t position) const {
  return schema_ != nullptr ? schema_->input(position) : nullptr;
}

DType Operation::type_for_plain(size_t position) const {
  const onnx::Schema::Part* part = formal(position);
  if (part == nullptr || part->type == "any") return DType::kUndefined;
  if (part->dtype != DType::kUndefined) return part->dtype;
  const auto shares_type = [&](size_t other) { return formal(other) != nullptr && formal(other)->type == part->type; };
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (input(i) != nullptr && shares_type(i)) return input(i)->dtype();
  }
  if (part->type == kIndexVariable) return DType::kInt64;
  DType widest = DType::kUndefined;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const auto* plain = std::get_if<Plain>(&inputs_[i].value);
    if (plain != nullptr && shares_type(i)) widest = wider_type(widest, natural_type(*plain));
  }
  if (!part->type.starts_with(kRealVariable)) return widest;
  if (input(0) != nullptr && is_float(input(0)->dtype())) return input(0)->dtype();
  return is_float(widest) ? widest : DType::kFloat32;
}

bool Operation::is_structural(size_t position) const {
  const onnx::Schema::Part* part = formal(position);
  if (part == nullptr) return false;
  const bool was_plain = position < 64 && (plain_inputs_ >> position & 1) != 0;
  if (part->dtype != DType::kInt64 && (part->type != kIndexVariable || !was_plain)) return false;
  const Value& value = input(position)->value();
  // Indices vary from call to call, and shape nothing.
  return part->name != "indices" && value.is_tensor() && is_index(value.dtype()) &&
         value.tensor().size() <= kFollowedTensor;
}

Recording* Operation::recording() const {
  Recording* innermost = nullptr;
  const auto consider = [&](Recording* other) {
    if (other != nullptr && (innermost == nullptr || other->is_within(*innermost))) innermost = other;
  };
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (input(i) != nullptr) consider(input(i)->state().recording.get());
  }
  for (const auto& [name, graph] : graphs_) consider(graph.get().recording().parent());
  return innermost;
}

int Operation::output_count() const {
  require(output_count_ >= 0 && output_count_ <= kMostOutputs, "there cannot be {} outputs", output_count_);
  const auto outputs_of = [&](std::string_view attribute) {
    const auto found = graphs_.find(attribute);
    return found != graphs_.end() ? found->second.get().recording().output_count() : 1;
  };
  const auto parts = attributes_.find("num_outputs");
  int64_t usual = schema_ != nullptr ? schema_->usual_outputs : 1;
  if (name_ == "If") usual = outputs_of("then_branch");
  if (name_ == "Scan" || name_ == "SequenceMap") usual = outputs_of("body");
  if (name_ == "Loop") usual = outputs_of("body") - 1;
  if (name_ == "Split" && output_count_ == 0 && input_count() == 2) usual = input(1)->size();
  if (parts != attributes_.end() && std::holds_alternative<int64_t>(parts->second)) {
    usual = std::get<int64_t>(parts->second);
  }
  // The outputs that are not optional are there even if the caller wants fewer.
  const bool are_all_optional = name_ == "RNN" || name_ == "GRU" || name_ == "LSTM";
  if (output_count_ != 0 && are_all_optional) return output_count_;
  return static_cast<int>(std::clamp<int64_t>(usual, std::max(output_count_, 1), kMostOutputs));
}

onnx::SourceNode Operation::to_node(onnx::Opsets& opsets) const {
  onnx::lowering_of(name_);
  const size_t dot = name_.rfind('.');
  onnx::SourceNode node{.domain = std::string(name_.substr(0, dot != std::string_view::npos ? dot : 0)),
                        .op_type = std::string(name_.substr(dot + 1))};
  for (size_t i = 0; i < input_count(); ++i) {
    const bool has_name = formal(i) != nullptr && !formal(i)->is_variadic;
    node.inputs.push_back(input(i) == nullptr ? "" : has_name ? std::string(formal(i)->name) : std::to_string(i));
  }
  node.outputs.resize(output_count());
  for (const auto& [name, value] : attributes_) node.attributes.push_back(to_attribute(name, value));
  for (const auto& [name, graph] : graphs_) {
    const onnx::SourceModel inner = graph.get().recording().source();
    node.attributes.push_back({name, std::make_shared<onnx::SourceGraph>(inner.graph)});
    raise_opsets(opsets, inner.opsets);
  }
  if (name_ == "Split" && input_count() == 1 && !attributes_.contains("num_outputs")) {
    node.attributes.push_back({"num_outputs", std::ssize(node.outputs)});
  }
  raise_opsets(opsets, {{node.domain, onnx::conform(node)}});
  return node;
}

std::vector<Array> Operation::apply(Recording* into) const {
  std::vector<Array> results = into != nullptr ? into->add(*this) : compute(*this);
  if (output_count_ != 0) results.erase(results.begin() + output_count_, results.end());
  return results;
}

std::vector<Array> op_outputs(std::string_view name, std::vector<Operand> inputs, const Attributes& attributes,
                              int count, const GraphAttributes& graphs) {
  const Operation operation(name, std::move(inputs), attributes, count, graphs);
  return operation.apply(operation.recording());
}

Array op(std::string_view name, std::vector<Operand> inputs, const Attributes& attributes) {
  return std::move(op_outputs(name, std::move(inputs), attributes, 1)[0]);
}

}  // namespace runnel
