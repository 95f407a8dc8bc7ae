"""What is timed: each row is a model file and the inputs to run it on."""

from dataclasses import dataclass

import numpy as np

from bench import tflite, zoo
from bench.accuracy import relative_error
from bench.cache import models_folder
from bench.inputs import Feed, MakeFeeds, constant, fixed, normal, printed_page, stored, tokens, uniform, zeros


@dataclass(frozen=True)
class Workload:
    name: str
    inputs: MakeFeeds
    model: str | None = None  # The name in `bench.models`, where it differs.
    tolerance: float = 1e-4  # Relative L2, for each output.
    quantized: bool = False
    first_checked: int = 0  # The outputs before this one are not compared.

    def error(self, found: object, expected: object) -> float:
        """Between the lists of outputs of one run."""
        if isinstance(found, list) and isinstance(expected, list):
            found, expected = found[self.first_checked :], expected[self.first_checked :]
        return relative_error(found, expected, codes=self.quantized)

    def feeds(self) -> list[Feed]:
        return self.inputs(np.random.default_rng(0))


def _quantized(name: str, inputs: MakeFeeds | None = None, first_checked: int = 0) -> Workload:
    """Runtimes round differently, and a network magnifies that. This catches nonsense; the tests hold each step."""
    return Workload(
        name, inputs or tflite.seeded_inputs(name), tolerance=0.3, quantized=True, first_checked=first_checked
    )


def _float_tflite(name: str, tolerance: float = 1e-4) -> Workload:
    return Workload(name, tflite.seeded_inputs(name), tolerance=tolerance)


def _lyra(signature: str) -> Workload:
    model = "lyra_quantizer_two_signatures"
    return Workload(f"lyra_quantizer_{signature}", tflite.seeded_inputs(model, signature), model=model)


IMAGE = fixed({"input": normal(1, 3, 224, 224)})
# Both noise scales are zero, so that every runtime says the same thing for the same time.
PHONEMES = fixed(
    {
        "input": uniform(1, 64, low=14, high=60, dtype=np.int64),
        "input_lengths": constant([64], np.int64),
        "scales": constant([0, 1, 0], np.float32),
    }
)
# 512 new samples after 64 of context, at 16 kHz.
SPEECH_CHUNK = fixed(
    {"input": uniform(1, 576, low=-0.5, high=0.5), "state": zeros(2, 1, 128), "sr": constant(16000, np.int64)}
)
SPECTROGRAM = fixed({"serving_default_input:0": uniform(1, 1960, high=26)})
PASSENGER = fixed(
    {
        "pclass": constant([["1"]], object),
        "sex": constant([["female"]], object),
        "age": constant([[29]], np.float32),
        "fare": constant([[80]], np.float32),
        "embarked": constant([["S"]], object),
    }
)

