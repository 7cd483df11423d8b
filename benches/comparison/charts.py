"""Draws the results as SVG charts."""

import statistics
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from .figures import Grid, Samples
from .programs import FLY, INLINE, NAIVE, POOLED, RMCP
from .sections import tuned
from .typed import REVISIONS, TOOLS

OURS, PEER = "#0b63c5", "#9aa4af"


def draw(path: Path, label: str, panels: Grid) -> None:
    """Panels side by side, with a bar from zero for each contender."""
    names = list(next(iter(panels.values())))
    figure = Figure(figsize=(10, 1.1 + 0.27 * len(names)), layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, samples) in zip(row, panels.items(), strict=True):
        colours = [OURS if name.startswith("linewire") else PEER for name in names]
        medians = [statistics.median(samples[name]) for name in names]
        axes.barh([name.replace("`", "") for name in names], medians, color=colours)
        axes.set_title(title)
        axes.spines[["top", "right"]].set_visible(False)
    row[0].invert_yaxis()
    figure.supxlabel(label, fontsize="medium")
    # With a fixed salt and no date, the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "linewire"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def draw_all(folder: Path, grids: dict[str, Grid]) -> None:
    """Every chart that there are figures for."""
    folder.mkdir(exist_ok=True)

    def microseconds(row: dict[str, Samples]) -> dict[str, Samples]:
        row = row | {"hand-tuned loop": tuned(row)}
        names = (POOLED, INLINE, "hand-tuned loop", FLY, RMCP, NAIVE)
        return {name: [it / 1000 for it in row[name]] for name in names}

    if grid := grids.get("typed"):
        panels = {tool: microseconds(grid[f"{REVISIONS[0]} {tool}"]) for tool in TOOLS}
        draw(folder / "typed.svg", "The server's CPU time a call, in µs. Less is better.", panels)
    if grid := grids.get("in-memory"):
        panels = {
            shape: {name: it for name, it in grid[shape].items() if name != "memchr"}
            for shape in ("real", "small-id-last", "rows-id-last")
        }
        draw(folder / "in-memory.svg", "GB/s. More is better.", panels)
