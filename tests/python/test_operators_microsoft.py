"""The float operators of the com.microsoft domain."""

from itertools import product

import numpy as np

from operator_cases import Data, by_onnxruntime, case, checking, i32, i64, text
from support import f32

data = Data()
normal = data.normal


def microsoft(name, *inputs, **options):
    return case(f"com.microsoft.{name}", *inputs, **options)


def fused():
    x = normal(2, 3, 8)
    yield microsoft("Gelu", x)
    yield microsoft("BiasGelu", x, normal(8))
    yield microsoft("FastGelu", x, normal(8))
    yield microsoft("QuickGelu", x)
    for activation, parameters in {
        "Relu": [],
        "LeakyRelu": [0.1],
        "Clip": [0.0, 2.0],
        "HardSigmoid": [0.3, 0.4],
    }.items():
        options = {"activation_params": parameters} if parameters else {}
        yield microsoft(
            "FusedConv",
            normal(1, 2, 5, 5),
            normal(3, 2, 3, 3),
            normal(3),
            normal(1, 3, 3, 3),
            activation=activation,
            **options,
        )
    yield microsoft(
        "FusedGemm",
        normal(3, 4),
        normal(5, 4),
        normal(5),
        transB=1,
        alpha=0.5,
        activation="LeakyRelu",
        activation_alpha=0.2,
    )
    for flags in product([0, 1], repeat=4):
        options = dict(zip(["transA", "transB", "transBatchA", "transBatchB"], flags, strict=True))
        yield microsoft("FusedMatMul", normal(3, 3, 3, 3), normal(3, 3, 3, 3), alpha=0.7, **options)
    for metric in ["euclidean", "sqeuclidean"]:
        yield microsoft("CDist", normal(3, 4), normal(5, 4), metric=metric)
    yield microsoft("ExpandDims", x, i32(-2))
    yield microsoft("Range", i32(2), i32(6))
    yield microsoft("Trilu", x, i64(1), upper=0)
    yield microsoft("GatherND", x, i32([[1, 2]]))
    yield microsoft("GridSample", normal(1, 2, 3, 3), data.uniform(-1, 1, 1, 2, 2, 2), mode="bilinear")


def normalizations():
    x, with_sum = normal(2, 3, 8), ["y", "", "", "sum"]
    for skip in [normal(2, 3, 8), normal(3, 8)]:
        yield microsoft("SkipLayerNormalization", x, skip, normal(8), normal(8), normal(8), outputs=with_sum)
        yield microsoft("SkipSimplifiedLayerNormalization", x, skip, normal(8), outputs=with_sum, epsilon=0.01)
    tokens, segments = data.integers(0, 9, 2, 3, dtype=np.int32), data.integers(0, 2, 2, 3, dtype=np.int32)
    tables, affine = (normal(9, 8), normal(5, 8)), (normal(8), normal(8))
    yield microsoft(
        "EmbedLayerNormalization",
        tokens,
        segments,
        *tables,
        normal(2, 8),
        *affine,
        i32([[1, 1, 0], [1, 0, 0]]),
        outputs=3,
    )
    yield microsoft("EmbedLayerNormalization", tokens, None, *tables, None, *affine, None, i32([[4, 0, 2]]), outputs=2)


def padding_masks(keys):
    by_key = i32([[1] * keys, [1] * (keys - 2) + [0, 0]])
    return [None, i32([keys, 2]), i32([keys, 3, 1, 0]), by_key, np.tril(np.ones((2, 4, keys), np.int32), 1)]


def attentions():
    projection = normal(2, 4, 8), normal(8, 24) / 3, normal(24)
    for mask in padding_masks(4):
        yield microsoft("Attention", *projection, mask, num_heads=2)
    yield microsoft("Attention", *projection, None, None, normal(1, 2, 4, 4), num_heads=2, scale=0.3)
    yield microsoft(
        "Attention", *projection, padding_masks(7)[3], normal(2, 2, 2, 3, 4), num_heads=2, unidirectional=1, outputs=2
    )
    yield microsoft("Attention", *projection, num_heads=2, qkv_hidden_sizes=[6, 6, 12])


