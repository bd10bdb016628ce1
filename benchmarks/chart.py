"""Draws each row's lead, as the median of some runs: `chart.py RUN.json... > docs/lead.svg`."""

from __future__ import annotations

import json
import math
import statistics
import sys
from pathlib import Path

LEFT, ROW, DOUBLING = 190, 22, 70


def lead(row: dict[str, dict[str, float]]) -> float:
    return (
        min(cell["call"] for engine, cell in row.items() if engine != "graphc")
        / row["graphc"]["call"]
    )


def main() -> None:
    runs = [json.loads(Path(path).read_text()) for path in sys.argv[1:]]
    leads = {name: statistics.median(lead(run[name]) for run in runs) for name in runs[0]}
    height = ROW * (len(leads) + 2)
    font = 'font-family="sans-serif" font-size="13"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="700" height="{height}" {font}>')
    print('<rect width="100%" height="100%" fill="white"/>')
    for power in range(7):
        x = LEFT + power * DOUBLING
        print(f'<path d="M{x} 6V{height - ROW}" stroke="{"#ddd" if power else "#333"}"/>')
        print(f'<text x="{x}" y="{height - 6}" text-anchor="middle">{2**power}x</text>')
    for at, (name, value) in enumerate(sorted(leads.items(), key=lambda item: -item[1]), 1):
        y, length = at * ROW, math.log2(value) * DOUBLING
        colour = "#2a7ab9" if value >= 1 else "#c0392b"
        print(f'<text x="8" y="{y + 4}">{name}</text>')
        print(f'<path d="M{LEFT} {y}h{length:.1f}" stroke="{colour}" stroke-width="14"/>')
        print(f'<text x="{LEFT + max(length, 0) + 6:.0f}" y="{y + 4}">{value:.2f}x</text>')
    print("</svg>")


if __name__ == "__main__":
    main()
