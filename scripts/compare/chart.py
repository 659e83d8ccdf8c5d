# SPDX-License-Identifier: MIT
"""Draws a comparison's ratios as an SVG bar chart, from its JSON form."""

from html import escape
from math import ceil

from table import Json, title

COLOURS = {"near": "#2a6fb0", "far": "#e08a2e", "unknown": "#777777"}
LEFT, TOP, PLOT, RIGHT, BOTTOM = 170, 56, 480, 60, 28
BAR, GAP = 11, 8


def text(x: float, y: float, words: str, anchor: str = "start",
         size: int = 12) -> str:
    return (f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" '
            f'font-size="{size}">{escape(words)}</text>')


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return (f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" '
            f'height="{height:.0f}" fill="{colour}"/>')


def heading(placements: list[str], versions: dict[str, str]) -> list[str]:
    peers = ", ".join(f"{name} {version}" for name, version in versions.items()
                      if name != "kcomm")
    parts = [text(12, 20, f"kcomm's speed over the best of {peers}", size=13)]
    for i, placement in enumerate(placements):
        parts += [box(LEFT + 120 * i, 32, BAR, BAR, COLOURS[placement]),
                  text(LEFT + 120 * i + 16, 42, f"{placement} cores")]
    return parts


def axis(most: int, bottom: int) -> list[str]:
    parts = []
    for ratio in range(0, most + 1, ceil(most / 10)):
        x = LEFT + PLOT * ratio / most
        parts += [box(x, TOP, 1, bottom - TOP,
                      "#000000" if ratio == 1 else "#dddddd"),
                  text(x, bottom + 16, f"{ratio}x", "middle")]
    return parts


def draw(report: Json) -> str:
    """Rows that some library missed are left out, as they are of the mean."""
    rows = [row for row in report["rows"]
            if row["ratio"] and not row["missing"]]
    most = ceil(max((row["ratio"] for row in rows), default=1))
    bars, y = [], TOP
    for name in dict.fromkeys(map(title, rows)):
        group = [row for row in rows if title(row) == name]
        bars.append(text(LEFT - 8, y + BAR * len(group) / 2 + 4, name, "end"))
        for row in group:
            width = PLOT * row["ratio"] / most
            bars += [box(LEFT, y, width, BAR - 1, COLOURS[row["placement"]]),
                     text(LEFT + width + 4, y + BAR - 2,
                          f"{row['ratio']:.2f}", size=10)]
            y += BAR
        y += GAP
    placements = [placement for placement in COLOURS
                  if any(row["placement"] == placement for row in rows)]
    width, height = LEFT + PLOT + RIGHT, y + BOTTOM
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" '
        f'height="{height}" font-family="sans-serif">',
        box(0, 0, width, height, "#ffffff"),
        *heading(placements, report["libraries"]), *axis(most, y), *bars,
        "</svg>"])
