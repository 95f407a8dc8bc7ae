// The tuned kernels of one instruction set. Each runs on one thread, and sees only pointers and sizes. They
// touch nothing outside the sizes given. "Codes" are uint8 unless a `Coding` says otherwise.
#pragma once

#include <array>
#include <cstdint>

#include "cpu/kernels/isa.h"
#include "cpu/kernels/operands.h"
#include "cpu/kernels/products.h"

namespace runnel::cpu {

/// One operation on a block of elements. The result may be any operand. Truth is 1 or 0.
struct ElementwiseBlock {
  Operand a;
  Operand b;
  Rows result;
  Extent extent;
  float alpha = 0;
  float beta = 0;
  Operand c{};
};

enum class Opcode : uint8_t {
  kAbs,
  kNegate,
  kClamp,
  kHardSigmoid,
  kHardSwish,
  kSwish,
  kElu,
  kGelu,
  kGeluTanh,
  kSigmoid,
  kTanh,
  kErf,
  kExp,
  kFloor,
  kCeil,
  kReciprocal,
  kSqrt,
  kRound,
  kSign,
  kLog,
  kSoftplus,
  kSin,
  kCos,
  kAtan,
  kIsNan,
  kAdd,  // The first with two operands.
  kSubtract,
  kMultiply,
  kDivide,
  kMin,
  kMax,
  kLeaky,
  kPower,
  kEqual,
  kLess,
  kLessOrEqual,
  kSelect,  // b where a is true, else c
  kCount,
};

/// Consecutive pixels of one output row of a depthwise convolution or a pooling, channels last.
struct WindowRow {
  static constexpr int kMostRows = 64;

  /// The input rows under the window, without those in the padding, and which row of the window each is.
  std::array<const float*, kMostRows> rows;
  std::array<int64_t, kMostRows> window_rows;
  int64_t row_count;
  int64_t input_width;
  int64_t pixel_stride;
  int64_t first_input;  ///< The column under the first pixel's first tap; negative in the padding.
  int64_t taps;         ///< Along the row.
  int64_t stride;
  int64_t dilation;
  Rows output;
  Extent extent;  ///< Pixels by channels.

  /// Of a convolution: [window rows, group size, taps, channels], and [channels] or null.
  const float* weights;
  const float* bias;
  Bounds bounds;
  /// How many neighbouring channels each filter reads. It divides the lanes of a vector.
  int64_t group_size;
};

/// The same pixels of a few output rows of a 3 x 3 depthwise convolution, whose padding is at most one pixel wide.
struct DepthwiseRows {
  static constexpr int kMostRows = 4;

  /// The input rows under them. The first and the last are null in the padding.
  std::array<const float*, 2 * kMostRows + 1> inputs;
  std::array<float*, kMostRows> outputs;
  int64_t row_count;
  int64_t stride;  ///< 1 or 2, along both axes.
  int64_t input_width;
  int64_t first_input;  ///< The column under the first pixel's first tap.
  int64_t input_stride;
  int64_t output_stride;
  Extent extent;  ///< Pixels of one row by channels.
  const float* weights;
  const float* bias;
  Bounds bounds;
};

/// Output run `i` is the sum of `taps` input runs, at `offsets[i * taps + tap]`, with weights likewise.
struct Blend {
  const float* input;
  const int64_t* offsets;
  const float* weights;
  int64_t taps;
  Rows output;
  Extent extent;
};

/// The same for runs of one element, where each vector of outputs draws on one vector of inputs.
struct NearBlend {
  const float* input;
  int64_t input_count;
  const int64_t* firsts;  ///< Of the inputs, for each vector of outputs.
  const int32_t* lanes;   ///< [vectors, taps, lanes], like the weights.
  const float* weights;
  int64_t taps;
  float* output;
  int64_t output_count;
};

struct NormalizeRows {
  ConstRows input;
  Rows output;
  Extent extent;
  float epsilon;
  bool centre;
  const float* scale;  ///< For each column; both may be null.
  const float* bias;
};

/// softmax(scale * input + mask) of each row.
struct SoftmaxRows {
  ConstRows input;
  Rows output;
  Extent extent;
  float scale = 1;
  Operand mask{};  ///< May be null.
  bool logarithm = false;
  bool zero_if_all_masked = false;
};

/// A few queries against a span of keys and their values. Each query gets a *share* of its result: the weighted sum of
/// the values, then the largest score, to which the weights are relative, and then the weights' sum.
struct AttendToSpan {
  static constexpr int kMostQueries = 4;
  static constexpr int64_t kMostKeys = 128;
  static constexpr int64_t kShareExtra = 2;

  struct Query {
    const float* elements;
    Operand mask;       ///< One row; may be null.
    int64_t first_key;  ///< Of those that it sees.
    int64_t end_key;
    float* share;
  };

