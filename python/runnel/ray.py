"""Batch inference on Ray Data. This needs `pip install "runnel-infer[ray]"`.

>>> dataset.map_batches(runnel.ray.Predictor, fn_constructor_args=("model.onnx",), num_cpus=2)
"""

import fcntl
import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import ray
from numpy.typing import NDArray

import runnel
from runnel import hub

Column = NDArray[Any]


class Predictor:
    """Feeds a batch's columns to the inputs of the same names, and adds a column for each output.

    Ray makes one in each worker. `source` is bytes, an `hf://` address, or a path that every node can read. Further
    options go to `runnel.load`, with `threads` defaulting to the worker's CPUs. With `share_weights`, the first worker
    on a node compiles the model into Ray's session folder, and all of them map that one file.
    """

    def __init__(self, source: str | os.PathLike[str] | bytes, *, share_weights: bool = True, **options: Any) -> None:
        if isinstance(source, str):
            source = hub.resolve(source)
        if _is_worker():
            options.setdefault("threads", max(1, int(ray.get_runtime_context().get_assigned_resources().get("CPU", 1))))
            if share_weights and options.get("device", "cpu") == "cpu":
                source = _compiled_once(source, options)
        self.model = runnel.load(source, **options)
        self._inputs = self.model.inputs
        fixed_sizes = (info.shape[0] for info in self._inputs if info.shape and isinstance(info.shape[0], int))
        self._rows_per_run = next(fixed_sizes, None)

    def __call__(self, batch: Mapping[str, Column]) -> dict[str, Column]:
        """Takes Ray's default format, a dict of NumPy arrays."""
        columns = {info.name: _as_input(batch[info.name], info) for info in self._inputs if info.name in batch}
        if not columns:
            names = [info.name for info in self._inputs]
            raise runnel.InvalidArgumentError(f"the model takes {names}, but the columns are {list(batch)}")
        rows = len(next(iter(columns.values())))
        if rows == 0:
            return dict(batch)
        step = 1 if any(map(_is_ragged, columns.values())) else self._rows_per_run or rows
        parts = [self._run({name: columns[name][at : at + step] for name in columns}) for at in range(0, rows, step)]
        if taken := [name for name in parts[0] if name in batch]:
            raise runnel.InvalidArgumentError(f"the outputs {taken} would replace columns; rename or drop those first")
        return {**batch, **{name: _joined([part[name] for part in parts]) for name in parts[0]}}

    def _run(self, columns: Mapping[str, Column]) -> dict[str, Column]:
        """A model with a fixed batch size gets the last row again until it is full."""
        rows = len(next(iter(columns.values())))
        fed = self._rows_per_run or rows
        picks = np.minimum(np.arange(fed), rows - 1) if fed != rows else slice(None)
        outputs = self.model.run({name: _stacked(column[picks]) for name, column in columns.items()})
        return {name: _as_column(name, output, fed)[:rows] for name, output in outputs.items()}


def _is_worker() -> bool:
    return bool(ray.is_initialized()) and ray.get_runtime_context().get_actor_id() is not None


def _compiled_once(source: str | os.PathLike[str] | bytes, options: Mapping[str, Any]) -> str | os.PathLike[str]:
    """The path of a compiled model on this node, which the first worker to ask for it writes."""
    if isinstance(source, bytes):
        identity = hashlib.sha256(source)
    elif Path(source).suffix == ".runnel" or not Path(source).is_file():
        return source
    else:
        facts = Path(source).stat()
        identity = hashlib.sha256(ascii([Path(source).resolve(), facts.st_size, facts.st_ctime_ns]).encode())
    identity.update(ascii(sorted(item for item in options.items() if item[0] != "threads")).encode())

    context = ray.get_runtime_context()
    path = Path(context.get_temp_dir(), context.get_session_name(), "runnel", f"{identity.hexdigest()}.runnel")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # The system releases it if this worker dies, and saving is atomic.
        if not path.exists():
            runnel.load(source, **options).save(path)
    return path


def _holds_arrays(column: Column) -> bool:
    """That is how Ray gives a column of lists."""
    return column.dtype == object and column.ndim == 1 and len(column) > 0 and isinstance(column[0], np.ndarray | list)


def _is_ragged(column: Column) -> bool:
    return _holds_arrays(column) and len({np.shape(row) for row in column}) > 1


def _stacked(column: Column) -> Column:
    return np.stack([_stacked(np.asarray(row)) for row in column]) if _holds_arrays(column) else column


def _as_input(column: Column, info: runnel.TensorInfo) -> Column:
    """A column of single values suits an input of shape [N, 1] too."""
    wants_axis = info.shape is not None and info.shape[1:] == (1,) and column.ndim == 1 and not _holds_arrays(column)
    return column[:, None] if wants_axis else column


def _object_column(rows: Iterable[Any]) -> Column:
    return np.fromiter(rows, object)


def _as_column(name: str, output: Any, rows: int) -> Column:
    column = _object_column(output) if isinstance(output, list) else np.asarray(output)
    if column.shape[:1] != (rows,):
        message = f'output "{name}" has the shape {column.shape} for {rows} rows; `outputs=[...]` leaves it out'
        raise runnel.InvalidArgumentError(message)
    return column


def _joined(parts: list[Column]) -> Column:
    if len({part.shape[1:] for part in parts}) > 1:
        return _object_column(row for part in parts for row in part)
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
