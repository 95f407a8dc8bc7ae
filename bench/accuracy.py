"""How far one runtime's outputs are from another's."""

import math
from collections.abc import Mapping
from functools import partial

import numpy as np

from bench.inputs import Array


def relative_error(found: object, expected: object, *, codes: bool = False) -> float:
    """The largest relative L2 error of any tensor within. Infinite if structure, shape or a label differs.

    Integers are labels, unless they are the `codes` of a quantized model.
    """
    if isinstance(expected, Mapping):
        if not isinstance(found, Mapping) or found.keys() != expected.keys():
            return math.inf
        # A map of class scores is one vector: its tiny entries do not each need to be exact.
        return _tensor_error(np.array([found[key] for key in expected]), np.array(list(expected.values())))
    if isinstance(expected, list):
        if not isinstance(found, list) or len(found) != len(expected):
            return math.inf
        return max(map(partial(relative_error, codes=codes), found, expected), default=0.0)
    dtype = np.float64 if codes else None
    return _tensor_error(np.asarray(found, dtype), np.asarray(expected, dtype))


def _tensor_error(found: Array, expected: Array) -> float:
    if found.shape != expected.shape:
        return math.inf
    if np.array_equal(found, expected):
        return 0.0
    if found.dtype.kind != "f" or expected.dtype.kind != "f":
        return math.inf
    scale = _norm(expected)
    error = _norm(found.astype(np.float64) - expected) / scale if scale else math.inf
    return math.inf if math.isnan(error) else error


def _norm(values: Array) -> float:
    # Not np.linalg.norm, which wakes BLAS threads that then spin while a runtime is timed.
    return math.sqrt(np.square(values, dtype=np.float64).sum())
