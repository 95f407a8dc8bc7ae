"""The public TFLite models, against LiteRT."""

import copy

import numpy as np
import pytest
from PIL import Image

import runnel
from bench.accuracy import relative_error
from bench.tflite import acceptable_to_litert
from support import command_json
from tflite_models import REFERENCE, XNNPACK, LiteRt, assert_close, pack, schema, unpack

FLOAT = [
    "dtln_stage1_while_f32",
    "mediapipe_face_detection_full_range_sparse",
    "mediapipe_face_detection_short_range_fp16",
    "mediapipe_face_landmark_f32",
    "mediapipe_hand_landmark_lite_fp16",
    "mediapipe_pose_landmark_lite_fp16",
    "mediapipe_selfie_segmentation_fp16",
    "mlperf_tiny_resnet8_f32",
    "mlperf_tiny_vww_f32",
    "tflm_mnist_lstm_f32",
]
MOBILENETS = ["mobilenet_v1_025_128_uint8", "mobilenet_v2_224_int8", "mobilenet_v2_224_uint8"]
LARGE = [*MOBILENETS[1:], "deeplab_v3_mnv2_dm05_uint8", "ssd_traffic_uint8"]
QUANTIZED = [
    *LARGE,
    MOBILENETS[0],
    "ambiq_nnse_lstm_int16x8",
    "arm_kws_ds_cnn_medium_int8",
    "dtln_stage2_dynamic_range",
    "micro_wake_word_okay_nabu_int8",
    "mlperf_tiny_anomaly_toycar_int8",
    "mlperf_tiny_kws_int8",
    "tflm_dtln_lstm_int8",
    "tflm_micro_speech_int8",
    "tflm_person_detect_int8",
]
# The input that each output becomes on the next frame, by position. The others keep their state in variables.
STREAMING = {
    "ambiq_nnse_lstm_int16x8": {2: 2, 0: 1},
    "dtln_stage1_while_f32": {1: 0},
    "dtln_stage2_dynamic_range": {1: 1},
    "micro_wake_word_okay_nabu_int8": {},
    "tflm_dtln_lstm_int8": {},
    "tflm_mnist_lstm_f32": {},
}
FRAMES = 100


@pytest.fixture
def path(test_models, name):
    return test_models / "tflite" / f"{name}.tflite"


def make_input(info, random, picture=None):
    shape = [size or 1 for size in info.shape]
    if picture and len(shape) == 4 and shape[3] == 3:
        pixels = np.asarray(Image.open(picture).convert("RGB").resize(shape[2:0:-1]))[None]
        return (pixels / 255).astype(np.float32) if info.dtype.kind == "f" else pixels
    if info.dtype.kind == "f":
        return random.random(shape, np.float32)
    reach = np.iinfo(info.dtype).max / 8
    return np.clip(random.normal(info.zero_point, reach, shape), *limits(info.dtype)).astype(info.dtype)


def limits(dtype):
    return np.iinfo(dtype).min, np.iinfo(dtype).max


def feed_for(model, test_models, seed=0):
    random = np.random.default_rng(seed)
    picture = test_models / "samples" / ["astronaut.png", "cat_chelsea.png", "coffee.png"][seed % 3]
    return [make_input(info, random, picture) for info in model.inputs]


def distance(runs, expected_runs, output):
    """The mean difference in one output."""
    pairs = zip(runs, expected_runs, strict=True)
    return np.mean([np.abs(run[output].astype(np.float64) - expected[output]) for run, expected in pairs])


def assert_as_close_as_xnnpack(found, reference, xnnpack):
    """Within twice XNNPACK's distance from the reference kernels, or one step where XNNPACK falls back on those."""
    for output, expected in enumerate(reference[0]):
        step = 1 if expected.dtype.kind != "f" else 1e-4 * np.abs(expected).max()
        assert distance(found, reference, output) <= max(2 * distance(xnnpack, reference, output), step), output


@pytest.mark.parametrize("name", FLOAT)
def test_float_models_agree(path, test_models):
    model = runnel.load(path)
    feed = feed_for(model, test_models)
    expected = LiteRt(path.read_bytes(), XNNPACK)(feed)
    assert relative_error(list(model.session().run(feed).values()), expected) <= 1e-4


@pytest.mark.parametrize("name", ["lyra_quantizer_two_signatures"])
def test_both_signatures_of_a_codec_agree(path):
    oracle = LiteRt(path.read_bytes()).interpreter
    feed = {"input_frames": np.random.default_rng(0).normal(0, 9, (1, 1, 64)).astype(np.float32)}
    feed["num_quantizers"] = np.array(30, np.int32)
    codes = runnel.load(path, signature="encode").run(feed)
    np.testing.assert_equal(codes, oracle.get_signature_runner("encode")(**feed))
    feed = {"encoding_indices": codes["output_0"]}
    assert (
        relative_error(runnel.load(path, signature="decode").run(feed), oracle.get_signature_runner("decode")(**feed))
        <= 1e-4
    )


