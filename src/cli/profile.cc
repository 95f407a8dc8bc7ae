#include "cli/profile.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <tuple>

#include "api/load.h"
#include "base/text.h"
#include "cli/numbers.h"
#include "cli/progress.h"
#include "cli/terminal.h"

namespace runnel::cli {
namespace {

/// Takes the time of each branch's or loop's steps off that branch or loop.
std::vector<StepProfile> without_inner_steps(std::vector<StepProfile> steps) {
  std::vector<StepProfile*> parents;
  for (StepProfile& step : steps) {
    while (!parents.empty() && parents.back()->depth >= step.depth) parents.pop_back();
    if (!parents.empty()) parents.back()->seconds -= step.seconds;
    parents.push_back(&step);
  }
  return steps;
}

Tensor varied_matrix(int64_t rows, int64_t columns) {
  Tensor matrix = Tensor::empty(DType::kFloat32, {rows, columns});
  float angle = 0;
  for (float& value : matrix.mutable_values<float>()) value = std::sin(++angle);
  return matrix;
}

double measure_peak(LoadOptions options) {
  constexpr double kSeconds = 0.2;
  constexpr int64_t kSide = 768;
  const int64_t rows = options.device.starts_with("cuda") ? 32 * kSide : kSide;
  onnx::SourceModel source{.ir_version = 8, .opsets = {{"", 17}}};
  source.graph.inputs = {{.name = "x", .dtype = DType::kFloat32, .shape = std::vector<AxisInfo>{{rows}, {kSide}}}};
  source.graph.outputs = {{.name = "y"}};
  source.graph.initializers["w"] = std::make_shared<StoredTensor>(varied_matrix(kSide, kSide));
  source.graph.nodes = {std::make_shared<onnx::SourceNode>(
      onnx::SourceNode{.op_type = "MatMul", .inputs = {"x", "w"}, .outputs = {"y"}})};
  options.outputs.clear();
  Session product = compile_model(source, options).session();

  const std::vector<Input> feed = {{"x", varied_matrix(rows, kSide)}};
  double fastest = HUGE_VAL;
  for (const Stopwatch watch; watch.seconds() < kSeconds;) {
    const std::vector<StepProfile> steps = profile_run(product, feed);
    fastest = std::min(fastest, std::ranges::max(steps, {}, &StepProfile::seconds).seconds);
  }
  return 2.0 * static_cast<double>(rows * kSide * kSide) / fastest;
}

std::string bar(double share) {
  constexpr int kWidth = 12;
  std::string text;
  for (int64_t i = 0; i < std::lround(share * kWidth); ++i) text += "█";
  return text;
}

}  // namespace

std::vector<StepProfile> profile_run(Session& session, std::span<const Input> feed) {
  std::vector<StepProfile> steps;
  session.run(feed, {.profile = &steps});
  return steps;
}

Profile profile_model(Session& session, std::span<const Input> feed, int64_t runs, const LoadOptions& options) {
  const Progress progress("Profiling");
  struct Samples {
    StepProfile step;
    std::vector<double> seconds;
  };
  std::map<std::tuple<std::string, std::string, int>, Samples> by_step;
  for (int64_t run = 0; run < runs; ++run) {
    for (const StepProfile& step : without_inner_steps(profile_run(session, feed))) {
      const auto [entry, is_new] =
          by_step.try_emplace({step.kernel, step.nodes, step.depth}, step, std::vector<double>(runs));
      Samples& samples = entry->second;
      samples.seconds[run] += step.seconds;
      if (run == 0 && !is_new) samples.step.flops += step.flops;
    }
  }
  Profile profile{{}, measure_peak(options)};
  for (auto& [key, samples] : by_step) {
    std::ranges::sort(samples.seconds);
    profile.steps.emplace_back(samples.step).seconds = samples.seconds[runs / 2];
  }
  std::ranges::stable_sort(profile.steps, std::greater(), &StepProfile::seconds);
  return profile;
}

void print_text(const Profile& profile) {
  constexpr size_t kTextWidth = 48;
  double total = 0;
  for (const StepProfile& step : profile.steps) total += step.seconds;
  std::vector<Row> rows = {{"time", "share", "", "GFLOP/s", "of peak", "kernel", "result", "nodes"}};
  for (const StepProfile& step : profile.steps) {
    const double rate = step.flops / step.seconds;
    rows.push_back({duration_text(step.seconds), fmt::format("{:.1f}%", 100 * step.seconds / total),
                    bar(step.seconds / profile.steps[0].seconds), rate > 0 ? fmt::format("{:.1f}", rate / 1e9) : "",
                    rate > 0 ? fmt::format("{:.0f}%", 100 * rate / profile.peak_flops) : "",
                    shortened(step.kernel, kTextWidth), step.result, shortened(step.nodes, kTextWidth)});
  }
  say("{}; peak is {}, measured on a large matrix product\n", counted(std::ssize(profile.steps), "step"),
      with_prefix(profile.peak_flops, "FLOP/s"));
  print_table(">><>><<<", rows);
}

}  // namespace runnel::cli
