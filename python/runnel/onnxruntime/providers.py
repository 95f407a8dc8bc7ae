"""Execution providers, which are ONNX Runtime's names for devices."""

import inspect
import traceback
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import runnel
from runnel.onnxruntime.errors import refuse

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"

Options = Mapping[Any, Any]
Preferences = Sequence[str | tuple[str, Options]]


@dataclass(frozen=True)
class Provider:
    """One entry of a list of preferences."""

    name: str
    options: Options = field(default_factory=dict)

    def device(self) -> str:
        """Its name for `runnel.load`."""
        if self.name == CPU:
            return "cpu"
        if "user_compute_stream" in self.options:
            refuse("user_compute_stream", "a run waits for CUDA's default stream, and has ended when it returns")
        return f"cuda:{self.options.get('device_id', 0)}"


def get_all_providers() -> list[str]:
    """The providers that Runnel has, whether or not this machine can use them."""
    return [CUDA, CPU]


def get_available_providers() -> list[str]:
    """The providers that this machine can use, the fastest first."""
    has_gpu = any(device.available and device.name.startswith("cuda") for device in runnel.devices())
    return [CUDA, CPU] if has_gpu else [CPU]


def get_device() -> str:
    """Gives "GPU" if one can be used, and else "CPU"."""
    return "GPU" if CUDA in get_available_providers() else "CPU"


def warn_of_skipping(provider: Provider, reason: object) -> None:
    """A provider is only a preference, so passing over one is no error."""
    packages = (frame.f_globals.get("__package__") for frame, _ in traceback.walk_stack(inspect.currentframe()))
    own_frames = len(list(takewhile(lambda package: package == __package__, packages)))
    warnings.warn(f"{provider.name} is skipped: {reason}", runnel.RunnelWarning, stacklevel=own_frames + 1)


def candidates(preferences: Preferences | None, options: Sequence[Options] | None) -> Iterator[Provider]:
    """The providers to try, in order. The CPU is always the last."""
    if isinstance(preferences, str):
        raise ValueError(f"providers is a list of names, such as [{preferences!r}]")
    preferences = preferences or []
    if options and len(options) != len(preferences):
        raise ValueError("providers and provider_options must have the same length")
    for position, entry in enumerate(preferences):
        provider = Provider(entry, options[position] if options else {}) if isinstance(entry, str) else Provider(*entry)
        if provider.name in get_all_providers():
            yield provider
        else:
            warn_of_skipping(provider, f"Runnel has only {CUDA} and {CPU}")
    yield Provider(CPU)
