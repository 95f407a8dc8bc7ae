"""`runnel test` on model-test folders."""

import struct
from xml.etree import ElementTree

import numpy as np
import pytest
from onnx import numpy_helper

import runnel
from support import COUNT, DOUBLE, SUM_AND_DIFFERENCE, command, command_error, command_json, f32, identity, save

pytestmark = pytest.mark.any_isa

ONE, TWO = f32([1]), f32([2])
WITHOUT_GPU = pytest.mark.skipif(
    any(device.name.startswith("cuda") and device.available for device in runnel.devices()), reason="there is a GPU"
)


def write_data(folder, inputs, outputs):
    """Each value is an array, or a protobuf message."""
    folder.mkdir(parents=True)
    for side, values in {"input": inputs, "output": outputs}.items():
        for number, value in enumerate(values):
            message = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            (folder / f"{side}_{number}.pb").write_bytes(message.SerializeToString())


def write_case(folder, inputs=(ONE,), outputs=(TWO,), graph=DOUBLE):
    save(graph, folder / "model.onnx")
    write_data(folder / "test_data_set_0", inputs, outputs)
    return folder


def statuses(report):
    return {case["name"]: case["status"] for case in report["cases"]}


def fault(*arguments):
    (case,) = command_json("test", *arguments, status=1)["cases"]
    assert case["status"] == "failed"
    return case["message"]


@pytest.fixture
def suite(tmp_path):
    """A case that passes, one that fails, and one that cannot load."""
    write_case(tmp_path / "opset11" / "test_good")
    write_case(tmp_path / "opset11" / "bad-one", outputs=[f32([3])])
    write_case(tmp_path / "opset9" / "broken").joinpath("model.onnx").write_bytes(b"<html>")
    write_case(tmp_path / ".hidden" / "ignored")
    return tmp_path


def test_goes_on_after_failures_and_writes_junit(suite):
    result = command("test", suite, "--junit", suite / "out" / "junit.xml", status=1)
    assert "FAILED   bad_one_opset11_CPU" in result.stdout
    assert result.stdout.endswith("3 cases: 1 passed, 2 failed, 0 skipped\n")
    assert result.stderr == ""

    root = ElementTree.parse(suite / "out" / "junit.xml").getroot()
    assert (root[0].get("tests"), root[0].get("failures")) == ("3", "2")
    failures = {case.get("name"): case.findtext("failure") for case in root.iter("testcase")}
    assert failures["good_opset11_CPU"] is None
    assert 'output "y"' in failures["bad_one_opset11_CPU"]
    assert "web page" in failures["broken_opset9_CPU"]


def test_takes_its_folder_from_the_environment(tmp_path):
    report = command_json("test", RUNNEL_TEST_DATA=write_case(tmp_path / "lone"))
    assert statuses(report) == {"lone_opset21_CPU": "passed"}


def test_names_are_unique(tmp_path):
    write_case(tmp_path / "a" / "same")
    write_case(tmp_path / "b" / "same")
    save(DOUBLE, write_case(tmp_path / "pair") / "other.onnx")
    (tmp_path / "a" / "circle").symlink_to(tmp_path)
    names = [case["name"] for case in command_json("test", tmp_path, tmp_path / "b")["cases"]]
    assert names == [f"{name}_opset21_CPU" for name in ["same", "same_2", "pair_model", "pair_other"]]


@pytest.mark.parametrize("pattern", ["good", "g*_CPU", "good_opset11_CPU"])
def test_filter(suite, pattern):
    assert statuses(command_json("test", suite, "--filter", pattern)) == {"good_opset11_CPU": "passed"}


def test_skip_list(suite):
    lines = [
        "# Known faults",
        "bad_one: expects too much",
        "broken_*_CPU  no model",
        "good_opset11_GPU slow",
        "gone old",
    ]
    (suite / "skip.txt").write_text("\r\n".join(lines))
    text = command("test", suite, "--skip", suite / "skip.txt").stdout
    assert "skipped  bad_one_opset11_CPU: expects too much" in text
    assert text.endswith("The skip entry gone matches no case.\n3 cases: 1 passed, 0 failed, 2 skipped\n")
    assert text.count("matches no case") == 1


def test_a_skip_needs_a_reason(suite):
    (suite / "skip.txt").write_text("bad_one\n")
    assert "needs a reason" in command_error("test", suite, "--skip", suite / "skip.txt")


@WITHOUT_GPU
def test_all_devices_skips_an_absent_gpu_but_asking_for_it_fails(tmp_path):
    folder = write_case(tmp_path / "m")
    report = command_json("test", folder, "--device", "all")
    assert statuses(report) == {"m_opset21_CPU": "passed", "m_opset21_GPU": "skipped"}
    assert "no GPU" in report["cases"][1]["message"]
    assert fault(folder, "--device", "cuda")


def test_finding_running_or_comparing_nothing_fails(tmp_path):
    assert "No case ran" in command("test", tmp_path, status=1).stdout
    folder = write_case(tmp_path / "m", outputs=[])
    assert "nothing was compared" in fault(folder)
    assert "No case ran" in command("test", folder, "--filter", "other", status=1).stdout
    assert "does not exist" in command_error("test", tmp_path / "absent")


