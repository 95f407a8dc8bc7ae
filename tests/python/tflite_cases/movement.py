"""Operators that move elements or find positions."""

import itertools

import numpy as np

from tflite_cases.making import (
    F32,
    I8,
    I32,
    I64,
    U8,
    add,
    flags,
    floats,
    int8_weights,
    like,
    numbers,
    result,
    weights,
    whole,
)
from tflite_models import (
    OPTIMIZED,
    Graph,
    Op,
    Tensor,
    fed,
    ints,
    options,
    scalar,
    stored,
    type_number,
)


def add_shapes():
    add("RESHAPE", [floats(2, 3, 4), ints(4, -1)])
    add("RESHAPE", [floats(2, 3, 4), fed(I32([4, 6]))], tag="computed")
    add("RESHAPE", [floats(2, 3, 4)], F32, options("Reshape", new_shape=[-1, 2]))
    add("RESHAPE", [floats(1, 1)], F32, options("Reshape", new_shape=[0]), tag="scalar")
    add("SQUEEZE", [floats(1, 3, 1, 2)], F32, options("Squeeze"))
    add("SQUEEZE", [floats(1, 3, 1, 2)], F32, options("Squeeze", squeeze_dims=[-2]))
    add("EXPAND_DIMS", [floats(3, 2), scalar(-1)])
    add("TRANSPOSE", [floats(2, 3, 4), ints(2, 0, -2)])
    add("TILE", [floats(2, 3), ints(2, 3)])
    add("SHAPE", [floats(2, 3)], I32, options("Shape", out_type=type_number(I32)))
    add("RANK", [floats(2, 3, 1)], I32)
    add("FILL", [fed(I32([2, 3])), fed(F32(1.5))])
    add("RANGE", [fed(I32(9)), fed(I32(-2)), fed(I32(-3))], I32)
    add("RANGE", [scalar(0.5, F32), fed(F32(3)), scalar(0.75, F32)])
    add("BROADCAST_TO", [floats(3, 1), ints(2, 3, 4)], resolver=OPTIMIZED)
    add("BROADCAST_ARGS", [fed(I32([3, 1])), fed(I32([2, 1, 4]))], I32, resolver=OPTIMIZED)
    add("PACK", [floats(2, 3), floats(2, 3)], F32, options("Pack", values_count=2, axis=-1))
    add("UNPACK", [floats(2, 3, 4)], [F32] * 3, options("Unpack", num=3, axis=1))


