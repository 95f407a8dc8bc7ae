#include "tflite/sparse.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "tflite/stored_model.h"

namespace runnel::tflite {
namespace {

/// One axis of the walk, which is an axis of the tensor or of its blocks.
struct Level {
  int64_t size = 0;
  int64_t stride = 0;  ///< In the dense tensor.
  bool is_compressed = false;
  /// Of a compressed level: parent `p` has the positions `indices[segments[p]]` up to `indices[segments[p + 1]]`.
  std::vector<int64_t> segments{};
  std::vector<int64_t> indices{};
};

std::vector<int64_t> read_indices(schema::Indices type, const void* table) {
  require(table != nullptr, "a compressed axis lacks its indices");
  switch (type) {
    case schema::Indices::Int32Indices:
      return list_of<int64_t>(static_cast<const schema::Int32Indices*>(table)->values());
    case schema::Indices::Uint16Indices:
      return list_of<int64_t>(static_cast<const schema::Uint16Indices*>(table)->values());
    case schema::Indices::Uint8Indices:
      return list_of<int64_t>(static_cast<const schema::Uint8Indices*>(table)->values());
    default: fail(ErrorCode::kUnsupported, "the type of its sparse indices is unknown");
  }
}

std::vector<Level> read_levels(const schema::Sparsity& sparsity, const Shape& shape) {
  const auto order = list_of<int>(sparsity.traversal_order());
  const auto block_map = list_of<int>(sparsity.block_map());
  const auto stored = list_of<const schema::SparseLevel*>(sparsity.levels());
  std::vector<int> all(shape.size() + block_map.size());
  std::iota(all.begin(), all.end(), 0);
  require(block_map.size() <= shape.size() && stored.size() == all.size() && std::ranges::is_permutation(order, all),
          "its sparse layout does not suit the shape {}", shape);

  std::vector<Level> axes(all.size());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    axes[axis] = {shape[axis], shape.slice(axis + 1, shape.rank()).count()};
  }
  for (size_t level = 0; level < order.size(); ++level) {
    if (order[level] < shape.rank()) continue;
    const int divided = block_map[order[level] - shape.rank()];
    const int64_t block = stored[level]->dense_size();
    require(divided >= 0 && divided < shape.rank() && block >= 1 && axes[divided].size % block == 0,
            "its sparse blocks do not suit the shape {}", shape);
    axes[order[level]] = {block, axes[divided].stride};
    axes[divided] = {axes[divided].size / block, axes[divided].stride * block};
  }

  std::vector<Level> levels;
  for (size_t i = 0; i < order.size(); ++i) {
    Level& level = levels.emplace_back(axes[order[i]]);
    level.is_compressed = stored[i]->is_compressed();
    if (!level.is_compressed) continue;
    level.segments = read_indices(stored[i]->segments_type(), stored[i]->segments());
    level.indices = read_indices(stored[i]->indices_type(), stored[i]->indices());
    const auto is_position = [&](int64_t index) { return index >= 0 && index < level.size; };
    require(!level.segments.empty() && level.segments[0] == 0 && std::ranges::is_sorted(level.segments) &&
                level.segments.back() <= std::ssize(level.indices) && std::ranges::all_of(level.indices, is_position),
            "its sparse indices are out of range");
  }
  return levels;
}

/// `node` counts the walk's nodes at this depth, so at the last it counts the values.
void place(std::span<const Level> levels, int64_t node, int64_t offset, const Tensor& values, const Tensor& dense) {
  if (levels.empty()) {
    require(node < values.size(), "its sparse layout needs more than the {} values stored", values.size());
    const size_t width = element_size(dense.dtype());
    std::copy_n(values.data() + node * width, width, dense.data() + offset * width);
    return;
  }
  const Level& level = levels[0];
  require(!level.is_compressed || node + 1 < std::ssize(level.segments), "it has too few sparse segments");
  const int64_t first = level.is_compressed ? level.segments[node] : node * level.size;
  const int64_t end = level.is_compressed ? level.segments[node + 1] : first + level.size;
  for (int64_t child = first; child < end; ++child) {
    const int64_t position = level.is_compressed ? level.indices[child] : child - first;
    place(levels.subspan(1), child, offset + position * level.stride, values, dense);
  }
}

}  // namespace

Tensor densify(const Tensor& values, const schema::Sparsity& sparsity, const Shape& shape) {
  const std::vector<Level> levels = read_levels(sparsity, shape);
  Tensor dense = Tensor::zeros(values.dtype(), shape);
  if (dense.size() != 0) place(levels, 0, 0, values, dense);
  return dense;
}

}  // namespace runnel::tflite
