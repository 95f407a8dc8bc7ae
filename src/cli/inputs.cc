#include "cli/inputs.h"

#include <algorithm>
#include <optional>
#include <random>

#include "base/elements.h"
#include "base/parse.h"
#include "cli/files.h"
#include "cli/npy.h"
#include "cli/proto_values.h"
#include "cli/terminal.h"
#include "runtime/signature.h"

namespace runnel::cli {
namespace {

using Infos = std::vector<TensorInfo>;

bool exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

/// Gives each input its argument, if any, without the NAME=. Both names and paths may hold a "=" of their own.
std::vector<std::optional<std::string>> assign(const Infos& inputs, const std::vector<std::string>& arguments) {
  std::vector<std::optional<std::string>> assigned(inputs.size());
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    const auto leads = [&](const std::string& name) { return !name.empty() && argument.starts_with(name + "="); };
    auto named = std::ranges::find_if(inputs, leads, &TensorInfo::name);
    if (named == inputs.end()) named = std::ranges::find_if(inputs, leads, &TensorInfo::alias);
    if (named != inputs.end()) {
      std::optional<std::string>& slot = assigned[named - inputs.begin()];
      require(!slot, "input \"{}\" is given twice", named->name);
      slot = argument.substr((leads(named->name) ? named->name : named->alias).size() + 1);
    } else if (const size_t equals = argument.find('='); equals != std::string::npos && !exists(argument)) {
      fail_listing_inputs(inputs, fmt::format("there is no input named \"{}\"", argument.substr(0, equals)));
    } else {
      unnamed.push_back(argument);
    }
  }
  for (const std::string& argument : unnamed) {
    const auto free = std::ranges::find_if(assigned, [](const auto& slot) { return !slot; });
    if (free == assigned.end()) fail_listing_inputs(inputs, fmt::format("no input is left for \"{}\"", argument));
    *free = argument;
  }
  return assigned;
}

/// Puts NAME= before each .pb file that holds the name of an input.
std::vector<std::string> with_stored_names(const Infos& inputs, std::vector<std::string> sources) {
  if (std::ranges::count(inputs, TensorInfo::Kind::kTensor, &TensorInfo::kind) != std::ssize(inputs)) return sources;
  for (std::string& source : sources) {
    if (!has_extension(source, ".pb") || !exists(source)) continue;
    const std::string name = read_proto_value(source, TensorInfo::Kind::kTensor).name;
    if (std::ranges::count(inputs, name, &TensorInfo::name) != 0) source.insert(0, name + "=");
  }
  return sources;
}

TensorInfo with_shape(TensorInfo info, std::string_view text) {
  Shape shape;
  std::vector<AxisInfo> axes;
  for (size_t at = 0; at <= text.size();) {
    const size_t end = std::min(text.find_first_of("x,", at), text.size());
    const auto size = parse_number<int64_t>(text.substr(at, end - at));
    require(size && *size >= 0, "--shape takes sizes such as 1x3x224x224, not \"{}\"", text);
    shape.push_back(*size);
    axes.push_back({.size = size});
    at = end + 1;
  }
  require(info.kind == TensorInfo::Kind::kTensor && has_declared_shape(info, shape),
          "input \"{}\" takes {}, so its shape cannot be {}", info.name, info, text);
  info.shape = axes;
  return info;
}

/// Sets the free axes that an argument such as "batch=8" names, in every input. Returns whether there were any.
bool size_named_axes(Infos& inputs, std::string_view argument) {
  const std::string_view name = argument.substr(0, argument.rfind('='));
  if (name == argument || std::ranges::count(inputs, name, &TensorInfo::name) != 0) return false;
  const auto size = parse_number<uint32_t>(argument.substr(name.size() + 1));
  bool found = false;
  for (TensorInfo& input : inputs) {
    for (AxisInfo& axis : input.shape ? std::span(*input.shape) : std::span<AxisInfo>()) {
      if (axis.name.empty() || axis.name != name) continue;
      require(size.has_value(), "--shape takes one size for the axis \"{}\"", name);
      axis.size = *size;
      found = true;
    }
  }
  return found;
}

Infos with_shapes(Infos inputs, std::vector<std::string> arguments) {
  std::erase_if(arguments, [&](const std::string& argument) { return size_named_axes(inputs, argument); });
  const auto shapes = assign(inputs, arguments);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (shapes[i]) inputs[i] = with_shape(inputs[i], *shapes[i]);
  }
  return inputs;
}

/// The first axis is left out, since a batch of one is rarely a surprise.
bool has_free_size(const TensorInfo& info) {
  const auto is_free = [](const AxisInfo& axis) { return !axis.size; };
  return info.shape && !info.shape->empty() && std::any_of(info.shape->begin() + 1, info.shape->end(), is_free);
}

/// With each free size taken as 1.
Shape smallest_shape(const TensorInfo& info) {
  Shape shape;
  for (const AxisInfo& axis : info.shape.value_or(std::vector<AxisInfo>())) shape.push_back(axis.size.value_or(1));
  return shape;
}

