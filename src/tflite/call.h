// One TFLite operator, as the function that translates it sees it.
#pragma once

#include "base/dtype.h"
#include "base/error.h"
#include "tflite/formulas.h"
#include "tflite/translation.h"

namespace runnel::tflite {

class Call {
 public:
  Call(Translation& translation, Frame& frame, int index);

  Translation& translation() const { return translation_; }
  Writer& writer() const { return translation_.writer(); }
  Expr list(const Integers& values) const { return writer().list(values); }

  /// An operator that stores none has the defaults.
  template <class Options>
  const Options& options() const {
    const Options* table = nullptr;
    if constexpr (schema::OptionsTraits<Options>::enum_value != schema::Options::NONE) {
      table = stored_.options_as<Options>();
    } else {
      table = stored_.more_options_as<Options>();
    }
    return table != nullptr ? *table : *static_cast<const Options*>(empty_table());
  }
  Bytes custom_options() const { return translation_.model().custom_options(stored_); }

  int input_count() const { return static_cast<int>(op_.inputs.size()); }
  size_t output_count() const { return op_.outputs.size(); }
  /// Old files leave an optional input out by naming an empty tensor.
  bool has_input(int index) const;

  // What the file declares. It is an error if there is no such thing.
  const TensorDef& input_tensor(int index) const { return frame_.graph.tensors[input_id(index)]; }
  const TensorDef& output_tensor(size_t index = 0) const;
  const TensorDef& intermediate_tensor(size_t index) const;
  DType output_type(size_t index = 0) const;
  int rank(int index) const { return static_cast<int>(input_tensor(index).shape.size()); }

  /// An input as it is stored, so codes if it is quantized.
  Expr input(int index) const { return translation_.value(frame_, input_id(index)); }
  /// All from `first` on.
  Exprs inputs(int first = 0) const;
  /// The numbers that an input stands for.
  Expr real(int index) const;
  Expr optional_real(int index) const { return has_input(index) ? real(index) : Expr(); }
  /// An input that holds positions, as int32 or int64.
  Expr indices(int index) const { return is_index(input_tensor(index).dtype) ? input(index) : as_int64(input(index)); }
  /// An input that holds sizes or axes, as an int64 vector.
  Expr sizes(int index) const { return flatten(as_int64(input(index))); }

  /// The input's elements if the file holds them, and else null.
  onnx::TensorPtr stored(int index) const { return translation_.constant(frame_, input_id(index)); }
  bool is_stored(int index) const { return stored(index) != nullptr; }
  /// The elements of an input that ONNX takes as an attribute. One that depends on data is unsupported.
  Integers integers(int index) const;
  int64_t integer(int index) const;

  /// Whether an input has a scale for each block of its last axis, which only `real` understands.
  bool is_blockwise(int index) const { return blocks_of(index) != nullptr; }

  /// Numbers as output 0 holds them, after the fused activation.
  Expr result(const Expr& numbers, schema::Activation activation = schema::Activation::NONE) const;
  /// Replaces the state that an input holds with these numbers.
  void update(int index, const Expr& numbers) const;

 private:
  static const void* empty_table();
  TensorId input_id(int index) const;
  const schema::BlockwiseQuantization* blocks_of(int index) const;

  Translation& translation_;
  Frame& frame_;
  const OperatorDef& op_;
  const schema::Operator& stored_;
};

Expr activate(const Expr& x, schema::Activation activation);

}  // namespace runnel::tflite
