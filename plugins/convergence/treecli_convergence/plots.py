"""The pictures. A run has the same colour in all of them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from treecli.api import Bools, Floats, Plot, shortened
from treecli_convergence.frequencies import Comparison
from treecli_convergence.mixing import Mixing
from treecli_convergence.runs import Run
from treecli_convergence.scalars import Series
from treecli_convergence.traces import NOTABLE_BURNIN

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_POINTS_A_LINE = 1000
_MOST_PANELS = 10
_MOST_RUNS_NAMED = 10  # The colours repeat after this many.
_LONGEST_NAME = 32


def trace(
    runs: list[Run], traces: list[Floats], rows: list[dict[str, Any]], metric: str, position: str
) -> Plot:
    """Each tree's distance to one reference, with a panel for each run."""
    lines = list(zip(runs, traces, rows, strict=True))[:_MOST_PANELS]

    def draw(figure: Figure) -> None:
        panels = figure.subplots(len(lines), squeeze=False, sharex=True, sharey=True)[:, 0]
        for index, (axes, (run, values, row)) in enumerate(zip(panels, lines, strict=True)):
            _line(axes, run.positions, values, f"C{index}")
            if (row["settles_after"] or 0) > NOTABLE_BURNIN * len(run):
                axes.axvline(run.positions[row["settles_after"]], color="0.2", linestyle="--")
            axes.set_title(_short(run.name), loc="left", fontsize="small", pad=2)
        panels[-1].set_xlabel(
            "generation" if position == "generation" else "tree number in its file"
        )
        figure.supylabel(f"{metric} distance to a central tree", fontsize="medium")

    return Plot(
        "Each run's distance to one central tree. Runs that mix are level bands at one height; "
        "a slope is burn-in, and a plateau of its own is a separate peak. A dashed line marks "
        "where a run levels off. Long runs are shown as the mean and range of short stretches."
        + (f" Only the first {len(lines)} runs are shown." if len(lines) < len(runs) else ""),
        draw,
        (6.4, max(2.8, 1.0 + 1.1 * len(lines))),
    )


def parameters(worst: list[Series], runs: list[Run]) -> Plot:
    """Some quantities' traces, with the runs one after another on a common scale."""
    known = [run.name for run in runs]

    def draw(figure: Figure) -> None:
        panels = figure.subplots(len(worst), squeeze=False)[:, 0]
        for axes, series in zip(panels, worst, strict=True):
            for place, (name, values) in enumerate(zip(series.runs, series.draws, strict=True)):
                colour = f"C{known.index(name) if name in known else place}"
                _line(axes, place + np.linspace(0.02, 0.98, len(values)), values, colour)
            labels = [_short(name) for name in series.runs]
            slant = 0 if sum(len(label) + 3 for label in labels) < 90 else 20
            axes.set_xticks(np.arange(len(labels)) + 0.5, labels, rotation=slant, fontsize="small")
            axes.tick_params(axis="x", length=0)
            axes.set_xlim(0, len(labels))
            axes.set_title(series.name, loc="left", fontsize="small", pad=2)
        panels[-1].set_xlabel("samples kept, run after run")
        figure.supylabel("value", fontsize="medium")

    return Plot(
        "The lengths, ages and logged parameters that mix or agree worst. Converged runs are level "
        "bands of the same height and width, without slow waves.",
        draw,
        (6.4, 0.7 + 1.4 * len(worst)),
    )


