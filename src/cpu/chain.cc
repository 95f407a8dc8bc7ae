#include "cpu/chain.h"

#include <algorithm>
#include <cstring>

#include "cpu/depth_first.h"
#include "cpu/layer.h"

namespace runnel::cpu {
namespace {

using enum Geometry::Axis;

/// Kernels slide along the last spatial axis. Where that has one position, float filters are the same without it.
Geometry without_idle_columns(Stage stage, Shape input) {
  const bool is_idle = stage.window.size() > 1 && stage.window.back().is_pointwise() && input[input.rank() - 2] == 1;
  if (is_idle && stage.kind == Stage::Kind::kProduct && !stage.takes_codes) {
    stage.window.pop_back();
    input[input.rank() - 2] = input.back();
    input = input.slice(0, input.rank() - 1);
  }
  return {stage, input};
}

/// The shape of a chain's input, as its first stage sees it.
template <class Sizes>
Sizes channels_last(const Chain& chain, const Sizes& input) {
  return chain.stages[0].reads_planes ? Sizes{input[0], input[2], input[3], input[1]} : input;
}

/// A chain made ready for particular sizes. A run only fills in addresses, so one thread uses it at a time.
class PreparedChain {
 public:
  PreparedChain(const Chain& chain, std::span<const WinogradWeights> derived, const Wires& inputs,
                const EvalContext& operands)
      : chain_(chain) {
    std::vector<const StripLayer*> strips;
    Shape shape = channels_last(chain, operands.input(0).shape());
    for (size_t i = 0; i < chain.stages.size(); ++i) {
      const Stage& stage = chain.stages[i];
      const Geometry geometry = chain.stages.size() == 1 ? without_idle_columns(stage, shape) : Geometry(stage, shape);
      const bool is_product = stage.kind == Stage::Kind::kProduct;
      const auto make_window = stage.takes_codes ? make_code_window_layer : make_window_layer;
      auto plain = (is_product ? make_product_layer : make_window)(*chain.target, stage, geometry);
      const bool may_transform = is_product && (!stage.takes_codes || stage.winograd) && !stage.reads_planes;
      auto winograd = may_transform ? make_winograd_layer(*chain.target, stage, geometry, operands, derived[i],
                                                          plain->nanoseconds())
                                    : nullptr;
      if (!winograd) strips.push_back(plain.get());
      layers_.push_back(winograd ? std::move(winograd) : std::move(plain));
      shape = geometry.output_shape;
    }
    if (strips.size() > 1 && strips.size() == layers_.size() && operands.input(0).size() > 0) {
      depth_first_.emplace(*chain.target, strips, operands.run());
    }
    if (depth_first_ && !depth_first_->pays()) depth_first_.reset();

    for (size_t i = 0; i < layers_.size(); ++i) bind_stage(i, operands);
    bind(data_.front().input.pixels, 0, operands);
    const auto is_fixed = [&](const Binding& binding) {
      return binding.input < std::ssize(inputs) && inputs[binding.input].is_constant();
    };
    set_addresses(operands);
    std::erase_if(bindings_, is_fixed);
    output().pixels = any_rows_of(operands.output());
    for (size_t i = 0; i + 1 < layers_.size(); ++i) {
      const Geometry& made = layers_[i]->geometry();
      data_[i + 1].input.pixels = data_[i].output.pixels = {nullptr, made.channels, made.result_size};
      inner_offsets_[i + 1] = inner_offsets_[i] + round_up(floats_for(made.output_shape.count(), made.result_size), 16);
    }
  }

  PreparedChain(const PreparedChain&) = delete;
  PreparedChain& operator=(const PreparedChain&) = delete;

  std::string kernel() const {
    const std::string names = join(layers_, ", ", [](const auto& layer) { return layer->kernel(); });
    return fmt::format("{} [{}{}]", chain_.describe(), names, depth_first_ ? "; depth-first" : "");
  }

  void run(const EvalContext& c) {
    set_addresses(c);
    output().pixels.data = c.output().data();
    if (depth_first_) return depth_first_->run(std::span(data_).first(layers_.size()), c.run());

    if (layers_.size() > 1) place_inner_images(c.run());
    for (size_t i = 0; i < layers_.size(); ++i) {
      if (layers_[i]->geometry().output_pixels() > 0) layers_[i]->run(data_[i], c.run());
    }
  }