  ConstRows keys;
  ConstRows values;
  int64_t key_count;
  int64_t depth;
  int64_t value_depth;
  float scale;
  int64_t query_count = 0;
  std::array<Query, kMostQueries> queries{};
};

enum class Reduction : uint8_t { kSum, kMin, kMax, kCount };

/// One tile of Winograd's convolution, in which n inputs give n - 2 outputs along one axis or two.
/// The transformed values of each channel lie `spacing` apart.
struct WinogradTile {
  static constexpr int kLargest = 6;

  /// The pixels, row by row. Outside the image, an input pixel points at zeros and an output pixel is null.
  std::array<float*, size_t{kLargest} * kLargest> pixels;
  float* transformed;
  int64_t spacing;
  int64_t channels;

  /// Of the output alone. The bias and the addend's pixels may be null.
  const float* bias;
  std::array<const float*, size_t{kLargest} * kLargest> addends;
  Bounds bounds;
};

struct WinogradKernels {
  int outputs;  ///< Along each side of a tile.
  /// From `count` weights of three taps along each axis to as many of each point, and back.
  void (*transform_filters)(const float* const* taps, int64_t count, Rows by_point);
  void (*recover_filters)(const float* const* points, int64_t count, Rows by_tap);
  void (*transform_input)(const WinogradTile&);
  void (*transform_output)(const WinogradTile&);
};

/// Winograd's convolution of codes, which is exact in int16.
struct CodeWinogradKernels {
  static constexpr int64_t kChannelGrain = 16;

  struct Tiles {
    Extent outputs;
    /// Each point's weights are whole numbers, which makes the int32 sums too large by this many bits.
    int spent_bits;
    /// From the nine taps to each point.
    void (*transform_filters)(RowsOf<const int32_t> by_tap, int64_t channels, Rows by_point);
    /// Both give words of two channels each.
    void (*transform_input)(const uint8_t* const* pixels, int64_t channels, uint8_t zero_point, Rows by_point);
    /// Gives the true sums in whole vectors, within an image of that width.
    void (*transform_output)(ConstRows by_point, int64_t channels, RowsOf<int32_t> pixels, int64_t width);
  };

  /// Of 2 x 2, 2 x 4 and 4 x 4 outputs. The last is for weights without a zero point.
  std::array<Tiles, 3> tiles;
  void (*multiply)(const PanelProduct&);
  void (*finish_sums)(const PanelProduct&);
};

/// The passes over a panel of weights that make it fit for the paired kernel.
struct BalanceKernels {
  /// [depth, width], in whole vectors. A weight counts times the factors of its row and its column.
  struct Panel {
    Rows weights;
    int64_t depth;
    const float* row_factors;
    const float* column_factors;
  };

  /// Of the magnitudes, under the factors of the other axis alone. Those of the rows are added to `sums`.
  void (*sum_columns)(const Panel& panel, float* sums);
  void (*add_row_sums)(const Panel& panel, float* sums);
  /// The number of weights of at least that magnitude. Smaller ones count in proportion.
  float (*count_large)(const Panel& panel, float magnitude);
  /// Applies the factors, and for each column sums the products of the first two rows of each whole triple.
  void (*scale_and_sum_pairs)(const Panel& panel, float* sums);
};

struct Kernels {
  static constexpr int kPairedVectors = 2;

  Isa isa;
  int64_t lanes;
  int64_t panel_vectors;  ///< In the widest panel.
  int64_t tile_rows;      ///< That the widest panel is multiplied by at once.
  /// Whether the plain and the paired kernel do. One row by one narrow panel has too few sums in flight, and a single
  /// stream of weights leaves memory idle.
  bool takes_twin_panels;

  void (*multiply_panel)(const PanelProduct&);
  /// Where `b` is [columns, depth].
  void (*multiply_columns)(const PanelProduct&);
  /// Where a vector of `b` holds two steps of the depth for each of its columns. Null where vectors are short.
  void (*multiply_folded)(const PanelProduct&);
  /// For panels of up to kPairedVectors. Null where the instruction set has no processors on which it pays.
  void (*multiply_paired)(const PanelProduct&);
  void (*balance_rows)(const BalanceRows&);
  BalanceKernels balance;
  /// For processors that do not pair products, and for those that do. Null where floats would be as fast.
  std::array<Int16Kernels, 2> int16;
  /// For float16, bfloat16, and codes of 8 and 4 bits. Null where the processor cannot convert.
  std::array<NarrowKernels, 4> narrow;
  /// Of codes and int8 weights, four steps of the depth to a word. The sums are exact, and the results the same on
  /// every instruction set.
  void (*multiply_codes)(const PanelProduct&);
  /// The same for one row and one run, through any number of the widest panels, with scales. It stores floats, or
  /// codes if there is no addend.
  void (*multiply_code_row)(const PanelProduct&);
  /// The same where each column has inputs of its own: a run of `a` is then a word for each column.
  void (*multiply_code_columns)(const PanelProduct&);
  /// Whether those need the panels' `Grades`.
  bool grades_codes;
  /// For square tiles of 2 and 4 outputs, and lines of 4.
  std::array<WinogradKernels, 3> winograd;
  /// Only where `grades_codes`, since int16 are then multiplied as fast as bytes.
  CodeWinogradKernels code_winograd;

