#include "support/graph_grower.h"

#include <algorithm>
#include <cmath>

#include "ops/control.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/iota.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalize.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "ops/search.h"

namespace runnel::test {
namespace {

using enum UnaryKind;
using enum BinaryKind;

/// Roughly, since a data-dependent size counts as any free one.
int64_t largest(const Dim& size) {
  const Dim value = size.substitute([](int /*symbol*/) { return Dim(kLargestFreeSize); });
  return value.is_constant() ? value.value() : INT64_MAX;
}

bool is_positive(const Dim& size) { return provably_less(0, size); }
bool is_fixed_and_positive(const Dim& size) { return size.is_constant() && is_positive(size); }

/// Each step makes a value from `x`, or a null wire if it does not suit.
class Grower {
 public:
  Grower(Random& random, Wires values, Wire knob)
      : random_(random), graph_(knob.graph()), values_(std::move(values)), knob_(knob), dtype_(values_[0].dtype()) {}

  Wires grow(int steps) {
    using G = Grower;
    const std::vector<Wire (G::*)(Wire)> choices = {
        &G::activate, &G::activate, &G::combine,  &G::combine,  &G::combine,   &G::formula,     &G::choose,
        &G::reorder,  &G::reorder,  &G::regroup,  &G::regroup,  &G::cut,       &G::cut,         &G::repeat,
        &G::join,     &G::join,     &G::pad,      &G::pick_out, &G::summarize, &G::normalize,   &G::resize,
        &G::project,  &G::project,  &G::multiply, &G::attend,   &G::slide,     &G::slide,       &G::slide,
        &G::branch,   &G::loop,     &G::filter,   &G::scale,    &G::scale,     &G::add_own_size};
    for (int attempt = 0; steps > 0 && attempt < 100; ++attempt) {
      const Wire x = random_.chance(0.7) ? values_.back() : random_.pick(values_);
      const Wire y = (this->*random_.pick(choices))(x);
      if (!y || !is_small_enough(y)) continue;
      values_.push_back(y);
      --steps;
    }
    return values_;
  }

 private:
  int any_axis(Wire x) { return random_.index(x.rank()); }
  Wire weights(const Shape& shape, double bound = 1) { return graph_.constant(random_.tensor(shape, bound, dtype_)); }
  Wire knob_is_below(int64_t bound) { return binary(kLess, knob_, graph_.size(bound)); }

  /// One of the values that suit, else `otherwise`.
  Wire find(FunctionRef<bool(Wire)> suits, Wire otherwise) {
    Wires found;
    std::ranges::copy_if(values_, std::back_inserter(found), suits);
    return found.empty() ? otherwise : random_.pick(found);
  }

  /// A constant that broadcasts to `shape`.
  Wire weights_within(const Dims& shape) {
    Shape sizes;
    for (const Dim& size : std::span(shape).subspan(random_.index(shape.size() + 1))) {
      sizes.push_back(size.is_constant() && random_.chance(0.6) ? size.value() : 1);
    }
    return weights(sizes);
  }

  /// A value that broadcasts with `x`.
  Wire partner_of(Wire x) {
    const auto broadcasts = [&](Wire other) {
      for (int axis = -1; axis >= -std::min(x.rank(), other.rank()); --axis) {
        if (x.dim(axis) != other.dim(axis) && x.dim(axis) != 1 && other.dim(axis) != 1) return false;
      }
      return other != x;
    };
    return random_.chance(0.3) ? weights_within(x.shape()) : find(broadcasts, x);
  }

  // Elementwise.

  Wire activate(Wire x) {
    const UnaryKind kind = random_.pick({kClamp, kClamp, kClamp, kAbs, kNegate, kTanh, kSigmoid, kHardSwish, kSin});
    return unary(kind, x, random_.real(-1, 0.25), random_.real(0.25, 2));
  }

  Wire combine(Wire x) {
    Wires operands = {x, partner_of(x)};
    const BinaryKind kind = random_.pick({kAdd, kAdd, kAdd, kSubtract, kMultiply, kMin, kMax});
    if (kind == kMultiply) operands[1] = unary(kTanh, operands[1]);
    if (random_.chance(0.5)) std::swap(operands[0], operands[1]);
    return emit(Binary{kind}, operands);
  }