 private:
  /// A pointer within `data_` that each run sets to the address of an input.
  struct Binding {
    int input;
    void* pointer;
  };

  void set_addresses(const EvalContext& c) const {
    for (const Binding& binding : bindings_) {
      const std::byte* address = c.input(binding.input).data();
      std::memcpy(binding.pointer, static_cast<const void*>(&address), sizeof(address));
    }
  }

  Image& output() { return data_[layers_.size() - 1].output; }

  template <class T>
  void bind(T*& pointer, int input, const EvalContext& operands) {
    if (operands.has(input)) bindings_.push_back({input, static_cast<void*>(&pointer)});
  }

  void bind(AnyRows& rows, int input, const EvalContext& operands) {
    if (operands.has(input)) rows = any_rows_of(operands.input(input));
    bind(rows.data, input, operands);
  }

  void bind_stage(size_t index, const EvalContext& c) {
    const Stage& stage = chain_.stages[index];
    LayerData& data = data_[index];
    TileSteps& steps = data.steps;
    data.input.width = layers_[index]->geometry().input[kColumns];
    data.output.width = layers_[index]->geometry().output[kColumns];
    bind(data.weights, stage.input(Stage::kWeights), c);
    bind(steps.sums.zero_points.data, stage.input(Stage::kZeroPoints), c);
    bind(steps.sums.bias, stage.input(Stage::kSumBias), c);
    bind(steps.scales, stage.input(Stage::kScales), c);
    bind(steps.table, stage.input(Stage::kTable), c);
    bind(steps.bias, stage.input(Stage::kBias), c);
    bind(steps.addend, stage.input(Stage::kAddend), c);
    steps.bounds = stage.bounds;
    steps.sums.encoding = &stage.encoding;
    if (const int input = stage.input(Stage::kZeroPoints); c.has(input) && c.input(input).size() > 1) {
      steps.sums.zero_points.stride = 1;
    }
    if (stage.program.empty()) return;

    steps.program = &stage.program;
    steps.operands = operands_[index].data();
    for (int i = 1; i < stage.program.inputs; ++i) {
      const int input = stage.input(Stage::kFirstOperand) + i - 1;
      const Tensor& tensor = c.input(input);
      const bool is_one_row = tensor.rank() == 0 || tensor.size() == tensor.dim(-1);
      operands_[index][i] = {{nullptr, is_one_row ? 0 : rows_of(tensor).stride}, tensor.size() == 1};
      bind(operands_[index][i].data, input, c);
    }
  }

  void place_inner_images(RunContext& run) {
    auto* memory = run.workspace<float>(inner_offsets_[layers_.size() - 1]);
    for (size_t i = 0; i + 1 < layers_.size(); ++i) {
      data_[i + 1].input.pixels.data = data_[i].output.pixels.data =
          reinterpret_cast<std::byte*>(memory + inner_offsets_[i]);
    }
  }

  const Chain& chain_;
  std::vector<std::unique_ptr<const Layer>> layers_;
  std::optional<DepthFirst> depth_first_;
  std::array<LayerData, Chain::kMostStages> data_{};
  std::array<std::array<Operand, Program::kMostInputs>, Chain::kMostStages> operands_{};
  std::array<int64_t, Chain::kMostStages> inner_offsets_{};  // Of the images between the layers, in floats.
  std::vector<Binding> bindings_;
};

class ChainStep final : public Step {
 public:
  explicit ChainStep(const Chain& chain, Wires inputs = {}) : chain_(chain), inputs_(std::move(inputs)) {}

  Access reads(int input) const override {
    const auto is_parameter = [&](const Stage& stage) {
      return input >= stage.input(Stage::kWeights) && input <= stage.input(Stage::kBias);
    };
    return std::ranges::any_of(chain_.stages, is_parameter) ? Access::kDense : Access::kRows;
  }
  Access writes() const override { return Access::kRows; }

  std::optional<int> overwrites() const override {
    const int addend = chain_.stages.back().input(Stage::kAddend);
    return addend < std::ssize(inputs_) && inputs_[addend] ? std::optional(addend) : std::nullopt;
  }

