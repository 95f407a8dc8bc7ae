#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>

#include "base/error.h"
#include "base/parse.h"
#include "cli/bench.h"
#include "cli/check.h"
#include "cli/compile.h"
#include "cli/describe.h"
#include "cli/draw.h"
#include "cli/json.h"
#include "cli/placement.h"
#include "cli/run.h"
#include "cli/stored.h"
#include "cli/terminal.h"
#include "cli/test.h"

namespace runnel::cli {
namespace {

constexpr int kTestFailed = 1;
constexpr int kBadUsage = 2;

/// What the commands share.
struct Invocation {
  bool json = false;
  int status = 0;

  template <class Report>
  void print(const Report& report) const {
    json ? print_json(report) : print_text(report);
  }
};

template <class Enum>
CLI::Option* add_choice(CLI::App& command, const std::string& name, Enum& target,
                        const std::vector<std::string>& choices, const std::string& help) {
  const auto choose = [&target, choices](const std::string& choice) {
    target = static_cast<Enum>(std::ranges::find(choices, choice) - choices.begin());
  };
  return command.add_option_function<std::string>(name, choose, fmt::format("{} (default: {})", help, choices[0]))
      ->check(CLI::IsMember(choices).description(""))
      ->type_name(join(choices, "|"));
}

/// An option that takes one value at a time, and so never swallows the files after it.
template <class Values>
CLI::Option* add_repeatable(CLI::App& command, const std::string& name, Values& values, const std::string& help) {
  return command.add_option(name, values, help)->allow_extra_args(false);
}

CLI::Validator finite_number(bool zero_allowed) {
  const auto check = [zero_allowed](const std::string& text) -> std::string {
    const double number = parse_number<double>(text).value_or(-1);
    if (std::isfinite(number) && (number > 0 || (zero_allowed && number == 0))) return "";
    return fmt::format("expected a number {}, not {}", zero_allowed ? "from 0 up" : "above 0", text);
  };
  return {check, ""};
}

const CLI::Validator kPositive = finite_number(/*zero_allowed=*/false);
const CLI::Validator kNotNegative = finite_number(/*zero_allowed=*/true);

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& help, Invocation& invocation) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.add_flag("--json", invocation.json, "Print the results as JSON");
  return command;
}

void add_load_options(CLI::App& command, LoadOptions& options, const std::string& device_help) {
  command.add_option("--device", options.device, device_help + " (default: cpu)")->type_name("NAME");
  add_choice(command, "--precision", options.precision, {"full", "fast"}, "float32 accuracy, or cheaper products");
  command.add_option("--threads", options.threads, "The most threads to use (default: see `runnel devices`)")
      ->type_name("N");
  command.add_flag("--trust-native-code", options.trust_native_code, "Allow a TVM artifact, whose library is then run");
  command.add_option("--signature", options.signature, "Which of a TFLite model's entry points")->type_name("NAME");
}

void add_picture_options(CLI::App& command, PictureOptions& options) {
  const auto use_imagenet = [&options] {
    options.mean = {0.485, 0.456, 0.406};
    options.deviation = {0.229, 0.224, 0.225};
  };
  command.option_defaults()->group("Pictures (a float input gets (pixel / 255 - mean) / std)");
  add_choice(command, "--resize", options.fit, {"stretch", "crop", "pad"}, "How to reach the input's size");
  CLI::Option* mean = add_repeatable(command, "--mean", options.mean, "One number, or one for each channel");
  CLI::Option* deviation = add_repeatable(command, "--std", options.deviation, "Likewise");
  CLI::Option* imagenet = command.add_flag_callback("--imagenet", use_imagenet, "ImageNet's mean and std");
  for (CLI::Option* option : {mean, deviation}) option->delimiter(',')->type_name("R,G,B")->excludes(imagenet);
  command.add_flag("--raw", options.raw, "Leave out the division by 255")->excludes(imagenet);
  command.add_flag("--bgr", options.bgr, "Put blue first; --mean and --std then follow that order");
}

