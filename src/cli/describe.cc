#include "cli/describe.h"

#include <algorithm>
#include <functional>

#include "base/parse.h"
#include "base/text.h"
#include "cli/numbers.h"
#include "cli/terminal.h"

namespace runnel::cli {
namespace {

/// What is said of an input or output beside its type.
std::string remarks(const TensorInfo& info) {
  std::vector<std::string> parts;
  if (!info.quantization.scale.empty()) parts.push_back(describe_codes(info.quantization));
  if (!info.alias.empty()) parts.push_back("tensor " + info.alias);
  return join(parts, "; ");
}

std::vector<Row> signature_rows(const std::vector<TensorInfo>& infos) {
  std::vector<Row> rows;
  for (const TensorInfo& info : infos) rows.push_back({info.name, to_string(info), remarks(info)});
  return rows;
}

std::vector<Row> overview_rows(const ModelSummary& summary) {
  const auto has_free_size = [](const TensorInfo& info) {
    return !info.shape || std::ranges::any_of(*info.shape, [](const AxisInfo& axis) { return !axis.size; });
  };
  std::vector<Row> rows = {{"format", summary.format}};
  if (!trimmed(summary.producer).empty()) rows.push_back({"producer", summary.producer});
  if (!summary.signatures.empty()) {
    rows.push_back(
        {"signatures", join(summary.signatures) + (summary.signatures.size() > 1 ? "; the first is shown" : "")});
  }
  const std::string count(trimmed(with_prefix(static_cast<double>(summary.weight_count), "")));
  rows.push_back(
      {"weights", fmt::format("{} in {}", count, with_prefix(static_cast<double>(summary.weight_bytes), "B"))});
  if (summary.flops.value_or(0) > 0) {  // Only products count, so 0 would mislead.
    const bool is_assumed = std::ranges::any_of(summary.inputs, has_free_size);
    rows.push_back({"work", with_prefix(*summary.flops, "FLOP") + (is_assumed ? ", with each free size at 1" : "")});
  }
  return rows;
}

std::vector<Row> operator_rows(const ModelSummary& summary) {
  std::vector<std::pair<std::string, int64_t>> counts(summary.operators.begin(), summary.operators.end());
  std::ranges::stable_sort(counts, std::greater(), [](const auto& count) { return count.second; });
  std::vector<Row> rows;
  for (const auto& [name, count] : counts) rows.push_back({std::to_string(count), name});
  return rows;
}

}  // namespace

std::string describe_codes(const Quantization& codes) {
  if (codes.scale.size() > 1) return fmt::format("{} scales along axis {}", codes.scale.size(), codes.axis);
  return fmt::format("scale {}, zero point {}", join(codes.scale), codes.zero_point.empty() ? 0 : codes.zero_point[0]);
}

void print_text(const ModelSummary& summary) {
  constexpr size_t kMetadataWidth = 80;
  std::vector<Row> metadata;
  for (const auto& [key, value] : summary.metadata) metadata.push_back({key, shortened(value, kMetadataWidth)});
  std::vector<Row> obstacles;
  for (const std::string& obstacle : summary.obstacles) obstacles.push_back({obstacle});

  print_section("Model", "<<", overview_rows(summary));
  print_section("Inputs", "<<<", signature_rows(summary.inputs));
  print_section("Outputs", "<<<", signature_rows(summary.outputs));
  print_section("Metadata", "<<", metadata);
  print_section("Operators", "><", operator_rows(summary));
  print_section("Runnel cannot run this model", "<", obstacles);
}

void print_text(const std::vector<DeviceInfo>& devices) {
  for (const DeviceInfo& device : devices) {
    say("{}{}\n", device.name, device.available ? "" : " (not available)");
    std::vector<Row> rows;
    for (const auto& [label, fact] : device.details) rows.push_back({label, fact});
    print_table("<<", rows);
  }
}

}  // namespace runnel::cli
