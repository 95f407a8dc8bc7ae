"""`runnel check`. Planted faults are in tests/runtime/check, since only C++ can plant them."""

import numpy as np
import pytest

from support import COUNT, DIGITS, DOUBLE, command, command_json, f32, save

SEVEN = [DIGITS / "digits.onnx", DIGITS / "seven.png"]
ROOT_OF_LOG = """(float[2] x) => (float[2] y) {
    [first] a = Log(x)
    [second] b = Sqrt(a)
    [third] y = Add(b, x)
}"""


def test_a_right_model_passes_with_its_fusions_in_place():
    report = command_json("check", *SEVEN)
    steps = command_json("bench", *SEVEN, "--runs", 1, "--profile")["steps"]
    assert (report["succeeded"], report["fault"], report["first_nan"]) == (True, None, None)
    assert 0 < report["steps"] <= len(steps)
    assert report["rewrites"] > 0


@pytest.mark.parametrize("checked", ["full", "fast"])
def test_each_precision_shows_its_real_error(checked):
    def run(*options):
        return np.array(command_json("run", *SEVEN, *options)["outputs"][0]["values"])

    (output,) = command_json("check", *SEVEN, "--precision", checked)["outputs"]
    expected = run("--device", "reference")
    for precision in ("full", "fast"):
        error = np.linalg.norm(run("--precision", precision) - expected) / np.linalg.norm(expected)
        assert output[precision]["relative_error"] == pytest.approx(error)


@pytest.mark.any_isa
def test_the_first_nan_and_the_first_infinity_are_named(tmp_path):
    model = save(ROOT_OF_LOG, tmp_path / "m.onnx")
    report = command_json("check", model, 0, status=1)
    assert report["first_infinity"] == {"nodes": '"first" (Log)', "operator": "Unary(log)", "source": None, "count": 2}
    assert (report["first_nan"]["nodes"], report["fault"]) == ('"second" (Sqrt)', None)
    assert "an output is not finite" in command("check", model, 0, status=1).stdout
    assert "Passed" in command("check", model, 2).stdout


@pytest.mark.any_isa
def test_a_nan_that_comes_from_outside_is_traced_there(tmp_path):
    np.save(tmp_path / "x.npy", f32([1, np.nan]))
    printed = command("check", save(DOUBLE, tmp_path / "m.onnx"), tmp_path / "x.npy", status=1).stdout
    assert 'it is in the input "x"' in printed


@pytest.mark.any_isa
def test_an_infinity_that_does_no_harm_is_shown_and_passes(tmp_path):
    report = command_json(
        "check", save("(float[2] x) => (float[2] y) { a = Log(x) y = Exp(a) }", tmp_path / "m.onnx"), 0
    )
    assert "Log" in report["first_infinity"]["nodes"]


@pytest.mark.any_isa
def test_loops_and_random_numbers(tmp_path):
    assert command_json("check", save(COUNT, tmp_path / "loop.onnx"), "turns=1000")["steps"] > 1
    noisy = save("(float[64] x) => (float[64] y) { r = RandomNormalLike(x) y = Mul(r, x) }", tmp_path / "noisy.onnx")
    assert "draws random numbers" in command("check", noisy).stdout


@pytest.mark.parametrize(
    "arguments",
    [
        ["silero_vad.onnx", "sr=16000", "--shape", "input=1x576"],
        ["micro_kws_qdq_int8.onnx"],
        ["micro_kws_qoperator_int8.onnx"],
        ["sklearn_titanic_pipeline.onnx"],
        ["paddleocr_direction_cls.onnx", "--shape", "1x3x48x96"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_public_models_raise_no_false_alarm(test_models, arguments):
    assert "Passed" in command("check", *arguments, cwd=test_models / "onnx").stdout
