#include "onnx/upgrade.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/elements.h"
#include "base/error.h"
#include "onnx/schema.h"

namespace runnel::onnx {
namespace {

constexpr auto kBinaryOperators = std::to_array<std::string_view>(
    {"Add", "And", "Div", "Equal", "Greater", "Less", "Mul", "Or", "Pow", "Sub", "Xor"});

using AttributeData = decltype(Attribute::value);

Attribute* find(SourceNode& node, std::string_view name) {
  const auto found = std::ranges::find(node.attributes, name, &Attribute::name);
  return found != node.attributes.end() ? &*found : nullptr;
}

template <class T>
T value_or(SourceNode& node, std::string_view name, T fallback) {
  const T* value = find(node, name) != nullptr ? std::get_if<T>(&find(node, name)->value) : nullptr;
  return value != nullptr ? *value : fallback;
}

void erase(SourceNode& node, std::string_view name) {
  std::erase_if(node.attributes, [&](const Attribute& attribute) { return attribute.name == name; });
}

void set(SourceNode& node, const std::string& name, AttributeData value) {
  erase(node, name);
  node.attributes.push_back({name, std::move(value)});
}

void rename(SourceNode& node, std::string_view from, std::string_view to) {
  if (Attribute* attribute = find(node, from)) attribute->name = to;
}

Tensor as_tensor(const Attribute& attribute) {
  if (const auto* one = std::get_if<int64_t>(&attribute.value)) return Tensor::scalar(*one);
  if (const auto* one = std::get_if<double>(&attribute.value)) return Tensor::scalar(static_cast<float>(*one));
  if (const auto* list = std::get_if<std::vector<int64_t>>(&attribute.value)) {
    return Tensor::of(*list, {std::ssize(*list)});
  }
  const auto* list = std::get_if<std::vector<double>>(&attribute.value);
  require(list != nullptr, "the attribute \"{}\" has the wrong type", attribute.name);
  return tensor_of(DType::kFloat32, {std::ssize(*list)}, *list);
}

/// Replaces one node by itself in its new form, and whatever that needs around it.
class NodeUpgrade {
 public:
  NodeUpgrade(SourceNode node, int64_t opset, std::vector<NodePtr>& into)
      : node_(std::move(node)), opset_(opset), into_(into) {
    stem_ = *std::ranges::max_element(node_.outputs);  // Some output has a name, or the node would not be needed.
  }

  void run() && {
    if (node_.domain.empty()) {
      refuse_dropped_forms();
      if (opset_ < 7) restate_earliest_forms();
      restate_attributes();
      if (is("ImageScaler") || is("Affine") || is("Scale")) restate_as_arithmetic();
      if (is("Upsample") || (is("Resize") && opset_ < 11)) restate_resize();
      move_attributes_to_inputs();
      if ((is("Softmax") || is("LogSoftmax") || is("Hardmax")) && opset_ < 13) flatten_around();
      if (is("Dropout") && opset_ < 10 && node_.outputs.size() > 1 && !node_.outputs[1].empty()) cast_mask();
    }
    into_.push_back(std::make_shared<SourceNode>(std::move(node_)));
  }

 private:
  bool is(std::string_view op_type) const { return node_.op_type == op_type; }

  [[noreturn]] void refuse() const {
    fail(ErrorCode::kUnsupported, "node {} has no form at opset {}", node_, kBaseOpset);
  }

  void refuse_dropped_forms() const {
    const bool trains =
        is("BatchNormalization") && opset_ < 14 && node_.outputs.size() > 1 && !node_.outputs[1].empty();
    const bool has_third_input = is("Tile") && node_.inputs.size() > 2;
    const bool splits_by_input = is("Split") && opset_ < 2 && node_.inputs.size() > 1;
    if (trains || has_third_input || splits_by_input || (is("Scan") && opset_ < 9) || is("GroupNormalization")) {
      refuse();
    }
  }

