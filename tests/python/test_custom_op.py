"""Operators that users register."""

import numpy as np
import pytest

import runnel
from support import f32, load

pytestmark = pytest.mark.any_isa


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize("infer", [None, lambda a, b, **_: a])
def test_it_runs_between_other_operators_at_any_size(device, infer):
    runnel.register_op("other", "ScaledSum", lambda a, b, scale: (a + b) * np.float32(scale), infer)
    model = load(
        "(float[N] x) => (float[N] y) { a = Relu(x) b = other.ScaledSum<scale = 2.0>(a, x) y = Neg(b) }", device=device
    )
    assert model.run(f32([-1, 3]))["y"].tolist() == [2, -12]
    assert model.run(f32([1, 2, -4]))["y"].tolist() == [-4, -8, 8]


def test_it_gets_attributes_and_missing_inputs_and_gives_several_outputs():
    seen = []

    def function(x, missing, last, **attributes):
        seen.append((missing, attributes))
        x[:] = 0  # A copy, so the caller's array stays as it is.
        return np.array([len(x)]), [last, last]

    runnel.register_op("other", "Probe", function)
    attributes = 'i = 3, s = "é", ints = [1, 2], t = float[1] {5}'
    model = load(f"(float[2] x) => (int64[1] n, seq(float[2]) both) {{ n, both = other.Probe<{attributes}>(x, , x) }}")
    x = f32([1, 2])
    outputs = model.run(x)
    assert seen == [(None, {"i": 3, "s": "é", "ints": [1, 2], "t": f32([5])})]
    assert outputs["n"].tolist() == [2]
    assert [item.tolist() for item in outputs["both"]] == [[1, 2], [1, 2]]
    assert x.tolist() == [1, 2]


def test_its_inference_describes_the_output_and_is_held_to_it():
    def infer(x):
        return runnel.TensorInfo("", np.dtype("float32"), (x.shape[0], 2))

    runnel.register_op("other", "Twice", lambda x: np.stack([x[:2], x[:2]], axis=1), infer)
    model = load("(float[N] x) => (float[A, B] y) { y = other.Twice(x) }")
    assert model.outputs[0].shape == ("A", 2)
    with pytest.raises(runnel.Error, match=r"gave float32\[2, 2\] as output 0, which was inferred as float32\[3, 2\]"):
        model.run(f32([1, 2, 3]))
    assert model.run(f32([1, 2]))["y"].tolist() == [[1, 1], [2, 2]]


def test_what_it_raises_reaches_the_caller_and_the_model_stays_usable():
    runnel.register_op("other", "Inverse", lambda x: f32([1 / float(x[0])]))
    model = load("(float[1] x) => (float[1] y) { y = other.Inverse(x) }")
    with pytest.raises(ZeroDivisionError):
        model.run(f32([0]))
    assert model.run(f32([4]))["y"].tolist() == [0.25]


def test_a_loaded_model_keeps_the_function_that_it_was_loaded_with():
    graph = "(float[1] x) => (float[1] y) { y = other.Version(x) }"
    runnel.register_op("other", "Version", lambda _: f32([1]))
    first = load(graph)
    runnel.register_op("other", "Version", lambda _: f32([2]))
    assert [model.run(f32([0]))["y"].item() for model in (first, load(graph))] == [1, 2]


def test_a_standard_operator_cannot_be_replaced():
    with pytest.raises(runnel.InvalidArgumentError, match="has an operator Relu of its own"):
        runnel.register_op("ai.onnx", "Relu", lambda x: x)
