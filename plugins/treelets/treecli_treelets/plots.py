"""The tree, the leading basis vectors and the cross-validation curves."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from treecli.api import Floats, Ints, shortened
from treecli_treelets.model import Model
from treecli_treelets.selection import Choice

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NAMED_VARIABLES = 60
SHOWN_VECTORS = 5
SHOWN_LOADINGS = 8
_LONGEST = 90

Names = Callable[[Ints], Sequence[str]]
"""Gives the short names of some of the tree's variables."""


def tree(figure: "Figure", model: Model, names: Names, support: Floats | None) -> None:
    from matplotlib.collections import LineCollection

    axes, grown = figure.subplots(), model.fit.tree
    order = grown.spans()[0]
    tips = [(0.0, float(place)) for place in np.argsort(order)]
    elbows = []
    for level, (kept, gone) in enumerate(zip(grown.sums, grown.differences, strict=True), 1):
        elbows.append([tips[kept], (level, tips[kept][1]), (level, tips[gone][1]), tips[gone]])
        tips[kept] = level, (tips[kept][1] + tips[gone][1]) / 2
    lines = LineCollection(elbows, linewidths=1.2 if grown.size <= NAMED_VARIABLES else 0.4)
    strengths = abs(grown.correlations) if model.settings.absolute else grown.correlations
    lines.set_array(strengths if support is None else support)
    lines.set_clim(strengths.min(initial=0) if support is None else 0, 1)
    lines.set_cmap("viridis_r")
    lines.set_rasterized(grown.size > 2000)
    axes.add_collection(lines)
    measure = "absolute correlation" if model.settings.absolute else "correlation"
    figure.colorbar(lines, label=measure if support is None else "bootstrap support")
    axes.axvline(model.level + 0.5, color="black", linestyle="--", linewidth=0.8)
    axes.set(xlim=(0, 1.02 * grown.size), ylim=(grown.size - 0.5, -0.5), xlabel="level")
    axes.locator_params(axis="x", integer=True)
    axes.grid(False)
    if grown.size <= NAMED_VARIABLES:
        axes.set_yticks(range(grown.size), _cut(names(order)), fontsize=7)
    else:
        axes.set(yticks=[], ylabel=f"{grown.size:,} variables, in the order of the tree")


def heaviest(vector: Floats) -> Ints:
    """The variables in a vector, by the size of their loadings."""
    order = np.argsort(-abs(vector).round(12), kind="stable")
    return order[: np.count_nonzero(abs(vector) > 1e-12)]


def vectors(
    figure: "Figure", model: Model, names: Names, bands: tuple[Floats, Floats] | None
) -> None:
    shown = model.vectors(SHOWN_VECTORS)
    members = [heaviest(vector) for vector in shown]
    tops = [each[:SHOWN_LOADINGS] for each in members]
    labels = iter(_cut(names(np.concatenate(tops))))
    heights = [len(top) + 0.4 for top in tops]
    panels = figure.subplots(len(shown), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for at, (axes, top) in enumerate(zip(panels, tops, strict=True)):
        places, loadings = np.arange(len(top)), shown[at, top]
        axes.barh(places, loadings, color=np.where(loadings > 0, "C0", "C1").tolist())
        if bands:
            axes.hlines(places, bands[0][at, top], bands[1][at, top], "black", linewidth=0.8)
        axes.axvline(0, color="black", linewidth=0.5)
        axes.set_yticks(places, [next(labels) for _ in top], fontsize=7)
        axes.set_ylim(len(top) - 0.3, -0.7)
        title = f"T{at + 1}: {model.energies[at]:.1%} of the variance"
        if len(members[at]) > len(top):
            title += f"; the largest {len(top)} of {len(members[at]):,} loadings"
        axes.set_title(title, loc="left", fontsize=8)
    panels[-1].set_xlabel("loading")


def cross_validation(figure: "Figure", choice: Choice, measure: str) -> None:
    by_level, by_dimension = figure.subplots(1, 2)
    by_level.plot(choice.table[:, choice.dimension - 1])
    by_level.set(xlabel="level L", ylabel=measure, title=f"K = {choice.dimension}")
    by_dimension.plot(np.arange(choice.table.shape[1]) + 1, choice.table[choice.level])
    by_dimension.set(xlabel="dimension K", title=f"L = {choice.level}")
    for axes, chosen in (by_level, choice.level), (by_dimension, choice.dimension):
        axes.plot(chosen, choice.score, "o", color="black")
        axes.locator_params(axis="x", integer=True, nbins=6)


def _cut(names: Sequence[str]) -> list[str]:
    return [shortened(name, _LONGEST) for name in names]
