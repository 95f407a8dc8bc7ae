""".runnel files and pickles."""

import copy
import os
import pickle
import resource
import struct
import sys

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper, numpy_helper

import runnel
from support import DIGITS, DOUBLE, ROOT, command, command_error, command_json, f32, load, model_proto, run_python

pytestmark = pytest.mark.any_isa

RANDOM = np.random.default_rng(0)
# Past 8 MiB, a model leaves its stored weights in its file.
SMALL, LARGE = 96, 1600


def with_weights(graph, **weights):
    model = model_proto(graph)
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


class Products:
    """y = x @ a @ b, as an .onnx file and a .runnel file."""

    def __init__(self, folder, size):
        self.x, a, b = normal(9, size), normal(size, size), normal(size, size)
        self.expected = self.x.astype(float) @ a @ b
        graph = f"(float[N, {size}] x) => (float[N, {size}] y) {{ h = MatMul(x, a)\n y = MatMul(h, b) }}"
        self.source, self.compiled = folder / "model.onnx", folder / "model.runnel"
        onnx.save(with_weights(graph, a=a, b=b), self.source)
        runnel.load(self.source).save(self.compiled)

    def check(self, model, rows=9):
        found = model.run(self.x[:rows])["y"]
        assert_allclose(found, self.expected[:rows], atol=1e-5 * np.abs(self.expected).max())


@pytest.fixture(params=[SMALL, LARGE])
def products(request, tmp_path):
    return Products(tmp_path, request.param)


def flip_byte(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        (byte,) = file.read(1)
        file.seek(offset)
        file.write(bytes([byte ^ 0x40]))


def test_loads_from_a_path_or_bytes_and_keeps_free_sizes(products, device):
    products.source.unlink()
    for source in [products.compiled, products.compiled.read_bytes()]:
        model = runnel.load(source, device=device)
        assert model.inputs[0].shape[0] == "N"
        products.check(model, rows=2)


def test_gives_the_same_bits_and_the_same_file_again(products, tmp_path):
    compiled = runnel.load(products.compiled)
    assert_array_equal(compiled.run(products.x)["y"], runnel.load(products.source).run(products.x)["y"])
    compiled.save(tmp_path / "again.runnel")
    assert (tmp_path / "again.runnel").read_bytes() == products.compiled.read_bytes()


def test_a_load_reads_either_the_packed_weights_or_the_stored_ones(tmp_path):
    products = Products(tmp_path, LARGE)
    flip_byte(products.compiled, 1_000_000)  # The stored weights come first.
    products.check(runnel.load(products.compiled))
    with pytest.raises(runnel.ParseError, match=r"model\.runnel.* is damaged"):
        runnel.load(products.compiled, device="reference")

    flip_byte(products.compiled, 1_000_000)
    flip_byte(products.compiled, products.compiled.stat().st_size - 1_000_000)
    products.check(runnel.load(products.compiled, device="reference"), rows=1)
    with pytest.raises(runnel.ParseError, match="is damaged"):
        runnel.load(products.compiled)


def test_another_instruction_set_packs_again(products, tmp_path):
    code = "import sys, runnel; runnel.load(sys.argv[1]).save(sys.argv[2])"
    run_python(code, products.source, tmp_path / "portable.runnel", RUNNEL_ISA="portable")
    products.check(runnel.load(tmp_path / "portable.runnel"))


def test_recipes_that_differ_only_in_their_place_are_told_apart(tmp_path):
    graph = """(bool c, float[9, 96] x) => (float[9, 96] y) {
        y = If(c) <
            then_branch = plain () => (float[9, 96] p) { p = Gemm(x, w) },
            else_branch = turned () => (float[9, 96] t) { t = Gemm<transB = 1>(x, w) }>
    }"""
    x, w = normal(9, 96), normal(96, 96)
    runnel.load(with_weights(graph, w=w).SerializeToString()).save(tmp_path / "m.runnel")
    model = runnel.load(tmp_path / "m.runnel")
    assert_allclose(model.run([np.array(True), x])["y"], x @ w, atol=1e-4)
    assert_allclose(model.run([np.array(False), x])["y"], x @ w.T, atol=1e-4)


def test_weights_that_suit_only_some_sizes_are_saved_too(tmp_path):
    graph = "(float[N, 64, H, W] x) => (float[N, 64, ?, ?] y) { y = Conv<pads = [1, 1, 1, 1]>(x, w) }"
    source = tmp_path / "conv.onnx"
    onnx.save(with_weights(graph, w=normal(64, 64, 3, 3)), source)
    plain = command_json("compile", source, "-o", tmp_path / "plain.runnel")
    sized = command_json("compile", source, "--shape", "x=1x64x56x56")
    assert sized["file"] == str(tmp_path / "conv.runnel")
    assert sized["bytes"] >= plain["bytes"] + 64 * 64 * 16 * 4
    for x in [normal(1, 64, 56, 56), normal(2, 64, 3, 3)]:
        assert_array_equal(runnel.load(sized["file"]).run(x)["y"], runnel.load(source).run(x)["y"])


def test_keeps_metadata_and_chosen_outputs(tmp_path):
    proto = model_proto("(float[2] x) => (float[2] y) { inner = Neg(x)\n y = Relu(inner) }")
    helper.set_model_props(proto, {"author": "é"})
    runnel.load(proto.SerializeToString(), outputs=["inner"]).save(tmp_path / "模型 é.runnel")
    model = runnel.load(tmp_path / "模型 é.runnel")
    assert model.metadata == {"author": "é"}
    assert_array_equal(model.run(f32([1, -2]))["inner"], [-1, 2])
    assert_array_equal(runnel.load(tmp_path / "模型 é.runnel", outputs=["y"]).run(f32([1, -2]))["y"], [0, 2])


def test_any_damage_to_a_small_file_is_an_error(tmp_path):
    content = Products(tmp_path, 20).compiled.read_bytes()
    for offset in range(len(content)):
        for damaged in [content[:offset], content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :]]:
            with pytest.raises((runnel.ParseError, runnel.UnsupportedError)):
                runnel.load(damaged)
    with pytest.raises(runnel.ParseError, match="cut short"):
        runnel.load(content[:1000])


