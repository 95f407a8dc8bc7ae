#include "cli/json.h"

#include <functional>
#include <nlohmann/json.hpp>

#include "base/elements.h"
#include "cli/bench.h"
#include "cli/check.h"
#include "cli/compile.h"
#include "cli/files.h"
#include "cli/placement.h"
#include "cli/run.h"
#include "cli/test.h"
#include "cli/values.h"

namespace runnel::cli {
namespace {

using Json = nlohmann::ordered_json;

/// Larger tensors give only their statistics; -o writes them whole.
constexpr int64_t kMostElements = 4096;

std::string dump(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

void print(const Json& json) { fmt::print("{}", dump(json)); }

template <class Range, class Convert>
Json array_of(const Range& items, const Convert& convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

Json elements_json(const Tensor& tensor) {
  const Tensor dense = as_reals(tensor.dense());
  if (dense.dtype() == DType::kString) return array_of(dense.values<std::string>(), std::identity());
  if (dense.dtype() == DType::kBool) return array_of(dense.values<bool>(), std::identity());
  return with_wide_type(dense.dtype(), [&]<class T> { return array_of(widen<T>(dense), std::identity()); });
}

Json tensor_type_json(const Tensor& tensor) {
  return {{"dtype", to_string(tensor.dtype())}, {"shape", array_of(tensor.shape(), std::identity())}};
}

Json value_json(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::kSequence: return {{"items", array_of(value.sequence(), value_json)}};
    case Value::Kind::kMap:
      return {{"keys", elements_json(value.map().keys)}, {"values", elements_json(value.map().values)}};
    case Value::Kind::kNone: return Json::object();
    case Value::Kind::kTensor: break;
  }
  Json json = tensor_type_json(value.tensor());
  if (const auto statistics = statistics_of(value)) {
    json["min"] = statistics->least;
    json["mean"] = statistics->mean;
    json["max"] = statistics->most;
    json["not_finite"] = statistics->not_finite;
  }
  if (value.tensor().size() <= kMostElements) json["values"] = elements_json(value.tensor());
  return json;
}

Json named(const std::string& name, const Json& facts) {
  Json json = {{"name", name}};
  json.update(facts);
  return json;
}

Json input_json(const PreparedInput& input) {
  Json json = named(input.name, input.value.is_tensor() ? tensor_type_json(input.value.tensor()) : Json::object());
  json["origin"] = input.origin;
  return json;
}

Json class_json(const RankedClass& best) {
  return {{"index", best.index},
          {"label", best.label.empty() ? Json() : Json(best.label)},
          {"score", best.score},
          {"probability", best.probability}};
}

Json axis_json(const AxisInfo& axis) {
  if (axis.size) return *axis.size;
  return axis.name.empty() ? Json() : Json(axis.name);
}

Json quantization_json(const Quantization& codes) {
  return {{"scale", codes.scale}, {"zero_point", codes.zero_point}, {"axis", codes.axis}};
}

Json info_json(const TensorInfo& info) {
  Json json = {{"name", info.name},
               {"type", to_string(info)},
               {"dtype", info.dtype != DType::kUndefined ? Json(to_string(info.dtype)) : Json()},
               {"shape", info.shape ? array_of(*info.shape, axis_json) : Json()}};
  if (!info.quantization.scale.empty()) json["quantization"] = quantization_json(info.quantization);
  if (!info.alias.empty()) json["alias"] = info.alias;
  return json;
}

Json stored_tensor_json(const tflite::TensorDef& tensor) {
  return {{"name", tensor.name},
          {"type", tensor.type},
          {"shape", tensor.shape},
          {"shape_signature", tensor.shape_signature},
          {"quantization", quantization_json(tensor.quantization)},
          {"data_size", tensor.data_size},
          {"is_variable", tensor.is_variable},
          {"is_sparse", tensor.is_sparse}};
}

Json subgraph_json(const tflite::SubgraphDef& graph) {
  const auto operator_json = [](const tflite::OperatorDef& op) {
    return Json{{"name", op.name}, {"is_custom", op.is_custom}, {"inputs", op.inputs}, {"outputs", op.outputs}};
  };
  return {{"name", graph.name},
          {"inputs", graph.inputs},
          {"outputs", graph.outputs},
          {"tensors", array_of(graph.tensors, stored_tensor_json)},
          {"operators", array_of(graph.operators, operator_json)}};
}

Json signature_json(const tflite::SignatureDef& signature) {
  return {{"name", signature.name},
          {"subgraph", signature.subgraph},
          {"inputs", signature.inputs},
          {"outputs", signature.outputs}};
}

Json step_json(const StepProfile& step) {
  return {{"kernel", step.kernel},
          {"nodes", step.nodes},
          {"result", step.result},
          {"seconds", step.seconds},
          {"flops", step.flops}};
}

Json case_json(const CaseResult& result) {
  return {{"name", result.name},       {"model", result.model},
          {"device", result.device},   {"status", to_string(result.status)},
          {"message", result.message}, {"outputs_compared", result.outputs_compared},
          {"seconds", result.seconds}};
}

Json difference_json(const check::Difference& difference) {
  if (!difference.is_measurable()) return to_string(difference);
  return {{"relative_error", difference.relative()},
          {"largest_error", difference.largest},
          {"unequal", difference.unequal},
          {"elements", difference.elements}};
}

Json checked_output_json(const CheckedOutput& output) {
  return {{"name", output.name},
          {"type", output.type},
          {"full", difference_json(output.full)},
          {"fast", difference_json(output.fast)}};
}

Json sighting_json(const std::optional<check::Sighting>& sighting) {
  if (!sighting) return {};
  return {{"nodes", sighting->nodes},
          {"operator", sighting->op},
          {"source", sighting->source.empty() ? Json() : Json(sighting->source)},
          {"count", sighting->count}};
}

Json fault_json(const std::optional<check::Fault>& fault) {
  if (!fault) return {};
  constexpr std::array kCauses = {"kernel", "rule", "fusion"};
  return {{"step", fault->kernel},
          {"nodes", fault->origin.nodes},
          {"rules", fault->origin.rules},
          {"cause", kCauses.at(static_cast<size_t>(fault->cause))},
          {"rule", fault->rule.empty() ? Json() : Json(fault->rule)},
          {"operator", fault->op},
          {"difference", difference_json(fault->difference)}};
}

Json summary_json(const ModelSummary& summary) {
  return {{"format", summary.format},
          {"producer", summary.producer},
          {"inputs", array_of(summary.inputs, info_json)},
          {"outputs", array_of(summary.outputs, info_json)},
          {"signatures", summary.signatures},
          {"metadata", summary.metadata},
          {"operators", summary.operators},
          {"weight_count", summary.weight_count},
          {"weight_bytes", summary.weight_bytes},
          {"flops", summary.flops ? Json(*summary.flops) : Json()},
          {"obstacles", summary.obstacles}};
}

}  // namespace

void print_json(const RunReport& report) {
  Json json = {{"inputs", array_of(report.inputs, input_json)}, {"outputs", Json::array()}};
  for (size_t i = 0; i < report.outputs.size(); ++i) {
    json["outputs"].push_back(named(report.outputs.name(i), value_json(report.outputs[i])));
  }
  if (report.ranking) {
    json["top"] = {{"output", report.ranking->output},
                   {"softmax", report.ranking->used_softmax},
                   {"rows", array_of(report.ranking->rows, [](const auto& row) { return array_of(row, class_json); })}};
  }
  json["files"] = report.files;
  json["load_seconds"] = report.load_seconds;
  json["run_seconds"] = report.run_seconds;
  print(json);
}

void print_json(const BenchReport& report) {
  const Latency& latency = report.latency;
  Json json = {{"device", report.device},
               {"threads", report.threads},
               {"inputs", array_of(report.inputs, input_json)},
               {"load_seconds", report.load_seconds},
               {"first_run_seconds", report.first_run_seconds},
               {"runs", report.runs},
               {"latency_seconds",
                {{"min", latency.least},
                 {"median", latency.median},
                 {"p90", latency.p90},
                 {"p99", latency.p99},
                 {"max", latency.most},
                 {"mean", latency.mean}}},
               {"peak_memory_bytes", report.peak_memory}};
  if (report.profile) {
    json["peak_flops_per_second"] = report.profile->peak_flops;
    json["steps"] = array_of(report.profile->steps, step_json);
  }
  print(json);
}

void print_json(const CompileReport& report) {
  print({{"file", report.file}, {"bytes", report.bytes}, {"seconds", report.seconds}});
}

void print_json(const CheckReport& report) {
  print({{"succeeded", report.succeeded()},
         {"device", report.device},
         {"inputs", array_of(report.inputs, input_json)},
         {"outputs", report.is_random ? Json() : array_of(report.outputs, checked_output_json)},
         {"steps", report.findings.steps},
         {"rewrites", report.findings.rewrites},
         {"fault", fault_json(report.findings.fault)},
         {"first_nan", sighting_json(report.not_finite.nan)},
         {"first_infinity", sighting_json(report.not_finite.infinity)}});
}

void print_json(const TestReport& report) {
  print({{"succeeded", report.succeeded()},
         {"passed", report.count(Status::kPassed)},
         {"failed", report.count(Status::kFailed)},
         {"skipped", report.count(Status::kSkipped)},
         {"unused_skips", report.unused_skips},
         {"cases", array_of(report.cases, case_json)}});
}

void print_json(const ModelSummary& summary) { print(summary_json(summary)); }

void print_json(const PlacementReport& report) {
  Json json = summary_json(report.summary);
  json["on_cpu"] = array_of(report.on_cpu, [](const cuda::CpuStep& step) {
    return Json{{"operator", step.op}, {"nodes", step.nodes}, {"only_steers", step.only_steers}};
  });
  print(json);
}

void print_json(const tflite::File& file) {
  Json sizes = Json::object();
  for (const auto& [name, bytes] : file.metadata()) sizes[name] = bytes.size();
  print({{"version", file.version()},
         {"description", file.description()},
         {"subgraphs", array_of(file.subgraphs(), subgraph_json)},
         {"signatures", array_of(file.signatures(), signature_json)},
         {"metadata_bytes", sizes}});
}

void print_json(const std::vector<DeviceInfo>& devices) {
  print(array_of(devices, [](const DeviceInfo& device) {
    Json details = Json::object();
    for (const auto& [label, fact] : device.details) details[label] = fact;
    return Json{{"name", device.name}, {"available", device.available}, {"details", details}};
  }));
}

std::string trace_json(const std::vector<StepProfile>& steps) {
  constexpr double kMicroseconds = 1e6;
  const auto event = [](const StepProfile& step) {
    return Json{{"name", step.kernel},
                {"ph", "X"},
                {"ts", step.start_seconds * kMicroseconds},
                {"dur", step.seconds * kMicroseconds},
                {"pid", 1},
                {"tid", 1},
                {"args", step_json(step)}};
  };
  return dump({{"traceEvents", array_of(steps, event)}});
}

std::string valid_utf8(const std::string& text) { return Json::parse(dump(text)).get<std::string>(); }

std::vector<std::string> parse_json_labels(const Bytes& file) try {
  const Json root = Json::parse(file.text());
  const Json& table = root.contains("id2label") ? root["id2label"] : root;
  std::vector<std::string> labels;
  for (size_t index = 0; index < table.size(); ++index) {
    const Json& entry = table.is_array() ? table.at(index) : table.at(std::to_string(index));
    // Keras lists ImageNet's classes as [identifier, name].
    labels.push_back((entry.is_array() && !entry.empty() ? entry.back() : entry).get<std::string>());
  }
  return labels;
} catch (const Json::exception& error) {
  fail(ErrorCode::kParse, "expected a list of labels, or an object that maps each index to one ({})", error.what());
}

}  // namespace runnel::cli
