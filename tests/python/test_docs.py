"""The manual's Python samples. Those fenced as `py` need files of the reader's own, and are left out."""

import re

import pytest

from support import ROOT, run_python


@pytest.mark.any_isa
def test_the_samples_run():
    samples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)
    printed = run_python("\n".join(samples), cwd=ROOT).stdout
    assert printed.startswith("[TensorInfo(")
    assert f"# {printed}" in samples[0]