void add_model_and_inputs(CLI::App& command, ModelOptions& options) {
  command.add_option("model", options.path, "An ONNX, TFLite or .runnel file")->required()->type_name("FILE");
  command.add_option("inputs", options.inputs.sources, "A .npy, .pb or picture file, or a plain value, for each input")
      ->type_name("[NAME=]FILE");
  add_load_options(command, options.load, "A name from `runnel devices`");
  add_repeatable(command, "--shape", options.inputs.shapes, "Sizes for an input, or one for all axes of that name")
      ->type_name("NAME=1x3x224x224");
  add_repeatable(command, "--output", options.load.outputs, "Compute only this output or inner tensor")
      ->type_name("NAME");
  add_picture_options(command, options.inputs.picture);
}

void add_run(CLI::App& app, Invocation& invocation) {
  const auto options = std::make_shared<RunCommand>();
  CLI::App& command = add_command(app, "run", "Run a model once, and show or save its outputs", invocation);
  command.add_option("--top", options->top, "Show the K best classes")->type_name("K")->check(kPositive);
  command.add_option("--labels", options->labels, "Class names: one a line, or JSON")->type_name("FILE");
  command.add_option("-o,--output-dir", options->folder, "Write each output there as .npy")->type_name("DIR");
  add_model_and_inputs(command, options->model);
  command.footer("Example: runnel run resnet50.onnx cat.jpg --imagenet --top 5 --labels labels.txt");
  command.callback([options, &invocation] { invocation.print(execute(*options)); });
}

void add_info(CLI::App& app, Invocation& invocation) {
  const auto path = std::make_shared<std::string>();
  CLI::App& command = add_command(app, "info", "Describe a model, even one that cannot run", invocation);
  command.add_option("model", *path, "An ONNX, TFLite or .runnel file, or a TVM folder")->required()->type_name("FILE");
  const auto picture = std::make_shared<std::string>();
  command.add_option("--graph", *picture, "Draw the compiled graph, as .svg or .dot")->type_name("FILE");
  const auto options = std::make_shared<LoadOptions>();
  command.add_option("--device", options->device, "With cuda, list what would run on the CPU; it needs no GPU")
      ->type_name("NAME")
      ->excludes("--graph");
  command.add_option("--signature", options->signature, "Which of a TFLite model's entry points to draw or place")
      ->type_name("NAME");
  const auto stored = std::make_shared<bool>();
  command.add_flag("--stored", *stored, "List a TFLite file's subgraphs, tensors and operators instead")
      ->excludes("--device");
  command.callback([path, picture, options, stored, &invocation] {
    if (names_gpu(*options)) return invocation.print(place_on_gpu(*path, *options));
    if (!picture->empty()) draw_compiled_graph(*path, *options, *picture);
    *stored ? invocation.print(tflite::File(*path)) : invocation.print(summarize(*path));
    if (!picture->empty() && !invocation.json) say("Wrote {}\n", *picture);
  });
}

void add_check(CLI::App& app, Invocation& invocation) {
  const auto options = std::make_shared<CheckCommand>();
  CLI::App& command = add_command(app, "check", "Compare each step with the reference, and look for NaN", invocation);
  add_model_and_inputs(command, options->model);
  command.callback([options, &invocation] {
    const CheckReport report = execute(*options);
    invocation.print(report);
    if (!report.succeeded()) invocation.status = kTestFailed;
  });
}

void add_bench(CLI::App& app, Invocation& invocation) {
  const auto options = std::make_shared<BenchCommand>();
  CLI::App& command = add_command(app, "bench", "Time a model, on the given inputs or seeded ones", invocation);
  CLI::Option* seconds = command.add_option("--seconds", options->seconds, "How long to keep running (default: 2)");
  seconds->type_name("S")->check(kPositive);
  command.add_option("--runs", options->runs, "How often to run")->type_name("N")->check(kPositive)->excludes(seconds);
  command.add_flag("--profile", options->profile, "Rank the steps by their time");
  command.add_option("--trace", options->trace, "Write one run's steps for ui.perfetto.dev")->type_name("FILE");
  add_model_and_inputs(command, options->model);
  command.callback([options, &invocation] { invocation.print(execute(*options)); });
}