def test_a_later_format_version_is_named(tmp_path):
    content = Products(tmp_path, 20).compiled.read_bytes()
    with pytest.raises(runnel.UnsupportedError, match="format version 99"):
        runnel.load(content[:8] + struct.pack("<I", 99) + content[12:])


def test_a_file_of_version_1_opens(device):
    """It was saved from `y = Relu(x @ w + 1) * half`, with w[i, j] = (i + 2 * j) % 7 - 3."""
    model = runnel.load(ROOT / "tests" / "data" / "version_1.runnel", device=device)
    x = f32(np.arange(2 * 64).reshape(2, 64) % 5)
    w = np.add.outer(np.arange(64), 2 * np.arange(64)) % 7 - 3
    assert model.metadata == {"purpose": "a sample of format version 1"}
    assert_allclose(model.run(x)["y"], np.maximum(x @ w + 1, 0) / 2, atol=1e-3)


def test_a_file_of_version_1_keeps_what_onnx_lacks():
    """It was saved from a TFLite model that adds to a variable, or decodes and pads symmetrically."""
    path = ROOT / "tests" / "data" / "version_1_tflite.runnel"
    session, decode = runnel.load(path, signature="add").session(), runnel.load(path, signature="decode")
    assert [session.run({"amount": f32([1, 2])})["total"].tolist() for _ in range(2)] == [[11, 22], [12, 24]]
    assert [(info.name, info.scale, info.zero_point) for info in decode.inputs] == [("codes", 0.5, 3)]
    assert_array_equal(decode.run(np.int8([1, 5]))["padded"], [-1, -1, 1, 1])


def test_the_file_may_be_replaced_or_deleted(products, tmp_path):
    models = [runnel.load(products.source), runnel.load(products.compiled)]
    load(DOUBLE).save(products.compiled)
    products.source.unlink()
    for model in models:
        products.check(model)
        model.save(tmp_path / "again.runnel")
        products.check(runnel.load(tmp_path / "again.runnel"))


def test_a_small_model_survives_the_rewriting_of_its_file(tmp_path):
    products = Products(tmp_path, SMALL)
    for path in [products.source, products.compiled]:
        model = runnel.load(path)
        path.write_bytes(b"")
        products.check(model)
        products.check(pickle.loads(pickle.dumps(model)))


def test_rewriting_a_large_file_is_an_error_for_whatever_reads_it(tmp_path):
    products = Products(tmp_path, LARGE)
    from_source, compiled = runnel.load(products.source), runnel.load(products.compiled)
    products.source.write_bytes(b"")
    products.compiled.write_bytes(b"")
    products.check(from_source)
    for attempt in [lambda: from_source.save(tmp_path / "again.runnel"), lambda: compiled.run(products.x)]:
        with pytest.raises(runnel.FileError, match="has been rewritten"):
            attempt()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.onnx", "model.runnel"]


