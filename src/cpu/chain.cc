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
      auto plain = (is_product ? make_product_layer : make_window_layer)(*chain.target, stage, geometry);
      auto winograd =
          is_product ? make_winograd_layer(*chain.target, stage, geometry, operands, derived[i], plain->nanoseconds())
                     : nullptr;
      if (!winograd) strips.push_back(plain.get());
      layers_.push_back(winograd ? std::move(winograd) : std::move(plain));
      shape = geometry.output_shape;
    }
    if (strips.size() > 1 && strips.size() == layers_.size())
      depth_first_.emplace(*chain.target, strips, operands.run());
    if (depth_first_ && !depth_first_->pays()) depth_first_.reset();

    for (int i = 0; i < operands.size(); ++i)
      strides_.push_back(operands.has(i) ? rows_of(operands.input(i)).stride : 0);
    output_stride_ = rows_of(operands.output()).stride;
  }

  std::string kernel() const {
    const std::string names = join(layers_, ", ", [](const auto& layer) { return layer->kernel(); });
    return fmt::format("{} [{}{}]", chain_.describe(), names, depth_first_ ? "; depth-first" : "");
  }

  void run(const EvalContext& c) const {
    std::array<LayerData, Chain::kMostStages> storage;
    const std::span data = std::span(storage).first(layers_.size());
    for (size_t i = 0; i < data.size(); ++i) data[i] = bind(chain_.stages[i], c);
    data.front().input = {{c.input(0).data<float>(), strides_[0]}, layers_.front()->geometry().input[kColumns]};
    data.back().output = {{c.output().data<float>(), output_stride_}, layers_.back()->geometry().output[kColumns]};
    if (depth_first_) return depth_first_->run(data, c.run());

    place_inner_images(data, c.run());
    for (size_t i = 0; i < data.size(); ++i) layers_[i]->run(data[i], c.run());
  }

 private:
  LayerData bind(const Stage& stage, const EvalContext& c) const {
    const auto rows = [&](int input) {
      return c.has(input) ? ConstRows{c.input(input).data<float>(), strides_[input]} : ConstRows{};
    };
    LayerData data{{},
                   {},
                   rows(stage.input(Stage::kWeights)).data,
                   {rows(stage.input(Stage::kBias)).data, rows(stage.input(Stage::kAddend)), stage.bounds}};
    if (!stage.program.empty()) data.steps.program = &stage.program;
    for (int i = 1; i < stage.program.inputs; ++i) {
      const int input = stage.input(Stage::kFirstOperand) + i - 1;
      const Tensor& tensor = c.input(input);
      const bool is_one_row = tensor.rank() == 0 || tensor.size() == tensor.dim(-1);
      data.steps.operands[i] = {{tensor.data<float>(), is_one_row ? 0 : strides_[input]}, tensor.size() == 1};
    }
    return data;
  }

  void place_inner_images(std::span<LayerData> data, RunContext& run) const {
    const auto floats = [&](size_t i) { return round_up(layers_[i]->geometry().output_shape.count(), 16); };
    int64_t total = 0;
    for (size_t i = 0; i + 1 < data.size(); ++i) total += floats(i);
    float* next = total > 0 ? run.workspace<float>(total) : nullptr;
    for (size_t i = 0; i + 1 < data.size(); next += floats(i++)) {
      const Geometry& made = layers_[i]->geometry();
      data[i + 1].input = data[i].output = {{next, made.channels}, made.output[kColumns]};
    }
  }

  const Chain& chain_;
  std::vector<std::unique_ptr<const Layer>> layers_;
  std::optional<DepthFirst> depth_first_;
  std::vector<int64_t> strides_;  // Of each input's rows.
  int64_t output_stride_;
};

class ChainStep final : public Step {
 public:
  explicit ChainStep(const Chain& chain) : chain_(chain) {}

  Access reads(int input) const override {
    const auto is_weights = [&](const Stage& stage) { return input == stage.input(Stage::kWeights); };
    return std::ranges::any_of(chain_.stages, is_weights) ? Access::kDense : Access::kRows;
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
  if (stage.bounds != Bounds{}) text += ", clamp";
  return stage.program.empty() ? text : fmt::format("{}, {}", text, stage.program);
}

}  // namespace

bool Stage::is_pointwise() const {
  return std::ranges::all_of(window, [](const WindowAxis& axis) { return axis.is_pointwise(); });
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
  return Type::tensor(DType::kFloat32, shape);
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