  std::array<void (*)(const ElementwiseBlock&), static_cast<size_t>(Opcode::kCount)> elementwise;

  void (*depthwise)(const WindowRow&);
  /// Takes up to `depthwise_rows` at once, and gives the same bits for any number.
  void (*depthwise_3x3)(const DepthwiseRows&);
  std::array<int, 2> depthwise_rows;  ///< At stride 1, and at stride 2.
  void (*max_pool)(const WindowRow&);
  void (*sum_pool)(const WindowRow&);

  void (*attend_to_span)(const AttendToSpan&);
  /// From one query's shares to its result. The extent is the shares by the depth of the values.
  void (*merge_shares)(ConstRows shares, Extent extent, bool zero_if_all_masked, float* result);

  void (*softmax)(const SoftmaxRows&);
  void (*normalize)(const NormalizeRows&);
  /// Each gives `factor` times the result for each row, or for each column.
  using Reduce = void (*)(ConstRows input, Extent extent, float factor, float* results);
  std::array<Reduce, static_cast<size_t>(Reduction::kCount)> reduce_rows;
  std::array<Reduce, static_cast<size_t>(Reduction::kCount)> reduce_columns;

  /// These two move bits, so they serve any type of four bytes. The extent counts the elements read from `from`.
  void (*copy)(ConstRows from, Rows to, Extent extent);
  void (*transpose)(ConstRows from, Rows to, Extent extent);
  void (*blend)(const Blend&);
  void (*blend_near)(const NearBlend&);

  void (*copy_codes)(ConstCodeRows from, CodeRows to, Extent extent);
  void (*transpose_codes)(ConstCodeRows from, CodeRows to, Extent extent);
  /// Makes words of one code from each of four places.
  void (*interleave_codes)(const std::array<const uint8_t*, 4>& from, uint8_t* to, int64_t count);
  /// Leaves the greater of two codes in `to`.
  void (*maximize_codes)(ConstCodeRows from, CodeRows to, Extent extent);
  /// Turns over the top bit of each, and so goes between int8 and uint8. Not in place.
  void (*flip_codes)(const uint8_t* from, uint8_t* to, int64_t count);
  /// Through a table of 256, possibly in place.
  void (*recode)(const uint8_t* table, ConstCodeRows from, CodeRows to, Extent extent);

  /// Between consecutive floats and codes of any type that `is_tuned_code`, exactly as Dequantize and Quantize do.
  void (*decode)(const Coding& coding, const void* from, float* to, int64_t count);
  void (*encode)(const Coding& coding, const float* from, void* to, int64_t count);

  /// Converts consecutive elements as Cast does. Null for a pair of types that has no kernel.
  using Convert = void (*)(const void* from, void* to, int64_t count);
  Convert (*converter)(DType from, DType to);

  void apply(Opcode opcode, const ElementwiseBlock& block) const { elementwise[static_cast<size_t>(opcode)](block); }
};

inline bool is_tuned_code(DType dtype) {
  return dtype == DType::kUint8 || dtype == DType::kInt8 || dtype == DType::kUint16 || dtype == DType::kInt16;
}

/// For an instruction set that the processor has.
const Kernels& kernels_for(Isa isa);

// The families, one to a file.
void add_attention_kernels(Isa isa, Kernels& kernels);
void add_balance_kernels(Isa isa, Kernels& kernels);
void add_code_kernels(Isa isa, Kernels& kernels);
void add_code_product_kernels(Isa isa, Kernels& kernels);
void add_code_winograd_kernels(Isa isa, Kernels& kernels);
void add_conversion_kernels(Isa isa, Kernels& kernels);
void add_depthwise_kernels(Isa isa, Kernels& kernels);
void add_elementwise_kernels(Isa isa, Kernels& kernels);
void add_movement_kernels(Isa isa, Kernels& kernels);
void add_narrow_product_kernels(Isa isa, Kernels& kernels);
void add_paired_kernels(Isa isa, Kernels& kernels);
void add_product_kernels(Isa isa, Kernels& kernels);
void add_row_kernels(Isa isa, Kernels& kernels);
void add_scaled_product_kernels(Isa isa, Kernels& kernels);
void add_window_kernels(Isa isa, Kernels& kernels);
void add_winograd_kernels(Isa isa, Kernels& kernels);

}  // namespace runnel::cpu
