#include "cuda/lower/product.h"

#include <array>

#include "base/range.h"

namespace runnel::cuda {
namespace {

constexpr int64_t kStepBytes = 128;
constexpr int64_t kThinRows = 4;

/// See `Tiling` in kernels/product.cuh.
struct Tiling {
  int64_t rows;
  int64_t columns;
  int64_t slices;
  int64_t stages;

  int64_t threads() const { return rows * (columns / 32) * slices; }
  int64_t shared_bytes() const {
    return std::max(stages * (rows + columns) * kStepBytes, slices * rows * (columns + 8) * 4);
  }
};

// Larger tiles gained nothing on the products that the libraries do not take.
constexpr auto kTilings = std::to_array<Tiling>({{32, 32, 4, 6}, {64, 64, 1, 3}, {128, 32, 1, 3}});
constexpr std::array kSplits = {1, 2, 3, 4, 6, 8};

/// In one arbitrary unit of time, fitted to the layers of common models on an H100.
struct Costs {
  double fetching_row;  ///< For one step, as is the next.
  double adding_to_sum;
  double starting_block;
  double finishing_sum;
  double waiting_in_step;  ///< The blocks of a multiprocessor wait side by side.
  double splitting;
};

constexpr Costs kFloat32Costs{0.6, 0.06, 60, 0.2, 200, 2000};
constexpr Costs kFloat16Costs{1, 0.02, 100, 0.07, 60, 2000};

struct Choice {
  Tiling tiling;
  int64_t splits;
};

int64_t step_count(const Product& product) {
  return ceil_div(product.depth() * static_cast<int64_t>(element_size(product.a.stored_as)), kStepBytes);
}

int64_t tile_count(const Product& product, const Tiling& tiling) {
  return product.batch() * ceil_div(product.rows, tiling.rows) * ceil_div(product.columns(), tiling.columns);
}

/// The time of the busiest multiprocessor.
double estimate(const Product& product, const Choice& choice, const Target& target) {
  const auto& [tiling, splits] = choice;
  const Costs& costs = product.is_half() ? kFloat16Costs : kFloat32Costs;
  const auto sums = static_cast<double>(tiling.rows * tiling.columns);
  const auto steps = static_cast<double>(ceil_div(step_count(product), splits));
  // A cluster lies within one group of multiprocessors, which leaves a few of them over.
  const int64_t usable = target.multiprocessors - (splits > 1 ? target.multiprocessors / 11 : 0);
  const auto blocks = static_cast<double>(ceil_div(tile_count(product, tiling) * splits, usable));
  const double step =
      static_cast<double>(tiling.rows + tiling.columns) * costs.fetching_row + sums * costs.adding_to_sum;
  const double waiting = steps * costs.waiting_in_step * (tiling.slices > 1 ? 1 : 2);
  return blocks * (costs.starting_block + steps * step + sums * costs.finishing_sum) + waiting +
         (splits > 1 ? costs.splitting : 0);
}

Choice choose(const Product& product, const Target& target) {
  const int64_t most_splits = target.has_clusters() ? step_count(product) : 1;
  Choice best{kTilings[0], 1};
  for (const Tiling& tiling : kTilings) {
    for (const int splits : kSplits) {
      const Choice choice{tiling, splits};
      if (splits <= most_splits && estimate(product, choice, target) < estimate(product, best, target)) best = choice;
    }
  }
  return best;
}

std::string write_problem(KernelWriter& k, const Product& product) {
  const auto row_stride = [](const Term& operand) { return operand.layout.strides[operand.shape().rank() - 2]; };
  const int64_t columns = product.columns();
  const std::array members = {k.integer(product.rows),
                              k.integer(columns),
                              k.integer(product.depth()),
                              k.divisor(product.a.dim(-1)),
                              k.integer(row_stride(product.a)),
                              k.integer(row_stride(product.b)),
                              k.integer(product.interleaves ? product.batch() * columns : columns),
                              k.integer(product.interleaves ? columns : product.rows * columns),
                              fmt::format("{}", product.has_weights())};
  return fmt::format("Problem{{{}}}", join(members));
}

/// Source for a function from a position in the batch to that matrix.
std::string write_matrices(KernelWriter& k, const Term& operand) {
  const int axes = operand.shape().rank() - 2;
  const Layout batch{operand.shape().slice(0, axes), operand.layout.strides.slice(0, axes)};
  const std::string first = k.pointer(operand);
  return fmt::format("[&](int i) {{ return {} + {}; }}", first, batch.shape.count() == 1 ? "0" : k.offset(batch, "i"));
}

void launch_tiled(Builder& builder, const Product& product, const Term& value, const Term& to) {
  const auto [tiling, splits] = choose(product, builder.target());
  const int width = output_width(value, to, std::min(4, width_dividing(product.columns())));
  const std::string function =
      fmt::format("product<{}, Tiling<{}, {}, {}, {}, {}>, {}>", product.a.stored_as, tiling.rows, tiling.columns,
                  tiling.slices, tiling.stages, splits > 1, width);
  KernelWriter k(builder);
  const std::string body =
      k.call("product", function,
             {write_problem(k, product), k.divisor(ceil_div(product.rows, tiling.rows)),
              k.divisor(ceil_div(product.columns(), tiling.columns)), product.sliding.write(k),
              write_matrices(k, product.a), write_matrices(k, product.b), k.output(value, to, width)});
  RunnelCudaGeometry shape =
      geometry({tile_count(product, tiling), splits}, {tiling.threads(), 1}, tiling.shared_bytes());
  shape.is_cluster = splits > 1 ? 1 : 0;
  const std::string name = fmt::format("{} product {}x{}x{}, tiles of {}x{}", product.a.stored_as, product.rows,
                                       product.columns(), product.depth(), tiling.rows, tiling.columns);
  k.launch(splits > 1 ? fmt::format("{} in {} parts", name, splits) : name, body, shape);
}

void launch_thin(Builder& builder, const Product& product, const Term& value, const Term& to) {
  constexpr int64_t kWarps = 4;
  KernelWriter k(builder);
  const std::string body =
      k.call("product", fmt::format("thin_product<{}, {}>", product.a.stored_as, product.rows == 1 ? 1 : kThinRows),
             {write_problem(k, product), k.pointer(product.a), k.pointer(product.b), k.output(value, to, 1)});
  k.launch(fmt::format("{} thin product", product.a.stored_as), body,
           geometry({ceil_div(product.columns(), kWarps), 1}, {kWarp, kWarps}));
}

}  // namespace

std::string Sliding::write(KernelWriter& k) const {
  std::vector<std::string> axes;
  for (int axis = 0; axis < std::ssize(window); ++axis) {
    const WindowAxis& along = window[axis];
    const std::array sizes = {k.integer(input[axis]), k.divisor(output[axis]), k.integer(along.pad_before),
                              k.integer(along.pad_after)};
    axes.push_back(fmt::format("{{{}, {}, {}, {}}}", join(sizes), along.size, along.stride, along.dilation));
  }
  return fmt::format("Window<{}>{{{{{}}}}}", window.size(), join(axes));
}

Producer producer_for(const Product& product) {
  const auto launch = [product](Builder& builder, const Term& value, const Term& to) {
    if (product.rows <= kThinRows && product.batch() == 1 && product.sliding.window.empty()) {
      launch_thin(builder, product, value, to);
    } else if (!try_library(builder, product, value, to)) {
      launch_tiled(builder, product, value, to);
    }
  };
  return {launch, product.has_weights()};
}

}  // namespace runnel::cuda