def jumps(runs: list[Run], mixings: list[Mixing], metric: str) -> Plot:
    """The mean squared distance against the lag."""

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for index, (run, mixing) in enumerate(zip(runs, mixings, strict=True)):
            last = max(len(run) // 10, min(len(run) // 2, 10), 1)
            shown = np.unique(np.searchsorted(mixing.lags, np.geomspace(1, last, 200)))
            shown = shown[shown < len(mixing.lags)]
            marker = "." if last < 30 else ""
            axes.plot(mixing.lags[shown], mixing.jumps[shown], f"C{index}", marker=marker)
        axes.set(xlabel="lag, in trees kept", ylabel=f"mean squared {metric} distance")
        axes.set_xlim(1, max(10, axes.dataLim.x1))
        axes.set_xscale("log")
        axes.set_ylim(0, 1.08 * max(0, axes.dataLim.y1) or 1)
        _name_runs(figure, runs)

    return Plot(
        "How far a run moves in a given number of samples. The lag at which a curve levels off "
        "is the time the run needs to forget where it was; one that still climbs has not mixed.",
        draw,
    )


def split_frequencies(runs: list[Run], comparison: Comparison, beyond_chance: Bools) -> Plot:
    """Two runs against each other, or several against their mean."""
    frequencies, names = comparison.frequencies, [_short(run.name) for run in runs]

    def dots(axes: Axes, x: Floats, y: Floats, colour: str) -> None:
        faces = np.where(beyond_chance, colour, "none").tolist()
        axes.scatter(x, y, 18, facecolors=faces, edgecolors=colour, linewidths=0.8)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.plot([0, 1], [0, 1], color="0.75", linewidth=0.8, zorder=0)
        if len(runs) == 2:
            dots(axes, frequencies[0], frequencies[1], "0.2")
            axes.set(xlabel=f"frequency in {names[0]}", ylabel=f"frequency in {names[1]}")
        else:
            for index, own in enumerate(frequencies):
                dots(axes, frequencies.mean(axis=0), own, f"C{index}")
            axes.set(xlabel="mean frequency over the runs", ylabel="frequency in one run")
            _name_runs(figure, runs)
        axes.set(aspect=1, title=f"ASDSF {comparison.sdsf.mean():.4f}")

    return Plot(
        "The frequency of each split in each run. Runs that agree lie on the diagonal. Filled "
        "dots are splits on which runs differ by more than chance explains at their ESS.",
        draw,
        (4.8, 4.8),
    )


def run_map(runs: list[Run], points: Floats, sizes: list[int], metric: str) -> Plot:
    """The runs' paths through the first two axes of classical scaling."""

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        plane = np.pad(points, ((0, 0), (0, 2)))[:, :2]
        for index, (x, y) in enumerate(part.T for part in np.split(plane, np.cumsum(sizes)[:-1])):
            axes.plot(x, y, f"C{index}", linewidth=0.4, alpha=0.25, zorder=1)
            axes.scatter(x, y, 10, f"C{index}", alpha=0.6, linewidths=0, zorder=2)
            axes.scatter(x[0], y[0], 60, f"C{index}", marker="^", edgecolors="black", zorder=3)
        axes.set(xlabel=f"axis 1 ({metric} distance)", ylabel="axis 2")
        axes.set_aspect(1, "datalim")
        _name_runs(figure, runs)

    return Plot(
        f"A map of {sum(sizes):,} evenly spaced trees, by classical scaling. Lines follow each run "
        "from its start, the triangle. Runs that agree cover the same ground.",
        draw,
        (6.4, 5.0),
    )


def _name_runs(figure: Figure, runs: list[Run]) -> None:
    from matplotlib.patches import Patch

    if len(runs) <= _MOST_RUNS_NAMED:
        keys = [Patch(color=f"C{index}") for index in range(len(runs))]
        names = [_short(run.name) for run in runs]
        columns = max(1, min(5, int(11 * figure.get_figwidth()) // (max(map(len, names)) + 6)))
        figure.legend(keys, names, loc="outside lower center", ncols=columns)


def _line(axes: Axes, positions: Any, values: Floats, colour: str) -> None:
    """A long trace is drawn as the mean and range of short stretches."""
    starts = np.arange(0, len(values), -(-len(values) // _MOST_POINTS_A_LINE))
    means = np.add.reduceat(values, starts) / np.diff(starts, append=len(values))
    axes.plot(positions[starts], means, colour, linewidth=0.6)
    if len(starts) < len(values):
        low, high = (each.reduceat(values, starts) for each in (np.minimum, np.maximum))
        axes.fill_between(positions[starts], low, high, color=colour, alpha=0.25, lw=0)


def _short(name: str) -> str:
    return shortened(name, _LONGEST_NAME)
