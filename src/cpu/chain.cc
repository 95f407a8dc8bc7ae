#include "cpu/chain.h"

#include <algorithm>

#include "cpu/depth_first.h"
#include "cpu/layer.h"

namespace runnel::cpu {
namespace {

using enum Geometry::Axis;

/// A chain made ready for particular sizes.
class PreparedChain {
 public:
  PreparedChain(const Chain& chain, std::span<const WinogradWeights> derived, const EvalContext& operands)
      : chain_(chain) {
    std::vector<const StripLayer*> strips;
    Shape shape = operands.input(0).shape();
    for (size_t i = 0; i < chain.stages.size(); ++i) {
      const Stage& stage = chain.stages[i];
      const Geometry geometry(stage, shape);
      const bool is_product = stage.kind == Stage::Kind::kProduct;
      const auto make_window = stage.takes_codes ? make_code_window_layer : make_window_layer;
      auto plain = (is_product ? make_product_layer : make_window)(*chain.target, stage, geometry);
      auto winograd = is_product && !stage.takes_codes ? make_winograd_layer(*chain.target, stage, geometry, operands,
                                                                             derived[i], plain->nanoseconds())
                                                       : nullptr;
      if (!winograd) strips.push_back(plain.get());
      layers_.push_back(winograd ? std::move(winograd) : std::move(plain));
      shape = geometry.output_shape;
    }
    if (strips.size() > 1 && strips.size() == layers_.size())
      depth_first_.emplace(*chain.target, strips, operands.run());
    if (depth_first_ && !depth_first_->pays()) depth_first_.reset();

    for (int i = 0; i < operands.size(); ++i)
      layouts_.push_back(operands.has(i) ? any_rows_of(operands.input(i)) : AnyRows());
    output_layout_ = any_rows_of(operands.output());
  }

  std::string kernel() const {
    const std::string names = join(layers_, ", ", [](const auto& layer) { return layer->kernel(); });
    return fmt::format("{} [{}{}]", chain_.describe(), names, depth_first_ ? "; depth-first" : "");
  }

  void run(const EvalContext& c) const {
    std::array<LayerData, Chain::kMostStages> storage;
    const std::span data = std::span(storage).first(layers_.size());
    for (size_t i = 0; i < data.size(); ++i) data[i] = bind(chain_.stages[i], c);
    data.front().input = {placed(layouts_[0], c.input(0)), layers_.front()->geometry().input[kColumns]};
    data.back().output = {placed(output_layout_, c.output()), layers_.back()->geometry().output[kColumns]};
    if (depth_first_) return depth_first_->run(data, c.run());

    place_inner_images(data, c.run());
    for (size_t i = 0; i < data.size(); ++i) layers_[i]->run(data[i], c.run());
  }

 private:
  static AnyRows placed(AnyRows layout, const Tensor& tensor) {
    return {tensor.data(), layout.stride, layout.element_size};
  }

  LayerData bind(const Stage& stage, const EvalContext& c) const {
    const auto rows = [&](Stage::Input which) {
      const int input = stage.input(which);
      return c.has(input) ? placed(layouts_[input], c.input(input)) : AnyRows();
    };
    LayerData data{
        .weights = rows(Stage::kWeights).as<float>().data,
        .steps = {.bias = rows(Stage::kBias).as<float>().data, .addend = rows(Stage::kAddend), .bounds = stage.bounds}};
    if (const uint8_t* zero_points = rows(Stage::kZeroPoints).as<uint8_t>().data) {
      const int64_t stride = c.input(stage.input(Stage::kZeroPoints)).size() > 1 ? 1 : 0;
      data.steps.sums = {&stage.encoding, {zero_points, stride}, rows(Stage::kSumBias).as<int32_t>().data};
      data.steps.scales = rows(Stage::kScales).as<float>().data;
      data.steps.table = rows(Stage::kTable).as<uint8_t>().data;
    }
    if (!stage.program.empty()) data.steps.program = &stage.program;
    for (int i = 1; i < stage.program.inputs; ++i) {
      const int input = stage.input(Stage::kFirstOperand) + i - 1;
      const Tensor& tensor = c.input(input);
      const bool is_one_row = tensor.rank() == 0 || tensor.size() == tensor.dim(-1);
      data.steps.operands[i] = {{tensor.data<float>(), is_one_row ? 0 : layouts_[input].stride}, tensor.size() == 1};
    }
    return data;
  }

  void place_inner_images(std::span<LayerData> data, RunContext& run) const {
    const auto floats = [&](size_t i) {
      const Geometry& made = layers_[i]->geometry();
      return round_up(floats_for(made.output_shape.count(), made.result_size), 16);
    };
    int64_t total = 0;
    for (size_t i = 0; i + 1 < data.size(); ++i) total += floats(i);
    float* next = total > 0 ? run.workspace<float>(total) : nullptr;
    for (size_t i = 0; i + 1 < data.size(); next += floats(i++)) {
      const Geometry& made = layers_[i]->geometry();
      data[i + 1].input = data[i].output = {{next, made.channels, made.result_size}, made.output[kColumns]};
    }
  }

  const Chain& chain_;
  std::vector<std::unique_ptr<const Layer>> layers_;
  std::optional<DepthFirst> depth_first_;
  std::vector<AnyRows> layouts_;  // Of each input, without its address.
  AnyRows output_layout_;
};

class ChainStep final : public Step {
 public:
  explicit ChainStep(const Chain& chain) : chain_(chain) {}

  Access reads(int input) const override {
    const auto is_parameter = [&](const Stage& stage) {
      return input >= stage.input(Stage::kWeights) && input <= stage.input(Stage::kBias);
    };
    return std::ranges::any_of(chain_.stages, is_parameter) ? Access::kDense : Access::kRows;
  }
  Access writes() const override { return Access::kRows; }

  std::optional<int> overwrites() const override { return overwritten; }

  Task prepare(const EvalContext& operands) const override {
    const auto prepared = std::make_shared<PreparedChain>(chain_, derived_, operands);
    return {prepared->kernel(), [prepared](const EvalContext& c) { prepared->run(c); }};
  }

  std::optional<int> overwritten;

 private:
  const Chain& chain_;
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
  Dims shape = c.tensor(0).shape;
  for (const Stage& stage : stages) {
    shape = stage.output_shape(shape);
    check_tile_operands(c, stage, shape);
  }
  return Type::tensor(stages.back().encoding.dtype, shape);
}

// A plan comes here only for an empty input, whose result is empty too; and folding, only for a tiny one.
void Chain::eval(const EvalContext& c) const {
  if (c.output().size() > 0) ChainStep(*this).prepare(c).run(c);
}

double Chain::flops(const InferContext& c, const Shape& /*output*/) const {
  Shape shape = shape_of(c.tensor(0).shape);
  double total = 0;
  for (const Stage& stage : stages) {
    const Geometry geometry(stage, shape);
    const int64_t depth = geometry.input_channels / stage.groups;
    shape = geometry.output_shape;
    if (stage.kind != Stage::Kind::kPool)
      total += 2.0 * static_cast<double>(shape.count()) * static_cast<double>(geometry.taps() * depth);
  }
  return total;
}

std::unique_ptr<const Step> make_step(const Target& /*target*/, const Chain& op, const Node& node) {
  auto step = std::make_unique<ChainStep>(op);
  const int addend = op.stages.back().input(Stage::kAddend);
  if (node.input(addend)) step->overwritten = addend;
  return step;
}

}  // namespace runnel::cpu
