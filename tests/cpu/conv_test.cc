#include "ops/conv.h"

#include <gmock/gmock.h>

#include <cmath>

#include "base/error.h"
#include "cpu/agreement.h"
#include "cpu/kernels/kernels.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "support/runner.h"

namespace runnel::test {
namespace {

using testing::HasSubstr;
using enum UnaryKind;

/// With filters that keep the values' magnitude.
Wire convolve(Example& e, Wire x, const Window& window, int64_t filters, int64_t groups = 1) {
  Shape shape = {filters};
  for (const WindowAxis& axis : window) shape.push_back(axis.size);
  shape.push_back(x.dim(-1).value() / groups);
  const int64_t depth = shape.count() / filters;
  return emit(Conv{window, groups}, {x, e.weights(shape, std::sqrt(3.0 / static_cast<double>(depth)))});
}

Window random_window(Example& e, int axes) {
  Window window;
  for (int axis = 0; axis < axes; ++axis) window.push_back(e.random.window_axis(axes == 3 ? 3 : 5));
  return window;
}

/// An input that the window fits.
Wire image_for(Example& e, const Window& window, int64_t channels) {
  Shape shape = {e.random.pick({1, 1, 2, 3})};
  for (const WindowAxis& axis : window) {
    const int64_t least = std::max<int64_t>(1, axis.span() - axis.pad_before - axis.pad_after);
    shape.push_back(least - 1 + e.random.size(std::array{150, 24, 6}[window.size() - 1]));
  }
  shape.push_back(channels);
  return e.input(shape);
}

/// Some of what the device does to a finished tile, in any order.
Wire with_random_steps(Example& e, Wire y) {
  const Shape shape = shape_of(y.shape());
  for (int64_t steps = e.random.integer(0, 4); steps > 0; --steps) {
    switch (e.random.integer(0, 7)) {
      case 0: y = y + e.weights({shape.back()}); break;
      case 1: y = y * e.weights({shape.back()}); break;
      case 2: y = y + e.input(shape); break;
      case 3: y = unary(kTanh, e.input(shape)) + y; break;  // An addend whose memory the result may take.
      case 4: y = unary(kClamp, y, -0.5, e.random.pick({0.75, HUGE_VAL})); break;
      case 5: y = unary(e.random.pick({kSwish, kHardSwish, kGelu, kSigmoid}), y, 0.4, 0.5); break;
      case 6: y = binary(BinaryKind::kLeaky, y, e.weights({shape.back()})); break;
      default: y = e.input(e.random.pick({Shape{}, Shape{shape.back()}, shape})) - y;
    }
  }
  return y;
}

/// Cancellation in a tiny result is no fault.
constexpr Tolerance kNearOne{.relative = 1e-5, .absolute = 2e-7};

TEST(CpuConv, SlidesOverPaddingAlone) {
  const auto build = [](Example& e) {
    Window window = random_window(e, e.random.pick({1, 2, 2, 3}));
    Shape shape = {e.random.size(2)};
    for (const WindowAxis& axis : window) shape.push_back(axis.span() + e.random.size(8));
    const int64_t channels = e.random.pick({1, 4, 40});
    shape.push_back(channels);
    const int empty = e.random.index(window.size());
    shape[empty + 1] = 0;
    window[empty] = {.size = 3, .pad_before = e.random.integer(1, 2), .pad_after = e.random.integer(2, 9)};
    Wire x = e.input(shape);
    if (e.random.chance(0.5)) x = unary(kClamp, convolve(e, x, Window(window.size()), channels), 0, 6);
    if (e.random.chance(0.2)) return emit(Pool{PoolKind::kMax, window}, {x});
    return with_random_steps(e, convolve(e, x, window, channels, e.random.pick<int64_t>({1, channels})));
  };
  expect_agreement_on_seeds(40, build, kNearOne);
}

TEST(CpuConv, TakesLongAndDilatedWindowsThroughWinogradLines) {
  const auto build = [](Example& e) {
    Window window = random_window(e, e.random.pick({1, 1, 2}));
    window.back() = {.size = e.random.pick({3, 5, 6, 9, 11}),
                     .dilation = e.random.pick({1, 1, 2, 5}),
                     .pad_before = e.random.integer(0, 6)};
    Shape shape = {e.random.size(2), window.back().span() + 60 + e.random.size(100), 40 + e.random.size(60)};
    if (window.size() == 2) shape = {1, window[0].span() + 1, shape[1], shape[2]};
    return with_random_steps(e, convolve(e, e.input(shape), window, 40 + e.random.size(60)));
  };
  EXPECT_THAT(expect_agreement_on_seeds(12, build), HasSubstr("winograd 1x4"));
}

TEST(CpuConv, SumsAlongTheDepthForVeryFewFilters) {
  const auto build = [](Example& e) {
    const Window window = random_window(e, e.random.pick({1, 2}));
    return with_random_steps(e, convolve(e, image_for(e, window, 30 + e.random.size(200)), window, e.random.size(3)));
  };
  const std::string kernels = expect_agreement_on_seeds(20, build, kNearOne);
  EXPECT_EQ(kernels.find("[dot runs]") != std::string::npos, has_vectors());
}

TEST(CpuConv, SlidesAnyWindow) {
  const auto build = [](Example& e) {
    const Window window = random_window(e, e.random.pick({1, 2, 2, 3}));
    const int64_t groups = e.random.pick({1, 1, 2, 3});
    const Wire x = image_for(e, window, groups * e.random.size(35));
    return with_random_steps(e, convolve(e, x, window, groups * e.random.size(70), groups));
  };
  expect_agreement_on_seeds(120, build, kNearOne);
}

TEST(CpuConv, TakesFewChannels) {
  const auto build = [](Example& e) {
    const Window window = square_window(e.random.pick({3, 3, 5, 7}), e.random.pick({1, 2}));
    const Wire planes = e.input({e.random.size(2), e.random.size(4), e.random.integer(1, 40), e.random.integer(1, 40)});
    return with_random_steps(e, convolve(e, move_axis(planes, 1, -1), window, e.random.integer(1, 70)));
  };
  expect_agreement_on_seeds(30, build, kNearOne);
}

TEST(CpuConv, ReadsPlanesThroughAnyStridedWindow) {
  const auto build = [](Example& e) {
    Window window = random_window(e, 2);
    for (WindowAxis& axis : window) axis.stride = e.random.integer(2, 4);
    const int64_t width = window[1].span() + e.random.pick({0, 9, 70, 700});
    const int64_t unread = e.random.pick({0, 0, 5});
    const Wire wider =
        e.input({e.random.size(3), e.random.size(4), window[0].span() + e.random.size(20), width + unread});
    const Wire y = convolve(e, move_axis(slice(wider, 3, 0, width), 1, -1), window, e.random.size(40));
    return with_random_steps(e, e.random.chance(0.5) ? y : convolve(e, y, Window(2), e.random.size(40)));
  };
  EXPECT_THAT(expect_agreement_on_seeds(40, build, kNearOne), HasSubstr("of planes"));
}

TEST(CpuConv, SlidesThreeByThreeAlongSeveralRows) {
  const auto build = [](Example& e) {
    const int64_t stride = e.random.size(2);
    const auto axis = [&] {
      return WindowAxis{
          .size = 3, .stride = stride, .pad_before = e.random.integer(0, 1), .pad_after = e.random.integer(0, 1)};
    };
    const int64_t channels = e.random.size(50);
    const Wire x = e.input({e.random.size(2), 2 + e.random.size(14), 2 + e.random.size(140), channels});
    return unary(UnaryKind::kTanh, convolve(e, x, {axis(), axis()}, channels, channels) + e.weights({channels}));
  };
  EXPECT_THAT(expect_agreement_on_seeds(40, build, kNearOne), HasSubstr("depthwise"));
}

TEST(CpuConv, FoldsFewColumnsWhereVectorsAreLong) {
  const auto build = [](Example& e) {
    const Wire x = e.input({1, e.random.size(12), e.random.size(30), 2 * e.random.size(20)});
    return convolve(e, x, square_window(e.random.pick({1, 1, 3})), e.random.size(56));
  };
  const bool has_long_vectors = cpu::kernels_for(cpu::supported_isas().back()).lanes == 16;
  EXPECT_EQ(expect_agreement_on_seeds(40, build).find("folded") != std::string::npos, has_long_vectors);
}

TEST(CpuConv, IsDepthwiseWithAnyMultiplier) {
  const auto build = [](Example& e) {
    const Window window = e.random.chance(0.4) ? square_window(e.random.pick({3, 5, 7}), e.random.pick({1, 2}))
                                               : random_window(e, e.random.pick({1, 2, 2, 3}));
    const int64_t channels = e.random.integer(2, 70);
    const Wire x = image_for(e, window, channels);
    return with_random_steps(e, convolve(e, x, window, channels * e.random.pick({1, 1, 2, 3}), channels));
  };
  EXPECT_THAT(expect_agreement_on_seeds(80, build, kNearOne), HasSubstr("depthwise"));
}

TEST(CpuConv, UsesWinogradAtAnySizeAndPadding) {
  const auto build = [](Example& e) {
    Window window = square_window(3);
    for (WindowAxis& axis : window) {
      axis.pad_before = e.random.pick({0, 1, 1, 2});
      axis.pad_after = e.random.pick({0, 1, 1, 3});
    }
    const Wire x = e.input({e.random.size(2), 2 + e.random.size(30), 2 + e.random.size(30), e.random.integer(15, 70)});
    return with_random_steps(e, convolve(e, x, window, e.random.integer(15, 100)));
  };
  const std::string kernels = expect_agreement_on_seeds(40, build, {.relative = 3e-5});
  EXPECT_THAT(kernels, HasSubstr("winograd 2x2"));
  EXPECT_THAT(kernels, HasSubstr("winograd 4x4"));
}

TEST(CpuConv, DerivesOtherWinogradFiltersForALargerBatch) {
  const struct {
    Shape image;
    int64_t filters;
  } cases[] = {{{12, 4, 4, 129}, 131}, {{12, 7, 7, 256}, 192}, {{24, 2, 2, 64}, 70}};
  int changes_of_tile = 0;  // Which cases have one depends on the processor.
  for (const auto& c : cases) {
    const auto kernels_for = [&](int64_t batch) {
      Example e;
      Shape shape = c.image;
      shape[0] = batch;
      Dims declared = dims_of(shape);
      declared[0] = Dim::unknown();
      e.inputs.emplace_back(e.random.tensor(shape));
      const Wire x = e.graph->add_input(Type::tensor(DType::kFloat32, declared));
      return expect_agreement(e, {convolve(e, x, square_window(3), c.filters)}, {.relative = 3e-5});
    };
    changes_of_tile += kernels_for(1) != kernels_for(c.image[0]) ? 1 : 0;
  }
  EXPECT_EQ(changes_of_tile > 0, has_vectors());  // Without vectors, no tile waits for its weights.
}

TEST(CpuConv, RefusesAWindowOfBillionsOfTaps) {
  Example e;
  const Window window = {{.size = 2}, {.size = INT32_MAX, .padding = WindowAxis::Padding::kSameLower}};
  e.graph->set_outputs({emit(Pool{PoolKind::kMax, window}, {e.input({1, 7, 6, 2}, 9, DType::kInt8)})});
  EXPECT_THAT([&] { Runner(e.graph).run(e.inputs); }, testing::ThrowsMessage<Error>(HasSubstr("taps")));
}

TEST(CpuConv, SumsDeepPatchesInBlocks) {
  const struct {
    Shape image;
    Window window;
    int64_t filters;
  } cases[] = {
      {{1, 5, 7, 769}, square_window(1), 70},    {{2, 6, 5, 2051}, square_window(1, 2), 33},
      {{1, 9, 9, 200}, square_window(3, 2), 65}, {{1, 8, 7, 790}, square_window(3), 40},
      {{1, 7, 7, 256}, square_window(3), 256},   {{1, 12, 11, 37}, square_window(7), 19},
  };
  for (const auto& c : cases) {
    Example e;
    const Wire y = convolve(e, e.input(c.image), c.window, c.filters) + e.weights({c.filters});
    expect_agreement(e, {unary(kClamp, y + e.input(shape_of(y.shape())), 0, 6)}, {.relative = 3e-5});
  }
}

TEST(CpuConv, TakesLargeImagesThroughChainsDepthFirst) {
  const struct {
    Shape image;
    int64_t expanded;
    Window window;
    bool has_residual;
  } cases[] = {
      {{1, 72, 70, 8}, 67, square_window(3), true},   {{1, 81, 75, 5}, 64, square_window(3, 2), false},
      {{3, 41, 43, 7}, 70, square_window(5), true},   {{2, 90, 31, 4}, 72, {{3, 1, 2, 0, 3}, {2, 3, 1, 1, 0}}, false},
      {{1, 120, 50, 4}, 48, {{2, 3}, {1, 2}}, false},
  };
  for (const auto& c : cases) {
    Example e;
    const Wire x = e.input(c.image);
    Wire y = unary(kClamp, convolve(e, x, square_window(1), c.expanded) + e.weights({c.expanded}), 0, 6);
    y = unary(kSwish, convolve(e, y, c.window, c.expanded, c.expanded) + e.weights({c.expanded}), 1);
    y = convolve(e, y, square_window(1), c.image.back()) + e.weights({c.image.back()});
    EXPECT_THAT(expect_agreement(e, {c.has_residual ? y + x : y}), HasSubstr("depth-first")) << to_string(c.image);
  }
}

TEST(CpuConv, PoolsAStemDepthFirst) {
  for (const PoolKind kind : {PoolKind::kMax, PoolKind::kMean}) {
    Example e;
    const Wire y = convolve(e, e.input({1, 151, 140, 3}), square_window(5, 2), 64);
    EXPECT_THAT(expect_agreement(e, {emit(Pool{kind, square_window(3, 2)}, {unary(kClamp, y, 0, HUGE_VAL)})}),
                HasSubstr("depth-first"));
  }
}

TEST(CpuConv, TakesAStemThroughFourLayersDepthFirst) {
  const struct {
    Shape image;
    Window depthwise;
    Window pool;
  } cases[] = {
      {{1, 201, 190, 3}, square_window(3), {{2, 2}, {2, 2}}},
      {{2, 150, 131, 3}, square_window(5), {{2, 3}, {3, 2}}},
      {{1, 333, 170, 1}, square_window(3, 2), {{2, 2, 1, 1, 0}, {2, 2}}},
  };
  for (const auto& c : cases) {
    Example e;
    Wire y = unary(kClamp, convolve(e, e.input(c.image), square_window(3, 2), 20), 0, HUGE_VAL);
    y = convolve(e, convolve(e, y, square_window(1), 27), c.depthwise, 27, 27) + e.weights({27});
    EXPECT_THAT(expect_agreement(e, {emit(Pool{PoolKind::kMax, c.pool}, {y})}),
                HasSubstr("depthwise, pool; depth-first"))
        << to_string(c.image);
  }
}

TEST(CpuConv, ChainsSmallLayers) {
  const auto build = [](Example& e) {
    Wire y = e.input({e.random.size(2), e.random.size(20), e.random.size(20), e.random.size(30)});
    for (int layer = 0; layer < 4; ++layer) {
      const int64_t groups = layer % 2 == 1 ? y.dim(-1).value() : 1;
      const Window window = square_window(e.random.pick({1, groups > 1 ? 5 : 1, 3}), e.random.pick({1, 1, 2}));
      y = with_random_steps(e, convolve(e, y, window, groups > 1 ? groups : e.random.size(50), groups));
    }
    return y;
  };
  expect_agreement_on_seeds(40, build, kNearOne);
}

TEST(CpuConv, ReadsSlicesAndWritesIntoConcatenations) {
  const auto build = [](Example& e) {
    const Wire x = e.input({e.random.size(2), e.random.size(20), e.random.size(20), 80});
    Wires parts;
    for (const int64_t size : {1, 3, 3}) {
      const int64_t first = e.random.integer(0, 30);
      const Wire part = slice(x, -1, first, first + e.random.integer(1, 50));
      const int64_t groups = parts.size() == 2 ? part.dim(-1).value() : 1;
      const int64_t filters = groups > 1 ? groups : e.random.integer(1, 50);
      parts.push_back(with_random_steps(e, convolve(e, part, square_window(size), filters, groups)));
    }
    return concat(parts, -1);
  };
  expect_agreement_on_seeds(20, build, kNearOne);
}

TEST(CpuConv, TakesComputedFilters) {
  Example e;
  expect_agreement(e, {emit(Conv{square_window(3), 2}, {e.input({2, 9, 8, 10}), e.input({14, 3, 3, 5})})});
}

TEST(CpuPool, SlidesAnyWindow) {
  using enum PoolKind;
  const auto build = [](Example& e) {
    Window window = random_window(e, e.random.pick({1, 2, 2, 3}));
    for (WindowAxis& axis : window) {
      if (axis.padding == WindowAxis::Padding::kExplicit && e.random.chance(0.4)) {
        axis.padding = WindowAxis::Padding::kRoundUp;
      }
    }
    const Wire x = image_for(e, window, e.random.size(70));
    return emit(Pool{e.random.pick({kMax, kMean, kMeanWithPadding, kSum}), window}, {x});
  };
  EXPECT_THAT(expect_agreement_on_seeds(120, build, kNearOne), HasSubstr("pool"));
}

TEST(CpuOverlapAdd, BecomesAConvolutionWherePatchesAreWholeStrides) {
  const auto build = [](Example& e) {
    Window window(e.random.pick({1, 2, 2, 3}));
    Shape image = {e.random.size(2)};
    Dims sizes;
    for (WindowAxis& axis : window) {
      axis.stride = e.random.size(3);
      axis.size = axis.stride * e.random.size(3);
      axis.pad_before = e.random.integer(0, axis.size / 2);
      image.push_back(1 + e.random.size(window.size() == 3 ? 3 : 12));
      sizes.emplace_back((image.back() - 1) * axis.stride + axis.size - axis.pad_before -
                         e.random.integer(0, axis.size / 2));
    }
    image.push_back(e.random.size(30));
    const Wire patches =
        convolve(e, e.input(image), Window(window.size()), window_shape(window).count() * e.random.size(12));
    return emit(OverlapAdd{window}, {patches, e.graph->sizes(sizes)});
  };
  EXPECT_THAT(expect_agreement_on_seeds(30, build), testing::Not(HasSubstr("verlap")));
}

TEST(CpuOverlapAdd, LeavesNormsAndActivationsToTheConvolution) {
  const auto build = [](Example& e) {
    const int64_t stride = e.random.integer(2, 3);
    const WindowAxis axis{.size = stride * e.random.size(2), .stride = stride};
    const int64_t channels = e.random.size(20);
    const Wire patches = convolve(e, e.input({2, 6, 6, 8}), Window(2), axis.size * axis.size * channels);
    const Dim size = 5 * stride + axis.size - e.random.integer(0, 1);
    const Wire y = emit(OverlapAdd{{axis, axis}}, {patches, e.graph->sizes({size, size})});
    return unary(UnaryKind::kTanh, (y + e.weights({channels})) * e.weights({channels}) + e.weights({channels}));
  };
  const std::string kernels = expect_agreement_on_seeds(20, build);
  EXPECT_THAT(kernels, HasSubstr("tanh ["));
  EXPECT_THAT(kernels, testing::Not(HasSubstr("multiply")));
}

TEST(CpuOverlapAdd, SumsPatchesOfAnyWindow) {
  const auto build = [](Example& e) {
    const bool tiles = e.random.chance(0.25);
    Window window(e.random.pick({1, 2, 2, 3}));
    Shape patches = {e.random.size(3)};
    Dims sizes;
    for (WindowAxis& axis : window) {
      axis.size = axis.stride = e.random.integer(1, 4);
      if (!tiles) axis = {axis.size, e.random.size(3), e.random.size(2), e.random.integer(-1, 2)};
      patches.push_back(e.random.size(window.size() == 3 ? 4 : 20));
      const int64_t covered = (patches.back() - 1) * axis.stride + axis.span();
      sizes.emplace_back(std::max<int64_t>(1, covered + (tiles ? 0 : e.random.integer(-3, 2))));
    }
    patches.push_back(window_shape(window).count() * e.random.size(40));
    return emit(OverlapAdd{window}, {e.input(patches), e.graph->sizes(sizes)});
  };
  EXPECT_THAT(expect_agreement_on_seeds(60, build), HasSubstr("overlap-add"));
}

}  // namespace
}  // namespace runnel::test