GROUPS: dict[str, list[Workload]] = {
    "vision": [
        Workload("resnet18", IMAGE),
        Workload("resnet50", IMAGE),
        Workload("vgg19", IMAGE),
        Workload("mobilenet_v2", IMAGE),
        Workload("efficientnet_b0", IMAGE),
        Workload("vit_base", IMAGE),
        Workload("resnet50_batch16", fixed({"input": normal(16, 3, 224, 224)}), model="resnet50"),
    ],
    "text_speech": [
        Workload("bert_base", tokens(batch=1, lengths=[128])),
        Workload("minilm", tokens(batch=1, lengths=[128])),
        Workload("minilm_16_tokens", tokens(batch=1, lengths=[16]), model="minilm"),
        Workload("minilm_batch32_varying", tokens(batch=32, lengths=range(8, 65)), model="minilm"),
        Workload("whisper_tiny_encoder", fixed({"input_features": uniform(1, 80, 3000, low=-1)})),
        Workload("piper", PHONEMES),
    ],
    # The float models in $RUNNEL_TEST_MODELS, but for super_resolution_ir1, which no peer loads.
    "assorted": [
        Workload("dtln_stage1", fixed({"input_2": uniform(1, 1, 257), "input_3": zeros(1, 2, 128, 2)})),
        Workload("fastestdet", fixed({"input.1": uniform(1, 3, 352, 352)})),
        Workload("magika_standard_v3_3", fixed({"bytes": uniform(1, 2048, high=256, dtype=np.int32)})),
        Workload("micro_kws_f32", SPECTROGRAM),
        Workload("mnist_cntk_opset7", fixed({"Input3": uniform(1, 1, 28, 28, high=255)})),
        Workload("mnist_pytorch_opset9", fixed({"input_image": uniform(1, 1, 28, 28)})),
        Workload("openwakeword_computer", fixed({"inputs_0": normal(1, 16, 96)})),
        Workload("paddleocr_direction_cls", fixed({"x": uniform(1, 3, 48, 192, low=-1)})),
        Workload("paddleocr_mobile_v1_1_det", fixed({"image": printed_page(480, 640)})),
        Workload("silero_vad", SPEECH_CHUNK),
        Workload("silero_vad_opset18", SPEECH_CHUNK),
        Workload("sklearn_logistic_regression_mnist", fixed({"float_input": uniform(1, 784)})),
        Workload("sklearn_random_forest_iris", fixed({"float_input": uniform(1, 4, high=7)})),
        Workload("sklearn_titanic_pipeline", PASSENGER),
        Workload(
            "squeezenet_fp16_opset7",
            fixed({"data_0": uniform(1, 3, 224, 224, high=255, dtype=np.float16)}),
            tolerance=1e-2,
        ),
        Workload("ultraface_rfb_320", fixed({"input": uniform(1, 3, 240, 320, low=-1)})),
        Workload("yunet_n_dynamic", fixed({"input": uniform(1, 3, 480, 640, high=255)})),
        _float_tflite("dtln_stage1_while_f32"),
        _lyra("decode"),
        _lyra("encode"),
        _float_tflite("mediapipe_face_detection_full_range_sparse"),
        _float_tflite("mediapipe_face_detection_short_range_fp16"),
        _float_tflite("mediapipe_face_landmark_f32"),
        _float_tflite("mediapipe_hand_landmark_lite_fp16"),
        # In noise it finds a pose with a probability of 5e-8, in which LiteRT's own kernels differ by 4e-4.
        _float_tflite("mediapipe_pose_landmark_lite_fp16", tolerance=1e-3),
        _float_tflite("mediapipe_selfie_segmentation_fp16"),
        _float_tflite("mlperf_tiny_resnet8_f32"),
        _float_tflite("mlperf_tiny_vww_f32"),
        _float_tflite("tflm_mnist_lstm_f32"),
    ],
    "quantized": [
        _quantized("resnet50_qdq_int8", IMAGE),
        _quantized("mobilenet_v2_qdq_int8", IMAGE),
        _quantized("minilm_dynamic_int8", tokens(batch=1, lengths=[128])),
        _quantized("bert_base_dynamic_int8", tokens(batch=1, lengths=[128])),
        _quantized("micro_kws_qdq_int8", SPECTROGRAM),
        _quantized("micro_kws_qoperator_int8", SPECTROGRAM),
        _quantized("ambiq_nnse_lstm_int16x8"),
        _quantized("arm_kws_ds_cnn_medium_int8"),
        _quantized("deeplab_v3_mnv2_dm05_uint8"),
        _quantized("dtln_stage2_dynamic_range"),
        _quantized("micro_wake_word_okay_nabu_int8"),
        _quantized("mlperf_tiny_anomaly_toycar_int8"),
        _quantized("mlperf_tiny_kws_int8"),
        _quantized("mobilenet_v1_025_128_uint8"),
        _quantized("mobilenet_v2_224_int8"),
        _quantized("mobilenet_v2_224_uint8"),
        _quantized("ssd_traffic_uint8", first_checked=2),  # Near ties reorder its boxes and classes.
        _quantized("tflm_dtln_lstm_int8"),
        _quantized("tflm_micro_speech_int8"),
        _quantized("tflm_person_detect_int8"),
    ],
}
DEFAULT_GROUPS = list(GROUPS)

GROUPS["zoo"] = [
    Workload(f"zoo/{name}", stored(models_folder() / "zoo" / name), tolerance=1e-2 if "float16" in name else 1e-4)
    for name in zoo.NAMES
]