  /// Up to opset 6.
  void restate_earliest_forms() {
    if (is("PRelu")) line_up_second_input(1);
    if (std::ranges::count(kBinaryOperators, node_.op_type) != 0 && find(node_, "axis") != nullptr) {
      line_up_second_input(value_or<int64_t>(node_, "axis", 0));
      erase(node_, "axis");
    }
    for (const char* name : {"broadcast", "consumed_inputs", "is_test", "output_sequence"}) erase(node_, name);

    if (is("Pad")) rename(node_, "paddings", "pads");
    if (is("Concat")) set(node_, "axis", value_or<int64_t>(node_, "axis", 1));
    if (is("Cast") && opset_ < 6) {
      set(node_, "to", static_cast<int64_t>(dtype_spelled(value_or<std::string>(node_, "to", ""))));
    }
    if (node_.op_type.ends_with("LpPool") && opset_ < 2) restate_norm();
    if (is("Selu") && opset_ < 6) {
      set(node_, "alpha", value_or<double>(node_, "alpha", 1.6732F));
      set(node_, "gamma", value_or<double>(node_, "gamma", 1.0507F));
    }
    if (is("Upsample") && find(node_, "width_scale") != nullptr) {
      set(node_, "scales",
          std::vector{1.0, 1.0, value_or(node_, "height_scale", 1.0), value_or(node_, "width_scale", 1.0)});
      for (const char* name : {"height_scale", "width_scale"}) erase(node_, name);
    }
  }

  /// It used to line up with the first from `axis` on, so it gets axes of size 1 for the rest.
  void line_up_second_input(int64_t axis) {
    std::string& second = node_.inputs.at(1);
    const std::string own = add("Shape", {second});
    const std::string rest = add("Shape", {node_.inputs[0]}, {{"start", axis}});
    const std::string rank = add("Max", {add("Shape", {own}), add("Shape", {rest})});
    const std::string ones = add_constant(Tensor::of(std::vector<int64_t>(kMaxRank, 1), {kMaxRank}));
    const std::string padded = add("Concat", {own, ones}, {{"axis", int64_t{0}}});
    second = add("Reshape", {second, add("Slice", {padded, add_constant(Tensor::zeros(DType::kInt64, {1})), rank})});
  }

  /// The exponent used to be a real number.
  void restate_norm() {
    const double exponent = value_or(node_, "p", 2.0);
    if (exponent != std::round(exponent) || std::abs(exponent) > INT32_MAX) refuse();
    set(node_, "p", static_cast<int64_t>(exponent));
  }

  void restate_attributes() {
    if (is("BatchNormalization") && value_or<int64_t>(node_, "spatial", 1) == 1) erase(node_, "spatial");
    if (is("Pad")) rename(node_, "value", "constant_value");
    if (is("Scatter")) node_.op_type = "ScatterElements";
    if (is("DFT") && opset_ < 20) set(node_, "axis", value_or<int64_t>(node_, "axis", 1));
    if (is("RoiAlign") && opset_ < 16) set(node_, "coordinate_transformation_mode", "output_half_pixel");
    if (is("TopK") && opset_ < 10) {
      set(node_, "K", std::vector{value_or<int64_t>(node_, "k", 0)});
      erase(node_, "k");
    }
    if (is("GridSample") || is("Upsample")) {
      const auto mode = value_or<std::string>(node_, "mode", "");
      if (mode.starts_with("bi")) set(node_, "mode", mode.substr(2));
    }
    const bool has_sizes = find(node_, "split") != nullptr || (node_.inputs.size() > 1 && !node_.inputs[1].empty());
    if (is("Split") && !has_sizes) set(node_, "num_outputs", std::ssize(node_.outputs));
  }

  /// Early exporters put these retired operators at the front of most models of images.
  void restate_as_arithmetic() {
    const std::string x = node_.inputs.at(0);
    const auto like_input = [&](const Tensor& tensor) { return add("CastLike", {add_constant(tensor), x}); };
    const auto number = [&](std::string_view name, double fallback) {
      return Tensor::scalar(static_cast<float>(value_or(node_, name, fallback)));
    };
    const Attribute* bias = find(node_, "bias");
    const Tensor addend = bias != nullptr ? as_tensor(*bias) : number("beta", 0);
    const std::string scaled = add("Mul", {x, like_input(number(is("Affine") ? "alpha" : "scale", 1))});
    node_.inputs = {scaled, like_input(bias != nullptr ? addend.reshaped({addend.size(), 1, 1}) : addend)};
    node_.op_type = "Add";
    node_.attributes.clear();
  }

