"""Maps, and the trees along a geodesic."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from treecli.api import (
    Distances,
    Floats,
    GeodesicMetric,
    Ints,
    Labels,
    Plot,
    Points,
    TreeSet,
    draw_tree,
    shortened,
    tree_height,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_COLOURS = 10
_MOST_DOTS = 20_000
_MOST_VECTOR_DOTS = 2000
MOST_LOADINGS = 8
_MOST_NAMED = 5
_FENCE = 3  # Tukey's, for points that are far out: interquartile ranges above the third quartile.
_DRAWN_AT = np.linspace(0, 1, 5)


def groups_of(items: TreeSet | Points | Distances, groups: Labels | None) -> np.ndarray:
    """Each item's name in the legend: its group, or else its file, or else its chain."""
    if groups is not None:
        return groups.of(items).astype(str)
    if isinstance(items, TreeSet):
        sources = items.records["source"].astype(str)
        for names in (sources, np.char.add("chain ", items.chains.astype(str))):
            if 1 < len(set(names)) <= min(_MOST_COLOURS, len(items) // 2):
                return names
    return np.full(len(items), "")


def outliers(remoteness: Floats) -> Ints:
    """The few items that lie far beyond the others, the remotest first."""
    low, high = np.quantile(remoteness, [0.25, 0.75])
    remotest: Ints = np.argsort(-remoteness, kind="stable")[:_MOST_NAMED]
    fence = high + _FENCE * (high - low) + 1e-9 * remoteness.max()
    return remotest[: int((remoteness[remotest] > fence).sum())]


def name_dots(axes: Axes, x: Floats, y: Floats, names: Sequence[str], which: Ints) -> None:
    """Write the names of some dots beside them, leaving out any that would be overprinted."""
    places = np.column_stack([x - x.min(), y - y.min()]).astype(float)
    spans = places.max(axis=None if axes.get_aspect() == 1 else 0)
    places /= np.where(spans > 0, spans, 1)
    written: list[int] = []
    for dot in which.tolist():
        # Names run towards the middle, so two at one height could meet from any distance.
        if (abs(places[written, 1] - places[dot, 1]) > 0.06).all():
            written.append(dot)
            side = 1 if places[dot, 0] < 0.5 else -1
            axes.annotate(
                shortened(names[dot], 28),
                (x[dot], y[dot]),
                (5 * side, 0),
                textcoords="offset points",
                ha="left" if side > 0 else "right",
                va="center",
                size=7,
            )


def map_plot(
    caption: str,
    points: Floats,
    titles: Sequence[str],
    groups: np.ndarray,
    names: Sequence[str] = (),
) -> Plot:
    """The first two columns of `points`, to one scale; a single column goes against row order."""

    def draw(figure: Figure) -> None:
        axes, values = figure.subplots(), points[:, :2]
        if values.shape[1] == 1:
            x, y = np.arange(len(values), dtype=float), values[:, 0]
            axes.set(xlabel="index", ylabel=titles[0])
        else:
            x, y = values.T
            axes.set(xlabel=titles[0], ylabel=titles[1])
            axes.set_aspect("equal", "datalim")
        dots(axes, x, y, groups)
        if len(names):
            remoteness = np.linalg.norm(values - np.median(values, axis=0), axis=1)
            name_dots(axes, x, y, names, outliers(remoteness))

    return Plot(caption, draw, (6.4, 4.8))


def loadings_plot(edges: Sequence[str], loadings: Floats, names: Sequence[str]) -> Plot:
    """The largest loadings, for one component of each of `names`."""

    def draw(figure: Figure) -> None:
        panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
        for axes, name, column in zip(panels, names, loadings.T, strict=False):
            top = np.argsort(-abs(column), kind="stable")[:MOST_LOADINGS]
            axes.barh(
                range(len(top)), column[top], tick_label=[shortened(edges[e], 64) for e in top]
            )
            axes.axvline(0, color="0.4", linewidth=0.8)
            axes.invert_yaxis()
            axes.set_title(name)
        panels[-1].set_xlabel("loading")

    caption = "The edges that change most along each component, named by the taxa below them."
    return Plot(caption, draw, (8.0, 0.5 + 1.9 * len(names)))


def geodesic_plots(
    metric: GeodesicMetric, ends: TreeSet, points: Points, groups: np.ndarray
) -> dict[str, Plot]:
    """Where the trees project, and what the geodesic looks like."""
    positions, residuals = points.values.T

    def draw_positions(figure: Figure) -> None:
        above, below = figure.subplots(2, sharex=True, height_ratios=(1, 2))
        for name, colour in _colours(groups).items():
            above.hist(positions[groups == name], 40, range=(0, 1), color=colour, alpha=0.6)
        above.set(ylabel="trees")
        dots(below, positions, residuals, groups)
        along = metric.paired(ends[0], ends[1])[0] * (positions - np.median(positions))
        name_dots(below, positions, residuals, points.rows, outliers(np.hypot(along, residuals)))
        below.set(xlabel="position on the geodesic", ylabel="distance from the geodesic")

    def draw_trees(figure: Figure) -> None:
        trees = metric.points(ends[0], ends[1], _DRAWN_AT)
        changes = np.bincount(trees.ids, minlength=len(trees.splits)) < len(trees)
        panels = figure.subplots(1, len(trees))
        for axes, tree, position in zip(panels, trees, _DRAWN_AT, strict=True):
            draw_tree(axes, tree, highlight=changes[trees.find(tree.splits[tree.ids])].tolist())
            axes.set_title(f"position {position:g}")
        widest = max((axes.get_xlim() for axes in panels), key=lambda limits: limits[1])
        for axes in panels:
            axes.set_xlim(widest)

    return {
        "positions": Plot(
            "Each tree's nearest point on the geodesic, and how far it is from that point. "
            "Outlying trees are named.",
            draw_positions,
            (6.4, 4.8),
        ),
        "geodesic": Plot(
            "Trees along the geodesic, to one scale. Edges that come or go are in colour.",
            draw_trees,
            (3.0 * len(_DRAWN_AT), tree_height(ends)),
        ),
    }


def _colours(groups: np.ndarray) -> dict[str, str]:
    """The largest groups, in order of appearance."""
    names, firsts, counts = np.unique(groups, return_index=True, return_counts=True)
    largest = np.argsort(-counts, kind="stable")[:_MOST_COLOURS]
    return {
        names[g]: f"C{index}" for index, g in enumerate(sorted(largest, key=firsts.__getitem__))
    }


def dots(axes: Axes, x: np.ndarray, y: np.ndarray, groups: np.ndarray) -> None:
    """In random order, so that no group hides another."""
    from matplotlib.colors import to_rgba_array
    from matplotlib.lines import Line2D

    colours = _colours(groups)
    shown = np.random.default_rng(0).permutation(len(x))[:_MOST_DOTS]
    faces = to_rgba_array("0.75").repeat(len(shown), axis=0)
    for name, colour in colours.items():
        faces[groups[shown] == name] = to_rgba_array(colour)
    size = float(np.clip(6000 / max(len(shown), 1), 2, 24))
    as_image = len(shown) > _MOST_VECTOR_DOTS
    axes.scatter(x[shown], y[shown], size, faces, alpha=0.7, linewidths=0, rasterized=as_image)
    if len(colours) > 1:
        if not np.isin(groups, list(colours)).all():
            colours["smaller groups"] = "0.75"
        marks = [Line2D([], [], color=each, marker="o", linestyle="") for each in colours.values()]
        names = [shortened(name, 36) for name in colours]
        axes.figure.legend(
            marks, names, loc="outside lower center", ncols=2 if max(map(len, names)) > 14 else 5
        )
