"""Runnel's speed-up over the fastest peer, as an SVG bar chart."""

import math
import textwrap
from collections.abc import Sequence
from html import escape

from bench.results import Result
from bench.runtimes import PEERS

WIDTH = 860
MARGIN = 16
PLOT_LEFT, PLOT_WIDTH, PLOT_TOP = 250, 550, 68
BAR_HEIGHT, ROW_GAP, LINE_HEIGHT, LEGEND_STEP = 12, 8, 16, 110
CAPTION_COLUMNS = 120
MOST_TICKS = 8
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"]  # Distinct to colour-blind readers.
INK, GRID = "#222", "#ddd"


def chart(results: Sequence[Result], captions: Sequence[str]) -> str:
    workloads = list(dict.fromkeys(result.workload for result in results))
    thread_counts = sorted({result.threads for result in results})
    colours = {threads: COLOURS[index % len(COLOURS)] for index, threads in enumerate(thread_counts)}
    row_height = BAR_HEIGHT * len(thread_counts) + ROW_GAP
    bottom = PLOT_TOP + row_height * len(workloads)
    limit = max(2, math.ceil(max(result.speedup(PEERS) or 0 for result in results)))

    shapes = [_text(MARGIN, 26, "Runnel's speed as a multiple of the fastest peer's", 'font-size="16"')]
    shapes += _legend(colours) + _grid(limit, bottom)
    for row, workload in enumerate(workloads):
        shapes.append(_text(PLOT_LEFT - 8, PLOT_TOP + (row + 0.5) * row_height, workload, 'text-anchor="end"'))
    for result in results:
        top = (
            PLOT_TOP + workloads.index(result.workload) * row_height + thread_counts.index(result.threads) * BAR_HEIGHT
        )
        shapes += _bar(result.speedup(PEERS), limit, top, colours[result.threads])

    lines = [line for caption in captions for line in textwrap.wrap(caption, CAPTION_COLUMNS)]
    shapes += [_text(MARGIN, bottom + (index + 3) * LINE_HEIGHT, line) for index, line in enumerate(lines)]
    height = bottom + (len(lines) + 3) * LINE_HEIGHT
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" '
        f'font-family="sans-serif" font-size="12" fill="{INK}">'
    )
    return "\n".join([opening, _rectangle(0, 0, WIDTH, height, "white"), *shapes, "</svg>\n"])


def _legend(colours: dict[int, str]) -> list[str]:
    shapes = []
    for index, (threads, colour) in enumerate(colours.items()):
        left = PLOT_LEFT + index * LEGEND_STEP
        label = "1 thread" if threads == 1 else f"{threads} threads"
        shapes += [_rectangle(left, 42, BAR_HEIGHT, BAR_HEIGHT, colour), _text(left + BAR_HEIGHT + 4, 52, label)]
    return shapes


def _grid(limit: int, bottom: int) -> list[str]:
    shapes = []
    for tick in sorted({1, *range(0, limit + 1, math.ceil(limit / MOST_TICKS))}):
        x = PLOT_LEFT + PLOT_WIDTH * tick / limit
        shapes.append(_rectangle(x, PLOT_TOP - 4, 1, bottom - PLOT_TOP + 4, INK if tick == 1 else GRID))
        shapes.append(_text(x, bottom + LINE_HEIGHT, f"{tick}x", 'text-anchor="middle"'))
    return shapes


def _bar(speedup: float | None, limit: int, top: int, colour: str) -> list[str]:
    length = PLOT_WIDTH * (speedup or 0) / limit
    label = f"{speedup:.2f}x" if speedup else "not compared"
    return [
        _rectangle(PLOT_LEFT, top, length, BAR_HEIGHT - 1, colour),
        _text(PLOT_LEFT + length + 4, top + BAR_HEIGHT - 3, label, 'font-size="10"'),
    ]


def _rectangle(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def _text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(content, quote=False)}</text>'
