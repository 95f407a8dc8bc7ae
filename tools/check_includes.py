"""Checks that each folder includes only from the rows above its own, as docs/architecture.md lays them out."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# Folders by the names that #include gives them: "runnel" is include/runnel, and "native" is python/native.
ROWS = [
    ["runnel", "neural_network_runtime"],
    ["base"],
    ["graph"],
    ["ops"],
    ["onnx"],
    ["tflite"],
    ["rewrite"],
    ["runtime"],
    ["cpu", "cuda", "tvm"],
    ["api"],
    ["cli", "dlr", "nnrt"],
    ["native"],
]
ROW_OF = {folder: row for row, folders in enumerate(ROWS) for folder in folders}
# Kernels see pointers and sizes, never a graph.
KERNELS = "cpu/kernels/"
OPEN_TO_KERNELS = ("runnel/", "base/", KERNELS)

INCLUDE = re.compile(r'\s*#\s*include\s*"([^"]+)"')


def may_include(source: str, header: str) -> bool:
    """Both are paths as #include spells them."""
    own, other = source.partition("/")[0], header.partition("/")[0]
    if own not in ROW_OF or other not in ROW_OF or ".." in header:
        return False
    if source.startswith(KERNELS):
        return header.startswith(OPEN_TO_KERNELS)
    return own == other or ROW_OF[other] < ROW_OF[own]


def violations(root: Path) -> Iterator[str]:
    for base in (root / "include", root / "src", root / "python"):
        for path in sorted(path for path in base.rglob("*") if path.suffix in {".cc", ".cu", ".h", ".hpp"}):
            source = path.relative_to(base).as_posix()
            for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
                if (match := INCLUDE.match(line)) and not may_include(source, match[1]):
                    yield f"{path.relative_to(root)}:{number}: {source} may not include {match[1]}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(ROOT)) or None)
