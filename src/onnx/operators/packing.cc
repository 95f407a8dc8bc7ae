// Codes of a few bits, packed into words.
#include <bit>

#include "onnx/formulas.h"
#include "onnx/operator_table.h"
#include "onnx/operators/quantized.h"

namespace runnel::onnx {
namespace {

/// A group of codes is the digits of one number, which takes `bits` bits.
struct Grouping {
  explicit Grouping(const Call& call) {
    const int64_t code_bits = call.integer("bits", 0);
    require(call.has("bits") != call.has("radix") && code_bits >= 0 && code_bits <= 8,
            "give either bits, up to 8, or a radix");
    radix = call.integer("radix", int64_t{1} << code_bits);
    require(radix >= 2 && radix <= 256, "the radix cannot be {}", radix);
    int64_t limit = 1;
    for (int64_t i = checked_count(call.integer("group_size", 1), "the group size"); i > 0; --i) {
      place_values.push_back(limit);
      limit = checked_multiply(limit, radix);
    }
    bits = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(limit - 1)));
  }

  int64_t radix;
  std::vector<int64_t> place_values;
  int64_t bits;
};

/// The numbers whose digits lie along the last axis, which is padded with zeros to whole numbers.
Wire from_digits(Wire digits, const std::vector<int64_t>& place_values) {
  const Dim size = std::ssize(place_values);
  const Dim count = ceil_div(digits.dim(-1), size);
  const Wire groups = split_axis(resized(digits, -1, count * size), -1, {count, size});
  return squeeze(sum(groups * integer_list(digits.graph(), place_values), {-1}), {-1});
}

Wire to_digits(Wire numbers, const std::vector<int64_t>& place_values, int64_t radix) {
  Graph& graph = numbers.graph();
  return join_axes(modulo(unsqueeze(as_int64(numbers), {-1}) / integer_list(graph, place_values), graph.size(radix)),
                   -2, 2);
}

std::vector<int64_t> powers_of_two(int64_t count) {
  std::vector<int64_t> powers;
  for (int64_t i = 0; i < count; ++i) powers.push_back(int64_t{1} << i);
  return powers;
}

Wire lower_pack(const Call& call) {
  const Grouping grouping(call);
  const int axis = call.axis("axis", -1, call.input(0).rank());
  const DType word = call.dtype("output_type", DType::kUint8);
  require(word == DType::kUint8 || word == DType::kUint32, "cannot pack into {}", word);
  const Wire numbers = from_digits(as_int64(move_axis(call.input(0), axis, -1)), grouping.place_values);
  const Wire stream = to_digits(numbers, powers_of_two(grouping.bits), 2);
  return move_axis(cast(from_digits(stream, powers_of_two(bit_width(word))), word), -1, axis);
}

Wire lower_unpack(const Call& call) {
  const Grouping grouping(call);
  const int axis = call.axis("axis", -1, call.input(0).rank());
  Wire codes = unpack_bits(move_axis(call.input(0), axis, -1), grouping.bits);
  if (grouping.place_values.size() > 1) codes = to_digits(codes, grouping.place_values, grouping.radix);
  return move_axis(cast(slice(codes, -1, 0, as_size(call.input(1))), DType::kUint8), -1, axis);
}

}  // namespace

OperatorTable packing_operators() {
  return {
      {"Pack", lower_pack},
      {"Unpack", lower_unpack},
  };
}

}  // namespace runnel::onnx
