#include "cli/bench.h"

#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "cli/files.h"
#include "cli/json.h"
#include "cli/numbers.h"
#include "cli/progress.h"
#include "cli/terminal.h"

namespace runnel::cli {
namespace {

constexpr int64_t kFewestRuns = 3;
constexpr int64_t kMostProfiledRuns = 20;

std::vector<double> time_runs(Session& session, std::span<const Input> feed, const BenchCommand& command) {
  Progress progress("Timing " + command.model.path);
  std::vector<double> times;
  const Stopwatch watch;
  while (command.runs ? std::ssize(times) < *command.runs
                      : std::ssize(times) < kFewestRuns || watch.seconds() < command.seconds) {
    const Stopwatch run;
    session.run(feed);
    times.push_back(run.seconds());
    progress.set_share(command.runs ? static_cast<double>(times.size()) / static_cast<double>(*command.runs)
                                    : watch.seconds() / command.seconds);
  }
  return times;
}

Latency latency_of(std::vector<double> times) {
  std::ranges::sort(times);
  const auto count = static_cast<double>(times.size());
  const auto percentile = [&](double share) { return times[static_cast<size_t>(std::ceil(share * count)) - 1]; };
  return {.least = times.front(),
          .median = percentile(0.5),
          .p90 = percentile(0.9),
          .p99 = percentile(0.99),
          .most = times.back(),
          .mean = std::accumulate(times.begin(), times.end(), 0.0) / count};
}

int64_t peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

}  // namespace

BenchReport execute(const BenchCommand& command) {
  std::optional<Progress> progress(std::in_place, "Loading " + command.model.path);
  BenchReport report;
  const Stopwatch loading;
  const Model model = load(command.model.path, command.model.load);
  report.load_seconds = loading.seconds();
  report.device = command.model.load.device;
  report.threads = model.threads();
  report.inputs = prepare_inputs(model, command.model.inputs, IfMissing::kMakeUp);

  const Stopwatch first_run;
  Session session = model.session();
  run_once(session, report.inputs);
  report.first_run_seconds = first_run.seconds();
  report.peak_memory = peak_resident_bytes();  // Now, before the list of times adds to it.
  progress.reset();
  const std::vector<Input> feed = as_feed(report.inputs);
  std::vector<double> times = time_runs(session, feed, command);
  report.runs = std::ssize(times);
  report.latency = latency_of(std::move(times));

  if (command.profile) {
    report.profile = profile_model(session, feed, std::min(report.runs, kMostProfiledRuns), command.model.load);
  }
  if (!command.trace.empty()) {
    write_file(command.trace, {trace_json(profile_run(session, feed))});
    report.trace = command.trace;
  }
  return report;
}

void print_text(const BenchReport& report) {
  const Latency& latency = report.latency;
  print_inputs(report.inputs);
  say("{} on {} with {}\n", counted(report.runs, "run"), report.device, counted(report.threads, "thread"));
  print_table("<>", {{"load", duration_text(report.load_seconds)},
                     {"first run", duration_text(report.first_run_seconds)},
                     {"fastest", duration_text(latency.least)},
                     {"median", duration_text(latency.median)},
                     {"90th percentile", duration_text(latency.p90)},
                     {"99th percentile", duration_text(latency.p99)},
                     {"slowest", duration_text(latency.most)},
                     {"peak memory", with_prefix(static_cast<double>(report.peak_memory), "B")}});
  if (report.profile) print_text(*report.profile);
  if (!report.trace.empty()) say("Wrote {}, which ui.perfetto.dev opens\n", report.trace);
}

}  // namespace runnel::cli
