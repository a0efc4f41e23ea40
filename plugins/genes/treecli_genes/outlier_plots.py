"""The genes' scores, and the worst genes with their culprits marked."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from treecli.api import Floats, Plot, TreeSet, draw_tree, shortened, tree_height

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_NAMED = 8
_MOST_DRAWN = 3
_MOST_DOTS = 20_000
_LETTER = 0.012  # Its width, as a share of the axes.


def outlier_plots(
    trees: TreeSet, by_lengths: Floats, by_topology: Floats, listed: list[dict[str, Any]]
) -> dict[str, Plot]:
    """`listed` holds the outliers, worst first."""

    def draw_scores(figure: Figure) -> None:
        axes = figure.subplots()
        x, y = (
            (by_lengths, by_topology) if by_lengths.any() else (np.arange(len(trees)), by_topology)
        )
        apart = np.maximum(by_lengths, by_topology) > 1
        usual = np.flatnonzero(~apart)[:: len(trees) // _MOST_DOTS + 1]
        axes.scatter(x[usual], y[usual], 8, "0.6", linewidths=0, label="usual")
        axes.scatter(x[apart], y[apart], 14, "C1", linewidths=0, label="outlier")
        axes.axhline(1, color="0.3", lw=0.7, ls="--")
        axes.set(xlabel="index of the tree", ylabel="score in topology")
        if by_lengths.any():
            axes.axvline(1, color="0.3", lw=0.7, ls="--")
            axes.set(xlabel="score in lengths", xscale="log" if x.max() > 10 else "linear")
        axes.margins(0.08)
        _name_dots(axes, np.column_stack([x, y]), listed)
        figure.legend(loc="outside upper right", ncols=2)

    def draw_worst(figure: Figure) -> None:
        row = figure.subplots(1, len(worst), squeeze=False)[0]
        for axes, each in zip(row, worst, strict=True):
            draw_tree(axes, trees[each["index"]], marked_taxa=each["taxa"])
            axes.set_title(_short(each["name"]), fontsize=8)
            axes.set_xlabel("age" if axes.xaxis_inverted() else "branch length")

    caption = (
        "How far each tree stands apart: by an edge too long for the tree's rate, and by conflict "
        "with splits that the others agree on. A score over 1 makes an outlier."
    )
    plots = {"scores": Plot(caption, draw_scores)}
    if worst := listed[:_MOST_DRAWN]:
        size = max(5.0, 3.6 * len(worst)), tree_height(trees) + 0.3
        plots["worst"] = Plot("The worst trees, the taxa to blame in colour.", draw_worst, size)
    return plots


def _name_dots(axes: Axes, places: Floats, listed: list[dict[str, Any]]) -> None:
    """Name the worst, each on a side where that covers no other outlier and no other name."""
    axes.autoscale_view()
    to_axes = axes.transScale + axes.transLimits
    taken = to_axes.transform(places[[each["index"] for each in listed]].reshape(-1, 2))
    for each, (x, y) in zip(listed[:_MOST_NAMED], taken, strict=False):
        name = _short(each["name"])
        for side in (1, -1):
            along = x + side * np.linspace(0.025, 0.01 + _LETTER * len(name), len(name))
            letters = np.column_stack([along, np.full(len(name), y)])
            covered = (abs(letters[:, None] - taken) < (_LETTER, 0.035)).all(axis=2)
            if 0 < along[-1] < 1 and not covered.any():
                style: dict[str, Any] = {
                    "ha": "left" if side > 0 else "right",
                    "va": "center",
                    "size": 7,
                }
                place = tuple(places[each["index"]])
                axes.annotate(name, place, (4 * side, 0), textcoords="offset points", **style)
                taken = np.concatenate([taken, letters])
                break


def _short(name: str) -> str:
    return f"index {name}" if name.isdigit() else shortened(name, 30)
