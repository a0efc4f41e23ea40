"""Two summary trees face to face, with the clades and ages that differ marked."""

from __future__ import annotations

from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from treecli.api import (
    Bools,
    Context,
    Floats,
    Labels,
    Plot,
    Result,
    Table,
    TreeSet,
    counted,
    draw_tree,
    order_of,
    share_p_values,
    tree_height,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# A clade is marked if its shares differ beyond chance. A wide gap is shown even where the trees are
# too dependent to prove it, since the figure describes the samples.
_LEAST_GAP, _WIDE_GAP, _LEVEL = 0.1, 0.25, 0.05
_INCHES_A_LETTER = 0.06
_MOST_UNLIKE_SCALES = 10  # Beyond this ratio, the smaller tree would vanish on a common axis.


class _Side(NamedTuple):
    """A set's summary tree. `shares` is (2, edges): in this set, then in the other."""

    name: str
    size: int
    tree: TreeSet
    shares: Floats
    differs: Bools


def two_sets(
    context: Context,
    a: TreeSet,
    b: TreeSet | None,
    groups: Labels | None,
    between: list[str | int] | None,
) -> dict[str, TreeSet]:
    """Two named sets. Of more groups, the one whose splits stand out most, and the rest."""
    sets = context.groups(a, b, groups, between)
    if len(sets) == 2:
        return sets
    members = (groups or Labels([])).members(a)
    grouped = np.any(list(members.values()), axis=0)

    def gap(name: str) -> float:
        """The largest difference in a split's frequency, times the root of n₁n₂ / (n₁ + n₂)."""
        sides = members[name], grouped & ~members[name]
        shares = [np.bincount(a.ids, x[a.edge_trees], len(a.splits)) / x.sum() for x in sides]
        return float(
            abs(shares[0] - shares[1]).max(initial=0) / sum(1 / x.sum() for x in sides) ** 0.5
        )

    name = max(members, key=gap)
    return {name: sets[name], "the other groups": a[grouped & ~members[name]]}


def face_to_face(
    context: Context,
    sets: dict[str, TreeSet],
    given: list[TreeSet | None],
    ages: Table | None,
    cladogram: bool,
) -> Result:
    """See the step `tanglegram`."""
    samples = list(sets.values())
    trees = [
        (tree or context.run("summary", trees=sample, brief=True).outputs["tree"])[0]
        for sample, tree in zip(samples, given, strict=True)
    ]
    worth = np.array([order_of(context, each).effective_size / len(each) for each in samples])
    rooted = all(each.rooted for each in (*samples, *trees))
    if not rooted or any(each.root_is_guessed for each in samples):
        samples, trees = ([each.unrooted() for each in some] for some in (samples, trees))
    complete = all(each.complete for each in samples)
    sides = []
    for name, tree, turn in zip(sets, trees, (1, -1), strict=True):
        found = [_shares(context, tree, each, complete) for each in samples[::turn]]
        shares, counts = np.transpose(found, (1, 0, 2))
        differs = _differ(shares, counts * worth[::turn, None], _LEAST_GAP)
        differs |= _differ(shares, counts, _WIDE_GAP)
        sides.append(_Side(name, len(sets[name]), tree, shares, differs))
    older = [] if ages is None else [*compress(ages["clade"], ages["differs"])]
    marked = {clade for side in sides for clade in side.tree.clades(side.tree.ids[side.differs])}
    finding = f"The two summary trees have {counted(len(marked), 'clade')} marked for frequency"
    finding += "." if ages is None else f", and {len(older):,} for age."
    # To scale, the short edges on which sets usually disagree would be too small to see.
    cladogram |= bool(marked) and not trees[0].dated and trees[0].dimension == 1
    draw = partial(_draw, sides, set(older), cladogram)
    size = 7.5 + _INCHES_A_LETTER * 2 * min(max(map(len, trees[0].taxa)), 48), tree_height(trees[0])
    plot = Plot(_caption(sides, complete, older), draw, size)
    data = {"sets": list(sets), "clades": sorted(marked), "ages": older}
    return Result(data, {"left": trees[0], "right": trees[1]}, [finding], {"tanglegram": plot})


def _shares(context: Context, tree: TreeSet, sample: TreeSet, complete: bool) -> list[Floats]:
    """For each edge of `tree`, its share of the sample, and how many trees could tell."""
    if not complete:
        # Unlike counts of whole clades, quartet shares do not depend on which taxa are missing.
        found = context.run("quartet-tree", trees=sample, species_tree=tree).outputs
        clades = found["tree"].clades(found["tree"].ids)
        columns = zip(found["splits"]["quartet_share"], found["splits"]["decisive"], strict=True)
        known = dict(zip(clades, columns, strict=True))
        rows = [known.get(clade, (np.nan, 0)) for clade in tree.clades(tree.ids)]
        return list(np.array(rows, np.float64).reshape(-1, 2).T)
    ids = sample.find(tree.splits[tree.ids])
    return [np.append(sample.split_frequencies(), 0)[ids], np.full(len(ids), float(len(sample)))]


def _differ(shares: Floats, sizes: Floats, least_gap: float) -> Bools:
    """With Bonferroni's correction for the edges of both trees."""
    beyond_chance = share_p_values(shares, sizes) * 2 * shares.shape[1] <= _LEVEL
    return np.asarray(beyond_chance & (abs(shares[0] - shares[1]) >= least_gap))


def _caption(sides: list[_Side], complete: bool, older: list[str]) -> str:
    caption = f"The summary trees of {sides[0].name} and {sides[1].name}."
    if any(side.differs.any() for side in sides):
        share = "trees that have them" if complete else "quartets that agree"
        caption += (
            f" Orange clades differ most, with the percentage of {share} in their own set, then "
            "in the other."
        )
    if older:
        caption += " Diamonds mark clades whose ages differ, and bars are 95% intervals."
    return caption


def _draw(sides: list[_Side], older: set[str], cladogram: bool, figure: Figure) -> None:
    from matplotlib.collections import LineCollection

    in_own_shape = sides[0].tree.dimension in (2, 3) and sides[0].tree.rooted and not cladogram
    left, middle, right = figure.subplots(1, 3, width_ratios=[3, 0.01 if in_own_shape else 1, 3])
    drawings, like = [], None
    for axes, side in zip((left, right), sides, strict=True):
        labels = [
            f"{100 * own:.0f} | {100 * other:.0f}" if differs else ""
            for (own, other), differs in zip(side.shares.T, side.differs, strict=True)
        ]
        like = draw_tree(
            axes,
            side.tree,
            labels,
            side.differs,
            cladogram=cladogram,
            mirrored=axes is right,
            like=like,
        )
        drawings.append(like)
        axes.set_title(f"{side.name} ({counted(side.size, 'tree')})")
        nodes = np.vstack([like.inner, like.root])[_among(side.tree, older)]
        axes.scatter(*nodes.T, s=22, marker="D", color="C2", zorder=4, clip_on=False)
    if not cladogram:
        _share_scale(left, right)
    middle.set_axis_off()
    if in_own_shape:  # There are no rows to join.
        return
    bounds = [axes.get_ylim() for axes in (left, right)]
    rows = [
        (each.tips[:, 1] - low) / (high - low)
        for each, (low, high) in zip(drawings, bounds, strict=True)
    ]
    lines = [[(0, start), (1, end)] for start, end in zip(*rows, strict=True)]
    middle.add_collection(LineCollection(lines, colors="0.6", linewidths=0.6), autolim=False)


def _among(tree: TreeSet, clades: set[str]) -> Bools:
    """For each inner edge and then the root, whether its taxa are one of `clades`."""
    if not clades:  # Spelling out all clades of a large ladder takes gigabytes.
        return np.zeros(len(tree.ids) + 1, np.bool_)
    return np.array([",".join(each) in clades for each in (*tree.clades(tree.ids), tree.taxa)])


def _share_scale(left: Axes, right: Axes) -> None:
    """One scale for both trees, so that a longer or older one looks it."""
    spans = [np.ptp(axes.get_xlim()) for axes in (left, right)]
    if max(spans) < _MOST_UNLIKE_SCALES * min(spans):
        limits = (*left.get_xlim(), *right.get_xlim())
        for axes in (left, right):
            axes.set_xbound(min(limits), max(limits))
