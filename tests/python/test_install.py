"""The installed library and the wheel, used from outside the checkout."""

import ctypes
import re
import shlex
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

import runnel
from support import BUILD, DIGITS, ROOT, run_process
from tvm_artifacts import write

pytestmark = pytest.mark.any_isa

EXAMPLES = ROOT / "examples"
# By folder: the sources, and what each program prints.
PROGRAMS = {
    "c": (["classify.c"], "It is a 1\n"),
    "cpp": (["classify.cc", "wrap.cc"], "It is a 1\n"),
    "nnrt": (["pad.c"], "9 1 2 3 9 9\n"),
}
C99 = ["cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
SEVEN = ["run", DIGITS / "digits.onnx", DIGITS / "seven.png", "--top", 1, "--labels", DIGITS / "labels.txt"]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("install") / "with space"
    run_process("cmake", "--install", BUILD, "--prefix", prefix)
    return prefix


def test_the_installed_command(prefix):
    assert "%  seven" in run_process(prefix / "bin" / "runnel", *SEVEN).stdout


@pytest.mark.parametrize("folder", PROGRAMS)
def test_the_examples_build_with_cmake(prefix, tmp_path, folder):
    run_process("cmake", "-S", EXAMPLES / folder, "-B", tmp_path, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run_process("cmake", "--build", tmp_path)
    sources, expected = PROGRAMS[folder]
    for program in (tmp_path / Path(source).stem for source in sources):
        assert run_process(program, DIGITS / "digits.onnx").stdout == expected
        if folder != "nnrt":
            assert "模型 é" in run_process(program, "模型 é", status=1, LC_ALL="C").stderr


@pytest.mark.parametrize(
    ("folder", "compiler", "package", "libraries"),
    [
        ("c", C99, "runnel", []),
        ("cpp", ["c++", "-std=c++20"], "runnel", []),
        ("nnrt", C99, "neural_network_runtime", ["-lneural_network_core"]),
    ],
)
def test_the_examples_build_with_pkg_config(prefix, tmp_path, folder, compiler, package, libraries):
    flags = run_process("pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=prefix / "lib/pkgconfig").stdout
    (source, *_), expected = PROGRAMS[folder]
    run_process(*compiler, EXAMPLES / folder / source, *shlex.split(flags), *libraries, "-o", tmp_path / "example")
    assert run_process(tmp_path / "example", DIGITS / "digits.onnx", LD_LIBRARY_PATH=prefix / "lib").stdout == expected


def test_a_program_for_dlr_builds_and_runs_an_artifact(prefix, tmp_path):
    source = ROOT / "examples" / "dlr" / "classify.cc"
    run_process("c++", "-std=c++11", source, f"-I{prefix}/include", f"-L{prefix}/lib", "-ldlr", "-o", tmp_path / "main")
    run_process("cc", "-std=c99", "-pedantic-errors", "-fsyntax-only", prefix / "include" / "dlr.h")
    result = run_process(tmp_path / "main", cwd=write(tmp_path / "model"), LD_LIBRARY_PATH=prefix / "lib")
    assert result.stderr.endswith(": class 3\n")


def test_the_library_exports_only_what_the_headers_declare(prefix):
    library = prefix / "lib" / "librunnel.so"
    headers = "".join(path.read_text() for path in (prefix / "include" / "runnel").iterdir())
    declared = set(re.findall(r"(?:class|struct) RUNNEL_API (\w+)", headers))
    declared |= set(re.findall(r"RUNNEL_API [^(\n]* (\w+)[^\w\s(]*\(", headers))
    symbols = run_process("nm", "--dynamic", "--defined-only", "--demangle", "-j", library).stdout.splitlines()
    owners = {re.sub(r"^(?:[\w ]+ for )?runnel::(?:tflite::)?(\w+).*", r"\1", symbol) for symbol in symbols}
    assert owners == declared
    assert "protobuf" not in run_process("ldd", library).stdout


def test_a_missing_dependency_names_its_package(tmp_path):
    result = run_process("cmake", "-S", ROOT, "-B", tmp_path, "-DCMAKE_DISABLE_FIND_PACKAGE_hwy=ON", status=1)
    assert "package libhwy-dev" in " ".join(result.stderr.split())


@pytest.fixture
def wheel():
    wheels = list(ROOT.glob("dist/*.whl"))
    if not wheels:
        pytest.skip("`make wheel` has not run")
    return wheels[0]


def test_the_wheel_is_small_and_typed(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert wheel.name.startswith(f"runnel_infer-{runnel.__version__}-")
    assert "manylinux" in wheel.name
    assert wheel.stat().st_size < 8_000_000
    assert {"runnel/py.typed", "runnel/_native.pyi"} <= set(names)
    assert sum(name.startswith("runnel/_native.") and name.endswith(".so") for name in names) == 1
    assert ("-abi3-" in wheel.name) == (sys.version_info >= (3, 12))


def test_the_wheels_libdlr_works_wherever_it_is_copied(wheel, tmp_path):
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    for folder in ["copied", "installed"]:
        (tmp_path / folder).mkdir()
    shutil.copy(tmp_path / "site" / "runnel" / "libdlr.so", tmp_path / "copied")
    run_process(sys.executable, "-m", "runnel.dlr", tmp_path / "installed", PYTHONPATH=tmp_path / "site")
    for folder in ["copied", "installed"]:
        assert ctypes.CDLL(tmp_path / folder / "libdlr.so").DLRGetRunnelVersion
    assert f"{tmp_path}/installed/libre2" in run_process("ldd", tmp_path / "installed" / "libdlr.so").stdout


def test_the_source_distribution_holds_every_source(tmp_path):
    run_process(sys.executable, "-m", "build", "--sdist", "--no-isolation", "--outdir", tmp_path, ROOT)
    with tarfile.open(*tmp_path.glob("*.tar.gz")) as archive:
        packed = {name.partition("/")[2] for name in archive.getnames()}
    sources = [
        path for folder in ("cmake", "include", "python", "src", "tools") for path in (ROOT / folder).rglob("*.*")
    ]
    assert {str(path.relative_to(ROOT)) for path in sources if path.suffix != ".pyc"} <= packed
    assert not any(name.startswith(("build/", "dist/", ".venv")) for name in packed)


def test_the_wheel_needs_only_numpy(wheel, tmp_path):
    run_process(sys.executable, "-m", "venv", "--without-pip", tmp_path)
    python = tmp_path / "bin" / "python"
    (packages,) = tmp_path.glob("lib/*/site-packages")
    for part in Path(np.__file__).parents[1].glob("numpy*"):
        (packages / part.name).symlink_to(part)
    run_process(sys.executable, "-m", "pip", "--python", python, "install", "--no-index", wheel, PYTHONPATH="")

    assert "%  seven" in run_process(tmp_path / "bin" / "runnel", *SEVEN, PYTHONPATH="", cwd=tmp_path).stdout
    code = "import runnel, sys; print(runnel.load(sys.argv[1]).inputs[0].shape, runnel.__file__)"
    printed = run_process(python, "-c", code, DIGITS / "digits.onnx", PYTHONPATH="", cwd=tmp_path).stdout
    assert printed.startswith(f"('N', 1, 28, 28) {packages}")
    assert run_process(python, EXAMPLES / "python" / "wrap.py", PYTHONPATH="", cwd=tmp_path).stdout == "It is a 1\n"