  Task prepare(const EvalContext& operands) const override {
    const auto prepared = std::make_shared<PreparedChain>(chain_, derived_, inputs_, operands);
    return {prepared->kernel(), [prepared](const EvalContext& c) { prepared->run(c); }};
  }

 private:
  const Chain& chain_;
  Wires inputs_;
  std::array<WinogradWeights, Chain::kMostStages> derived_;
};

/// Rules matched these by their symbolic shapes, which an empty tensor may not bear out.
void check_tile_operands(const InferContext& c, const Stage& stage, const Dims& result) {
  if (const int input = stage.input(Stage::kZeroPoints); c.has(input)) {
    const Dim count = product(c.tensor(input).shape);
    require(!differ(count, 1) || !differ(count * result.back(), product(result)),
            "there are {} zero points for the result {}", count, result);
  }
  for (int input = stage.input(Stage::kAddend); input < stage.end_of_inputs(); ++input) {
    if (!c.has(input)) continue;
    const Dims& shape = c.tensor(input).shape;
    const Dim count = product(shape);
    const bool is_whole = std::ranges::equal(shape, result, std::not_fn(differ));
    const bool is_one_row = !differ(count, 1) || (!differ(count, result.back()) && !differ(count, shape.back()));
    require(is_whole || (is_one_row && input != stage.input(Stage::kAddend)), "the shapes {} and {} do not line up",
            shape, result);
  }
}

std::string describe_stage(const Stage& stage) {
  std::string text = "matmul";
  if (stage.kind == Stage::Kind::kPool) {
    text = Pool{stage.pool, stage.window}.describe();
  } else if (!stage.window.empty()) {
    text = "conv " + Conv{stage.window, stage.channels == stage.groups ? 1 : stage.groups}.describe();
  }
  if (stage.reads_planes) text += " of planes";
  if (stage.bounds != Bounds{}) text += stage.encoding.dtype == DType::kUint8 ? ", round" : ", clamp";
  return stage.program.empty() ? text : fmt::format("{}, {}", text, stage.program);
}

}  // namespace

bool Stage::is_pointwise() const {
  return std::ranges::all_of(window, [](const WindowAxis& axis) { return axis.is_pointwise(); });
}

int64_t Stage::run_length() const {
  const bool has_neighbours = !window.empty() && window.back().dilation == 1;
  return input_channels.value() / groups * (has_neighbours ? window.back().size : 1);
}

Dims Stage::output_shape(const Dims& input) const {
  if (kind == Kind::kPool) return windowed_shape(window, input, input.back());
  require(!differ(input.back(), input_channels), "the weights take {} channels, but the input has {}", input_channels,
          input.back());
  if (!window.empty()) return windowed_shape(window, input, channels);
  Dims shape = input;
  shape.back() = channels;
  return shape;
}

std::string Chain::describe() const { return join(stages, " > ", describe_stage); }

Type Chain::infer(const InferContext& c) const {
  Dims shape = channels_last(*this, c.tensor(0).shape);
  for (const Stage& stage : stages) {
    shape = stage.output_shape(shape);
    check_tile_operands(c, stage, shape);
  }
  return Type::tensor(stages.back().encoding.dtype, shape);
}

// A plan comes here only for an empty input; and folding, only for a tiny one.
void Chain::eval(const EvalContext& c) const {
  if (c.output().size() > 0) ChainStep(*this).prepare(c).run(c);
}

double Chain::flops(const InferContext& c, const Shape& /*output*/) const {
  Shape shape = channels_last(*this, shape_of(c.tensor(0).shape));
  double total = 0;
  for (const Stage& stage : stages) {
    const Geometry geometry(stage, shape);
    const int64_t depth = geometry.input_channels / stage.groups;
    shape = geometry.output_shape;
    if (stage.kind != Stage::Kind::kPool) {
      total += 2.0 * static_cast<double>(shape.count()) * static_cast<double>(geometry.taps() * depth);
    }
  }
  return total;
}

std::unique_ptr<const Step> make_step(const Target& /*target*/, const Chain& op, const Node& node) {
  return std::make_unique<ChainStep>(op, node.inputs);
}

}  // namespace runnel::cpu