  Wire scale(Wire x) {
    const BinaryKind kind = random_.pick({kAdd, kSubtract, kMultiply, kDivide, kMin, kMax});
    if (kind != kDivide && random_.chance(0.6)) return binary(kind, x, weights_within(x.shape()));
    const double value = random_.pick({kind == kDivide ? 2.0 : 0.0, 1.0, -1.5});
    return binary(kind, x, with_rank(scalar_like(x, value), random_.pick({0, 0, 1, x.rank() + 1})));
  }

  /// As exporters write activations.
  Wire formula(Wire x) {
    switch (random_.integer(0, 4)) {
      case 0: return x * unary(kSigmoid, random_.chance(0.5) ? x : x * 1.702);
      case 1: return x * unary(kClamp, x + 3, 0, 6) / 6;
      case 2: return x * 0.5 * (unary(kErf, x / std::sqrt(2)) + 1);
      case 3: return binary(kPower, unary(kTanh, x), scalar_like(x, random_.pick({1, 2, 3})));
      default: return cast(cast(x, random_.pick({DType::kFloat32, DType::kFloat64})), dtype_);
    }
  }

  Wire choose(Wire x) {
    const Wire condition = x.rank() == 0 ? knob_is_below(2) : binary(kLess, iota(graph_, x.dim(-1)), knob_);
    return select(condition, x, random_.chance(0.5) ? -x : scalar_like(x, 0.5));
  }

  Wire add_own_size(Wire x) {
    return x.rank() == 0 ? Wire() : x + unary(kSin, cast(graph_.size(min(x.dim(any_axis(x)), 50)), dtype_));
  }

  // Movement.

  Wire reorder(Wire x) { return transpose(x, random_.permutation(x.rank())); }

  Wire regroup(Wire x) {
    Dims shape = x.shape();
    for (int64_t changes = random_.integer(1, 2); changes > 0; --changes) {
      const auto at = shape.begin() + random_.index(shape.size() + 1);
      const int64_t factor = random_.integer(2, 3);
      if (at == shape.end() || random_.chance(0.2)) {
        shape.insert(at, 1);
      } else if (floor_div(*at, factor) * factor == *at && random_.chance(0.6)) {
        *at = floor_div(*at, factor);
        shape.insert(at + random_.index(2), factor);
      } else if (at + 1 != shape.end()) {
        at[1] = at[0] * at[1];
        shape.erase(at);
      }
    }
    return std::ranges::any_of(shape, &Dim::is_unknown) ? Wire() : reshape(x, shape);
  }

  Wire cut(Wire x) {
    if (x.rank() == 0) return {};
    const int axis = any_axis(x);
    const Dim half = floor_div(x.dim(axis), 2);
    if (half.is_unknown()) return {};
    const int64_t step = random_.pick({1, 1, 1, 2, -1, -2});
    if (step < 0) return slice(x, axis, random_.pick<Dim>({-1, -1, half}), INT64_MIN, step);
    const Dim begin = random_.pick<Dim>({0, 0, 0, 1, -2, half});
    return slice(x, axis, begin, random_.pick<Dim>({INT64_MAX, INT64_MAX, -1, 3, half + 1, x.dim(axis)}), step);
  }

  Wire repeat(Wire x) {
    const Wire widened = unsqueeze(x, {random_.index(x.rank() + 1)});
    const Wire other = random_.pick(values_);
    Dims shape = widened.shape();
    *std::ranges::find(shape, Dim(1)) = other.rank() > 0 && random_.chance(0.4) ? other.dim(0) : random_.size(4);
    return broadcast_to(widened, shape);
  }

  Wire join(Wire x) {
    if (x.rank() == 0) return {};
    const int axis = random_.chance(0.4) ? x.rank() - 1 : any_axis(x);
    const auto lines_up = [&](Wire other) {
      if (other.rank() != x.rank()) return false;
      Dims shape = other.shape();
      shape[axis] = x.dim(axis);
      return shape == x.shape();
    };
    Wires parts = {x};
    for (int64_t left = random_.integer(1, 2); left > 0; --left) {
      const Wire part = find(lines_up, x);
      parts.insert(parts.begin() + random_.index(parts.size() + 1), random_.chance(0.4) ? activate(part) : part);
    }
    return concat(parts, axis);
  }

