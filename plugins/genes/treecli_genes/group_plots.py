"""Quartet support by group, and along a column."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from treecli.api import Bools, Floats, Ints, Plot, shortened
from treecli_genes.species import Tally
from treecli_genes.tree_plots import COLOURS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PANELS = 4
_MOST_NAMED_GROUPS = 60
_GAP = 0.01  # Between groups, as a share of the axis.


class Bins(NamedTuple):
    """Runs of genes along a column: each one's group, and its least and greatest value."""

    column: str
    groups: list[str]
    low: Floats
    high: Floats


def groups_plot(
    groups: list[str], names: np.ndarray, tally: Tally, ranked: Ints, clear: Bools
) -> dict[str, Plot]:
    """Stacked bars for the first of the `ranked` branches."""

    def draw(axes: Axes, branch: int) -> None:
        shares = np.nan_to_num(100 * tally.support[:, branch]).T
        places = np.arange(len(groups))
        for share, top, colour, name in zip(
            shares, shares.cumsum(axis=0), COLOURS, names[branch], strict=False
        ):
            axes.bar(places, share, bottom=top - share, color=colour, label=_wrapped(name))
        starred = places[clear[:, branch].any(axis=1)]
        axes.plot(starred, np.full(len(starred), 106), "k*", markersize=6)
        _name_groups(axes, places, groups)
        axes.set(xlabel="group", ylim=(0, 112))

    caption = (
        "Quartet support by group, for the branches on which the groups differ most clearly (blue) "
        "and their alternatives. A star marks a group that differs from the rest beyond chance."
    )
    return _panels("groups", caption, draw, tally, ranked, min(4.6 + 0.18 * len(groups), 12))


def along_plot(bins: Bins, names: np.ndarray, tally: Tally, ranked: Ints) -> dict[str, Plot]:
    """Lines for the first of the `ranked` branches, with any groups side by side."""
    groups = list(dict.fromkeys(bins.groups))
    parts = [np.flatnonzero(np.array(bins.groups) == group) for group in groups]
    starts = np.array([bins.low[part[0]] for part in parts])
    spans = np.array([bins.high[part[-1]] for part in parts]) - starts
    widths = spans + _GAP * (spans.sum() or 1)
    shifts = widths.cumsum() - widths - starts if groups != [""] else np.zeros(1)

    def draw(axes: Axes, branch: int) -> None:
        for number, (part, shift) in enumerate(zip(parts, shifts, strict=True)):
            middles = (bins.low[part] + bins.high[part]) / 2 + shift
            for topology, name in enumerate(names[branch]):
                label = None if number else _wrapped(name)
                shares = 100 * tally.support[part, branch, topology]
                axes.plot(middles, shares, ".-", color=COLOURS[topology], lw=1, ms=2, label=label)
            if number % 2:
                left = starts[number] + shift
                axes.axvspan(left, left + spans[number], color="0.94", lw=0, zorder=0)
        if groups != [""]:
            _name_groups(axes, starts + shifts + spans / 2, groups)
            axes.margins(x=0.01)
        axes.set_xlabel(bins.column + ("" if groups == [""] else ", within each group"))

    caption = (
        f"Quartet support along {bins.column}, for the branches on which it varies most (blue) and "
        "their alternatives."
    )
    return _panels("along", caption, draw, tally, ranked, 8)


def _panels(
    name: str,
    caption: str,
    draw: Callable[[Axes, int], None],
    tally: Tally,
    ranked: Ints,
    width: float,
) -> dict[str, Plot]:
    branches = ranked[tally.votes.sum(axis=(0, 2))[ranked] > 0][:_MOST_PANELS]

    def draw_all(figure: Figure) -> None:
        column = figure.subplots(len(branches), sharex=True, squeeze=False)[:, 0]
        for axes, branch in zip(column, branches, strict=True):
            axes.set(yticks=range(0, 101, 25), ylim=(-2, 102), ylabel="quartets (%)")
            draw(axes, branch)
            axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=7, handlelength=1)
            axes.label_outer()

    size = width, 0.7 + 1.7 * len(branches)
    return {name: Plot(caption, draw_all, size)} if len(branches) else {}


def _name_groups(axes: Axes, places: np.ndarray, groups: list[str]) -> None:
    step = -(-len(groups) // _MOST_NAMED_GROUPS)
    names = [shortened(group, 20) for group in groups[::step]]
    upright = len(names) * max(map(len, names)) > 45
    axes.set_xticks(places[::step], names, rotation=90 * upright, fontsize=7)


def _wrapped(name: str) -> str:
    return textwrap.fill(name, 36)
