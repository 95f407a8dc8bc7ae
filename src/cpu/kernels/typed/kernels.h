// The kernels that are chosen by element type. Each lookup gives null where it has none.
#pragma once

#include <array>

#include "cpu/kernels/kernels.h"

namespace runnel::cpu::typed {

/// These mean what the core operators of the same names do.
enum class Operation : uint8_t {
  kAbs,
  kNegate,
  kNot,
  kClamp,  ///< To the second and third operands.
  kSelect,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kFloorDivide,
  kModulo,
  kRemainder,
  kMin,
  kMax,
  kEqual,
  kLess,
  kLessOrEqual,
  kAnd,
  kOr,
  kXor,
  kFloor,  // The first of those that are for float64 alone.
  kCeil,
  kRound,
  kReciprocal,
  kSqrt,
  kExp,
  kLog,
  kSigmoid,
  kTanh,
};

/// From consecutive elements of up to three operands to results that overlap none of them. It returns false if it has
/// met operands that it does not cover, such as a zero divisor.
using Map = bool (*)(const void* a, const void* b, const void* c, void* results, int64_t count);

/// Elements at any strides.
struct Matrix {
  std::byte* data;
  int64_t row_stride;
  int64_t column_stride;

  /// The part that starts there, where an element has `width` bytes.
  Matrix from(int64_t row, int64_t column, int64_t width) const {
    return {data + (row * row_stride + column * column_stride) * width, row_stride, column_stride};
  }
};

using Copy = void (*)(const Matrix& from, const Matrix& to, Extent extent);

/// Each gives a result for each row, or for each column. Sums of floats are divided by `divisor`.
struct Reducers {
  using Reduce = void (*)(AnyRows input, Extent extent, double divisor, void* results);
  Reduce rows = nullptr;
  Reduce columns = nullptr;
};

/// Running sums down each column, between rows of the same stride.
using Scan = void (*)(AnyRows input, Extent extent, void* results);

/// Each gives the position of the first largest or smallest element of each row, or of each column. NaN is largest.
struct Searches {
  using Search = void (*)(AnyRows input, Extent extent, bool largest, int64_t* positions);
  Search rows = nullptr;
  Search columns = nullptr;
};

/// `y`, of that extent, is `a` times `b`.
struct RowProduct {
  AnyRows a;
  AnyRows b;
  AnyRows y;
  Extent extent;
  int64_t depth;
};

/// For products so thin that packing would cost more than multiplying.
struct ThinProducts {
  void (*by_rows)(const RowProduct&) = nullptr;
  /// Where the rows of `b` are its columns.
  void (*by_columns)(const RowProduct&) = nullptr;
};

struct Kernels {
  /// By the type of the last operand.
  Map (*arithmetic)(Operation operation, DType dtype);
  Map (*float64_function)(Operation operation);
  Copy (*copy)(DType dtype);
  Reducers (*reducers)(Reduction reduction, DType dtype);
  Scan (*scan)(DType dtype);
  Searches (*searches)(DType dtype);
  ThinProducts (*thin_products)(DType dtype);

  int64_t float64_panel_width;
  /// `b` is panels of [depth, float64_panel_width], each `b.stride` after the last, and padded with zeros.
  void (*multiply_float64)(const RowProduct& product, bool accumulates);
};

/// For the same instruction set.
const Kernels& kernels_beside(const cpu::Kernels& kernels);

// The families, one to a file.
void add_arithmetic_kernels(Isa isa, Kernels& kernels);
void add_copy_kernels(Isa isa, Kernels& kernels);
void add_function_kernels(Isa isa, Kernels& kernels);
void add_product_kernels(Isa isa, Kernels& kernels);
void add_reduction_kernels(Isa isa, Kernels& kernels);

}  // namespace runnel::cpu::typed
