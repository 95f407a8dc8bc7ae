#include "cli/test_folders.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstring>
#include <set>

#include "api/read.h"
#include "base/parse.h"
#include "cli/files.h"

namespace runnel::cli {
namespace {

namespace fs = std::filesystem;

/// Without hidden entries, and with 10 after 9.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> entries;
  for (const fs::path& entry : fs::directory_iterator(folder)) {
    if (!entry.filename().string().starts_with('.')) entries.push_back(entry);
  }
  std::ranges::sort(entries, [](const fs::path& a, const fs::path& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return entries;
}

bool is_model(const fs::path& path) { return path.extension() == ".onnx" && !fs::is_directory(path); }

/// Links are followed, so `seen` guards against circles, and against roots that overlap.
void search(const fs::path& path, std::set<fs::path>& seen, std::vector<fs::path>& models) {
  if (!fs::is_directory(path)) {
    if (seen.insert(fs::canonical(path.parent_path()) / path.filename()).second) models.push_back(path);
  } else if (seen.insert(fs::canonical(path)).second) {
    for (const fs::path& entry : entries_of(path)) {
      if (is_model(entry) || fs::is_directory(entry)) search(entry, seen, models);
    }
  }
}

std::string identifier(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < 0x80 && std::isalnum(c) == 0; }, '_');
  return text;
}

std::string short_name_of(const fs::path& model) {
  constexpr std::string_view kPrefix = "test_";
  std::string name = model.parent_path().filename();
  if (name.starts_with(kPrefix)) name.erase(0, kPrefix.size());
  if (std::ranges::count_if(entries_of(model.parent_path()), is_model) > 1) name += "_" + model.stem().string();
  return identifier(name);
}

/// The folder above the model's own, if its name is an opset's; else what the model says.
std::string opset_of(const fs::path& model) {
  const std::string above = model.parent_path().parent_path().filename();
  if (above.starts_with("opset")) return identifier(above);
  try {
    const onnx::Opsets opsets = read_source(model).opsets;
    if (!opsets.empty()) return fmt::format("opset{}", opsets.begin()->second);
  } catch (const Error&) {
    return "unreadable";  // The case says why when it runs.
  }
  return "opset1";
}

/// input_0.pb, input_1.pb and so on. A lone file may have any number.
std::vector<fs::path> numbered_files(const fs::path& folder, const std::string& side) {
  std::vector<fs::path> files = entries_of(folder);
  std::erase_if(files, [&](const fs::path& file) {
    return file.extension() != ".pb" || !file.filename().string().starts_with(side + "_");
  });
  const auto number_of = [](const fs::path& file) {
    const std::string stem = file.stem();
    return parse_number<size_t>(std::string_view(stem).substr(stem.rfind('_') + 1));
  };
  std::ranges::sort(files, {}, number_of);
  for (size_t i = 0; files.size() > 1 && i < files.size(); ++i) {
    require(number_of(files[i]) == i, "\"{}\" lacks {}_{}.pb", folder.string(), side, i);
  }
  return files;
}

/// `side` is "input" or "output". A stored name that the model knows goes before the position.
std::vector<NamedValue> read_side(const fs::path& folder, const std::string& side,
                                  const std::vector<TensorInfo>& infos) {
  std::vector<NamedValue> values;
  if (const fs::path stream = folder / (side + "s.pb"); fs::exists(stream)) {
    values = read_proto_stream(stream);
  } else {
    for (const fs::path& file : numbered_files(folder, side)) {
      values.push_back(
          read_proto_value(file, values.size() < infos.size() ? infos[values.size()].kind : TensorInfo::Kind::kTensor));
    }
  }
  std::set<std::string> names;
  for (size_t i = 0; i < values.size(); ++i) {
    std::string& name = values[i].name;
    if (std::ranges::count(infos, name, &TensorInfo::name) == 0) {
      require(i < infos.size(), "\"{}\" has an {} named \"{}\" that the model lacks", folder.string(), side, name);
      name = infos[i].name;
    }
    require(names.insert(name).second, "\"{}\" has two values for {} \"{}\"", folder.string(), side, name);
  }
  return values;
}

}  // namespace

std::vector<TestModel> find_test_models(const std::vector<std::string>& roots) {
  std::set<fs::path> seen;
  std::vector<fs::path> paths;
  for (const std::string& root : roots) {
    if (!fs::exists(root)) fail(ErrorCode::kFile, "\"{}\" does not exist", root);
    search(fs::absolute(root).lexically_normal(), seen, paths);
  }
  std::set<std::string> names;
  std::vector<TestModel> models;
  for (const fs::path& path : paths) {
    const std::string short_name = short_name_of(path);
    const std::string opset = opset_of(path);
    std::string name = fmt::format("{}_{}", short_name, opset);
    for (int copy = 2; !names.insert(name).second; ++copy) name = fmt::format("{}_{}_{}", short_name, copy, opset);
    models.push_back({path, short_name, name});
  }
  return models;
}

Tolerance read_tolerance(const TestModel& model) {
  const fs::path config = model.path.parent_path() / "config.txt";
  Tolerance tolerance;
  for (const std::string_view line : fs::exists(config) ? read_lines(config) : std::vector<std::string>()) {
    const size_t colon = line.find(':');
    const std::string_view key = trimmed(line.substr(0, colon));
    const std::string_view value = colon != std::string_view::npos ? trimmed(line.substr(colon + 1)) : "";
    const auto number = [&] {
      const double parsed = parse_number<double>(value).value_or(-1);
      require(parsed >= 0 && std::isfinite(parsed), "in \"{}\", {} must be a number from 0 up, not \"{}\"",
              config.string(), key, value);
      return parsed;
    };
    if (key == "per_sample_tolerance") tolerance.absolute = number();
    if (key == "relative_per_sample_tolerance") tolerance.relative = number();
    if (key == "post_processing") tolerance.clamp_to_pixels = value == "true";
  }
  return tolerance;
}

std::vector<fs::path> find_data_sets(const TestModel& model) {
  const auto holds_data = [](const fs::path& folder) {
    const auto is_data = [](const fs::path& file) { return file.extension() == ".pb"; };
    return fs::is_directory(folder) && std::ranges::any_of(entries_of(folder), is_data);
  };
  std::vector<fs::path> folders;
  std::ranges::copy_if(entries_of(model.path.parent_path()), std::back_inserter(folders), holds_data);
  return folders;
}

DataSet read_data_set(const fs::path& folder, const Model& model) {
  return {read_side(folder, "input", model.inputs()), read_side(folder, "output", model.outputs())};
}

}  // namespace runnel::cli
