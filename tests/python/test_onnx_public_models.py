"""The public models that hold rarer operators or older versions, against ONNX Runtime on seeded inputs."""

import numpy as np
import onnx
import pytest

import runnel
from operator_cases import Data, assert_same, by_onnxruntime, i64, make_model

BATCH = 5


def seeded_input(data, info, name):
    shape = [size if isinstance(size, int) else BATCH for size in info.shape]
    if info.dtype.kind == "O":
        return data.random.choice(np.array(["C", "S", "female", "male", "1", "3", "missing"], object), shape)
    if info.dtype.kind in "iu":
        return data.integers(0, 127, *shape, dtype=info.dtype)
    return data.uniform(0, 8 if "iris" in name else 1, *shape).astype(info.dtype)


@pytest.mark.parametrize(
    "name",
    [
        "dtln_stage1",
        "magika_standard_v3_3",
        "micro_kws_f32",
        "micro_kws_qdq_int8",
        "micro_kws_qoperator_int8",
        "mnist_cntk_opset7",
        "mnist_pytorch_opset9",
        "openwakeword_computer",
        "sklearn_logistic_regression_mnist",
        "sklearn_random_forest_iris",
        "sklearn_titanic_pipeline",
    ],
)
def test_agrees_with_onnxruntime(test_models, device, name):
    path = test_models / "onnx" / f"{name}.onnx"
    model, data = runnel.load(path, device=device), Data()
    for _ in range(3):
        feeds = {info.name: seeded_input(data, info, name) for info in model.inputs}
        assert_same(list(model.run(feeds).values()), by_onnxruntime(onnx.load(path), feeds))


@pytest.mark.parametrize(("rate", "samples"), [(16000, 576), (8000, 288)])
def test_voice_detector_from_the_newer_exporter(test_models, device, rate, samples):
    path, data = test_models / "onnx" / "silero_vad_opset18.onnx", Data()
    feeds = {"input": data.normal(2, samples), "state": data.normal(2, 2, 128), "sr": np.array(rate)}
    assert_same(list(runnel.load(path, device=device).run(feeds).values()), by_onnxruntime(onnx.load(path), feeds))


def modernized(model):
    """Biases broadcast from the end, and Reshape takes its shape as an input."""
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "Add":
            weights[node.input[1]].dims.extend([1, 1])
            node.ClearField("attribute")
        if node.op_type == "Reshape":
            node.input.append(f"{node.output[0]}/shape")
            model.graph.initializer.append(onnx.numpy_helper.from_array(i64(node.attribute.pop().ints), node.input[1]))
    nodes = [
        onnx.helper.make_node(
            node.op_type, node.input, node.output, **{a.name: list(a.ints) or a.i for a in node.attribute}
        )
        for node in model.graph.node
    ]
    inputs = [info for info in model.graph.input if info.name not in weights]
    return make_model(onnx.helper.make_graph(nodes, "modern", inputs, model.graph.output, model.graph.initializer))


def test_model_from_before_opsets(test_models, device):
    """ONNX Runtime cannot load it as it is, so it gets the same network in today's spelling."""
    path = test_models / "onnx" / "super_resolution_ir1.onnx"
    model = runnel.load(path, device=device)
    feeds = {model.inputs[0].name: Data().uniform(0, 1, *model.inputs[0].shape)}
    assert_same(list(model.run(feeds).values()), by_onnxruntime(modernized(onnx.load(path)), feeds))
