"""Drawing one tree on matplotlib axes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np

from treecli.data.columns import support_scale
from treecli.data.treeset import TreeSet, edge_sizes
from treecli.kernels.arrays import Bools, Floats, Ints
from treecli.outputs.arrangement import Arrangement
from treecli.wording import shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_INCHES_A_TIP = 0.15
_MOST_NAMED_TIPS = 400
_LONGEST_NAME = 48
_LINE, _BOLD_LINE, _BAR = 0.8, 2.0, 3.2  # Widths in points.
_INK, _MARK = "0.15", "C1"


@dataclass(frozen=True, eq=False)
class Drawing:
    """Where `draw_tree` put things, in data coordinates.

    Attributes:
        inner: (edges, 2) the end of each inner edge that is nearer the tips, as in `tree.ids`.
        above: (edges, 2) where the line of that edge starts.
        tips: (taxa, 2) each tip; NaN for taxa that the tree lacks.
        root: The root.
    """

    inner: Floats
    above: Floats
    tips: Floats
    root: Floats
    _taxa: tuple[str, ...] = field(repr=False)
    _branches: Ints = field(repr=False)
    _plane: Ints | None = field(repr=False)


def tree_height(trees: TreeSet) -> float:
    """The height, in inches, at which a drawing of one of `trees` has readable names."""
    tips = len(trees.taxa)
    if tips > _MOST_NAMED_TIPS:
        return 12.0
    return max(4.0 if _has_shape(trees) else 2.5, 1 + _INCHES_A_TIP * tips)


def draw_tree(
    axes: Axes,
    tree: TreeSet,
    edge_labels: Sequence[str] | Literal["support"] | None = None,
    highlight: Sequence[bool] | Bools | None = None,
    *,
    cladogram: bool = False,
    mirrored: bool = False,
    like: Drawing | None = None,
    order: Sequence[float] | Floats | None = None,
    names: bool = True,
    marked_taxa: Collection[str] = (),
) -> Drawing:
    """Draw the first tree of `tree`: ladderised, and if unrooted from its middle.

    A dated tree gets a time axis, and bars if it carries `age_95%_HPD` or `height_95%_HPD`.
    A rooted tree with edges in two or three dimensions is drawn in its own shape.

    Args:
        axes: Where to draw.
        tree: The tree.
        edge_labels: One for each inner edge, in the order of `tree.ids`; or 'support'.
        highlight: Whether each inner edge is drawn in colour.
        cladogram: Ignore the lengths, and put the tips in line.
        mirrored: Put the root at the right, to face another tree.
        like: An earlier drawing whose root, order of tips and viewpoint are followed.
        order: A rank for each taxon; the children of a node are sorted by their mean rank.
        names: Whether to name the tips.
        marked_taxa: Tips to draw in colour.
    """
    tree = tree if len(tree) == 1 else tree[0]
    nodes = _arranged(tree, cladogram, like)
    texts = _support_labels(tree) if isinstance(edge_labels, str) else edge_labels
    is_marked = np.isin(nodes.taxa, np.flatnonzero(np.isin(tree.taxa, list(marked_taxa))))
    if highlight is not None:
        is_marked |= np.isin(nodes.edges, np.flatnonzero(highlight))
    tips, inner = _nodes_of(nodes.taxa), _nodes_of(nodes.edges)
    readable = len(tips) <= _MOST_NAMED_TIPS
    tip_names = [shortened(tree.taxa[taxon], _LONGEST_NAME) for taxon in nodes.taxa[tips]]
    labels = dict(zip(inner.tolist(), texts, strict=True)) if texts is not None else {}

    plane, bars = None, np.empty((0, 2, 2))
    if _has_shape(tree) and not cladogram:
        places, plane = _in_own_shape(axes, nodes, like)
        starts = places[nodes.parents]
        lines = np.stack([starts, places], axis=1)
        labels = (dict(zip(tips.tolist(), tip_names, strict=True)) if names else {}) | labels
    else:
        rows = nodes.rows(_sort_keys(tree, nodes, like, order))
        x, bars = _along_axis(axes, tree, nodes, rows, cladogram)
        places, starts = np.stack([x, rows], axis=1), np.stack([x[nodes.parents], rows], axis=1)
        lines = np.stack([places[nodes.parents], starts, places], axis=1)
        if mirrored:
            axes.invert_xaxis()
        named = tips if names and readable else tips[:0]
        _name_rows(axes, places[named], tip_names[: len(named)], is_marked[named], mirrored)
        axes.set_ylim(len(tips) - 0.2, -0.8)
    _stroke(axes, lines[~is_marked], color=_INK, linewidth=_LINE if readable else 0.3)
    _stroke(axes, lines[is_marked], color=_MARK, linewidth=_BOLD_LINE)
    if readable:
        _letter(axes, labels, places, lines, is_marked, bars, slanted=plane is not None)

    at_tips = np.full((len(tree.taxa), 2), np.nan)
    at_tips[nodes.taxa[tips]] = places[tips]
    branches = nodes.branches(len(tree.taxa))
    return Drawing(places[inner], starts[inner], at_tips, places[-1], tree.taxa, branches, plane)


def _has_shape(trees: TreeSet) -> bool:
    """Without a root, nothing says which way an edge's vector points."""
    return trees.dimension in (2, 3) and trees.rooted