  Wire pad(Wire x) {
    using enum Pad::Mode;
    Dims amounts(int64_t{2} * x.rank());
    for (Dim& amount : amounts) amount = random_.pick({0, 0, 0, 1, 2});
    const bool can_repeat = std::ranges::all_of(x.shape(), is_positive);
    return emit(Pad{can_repeat ? random_.pick({kConstant, kEdge, kReflect}) : kConstant},
                {x, graph_.sizes(amounts), scalar_like(x, random_.pick({0.0, 0.5}))});
  }

  Wire pick_out(Wire x) {
    const int axis = x.rank() == 0 ? -1 : any_axis(x);
    if (axis < 0 || !is_positive(x.dim(axis))) return {};
    const double bound = x.dim(axis).is_constant() ? static_cast<double>(x.dim(axis).value()) : 1;
    const Shape shape = random_.pick({Shape{}, Shape{1}, Shape{3}, Shape{2, 2}});
    return gather(x, graph_.constant(random_.tensor(shape, bound, DType::kInt64)), axis);
  }

  /// To a size that depends on data.
  Wire filter(Wire x) {
    if (x.rank() == 0) return {};
    const int axis = any_axis(x);
    if (random_.chance(0.4)) return emit(Slice{axis, 1}, {x, knob_, graph_.size(INT64_MAX)});
    const Wire is_kept = binary(kLess, binary(kModulo, iota(graph_, x.dim(axis)), graph_.size(3)), knob_);
    return gather(x, squeeze(emit(NonZero{}, {is_kept}), {0}), axis);
  }

  Wire resize(Wire x) {
    if (x.rank() < 2) return {};
    const int first = random_.index(x.rank() - 1);
    const Resize op{.axes = {first, first + 1}, .mode = random_.pick({Resize::Mode::kNearest, Resize::Mode::kLinear})};
    const Dims sizes = {x.dim(first) * 2, ceil_div(x.dim(first + 1), 2)};
    return sizes[1].is_unknown() ? Wire() : emit(op, {x, graph_.sizes(sizes)});
  }

  // Along axes.

  Wire summarize(Wire x) {
    if (x.rank() == 0) return {};
    Axes axes = random_.permutation(x.rank());
    axes.resize(1 + random_.index(std::min(x.rank(), 2)));
    // Of no elements, a mean is NaN and an extreme is infinite.
    if (std::ranges::all_of(permuted(x.shape(), axes), is_positive)) {
      return reduce(random_.pick({ReduceKind::kMean, ReduceKind::kMin}), x, axes);
    }
    return unary(kClamp, reduce(random_.pick({ReduceKind::kSum, ReduceKind::kMax}), x, axes) * 0.25, -2, 2);
  }

  Wire normalize(Wire x) {
    if (x.rank() == 0) return {};
    if (random_.chance(0.4)) return softmax(x, any_axis(x));
    const Wire centred = random_.chance(0.6) ? x - reduce(ReduceKind::kMean, x, {-1}) : x;
    const Wire y = centred / unary(kSqrt, reduce(ReduceKind::kMean, centred * centred, {-1}) + 0.5);
    return y * weights_within({x.dim(-1)}) + weights_within({x.dim(-1)});
  }

  // Products.

  /// Stored in full, as 16-bit floats, or as codes with a scale for each row or each block of one.
  Wire matrix(int64_t rows, int64_t depth, double bound) {
    if (dtype_ != DType::kFloat32 || depth == 0 || random_.chance(0.7)) return weights({rows, depth}, bound);
    const auto stored = [&](const Shape& shape, double most, DType dtype) {
      return graph_.constant(random_.tensor(shape, most, dtype));
    };
    const DType dtype = random_.pick({DType::kFloat16, DType::kBfloat16, DType::kInt8, DType::kInt4});
    if (is_float(dtype)) return cast(stored({rows, depth}, bound, dtype), dtype_);

    const double most = dtype == DType::kInt8 ? 127 : 7;
    const int64_t block = random_.pick<int64_t>({depth, 16, 32});
    const int64_t blocks = ceil_div(Dim(depth), block).value();
    const Wire zero_points = stored({rows, blocks, 1}, random_.pick({0.0, most / 2}), dtype);
    const Wire decoded = emit(Dequantize{}, {stored({rows, blocks, block}, most, dtype),
                                             weights({rows, blocks, 1}, bound / most), zero_points});
    const Wire crop = graph_.sizes({0, 0, 0, depth - blocks * block});
    return emit(Pad{}, {reshape(decoded, {rows, blocks * block}), crop, scalar_like(decoded, 0)});
  }

