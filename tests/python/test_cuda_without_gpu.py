"""What can be checked of the CUDA device with no GPU, in processes whose driver is tests/cuda/emulator.

With the real NVRTC, kernels compile and do nothing. With the emulated compiler, they run on the CPU.
"""

import sys
import textwrap
import zipfile
from pathlib import Path

import pytest

import runnel
from support import BUILD, DIGITS, ROOT, run_process, run_python

EMULATOR = BUILD / "tests" / "cuda" / "emulator"
pytestmark = [pytest.mark.any_isa, pytest.mark.skipif(not EMULATOR.exists(), reason="this build has no CUDA plug-in")]

PRELUDE = """
import ctypes, os, runnel
from cuda_cases import CASES
example = next(example for example in CASES if example.name == "broadcasts")
"""


def run_with_emulated_driver(script, **variables):
    paths = {"LD_LIBRARY_PATH": EMULATOR / "driver", "PYTHONPATH": f"{BUILD}/python:{ROOT}/tests/python"}
    return run_python(PRELUDE + textwrap.dedent(script), **{"RUNNEL_CACHE": EMULATOR, **paths, **variables}).stdout


def test_the_emulator_passes_the_gpus_tests():
    command = [sys.executable, "-m", "pytest", "-m", "gpu", "-k", "not large and not Pytorch"]
    command += [f"tests/python/test_{name}.py" for name in ("cuda", "decoding", "session")]
    libraries = f"{EMULATOR}/driver:{EMULATOR}/compiler"
    report = run_process(*command, cwd=ROOT, LD_LIBRARY_PATH=libraries, RUNNEL_CACHE=EMULATOR).stdout
    assert "skipped" not in report


@pytest.mark.parametrize("precision", ["full", "fast"])
def test_every_kernel_compiles(precision):
    run_with_emulated_driver(f"""
        for example in CASES:
            if example.name != "shape_from_data":  # It cannot go on without a kernel's result.
                runnel.load(example.model(), device="cuda", precision="{precision}").run(example.feeds())
    """)


@pytest.mark.parametrize("capability", [80, 120])
def test_kernels_compile_for_other_generations(capability):
    script = """
        for example in CASES:
            if example.name in ("deep", "attention"):
                runnel.load(example.model(), device="cuda", precision="fast").run(example.feeds())
    """
    run_with_emulated_driver(script, EMULATED_CAPABILITY=capability)


def test_a_known_shape_is_one_launch():
    script = """
        driver = ctypes.CDLL("libcuda.so.1")
        model = runnel.load(example.model(), device="cuda")
        for _ in range(5):
            model.run(example.feeds())
            print(*(ctypes.c_int.in_dll(driver, name).value for name in ("kernel_launches", "graph_launches")))
    """
    assert run_with_emulated_driver(script).splitlines() == [
        "1 0",
        "2 1",
        "2 2",
        "2 3",
        "2 4",
    ]  # The second run records.


def test_the_wheel_finds_nvidias_packages_beside_it(tmp_path):
    wheel = next(ROOT.glob("dist/*.whl"), None)
    if wheel is None:
        pytest.skip("`make wheel` has not run")
    zipfile.ZipFile(wheel).extractall(tmp_path)
    script = 'runnel.load(example.model(), device="cuda").run(example.feeds())'
    maps = run_with_emulated_driver(script + '; print(open("/proc/self/maps").read())')
    (toolkit,) = {Path(line.split()[-1]).parent for line in maps.splitlines() if "libnvrtc.so" in line}
    (tmp_path / "nvidia" / "cu13").mkdir(parents=True)
    (tmp_path / "nvidia" / "cu13" / "lib").symlink_to(toolkit)

    paths = {"PYTHONPATH": f"{tmp_path}:{ROOT}/tests/python", "RUNNEL_CACHE": tmp_path}
    run_with_emulated_driver(script, LD_DEBUG="libs", LD_DEBUG_OUTPUT=tmp_path / "opened", **paths)
    opened = "".join(log.read_text() for log in tmp_path.glob("opened.*"))
    for library in ("libnvrtc.so", "libnvrtc-builtins.so"):
        assert f"calling init: {tmp_path}/runnel/../nvidia/cu13/lib/{library}" in opened


def test_a_damaged_cache_is_replaced(tmp_path):
    script = 'runnel.load(example.model(), device="cuda").run(example.feeds())'
    run_with_emulated_driver(script, RUNNEL_CACHE=tmp_path)
    (file,) = (tmp_path / "kernels").iterdir()
    whole, written = file.read_bytes(), file.stat().st_ino
    run_with_emulated_driver(script, RUNNEL_CACHE=tmp_path)
    assert file.stat().st_ino == written
    file.write_bytes(whole[:-100])
    run_with_emulated_driver(script, RUNNEL_CACHE=tmp_path)
    assert file.read_bytes() == whole


@pytest.mark.parametrize(
    ("device", "variables", "message"),
    [
        ("cuda", {"EMULATED_DRIVER": 12040}, "the driver supports CUDA 12.4, but CUDA 13 is needed"),
        ("cuda", {"EMULATED_GPUS": 0}, "the driver finds no GPU"),
        (
            "cuda",
            {"EMULATED_CAPABILITY": 75},
            "the emulated GPU has compute capability 7.5, but 8.0 or later is needed",
        ),
        ("cuda:2", {"EMULATED_GPUS": 2}, "the last GPU is cuda:1"),
        ("cuda:x", {"EMULATED_GPUS": 2}, "the devices are cpu, cuda, cuda:1, reference"),
    ],
)
def test_an_unusable_gpu_is_an_error(device, variables, message):
    script = f"""
        try:
            runnel.load(example.model(), device="{device}")
        except runnel.DeviceError as error:
            print(error)
    """
    assert message in run_with_emulated_driver(script, **variables)


def test_without_a_driver_the_error_and_the_list_say_so():
    gpu = next(device for device in runnel.devices() if device.name == "cuda")
    if "libcuda.so.1" not in gpu.details.get("reason", ""):
        pytest.skip("this machine has NVIDIA's driver")
    assert not gpu.available
    with pytest.raises(runnel.DeviceError, match="it comes with NVIDIA's driver"):
        runnel.load(DIGITS / "digits.onnx", device="cuda")


def test_a_forked_child_gets_an_error():
    script = """
        model = runnel.load(example.model(), device="cuda")
        model.run(example.feeds())
        if os.fork() == 0:
            load_again = lambda: runnel.load(example.model(), device="cuda")
            for use in (lambda: model.run(example.feeds()), model.session, load_again):
                try:
                    use()
                except runnel.DeviceError as error:
                    print(error, flush=True)
        else:
            assert os.wait()[1] == 0
            model.run(example.feeds())
    """
    assert run_with_emulated_driver(script).count("forked after its parent had started CUDA") == 3
