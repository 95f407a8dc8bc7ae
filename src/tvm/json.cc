#include "tvm/json.h"

#include <map>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "tvm/abi.h"

namespace runnel::tvm {
namespace {

using Json = nlohmann::json;

/// Each of the graph's attributes is a tag, and a list with an item for each entry.
const Json& list_by_entry(const Json& graph, const char* name) { return graph.at("attrs").at(name).at(1); }

DType parse_dtype(const std::string& name) {
  const std::optional<DType> dtype = dtype_named(name == "uint1" ? "bool" : name);
  if (!dtype) fail(ErrorCode::kUnsupported, "the element type \"{}\" is unknown", name);
  return dtype_of(dl_type_of(*dtype));  // Runnel has types that TVM lacks.
}

/// A graph has only whole numbers. Others become null, since the library would convert them with no check of the range.
Json parse_without_reals(std::string_view text) {
  return Json::parse(text, [](int /*depth*/, Json::parse_event_t /*event*/, Json& parsed) {
    if (parsed.is_number_float()) parsed = nullptr;
    return true;
  });
}

class GraphParser {
 public:
  explicit GraphParser(const Json& graph)
      : graph_(graph), first_entries_(graph.at("node_row_ptr").get<std::vector<int64_t>>()) {}

  GraphPlan parse() {
    parse_entries();
    const Json& nodes = graph_.at("nodes");
    for (const Json& node : graph_.at("arg_nodes")) {
      plan_.arguments.push_back(
          {nodes.at(node.get<size_t>()).at("name").get<std::string>(), entry_of(node.get<int64_t>(), 0)});
    }
    for (size_t node = 0; node < nodes.size(); ++node) add_call(nodes.at(node), static_cast<int64_t>(node));
    plan_.outputs = entries_of(graph_.at("heads"));
    if (graph_.at("attrs").contains("device_index")) {
      for (const Json& type : list_by_entry(graph_, "device_index")) plan_.is_for_cpu &= type.get<int>() == kDLCPU;
    }
    return std::move(plan_);
  }

 private:
  void parse_entries() {
    constexpr int64_t kMostElements = int64_t{1} << 48;
    std::map<int64_t, int> blocks;
    for (const Json& sizes : list_by_entry(graph_, "shape")) {
      const size_t entry = plan_.entries.size();
      const Shape shape(sizes.get<std::vector<int64_t>>());
      const auto storage_id = list_by_entry(graph_, "storage_id").at(entry).get<int64_t>();
      require(shape.count() < kMostElements && storage_id >= 0, "entry {} cannot be stored", entry);
      if (blocks.emplace(storage_id, blocks.size()).second) plan_.storage_ids.push_back(storage_id);
      const DType dtype = parse_dtype(list_by_entry(graph_, "dltype").at(entry).get<std::string>());
      plan_.entries.push_back({dtype, shape, blocks[storage_id]});
    }
  }

  int entry_of(int64_t node, int64_t output) const {
    require(node >= 0 && node < std::ssize(first_entries_) - 1, "there is no node {}", node);
    const int64_t first = first_entries_[node];
    const int64_t end = std::min(first_entries_[node + 1], std::ssize(plan_.entries));
    require(first >= 0 && first < end && output >= 0 && output < end - first, "node {} has no output {}", node, output);
    return static_cast<int>(first + output);
  }

  std::vector<int> entries_of(const Json& references) const {
    std::vector<int> entries;
    for (const Json& each : references) {
      entries.push_back(entry_of(each.at(0).get<int64_t>(), each.at(1).get<int64_t>()));
    }
    return entries;
  }

  void add_call(const Json& node, int64_t index) {
    const auto kind = node.at("op").get<std::string>();
    if (kind == "null") return;
    require(kind == "tvm_op", "node {} is a \"{}\", not a \"tvm_op\"", index, kind);
    const Json& attributes = node.at(node.contains("attr") ? "attr" : "attrs");
    Call call{.function = attributes.at("func_name").get<std::string>(),
              .inputs = entries_of(node.at("inputs")),
              .outputs = {},
              .flattens = attributes.value("flatten_data", "0") != "0"};
    const int64_t output_count = parse_without_reals(attributes.at("num_outputs").get<std::string>()).get<int64_t>();
    for (int64_t output = 0; output < output_count; ++output) call.outputs.push_back(entry_of(index, output));
    if (call.function != "__nop") plan_.calls.push_back(std::move(call));
  }

  const Json& graph_;
  std::vector<int64_t> first_entries_;  // By node, and one more.
  GraphPlan plan_;
};

/// Null if any key on the way is missing.
const Json& find(const Json& json, std::initializer_list<const char*> keys) {
  static const Json kNothing;
  const Json* found = &json;
  for (const char* key : keys) found = found->contains(key) ? &found->at(key) : &kNothing;
  return *found;
}

std::string text_or_empty(const Json& json) { return json.is_string() ? json.get<std::string>() : ""; }

}  // namespace

GraphPlan parse_graph(std::string_view text) {
  try {
    return GraphParser(parse_without_reals(text)).parse();
  } catch (const Json::exception& error) {
    fail(ErrorCode::kParse, "the graph is not valid TVM JSON: {}", error.what());
  } catch (const Error& error) {
    fail(error.code() == ErrorCode::kUnsupported ? error.code() : ErrorCode::kParse, "in the graph, {}", error.what());
  }
}

std::optional<NeoMetadata> parse_metadata(std::string_view text) {
  const Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (json.is_discarded() || json.is_null()) return std::nullopt;
  NeoMetadata metadata{.device = text_or_empty(find(json, {"Requirements", "TargetDeviceType"})),
                       .transforms_data = !find(json, {"DataTransform"}).empty()};
  for (const Json& output : find(json, {"Model", "Outputs"})) {
    metadata.output_names.push_back(text_or_empty(find(output, {"name"})));
  }
  return metadata;
}

}  // namespace runnel::tvm
