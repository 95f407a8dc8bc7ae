"""Puts a run's table and chart into the documentation."""

from collections.abc import Sequence
from pathlib import Path

from bench.chart import chart
from bench.results import Result
from bench.table import tables

PAGE = Path(__file__).resolve().parent.parent / "docs" / "performance.md"
CHART = PAGE.with_suffix(".svg")
BEGIN, END = "<!-- bench:begin -->", "<!-- bench:end -->"


def write_docs(results: Sequence[Result], conditions: Sequence[str]) -> None:
    """Replaces the text between the markers, which are appended to a page that has none."""
    page = PAGE.read_text(encoding="utf-8") if PAGE.exists() else "# Performance\n"
    if BEGIN not in page and END not in page:
        page += f"\n{BEGIN}\n{END}\n"
    before, _, rest = page.partition(BEGIN)
    _, end, after = rest.partition(END)
    if not end:
        raise SystemExit(f"{PAGE} needs {BEGIN} and then {END}")
    parts = [
        f"![Runnel's speed as a multiple of the fastest peer's]({CHART.name})",
        "\n".join(f"- {line}" for line in conditions),
        tables(results),
    ]
    PAGE.parent.mkdir(exist_ok=True)
    CHART.write_text(chart(results, conditions), encoding="utf-8")
    PAGE.write_text("\n\n".join([before + BEGIN, *parts, END + after]), encoding="utf-8")
