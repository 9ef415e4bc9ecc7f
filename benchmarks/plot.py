"""Draws the JSON of latency.py as an SVG: each engine's time over Ingle's, for each model."""

import argparse
import json
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

# A longer bar is cut short, so that one slow peer does not flatten the rest.
LIMIT = 3.0
COLOURS = ["#999999", "#0072b2", "#56b4e9", "#e69f00", "#cc79a7", "#009e73"]
# Keeps Ingle's line from striking out a label.
BACKING = {"color": "white", "pad": 0}


def draw(times: dict[str, dict[str, float]]) -> Figure:
    """`times` has the seconds of each model on each engine that ran it."""
    names = dict.fromkeys(name for seconds in times.values() for name in seconds)
    peers = [name for name in names if name != "Ingle"]
    figure = Figure(figsize=(max(9, len(times) * 0.55), 4), layout="constrained")
    axes = figure.subplots()
    axes.set_prop_cycle(color=COLOURS)
    width = 0.85 / max(len(peers), 1)
    for index, peer in enumerate(peers):
        ratios = np.array([row.get(peer, np.nan) / row["Ingle"] for row in times.values()])
        places = np.arange(len(times)) + (index - (len(peers) - 1) / 2) * width
        bars = axes.bar(places, np.minimum(ratios, LIMIT), width, label=peer)
        labels = [f"{ratio:.2f}" if np.isfinite(ratio) else "" for ratio in ratios]
        axes.bar_label(bars, labels, fontsize=8, rotation=90, padding=2, bbox=BACKING)
    axes.axhline(1, color="black", linewidth=0.8, label="Ingle")
    axes.set(ylabel="Time over Ingle's (lower is faster)", ylim=(0, LIMIT * 1.15))
    axes.set_xticks(range(len(times)), list(times), rotation=35, ha="right")
    axes.set_yticks([0, 1, 2, LIMIT], ["0", "1", "2", f"≥ {LIMIT:g}"])
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(peers) + 1, frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    parser.add_argument("svg", type=Path)
    options = parser.parse_args()
    results = json.loads(options.json.read_text())["results"]
    # Text stays text, which keeps the file small, and the same figures give the same file.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "ingle"})
    figure = draw({result["model"]: result["seconds"] for result in results})
    figure.savefig(options.svg, metadata={"Date": None})


if __name__ == "__main__":
    main()
