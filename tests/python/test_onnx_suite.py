"""The onnx package's back-end suite, compared by its own rule and tolerances."""

import pickle
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.backend.test import BackendTest
from onnx.backend.test.loader import load_model_tests

import runnel
from onnx_forms import FORMS, in_form
from runnel import onnx_backend

# Cases whose expected values no correct implementation need give, by a pattern for the whole name.
LEFT_OUT = {
    "test_bernoulli.*": "the expected values are one draw of NumPy's global generator",
    "test_dft_inverse(_opset19)?": "where the exact result is 0, it expects the rounding error of NumPy's float32 FFT",
    "test_attention_4d_causal_fp16_expanded": (
        "it expects a softmax that rounds each step to float16, and a correctly rounded one ends two units away"
    ),
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "it counts taps beyond the stated padding, which ONNX Runtime and PyTorch do not"
    ),
}

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # Some cases overflow on purpose as they are generated.
    CASES = load_model_tests(kind="node") + load_model_tests(kind="simple")


def as_value(item):
    """What Runnel takes and gives for a value of the suite."""
    if isinstance(item, onnx.TensorProto):
        return onnx.numpy_helper.to_array(item)
    return onnx.numpy_helper.to_list(item) if isinstance(item, onnx.SequenceProto) else item


def stored_values(folder, kind, infos):
    paths = sorted(folder.glob(f"{kind}_*.pb"))
    for path, info in zip(paths, infos, strict=False):  # Initializers come last.
        proto = onnx.SequenceProto if info.type.HasField("sequence_type") else onnx.TensorProto
        yield proto.FromString(path.read_bytes())


def model_and_data(case):
    if case.model_dir is None:
        return case.model, case.data_sets
    model = onnx.load(Path(case.model_dir, "model.onnx"))
    folders = Path(case.model_dir).glob("test_data_set_*")
    graph = model.graph
    return model, [(stored_values(f, "input", graph.input), stored_values(f, "output", graph.output)) for f in folders]


def assert_similar(expected, actual, case):
    """Sequences are opened here, since the package's comparison cannot take one that holds a scalar."""
    if isinstance(expected, list):
        for expected_item, actual_item in zip(expected, actual, strict=True):
            assert_similar(as_value(expected_item), actual_item, case)
    else:
        BackendTest.assert_similar_outputs([expected], [actual], case.rtol, case.atol)


def with_reason(case):
    reasons = [reason for pattern, reason in LEFT_OUT.items() if re.fullmatch(pattern, case.name)]
    marks = [pytest.mark.xfail(reason=reason, raises=AssertionError, strict=False) for reason in reasons]
    return pytest.param(case, id=case.name, marks=marks)


@pytest.mark.parametrize("case", [with_reason(case) for case in sorted(CASES, key=lambda case: case.name)])
def test_case(case, device):
    model, data_sets = model_and_data(case)
    assert data_sets
    for inputs, outputs in data_sets:
        given = {info.name: as_value(item) for info, item in zip(model.graph.input, inputs, strict=False)}
        expected = list(outputs)
        for form in FORMS:
            variant, feeds = in_form(form, model, given)
            assert_similar(expected, onnx_backend.prepare(variant, device).run(feeds), case)


@pytest.mark.any_isa
def test_saving_changes_no_case():
    for case in CASES:
        model, data_sets = model_and_data(case)
        inputs, outputs = data_sets[0]
        if any(re.fullmatch(pattern, case.name) for pattern in LEFT_OUT):
            continue
        saved = pickle.loads(pickle.dumps(runnel.load(model.SerializeToString())))
        feeds = {info.name: as_value(item) for info, item in zip(model.graph.input, inputs, strict=False)}
        assert_similar(list(outputs), list(saved.run(feeds).values()), case)


@pytest.mark.any_isa
@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize("case", load_model_tests(kind="real"), ids=lambda case: case.name)
def test_whole_model(case, device):
    """The suite's nine classic networks, whose weights are constants and whose input counts up."""
    path = Path(onnx.__file__).parent.parent / case.url
    model = runnel.load(path, device=device)
    shape = model.inputs[0].shape
    count = np.prod(shape)
    outputs = model.run((np.arange(count).reshape(shape) / count).astype(np.float32))
    expected = onnx.numpy_helper.to_array(onnx.load_tensor(path.with_name(f"{path.stem}_output_0.pb")))
    assert_similar([expected], list(outputs.values()), case)


@pytest.mark.any_isa
def test_every_operator_of_the_standard_is_known():
    unknown = []
    for schema in onnx.defs.get_all_schemas():
        node = onnx.helper.make_node(schema.name, [], ["y"], domain=schema.domain)
        try:
            onnx_backend.run_node(node, [])
        except runnel.Error as error:  # Most operators miss their inputs here.
            unknown += [schema.name] * ("the operator is unknown" in str(error))
    assert unknown == []
