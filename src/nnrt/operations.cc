// The table of NNRt's operations.
#include <algorithm>

#include "nnrt/descriptions.h"
#include "nnrt/translators.h"

namespace runnel::nnrt {
namespace {

using Type = OH_NN_TensorType;
using Parameters = std::vector<Parameter>;
using T = const Translation&;

// Kinds of parameter.

Parameter integer(Type type, std::string_view role, std::optional<double> fallback = std::nullopt) {
  return {type, role, OH_NN_INT64, 0, fallback};
}
Parameter real(Type type, std::string_view role, std::optional<double> fallback = std::nullopt) {
  return {type, role, OH_NN_FLOAT32, 0, fallback};
}
Parameter flag(Type type, std::string_view role, bool fallback = false) {
  return {type, role, OH_NN_BOOL, 0, fallback};
}
Parameter list(Type type, std::string_view role, int rank = 1) { return {type, role, OH_NN_INT64, rank}; }
Parameter reals(Type type, std::string_view role) { return {type, role, OH_NN_FLOAT32, 1}; }
Parameter choice(Type type, std::string_view role, OH_NN_DataType data_type, int64_t last) {
  return {type, role, data_type, 0, 0, last};
}
Parameter activation(Type type) { return choice(type, "activation", OH_NN_INT8, OH_NN_FUSED_RELU6); }
Parameter axis(Type type, std::optional<double> fallback = std::nullopt) { return integer(type, "axis", fallback); }

Parameters window(Type strides, Type pad_mode, Type pads, Type fused, Parameters more) {
  more.insert(more.end(), {list(strides, "strides"), choice(pad_mode, "pad mode", OH_NN_INT8, 1), list(pads, "pads"),
                           activation(fused)});
  return more;
}

Parameters pooling(Type kernel, Type round_mode, Type global) {
  return {list(kernel, "kernel size"), choice(round_mode, "round mode", OH_NN_INT32, 1), flag(global, "global")};
}

Parameters reducing(Type keep_dims, Type to_end, Type coefficient) {
  return {flag(keep_dims, "keep dims"), flag(to_end, "to end"), real(coefficient, "coefficient", 0)};
}

// Kinds of translation.

/// An ONNX operator on the same inputs.
Translator same(std::string_view name, const Attributes& attributes = {}) {
  return [=](T t) { return op(name, t.inputs(), attributes); };
}

/// The same, with one attribute from the parameter of that role.
Translator with(std::string_view name, const std::string& attribute, std::string_view role) {
  return [=](T t) {
    const bool is_real_number = !t.reals(role).empty();
    return op(name, t.inputs(), {{attribute, is_real_number ? AttributeValue(t.real(role)) : t.integer(role)}});
  };
}

Translator along_axis(std::string_view name) { return with(name, "axis", "axis"); }

Translator binary(std::string_view name, const Attributes& attributes = {}) {
  return [=](T t) {
    const auto [a, b] = promoted(t);
    return op(name, {a, b}, attributes);
  };
}

Translator reduction(std::string_view name) {
  return [=](T t) { return reduce(t, name, t.input(0)); };
}

Array all_true(T t) { return reduce(t, "ReduceMin", t.input(0).astype(DType::kBool)); }
Array square(const Array& x) { return x * x; }
Array swish(const Array& x) { return x * op("Sigmoid", {x}); }
Array like(const Array& x, double number) { return constant(number).astype(x.dtype()); }
DType declared_type(T t) { return to_dtype(t.output(0).data_type); }

Array cast(T t) { return t.stored_input(0).astype(to_dtype(static_cast<OH_NN_DataType>(t.only_constant(1)))); }

Array clip(T t) {
  const Array x = t.input(0);
  return op("Clip", {x, like(x, t.real("min")), like(x, t.real("max"))});
}

Array depth_to_space(T t) {
  const Attributes attributes{{"blocksize", t.integer("block")}, {"mode", t.integer("mode") == 0 ? "DCR" : "CRD"}};
  return channels_last(op("DepthToSpace", {channels_first(t.input(0))}, attributes));
}

Array space_to_depth(T t) {
  return channels_last(op("SpaceToDepth", {channels_first(t.input(0))}, {{"blocksize", t.integer("block")}}));
}

Array layer_norm(T t) {
  return op("LayerNormalization", t.inputs(), {{"axis", t.integer("axis")}, {"epsilon", t.real("epsilon")}});
}

// How the parameters of these two number the types is not documented, and the tensors' own types say the same.
Array constant_of_shape(T t) {
  const Array value = constant(t.has("value") ? t.real("value") : 0).astype(declared_type(t));
  return t.builder().add("Expand", {value, positions(t, 0)})[0];
}

Array change_coding(T t) { return t.output(0).scales.empty() ? t.input(0).astype(declared_type(t)) : t.input(0); }

Array range(T t) {
  return arange(t.integer("start"), t.integer("limit"), t.integer("delta"), t.stored_input(0).dtype());
}

// The checks of operands that come early.

void check_filters(const Primitive& primitive, std::span<const ModelTensor> tensors) {
  check(tensors[primitive.inputs[1]].shape.size() == 4, "the weights must have four axes");
}

void check_cast_type(const Primitive& primitive, std::span<const ModelTensor> tensors) {
  const auto type = Array(view_of(tensors[primitive.inputs[1]])).item<int32_t>();
  check_range(type, OH_NN_FLOAT64, "data type");
}

void check_gamma_and_beta(const Primitive& primitive, std::span<const ModelTensor> tensors) {
  const std::vector<int32_t>& shape = tensors[primitive.inputs[0]].shape;
  const int64_t given = primitive.find(OH_NN_LAYER_NORM_BEGIN_NORM_AXIS)->integers[0];
  const int64_t first = given < 0 ? given + std::ssize(shape) : given;
  check(first >= 0 && first < std::ssize(shape), "the input has no axis {}", given);
  const auto agree = [](int32_t size, int32_t other) { return size == other || size == -1; };
  for (const int input : {1, 2}) {
    check(std::ranges::equal(std::span(shape).subspan(first), tensors[primitive.inputs[input]].shape, agree),
          "gamma and beta must have the shape of the normalized axes");
  }
}

/// In the order of their numbers: the operation, its inputs, its outputs, its parameters and its translation.
std::vector<Signature> make_table() {
  const Count several(2, kMostOperands);
  const Count some(1, kMostOperands);
  // clang-format off
  return {
    {OH_NN_OPS_ADD, 2, 1, {activation(OH_NN_ADD_ACTIVATIONTYPE)}, binary("Add")},
    {OH_NN_OPS_AVG_POOL, 1, 1,
     window(OH_NN_AVG_POOL_STRIDE, OH_NN_AVG_POOL_PAD_MODE, OH_NN_AVG_POOL_PAD, OH_NN_AVG_POOL_ACTIVATION_TYPE,
            pooling(OH_NN_AVG_POOL_KERNEL_SIZE, OH_NN_AVG_POOL_ROUND_MODE, OH_NN_AVG_POOL_GLOBAL)),
     [](T t) { return pool(t, "AveragePool"); }},
    {OH_NN_OPS_BATCH_NORM, 5, 1, {real(OH_NN_BATCH_NORM_EPSILON, "epsilon", 1e-4)}, batch_norm},
    {OH_NN_OPS_BATCH_TO_SPACE_ND, 1, 1,
     {list(OH_NN_BATCH_TO_SPACE_ND_BLOCKSIZE, "block"), list(OH_NN_BATCH_TO_SPACE_ND_CROPS, "margins", 2)},
     batch_to_space},
    {OH_NN_OPS_BIAS_ADD, 2, 1, {}, same("Add")},
    {OH_NN_OPS_CAST, 2, 1, {}, cast, check_cast_type},
    {OH_NN_OPS_CONCAT, several, 1, {axis(OH_NN_CONCAT_AXIS, 0)}, along_axis("Concat")},
    {OH_NN_OPS_CONV2D, 3, 1,
     window(OH_NN_CONV2D_STRIDES, OH_NN_CONV2D_PAD_MODE, OH_NN_CONV2D_PAD, OH_NN_CONV2D_ACTIVATION_TYPE,
            {list(OH_NN_CONV2D_DILATION, "dilations"), integer(OH_NN_CONV2D_GROUP, "group", 1)}),
     [](T t) { return convolution(t, t.integer("group")); }, check_filters},
    {OH_NN_OPS_CONV2D_TRANSPOSE, 3, 1,
     window(OH_NN_CONV2D_TRANSPOSE_STRIDES, OH_NN_CONV2D_TRANSPOSE_PAD_MODE, OH_NN_CONV2D_TRANSPOSE_PAD,
            OH_NN_CONV2D_TRANSPOSE_ACTIVATION_TYPE,
            {list(OH_NN_CONV2D_TRANSPOSE_DILATION, "dilations"), integer(OH_NN_CONV2D_TRANSPOSE_GROUP, "group", 1),
             list(OH_NN_CONV2D_TRANSPOSE_OUTPUT_PADDINGS, "output pads")}),
     transposed_convolution, check_filters},
    {OH_NN_OPS_DEPTHWISE_CONV2D_NATIVE, 3, 1,
     window(OH_NN_DEPTHWISE_CONV2D_NATIVE_STRIDES, OH_NN_DEPTHWISE_CONV2D_NATIVE_PAD_MODE,
            OH_NN_DEPTHWISE_CONV2D_NATIVE_PAD, OH_NN_DEPTHWISE_CONV2D_NATIVE_ACTIVATION_TYPE,
            {list(OH_NN_DEPTHWISE_CONV2D_NATIVE_DILATION, "dilations")}),
     depthwise_convolution, check_filters},
    {OH_NN_OPS_DIV, 2, 1, {activation(OH_NN_DIV_ACTIVATIONTYPE)}, binary("Div")},
    {OH_NN_OPS_ELTWISE, 2, 1, {choice(OH_NN_ELTWISE_MODE, "mode", OH_NN_INT8, 2)}, eltwise},
    {OH_NN_OPS_EXPAND_DIMS, 2, 1, {}, [](T t) { return op("Unsqueeze", {t.input(0), t.only_constant(1)}); }},
    {OH_NN_OPS_FILL, 2, 1, {}, [](T t) { return op("Expand", {t.input(0).reshape({}), positions(t, 1)}); }},
    {OH_NN_OPS_FULL_CONNECTION, {2, 3}, 1,
     {axis(OH_NN_FULL_CONNECTION_AXIS, 0), activation(OH_NN_FULL_CONNECTION_ACTIVATIONTYPE),
      flag(OH_NN_FULL_CONNECTION_HAS_BIAS, "has bias"), flag(OH_NN_FULL_CONNECTION_USE_AXIS, "use axis")},
     full_connection},
    {OH_NN_OPS_GATHER, 3, 1, {},
     [](T t) { return op("Gather", {t.input(0), t.input(1)}, {{"axis", t.only_constant(2)}}); }},
    {OH_NN_OPS_HSWISH, 1, 1, {}, same("HardSwish")},
    {OH_NN_OPS_LESS_EQUAL, 2, 1, {}, binary("LessOrEqual")},
    {OH_NN_OPS_MATMUL, 2, 1,
     {flag(OH_NN_MATMUL_TRANSPOSE_A, "transpose a"), flag(OH_NN_MATMUL_TRANSPOSE_B, "transpose b"),
      activation(OH_NN_MATMUL_ACTIVATION_TYPE)},
     matrix_product},
    {OH_NN_OPS_MAXIMUM, 2, 1, {}, binary("Max")},
    {OH_NN_OPS_MAX_POOL, 1, 1,
     window(OH_NN_MAX_POOL_STRIDE, OH_NN_MAX_POOL_PAD_MODE, OH_NN_MAX_POOL_PAD, OH_NN_MAX_POOL_ACTIVATION_TYPE,
            pooling(OH_NN_MAX_POOL_KERNEL_SIZE, OH_NN_MAX_POOL_ROUND_MODE, OH_NN_MAX_POOL_GLOBAL)),
     [](T t) { return pool(t, "MaxPool"); }},
    {OH_NN_OPS_MUL, 2, 1, {activation(OH_NN_MUL_ACTIVATION_TYPE)}, binary("Mul")},
    {OH_NN_OPS_ONE_HOT, 4, 1, {axis(OH_NN_ONE_HOT_AXIS, -1)}, one_hot},
    {OH_NN_OPS_PAD, 2, 1,
     {real(OH_NN_PAD_CONSTANT_VALUE, "value", 0), choice(OH_NN_PAD_PADDING_MODE, "mode", OH_NN_INT32, 3)}, pad},
    {OH_NN_OPS_POW, 2, 1, {real(OH_NN_POW_SCALE, "scale", 1), real(OH_NN_POW_SHIFT, "shift", 0)}, scaled_power},
    {OH_NN_OPS_SCALE, 3, 1, {activation(OH_NN_SCALE_ACTIVATIONTYPE), axis(OH_NN_SCALE_AXIS)}, scale},
    {OH_NN_OPS_SHAPE, 1, 1, {}, same("Shape")},
    {OH_NN_OPS_SIGMOID, 1, 1, {}, same("Sigmoid")},
    {OH_NN_OPS_SLICE, 3, 1, {list(OH_NN_SLICE_AXES, "axes")}, slice},
    {OH_NN_OPS_SOFTMAX, 1, 1, {axis(OH_NN_SOFTMAX_AXIS)}, along_axis("Softmax")},
    {OH_NN_OPS_SPACE_TO_BATCH_ND, 1, 1,
     {list(OH_NN_SPACE_TO_BATCH_ND_BLOCK_SHAPE, "block"), list(OH_NN_SPACE_TO_BATCH_ND_PADDINGS, "margins", 2)},
     space_to_batch},
    {OH_NN_OPS_SPLIT, 1, some,
     {axis(OH_NN_SPLIT_AXIS, 0), integer(OH_NN_SPLIT_OUTPUT_NUM, "count"), list(OH_NN_SPLIT_SIZE_SPLITS, "sizes")},
     split},
    {OH_NN_OPS_SQRT, 1, 1, {}, same("Sqrt")},
    {OH_NN_OPS_SQUARED_DIFFERENCE, 2, 1, {}, [](T t) { return square(binary("Sub")(t).arrays[0]); }},
    {OH_NN_OPS_SQUEEZE, 1, 1, {list(OH_NN_SQUEEZE_AXIS, "axes")}, squeeze},
    {OH_NN_OPS_STACK, several, 1, {axis(OH_NN_STACK_AXIS, 0)}, stack},
    {OH_NN_OPS_STRIDED_SLICE, 4, 1,
     {integer(OH_NN_STRIDED_SLICE_BEGIN_MASK, "begin mask", 0), integer(OH_NN_STRIDED_SLICE_END_MASK, "end mask", 0),
      integer(OH_NN_STRIDED_SLICE_ELLIPSIS_MASK, "ellipsis mask", 0),
      integer(OH_NN_STRIDED_SLICE_NEW_AXIS_MASK, "new axis mask", 0),
      integer(OH_NN_STRIDED_SLICE_SHRINK_AXIS_MASK, "shrink mask", 0)},
     strided_slice},
    {OH_NN_OPS_SUB, 2, 1, {activation(OH_NN_SUB_ACTIVATIONTYPE)}, binary("Sub")},
    {OH_NN_OPS_TANH, 1, 1, {}, same("Tanh")},
    {OH_NN_OPS_TILE, 2, 1, {list(OH_NN_TILE_DIMS, "axes")}, tile},
    {OH_NN_OPS_TRANSPOSE, 2, 1, {}, [](T t) { return t.input(0).transpose(t.constant(1)); }},
    {OH_NN_OPS_REDUCE_MEAN, 2, 1,
     reducing(OH_NN_REDUCE_MEAN_KEEP_DIMS, OH_NN_REDUCE_MEAN_REDUCE_TO_END, OH_NN_REDUCE_MEAN_COEFF),
     reduction("ReduceMean")},
    {OH_NN_OPS_RESIZE_BILINEAR, 1, 1,
     {integer(OH_NN_RESIZE_BILINEAR_NEW_HEIGHT, "height"), integer(OH_NN_RESIZE_BILINEAR_NEW_WIDTH, "width"),
      flag(OH_NN_RESIZE_BILINEAR_PRESERVE_ASPECT_RATIO, "keep aspect"),
      choice(OH_NN_RESIZE_BILINEAR_COORDINATE_TRANSFORM_MODE, "mapping", OH_NN_INT8, 2),
      integer(OH_NN_RESIZE_BILINEAR_EXCLUDE_OUTSIDE, "exclude outside", 0)},
     resize_bilinear},
    {OH_NN_OPS_RSQRT, 1, 1, {}, [](T t) { return op("Reciprocal", {op("Sqrt", t.inputs())}); }},
    {OH_NN_OPS_RESHAPE, 2, 1, {}, [](T t) { return op("Reshape", {t.input(0), positions(t, 1)}); }},
    // NNRt names both the last axis and the second as the channels'. Its kernels take the last.
    {OH_NN_OPS_PRELU, 2, 1, {}, same("PRelu")},
    {OH_NN_OPS_RELU, 1, 1, {}, same("Relu")},
    {OH_NN_OPS_RELU6, 1, 1, {}, [](T t) { return op("Clip", {t.input(0), 0, 6}); }},
    {OH_NN_OPS_LAYER_NORM, 3, 1,
     {axis(OH_NN_LAYER_NORM_BEGIN_NORM_AXIS, 1), real(OH_NN_LAYER_NORM_EPSILON, "epsilon", 1e-7),
      integer(OH_NN_LAYER_NORM_BEGIN_PARAM_AXIS, "parameter axis", 1)},
     layer_norm, check_gamma_and_beta},
    {OH_NN_OPS_REDUCE_PROD, 2, 1,
     reducing(OH_NN_REDUCE_PROD_KEEP_DIMS, OH_NN_REDUCE_PROD_REDUCE_TO_END, OH_NN_REDUCE_PROD_COEFF),
     reduction("ReduceProd")},
    {OH_NN_OPS_REDUCE_ALL, 2, 1,
     reducing(OH_NN_REDUCE_ALL_KEEP_DIMS, OH_NN_REDUCE_ALL_REDUCE_TO_END, OH_NN_REDUCE_ALL_COEFF), all_true},
    {OH_NN_OPS_QUANT_DTYPE_CAST, 1, 1,
     {integer(OH_NN_QUANT_DTYPE_CAST_SRC_T, "source type"), integer(OH_NN_QUANT_DTYPE_CAST_DST_T, "result type"),
      integer(OH_NN_QUANT_DTYPE_CAST_AXIS, "quantized axis", 0)},
     change_coding},
    {OH_NN_OPS_TOP_K, 2, 2, {flag(OH_NN_TOP_K_SORTED, "sorted", true), axis(OH_NN_TOP_K_AXIS, 0)}, top_k},
    {OH_NN_OPS_ARG_MAX, 1, 1,
     {axis(OH_NN_ARG_MAX_AXIS, -1), flag(OH_NN_ARG_MAX_KEEPDIMS, "keep dims"), integer(OH_NN_ARG_MAX_TOP_K, "top k", 1),
      flag(OH_NN_ARG_MAX_OUT_MAX_VALUE, "gives values")},
     arg_max},
    {OH_NN_OPS_UNSQUEEZE, 1, 1, {axis(OH_NN_UNSQUEEZE_AXIS)},
     [](T t) { return op("Unsqueeze", {t.input(0), t.integer("axis")}); }},
    {OH_NN_OPS_GELU, 1, 1, {flag(OH_NN_GELU_APPROXIMATE, "approximate")},
     [](T t) { return op("Gelu", t.inputs(), {{"approximate", t.flag("approximate") ? "tanh" : "none"}}); }},
    {OH_NN_OPS_UNSTACK, 1, some, {axis(OH_NN_UNSTACK_AXIS, 0)}, unstack},
    {OH_NN_OPS_ABS, 1, 1, {}, same("Abs")},
    {OH_NN_OPS_ERF, 1, 1, {}, same("Erf")},
    {OH_NN_OPS_EXP, 1, 1,
     {real(OH_NN_EXP_BASE, "base", -1), real(OH_NN_EXP_SCALE, "scale", 1), real(OH_NN_EXP_SHIFT, "shift", 0)},
     exponential},
    {OH_NN_OPS_LESS, 2, 1, {}, binary("Less")},
    {OH_NN_OPS_SELECT, 3, 1, {}, select},
    {OH_NN_OPS_SQUARE, 1, 1, {}, [](T t) { return square(t.input(0)); }},
    {OH_NN_OPS_FLATTEN, 1, 1, {axis(OH_NN_FLATTEN_AXIS, 1)}, along_axis("Flatten")},
    {OH_NN_OPS_DEPTH_TO_SPACE, 1, 1,
     {integer(OH_NN_DEPTH_TO_SPACE_BLOCK_SIZE, "block"), choice(OH_NN_DEPTH_TO_SPACE_MODE, "mode", OH_NN_INT32, 1)},
     depth_to_space},
    {OH_NN_OPS_RANGE, 1, 1,
     {integer(OH_NN_RANGE_START, "start", 0), integer(OH_NN_RANGE_LIMIT, "limit", 0),
      integer(OH_NN_RANGE_DELTA, "delta", 1)},
     range},
    {OH_NN_OPS_INSTANCE_NORM, 3, 1, {real(OH_NN_INSTANCE_NORM_EPSILON, "epsilon", 0)},
     with("InstanceNormalization", "epsilon", "epsilon")},
    {OH_NN_OPS_CONSTANT_OF_SHAPE, 1, 1,
     {integer(OH_NN_CONSTANT_OF_SHAPE_DATA_TYPE, "data type"), reals(OH_NN_CONSTANT_OF_SHAPE_VALUE, "value")},
     constant_of_shape},
    {OH_NN_OPS_BROADCAST_TO, 1, 1, {list(OH_NN_BROADCAST_TO_SHAPE, "shape")}, broadcast_to},
    {OH_NN_OPS_EQUAL, 2, 1, {}, binary("Equal")},
    {OH_NN_OPS_GREATER, 2, 1, {}, binary("Greater")},
    {OH_NN_OPS_NOT_EQUAL, 2, 1, {}, [](T t) { return ~binary("Equal")(t).arrays[0]; }},
    {OH_NN_OPS_GREATER_EQUAL, 2, 1, {}, binary("GreaterOrEqual")},
    {OH_NN_OPS_LEAKY_RELU, 1, 1, {real(OH_NN_LEAKY_RELU_NEGATIVE_SLOPE, "slope", 0)},
     with("LeakyRelu", "alpha", "slope")},
    {OH_NN_OPS_LSTM, 6, 3,
     {flag(OH_NN_LSTM_BIDIRECTIONAL, "bidirectional"), flag(OH_NN_LSTM_HAS_BIAS, "has bias"),
      integer(OH_NN_LSTM_INPUT_SIZE, "input size", 0), integer(OH_NN_LSTM_HIDDEN_SIZE, "hidden size", 0),
      integer(OH_NN_LSTM_NUM_LAYERS, "layers", 0), integer(OH_NN_LSTM_NUM_DIRECTIONS, "directions", 0),
      real(OH_NN_LSTM_DROPOUT, "dropout", 0), real(OH_NN_LSTM_ZONEOUT_CELL, "cell zoneout", 0),
      real(OH_NN_LSTM_ZONEOUT_HIDDEN, "hidden zoneout", 0), integer(OH_NN_LSTM_PROJ_SIZE, "projection", 0)},
     lstm},
    {OH_NN_OPS_CLIP, 1, 1, {real(OH_NN_CLIP_MAX, "max", 0), real(OH_NN_CLIP_MIN, "min", 0)}, clip},
    {OH_NN_OPS_ALL, 2, 1, {integer(OH_NN_ALL_KEEP_DIMS, "keep dims", 0)}, all_true},
    {OH_NN_OPS_ASSERT, 2, 1, {integer(OH_NN_ASSERT_SUMMARIZE, "summarize", 0)}, assertion},
    {OH_NN_OPS_COS, 1, 1, {}, same("Cos")},
    {OH_NN_OPS_LOG, 1, 1, {}, same("Log")},
    {OH_NN_OPS_LOGICAL_AND, 2, 1, {}, same("And")},
    {OH_NN_OPS_LOGICAL_NOT, 1, 1, {}, same("Not")},
    {OH_NN_OPS_MOD, 2, 1, {}, binary("Mod", {{"fmod", 1}})},
    {OH_NN_OPS_NEG, 1, 1, {}, same("Neg")},
    {OH_NN_OPS_RECIPROCAL, 1, 1, {}, same("Reciprocal")},
    {OH_NN_OPS_SIN, 1, 1, {}, same("Sin")},
    {OH_NN_OPS_WHERE, 3, 1, {}, same("Where")},
    {OH_NN_OPS_SPARSE_TO_DENSE, 3, 1, {}, scatter_into_zeros},
    {OH_NN_OPS_LOGICAL_OR, 2, 1, {}, same("Or")},
    {OH_NN_OPS_CEIL, 1, 1, {}, same("Ceil")},
    {OH_NN_OPS_CROP, 2, 1, {axis(OH_NN_CROP_AXIS, 0), list(OH_NN_CROP_OFFSET, "offsets")}, crop},
    {OH_NN_OPS_DETECTION_POST_PROCESS, 3, 4,
     {integer(OH_NN_DETECTION_POST_PROCESS_INPUT_SIZE, "input size", 0),
      reals(OH_NN_DETECTION_POST_PROCESS_SCALE, "scales"),
      real(OH_NN_DETECTION_POST_PROCESS_NMS_IOU_THRESHOLD, "overlap threshold"),
      real(OH_NN_DETECTION_POST_PROCESS_NMS_SCORE_THRESHOLD, "score threshold", 0),
      integer(OH_NN_DETECTION_POST_PROCESS_MAX_DETECTIONS, "most detections"),
      integer(OH_NN_DETECTION_POST_PROCESS_DETECTIONS_PER_CLASS, "detections per class"),
      integer(OH_NN_DETECTION_POST_PROCESS_MAX_CLASSES_PER_DETECTION, "classes per detection", 1),
      integer(OH_NN_DETECTION_POST_PROCESS_NUM_CLASSES, "classes"),
      flag(OH_NN_DETECTION_POST_PROCESS_USE_REGULAR_NMS, "regular"),
      flag(OH_NN_DETECTION_POST_PROCESS_OUT_QUANTIZED, "quantized")},
     detection_post_process},
    {OH_NN_OPS_FLOOR, 1, 1, {}, same("Floor")},
    {OH_NN_OPS_L2_NORMALIZE, 1, 1,
     {list(OH_NN_L2_NORMALIZE_AXIS, "axes"), real(OH_NN_L2_NORMALIZE_EPSILON, "epsilon", 1e-6),
      activation(OH_NN_L2_NORMALIZE_ACTIVATION_TYPE)},
     l2_normalize},
    {OH_NN_OPS_LOG_SOFTMAX, 1, 1, {axis(OH_NN_LOG_SOFTMAX_AXIS, 0)}, along_axis("LogSoftmax")},
    {OH_NN_OPS_LRN, 1, 1,
     {integer(OH_NN_LRN_DEPTH_RADIUS, "radius", 0), real(OH_NN_LRN_BIAS, "bias", 0), real(OH_NN_LRN_ALPHA, "alpha", 0),
      real(OH_NN_LRN_BETA, "beta", 0), choice(OH_NN_LRN_NORM_REGION, "region", OH_NN_INT32, 0)},
     local_response_norm},
    {OH_NN_OPS_MINIMUM, 2, 1, {}, binary("Min")},
    {OH_NN_OPS_RANK, 1, 1, {}, [](T t) { return constant(t.stored_input(0).rank()); }},
    {OH_NN_OPS_REDUCE_MAX, 2, 1,
     reducing(OH_NN_REDUCE_MAX_KEEP_DIMS, OH_NN_REDUCE_MAX_REDUCE_TO_END, OH_NN_REDUCE_MAX_COEFF),
     reduction("ReduceMax")},
    {OH_NN_OPS_REDUCE_MIN, 2, 1,
     reducing(OH_NN_REDUCE_MIN_KEEP_DIMS, OH_NN_REDUCE_MIN_REDUCE_TO_END, OH_NN_REDUCE_MIN_COEFF),
     reduction("ReduceMin")},
    {OH_NN_OPS_REDUCE_SUM, 2, 1,
     reducing(OH_NN_REDUCE_SUM_KEEP_DIMS, OH_NN_REDUCE_SUM_REDUCE_TO_END, OH_NN_REDUCE_SUM_COEFF),
     reduction("ReduceSum")},
    {OH_NN_OPS_ROUND, 1, 1, {}, same("Round")},
    {OH_NN_OPS_SCATTER_ND, 3, 1, {}, scatter_into_zeros},
    {OH_NN_OPS_SPACE_TO_DEPTH, 1, 1, {integer(OH_NN_SPACE_TO_DEPTH_BLOCK_SIZE, "block")}, space_to_depth},
    {OH_NN_OPS_SWISH, 1, 1, {}, [](T t) { return swish(t.input(0)); }},
    {OH_NN_OPS_REDUCE_L2, 2, 1,
     reducing(OH_NN_REDUCE_L2_KEEP_DIMS, OH_NN_REDUCE_L2_REDUCE_TO_END, OH_NN_REDUCE_L2_COEFF), reduction("ReduceL2")},
    {OH_NN_OPS_HARD_SIGMOID, 1, 1, {}, same("HardSigmoid", {{"alpha", 1.0 / 6}})},
    {OH_NN_OPS_GATHER_ND, 2, 1, {}, same("GatherND")},
  };
  // clang-format on
}

}  // namespace

const Signature& signature_of(OH_NN_OperationType operation) {
  static const std::vector<Signature> kTable = make_table();
  const auto found = std::ranges::find(kTable, operation, &Signature::operation);
  check(found != kTable.end(), "there is no operation {}", static_cast<int>(operation));
  return *found;
}

}  // namespace runnel::nnrt
