// A stage of a chain, made ready for particular sizes.
#pragma once

#include <array>
#include <memory>
#include <mutex>

#include "base/lock.h"
#include "cpu/chain.h"
#include "cpu/tile_driver.h"
#include "graph/constant_cache.h"

namespace runnel::cpu {

/// A channels-last image whose rows are counted on through its planes and its batch. It may hold only some of them: a
/// ring of `ring_rows`, starting at `first_row`.
struct Image {
  AnyRows pixels{};
  int64_t width = 0;
  int64_t first_row = 0;
  int64_t ring_rows = INT64_MAX;

  bool is_ring() const { return ring_rows != INT64_MAX; }
  AnyRows row(int64_t index) const {
    return pixels.from((is_ring() ? (index - first_row) % ring_rows : index) * width);
  }
  AnyRows at(int64_t pixel) const { return is_ring() ? row(pixel / width).from(pixel % width) : pixels.from(pixel); }
};

/// Every stage seen as having three spatial axes: planes, rows and columns.
struct Geometry {
  enum Axis : uint8_t { kPlanes, kRows, kColumns };

  Geometry(const Stage& stage, const Shape& input_shape);

  int64_t batch = 1;
  std::array<int64_t, 3> input = {1, 1, 1};
  std::array<int64_t, 3> output = {1, 1, 1};
  std::array<WindowAxis, 3> window{};
  int64_t input_channels;
  int64_t channels;
  Shape output_shape;
  int64_t result_size;  ///< The bytes of an output element.

  int64_t output_rows() const { return batch * output[kPlanes] * output[kRows]; }
  int64_t output_pixels() const { return output_rows() * output[kColumns]; }
  int64_t taps() const { return window[kPlanes].size * window[kRows].size * window[kColumns].size; }
  int64_t window_rows() const { return window[kPlanes].size * window[kRows].size; }

  /// Calls `visit(window row, input row)` for each row of the window over an output row; -1 stands for padding.
  template <class Visitor>
  void for_each_window_row(int64_t output_row, const Visitor& visit) const {
    const bool is_first_plane = output_row < output[kRows];  // As most are, and need no division.
    const int64_t y = is_first_plane ? output_row : output_row % output[kRows];
    const int64_t z = is_first_plane ? 0 : output_row / output[kRows] % output[kPlanes];
    const int64_t item = is_first_plane ? 0 : output_row / output[kRows] / output[kPlanes];
    for (int64_t plane_tap = 0; plane_tap < window[kPlanes].size; ++plane_tap) {
      const int64_t plane = window[kPlanes].position(z, plane_tap);
      for (int64_t row_tap = 0; row_tap < window[kRows].size; ++row_tap) {
        const int64_t row = window[kRows].position(y, row_tap);
        const bool is_inside = plane >= 0 && plane < input[kPlanes] && row >= 0 && row < input[kRows];
        visit(plane_tap * window[kRows].size + row_tap,
              is_inside ? (item * input[kPlanes] + plane) * input[kRows] + row : -1);
      }
    }
  }

  /// Calls `visit(output row, its columns, pixels before them)` for each row that `pixels` touch.
  template <class Visitor>
  void for_each_row(Range pixels, const Visitor& visit) const {
    const int64_t width = output[kColumns];
    for (int64_t row = pixels.begin / width; row * width < pixels.end; ++row) {
      const int64_t first = std::max(pixels.begin, row * width);
      visit(row, Range{first - row * width, std::min(width, pixels.end - row * width)}, first - pixels.begin);
    }
  }

  /// The input rows that some output rows of a flat image read.
  Range rows_needed(Range rows) const;

  /// The input columns under some output columns: with the padding, and the part of those that the image has.
  std::pair<Range, Range> columns_under(Range columns) const;

  /// The output columns among `columns` for which the taps from `first` to `last` all lie inside the image.
  Range columns_inside(Range columns, int64_t first, int64_t last) const;
};

/// Scratch memory is counted in floats.
constexpr int64_t floats_for(int64_t count, int64_t element_size) {
  return ceil_div(count * element_size, sizeof(float));
}

/// Sets every byte of the elements.
void fill(AnyRows rows, Extent extent, uint8_t byte);

/// What one run gives a layer.
struct LayerData {
  Image input{};
  Image output{};
  const float* weights;
  TileSteps steps;  ///< For the whole output.

  /// The byte that the padding under an output row is made of.
  uint8_t padding(int64_t output_row) const {
    const ConstCodeRows zero_points = steps.sums.zero_points;
    return zero_points.data != nullptr ? *zero_points.row(output_row * output.width) : 0;
  }
};

class Layer {
 public:
  Layer(const Target& target, const Geometry& geometry) : target_(target), geometry_(geometry) {}
  virtual ~Layer() = default;

  const Geometry& geometry() const { return geometry_; }
  virtual std::string kernel() const = 0;
  /// The threads for that much work on an image, which the layer before has most often left spread over them.
  static int threads_for(double nanoseconds, const RunContext& run) { return run.threads_for(3 * nanoseconds); }

  /// About how long one thread takes.
  double nanoseconds() const { return nanoseconds_; }

  /// Computes the whole output, on as many threads as pay.
  virtual void run(const LayerData& data, RunContext& run) const = 0;

 protected:
  const Target& target_;
  Geometry geometry_;
  double nanoseconds_ = 0;
};

/// A layer that can also compute any part of its output alone, and so can run depth-first.
class StripLayer : public Layer {
 public:
  using Layer::Layer;

  virtual int64_t scratch_floats() const = 0;
  /// What each call of `compute` reads again.
  virtual int64_t weight_floats() const = 0;
  /// Computes some pixels on this thread. They do not wrap around a ring.
  virtual void compute(const LayerData& data, Range pixels, float* scratch) const = 0;

  void run(const LayerData& data, RunContext& run) const final;

 protected:
  /// By default, shares out whole rows where there are enough of them, since kernels are slower at the ends of a piece.
  virtual void run_on_threads(const LayerData& data, RunContext& run) const;
};

/// Another form of constant weights, made when it is first needed, unless it was saved, and then shared by all threads.
class DerivedWeights {
 public:
  const float* get(const void* base, std::string_view form, int64_t floats, FunctionRef<Tensor()> derive) const {
    const Lock lock(mutex_);
    if (!tensor_) tensor_ = cache_ ? cache_->derive(base, form, DType::kFloat32, {floats}, derive) : derive();
    return tensor_->data<float>();
  }

 private:
  std::shared_ptr<ConstantCache> cache_ = ConstantCache::current();
  mutable std::mutex mutex_;
  mutable std::optional<Tensor> tensor_;
};

using WinogradWeights = std::array<DerivedWeights, kWinogradWays.size()>;

std::unique_ptr<StripLayer> make_product_layer(const Target& target, const Stage& stage, const Geometry& geometry);
std::unique_ptr<StripLayer> make_window_layer(const Target& target, const Stage& stage, const Geometry& geometry);
std::unique_ptr<StripLayer> make_code_window_layer(const Target& target, const Stage& stage, const Geometry& geometry);

/// None unless Winograd's method applies and is faster than a plain product.
std::optional<WinogradFilters> fastest_winograd_filters(const Target& target, const Stage& stage,
                                                        const Geometry& geometry);

/// Null unless Winograd's method applies and would take less than `nanoseconds`, or the stage has only its weights.
std::unique_ptr<Layer> make_winograd_layer(const Target& target, const Stage& stage, const Geometry& geometry,
                                           const EvalContext& operands, const WinogradWeights& derived,
                                           double nanoseconds);

}  // namespace runnel::cpu
