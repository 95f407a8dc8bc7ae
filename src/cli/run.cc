#include "cli/run.h"

#include <algorithm>

#include "base/text.h"
#include "cli/npy.h"
#include "cli/numbers.h"
#include "cli/progress.h"
#include "cli/terminal.h"
#include "cli/values.h"

namespace runnel::cli {
namespace {

constexpr int64_t kDefaultTop = 5;
constexpr size_t kRankedRowsShown = 16;

/// An output's name comes from the model, so it must not lead out of the folder, nor onto another output's file.
std::string unused_path(const std::filesystem::path& folder, std::string name, const std::vector<std::string>& used) {
  constexpr size_t kLongestName = 200;
  const auto is_awkward = [](char c) {
    return static_cast<unsigned char>(c) < ' ' || std::string_view("/\\:").find(c) != std::string_view::npos;
  };
  std::ranges::replace_if(name, is_awkward, '_');
  name = name.substr(0, kLongestName);
  std::string path = folder / (name + ".npy");
  for (int copy = 2; std::ranges::count(used, path) != 0; ++copy) path = folder / fmt::format("{}_{}.npy", name, copy);
  return path;
}

void save(const std::filesystem::path& folder, const std::string& name, const Value& value,
          std::vector<std::string>& files) {
  switch (value.kind()) {
    case Value::Kind::kTensor:
      files.push_back(unused_path(folder, name, files));
      write_npy(files.back(), value.tensor());
      break;
    case Value::Kind::kSequence:
      for (size_t i = 0; i < value.sequence().size(); ++i) {
        save(folder, fmt::format("{}.{}", name, i), value.sequence()[i], files);
      }
      break;
    case Value::Kind::kMap:
      save(folder, name + ".keys", value.map().keys, files);
      save(folder, name + ".values", value.map().values, files);
      break;
    case Value::Kind::kNone: break;
  }
}

void print_ranking(const Ranking& ranking) {
  for (size_t row = 0; row < std::min(ranking.rows.size(), kRankedRowsShown); ++row) {
    say("Best classes in {}{}\n", one_line(ranking.output),
        ranking.rows.size() > 1 ? fmt::format(", row {}", row) : "");
    std::vector<Row> table = {
        {"class", ranking.used_softmax ? "score" : "", ranking.used_softmax ? "softmax" : "probability"}};
    for (const RankedClass& best : ranking.rows[row]) {
      table.push_back({std::to_string(best.index), ranking.used_softmax ? fmt::format("{:.4f}", best.score) : "",
                       fmt::format("{:.1f}%", 100 * best.probability), best.label});
    }
    print_table(">>><", table);
  }
  if (ranking.rows.size() > kRankedRowsShown) say("--json gives all {} rows.\n", ranking.rows.size());
}

}  // namespace

RunReport execute(const RunCommand& command) {
  std::optional<Progress> progress(std::in_place, "Loading " + command.model.path);
  const std::vector<std::string> labels =
      command.labels.empty() ? std::vector<std::string>() : read_labels(command.labels);
  RunReport report;
  const Stopwatch loading;
  const Model model = load(command.model.path, command.model.load);
  report.load_seconds = loading.seconds();

  progress.emplace("Running " + command.model.path);
  report.inputs = prepare_inputs(model, command.model.inputs, IfMissing::kLeaveOut);
  const Stopwatch running;
  report.outputs = run_once(model, report.inputs);
  report.run_seconds = running.seconds();

  if (command.top || !labels.empty()) {
    report.ranking = rank_classes(report.outputs, model.outputs(), command.top.value_or(kDefaultTop), labels);
  }
  for (size_t i = 0; !command.folder.empty() && i < report.outputs.size(); ++i) {
    save(command.folder, report.outputs.name(i), report.outputs[i], report.files);
  }
  return report;
}

void print_text(const RunReport& report) {
  print_inputs(report.inputs);
  if (report.ranking) {
    print_ranking(*report.ranking);
  } else {
    std::vector<Row> rows;
    for (size_t i = 0; i < report.outputs.size(); ++i) {
      rows.push_back({report.outputs.name(i), to_string(report.outputs[i]), preview(report.outputs[i])});
    }
    say("Outputs\n");
    print_table("<<<", rows);
  }
  for (const std::string& file : report.files) say("Wrote {}\n", file);
  say("Loaded in {}, ran in {}\n", duration_text(report.load_seconds), duration_text(report.run_seconds));
}

}  // namespace runnel::cli
