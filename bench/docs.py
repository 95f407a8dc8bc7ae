"""Puts a run's table and chart into the documentation."""

from collections.abc import Sequence
from pathlib import Path

from bench.chart import chart
from bench.results import Result
from bench.table import tables

PAGE = Path(__file__).resolve().parent.parent / "docs" / "performance.md"
CHART = PAGE.with_suffix(".svg")


def replace_section(page: Path, name: str, parts: Sequence[str]) -> None:
    """Replaces the text between the markers of that name, which are appended to a page that has none."""
    begin, end = f"<!-- {name}:begin -->", f"<!-- {name}:end -->"
    text = page.read_text(encoding="utf-8")
    if begin not in text and end not in text:
        text += f"\n{begin}\n{end}\n"
    before, _, rest = text.partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        raise SystemExit(f"{page} needs {begin} and then {end}")
    page.write_text("\n\n".join([before + begin, *parts, end + after]), encoding="utf-8")


def write_docs(results: Sequence[Result], conditions: Sequence[str]) -> None:
    parts = [
        f"![Runnel's speed as a multiple of the fastest peer's]({CHART.name})",
        "\n".join(f"- {line}" for line in conditions),
        tables(results),
    ]
    replace_section(PAGE, "bench", parts)
    CHART.write_text(chart(results, conditions), encoding="utf-8")