def with_operators_apart(table):
    """Gives each operator inputs of its own, and makes every result an output. Also returns what each input copies."""
    graph = table.subgraphs[0]
    computed = [i for op in graph.operators for i in op.outputs if graph.tensors[i].type != schema.TensorType.RESOURCE]
    sources = list(graph.inputs)
    twins = {i: len(graph.tensors) + position for position, i in enumerate(computed)}
    graph.tensors += [copy.copy(graph.tensors[i]) for i in computed]
    for op in graph.operators:
        op.inputs = [twins.get(i, i) for i in op.inputs]
    graph.inputs, graph.outputs, table.signatureDefs = [*sources, *twins.values()], computed, []
    return table, [*sources, *computed]


@pytest.mark.parametrize("name", QUANTIZED)
def test_each_quantized_operator_is_within_one_step(path, test_models):
    content = acceptable_to_litert(path)
    table = unpack(content)
    oracle = LiteRt(content, experimental_preserve_all_tensors=True)
    oracle(feed_for(runnel.load(path), test_models))
    graph = table.subgraphs[0]
    if any(code.customCode for code in table.operatorCodes):  # Detection has no steps, and its unused rows no values.
        graph.operators = [op for op in graph.operators if not table.operatorCodes[op.opcodeIndex].customCode]
    table, sources = with_operators_apart(table)
    results = runnel.load(pack(table)).session().run([oracle.interpreter.get_tensor(i) for i in sources])
    for index, found in zip(graph.outputs, results.values(), strict=True):
        scales = graph.tensors[index].quantization and graph.tensors[index].quantization.scale
        if scales is not None and 0 < scales[0] < 1e-30:  # A dead layer of ssd_traffic, where LiteRT's shift overflows.
            continue
        expected = oracle.interpreter.get_tensor(index)
        assert_close(found, expected, steps=int(expected.itemsize <= 2), tolerance=1e-4)


@pytest.mark.any_isa
@pytest.mark.parametrize("name", [name for name in QUANTIZED if name not in STREAMING])
def test_quantized_models_are_about_as_close_as_xnnpack(path, name, test_models):
    model, content = runnel.load(path), acceptable_to_litert(path)
    feeds = [feed_for(model, test_models, seed) for seed in range(1 if name in LARGE else 30)]
    found = [list(model.run(feed).values()) for feed in feeds]
    reference, xnnpack = (list(map(LiteRt(content, resolver), feeds)) for resolver in [REFERENCE, XNNPACK])
    if name == "ssd_traffic_uint8":  # Near ties reorder the boxes; their scores and the state remain comparable.
        found, reference, xnnpack = ([[run[2], *run[4:]] for run in runs] for runs in [found, reference, xnnpack])
    assert_as_close_as_xnnpack(found, reference, xnnpack)


@pytest.mark.parametrize("name", STREAMING)
def test_streaming_models_match_over_many_frames(path, name):
    model, random = runnel.load(path), np.random.default_rng(0)
    frames = [[make_input(info, random) for info in model.inputs] for _ in range(FRAMES)]

    def carried(result, output, to):
        return model.inputs[to].quantize(model.outputs[output].dequantize(result[output]))

    def stream(run):
        results = []
        for frame in frames:
            state = {to: carried(results[-1], output, to) for output, to in STREAMING[name].items() if results}
            results.append(run([state.get(position, array) for position, array in enumerate(frame)]))
        return results

    session = model.session()
    found = stream(lambda feed: list(session.run(feed).values()))
    reference, xnnpack = (stream(LiteRt(path.read_bytes(), resolver)) for resolver in [REFERENCE, XNNPACK])
    if name in FLOAT:
        assert relative_error(found, reference) <= 1e-4
    else:
        assert_as_close_as_xnnpack(found, reference, xnnpack)


@pytest.mark.any_isa
@pytest.mark.parametrize("name", MOBILENETS)
def test_mobilenets_name_the_cat(path, test_models):
    samples = test_models / "samples"
    report = command_json("run", path, samples / "cat_chelsea.png", "--labels", samples / "imagenet_labels.txt")
    best = report["top"]["rows"][0][0]
    assert "cat" in best["label"]
    assert 0.1 < best["probability"] < 0.95


@pytest.mark.any_isa
@pytest.mark.parametrize("name", ["tflm_person_detect_int8"])
def test_the_person_detector_tells_the_pictures_apart(path, test_models):
    model = runnel.load(path)
    for person, name in enumerate(["no_person", "person"]):
        # As in the model's own example, the pictures' bytes are the codes.
        codes = np.asarray(Image.open(test_models / "samples" / f"{name}_96x96.bmp")).view(np.int8)
        (scores,) = model.run(codes.reshape(1, 96, 96, 1)).values()
        assert model.outputs[0].dequantize(scores)[0, person] > 0.7


@pytest.mark.any_isa
def test_every_public_model_is_tested(test_models):
    names = {path.stem for path in (test_models / "tflite").glob("*.tflite")}
    assert names == {*FLOAT, *QUANTIZED, "lyra_quantizer_two_signatures"}