void add_test(CLI::App& app, Invocation& invocation) {
  const auto options = std::make_shared<TestCommand>();
  CLI::App& command = add_command(app, "test", "Check models against the data sets beside them", invocation);
  command.add_option("paths", options->paths, "Models, or folders to search (default: RUNNEL_TEST_DATA)")
      ->type_name("PATH");
  add_load_options(command, options->load, "A name from `runnel devices`, or all for the CPU and the GPU");
  command.add_option("--atol", options->absolute, "Absolute tolerance")->type_name("X")->check(kNotNegative);
  command.add_option("--rtol", options->relative, "Relative tolerance")->type_name("X")->check(kNotNegative);
  add_repeatable(command, "--filter", options->filters, "Only cases whose names hold this; * and ? are wildcards")
      ->type_name("TEXT");
  command.add_option("--skip", options->skip_list, "Cases to skip: a name and a reason a line")->type_name("FILE");
  command.add_option("--timeout", options->timeout, "Seconds for each case")->type_name("S")->check(kPositive);
  command.add_option("--junit", options->junit, "Write the results as JUnit XML")->type_name("FILE");
  command.callback([options, &invocation] {
    options->announce = !invocation.json;
    const TestReport report = execute(*options);
    invocation.print(report);
    if (!report.succeeded()) invocation.status = kTestFailed;
  });
}

void add_compile(CLI::App& app, Invocation& invocation) {
  const auto options = std::make_shared<CompileCommand>();
  CLI::App& command = add_command(app, "compile", "Write a .runnel file, which loads at once", invocation);
  command.add_option("-o", options->file, "Where to write (default: beside the model)")->type_name("FILE");
  add_model_and_inputs(command, options->model);
  command.footer("Sizes from --shape or from inputs get their weights ready too. The file still takes any others.");
  command.callback([options, &invocation] { invocation.print(execute(*options)); });
}

void add_devices(CLI::App& app, Invocation& invocation) {
  add_command(app, "devices", "List the devices, and why any cannot be used", invocation).callback([&invocation] {
    invocation.print(devices());
  });
}

/// Turns `--mean 1 2 3` into `--mean 1,2,3`, since only their spelling tells such numbers from the files after them.
std::vector<std::string> join_channel_values(const std::vector<std::string>& arguments) {
  std::vector<std::string> joined;
  for (const std::string& argument : arguments) {
    const std::string_view option = joined.size() >= 2 ? joined[joined.size() - 2] : std::string_view();
    const std::string_view number = std::string_view(argument).substr(0, argument.find(','));
    if ((option == "--mean" || option == "--std") && parse_number<double>(number)) {
      joined.back() += (joined.back().ends_with(',') ? "" : ",") + argument;
    } else {
      joined.push_back(argument);
    }
  }
  return joined;
}

}  // namespace

int run_command_line(const std::vector<std::string>& arguments) {
  Invocation invocation;
  CLI::App app("Runnel runs neural networks.", "runnel");
  app.set_version_flag("--version", "runnel " + version());
  app.require_subcommand(0, 1);
  app.footer("`runnel COMMAND --help` lists a command's options.");
  app.get_formatter()->column_width(32);
  for (const auto add : {add_run, add_info, add_bench, add_check, add_test, add_compile, add_devices}) {
    add(app, invocation);
  }
  try {
    std::vector<std::string> stack = join_channel_values(arguments);
    std::ranges::reverse(stack);
    app.parse(stack);
    if (app.get_subcommands().empty()) {
      fmt::print(stderr, "{}", app.help());
      return kBadUsage;
    }
    if (std::fflush(stdout) != 0) fail(ErrorCode::kFile, "cannot write the results to standard output");
    return invocation.status;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  } catch (const std::exception& error) {
    fmt::print(stderr, "runnel: {}\n", printable(error.what()));
    return kBadUsage;
  }
}

}  // namespace runnel::cli