def add_movement():
    for dtype in [F32, U8, I8]:
        x = numbers(dtype, 2, 4, 6, 8)
        amounts = stored(I32([[0, 0], [1, 2], [3, 0], [0, 1]]))
        add("PAD", [x, amounts], like(x))
        add("PADV2", [x, amounts, stored(np.array(3, dtype), x.scale, x.zero_point)], like(x))
        for mode in [0, 1]:
            add("MIRROR_PAD", [x, amounts], like(x), options("MirrorPad", mode=mode))
        add("CONCATENATION", [x, numbers(dtype, 2, 4, 6, 3)], like(x), options("Concatenation", axis=-1))
        add("SPLIT", [scalar(2), x], [like(x) for _ in range(3)], options("Split", num_splits=3))
        add("SLICE", [x, ints(1, 0, 2, 3), ints(1, -1, 3, -1)], like(x))
        add("DEPTH_TO_SPACE", [x], like(x), options("DepthToSpace", block_size=2))
        add("SPACE_TO_DEPTH", [x], like(x), options("SpaceToDepth", block_size=2))
        add("SPACE_TO_BATCH_ND", [x, ints(2, 3), stored(I32([[1, 1], [3, 0]]))], like(x))
        add("BATCH_TO_SPACE_ND", [numbers(dtype, 12, 2, 3, 2), ints(2, 3), stored(I32([[0, 1], [2, 1]]))], like(x))
    add("SPACE_TO_BATCH_ND", [floats(2, 5, 3), ints(2), stored(I32([[0, 1]]))])
    add("BATCH_TO_SPACE_ND", [floats(4, 3, 3), ints(2), stored(I32([[0, 1]]))])
    unlike = [numbers(U8, 2, 9), numbers(U8, 3, 9, reach=2, shift=-30)]
    add("CONCATENATION", unlike, result(U8, 3), options("Concatenation"), tag="unlike_scales")
    add("SPLIT_V", [floats(2, 9), ints(2, -1, 3), scalar(-1)], [F32] * 3, options("SplitV", num_splits=3))
    add("SLICE", [floats(4, 5), fed(I32([1, 2])), fed(I32([-1, 2]))], tag="computed")
    add("REVERSE_V2", [floats(2, 3, 4), ints(1, 2)])
    add(
        "REVERSE_SEQUENCE",
        [floats(2, 3, 5), fed(I32([5, 1, 3]))],
        F32,
        options("ReverseSequence", seq_dim=2, batch_dim=1),
    )
    for begin, end, step, masks in [
        ([1, -4, 0], [3, 9, 6], [1, 2, 3], {}),
        ([3, -1, 4], [0, -9, 0], [-1, -2, -3], {}),
        ([1, 2, 3], [2, 3, 4], [1, -1, -2], {"begin_mask": 0b011, "end_mask": 0b110}),
        ([-1, 2], [0, 3], [1, 1], {"shrink_axis_mask": 0b11}),
        ([0, 1], [0, 4], [1, 2], {"ellipsis_mask": 0b01}),
        (
            [1, 0, 0, 2],
            [3, 0, 0, 3],
            [1] * 4,
            {"new_axis_mask": 0b0010, "ellipsis_mask": 0b0100, "shrink_axis_mask": 8},
        ),
        ([1, 1, 2], [2, 3, 2], [1, 1, 1], {"offset": True}),
        ([2, 0, 0], [2, 5, 6], [1, 1, 1], {}),
    ]:
        # LiteRT fails on the last two if their bounds are computed.
        for given in [stored] if "offset" in masks or begin[0] == end[0] == 2 else [stored, fed]:
            bounds = [given(I32(begin)), given(I32(end)), ints(*step)]
            add("STRIDED_SLICE", [floats(4, 5, 6), *bounds], F32, options("StridedSlice", **masks), tag=given.__name__)


def add_indexing():
    for axis, batch_dims in [(0, 0), (-1, 0), (1, 1), (2, 1), (3, 2)]:
        picks = whole(3, 4, 2, low=0, high=3)
        add("GATHER", [floats(3, 4, 5, 3), picks], F32, options("Gather", axis=axis, batch_dims=batch_dims))
    add("GATHER", [stored(np.array([b"a", b"", b"ccc"], object)), fed(I32([2, 0]))], object, options("Gather"))
    add("GATHER_ND", [floats(3, 4, 5), whole(2, 6, 2, low=0, high=3, dtype=I64)])
    add("SCATTER_ND", [whole(9, 2, low=0, high=3), floats(9, 2), ints(3, 4, 2)])
    add("SPARSE_TO_DENSE", [fed(I32([[0, 1], [2, 2]])), ints(3, 4), floats(2), fed(F32(7))])
    add("SPARSE_TO_DENSE", [fed(I32([1, 3])), ints(5), fed(F32(2)), fed(F32(7))])
    for table in [weights(6, 4), int8_weights(6, 4), int8_weights(6, 4, axis=0)]:
        add("EMBEDDING_LOOKUP", [fed(I32([5, 0, 5])), table])
    add("DYNAMIC_UPDATE_SLICE", [floats(3, 5, 4), floats(2, 2, 4), fed(I32([-1, 4, 0]))], resolver=OPTIMIZED)
    add("SEGMENT_SUM", [floats(5, 2), fed(I32([0, 0, 1, 2, 2]))])
    for name, x in itertools.product(["SUM", "PROD", "MIN", "MAX"], [floats(2, 3, 2), whole(2, 3, 2)]):
        ids = fed(I32([[0, 3, -1], [3, 1, 0]]))
        add(f"UNSORTED_SEGMENT_{name}", [x, ids, scalar(4)], x.dtype, resolver=OPTIMIZED)
    for axis in [0, -1]:
        add(
            "ONE_HOT",
            [fed(I32([[0, 3], [-1, 9]])), scalar(4), fed(F32(5)), fed(F32(-1))],
            F32,
            options("OneHot", axis=axis),
        )
    add("MATRIX_DIAG", [floats(2, 3)])
    add("MATRIX_SET_DIAG", [floats(2, 4, 3), floats(2, 3)])
    add("MATRIX_SET_DIAG", [floats(3, 4), floats(3)])
    for name, dtype, index in itertools.product(["ArgMax", "ArgMin"], [F32, U8], [I32, I64]):
        table = options(name, output_type=type_number(index))
        add(f"ARG_{name[3:].upper()}", [numbers(dtype, 3, 40, 5), ints(-2)], index, table)
    add("TOPK_V2", [whole(3, 12), scalar(4)], [I32, I32])
    add("UNIQUE", [whole(20, low=0, high=7)], [I32, I32], options("Unique"))
    add("WHERE", [flags(3, 4)], I64)


