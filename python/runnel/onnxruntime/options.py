"""Options of sessions and runs. Those that only tune are accepted; those that change results work or are refused."""

import enum
from dataclasses import dataclass, field
from typing import NoReturn

import runnel
from runnel.onnxruntime.errors import refuse


class GraphOptimizationLevel(enum.IntEnum):
    """Accepted: Runnel always optimizes."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    """Accepted: Runnel runs one step at a time, on all its threads."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    """Accepted: Runnel chooses the order."""

    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


_KEEP_WEIGHTS_WITH_MODEL = "keep the weights in the model's file or beside it, and load it by path"

# By key: the one value that is accepted, if any, and what to say of the others.
_ENTRIES_THAT_CHANGE_RESULTS = {
    "session.load_model_format": ("ONNX", "load the .onnx file"),
    "session.model_external_initializers_file_folder_path": (None, _KEEP_WEIGHTS_WITH_MODEL),
    "session.set_denormal_as_zero": ("1", "it always flushes denormal numbers to zero"),
}


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise RuntimeError(f"there is no configuration entry with the key {key}")
    return entries[key]


@dataclass(eq=False)
class SessionOptions:
    """`intra_op_num_threads` is Runnel's `threads`, and `optimized_model_filepath` gets the model.

    The other attributes only tune ONNX Runtime.
    """

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _entries: dict[str, str] = field(default_factory=dict, repr=False)
    _sizes: dict[str, int] = field(default_factory=dict, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Keeps the entry, or refuses one that would change results."""
        accepted, instead = _ENTRIES_THAT_CHANGE_RESULTS.get(key, (value, ""))
        if value != accepted:
            refuse(f"{key}={value}", instead)
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        """The value that was added under that key."""
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Fixes the dimensions of that name at that size."""
        self._sizes[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """Accepted: Runnel specializes for the sizes of each run."""

    def add_initializer(self, *arguments: object) -> NoReturn:
        """Refused: weights come from the model alone."""
        refuse("weights that are given through SessionOptions", _KEEP_WEIGHTS_WITH_MODEL)

    add_external_initializers = add_external_initializers_from_files_in_memory = add_initializer

    def register_custom_ops_library(self, path: str) -> NoReturn:
        """Refused: such a library is written against ONNX Runtime's C API."""
        refuse("ONNX Runtime's libraries of custom operators", "runnel.register_op adds an operator")


@dataclass(eq=False)
class RunOptions:
    """`terminate` works. The other attributes only tune ONNX Runtime."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False
    _entries: dict[str, str] = field(default_factory=dict, repr=False)
    _cancel: runnel.CancelFlag = field(default_factory=runnel.CancelFlag, repr=False)

    @property
    def terminate(self) -> bool:
        """While this is set, runs with these options stop with `Fail`. Any thread may set it."""
        return self._cancel.is_set()

    @terminate.setter
    def terminate(self, wanted: bool) -> None:
        if wanted:
            self._cancel.set()
        else:
            self._cancel.clear()

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Keeps the entry."""
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        """The value that was added under that key."""
        return _entry(self._entries, key)

    def add_active_adapter(self, adapter: object) -> NoReturn:
        """Refused: weights come from the model alone."""
        refuse("LoRA adapters", "merge the adapter into the model")
