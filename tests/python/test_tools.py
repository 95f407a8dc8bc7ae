"""The project's own checks."""

import pytest

from tools.check_includes import violations

pytestmark = pytest.mark.any_isa


@pytest.mark.parametrize(
    ("source", "header", "allowed"),
    [
        ("src/graph/a.cc", "base/b.h", True),
        ("src/graph/a.cc", "graph/b.h", True),
        ("src/graph/a.cc", "ops/b.h", False),
        ("src/graph/a.cc", "base/../ops/b.h", False),
        ("src/cpu/a.cc", "cuda/b.h", False),
        ("src/cpu/kernels/a.cc", "graph/b.h", False),
        ("src/unlisted/a.cc", "base/b.h", False),
        ("include/runnel/a.hpp", "base/b.h", False),
    ],
)
def test_include_order(tmp_path, source, header, allowed):
    path = tmp_path / source
    path.parent.mkdir(parents=True)
    path.write_text(f'#include <vector>\n#include "{header}"\n')
    assert [line.partition(" ")[0] for line in violations(tmp_path)] == ([] if allowed else [f"{source}:2:"])
