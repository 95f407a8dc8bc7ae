#include "cli/check.h"

#include <algorithm>

#include "api/load.h"
#include "cli/numbers.h"
#include "cli/progress.h"
#include "cli/terminal.h"
#include "ops/random.h"
#include "runtime/reference.h"

namespace runnel::cli {
namespace {

using DevicePtr = std::shared_ptr<const Device>;

Outputs run_reference(const ModelOptions& options, CheckReport& report) {
  const Progress progress("Running the reference");
  const auto watch = [&report](const Node& node, std::span<const Value> values) {
    report.not_finite.watch(node, values);
    report.is_random |= node.op.as<Random>() != nullptr;
  };
  const Model model = load(ModelFile::open(options.path), options.load, [&](const DevicePtr& /*tuned*/, int threads) {
    return make_reference_device(threads, watch);
  });
  report.inputs = prepare_inputs(model, options.inputs, IfMissing::kMakeUp);
  return run_once(model, report.inputs);
}

Outputs run_checked(const ModelOptions& options, CheckReport& report) {
  Progress progress("Checking each step and rule");
  const check::CheckOptions checks{options.load.precision, [&](double share) { progress.set_share(share); }};
  const Model model = load(ModelFile::open(options.path), options.load, [&](const DevicePtr& tuned, int /*threads*/) {
    return check::make_checking_device(tuned, checks, report.findings);
  });
  return run_once(model, report.inputs);
}

Outputs run_at_other_precision(ModelOptions options, const CheckReport& report) {
  const Progress progress("Running at the other precision");
  options.load.precision = report.precision == Precision::kFull ? Precision::kFast : Precision::kFull;
  return run_once(load(options.path, options.load), report.inputs);
}

const check::Difference& checked_difference(const CheckReport& report, const CheckedOutput& output) {
  return report.precision == Precision::kFull ? output.full : output.fast;
}

void print_outputs(const CheckReport& report) {
  if (report.is_random) return say("The model draws random numbers, so its outputs are not compared.\n");
  std::vector<Row> rows = {{"", "", "--precision full", "--precision fast"}};
  for (const CheckedOutput& output : report.outputs) {
    rows.push_back({output.name, output.type, to_string(output.full), to_string(output.fast)});
  }
  say("Outputs on {}, against the reference\n", report.device);
  print_table("<<<<", rows);
}

void print_sighting(std::string_view what, const std::optional<check::Sighting>& sighting) {
  if (!sighting) return;
  say("The first {} in the reference's run\n", what);
  print_table("<<", {{"nodes", sighting->nodes},
                     {"cause", sighting->source.empty() ? sighting->op + " makes it" : "it is in " + sighting->source},
                     {"extent", fmt::format("{} of {}", counted(sighting->count, "element"), sighting->value)}});
}

std::string cause_of(const check::Fault& fault) {
  using enum check::Fault::Cause;
  switch (fault.cause) {
    case kKernel: return fmt::format("the kernel differs from the plain evaluation of {}", fault.op);
    case kFusion: return fmt::format("the kernel differs from the nodes that the rule {} fuses into it", fault.rule);
    case kRule: break;
  }
  return fmt::format("the result changes when the rule {} makes {}", fault.rule, fault.op);
}

void print_fault(const check::Fault& fault) {
  say("The first step that disagrees\n");
  print_table("<<", {{"step", fault.kernel.empty() ? fault.op : fault.kernel},
                     {"nodes", join(fault.origin.nodes)},
                     {"rules", fault.origin.rules.empty() ? "none" : join(fault.origin.rules)},
                     {"cause", cause_of(fault)},
                     {"extent", fmt::format("{}, in {}", fault.difference, fault.result)}});
}

std::string verdict(const CheckReport& report) {
  const check::Findings& findings = report.findings;
  if (findings.fault) return "Failed: this is a fault in Runnel. `--device reference` avoids it.";
  const std::string rules = counted(findings.rewrites, "rewrite");
  const std::string checked = findings.sees_steps ? counted(findings.steps, "step") + " and " + rules : rules;
  if (!report.outputs_are_finite()) return fmt::format("Failed: {} agree, but an output is not finite.", checked);
  if (report.outputs_agree()) return fmt::format("Passed: {} agree with the reference.", checked);
  if (!findings.sees_steps) {
    return fmt::format("Failed: {} agree, but the outputs differ. The steps of {} cannot be checked one by one.",
                       checked, report.device);
  }
  return fmt::format("Passed: {} agree with the reference. The outputs differ by rounding that the model magnifies.",
                     checked);
}

}  // namespace

bool CheckReport::outputs_agree() const {
  const auto agrees = [&](const CheckedOutput& output) {
    return is_rounding(checked_difference(*this, output), precision);
  };
  return is_random || std::ranges::all_of(outputs, agrees);
}

bool CheckReport::outputs_are_finite() const {
  const auto is_finite = [&](const CheckedOutput& output) {
    const check::Difference& difference = checked_difference(*this, output);
    return difference.expected_not_finite == 0 && difference.actual_not_finite == 0;
  };
  return std::ranges::all_of(outputs, is_finite);
}

bool CheckReport::succeeded() const {
  return !findings.fault && outputs_are_finite() && (findings.sees_steps || outputs_agree());
}

CheckReport execute(const CheckCommand& command) {
  CheckReport report;
  report.device = command.model.load.device;
  report.precision = command.model.load.precision;
  const Outputs expected = run_reference(command.model, report);
  Outputs full = run_checked(command.model, report);
  Outputs fast = run_at_other_precision(command.model, report);
  if (report.precision == Precision::kFast) std::swap(full, fast);
  for (size_t i = 0; i < expected.size(); ++i) {
    report.outputs.push_back({expected.name(i), to_string(expected[i]), check::measure(expected[i], full[i]),
                              check::measure(expected[i], fast[i])});
  }
  return report;
}

void print_text(const CheckReport& report) {
  print_inputs(report.inputs);
  print_outputs(report);
  print_sighting("infinity", report.not_finite.infinity);
  print_sighting("NaN", report.not_finite.nan);
  if (report.findings.fault) print_fault(*report.findings.fault);
  say("{}\n", verdict(report));
}

}  // namespace runnel::cli
