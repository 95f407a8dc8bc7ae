"""What a reader needs in order to repeat a run: the hardware, the versions and the command."""

import os
import platform
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from bench.results import Result

# Variables that change the figures, and so belong to the command.
SETTINGS = ["RUNNEL_ISA"]


def conditions(results: Sequence[Result], arguments: Sequence[str], module: str = "bench") -> list[str]:
    versions = {runtime.title: version for result in results for runtime, version in result.versions.items()}
    versions["Python"] = platform.python_version()
    settings = [f"{name}={os.environ[name]}" for name in SETTINGS if name in os.environ]
    return [
        machine(),
        # After a hyphen comes a build's commit and branch.
        "Versions: " + ", ".join(f"{title} {version.partition('-')[0]}" for title, version in versions.items()),
        "Command: " + shlex.join([*settings, "python", "-m", module, *arguments]),
    ]


def machine() -> str:
    return f"CPU: {_cpu_name()}, {os.cpu_count()} logical cores, {platform.system()} {platform.machine()}"


def process_bytes(file: str, fields: str) -> int:
    """The sum of some fields, given as a pattern, of one of this process's files in /proc."""
    sizes = re.findall(rf"^(?:{fields}):\s*(\d+) kB", Path("/proc/self", file).read_text(), re.MULTILINE)
    return 1024 * sum(map(int, sizes))


def _cpu_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    fields = dict(re.findall(r"^(.+?)\s*: (.+)$", cpuinfo.read_text() if cpuinfo.exists() else "", re.MULTILINE))
    name: str = fields.get("model name") or platform.processor() or "unknown"
    # Virtual machines often hide the generation from the name.
    return f"{name} (family {fields['cpu family']}, model {fields['model']})" if "cpu family" in fields else name
