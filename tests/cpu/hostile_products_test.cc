// Values that a faster way to multiply may handle worse than a plain sum of products does.
#include <cmath>

#include "cpu/agreement.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"

namespace runnel::test {
namespace {

using Parts = Tolerance::Parts;
using Factor = double (*)(int64_t index);

double one(int64_t /*index*/) { return 1; }
double tiny(int64_t /*index*/) { return 1e-15; }
double huge(int64_t /*index*/) { return 1e15; }
double least(int64_t /*index*/) { return 1e-30; }
double most(int64_t /*index*/) { return 1e30; }
double mixed(int64_t index) { return std::pow(10, index * 7 % 13 - 6); }
double unmixed(int64_t index) { return 1 / mixed(index); }
double outliers(int64_t index) { return index % 23 == 5 ? 1e4 : 1; }
double inliers(int64_t index) { return 1 / outliers(index); }
double some_zero(int64_t index) { return index % 3 == 1 ? 0 : 1; }
double only_outliers(int64_t index) { return outliers(index) == 1 ? 0 : 1; }
double all_but_outliers(int64_t index) { return 1 - only_outliers(index); }

/// Factors for the rows and the depth of the activations, and for the depth and the columns of the weights. A row is
/// one item of the batch.
struct Scaling {
  const char* name;
  Factor rows = one;
  Factor depth = one;
  Factor weight_depth = one;
  Factor columns = one;
};

const Scaling kScalings[] = {
    {.name = "both tiny", .rows = tiny, .columns = tiny},
    {.name = "both huge", .rows = huge, .columns = huge},
    {.name = "tiny by huge", .rows = least, .columns = most},
    {.name = "huge by tiny", .rows = most, .columns = least},
    {.name = "mixed rows", .rows = mixed},
    {.name = "mixed columns", .columns = mixed},
    {.name = "mixed depth", .depth = mixed},
    {.name = "mixed depth in the weights", .weight_depth = mixed},
    {.name = "mixed depth that the weights undo", .depth = mixed, .weight_depth = unmixed},
    {.name = "outlier channels", .depth = outliers},
    {.name = "outlier channels that the weights undo", .depth = outliers, .weight_depth = inliers},
    {.name = "outlier channels that the weights ignore", .depth = outliers, .weight_depth = all_but_outliers},
    {.name = "outlier weights on dead channels", .depth = all_but_outliers, .weight_depth = outliers},
    {.name = "zero rows", .rows = some_zero},
    {.name = "zero columns", .columns = some_zero},
    {.name = "few live channels", .depth = only_outliers},
};

/// Random elements, times one factor by their position on the first axis and another by that on the last.
Tensor scaled_tensor(Example& e, const Shape& shape, Factor first, Factor last) {
  Tensor tensor = e.random.tensor(shape);
  std::vector<double> by_column(shape.back());
  for (int64_t column = 0; column < shape.back(); ++column) by_column[column] = last(column);
  float* value = tensor.data<float>();
  for (int64_t item = 0; item < shape[0]; ++item) {
    const double factor = first(item);
    for (int64_t i = 0; i < tensor.size() / shape[0]; ++i) {
      *value++ *= static_cast<float>(factor * by_column[i % shape.back()]);
    }
  }
  return tensor;
}

struct Product {
  const char* name;
  Shape activations;
  Shape weights;  ///< [columns, window..., depth]
  bool has_constant_weights = true;

  Wire build(Example& e, const Tensor& x, const Tensor& w) const {
    const Wire filters = has_constant_weights ? e.graph->constant(w) : e.feed(w);
    if (w.rank() == 2) return matmul(e.feed(x), transpose(filters, {1, 0}));
    return emit(Conv{square_window(w.dim(1))}, {e.feed(x), filters});
  }
};

const Product kProducts[] = {
    {"matrix product", {67, 259}, {131, 259}},
    {"deep product", {26, 1030}, {70, 1030}},
    {"computed product", {50, 130}, {70, 130}, false},
    {"pointwise convolution", {3, 7, 7, 128}, {96, 1, 1, 128}},
    {"3x3 convolution", {3, 12, 12, 48}, {64, 3, 3, 48}},
};

TEST(CpuProducts, KeepFullPrecisionAtAnyScale) {
  for (const Product& product : kProducts) {
    for (const Scaling& scaling : kScalings) {
      SCOPED_TRACE(fmt::format("{}, {}", product.name, scaling.name));
      Example e;
      const Tensor x = scaled_tensor(e, product.activations, scaling.rows, scaling.depth);
      const Tensor w = scaled_tensor(e, product.weights, scaling.columns, scaling.weight_depth);
      const Parts parts = scaling.columns == mixed || scaling.columns == some_zero ? Parts::kColumns : Parts::kRows;
      expect_agreement(e, {product.build(e, x, w)}, {.relative = kFullPrecision.relative, .parts = parts});
    }
  }
}

TEST(CpuProducts, KeepInfinityAndNanInTheirOwnRow) {
  for (const Product& product : kProducts) {
    for (const float poison : {HUGE_VALF, -HUGE_VALF, NAN}) {
      SCOPED_TRACE(fmt::format("{}, {}", product.name, poison));
      Example e;
      const Tensor x = e.random.tensor(product.activations);
      const int64_t row_size = x.size() / x.dim(0);
      for (const int64_t i : {row_size, 2 * row_size - 1}) x.data<float>()[i] = poison;
      const Wire y = product.build(e, x, e.random.tensor(product.weights));
      expect_agreement(e, {slice(y, 0, 0, 1), slice(y, 0, 2, y.dim(0))}, kFullPrecision);
    }
  }
}

TEST(CpuProducts, GiveAnInfiniteRowItsSigns) {
  Example e;
  const Tensor x = e.random.tensor({40, 200});
  x.data<float>()[3 * 200 + 7] = HUGE_VALF;
  x.data<float>()[9 * 200 + 199] = NAN;
  expect_agreement(e, {matmul(e.feed(x), e.weights({200, 90}))});
}

TEST(CpuProducts, KeepAnInfiniteWeightInItsOwnColumn) {
  Example e;
  const Tensor w = e.random.tensor({200, 90});
  w.data<float>()[5 * 90 + 17] = -HUGE_VALF;
  const Wire x = e.input({40, 200});
  expect_agreement(e, {matmul(x, e.graph->constant(w)), matmul(x, e.feed(w))});
}

}  // namespace
}  // namespace runnel::test
