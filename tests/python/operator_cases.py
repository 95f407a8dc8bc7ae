"""One-node models that are checked against a peer, on each device and in each form."""

from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

import runnel
from onnx_forms import FORMS, in_form
from support import f32

DOMAIN_VERSIONS = {"ai.onnx.ml": 3, "ai.onnx.preview.training": 1, "com.microsoft": 1}
IR_VERSION = 11


class Data:
    """Seeded arrays. Each test module has its own stream, so that its cases do not depend on what else is collected."""

    def __init__(self):
        self.random = np.random.default_rng(0)

    def normal(self, *shape, dtype=np.float32):
        return np.asarray(self.random.standard_normal(shape), dtype)

    def uniform(self, low, high, *shape):
        return np.asarray(self.random.uniform(low, high, shape), np.float32)

    def integers(self, low, high, *shape, dtype=np.int64):
        return np.asarray(self.random.integers(low, high, shape), dtype)

    def codes(self, dtype, *shape):
        return self.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, *shape, dtype=dtype)


def i32(values):
    return np.array(values, np.int32)


def i64(values):
    return np.array(values, np.int64)


def text(values):
    return np.array(values, object)


def type_of(value):
    if isinstance(value, list):
        return helper.make_sequence_type_proto(
            helper.make_tensor_type_proto(type_of(value[0]).tensor_type.elem_type, None)
        )
    if isinstance(value, dict):
        key = onnx.TensorProto.STRING if isinstance(next(iter(value)), str) else onnx.TensorProto.INT64
        return helper.make_map_type_proto(key, helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, []))
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)


def make_graph(nodes, inputs, outputs, **options):
    """`inputs` maps names to values of the right type, or just lists the names."""
    infos = [
        helper.make_value_info(name, type_of(inputs[name]))
        if isinstance(inputs, dict)
        else onnx.ValueInfoProto(name=name)
        for name in inputs
    ]
    return helper.make_graph(nodes, "graph", infos, [onnx.ValueInfoProto(name=name) for name in outputs], **options)


def make_model(graph, opset=21, versions=None, **options):
    domains = {"": opset, **DOMAIN_VERSIONS, **(versions or {})}
    imports = [helper.make_opsetid(domain, version) for domain, version in domains.items()]
    return helper.make_model(graph, opset_imports=imports, **{"ir_version": IR_VERSION, **options})


def run(model, feeds, device="cpu"):
    return list(runnel.load(model.SerializeToString(), device=device).run(feeds).values())


def open_unoptimized(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def by_onnxruntime(model, feeds):
    return open_unoptimized(model).run(None, feeds)


def by_onnx_evaluator(model, feeds):
    return ReferenceEvaluator(model).run(None, feeds)


def assert_same(actual, expected, atol=1e-5):
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        assert_same(f32(list(actual.values())), f32(list(expected.values())), atol)
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_same(actual_item, expected_item, atol)
    elif expected.dtype.kind == "f":
        rtol = 1e-3 if expected.dtype == np.float16 else 1e-4
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol, strict=True)
    elif expected.dtype.kind in "iu" and atol >= 1:
        np.testing.assert_allclose(actual, expected, rtol=0, atol=atol, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


@dataclass
class Case:
    model: onnx.ModelProto
    feeds: dict
    expect: object = by_onnxruntime
    """A function of the model and its inputs, or the outputs themselves."""
    atol: float = 1e-5

    def __str__(self):
        return f"{self.model.graph.node[-1].op_type}@{self.model.opset_import[0].version}"

    def check(self, device):
        expected = self.expect(self.model, self.feeds) if callable(self.expect) else self.expect
        for form in FORMS:
            assert_same(run(*in_form(form, self.model, self.feeds), device), list(expected), self.atol)


def case(operator, /, *inputs, at=21, versions=None, outputs=1, expect=by_onnxruntime, atol=1e-5, **attributes):
    """`operator` may start with a domain, `at` is the opset, and an input that is None is left out."""
    domain, _, name = operator.rpartition(".")
    values = [np.asarray(value) if isinstance(value, np.generic) else value for value in inputs]
    names = ["" if value is None else f"x{index}" for index, value in enumerate(values)]
    feeds = {name: value for name, value in zip(names, values, strict=True) if name}
    results = [f"y{index}" for index in range(outputs)] if isinstance(outputs, int) else outputs
    node = helper.make_node(name, names, results, domain=domain, **attributes)
    return Case(make_model(make_graph([node], feeds, filter(None, results)), at, versions), feeds, expect, atol)


def checking(cases):
    """A test of each case on each device."""

    @pytest.mark.parametrize("each", list(cases), ids=str)
    def test(each, device):
        each.check(device)

    return test