  Wire linear(Wire x, int64_t columns) {
    const int64_t depth = x.dim(-1).value();
    const double bound = 1 / std::sqrt(depth + 1);
    const Wire y = matmul(
        x, random_.chance(0.5) ? weights({depth, columns}, bound) : transpose(matrix(columns, depth, bound), {1, 0}));
    return random_.chance(0.6) ? y + weights({columns}) : y;
  }

  Wire project(Wire x) {
    if (x.rank() == 0 || !x.dim(-1).is_constant()) return {};
    const int64_t columns = random_.chance(0.4) ? x.dim(-1).value() : random_.size(40);
    Dims shape = x.shape();
    const Dim rows = product(std::span(shape).first(x.rank() - 1));
    if (rows.is_unknown() || random_.chance(0.6)) return linear(x, columns);
    shape.back() = columns;
    return reshape(linear(reshape(x, {rows, x.dim(-1)}), columns), shape);
  }

  Wire multiply(Wire x) {
    if (x.rank() < 2 || largest(x.dim(-1)) > 100) return {};
    const auto suits = [&](Wire other) { return other.rank() == 2 && other.dim(0) == x.dim(-1); };
    const Wire other = random_.chance(0.5) ? find(suits, move_axis(x, -1, -2)) : move_axis(x, -1, -2);
    return unary(kTanh, matmul(x, other) * 0.125);
  }

  Wire attend(Wire x) {
    if (x.rank() != 3 || !x.dim(2).is_constant() || largest(x.dim(1)) > 60) return {};
    const int64_t heads = random_.size(3);
    const int64_t depth = random_.size(9);
    const bool has_head_axis = heads > 1 || random_.chance(0.5);
    const auto project_from = [&](Wire source) {
      const Wire y = linear(source, heads * depth);
      return has_head_axis ? transpose(reshape(y, {y.dim(0), y.dim(1), heads, depth}), {0, 2, 1, 3}) : y;
    };
    const Wire memory = random_.chance(0.6) ? x : slice(x, 1, 1, INT64_MAX);
    const Wire queries = project_from(x);
    Wire scores = matmul(queries, move_axis(project_from(memory), -1, -2)) * random_.pick({0.3, 1.0, -0.5});
    if (random_.chance(0.6)) scores = scores + partner_of(scores);
    const Wire weighted = softmax(scores, -1);
    const Wire values = project_from(memory);
    const bool has_grown = weighted.rank() != values.rank() || weighted.dim(-1) != values.dim(-2);
    return has_grown ? weighted : matmul(weighted, values);
  }

  Wire convolve(Wire x, Window window) {
    const int64_t channels = x.dim(-1).value();
    const int64_t groups = random_.pick<int64_t>({1, 1, channels, channels % 2 == 0 ? 2 : 1});
    Shape shape = {random_.chance(0.5) ? channels : groups * random_.size(groups == 1 ? 24 : 3)};
    for (const WindowAxis& along : window) shape.push_back(along.size);
    shape.push_back(channels / groups);
    if (window[0].padding == WindowAxis::Padding::kExplicit && random_.chance(0.3)) {
      Dims amounts(int64_t{2} * x.rank(), 0);
      amounts[1] = window[0].span() + random_.index(2);
      x = emit(Pad{}, {x, graph_.sizes(amounts), scalar_like(x, 0)});
      window[0].pad_before = window[0].pad_after = 0;
    }
    const int64_t depth = shape.count() / shape[0];
    const Wire y = emit(Conv{window, groups}, {x, weights(shape, 1 / std::sqrt(depth))});
    return random_.chance(0.5) ? y + weights({shape[0]}) : y;
  }

