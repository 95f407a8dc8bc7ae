#include "cli/compile.h"

#include "api/read.h"
#include "api/save.h"
#include "api/tvm_model.h"
#include "base/error.h"
#include "cli/numbers.h"
#include "cli/progress.h"
#include "cli/terminal.h"

namespace runnel::cli {
namespace {

namespace fs = std::filesystem;

/// Some forms of weights suit only some sizes, and are made by the first run on those.
void run_on_given_sizes(const Model& model, const InputOptions& options) {
  if (options.shapes.empty() && options.sources.empty()) return;
  run_once(model, prepare_inputs(model, options, IfMissing::kMakeUp));
}

}  // namespace

CompileReport execute(const CompileCommand& command) {
  const Progress progress("Compiling " + command.model.path);
  const Stopwatch compiling;
  require(!find_artifact(command.model.path),
          "a TVM artifact is native code; compile its ONNX or TFLite model instead");
  const ModelFile source = ModelFile::open(command.model.path);
  const fs::path file =
      command.file.empty() ? fs::path(command.model.path).replace_extension(".runnel") : fs::path(command.file);
  std::error_code absent;
  require(is_compiled_file(source.bytes) || !fs::equivalent(file, command.model.path, absent),
          "writing \"{}\" would replace the model itself; name another file with -o", file.string());

  std::vector<Model> models;
  LoadOptions options = command.model.load;
  const std::vector<std::string> all = options.signature.empty() ? signatures_of(source) : std::vector<std::string>();
  for (const std::string& signature : all.empty() ? std::vector{options.signature} : all) {
    options.signature = signature;
    run_on_given_sizes(models.emplace_back(load(command.model.path, options)), command.model.inputs);
  }
  save_together(models, file);
  return {file.string(), static_cast<int64_t>(fs::file_size(file)), compiling.seconds()};
}

void print_text(const CompileReport& report) {
  say("Wrote {} ({}) in {}\n", report.file, with_prefix(static_cast<double>(report.bytes), "B"),
      duration_text(report.seconds));
}

}  // namespace runnel::cli
