"""InferenceSession."""

import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import runnel
from runnel import _native, hub
from runnel.onnxruntime import providers as devices
from runnel.onnxruntime.binding import IOBinding
from runnel.onnxruntime.descriptions import ModelMetadata, NodeArg, describe
from runnel.onnxruntime.errors import EPFail, InvalidArgument, translated
from runnel.onnxruntime.options import RunOptions, SessionOptions
from runnel.onnxruntime.values import OrtValue, unwrapped


class InferenceSession:
    """A loaded model, on the first of `providers` that can run it. Any number of threads may run it at once."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: devices.Preferences | None = None,
        provider_options: Sequence[devices.Options] | None = None,
        **tuning: object,
    ) -> None:
        if not isinstance(path_or_bytes, str | os.PathLike | bytes):
            raise TypeError(f"a model is loaded from a path or from bytes, not from {type(path_or_bytes).__name__}")
        self._source = hub.resolve(path_or_bytes) if isinstance(path_or_bytes, str) else path_or_bytes
        self._options = sess_options or SessionOptions()
        self._sizes = dict(self._options._sizes)
        if self._options.enable_profiling:
            message = "enable_profiling is ignored; `runnel bench --trace FILE` writes a profile"
            warnings.warn(message, runnel.RunnelWarning, stacklevel=2)
        self.set_providers(providers, provider_options)
        self._header = _native.read_onnx_header(self._source)
        del self._header["external_files"]
        if self._options.optimized_model_filepath:
            self._save(Path(self._options.optimized_model_filepath))

    def set_providers(
        self, providers: devices.Preferences | None = None, provider_options: Sequence[devices.Options] | None = None
    ) -> None:
        """Loads the model anew."""
        threads = max(self._options.intra_op_num_threads, 0)
        for provider in devices.candidates(providers, provider_options):
            device = provider.device()
            if device == "cpu" and self._options._entries.get("session.disable_cpu_ep_fallback") == "1":
                raise EPFail("only the CPU can run the model, and session.disable_cpu_ep_fallback forbids that")
            try:
                self._model = runnel.load(self._source, device=device, threads=threads)
            except runnel.Error as error:
                if device == "cpu" or not isinstance(error, runnel.DeviceError):
                    raise translated(error) from None
                devices.warn_of_skipping(provider, error)
            else:
                self._provider = provider
                return

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        """The outputs of those names, or all of them for None."""
        if self._sizes:
            self._check_sizes(input_feed)
        try:
            outputs = self._model.run(input_feed, output_names, None, run_options._cancel if run_options else None)
        except runnel.Error as error:
            raise self._explain(error, input_feed) from None
        return [outputs[name] for name in output_names] if output_names else list(outputs.values())

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        """As `run`, from and to OrtValues."""
        feed = {name: unwrapped(value) for name, value in input_dict_ort_values.items()}
        return [OrtValue(output) for output in self.run(output_names, feed, run_options)]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on another thread, which then calls `callback(outputs, user_data, error_text)`."""

        def work(feed: Mapping[str, Any]) -> None:
            try:
                outputs, error_text = self.run(output_names, feed, run_options), ""
            except (runnel.Error, ValueError) as error:
                outputs, error_text = [], str(error)
            callback(outputs, user_data, error_text)

        threading.Thread(target=work, args=[dict(input_feed)]).start()

    def io_binding(self) -> IOBinding:
        """A new set of bindings for `run_with_iobinding`."""
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        """Reads the bound inputs and writes the bound outputs."""
        if iobinding._owner is not self:
            raise ValueError("the binding belongs to another session")
        try:
            iobinding._run(run_options._cancel if run_options else None)
        except runnel.Error as error:
            raise RuntimeError(str(error)) from error

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that a run needs."""
        return [describe(info, self._sizes) for info in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        """The outputs, in order."""
        return [describe(info, self._sizes) for info in self._model.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Always empty: feeding a weight is an error."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        """What the model says of itself."""
        return ModelMetadata(**self._header, custom_metadata_map=self._model.metadata)

    def get_providers(self) -> list[str]:
        """The providers in use. The CPU is always among them, since it takes what a GPU cannot."""
        return list(self.get_provider_options())

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """The options that each provider in use was given."""
        in_use = {self._provider.name: {str(key): str(value) for key, value in self._provider.options.items()}}
        in_use.setdefault(devices.CPU, {})
        return in_use

    def get_session_options(self) -> SessionOptions:
        """The options that this session was made with."""
        return self._options

    def enable_fallback(self) -> None:
        """Does nothing: a run never moves to another provider."""

    disable_fallback = enable_fallback

    def end_profiling(self) -> str:
        """Gives no file's name, since no profile is kept."""
        return ""

    def _save(self, path: Path) -> None:
        """Programs hand that file to other tools, so it is ONNX unless its name asks for a compiled model."""
        try:
            if path.suffix == ".runnel":
                self._model.save(path)
            else:
                _native.write_onnx(self._model, path)
        except runnel.Error as error:
            raise translated(error) from None

    def _check_sizes(self, feed: Mapping[str, Any]) -> None:
        """The engine takes any size for a free dimension, even one that the options have fixed."""
        for info in self._model.inputs:
            if info.kind != "tensor" or info.name not in feed:
                continue
            for axis, size in zip(info.shape or (), np.shape(feed[info.name]), strict=False):
                if isinstance(axis, str) and self._sizes.get(axis, size) != size:
                    raise InvalidArgument(
                        f'input "{info.name}" has {axis}={size}, which is fixed at {self._sizes[axis]}'
                    )

    def _explain(self, error: runnel.Error, feed: Mapping[str, Any]) -> Exception:
        """ONNX Runtime reports a missing input as a ValueError."""
        is_missing = any(info.kind != "optional" and info.name not in feed for info in self._model.inputs)
        return error if is_missing else translated(error)
