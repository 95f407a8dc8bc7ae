"""Compares libdlr.so with TVM's own executor, on an image classifier that TVM compiles.

Run it in an environment that has onnx and a TVM with Relay (up to 0.19), and so perhaps an old Python. TVM_NUM_THREADS
sets the thread count of both. The artifact is kept in FOLDER, and made only if it is not there.
"""

import argparse
import ctypes
import json
import platform
import statistics
import time
import timeit
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tvm
from tvm import relay
from tvm.contrib import graph_executor

SHAPE = (1, 224, 224, 3)
OUTPUTS = ["class:0", "scores:0"]
ROUNDS, RUNS = 10, 5


def compile_classifier(source: Path, folder: Path, cpu: str) -> None:
    """As SageMaker Neo would leave it, with a channels-last input."""
    model = onnx.load(str(source))
    module, _ = relay.frontend.from_onnx(model, {model.graph.input[0].name: (1, 3, 224, 224)}, freeze_params=True)
    image = relay.var("image", shape=SHAPE)
    logits = relay.bind(module["main"].body, {module["main"].params[0]: relay.transpose(image, (0, 3, 1, 2))})
    function = relay.Function([image], relay.Tuple([relay.argmax(logits, axis=1), relay.nn.softmax(logits)]))
    with tvm.transform.PassContext(opt_level=3):
        built = relay.build(
            tvm.IRModule.from_expr(function), f"llvm -mtriple={platform.machine()}-linux-gnu -mcpu={cpu}"
        )
    folder.mkdir(parents=True)
    built.export_library(str(folder / "compiled.so"))
    (folder / "compiled_model.json").write_text(built.get_graph_json())
    (folder / "compiled.params").write_bytes(relay.save_param_dict(built.get_params()))
    (folder / "compiled.meta").write_text(json.dumps({"Model": {"Outputs": [{"name": name} for name in OUTPUTS]}}))


class Dlr:
    def __init__(self, library: Path, folder: Path) -> None:
        self._library = ctypes.CDLL(str(library.resolve()))
        self._library.DLRGetLastError.restype = ctypes.c_char_p
        self._handle = ctypes.c_void_p()
        self.call("CreateDLRModel", bytes(folder), 1, 0)

    def call(self, function: str, *arguments: Any) -> None:
        if getattr(self._library, function)(ctypes.byref(self._handle), *arguments) != 0:
            raise SystemExit(self._library.DLRGetLastError().decode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for path in ["library", "model", "folder"]:
        parser.add_argument(path, type=Path, metavar=path.upper())
    parser.add_argument("--cpu", default="skylake-avx512", help="as LLVM names it (default: %(default)s)")
    options = parser.parse_args()
    if not options.folder.exists():
        compile_classifier(options.model, options.folder, options.cpu)

    library = tvm.runtime.load_module(str(options.folder / "compiled.so"))
    theirs = graph_executor.GraphModule(library["default"](tvm.cpu()))
    ours = Dlr(
        options.library, options.folder
    )  # Second, so that it takes a copy of the library and leaves TVM's alone.

    image = np.random.default_rng(0).standard_normal(SHAPE).astype(np.float32)
    name = ctypes.c_char_p()
    ours.call("GetDLRInputName", 0, ctypes.byref(name))
    ours.call("SetDLRInput", name, (ctypes.c_int64 * 4)(*SHAPE), image.ctypes, 4)
    theirs.set_input(0, image)
    runs = {f"TVM {tvm.__version__}": theirs.run, "Runnel": lambda: ours.call("RunDLRModel")}
    seconds: dict[str, list[float]] = {title: [] for title in runs}
    for title, run in list(runs.items()) * ROUNDS:
        time.sleep(0.2)  # The other's threads stop spinning.
        seconds[title] += timeit.repeat(run, number=1, repeat=1 + RUNS)[1:]

    for index in range(len(OUTPUTS)):
        expected = theirs.get_output(index).numpy()
        ours.call("GetDLROutput", index, (found := np.empty_like(expected)).ctypes)
        np.testing.assert_array_equal(found, expected)
    print(
        "The outputs are equal.",
        *(f"{title}: {1000 * statistics.median(times):.1f} ms" for title, times in seconds.items()),
        sep="\n",
    )


if __name__ == "__main__":
    main()
