# /// script
# requires-python = ">=3.11"
# dependencies = ["matplotlib"]
# ///
"""Prints the tables for docs/performance.md, and draws its chart.

Usage: uv run benchmarks/report.py RESULTS.json docs/performance.svg
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

DIALECTS = {"responses": "Responses", "chat": "Chat", "anthropic": "Messages", "gemini": "Gemini"}
SDKS = {"responses": "openai", "chat": "openai", "anthropic": "anthropic", "gemini": "google-genai"}
# column: label, target over lm15
WORKLOADS = {
    "burst.sync us": ("Event in a burst, sync (µs)", 2.5),
    "burst.async us": ("Event in a burst, async (µs)", 2.5),
    "paced.sync us": ("Paced event, sync (µs)", 1.1),
    "paced.async us": ("Paced event, async (µs)", 1.5),
    "large.sync us": ("150 KB call, sync (µs)", 2),
    "large.async us": ("150 KB call, async (µs)", 2),
    "small.sync us": ("Small call, sync (µs)", 0.6),
    "small.async us": ("Small call, async (µs)", 1.3),
    "tool ms": ("200 KB of arguments (ms)", 20),
    "cold ms": ("Import and first call (ms)", 1.25),
    "fanout ms": ("500 streams, new connections (ms)", 1),
    "fanout warm ms": ("500 streams, warm (ms)", 1),
    "fanout MB": ("500 streams (peak MB)", 1),
}


def table(heads, rows):
    lines = [heads, ["---", *["--:"] * (len(heads) - 1)], *rows]
    print("\n".join(f"| {' | '.join(map(str, line))} |" for line in lines), end="\n\n")


def main(results, chart):
    report = json.loads(Path(results).read_text())

    def figure(peer, dialect, column):
        return report["results"][f"{peer} {dialect}"]["medians"].get(column)

    def ratio(peer, dialect, column):
        return figure(peer, dialect, column) / figure("polywire", dialect, column)

    def marked(value, target):
        text = f"{value:.{2 if value < 10 else 0}f}"
        return text if value >= target else f"**{text}**"

    rows = [
        [label, target, *(marked(ratio("lm15", dialect, column), target) for dialect in DIALECTS)]
        for column, (label, target) in WORKLOADS.items()
    ]
    table(
        ["Workload", "Target", *DIALECTS.values()],
        [[row[0].rpartition(" (")[0] + ", memory" * ("MB" in row[0]), *row[1:]] for row in rows],
    )

    peers = ["polywire", "lm15", "openai", "litellm", "pydantic-ai"]

    def cell(value):
        return "" if value is None else f"{value:,.{int(value < 100)}f}"

    table(
        ["Workload", *peers],
        [[label, *(cell(figure(peer, "chat", column)) for peer in peers)] for column, (label, _) in WORKLOADS.items()],
    )
    table(
        ["Workload", *DIALECTS.values()],
        [
            [WORKLOADS[column][0].rpartition(" (")[0], *(marked(ratio(SDKS[d], d, column), 0) for d in DIALECTS)]
            for column in ("small.sync us", "small.async us", "large.sync us", "burst.sync us", "cold ms")
        ],
    )

    shown = ["burst.sync us", "large.sync us", "small.sync us", "cold ms"]
    canvas, panels = plt.subplots(2, 2, figsize=(9, 4.5), layout="constrained")
    for panel, column in zip(panels.flat, shown, strict=True):
        values = [figure(peer, "chat", column) for peer in peers]
        bars = panel.barh(peers, values, color=["#0b7285", *["#adb5bd"] * (len(peers) - 1)])
        panel.bar_label(bars, [cell(value) for value in values], padding=3)
        panel.set(title=WORKLOADS[column][0], xticks=[], xlim=(0, max(values) * 1.2))
        panel.invert_yaxis()
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    canvas.suptitle("Client CPU on Chat Completions over TLS (less is better)")
    plt.rcParams["svg.fonttype"] = "none"
    canvas.savefig(chart)


if __name__ == "__main__":
    main(*sys.argv[1:])
