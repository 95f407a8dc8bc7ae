#include "cli/inputs.h"

#include <algorithm>
#include <optional>
#include <random>

#include "base/elements.h"
#include "cli/files.h"
#include "cli/npy.h"
#include "cli/numbers.h"
#include "cli/proto_values.h"
#include "cli/terminal.h"

namespace runnel::cli {
namespace {

using Infos = std::vector<TensorInfo>;

[[noreturn]] void fail_listing(const Infos& inputs, std::string_view message) {
  const auto line = [](const TensorInfo& info) { return fmt::format("\n  \"{}\": {}", info.name, info); };
  fail(ErrorCode::kInvalidArgument, "{}\nthe model's inputs:{}", message,
       inputs.empty() ? " none" : join(inputs, "", line));
}

bool exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

/// Gives each input its argument, if any, without the NAME=. Both names and paths may hold a "=" of their own.
std::vector<std::optional<std::string>> assign(const Infos& inputs, const std::vector<std::string>& arguments) {
  std::vector<std::optional<std::string>> assigned(inputs.size());
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    const auto named =
        std::ranges::find_if(inputs, [&](const TensorInfo& info) { return argument.starts_with(info.name + "="); });
    if (named != inputs.end()) {
      std::optional<std::string>& slot = assigned[named - inputs.begin()];
      require(!slot, "input \"{}\" is given twice", named->name);
      slot = argument.substr(named->name.size() + 1);
    } else if (const size_t equals = argument.find('='); equals != std::string::npos && !exists(argument)) {
      fail_listing(inputs, fmt::format("there is no input named \"{}\"", argument.substr(0, equals)));
    } else {
      unnamed.push_back(argument);
    }
  }
  for (const std::string& argument : unnamed) {
    const auto free = std::ranges::find_if(assigned, [](const auto& slot) { return !slot; });
    if (free == assigned.end()) fail_listing(inputs, fmt::format("no input is left for \"{}\"", argument));
    *free = argument;
  }
  return assigned;
}

/// Puts NAME= before each .pb file that holds the name of an input.
std::vector<std::string> with_stored_names(const Infos& inputs, std::vector<std::string> sources) {
  if (std::ranges::count(inputs, TensorInfo::Kind::kTensor, &TensorInfo::kind) != std::ssize(inputs)) return sources;
  for (std::string& source : sources) {
    if (!source.ends_with(".pb") || !exists(source)) continue;
    const std::string name = read_proto_value(source, TensorInfo::Kind::kTensor).name;
    if (std::ranges::count(inputs, name, &TensorInfo::name) != 0) source.insert(0, name + "=");
  }
  return sources;
}

TensorInfo with_shape(TensorInfo info, std::string_view text) {
  std::vector<AxisInfo> axes;
  for (size_t at = 0; at <= text.size();) {
    const size_t end = std::min(text.find_first_of("x,", at), text.size());
    const auto size = parse_number<int64_t>(text.substr(at, end - at));
    require(size && *size >= 0, "--shape takes sizes such as 1x3x224x224, not \"{}\"", text);
    axes.push_back({.size = size});
    at = end + 1;
  }
  const auto fits = [](const AxisInfo& declared, const AxisInfo& given) {
    return !declared.size || declared.size == given.size;
  };
  require(info.kind == TensorInfo::Kind::kTensor && (!info.shape || std::ranges::equal(*info.shape, axes, fits)),
          "input \"{}\" takes {}, so its shape cannot be {}", info.name, info, text);
  info.shape = axes;
  return info;
}

/// With each free size taken as 1.
Shape smallest_shape(const TensorInfo& info) {
  Shape shape;
  for (const AxisInfo& axis : info.shape.value_or(std::vector<AxisInfo>())) shape.push_back(axis.size.value_or(1));
  return shape;
}

Tensor filled(const TensorInfo& info, std::string_view number) {
  const Shape shape = smallest_shape(info);
  if (is_float(info.dtype))
    return tensor_of(info.dtype, shape, std::vector(shape.count(), *parse_number<double>(number)));
  const auto integer = parse_number<int64_t>(number);
  const bool fits =
      integer && is_number_or_bool(info.dtype) &&
      only_element<double>(tensor_of<int64_t>(info.dtype, {}, {*integer})) == static_cast<double>(*integer);
  require(fits, "input \"{}\" takes {}, which cannot hold {}", info.name, info, number);
  return tensor_of(info.dtype, shape, std::vector(shape.count(), *integer));
}

PreparedInput read_input(const TensorInfo& info, const std::string& source, const PictureOptions& options) {
  if (parse_number<double>(source) && !exists(source))
    return {info.name, filled(info, source), "filled with " + source};
  if (source.ends_with(".pb")) return {info.name, read_proto_value(source, info.kind).value, source};
  return parse_file(source, [&](const Bytes& file) -> PreparedInput {
    if (is_npy(file)) return {info.name, read_npy(file), source};
    require(is_picture(file), "it is not a .npy, .pb, PNG, JPEG or BMP file");
    std::vector<std::string> steps;
    const Tensor tensor = picture_to_input(read_picture(file), info, options, steps);
    return {info.name, tensor, fmt::format("{}: {}", source, join(steps))};
  });
}

PreparedInput make_up(const TensorInfo& info) {
  if (info.kind == TensorInfo::Kind::kOptional) return {info.name, {}, "left empty"};
  const Shape shape = smallest_shape(info);
  if (info.kind == TensorInfo::Kind::kTensor && info.dtype == DType::kString) {
    return {info.name, Tensor::empty(info.dtype, shape), "empty strings"};
  }
  require(info.kind == TensorInfo::Kind::kTensor && is_number_or_bool(info.dtype),
          "input \"{}\" takes {}, which must come from a file", info.name, info);
  // Integers are mostly indices, masks and lengths, for all of which 1 is valid.
  if (!is_float(info.dtype)) return {info.name, filled(info, "1"), "filled with 1"};
  std::minstd_rand random;
  std::vector<double> values(shape.count());
  for (double& value : values) value = static_cast<double>(random()) / std::minstd_rand::max();
  return {info.name, tensor_of(info.dtype, shape, values), "seeded, from 0 to 1"};
}

}  // namespace

std::vector<PreparedInput> prepare_inputs(const Model& model, const InputOptions& options, IfMissing if_missing) {
  const auto sources = assign(model.inputs(), with_stored_names(model.inputs(), options.sources));
  const auto shapes = assign(model.inputs(), options.shapes);
  std::vector<PreparedInput> inputs;
  for (size_t i = 0; i < sources.size(); ++i) {
    const TensorInfo info = shapes[i] ? with_shape(model.inputs()[i], *shapes[i]) : model.inputs()[i];
    if (!sources[i] && if_missing == IfMissing::kLeaveOut) continue;
    inputs.push_back(sources[i] ? read_input(info, *sources[i], options.picture) : make_up(info));
    require(!shapes[i] || inputs.back().value.shape() == smallest_shape(info),
            "\"{}\" holds {}, but --shape asks for {}", inputs.back().origin, inputs.back().value, info);
  }
  return inputs;
}

std::vector<Input> as_feed(const std::vector<PreparedInput>& inputs) {
  std::vector<Input> feed;
  for (const PreparedInput& input : inputs) feed.push_back({input.name, input.value});
  return feed;
}

void print_inputs(const std::vector<PreparedInput>& inputs) {
  if (inputs.empty()) return;
  std::vector<Row> rows;
  for (const PreparedInput& input : inputs) rows.push_back({input.name, to_string(input.value), input.origin});
  fmt::print("Inputs\n");
  print_table("<<<", rows);
}

}  // namespace runnel::cli
