"""The null distributions, and which of many sets differ."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from treecli.api import Floats, Plot, shortened
from treecli_twosample.outcomes import LEVEL, Outcome

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FARTHEST_DRAWN = 3  # Times the largest permuted score. Farther, the histogram would be a sliver.
_TITLES = {
    "edges": "edge lengths",
    "spread": "their spread",
    "ages": "clade ages",
    "root": "the root's place",
}
_LONGEST_NAME = 20


def views(outcome: Outcome) -> Plot:
    """A histogram for each look."""
    panels = {}
    for (view, look), scores in outcome.scores.items():
        title = _TITLES.get(look) or (f"{view} ({look})" if view != look else f"{look} distance")
        panels[f"{title}: p = {outcome.of_look(view, look):.3g}"] = scores
    return _histograms(
        panels,
        "How far the sets are apart in each respect (the line), against the same score when their "
        "labels are shuffled. A line far to the right is a difference.",
    )


def nulls(scores: dict[str, Floats], tests: dict[str, Any]) -> Plot:
    """A histogram for each of the four tests."""
    return _histograms(
        {f"{name}: p = {tests[name]['p_value']:.3g}": own for name, own in scores.items()},
        "The null distribution of each test: the score, which is the statistic over its standard "
        "error, in every permutation. The line marks the observed score.",
    )


def pairs(names: list[str], outcome: Outcome) -> Plot:
    """For each view, the adjusted p-value of every two sets."""
    labels = [shortened(name, _LONGEST_NAME) for name in names]
    side = min(2.2 + 0.11 * len(names), 9)

    def draw(figure: Figure) -> None:
        from matplotlib import colormaps
        from matplotlib.colors import BoundaryNorm

        panels = figure.subplots(1, len(outcome.pairs), squeeze=False)[0]
        colours = colormaps["Blues_r"].resampled(3)
        norm = BoundaryNorm([0, 0.01 + 1e-9, LEVEL + 1e-9, 1], 3)
        font = min(9, 45 * side / len(names))
        for axes, (view, p_values) in zip(panels, outcome.pairs.items(), strict=True):
            shown = np.where(np.eye(len(names)), np.nan, p_values)
            cells = axes.pcolormesh(shown, cmap=colours, norm=norm, edgecolors="0.85", lw=0.3)
            places = np.arange(len(names)) + 0.5
            axes.set_xticks(places, labels, rotation=90, fontsize=font)
            axes.set_yticks(places, labels, fontsize=font)
            axes.set(title=view, aspect=1, ylim=(len(names), 0), xlabel="group", ylabel="group")
        figure.colorbar(cells, ax=panels, label="adjusted p-value", shrink=0.5, format="%.2g")

    caption = "Which groups differ: blue pairs do, allowing for the number of pairs and of views."
    return Plot(caption, draw, (side * len(outcome.pairs) + 1, side))


def _histograms(panels: dict[str, Floats], caption: str) -> Plot:
    columns = len(panels) if len(panels) <= 3 else -(-len(panels) // 2)
    rows = -(-len(panels) // columns)

    def draw(figure: Figure) -> None:
        for place, (title, scores) in enumerate(panels.items(), start=1):
            _histogram(figure.add_subplot(rows, columns, place), title, scores[0], scores[1:])

    return Plot(caption, draw, (max(4.8, min(3.2 * columns, 8.4)), 0.4 + 2.2 * rows))


def _histogram(axes: Axes, title: str, observed: float, others: Floats) -> None:
    shown = min(observed, _FARTHEST_DRAWN * others.max() or observed)
    right = 1.05 * max(shown, others.max()) or 1.0
    axes.hist(others, np.linspace(0, right, 51).tolist(), color="C0")
    axes.axvline(shown, color="C1", linestyle="-" if shown == observed else ":", clip_on=False)
    if shown < observed:
        place: Any = {"xycoords": ("data", "axes fraction"), "ha": "right", "color": "C1"}
        axes.annotate(f"observed: {observed:.3g} → ", (shown, 0.85), **place)
    axes.set(title=title, xlabel="score", ylabel="permutations")
    axes.locator_params(axis="y", integer=True)
