"""Loops, sequences, random numbers and gradients."""

import numpy as np
import onnx
import pytest
from onnx.parser import parse_graph

import runnel
from operator_cases import Case, Data, case, checking, i64, make_model, run
from support import f32

data = Data()
normal = data.normal


def graph_case(source, at=21, expect=None, **feeds):
    return Case(make_model(parse_graph(source), at), feeds, *([] if expect is None else [expect]))


def scans():
    body = parse_graph("""body (float[2] total, float[2] a, float[2] b)
        => (float[2] next, float[2] each, float[2] same) {
        product = Mul(a, b)  next = Add(total, product)  each = Neg(next)  same = Identity(a)
    }""")
    common = {"body": body, "num_scan_inputs": 2, "outputs": 3}
    orientation = {"scan_input_axes": [1, 0], "scan_input_directions": [0, 1], "scan_output_axes": [-1, 0]}
    yield case("Scan", normal(2), normal(2, 5), normal(5, 2), scan_output_directions=[1, 0], **orientation, **common)
    yield case(
        "Scan", i64([5, 2, 3]), normal(3, 2), normal(3, 5, 2), normal(3, 5, 2), at=8, directions=[0, 1], **common
    )


def loops():
    growing = """g (int64 n, float[1] x) => (float[N] y, int64[M] rounds) {
        go = Constant<value = bool {1}>()
        y, rounds = Loop(n, go, x) <body = b (int64 i, bool c, float[K] s) => (bool again, float[L] t, int64 j) {
            t = Concat<axis = 0>(s, x)  j = Identity(i)  three = Constant<value = int64 {3}>()  again = Less(i, three)
        }>
    }"""
    for count in [0, 2, 9]:
        yield graph_case(growing, n=i64(count), x=normal(1))
    collecting = """g (float[4, 3] x, int64 n) => (float[A, B] y, float[3] last) {
        empty = SequenceEmpty()  go = Constant<value = bool {1}>()
        rows = Loop(n, go, empty) <body = b (int64 i, bool c, seq(float[3]) s) => (bool again, seq(float[3]) t) {
            again = Identity(c)  row = Gather(x, i)
            front = Constant<value = int64 {0}>()  t = SequenceInsert(s, row, front)
        }>
        stacked = ConcatFromSequence<axis = -1, new_axis = 1>(rows)  y = Relu(stacked)
        end = Constant<value = int64 {-1}>()  last = SequenceAt(rows, end)
    }"""
    yield graph_case(collecting, x=normal(4, 3), n=i64(3))


def sequences():
    x, items = normal(2, 70), [normal(2, 3), normal(2, 1), normal(2, 0)]
    for split in [None, i64(2), i64(30), i64([69, 0, 1])]:
        yield case("SplitToSequence", x, split, axis=1, keepdims=int(split is not None))
    yield case("ConcatFromSequence", items, axis=-1)
    yield case("SequenceErase", items, i64(-2))
    yield case("SequenceInsert", items, normal(5), i64(3))
    yield case("SequenceLength", items)


def gradients():
    source = """g (float[3, 4] x, float[4, 2] w, float[2] b) => (float[4, 2] dw, float[2] db) {
        product = MatMul(x, w)  shifted = Add(product, b)  y = Tanh(shifted)  squares = Mul(y, y)
        loss = ReduceMean(squares)
        dw, db = ai.onnx.preview.training.Gradient<xs = ["w", "b"], zs = ["x"], y = "loss">(w, b, x)
    }"""
    x, w, b = normal(3, 4), normal(4, 2), normal(2)
    y = np.tanh(x @ w + b)
    before_tanh = 2 * y * (1 - y * y) / y.size
    yield graph_case(source, expect=[x.T @ before_tanh, before_tanh.sum(0)], x=x, w=w, b=b)


test_scan = checking(scans())
test_loop = checking(loops())
test_sequence = checking(sequences())
test_gradient = checking(gradients())

COUNT = 20_000
FIVE_SIGMAS = 5 / np.sqrt(COUNT)


@pytest.mark.parametrize(
    ("each", "mean", "deviation"),
    [
        (case("RandomNormal", shape=[COUNT], mean=3.0, scale=2.0, seed=1.0), 3, 2),
        (case("RandomNormalLike", np.zeros(COUNT), seed=2.0), 0, 1),
        (case("RandomUniform", shape=[COUNT], low=1.0, high=4.0, seed=3.0), 2.5, 3 / np.sqrt(12)),
        (case("RandomUniformLike", np.zeros(COUNT), dtype=onnx.TensorProto.FLOAT, seed=4.0), 0.5, 1 / np.sqrt(12)),
        (case("Bernoulli", np.full(COUNT, 0.2), seed=5.0), 0.2, 0.4),
        (case("Multinomial", f32([[0, -np.inf, np.log(4)]]), sample_size=COUNT, seed=6.0), 1.6, 0.8),
    ],
    ids=str,
)
def test_random_numbers_have_their_distribution(each, mean, deviation, device):
    [values] = run(each.model, each.feeds, device)
    assert values.size == COUNT
    assert values.mean() == pytest.approx(mean, abs=deviation * FIVE_SIGMAS)
    assert values.std() == pytest.approx(deviation, rel=FIVE_SIGMAS)


def test_a_seed_repeats_between_loads_and_not_between_runs(device):
    content = case("RandomUniform", shape=[4], seed=7.0).model.SerializeToString()
    first, second = (runnel.load(content, device=device) for _ in range(2))
    draws = [model.run({})["y0"].tolist() for model in (first, second, first)]
    assert draws[0] == draws[1] != draws[2]
