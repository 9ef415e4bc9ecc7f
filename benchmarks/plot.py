"""Draws the JSON of latency.py or of precision.py as an SVG."""

import argparse
import json
import math
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

# A longer bar is cut short, so that one slow peer does not flatten the rest.
LIMIT = 3.0
LEAST_ERROR = 1e-3
COLOURS = ["#999999", "#0072b2", "#56b4e9", "#e69f00", "#cc79a7", "#009e73"]
# Keeps Ingle's line from striking out a label.
BACKING = {"color": "white", "pad": 0}


def draw_latencies(times: dict[str, dict[str, float]]) -> Figure:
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


def draw_precisions(models: dict[str, dict[str, dict[str, float]]]) -> Figure:
    """A panel for each model, with each engine's speed against its error."""
    columns = min(len(models), 4)
    rows = math.ceil(len(models) / columns)
    figure = Figure(figsize=(2.5 * columns, 2.3 * rows + 0.8), layout="constrained")
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).flatten()
    for axes, (name, engines) in zip(grid, models.items(), strict=False):
        axes.set_prop_cycle(color=COLOURS)
        for title, figures in engines.items():
            speed = engines["Ingle float32"]["seconds"] / figures["seconds"]
            error = max(figures["error"], LEAST_ERROR)
            axes.plot(error, speed, "o" if title.startswith("Ingle") else "x", label=title)
        axes.set(title=name, xscale="log")
        axes.tick_params(labelbottom=True)
        axes.grid(color="#e5e5e5")
        axes.spines[["top", "right"]].set_visible(False)
    for axes in grid[len(models) :]:
        axes.remove()
    grid[0].set_ylim(bottom=0)
    figure.supxlabel(f"Relative L2 error (any under {LEAST_ERROR:g} is drawn there)")
    figure.supylabel("Speed over Ingle's float32")
    handles, titles = grid[0].get_legend_handles_labels()
    figure.legend(handles, titles, loc="outside upper center", ncols=len(titles), frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    parser.add_argument("svg", type=Path)
    options = parser.parse_args()
    record = json.loads(options.json.read_text())
    # Text stays text, which keeps the file small, and the same figures give the same file.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "ingle"})
    if "precisions" in record:
        figure = draw_precisions(record["precisions"])
    else:
        figure = draw_latencies({r["model"]: r["seconds"] for r in record["results"]})
    figure.savefig(options.svg, metadata={"Date": None})


if __name__ == "__main__":
    main()
