#include "cli/test.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "cli/files.h"
#include "cli/junit.h"
#include "cli/numbers.h"
#include "cli/progress.h"
#include "cli/terminal.h"
#include "cli/test_folders.h"

namespace runnel::cli {
namespace {

constexpr double kGpuRelativeTolerance = 0.009;

bool is_gpu(std::string_view device) { return device.starts_with("cuda"); }

std::string case_name(const TestModel& model, std::string_view device) {
  return fmt::format("{}_{}", model.name, is_gpu(device) ? "GPU" : device == "reference" ? "REFERENCE" : "CPU");
}

bool matches(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

struct Skip {
  std::string pattern;
  std::string reason;

  /// A name without its end, such as the device, stands for all the cases of that model.
  bool covers(const TestModel& model, std::string_view device) const {
    return matches(pattern, case_name(model, device)) || matches(pattern, model.name) ||
           matches(pattern, model.short_name);
  }
};

std::vector<Skip> read_skips(const std::string& path) {
  std::vector<Skip> skips;
  for (const std::string& line : path.empty() ? std::vector<std::string>() : read_lines(path)) {
    if (line.empty() || line.starts_with('#')) continue;
    const size_t end = line.find_first_of(" \t:");
    const size_t reason = line.find_first_not_of(" \t:#", end);
    require(reason != std::string::npos, "in \"{}\", the entry \"{}\" needs a reason after it", path, line);
    skips.push_back({line.substr(0, end), line.substr(reason)});
  }
  return skips;
}

/// Why no GPU can be used; none if one can.
std::optional<std::string> gpu_obstacle() {
  const std::vector<DeviceInfo> known = devices();
  if (std::ranges::any_of(known, [](const DeviceInfo& device) { return is_gpu(device.name) && device.available; })) {
    return std::nullopt;
  }
  const auto gpu = std::ranges::find_if(known, is_gpu, &DeviceInfo::name);
  if (gpu == known.end()) return "no GPU: this build has no CUDA device";
  return "no GPU: " + join(gpu->details, "; ", [](const auto& detail) { return detail.second; });
}

Tolerance tolerance_for(const TestModel& model, std::string_view device, const TestCommand& command) {
  Tolerance tolerance = read_tolerance(model);
  if (is_gpu(device)) tolerance.relative = std::max(tolerance.relative, kGpuRelativeTolerance);
  tolerance.absolute = command.absolute.value_or(tolerance.absolute);
  tolerance.relative = command.relative.value_or(tolerance.relative);
  return tolerance;
}

/// Returns a line for each output that differs.
std::vector<std::string> compare_data_sets(const TestModel& test, const TestCommand& command, CaseResult& result) {
  const Stopwatch watch;
  const Tolerance tolerance = tolerance_for(test, result.device, command);
  LoadOptions load_options = command.load;
  load_options.device = result.device;
  const Model model = load(test.path, load_options);

  std::vector<std::string> faults;
  for (const std::filesystem::path& folder : find_data_sets(test)) {
    const DataSet data = read_data_set(folder, model);
    std::vector<Input> feed;
    for (const NamedValue& input : data.inputs) feed.push_back({input.name, input.value});
    RunOptions options;
    if (command.timeout) {
      options.timeout = std::chrono::duration<double>(std::max(0.0, *command.timeout - watch.seconds()));
    }
    const Outputs outputs = model.session().run(feed, options);
    for (const NamedValue& expected : data.outputs) {
      ++result.outputs_compared;
      if (const auto difference = find_difference(expected.value, outputs[expected.name], tolerance)) {
        faults.push_back(fmt::format("{}, output \"{}\": {}", folder.filename().string(), expected.name, *difference));
      }
    }
  }
  if (result.outputs_compared == 0) {
    faults.emplace_back("nothing was compared: no folder beside the model holds an output");
  }
  if (command.timeout && watch.seconds() > *command.timeout) faults.emplace_back("the case passed its timeout");
  return faults;
}

void run_case(const TestModel& test, const TestCommand& command, CaseResult& result) {
  const Stopwatch watch;
  try {
    result.message = join(compare_data_sets(test, command, result), "\n");
  } catch (const std::exception& error) {
    result.message = error.what();
  }
  result.status = result.message.empty() ? Status::kPassed : Status::kFailed;
  result.seconds = watch.seconds();
}

void announce(const CaseResult& result) {
  if (result.status == Status::kSkipped) {
    say("skipped  {}: {}\n", result.name, result.message);
  } else {
    say("{}   {} ({})\n", result.status == Status::kPassed ? "passed" : "FAILED", result.name,
        duration_text(result.seconds));
    for (const std::string& line : split_lines(result.message)) say("           {}\n", line);
  }
  std::fflush(stdout);
}

std::vector<std::string> paths_to_search(const TestCommand& command) {
  if (!command.paths.empty()) return command.paths;
  const char* folder = std::getenv("RUNNEL_TEST_DATA");
  require(folder != nullptr && *folder != 0, "give a path to search, or set RUNNEL_TEST_DATA");
  return {folder};
}

/// The cases that the filters select, with those to skip already marked.
std::vector<std::pair<TestModel, CaseResult>> plan_cases(const std::vector<TestModel>& models,
                                                         const std::vector<Skip>& skips, const TestCommand& command) {
  const bool on_all = command.load.device == "all";
  const std::vector<std::string> targets =
      on_all ? std::vector<std::string>{"cpu", "cuda"} : std::vector{command.load.device};
  const std::optional<std::string> no_gpu = on_all ? gpu_obstacle() : std::nullopt;
  std::vector<std::pair<TestModel, CaseResult>> cases;
  for (const TestModel& model : models) {
    for (const std::string& device : targets) {
      CaseResult result{.name = case_name(model, device), .model = model.path, .device = device};
      const auto selects = [&](const std::string& filter) { return matches("*" + filter + "*", result.name); };
      if (!command.filters.empty() && std::ranges::none_of(command.filters, selects)) continue;
      const auto skip = std::ranges::find_if(skips, [&](const Skip& entry) { return entry.covers(model, device); });
      if (skip != skips.end() || (no_gpu && is_gpu(device))) {
        result.status = Status::kSkipped;
        result.message = skip != skips.end() ? skip->reason : *no_gpu;
      }
      cases.emplace_back(model, result);
    }
  }
  return cases;
}

/// An entry for a device that this run leaves out is still in use.
bool is_used(const Skip& skip, const std::vector<TestModel>& models) {
  return std::ranges::any_of(models, [&](const TestModel& model) {
    return skip.covers(model, "cpu") || skip.covers(model, "cuda") || skip.covers(model, "reference");
  });
}

}  // namespace

std::string to_string(Status status) {
  constexpr std::array kNames = {"passed", "failed", "skipped"};
  return kNames.at(static_cast<size_t>(status));
}

int64_t TestReport::count(Status status) const { return std::ranges::count(cases, status, &CaseResult::status); }

TestReport execute(const TestCommand& command) {
  const std::vector<Skip> skips = read_skips(command.skip_list);
  const std::vector<TestModel> models = find_test_models(paths_to_search(command));
  TestReport report;
  for (const Skip& skip : skips) {
    if (!is_used(skip, models)) report.unused_skips.push_back(skip.pattern);
  }
  auto planned = plan_cases(models, skips, command);
  for (auto& [model, result] : planned) {
    if (result.status != Status::kSkipped) {
      Progress progress(fmt::format("{}/{} {}", report.cases.size() + 1, planned.size(), result.name));
      progress.set_share(static_cast<double>(report.cases.size()) / static_cast<double>(planned.size()));
      run_case(model, command, result);
    }
    if (command.announce) announce(result);
    report.cases.push_back(result);
  }
  if (!command.junit.empty()) write_file(command.junit, {junit_xml(report)});
  return report;
}

void print_text(const TestReport& report) {
  for (const std::string& pattern : report.unused_skips) say("The skip entry {} matches no case.\n", pattern);
  say("{}: {} passed, {} failed, {} skipped\n", counted(std::ssize(report.cases), "case"),
      report.count(Status::kPassed), report.count(Status::kFailed), report.count(Status::kSkipped));
  if (report.count(Status::kSkipped) == std::ssize(report.cases)) say("No case ran, which counts as a failure.\n");
}

}  // namespace runnel::cli
