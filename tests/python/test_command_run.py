"""`runnel run` with arrays, numbers and labels."""

import json

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support import DIGITS, DOUBLE, SUM_AND_DIFFERENCE, command, command_error, command_json, f32, identity, save

pytestmark = pytest.mark.any_isa

SEVEN = [DIGITS / "digits.onnx", DIGITS / "seven.png"]


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def model(tmp_path):
    return lambda graph: save(graph, tmp_path / "model.onnx")


def test_the_demo():
    result = command("run", *SEVEN, "--top", 3, "--labels", DIGITS / "labels.txt")
    lines = result.stdout.splitlines()
    assert "112x112 grey, stretched to 28x28, pixel / 255" in lines[1]
    assert lines[4].split()[::2] == ["7", "seven"]
    assert (len(lines), result.stderr) == (8, "")


@pytest.mark.parametrize("files", [["a.npy", "b.pb"], ["b=b.pb", "a=a.npy"], ["b.pb", "a=a.npy"], ["k=v.npy", "b.pb"]])
def test_files_go_to_inputs_by_name_or_in_order(model, files):
    for name in ("a.npy", "k=v.npy"):
        np.save(name, f32([5, 7]))
    onnx.save_tensor(onnx.numpy_helper.from_array(f32([1, 2])), "b.pb")
    assert "difference  float32[2]  [4, 5]" in command("run", model(SUM_AND_DIFFERENCE), *files).stdout


def test_a_pb_file_goes_to_the_input_that_it_names(model):
    for name, values in {"a": [5, 7], "b": [1, 2]}.items():
        onnx.save_tensor(onnx.numpy_helper.from_array(f32(values), name), f"{name}.pb")
    assert "[4, 5]" in command("run", model(SUM_AND_DIFFERENCE), "b.pb", "a.pb").stdout


def test_a_plain_value_fills_an_input(model):
    assert command_json("run", model(identity("int64")), "x=16000")["outputs"][0]["values"] == [16000]
    assert command_json("run", model(DOUBLE), "x=1.5", "--shape", "x=2")["outputs"][0]["values"] == [3, 3]
    assert command_json("run", model(identity("string[N]")), "x=a=1")["outputs"][0]["values"] == ["a=1"]
    assert "cannot hold 300" in command_error("run", model(identity("uint8")), "x=300")


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("float", "<f4"),
        ("float", ">f4"),
        ("float16", ">f2"),
        ("int64", ">i8"),
        ("uint8", "u1"),
        ("bool", "?"),
        ("complex64", ">c8"),
    ],
)
def test_npy_in_any_order_and_byte_order(model, name, dtype, order):
    x = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    np.save("x.npy", x)
    command("run", model(identity(f"{name}[2, 3, 4]")), "x.npy", "-o", "out")
    assert_array_equal(np.load("out/y.npy"), x.astype(x.dtype.newbyteorder("=")), strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize(("declared", "x"), [("float", f32(3)), ("float[N]", f32([])), ("float[N]", f32([1]))])
def test_npy_versions_and_small_shapes(tmp_path, model, version, declared, x):
    with (tmp_path / "x.npy").open("wb") as file:
        np.lib.format.write_array(file, x, version)
    command("run", model(identity(declared)), "x.npy", "-o", "out")
    assert_array_equal(np.load("out/y.npy"), x, strict=True)


@pytest.mark.parametrize("form", [np.array, lambda x: np.array(x, ">U8"), lambda x: np.char.encode(x, "utf-8")])
def test_npy_strings(model, form):
    np.save("x.npy", form(["", "é", "模型 🙂"]))
    command("run", model(identity("string[N]")), "x.npy", "-o", "out")
    assert np.load("out/y.npy").tolist() == ["", "é", "模型 🙂"]


def test_npy_strings_that_are_not_unicode_are_refused(model):
    np.save("x.npy", np.array([0xFFFFFFFF], np.uint32).view("U1"))
    assert 'x.npy": one of its strings is not Unicode' in command_error("run", model(identity("string[1]")), "x.npy")


def test_a_type_that_numpy_lacks_is_saved_wider(model):
    command("run", model(identity("bfloat16[1]")), "1.5", "-o", "out")
    assert_array_equal(np.load("out/y.npy"), f32([1.5]), strict=True)


def test_output_names_stay_inside_the_folder_and_apart(tmp_path, model):
    graph = '(float[1] x) => (float[1] "../y", float[1] "..:y") { "../y" = Neg(x)\n "..:y" = Abs(x) }'
    files = command_json("run", model(graph), "2", "-o", "out")["files"]
    assert [np.load(file).item() for file in files] == [-2, 2]
    assert sorted(tmp_path.rglob("*.npy")) == sorted(tmp_path / file for file in files)
    assert len(list((tmp_path / "out").iterdir())) == 2


def test_large_outputs_are_summarized(model):
    np.save("x.npy", f32([*range(11), np.nan]))
    assert "min 0, mean 10, max 20; 1 not finite" in command("run", model(DOUBLE), "x.npy").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], '"x" is missing'),
        (["absent.npy"], 'cannot read "absent.npy"'),
        (["z=good.npy"], 'no input named "z"'),
        (["good.npy", "good.npy"], "no input is left"),
        (["x=good.npy", "x=good.npy"], "given twice"),
        (["wide.npy"], "expected float32[N], got float64[2]"),
        (["cut.npy"], "cut short"),
        (["objects.npy"], "pickled objects"),
        (["model.onnx"], "not a .npy, .pb, PNG, JPEG or BMP"),
        ([DIGITS / "seven.png"], "not a picture"),
        (["good.npy", "--shape", "x=2x2"], "cannot be 2x2"),
        (["good.npy", "--shape", "x=3"], "--shape asks for"),
        (["good.npy", "--device", "abacus"], "abacus"),
        (["good.npy", "--top", "0"], "--top"),
        (["good.npy", "--frobnicate"], "--frobnicate"),
        (["good.npy", "-o", "good.npy"], "cannot write"),
    ],
)
def test_bad_usage_or_input(tmp_path, model, arguments, message):
    np.save("good.npy", f32([1, 2]))
    np.save("wide.npy", np.zeros(2))
    np.save("objects.npy", np.array([None]))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "good.npy").read_bytes()[:-1])
    assert message in command_error("run", model(DOUBLE), *arguments)


