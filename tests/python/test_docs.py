"""The manual's Python samples. Those fenced as `py` need files of the reader's own, and are left out."""

import re

import pytest

from support import ROOT, run_python


def samples_of(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.mark.any_isa
def test_the_builder_samples_pass_their_assertions():
    run_python("\n".join(samples_of("building.md")), cwd=ROOT)


@pytest.mark.any_isa
def test_the_samples_run():
    samples = samples_of("python.md")
    printed = run_python("\n".join(samples), cwd=ROOT).stdout
    assert printed.startswith("[TensorInfo(")
    assert f"# {printed}" in samples[0]
