"""Caches that grow from run to run. ONNX Runtime, or NumPy, is handed the whole cache each time."""

import numpy as np
import onnx.parser
import onnxruntime
import pytest

import runnel
from bench.accuracy import relative_error
from support import load

HEADS, KEY_HEADS, DEPTH = 4, 2, 16
# A prompt, single tokens past several moves of the cache, a second prompt, and tokens again.
LENGTHS = [11, *[1] * 40, 100, 3, *[1] * 5]
CACHES = {"present_k": "past_k", "present_v": "past_v"}

PLAIN = """
    present_k = Concat<axis = 2>(past_k, k_by_head)
    present_v = Concat<axis = 2>(past_v, v_by_head)
    two = Constant<value_ints = [2]>()
    twice = Constant<value_ints = [1, 1, 2, 1, 1]>()
    all_heads = Constant<value_ints = [0, 4, -1, 16]>()
    k_once = Unsqueeze(present_k, two)
    v_once = Unsqueeze(present_v, two)
    k_twice = Expand(k_once, twice)
    v_twice = Expand(v_once, twice)
    keys = Reshape(k_twice, all_heads)
    values = Reshape(v_twice, all_heads)
    turned = Transpose<perm = [0, 1, 3, 2]>(keys)
    scores = MatMul(q_by_head, turned)
    weights = Softmax(scores)
    y = MatMul(weights, values)
"""
BY_HEAD = "split = Constant<value_ints = [0, 0, -1, 16]>()" + "".join(
    f" {x}_split = Reshape({x}, split) {x}_by_head = Transpose<perm = [0, 2, 1, 3]>({x}_split)" for x in "qkv"
)
RESULTS = "y, present_k, present_v = "
SPELLINGS = {
    "plain": BY_HEAD + PLAIN,
    "standard": RESULTS + 'Attention<q_num_heads = 4, kv_num_heads = 2, is_causal = 1>(q, k, v, "", past_k, past_v)',
    "group query": RESULTS
    + "com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(q, k, v, past_k, past_v, last, total)",
    "sliding window": RESULTS
    + "com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2, local_window_size = 20>"
    "(q, k, v, past_k, past_v, last, total)",
    "multi-head": RESULTS
    + 'com.microsoft.MultiHeadAttention<num_heads = 2, unidirectional = 1>(k, k, v, "", "", "", past_k, past_v)',
}


def attention_model(body, element):
    new, cache = f"{element}[1, S, {KEY_HEADS * DEPTH}]", f"{element}[1, {KEY_HEADS}, ?, {DEPTH}]"
    model = onnx.parser.parse_model(f"""<ir_version: 11, opset_import: ["": 23, "com.microsoft": 1]>
        model ({element}[1, S, {HEADS * DEPTH}] q, {new} k, {new} v, {cache} past_k, {cache} past_v, int32[1] last,
               int32 total) => ({element}[] y, {cache} present_k, {cache} present_v) {{ {body} }}""")
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("element", "dtype", "tolerance"), [("float", np.float32, 1e-5), ("float16", np.float16, 5e-3)]
)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_attention_to_a_carried_cache(spelling, element, dtype, tolerance, device):
    oracle = onnxruntime.InferenceSession(attention_model(SPELLINGS[spelling], "float"))
    session = runnel.load(attention_model(SPELLINGS[spelling], element), device=device).session()
    past = dict.fromkeys(CACHES.values(), np.zeros((1, KEY_HEADS, 0, DEPTH), np.float32))
    for output, name in CACHES.items():
        session.carry(output, name, initial=past[name].astype(dtype))

    random = np.random.default_rng(0)
    for length, total in zip(LENGTHS, np.cumsum(LENGTHS), strict=True):
        counts = {"last": np.array([total - 1], np.int32), "total": np.array(total, np.int32)}
        sizes = {"q": HEADS, "k": KEY_HEADS, "v": KEY_HEADS}
        new = {x: random.standard_normal((1, length, heads * DEPTH)).astype(dtype) for x, heads in sizes.items()}
        wide = {x: value.astype(np.float32) for x, value in new.items()}
        expected, past["past_k"], past["past_v"] = oracle.run(None, wide | counts | past)
        assert relative_error(session.run(new | counts)["y"], expected) <= tolerance, total
    for name, cache in past.items():
        np.testing.assert_array_equal(session.state(name), cache)


APPEND = "present = Concat<axis = 1>(past, new)"
IN_A_BRANCH = f"""yes = Constant<value = bool {{1}}>()
    is_any = Cast<to = 9>(index)
    either = Or(yes, is_any)
    present = If(either) <then_branch = grow () => (float[] longer) {{ {APPEND.replace("present", "longer")} }},
                          else_branch = keep () => (float[] same) {{ same = Identity(past) }}>"""
LAST_SIX = """all = Concat<axis = 1>(past, new)
    first = Constant<value_ints = [-6]>()
    end = Constant<value_ints = [9999]>()
    one = Constant<value_ints = [1]>()
    present = Slice(all, first, end, one)"""


class Log:
    """A session that appends a column to a matrix, and returns all of it and one of its columns."""

    def __init__(self, body, rows, device):
        graph = f"""(float[{rows}, T] past, float[{rows}, 1] new, int64 index)
                    => (float[{rows}, U] present, float[{rows}, U] whole, float[{rows}] column) {{
            {body}
            whole = Identity(present)
            column = Gather<axis = 1>(present, index)
        }}"""
        self.rows = rows
        self.session = load(graph, device=device).session()
        self.session.carry("present", "past", initial=np.zeros((rows, 0), np.float32))

    def append(self, value, index=-1):
        return self.session.run({"new": self.columns([value]), "index": index})["whole"]

    def columns(self, values):
        return np.add.outer(np.arange(self.rows) * 1000, list(values)).astype(np.float32)


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize(("body", "kept"), [(APPEND, 99), (IN_A_BRANCH, 99), (LAST_SIX, 6)], ids=["", "if", "window"])
def test_nothing_that_the_caller_holds_changes_or_is_part_of_the_state(body, kept, rows, device):
    log = Log(body, rows, device)
    held = []
    for step in range(40):
        held.append((log.append(step), log.session.state("past")))
        if step % 2:
            for array in held[-1]:
                array[:] = -1
    for step, arrays in list(enumerate(held))[::2]:
        for array in arrays:
            np.testing.assert_array_equal(array, log.columns(range(step + 1))[:, -kept:])
    assert all((array == -1).all() for arrays in held[1::2] for array in arrays)


@pytest.mark.parametrize("body", [APPEND, IN_A_BRANCH], ids=["", "if"])
def test_a_run_that_fails_after_appending_leaves_the_cache_as_it_was(body, device):
    log = Log(body, 3, device)
    for step in range(20):
        np.testing.assert_array_equal(log.append(step), log.columns(range(step + 1)))
        with pytest.raises(runnel.Error, match="index"):
            log.append(-7, index=500)
        np.testing.assert_array_equal(log.session.state("past"), log.columns(range(step + 1)))


def test_a_grown_cache_can_be_reset_and_replaced(device):
    log = Log(APPEND, 3, device)
    for step in range(10):
        log.append(step)
    shorter = log.session.state("past")[:, :4]
    log.session.run({"past": shorter, "new": log.columns([50]), "index": 0})
    np.testing.assert_array_equal(log.append(51), log.columns([0, 1, 2, 3, 50, 51]))
    log.session.reset()
    np.testing.assert_array_equal(log.append(9), log.columns([9]))
