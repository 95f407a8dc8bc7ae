"""ONNX's standard back-end interface. The module itself is the back end, and needs the `onnx` package.

>>> outputs = runnel.onnx_backend.prepare(onnx.load("model.onnx")).run([array])
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend.base import Backend, BackendRep, namedtupledict

import runnel


class RunnelRep(BackendRep):
    """A loaded model, for any number of runs."""

    def __init__(self, model: runnel.Model) -> None:
        self.model = model

    def run(self, inputs: Any, **options: Any) -> tuple[Any, ...]:
        """Takes what `runnel.Model.run` takes. The outputs can be had by position and by name."""
        outputs = self.model.run(list(inputs) if isinstance(inputs, tuple) else inputs, **options)
        names = [info.name for info in self.model.outputs]
        return namedtupledict("Outputs", names)(*(outputs[name] for name in names))


class RunnelBackend(Backend):
    """Devices are "CPU", "CUDA", "CUDA:1" or "REFERENCE", in either case."""

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> RunnelRep:
        """Options that `runnel.load` knows go to it. ONNX's test runner also passes its tolerances this way."""
        known = {name: value for name, value in options.items() if name not in ("rtol", "atol")}
        return RunnelRep(runnel.load(model.SerializeToString(), device=device.lower(), **known))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **options: Any,
    ) -> tuple[Any, ...]:
        """Runs one node on tensors, at the newest opset of its domain unless `opset_version` names another."""
        del outputs_info  # The outputs' types are inferred.
        given = inputs if isinstance(inputs, Mapping) else dict(zip(filter(None, node.input), inputs, strict=True))
        arrays = {name: np.asarray(value) for name, value in given.items()}
        graph = onnx.helper.make_graph(
            [node],
            node.op_type,
            [
                onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
                for name, array in arrays.items()
            ],
            [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        newest = {"": onnx.defs.onnx_opset_version(), "ai.onnx.ml": onnx.defs.onnx_ml_opset_version()}
        opset = onnx.helper.make_opsetid(node.domain, options.pop("opset_version", newest.get(node.domain, 1)))
        return cls.prepare(onnx.helper.make_model(graph, opset_imports=[opset]), device, **options).run(arrays)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Whether this machine has the device."""
        wanted = device.lower()
        return any(info.available and wanted in (info.name, info.name.removesuffix(":0")) for info in runnel.devices())


is_compatible = RunnelBackend.is_compatible
prepare = RunnelBackend.prepare
run_model = RunnelBackend.run_model
run_node = RunnelBackend.run_node
supports_device = RunnelBackend.supports_device