def multi_head_attentions():
    queries, keys, values = normal(2, 4, 8), normal(2, 5, 8), normal(2, 5, 6)
    for index in [0, 1, 3, 4]:
        yield microsoft(
            "MultiHeadAttention",
            queries,
            keys,
            values,
            normal(22),
            padding_masks(5)[index],
            normal(2, 1, 4, 5),
            num_heads=2,
        )
    for bias in [None, normal(24)]:
        yield microsoft("MultiHeadAttention", queries, normal(2, 2, 5, 4), normal(2, 2, 5, 4), bias, num_heads=2)
    past = normal(2, 2, 3, 4), normal(2, 2, 3, 4)
    for causal in [0, 1]:
        yield microsoft(
            "MultiHeadAttention",
            queries,
            normal(2, 4, 8),
            normal(2, 4, 8),
            normal(24),
            None,
            None,
            *past,
            num_heads=2,
            unidirectional=causal,
            outputs=3,
        )


def rotations():
    for interleaved, ids in product([0, 1], [i64([2]), data.integers(0, 9, 2, 3)]):
        tables = normal(9, 4), normal(9, 4)
        yield microsoft("RotaryEmbedding", normal(2, 3, 16), ids, *tables, interleaved=interleaved)
        yield microsoft(
            "RotaryEmbedding",
            normal(2, 2, 3, 12),
            ids,
            *tables,
            interleaved=interleaved,
            rotary_embedding_dim=8,
            num_heads=2,
        )


def group_query_attentions():
    """A first prompt, a later one, single tokens, and a cache with room to spare."""
    for batch, new, cached, total in [(2, 4, 0, 4), (1, 3, 2, 5), (2, 1, 5, 6)]:
        fresh = normal(batch, new, 64), normal(batch, new, 32), normal(batch, new, 32)
        state = normal(batch, 2, cached, 16), normal(batch, 2, cached, 16), i32([total - 1] * batch), i32(total)
        tables = normal(9, 8), normal(9, 8)
        common = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}
        for options in [{}, {"local_window_size": 2}, {"softcap": 1.5, "scale": 0.5}, {"smooth_softmax": 1}]:
            yield microsoft("GroupQueryAttention", *fresh, *state, **options, **common)
        for interleaved in [0, 1]:
            packed = np.concatenate(fresh, 2), None, None
            yield microsoft(
                "GroupQueryAttention", *packed, *state, *tables, do_rotary=1, rotary_interleaved=interleaved, **common
            )
        extras = data.integers(0, 9, batch, new), normal(batch, 1, new, total), normal(4)
        yield microsoft("GroupQueryAttention", *fresh, *state, *tables, *extras, do_rotary=1, **common)
    cache = np.pad(normal(2, 2, 3, 16), [(0, 0), (0, 0), (0, 5), (0, 0)])
    cache[1, :, 2] = 0
    yield microsoft("GroupQueryAttention", *fresh, cache, cache * f32(2), i32([3, 2]), i32(4), **common)


def normalizing_group_query_attention():
    """ONNX Runtime has this only for GPUs, so it gets queries and keys that NumPy has normalized."""
    queries, keys, values, weights = normal(1, 3, 32), normal(1, 3, 16), normal(1, 3, 16), normal(2, 16)
    rest = values, None, None, i32([2]), i32(3), normal(9, 8), normal(9, 8)
    options = {"num_heads": 2, "kv_num_heads": 1, "do_rotary": 1, "outputs": 3}

    def normalized(x, weight):
        heads = x.reshape(-1, 16)
        return (heads / np.sqrt((heads**2).mean(1, keepdims=True) + 0.5) * weight).reshape(x.shape)

    plain = microsoft("GroupQueryAttention", *map(normalized, (queries, keys), weights), *rest, **options)
    options["expect"] = by_onnxruntime(plain.model, plain.feeds)
    yield microsoft("GroupQueryAttention", queries, keys, *rest, *[None] * 5, *weights, qk_norm_epsilon=0.5, **options)


def tokenizers():
    sentences = text([["I love  it; déjà vu", "x"], ["one;two three", ""]])
    for rule, mark in product([{"tokenexp": "[a-zéà]+"}, {"separators": [" ", ";+"]}, {"separators": [""]}], [0, 1]):
        shortest = 1 if rule == {"separators": [""]} else 3
        yield microsoft("Tokenizer", sentences, mark=mark, mincharnum=shortest, pad_value="#", **rule)


test_fused = checking(fused())
test_normalization = checking(normalizations())
test_attention = checking(attentions())
test_multi_head_attention = checking(multi_head_attentions())
test_rotary_embedding = checking(rotations())
test_group_query_attention = checking(group_query_attentions())
test_normalizing_group_query_attention = checking(normalizing_group_query_attention())
test_tokenizer = checking(tokenizers())
