#include "cli/placement.h"

#include <map>

#include "api/devices.h"
#include "api/read.h"
#include "api/tvm_model.h"
#include "cli/describe.h"
#include "cli/terminal.h"
#include "cuda/device.h"
#include "onnx/lower.h"

namespace runnel::cli {
namespace {

/// A row for each operator, with the first place where it occurs.
std::vector<Row> operator_rows(const std::vector<cuda::CpuStep>& steps, bool only_steers) {
  constexpr size_t kPlaceWidth = 80;
  std::map<std::string, std::vector<std::string>> places;
  for (const cuda::CpuStep& step : steps) {
    if (step.only_steers == only_steers) places[step.op].push_back(step.nodes);
  }
  std::vector<Row> rows;
  for (const auto& [op, all] : places) rows.push_back({std::to_string(all.size()), op, shortened(all[0], kPlaceWidth)});
  return rows;
}

}  // namespace

bool names_gpu(const LoadOptions& options) {
  if (cuda::ordinal_named(options.device)) return true;
  open_device(options, 1);
  return false;
}

PlacementReport place_on_gpu(const std::filesystem::path& model, const LoadOptions& options) {
  PlacementReport report{summarize(model)};
  if (find_artifact(model)) report.summary.obstacles.emplace_back("a TVM artifact runs only on the CPU");
  if (!report.summary.obstacles.empty()) return report;
  const std::vector<std::string>& signatures = report.summary.signatures;
  const std::string signature = options.signature.empty() && !signatures.empty() ? signatures[0] : options.signature;
  const ModelFile file = ModelFile::open(model);
  report.on_cpu = cuda::steps_on_cpu(onnx::lower(read_entry_point(file, signature).source));
  return report;
}

void print_text(const PlacementReport& report) {
  print_text(report.summary);
  if (!report.summary.obstacles.empty()) return;
  std::vector<Row> computing = operator_rows(report.on_cpu, /*only_steers=*/false);
  if (computing.empty()) computing.push_back({"nothing"});
  print_section("On the CPU, for sizes and control flow", "><<", operator_rows(report.on_cpu, /*only_steers=*/true));
  print_section("On the CPU, for lack of a GPU form", "><<", computing);
}

}  // namespace runnel::cli