def test_top_ranks_each_row_and_applies_softmax_to_logits(model):
    logits = f32([[0, 2, 1], [5, -1, 3]])
    np.save("x.npy", logits[:, :, None, None])
    top = command_json("run", model(identity("float[N, 3, 1, 1]")), "x.npy", "--top", 2)["top"]
    assert [[best["index"] for best in row] for row in top["rows"]] == [[1, 2], [0, 2]]
    assert_allclose([row[0]["probability"] for row in top["rows"]], np.exp(logits.max(1)) / np.exp(logits).sum(1), 1e-6)


NAMES = ["cat", "big dog", "élan"]
LABEL_FILES = {
    "plain.txt": "\n".join(NAMES),
    "windows.txt": "\ufeff" + "\r\n".join(NAMES) + "\r\n\r\n",
    "old mac.txt": "\r".join(NAMES),
    "spaced.txt": "\n" + " \n\n".join(NAMES) + "\t\n \n",
    "background.txt": "\n".join(["background", *NAMES]),
    "LIST.JSON": json.dumps(NAMES),
    "config.json": json.dumps({"id2label": dict(reversed(list(enumerate(NAMES))))}),
    "keras.json": json.dumps({index: ["n01", name] for index, name in enumerate(NAMES)}),
}


@pytest.mark.parametrize("name", LABEL_FILES)
def test_label_files(tmp_path, model, name):
    (tmp_path / name).write_bytes(LABEL_FILES[name].encode())
    np.save("x.npy", f32([0.5, 0.25, 0.25]))
    (row,) = command_json("run", model(identity("float[3]")), "x.npy", "--labels", name)["top"]["rows"]
    assert [(best["label"], best["probability"]) for best in row] == list(zip(NAMES, [0.5, 0.25, 0.25], strict=True))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\n" * 9, "9 labels"),
        (b"a\n" * 11, "11 labels"),
        (b"\n", "no labels"),
        (("a\n" * 10).encode("utf-16"), "UTF-16"),
    ],
)
def test_unfit_label_files(tmp_path, content, message):
    (tmp_path / "labels.txt").write_bytes(content)
    assert message in command_error("run", *SEVEN, "--labels", "labels.txt")
