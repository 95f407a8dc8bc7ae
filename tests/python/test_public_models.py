"""Trained models from $RUNNEL_TEST_MODELS, against ONNX Runtime."""

import wave

import numpy as np
import pytest
from PIL import Image

import runnel
from bench.accuracy import relative_error
from bench.inputs import printed_page
from support import assert_agrees_with_onnxruntime, open_onnxruntime


@pytest.fixture
def photos(test_models):
    """Gives a batch of the sample photos as float32 [batch, 3, height, width], from 0 to 255."""

    def read(batch, height, width):
        names = ["astronaut.png", "cat_chelsea.png", "coffee.png"][:batch]
        pictures = [Image.open(test_models / "samples" / name).convert("RGB").resize((width, height)) for name in names]
        return np.array(pictures, np.float32).transpose(0, 3, 1, 2).copy()

    return read


@pytest.mark.parametrize(
    ("name", "input_name", "sizes", "prepare"),
    [
        ("ultraface_rfb_320", "input", [(1, 240, 320)], lambda x: (x - 127) / 128),
        ("fastestdet", "input.1", [(1, 352, 352)], lambda x: x / 255),
        ("yunet_n_dynamic", "input", [(1, 160, 224), (2, 96, 64), (1, 320, 256), (1, 160, 224)], lambda x: x),
        (
            "paddleocr_direction_cls",
            "x",
            [(1, 48, 192), (3, 48, 100), (2, 32, 77), (1, 48, 192)],
            lambda x: x / 127.5 - 1,
        ),
    ],
    ids=["ultraface", "fastestdet", "yunet", "paddleocr_direction"],
)
def test_vision_models(test_models, device, photos, name, input_name, sizes, prepare):
    feeds = [{input_name: prepare(photos(*size))} for size in sizes]
    assert_agrees_with_onnxruntime(test_models / "onnx" / f"{name}.onnx", device, feeds)


def test_text_detector(test_models, device):
    sizes = [(96, 320), (224, 128), (160, 160), (96, 320)]
    feeds = [{"image": printed_page(*size)(np.random.default_rng(0))} for size in sizes]
    assert_agrees_with_onnxruntime(test_models / "onnx" / "paddleocr_mobile_v1_1_det.onnx", device, feeds)


def test_float16_model(test_models, device, photos):
    feeds = [{"data_0": photos(1, 224, 224).astype(np.float16)}]
    assert_agrees_with_onnxruntime(test_models / "onnx" / "squeezenet_fp16_opset7.onnx", device, feeds, tolerance=1e-2)


@pytest.mark.parametrize(("rate", "context", "hop"), [(16000, 64, 512), (8000, 32, 256)])
def test_streaming_voice_detection(test_models, device, rate, context, hop):
    with wave.open(str(test_models / "samples" / "speech_yes_1s.wav")) as sound:
        samples = np.frombuffer(sound.readframes(sound.getnframes()), np.int16)[:: 16000 // rate] / np.float32(32768)
    chunks = [samples[None, start : start + context + hop] for start in range(0, len(samples) - context - hop, hop)]
    path = test_models / "onnx" / "silero_vad.onnx"
    state = np.zeros((2, 1, 128), np.float32)

    session = runnel.load(path, device=device).session()
    session.bind_input("sr", rate)
    session.carry("stateN", "state", initial=state)
    found = [session.run({"input": chunk})["output"] for chunk in chunks]

    oracle, expected = open_onnxruntime(path), []
    for chunk in chunks:
        speech, state = oracle.run(None, {"input": chunk, "state": state, "sr": np.array(rate)})
        expected.append(speech)

    assert np.min(expected) < 0.5 < np.max(expected)
    assert relative_error(np.array(found), np.array(expected)) <= 1e-4
    assert relative_error(session.state("state"), state) <= 1e-4
    session.reset()
    assert session.run({"input": chunks[0]})["output"] == found[0]