def add_stablehlo():
    def combining(name):
        a, b = Tensor(), Tensor()
        return [Graph([Op(name, [a, b], [Tensor()])], [a, b]) if name else Graph([], [a, b], [b])]

    for name in ["ADD", "MULTIPLY", "MAXIMUM", "MINIMUM", "AND"]:
        add(f"STABLEHLO_{name}", [whole(2, 3), whole(2, 3)], I32, resolver=OPTIMIZED)
    add("STABLEHLO_SHIFT_LEFT", [whole(5), whole(5, low=0)], I32, resolver=OPTIMIZED)
    add("DILATE", [floats(3, 4), ints(2, 3), fed(F32(7))], resolver=OPTIMIZED)
    table = options("StablehloPad", edge_padding_low=[1, -1], edge_padding_high=[0, 2], interior_padding=[0, 2])
    add("STABLEHLO_PAD", [floats(3, 4), fed(F32(7))], F32, table, resolver=OPTIMIZED)
    window = [stored(I64(values)) for values in [[2, 3], [1, 2], [2, 1]]]
    add(
        "REDUCE_WINDOW",
        [floats(6, 7), scalar(1, F32), *window],
        F32,
        options("ReduceWindow", reduce_function=1),
        resolver=OPTIMIZED,
    )
    table = options(
        "StablehloReduceWindow",
        window_dimensions=[2, 3],
        window_strides=[1, 2],
        base_dilations=[2, 1],
        window_dilations=[1, 2],
        padding=[1, 0, 2, 1],
        body_subgraph_index=1,
    )
    add(
        "STABLEHLO_REDUCE_WINDOW",
        [floats(4, 7), scalar(-1, F32)],
        F32,
        table,
        subgraphs=combining("STABLEHLO_MAXIMUM"),
        resolver=OPTIMIZED,
    )
    starts = fed(I64([[[0, 0], [1, 0], [2, 1]], [[0, 1], [1, 1], [9, 2]]]))
    table = options(
        "StablehloGather",
        offset_dims=[2, 3],
        collapsed_slice_dims=[0],
        start_index_map=[1, 0],
        index_vector_dim=2,
        slice_sizes=[1, 2, 2],
    )
    add("STABLEHLO_GATHER", [floats(3, 4, 2), starts], Tensor(shape=(2, 3, 2, 2)), table, resolver=OPTIMIZED)
    table = options(
        "StablehloScatter",
        update_window_dims=[2, 3],
        inserted_window_dims=[0],
        scatter_dims_to_operand_dims=[1, 0],
        index_vector_dim=2,
        update_computation_subgraph_index=1,
    )
    for name in ["STABLEHLO_ADD", None]:
        add(
            "STABLEHLO_SCATTER",
            [floats(3, 4, 2), starts, floats(2, 3, 2, 2)],
            F32,
            table,
            subgraphs=combining(name),
            resolver=OPTIMIZED,
        )


FAMILIES = [add_shapes, add_movement, add_indexing, add_stablehlo]