def _nodes_of(numbers: Ints) -> Ints:
    """The nodes that have a number, in its order."""
    return np.argsort(numbers)[(numbers < 0).sum() :]


def _arranged(tree: TreeSet, cladogram: bool, like: Drawing | None) -> Arrangement:
    nodes = Arrangement.of(tree)
    if tree.rooted or not len(tree.ids):
        return nodes
    if like is not None and (branches := _borrowed(like, like._branches, tree, -1)).max() >= 0:
        return nodes.rooted_at(nodes.fork_of(branches.astype(np.int64)))
    steps = edge_sizes(nodes.lengths).clip(0)
    return nodes.rooted_at(nodes.middle(steps if steps.any() else np.ones(len(steps))))


def _borrowed(like: Drawing, values: Floats | Ints, tree: TreeSet, missing: float) -> Floats:
    """Values for the taxa of an earlier drawing, in the order of this tree's."""
    known = dict(zip(like._taxa, values.tolist(), strict=True))
    return np.array([known.get(taxon, missing) for taxon in tree.taxa], np.float64)


def _sort_keys(
    tree: TreeSet, nodes: Arrangement, like: Drawing | None, order: Sequence[float] | Floats | None
) -> Floats:
    if order is None and like is not None:
        order = _borrowed(like, like.tips[:, 1], tree, np.nan)
    if order is None:
        return -nodes.sizes
    ranks = np.where(nodes.taxa >= 0, np.asarray(order, np.float64)[nodes.taxa], np.nan)
    return np.asarray(nodes.upwards(np.nan_to_num(ranks)) / nodes.upwards(~np.isnan(ranks)).clip(1))


def _support_labels(tree: TreeSet) -> list[str]:
    """Percentages; only what is in every tree gets 100, and in none 0."""
    values = tree.support * (100 / support_scale(tree.support))
    values = np.where(values < 100 - 1e-7, np.minimum(values, 99), values)
    return ["" if np.isnan(x) else "<1" if 0 < x < 1 else f"{x:.0f}" for x in values]


def _in_own_shape(axes: Axes, nodes: Arrangement, like: Drawing | None) -> tuple[Floats, Ints]:
    """The nodes' places on the two coordinates along which edges run most, and which two."""
    places = nodes.depths(nodes.lengths)
    directions = nodes.lengths / edge_sizes(nodes.lengths).clip(1e-300)[:, None]
    plane: Ints = np.sort(np.argsort(-(directions**2).sum(axis=0), kind="stable")[:2])
    plane = plane if like is None or like._plane is None else like._plane
    axes.plot(0, 0, "o", color=_INK, markersize=3)
    axes.update_datalim(places[:, plane])
    axes.margins(0.12)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set(xlabel="xyz"[plane[0]], ylabel="xyz"[plane[1]])
    return places[:, plane], plane