Tensor filled(const TensorInfo& info, const std::string& text) {
  const Shape shape = smallest_shape(info);
  if (info.dtype == DType::kString) return Tensor::of(std::vector(shape.count(), text), shape);
  if (is_float(info.dtype)) {
    return tensor_of(info.dtype, shape, std::vector(shape.count(), *parse_number<double>(text)));
  }
  const auto integer = parse_number<int64_t>(text);
  const bool fits =
      integer && is_number_or_bool(info.dtype) &&
      only_element<double>(tensor_of<int64_t>(info.dtype, {}, {*integer})) == static_cast<double>(*integer);
  require(fits, "input \"{}\" takes {}, which cannot hold {}", info.name, info, text);
  return tensor_of(info.dtype, shape, std::vector(shape.count(), *integer));
}

PreparedInput fill_input(const TensorInfo& info, const std::string& text) {
  const std::string shown = info.dtype == DType::kString ? "\"" + text + "\"" : text;
  return {info.name, filled(info, text), "filled with " + shown, has_free_size(info)};
}

PreparedInput read_input(const TensorInfo& info, const std::string& source, const PictureOptions& options) {
  if (has_extension(source, ".pb")) return {info.name, read_proto_value(source, info.kind).value, source};
  const bool is_literal =
      info.dtype == DType::kString ? !has_extension(source, ".npy") : parse_number<double>(source) && !exists(source);
  if (is_literal && info.kind == TensorInfo::Kind::kTensor) return fill_input(info, source);
  return parse_file(source, [&](const Bytes& file) -> PreparedInput {
    if (is_npy(file)) return {info.name, read_npy(file), source};
    require(is_picture(file), "it is not a .npy, .pb, PNG, JPEG or BMP file");
    std::vector<std::string> steps;
    const Tensor tensor = picture_to_input(read_picture(file), info, options, steps);
    return {info.name, tensor, fmt::format("{}: {}", source, join(steps)), has_free_size(info)};
  });
}

PreparedInput make_up(const TensorInfo& info) {
  if (info.kind == TensorInfo::Kind::kOptional) return {info.name, {}, "left empty"};
  require(info.kind == TensorInfo::Kind::kTensor, "input \"{}\" takes {}, which must come from a file", info.name,
          info);
  // Bytes are pixels or quantized numbers. Other integers are mostly indices, masks and lengths, for which 1 is valid.
  const bool holds_bytes = info.dtype == DType::kUint8 || info.dtype == DType::kInt8;
  if (!is_float(info.dtype) && !holds_bytes) return fill_input(info, "1");
  const Shape shape = smallest_shape(info);
  std::minstd_rand random;
  if (holds_bytes) {
    std::vector<int64_t> codes(shape.count());
    for (int64_t& code : codes) code = static_cast<uint8_t>(random());
    return {info.name, tensor_of(info.dtype, shape, codes), "seeded", has_free_size(info)};
  }
  std::vector<double> values(shape.count());
  for (double& value : values) value = static_cast<double>(random()) / std::minstd_rand::max();
  return {info.name, tensor_of(info.dtype, shape, values), "seeded, from 0 to 1", has_free_size(info)};
}

/// Empty if no size was Runnel's own choice.
std::string note_on_sizes(const std::vector<PreparedInput>& inputs) {
  std::vector<std::string> chosen;
  for (const PreparedInput& input : inputs) {
    if (input.has_chosen_size) chosen.push_back(fmt::format("{}={}", input.name, join(input.value.shape(), "x")));
  }
  return chosen.empty() ? "" : fmt::format("Free sizes were taken as {}; --shape sets others.", join(chosen));
}

}  // namespace

std::vector<PreparedInput> prepare_inputs(const Model& model, const InputOptions& options, IfMissing if_missing) {
  const Infos infos = with_shapes(model.inputs(), options.shapes);
  const auto sources = assign(model.inputs(), with_stored_names(infos, options.sources));
  std::vector<PreparedInput> inputs;
  for (size_t i = 0; i < infos.size(); ++i) {
    if (!sources[i] && if_missing == IfMissing::kLeaveOut) continue;
    const PreparedInput& input =
        inputs.emplace_back(sources[i] ? read_input(infos[i], *sources[i], options.picture) : make_up(infos[i]));
    const bool was_sized = to_string(infos[i]) != to_string(model.inputs()[i]);
    require(!was_sized || has_declared_shape(infos[i], input.value.shape()), "\"{}\" holds {}, but --shape asks for {}",
            input.origin, input.value, infos[i]);
  }
  return inputs;
}

Outputs run_once(const Model& model, const std::vector<PreparedInput>& inputs) {
  Session session = model.session();
  return run_once(session, inputs);
}

Outputs run_once(Session& session, const std::vector<PreparedInput>& inputs) {
  try {
    return session.run(as_feed(inputs));
  } catch (const Error& error) {
    const std::string note = note_on_sizes(inputs);
    fail(error.code(), "{}{}{}", error.what(), note.empty() ? "" : "\n", note);
  }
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
  say("Inputs\n");
  print_table("<<<", rows);
  if (const std::string note = note_on_sizes(inputs); !note.empty()) say("  {}\n", note);
}

}  // namespace runnel::cli