def test_a_case_that_passes_its_timeout_does_not_stop_the_rest(tmp_path):
    write_case(tmp_path / "a", [np.array(2**62), f32([0])], [f32([0])], COUNT)
    write_case(tmp_path / "b")
    endless, quick = command_json("test", tmp_path, "--timeout", 2, status=1)["cases"]
    assert "timeout" in endless["message"]
    assert quick["status"] == "passed"


def test_every_data_set_counts_and_the_worst_element_is_shown(tmp_path):
    folder = write_case(tmp_path / "m")
    write_data(folder / "second", [f32([1, 2, 3, 4])], [f32([2, 4.5, 9, 8])])
    assert fault(folder).startswith(
        'second, output "y": 2 of 4 elements differ; the worst is at [2]: expected 9, got 6'
    )


def test_stored_names_go_before_positions(tmp_path):
    tensor = numpy_helper.from_array
    inputs, outputs = [tensor(f32([1]), "b"), tensor(f32([5]), "a")], [tensor(f32([4]), "difference")]
    assert command_json("test", write_case(tmp_path / "m", inputs, outputs, SUM_AND_DIFFERENCE))["passed"] == 1


def test_file_ten_follows_file_nine(tmp_path):
    names = [f"x{number}" for number in range(12)]
    graph = (
        f"({', '.join(f'float[1] {x}' for x in names)}) => (float[12] y) {{ y = Concat<axis = 0>({', '.join(names)}) }}"
    )
    folder = write_case(tmp_path / "m", f32(range(12))[:, None], [f32(range(12))], graph)
    assert command_json("test", folder)["passed"] == 1
    (folder / "test_data_set_0" / "input_3.pb").unlink()
    assert "lacks input_3.pb" in fault(folder)


@pytest.mark.parametrize(
    ("actual", "expected", "config", "options", "passes"),
    [
        (100.1, 100, "", [], True),
        (100.11, 100, "", [], False),
        (0.0009, 0, "", [], True),
        (0.0011, 0, "", [], False),
        (np.nan, np.nan, "", [], True),
        (np.nan, 1, "", [], False),
        (np.inf, np.inf, "", [], True),
        (1, np.inf, "", [], False),
        (-np.inf, np.inf, "", [], False),
        (1.4, 1, "per_sample_tolerance: 0.5\r\nother: x", [], True),
        (140, 100, "relative_per_sample_tolerance:0.5", [], True),
        (300, 255, "post_processing: true", [], True),
        (300, 300, "post_processing: true", [], False),
        (1.4, 1, "per_sample_tolerance: 0.5", ["--atol", 0.1], False),
        (140, 100, "", ["--rtol", 0.5], True),
    ],
)
def test_tolerances(tmp_path, actual, expected, config, options, passes):
    folder = write_case(tmp_path / "m", [f32([actual])], [f32([expected])], identity("float[1]"))
    (folder / "config.txt").write_text(config)
    assert command_json("test", folder, *options, status=0 if passes else 1)["succeeded"] == passes


def scores(second):
    return numpy_helper.from_dict({3: f32(0.5), 1: f32(second)})


@pytest.mark.parametrize(
    ("declared", "right", "wrong", "message"),
    [
        ("float[1]", f32([1]), f32(1), "expected float32[], got float32[1]"),
        ("float[1]", f32([1]), np.ones(1), "expected float64[1], got float32[1]"),
        ("int64[1]", np.array([2**60]), np.array([2**60 + 1]), "1 of 1 elements differ"),
        ("string[1]", np.array(["a"], object), np.array(["b"], object), "expected b, got a"),
        ("seq(float[1])", numpy_helper.from_list([f32([1])]), numpy_helper.from_list([f32([2])]), "item 0"),
        ("seq(float[1])", numpy_helper.from_list([]), numpy_helper.from_list([f32([2])]), "got a sequence of 0"),
        ("optional(float[1])", numpy_helper.from_optional(None), numpy_helper.from_optional(f32([1])), "got none"),
        ("map(int64, float)", scores(0.25), scores(0.75), "key 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_kinds_of_values(tmp_path, declared, right, wrong, message):
    assert command_json("test", write_case(tmp_path / "right", [right], [right], identity(declared)))["passed"] == 1
    assert message in fault(write_case(tmp_path / "wrong", [right], [wrong], identity(declared)))


def test_all_in_one_files(tmp_path):
    def delimited(content):
        return bytes([len(content)]) + content

    def stream(entries):
        """One TraditionalMLData message, whose field 3 is a map from strings to floats."""
        pairs = (b"\x0a" + delimited(key) + b"\x15" + struct.pack("<f", value) for key, value in entries.items())
        return delimited(b"\x1a" + delimited(b"".join(b"\x0a" + delimited(pair) for pair in pairs)))

    folder = write_case(tmp_path / "m", [], [], identity("map(string, float)"))
    (folder / "test_data_set_0" / "inputs.pb").write_bytes(stream({b"a": 1, b"b": 2}))
    (folder / "test_data_set_0" / "outputs.pb").write_bytes(stream({b"b": 2, b"a": 1}))
    assert command_json("test", folder)["passed"] == 1
    (folder / "test_data_set_0" / "outputs.pb").write_bytes(stream({b"b": 3, b"a": 1}))
    assert "key b" in fault(folder)