def test_a_mapped_file_is_still_watched_when_it_has_moved(tmp_path):
    products = Products(tmp_path, 768)
    assert 8 << 20 < products.compiled.stat().st_size < 10 << 20, "just too large to be copied"
    model = runnel.load(products.compiled)
    moved = products.compiled.rename(tmp_path / "moved.runnel")
    products.check(model)
    moved.write_bytes(b"")
    with pytest.raises(runnel.FileError, match="has been rewritten"):
        model.run(products.x)


def test_a_save_that_fails_leaves_the_old_file(products):
    before = products.compiled.read_bytes()
    model = runnel.load(products.source)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(runnel.FileError, match=r"cannot write .*model\.runnel"):
            model.save(products.compiled)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert products.compiled.read_bytes() == before
    assert len(list(products.compiled.parent.iterdir())) == 2


def test_saving_follows_links_keeps_permissions_and_replaces_only_files(tmp_path):
    (tmp_path / "real").touch(mode=0o600)
    (tmp_path / "link").symlink_to("real")
    os.mkfifo(tmp_path / "pipe")
    model = load(DOUBLE)
    model.save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
    assert_array_equal(runnel.load(tmp_path / "real").run(f32([2]))["y"], [4])
    for path, reason in [("", "folder"), ("pipe", "regular file"), ("absent/m", "No such file")]:
        with pytest.raises(runnel.FileError, match=reason):
            model.save(tmp_path / path)


def test_the_memory_limit_covers_mapped_weights(tmp_path):
    with pytest.raises(runnel.OutOfMemoryError):
        runnel.load(Products(tmp_path, LARGE).compiled, memory_limit=10e6)


def test_a_table_of_3_gigabytes_is_never_in_memory(tmp_path):
    rows, offset = 786432, 2**32
    with (tmp_path / "table").open("wb") as file:
        file.seek(offset + (rows - 1) * 4096)
        file.write(np.full(1024, 7, np.float32).tobytes())
    model = model_proto("(int64[1] i) => (float[1, 1024] y) { y = Gather(table, i) }")
    table = model.graph.initializer.add(name="table", data_type=1, dims=[rows, 1024], data_location="EXTERNAL")
    table.external_data.add(key="location", value="table")
    table.external_data.add(key="offset", value=str(offset))
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    code = """
import re, numpy as np, runnel
runnel.load("m.onnx").save("m.runnel")
print(*(runnel.load(path).run(np.array([-1]))["y"].sum() for path in ["m.onnx", "m.runnel"]))
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    sums, peak_kilobytes = run_python(code, cwd=tmp_path, PYTHONPATH=os.pathsep.join(sys.path)).stdout.splitlines()
    assert sums == "7168.0 7168.0"
    assert int(peak_kilobytes) < 300_000


def test_a_pickle_holds_the_content_and_the_options(products):
    pickled = pickle.dumps(runnel.load(products.source, threads=3, memory_limit=1e9))
    products.source.unlink()
    assert str(products.source).encode() not in pickled
    model = copy.deepcopy(pickle.loads(pickled))
    assert model.threads == 3
    products.check(model)
    with pytest.raises(runnel.OutOfMemoryError):
        model.run(np.broadcast_to(products.x[:1], (3_000_000, products.x.shape[1])))


def test_the_command_writes_what_the_other_commands_read(tmp_path):
    file = tmp_path / "digits.runnel"
    assert command("compile", DIGITS / "digits.onnx", "-o", file).stdout.startswith(f"Wrote {file}")
    assert "%  seven" in command("run", file, DIGITS / "seven.png", "--labels", DIGITS / "labels.txt").stdout
    compiled, source = command_json("info", file), command_json("info", DIGITS / "digits.onnx")
    assert compiled.pop("format") == f"Runnel (version 1), from {source.pop('format')}"
    assert compiled == source


def test_saving_does_not_replace_the_source(tmp_path):
    source = Products(tmp_path, 20).source
    with pytest.raises(runnel.InvalidArgumentError, match=r"would hold a \.runnel file"):
        runnel.load(source).save(source)
    assert "would replace the model itself" in command_error("compile", source, "-o", source)
