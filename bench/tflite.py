"""TFLite files as LiteRT sees them. A feed names its arrays as the file names its tensors."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bench.inputs import Array, Feed, MakeFeeds
from bench.models import model_path

_AXIS_FIELD = 16  # Where QuantizationParameters' vtable has quantized_dimension.


def acceptable_to_litert(path: Path) -> bytes:
    """The file, without the harmless fault for which LiteRT refuses some old ones: an axis that biases lack."""
    from ai_edge_litert import schema_py_generated as schema

    content = bytearray(path.read_bytes())
    graph = schema.Model.GetRootAs(content).Subgraphs(0)
    for tensor in map(graph.Tensors, range(graph.TensorsLength())):
        parameters = tensor.Quantization()
        if parameters and parameters.QuantizedDimension() and tensor.ShapeLength() == 1:
            start = parameters._tab.Pos + parameters._tab.Offset(_AXIS_FIELD)
            content[start : start + 4] = bytes(4)
    return bytes(content)


def _open(path: Path, threads: int = 1) -> Any:
    from ai_edge_litert.interpreter import Interpreter

    return Interpreter(model_content=acceptable_to_litert(path), num_threads=threads)


def _seeded(details: dict[str, Any], random: np.random.Generator) -> Array:
    """Floats from 0 to 1, any 8-bit codes, 16-bit ones that do not saturate, and small indices."""
    dtype = np.dtype(details["dtype"])
    if dtype.kind == "f":
        return np.array(random.random(details["shape"]), dtype)
    low, high = {1: (np.iinfo(dtype).min, np.iinfo(dtype).max), 2: (-4096, 4096)}.get(dtype.itemsize, (8, 16))
    return np.array(random.integers(low, high, details["shape"]), dtype)


def seeded_inputs(model: str, signature: str | None = None) -> MakeFeeds:
    def make(random: np.random.Generator) -> list[Feed]:
        interpreter = _open(model_path(model))
        inputs = (
            interpreter.get_signature_runner(signature).get_input_details().values()
            if signature
            else interpreter.get_input_details()
        )
        return [{details["name"]: _seeded(details, random) for details in inputs}]

    return make


def signature_fed_by(path: Path, feed: Feed) -> str | None:
    """None where the file leaves no choice."""
    import runnel

    file = runnel.tflite.File(path)
    for signature in file.signatures if len(file.signatures) > 1 else []:
        tensors = file.subgraphs[signature.subgraph].tensors
        if {tensors[index].name for index in signature.inputs.values()} == feed.keys():
            return signature.name
    return None


def load_litert(path: Path, threads: int, feeds: Sequence[Feed]) -> Callable[[Feed], list[Array]]:
    """With its default delegate, XNNPACK."""
    interpreter = _open(path, threads)
    interpreter.allocate_tensors()
    inputs = {details["name"]: details["index"] for details in interpreter.get_input_details()}
    if inputs.keys() != feeds[0].keys():
        return _other_signature(interpreter, path, feeds[0])
    outputs = [details["index"] for details in interpreter.get_output_details()]

    def run(feed: Feed) -> list[Array]:
        for name, array in feed.items():
            interpreter.set_tensor(inputs[name], array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return run


def _other_signature(interpreter: Any, path: Path, example: Feed) -> Callable[[Feed], list[Array]]:
    """Only a signature runner reaches past the first subgraph. It gives the outputs by name, not in order."""
    import runnel

    file = runnel.tflite.File(path)
    (signature,) = (each for each in file.signatures if each.name == signature_fed_by(path, example))
    subgraph, runner = file.subgraphs[signature.subgraph], interpreter.get_signature_runner(signature.name)
    inputs = {name: subgraph.tensors[index].name for name, index in signature.inputs.items()}
    outputs = sorted(signature.outputs, key=lambda name: subgraph.outputs.index(signature.outputs[name]))

    def run(feed: Feed) -> list[Array]:
        results = runner(**{name: feed[tensor] for name, tensor in inputs.items()})
        return [results[name] for name in outputs]

    return run
