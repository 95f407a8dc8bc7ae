"""Every operator that Runnel knows, as a function of its own name.

>>> runnel.ops.Pad(x, [0, 1, 0, 1], mode="edge")

Inputs go by position or by the name that ONNX gives them, and None leaves one out. Other keywords are attributes, but
for `outputs`, which says how many to give. Several outputs come as a tuple. The result is computed at once, unless an
input belongs to a Builder: then the operation is added to that.
"""

import functools
from collections.abc import Callable
from typing import Any

from runnel import _native

apply = _native.apply
"""An operator by its full name, as in `apply("com.microsoft.Gelu", x)`. This reaches those of `register_op` too."""


@functools.cache
def _full_names() -> dict[str, str]:
    """Where domains share a name, the standard's own has it."""
    by_precedence = sorted(_native.operator_names(), key=lambda name: "." not in name)
    return {name.rpartition(".")[2]: name for name in by_precedence}


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in _full_names():
        raise AttributeError(f"there is no operator {name}")
    function = globals()[name] = functools.partial(apply, _full_names()[name])
    return function


def __dir__() -> list[str]:
    return ["apply", *_full_names()]