  Wire slide(Wire x) {
    if (x.rank() < 3) return {};
    const bool has_channels_first = random_.chance(0.6);
    if (has_channels_first) x = move_axis(x, 1, -1);
    Window window = fitting_window(random_, x.rank() - 2);
    if (is_fixed_and_positive(x.dim(-1)) && x.dim(-1).value() < 100 && random_.chance(0.8)) {
      x = convolve(x, window);
    } else {
      for (WindowAxis& along : window) {
        along = {.size = along.size, .stride = along.stride, .padding = WindowAxis::Padding::kSameUpper};
      }
      x = emit(Pool{random_.pick({PoolKind::kMax, PoolKind::kMean}), window}, {x});
    }
    return has_channels_first ? move_axis(x, -1, 1) : x;
  }

  // Subgraphs.

  /// Adds inputs for the knob and `captured`, and some steps on those and on `own`.
  Wires grow_subgraph(Graph& subgraph, Wires own, Wire captured) {
    const Wire knob = subgraph.add_input(knob_.type());
    own.insert(own.begin(), subgraph.add_input(captured.type()));
    return grow_graph(random_, own, knob, static_cast<int>(random_.integer(0, 3)));
  }

  static Wire last_that(const Wires& values, FunctionRef<bool(Wire)> suits) {
    return *std::find_if(values.rbegin(), values.rend(), suits);
  }

  Wire branch(Wire x) {
    const auto make_branch = [&] {
      const auto subgraph = std::make_shared<Graph>();
      const Wires values = grow_subgraph(*subgraph, {}, x);
      const auto has_same_rank = [&](Wire value) { return value.rank() == x.rank(); };
      subgraph->set_outputs({last_that(values, has_same_rank), values[0]});
      return subgraph;
    };
    const Wire condition = x.rank() > 0 && random_.chance(0.3) ? binary(kLess, graph_.size(x.dim(0)), graph_.size(3))
                                                               : knob_is_below(random_.integer(1, 3));
    const Wires results = graph_.add(If{make_branch(), make_branch()}, {condition, knob_, x});
    if (random_.chance(0.3)) values_.push_back(results[1]);
    return results[0];
  }

  Wire loop(Wire x) {
    const bool grows = x.rank() > 0 && random_.chance(0.25);
    const auto body = std::make_shared<Graph>();
    const Wire round = body->add_input(knob_.type());
    body->add_input(Type::tensor(DType::kBool, {}));
    Type carried = x.type().plain();
    if (grows) carried.shape[0] = Dim::unknown();
    const Wire state = body->add_input(carried);
    const Wire captured = random_.pick(values_);
    const Wires values = grow_subgraph(*body, grows ? Wires{} : Wires{state}, captured);

    const auto has_same_shape = [&](Wire value) { return value.shape() == state.shape(); };
    const Wire next = grows ? concat({state, -slice(state, 0, 0, 1)}, 0) : last_that(values, has_same_shape);
    body->set_outputs({binary(kLess, round, body->size(1)), next, values.back()});

    const Wire rounds = random_.pick({knob_, graph_.size(2), graph_.size(x.rank() > 0 ? min(x.dim(0), 3) : 1)});
    const Wire go_on = random_.chance(0.3) ? knob_is_below(3) : Wire();
    const Wires results = graph_.add(Loop{body, 1}, {rounds, go_on, x, knob_, captured});
    return results[random_.index(2)];
  }

  Random& random_;
  Graph& graph_;
  Wires values_;
  Wire knob_;
  DType dtype_;
};

}  // namespace

Window fitting_window(Random& random, int axes) {
  Window window;
  for (int axis = 0; axis < axes; ++axis) {
    WindowAxis& along = window.emplace_back(random.chance(0.4) ? WindowAxis{} : random.window_axis(3));
    if (along.padding == WindowAxis::Padding::kExplicit) along.pad_after = along.span() - 1 - along.pad_before;
  }
  return window;
}

bool is_small_enough(Wire x) { return x.rank() <= 5 && largest(product(x.shape())) <= 6000; }

Wires grow_graph(Random& random, Wires values, Wire knob, int steps) {
  return Grower(random, std::move(values), knob).grow(steps);
}

}  // namespace runnel::test
