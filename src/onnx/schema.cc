#include "onnx/schema.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <unordered_map>

#include "base/error.h"

namespace runnel::onnx {
namespace {

constexpr int kAnyCount = 1 << 16;

/// Inputs and attributes are lists of `name:type`. After the type, `!` marks a required one, `*` one that repeats, and
/// `@24` one that came with that opset.
struct Row {
  std::string_view name;
  int64_t since;
  int usual_outputs;
  int most_outputs;
  std::string_view inputs;
  std::string_view attributes;
};

constexpr auto kRows = std::to_array<Row>({
#include "onnx/schemas.inc"
});

/// Removes and returns what comes before the first of `marks`, which stays.
std::string_view take_until(std::string_view& text, std::string_view marks) {
  const std::string_view taken = text.substr(0, text.find_first_of(marks));
  text.remove_prefix(taken.size());
  return taken;
}

bool take(std::string_view& text, char mark) {
  const bool is_there = text.starts_with(mark);
  text.remove_prefix(is_there ? 1 : 0);
  return is_there;
}

std::vector<Schema::Part> parse_parts(std::string_view text) {
  std::vector<Schema::Part> parts;
  for (; !text.empty(); take(text, ' ')) {
    Schema::Part& part = parts.emplace_back();
    part.name = take_until(text, ":");
    take(text, ':');
    part.type = take_until(text, "!*@ ");
    part.dtype = dtype_named(part.type).value_or(DType::kUndefined);
    part.is_required = take(text, '!');
    part.is_variadic = take(text, '*');
    if (!take(text, '@')) continue;
    const std::string_view since = take_until(text, " ");
    std::from_chars(since.begin(), since.end(), part.since);
  }
  return parts;
}

using AttributeData = decltype(Attribute::value);

/// In the order of `AttributeData`.
constexpr std::array<std::string_view, std::variant_size_v<AttributeData>> kKinds = {
    "none", "int", "float", "string", "tensor", "graph", "type_proto", "ints", "floats", "strings"};

AttributeData as_kind(AttributeData value, std::string_view kind) {
  if (const auto* one = std::get_if<int64_t>(&value)) {
    if (kind == "ints") return std::vector{*one};
    if (kind.starts_with("float")) return as_kind(static_cast<double>(*one), kind);
  }
  if (const auto* one = std::get_if<double>(&value); one != nullptr && kind == "floats") return std::vector{*one};
  if (const auto* one = std::get_if<std::string>(&value); one != nullptr && kind == "strings") return std::vector{*one};
  if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) {
    if (kind == "floats") return std::vector<double>(list->begin(), list->end());
    if (kind == "strings" && list->empty()) return std::vector<std::string>();
  }
  return value;
}

/// A file holds real attributes as float32, and a model must not change by being saved.
void round_reals(AttributeData& value) {
  const auto round = [](double& real) { real = static_cast<float>(real); };
  if (auto* one = std::get_if<double>(&value)) round(*one);
  if (auto* list = std::get_if<std::vector<double>>(&value)) std::ranges::for_each(*list, round);
}

int64_t conform_attribute(const Schema& schema, Attribute& attribute) {
  const Schema::Part* part = schema.attribute(attribute.name);
  const int position = schema.input_position(attribute.name);
  require(position < 0, "\"{}\" is input {} of {}, not an attribute", attribute.name, position, schema.name);
  if (part == nullptr) {
    const std::string known = join(schema.attributes, ", ", [](const Schema::Part& each) { return each.name; });
    fail(ErrorCode::kInvalidArgument, "{} has no attribute \"{}\"; it has {}", schema.name, attribute.name,
         known.empty() ? "none" : known);
  }
  attribute.value = as_kind(std::move(attribute.value), part->type);
  const std::string_view kind = kKinds[attribute.value.index()];
  require(kind == part->type, "the attribute \"{}\" of {} takes {}, not {}", part->name, schema.name, part->type, kind);
  return part->since;
}

void check_required(const Schema& schema, const SourceNode& node) {
  for (size_t i = 0; i < schema.inputs.size(); ++i) {
    const bool is_given = i < node.inputs.size() && !node.inputs[i].empty();
    require(is_given || !schema.inputs[i].is_required, "{} needs input {}, \"{}\"", schema.name, i,
            schema.inputs[i].name);
  }
  for (const Schema::Part& part : schema.attributes) {
    const bool is_given = std::ranges::count(node.attributes, part.name, &Attribute::name) != 0;
    require(is_given || !part.is_required, "{} needs the attribute \"{}\"", schema.name, part.name);
  }
}

}  // namespace

const Schema::Part* Schema::input(size_t position) const {
  if (position < inputs.size()) return &inputs[position];
  return !inputs.empty() && inputs.back().is_variadic ? &inputs.back() : nullptr;
}

const Schema::Part* Schema::attribute(std::string_view attribute_name) const {
  const auto found = std::ranges::find(attributes, attribute_name, &Part::name);
  return found != attributes.end() ? &*found : nullptr;
}

int Schema::input_position(std::string_view input_name) const {
  const auto found = std::ranges::find(inputs, input_name, &Part::name);
  return found != inputs.end() ? static_cast<int>(found - inputs.begin()) : -1;
}

const Schema* find_schema(std::string_view name) {
  static const auto kSchemas = [] {
    std::unordered_map<std::string_view, Schema> all;
    for (const Row& row : kRows) {
      all.emplace(row.name, Schema{row.name, row.since, row.usual_outputs, row.most_outputs, parse_parts(row.inputs),
                                   parse_parts(row.attributes)});
    }
    return all;
  }();
  const auto found = kSchemas.find(name);
  return found != kSchemas.end() ? &found->second : nullptr;
}

DType dtype_spelled(std::string_view name) {
  static const std::map<std::string_view, DType> kTypes = {
      {"FLOAT", DType::kFloat32}, {"FLOAT16", DType::kFloat16}, {"DOUBLE", DType::kFloat64}, {"BOOL", DType::kBool},
      {"INT8", DType::kInt8},     {"INT16", DType::kInt16},     {"INT32", DType::kInt32},    {"INT64", DType::kInt64},
      {"UINT8", DType::kUint8},   {"UINT16", DType::kUint16},   {"UINT32", DType::kUint32},  {"UINT64", DType::kUint64},
  };
  if (!kTypes.contains(name)) fail(ErrorCode::kUnsupported, "the element type \"{}\" is unknown", name);
  return kTypes.at(name);
}

int64_t conform(SourceNode& node) {
  const Schema* schema = find_schema(qualified_type(node));
  int64_t opset = node.domain.empty() ? kBaseOpset : 1;
  if (schema != nullptr) {
    opset = schema->since;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      require(schema->input(i) != nullptr, "{} takes at most {} inputs, not {}", schema->name, i, node.inputs.size());
      opset = std::max(opset, schema->input(i)->since);
    }
    require(std::ssize(node.outputs) <= schema->most_outputs, "{} has at most {} outputs, not {}", schema->name,
            schema->most_outputs, node.outputs.size());
    for (Attribute& attribute : node.attributes) opset = std::max(opset, conform_attribute(*schema, attribute));
    check_required(*schema, node);
  }
  for (Attribute& attribute : node.attributes) round_reals(attribute.value);
  return opset;
}

}  // namespace runnel::onnx