def _along_axis(
    axes: Axes, tree: TreeSet, nodes: Arrangement, rows: Floats, cladogram: bool
) -> tuple[Floats, Floats]:
    """Set up the x axis and draw any bars; return each node's x and the bars' ends."""
    steps = edge_sizes(nodes.lengths)
    to_scale = bool((steps > 0).any()) and not cladogram
    key = next((key for key in ("age", "height") if _is_age(tree, key)), None)
    x = nodes.depths(steps.clip(0)) if to_scale else nodes.levels()
    bars, label, towards_tips = np.empty((0, 2, 2)), "branch length from the root", 1
    if to_scale and tree.rooted and tree.dimension == 1 and (key or tree.dated):
        x = nodes.depths(steps)
        x = x.max() - x + (tree.edge_columns[key].tips.min() if key else 0)
        bars, label, towards_tips = _bars(tree, nodes, rows, key), "age", -1
        if key and _is_age(tree, "date"):
            present = tree.edge_columns["date"].root[0] + tree.edge_columns[key].root[0]
            x, bars[..., 0], label, towards_tips = present - x, present - bars[..., 0], "year", 1
            axes.ticklabel_format(axis="x", useOffset=False)
        _stroke(axes, bars, color="C5", linewidth=_BAR, alpha=0.55, solid_capstyle="butt", zorder=1)
    elif not tree.rooted:
        label = "branch length (the tree is unrooted)"
    low, high = min(x.min(), bars[..., 0].min(initial=x[0])), bars[..., 0].max(initial=x.max())
    margin = 0.02 * (high - low or 1)
    axes.set_xlim(*(low - margin, high + margin)[::towards_tips])
    axes.locator_params(axis="x", nbins=5)
    axes.set_xlabel(label)
    axes.xaxis.set_visible(to_scale)
    axes.spines[["left", "right", "top"]].set_visible(False)
    axes.spines["bottom"].set_visible(to_scale)
    return x, bars


def _is_age(tree: TreeSet, key: str) -> bool:
    """Whether the root and every tip carry a number under `key`."""
    column = tree.edge_columns.get(key)
    if column is None or column.tips.dtype != np.float64:
        return False
    return bool(np.isfinite(column.tips).all() and np.isfinite(column.root).all())


def _bars(tree: TreeSet, nodes: Arrangement, rows: Floats, key: str | None) -> Floats:
    """(bars, 2, 2) the ends of the intervals of the root, the tips and the majority's clades."""
    column = tree.edge_columns.get(f"{key}_95%_HPD")
    if column is None:
        return np.empty((0, 2, 2))
    is_weak = tree.support < support_scale(tree.support) / 2
    inner = np.where(is_weak, np.array(None), column.inner)
    intervals = [*inner, *column.tips[0, tree.present[0]], column.root[0]]
    at = rows[[*_nodes_of(nodes.edges), *_nodes_of(nodes.taxa), -1]]
    ends = [
        [(interval[0], row), (interval[1], row)]
        for interval, row in zip(intervals, at, strict=True)
        if isinstance(interval, tuple) and len(interval) == 2
    ]
    return np.array(ends, np.float64).reshape(-1, 2, 2)


def _name_rows(axes: Axes, tips: Floats, names: list[str], marked: Bools, mirrored: bool) -> None:
    """Names in a column beside the axes, with dotted lines to their tips."""
    from treecli.outputs.lettering import NAME_SIZE

    ends = np.stack([np.full(len(tips), axes.get_xlim()[not mirrored]), tips[:, 1]], axis=1)
    _stroke(axes, np.stack([tips, ends], axis=1), color="0.8", linewidth=0.4, linestyle=":")
    axes.yaxis.set_ticks_position("left" if mirrored else "right")
    axes.tick_params(axis="y", length=0, pad=2, labelsize=NAME_SIZE)
    axes.set_yticks(tips[:, 1], names)
    for index in np.flatnonzero(marked):
        axes.get_yticklabels()[index].set(color=_MARK, fontweight="bold")


def _stroke(axes: Axes, lines: Floats, **style: object) -> None:
    """(lines, corners, 2) as one path with gaps, which stays light at any number of taxa."""
    if len(lines):
        gaps = np.full((len(lines), 1, 2), np.nan)
        x, y = np.concatenate([lines, gaps], axis=1).reshape(-1, 2).T
        axes.plot(x, y, **style)  # type: ignore[arg-type]


def _letter(
    axes: Axes,
    labels: dict[int, str],
    places: Floats,
    lines: Floats,
    marked: Bools,
    bars: Floats,
    slanted: bool,
) -> None:
    from treecli.outputs.lettering import Lettering

    if slanted:  # Short pieces, whose boxes follow the line.
        lines = np.linspace(lines[:, 0], lines[:, 1], 25, axis=1)
    boxes = np.stack([lines[:, :-1], lines[:, 1:]], axis=2).reshape(-1, 2, 2)
    widths = np.where(marked, _BOLD_LINE, _LINE).repeat(lines.shape[1] - 1)
    margins = np.append(widths, np.full(len(bars), _BAR * 0.6)) / 2
    shown = [node for node, text in labels.items() if text]
    texts, colour = [labels[node] for node in shown], _INK if slanted else "C0"
    Lettering(axes, texts, places[shown], np.vstack([boxes, bars]), margins, colour, not slanted)