  /// It used to have the type of the data.
  void cast_mask() {
    const std::string flags = stem_ + "/upgrade:mask";
    const std::string mask = std::exchange(node_.outputs[1], flags);
    into_.push_back(std::make_shared<SourceNode>(node_));
    node_ = {mask, "", "CastLike", {flags, node_.inputs.at(0)}, {mask}, {}, node_.position};
  }

  /// The nearest position used to round up along the axes that shrink, and down along the others.
  void restate_resize() {
    const bool may_round_up = is("Resize") && value_or<std::string>(node_, "mode", "nearest") == "nearest";
    node_.op_type = "Resize";
    node_.inputs.insert(node_.inputs.begin() + 1, "");
    set(node_, "coordinate_transformation_mode", "asymmetric");
    if (may_round_up) {
      const std::string one = add_constant(Tensor::scalar(1.0F));
      set(node_, "nearest_mode", "ceil");
      node_.inputs[0] = add("Resize", {node_.inputs[0], "", add("Min", {node_.inputs.at(2), one})}, node_.attributes);
      node_.inputs[2] = add("Max", {node_.inputs[2], one});
    }
    set(node_, "nearest_mode", "floor");
  }

  void move_attributes_to_inputs() {
    const Schema* schema = find_schema(node_.op_type);
    for (const Attribute& attribute : std::exchange(node_.attributes, {})) {
      const int position = schema != nullptr ? schema->input_position(attribute.name) : -1;
      if (position < 0) {
        node_.attributes.push_back(attribute);
        continue;
      }
      node_.inputs.resize(std::max<size_t>(node_.inputs.size(), position + 1));
      std::string& input = node_.inputs[position];
      input = add_constant(as_tensor(attribute));
      if (schema->inputs[position].type == schema->inputs[0].type) input = add("CastLike", {input, node_.inputs[0]});
    }
  }

  /// All the axes from `axis` on used to count as one.
  void flatten_around() {
    const auto axis = value_or<int64_t>(node_, "axis", 1);
    if (axis == -1) return;
    const std::string x = node_.inputs.at(0);
    const std::string rows = add(node_.op_type, {add("Flatten", {x}, {{"axis", axis}})});
    node_.op_type = "Reshape";
    node_.inputs = {rows, add("Shape", {x})};
    node_.attributes = {{"allowzero", int64_t{1}}};
  }

  std::string add(std::string op_type, std::vector<std::string> inputs, std::vector<Attribute> attributes = {}) {
    std::string name = fmt::format("{}/upgrade:{}", stem_, added_++);
    into_.push_back(std::make_shared<SourceNode>(
        SourceNode{name, "", std::move(op_type), std::move(inputs), {name}, std::move(attributes), node_.position}));
    return name;
  }

  std::string add_constant(Tensor tensor) {
    return add("Constant", {}, {{"value", std::make_shared<StoredTensor>(std::move(tensor))}});
  }

  SourceNode node_;
  int64_t opset_;
  std::vector<NodePtr>& into_;
  std::string stem_;
  int added_ = 0;
};

}  // namespace

SourceGraph upgraded(const SourceGraph& graph, int64_t opset) {
  if (opset >= kBaseOpset) return graph;
  SourceGraph result{graph.inputs, graph.outputs, graph.initializers};
  for (const NodePtr& stored : needed_nodes(graph)) {
    SourceNode node = *stored;
    for (Attribute& attribute : node.attributes) {
      if (auto* inner = std::get_if<GraphPtr>(&attribute.value)) {
        *inner = std::make_shared<SourceGraph>(upgraded(**inner, opset));
      }
    }
    NodeUpgrade(std::move(node), opset, result.nodes).run();
  }
  return result;
}

}  // namespace runnel::onnx
