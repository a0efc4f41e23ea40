"""The step `support`: Felsenstein's bootstrap, and the transfer bootstrap (Lemoine et al. 2018)."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from treecli.api import (
    Bools,
    Context,
    Floats,
    Ints,
    Plot,
    Result,
    Table,
    TreeArrays,
    TreeSet,
    counted,
    draw_tree,
    frozen,
    inline,
    kernel,
    member_counts,
    pack,
    spans,
    tree_height,
    unpack,
)
from treecli_summary.annotations import annotated
from treecli_summary.given import one_tree, usable
from treecli_summary.listing import joined, spelled
from treecli_summary.parents import Parents, parents_of
from treecli_summary.topology import ROUNDING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SPLITS_AT_ONCE = 256
_NODES_AT_ONCE = 1 << 19
_USUAL = 0.7  # The level at which both papers count a branch as supported.
_NAMES = {"fbp": "Felsenstein (FBP)", "tbe": "transfer (TBE)"}


class _Sides(NamedTuple):
    """The smaller sides of some splits.

    Attributes:
        taxa: Those that are in any.
        members: (those taxa, splits) 1 if it is in the side, else 0.
        sizes: Of each side.
    """

    taxa: Ints
    members: Ints
    sizes: Ints


def support_of(
    context: Context, given: TreeSet, replicates: TreeSet, measure: str, cladogram: bool
) -> Result:
    """Both supports for each branch of `given`, which keeps its root and lengths."""
    tree, replicates = one_tree(given, "the first input").unrooted(), usable(replicates)
    held = np.zeros((len(tree.ids) + 1, len(replicates)), np.bool_)
    held[_branches(tree, replicates), replicates.edge_trees] = True
    shares = np.einsum("bt,t->b", held, replicates.weights) / replicates.weights.sum()
    fbp = np.where(held.all(axis=1), 1, shares)[:-1]
    sizes = tree.split_sizes()
    tbe, unsettled = fbp.copy(), np.flatnonzero((fbp < 1) & (sizes > 2))
    unsettled = unsettled[
        sizes[unsettled].argsort(kind="stable")
    ]  # Small sides are cheap together.
    transfers = _mean_transfers(context, tree, unsettled, replicates)
    tbe[unsettled] = 1 - transfers / (sizes[unsettled] - 1)
    values = {"fbp": fbp, "tbe": np.maximum(tbe, fbp)}  # Equal but for rounding.

    branch = _branches(tree, given)
    on_edges = {key: np.append(each, np.nan)[branch] for key, each in values.items()}
    on_edges["support"] = on_edges[measure]
    tips = np.full(len(given.taxa), np.nan)
    columns = {key: np.concatenate([tips, each, [np.nan]]) for key, each in on_edges.items()}
    labelled = annotated(given, columns)

    clades = spelled(context, tree)
    rows = zip(clades, sizes, *values.values(), strict=True)
    branches = [dict(zip(("clade", "size", *values), row, strict=True)) for row in rows]
    strong = {key: int((each >= _USUAL - ROUNDING).sum()) for key, each in values.items()}
    findings = [
        f"Of {counted(len(fbp), 'inner branch', 'inner branches')}, {strong['fbp']:,} have a "
        f"Felsenstein support (FBP) of at least 70% in {counted(len(replicates), 'replicate')}, "
        f"and {strong['tbe']:,} a transfer support (TBE) of at least 70%.",
        f"The tree is labelled with {_NAMES[measure]} supports.",
    ]

    def draw(figure: "Figure") -> None:
        pairs = np.transpose([on_edges["fbp"], on_edges["tbe"]])
        pairs = np.where(pairs < 1 - ROUNDING, np.minimum(100 * pairs, 99), 100 * pairs)
        labels = ["" if np.isnan(f) else f"{f:.0f}/{t:.0f}" for f, t in pairs]
        draw_tree(figure.subplots(), labelled, labels, cladogram=cladogram)

    caption = "Felsenstein support / transfer support, in percent."
    return Result(
        {"measure": measure, "branches": branches},
        {"tree": labelled, "branches": Table({"clade": joined(clades), "size": sizes, **values})},
        findings,
        {"support": Plot(caption, draw, (6.4, tree_height(tree)))},
    )


def _branches(tree: TreeSet, trees: TreeSet) -> Ints:
    """The split of the unrooted `tree` that each inner edge of `trees` makes, or -1.

    The two edges at a two-way root are one branch; beside a single taxon they are none.
    """
    found = tree.find(trees.splits)
    if trees.rooted:
        with_first = np.flatnonzero(trees.splits[:, 0] & np.uint64(1))
        found[with_first] = tree.find(trees.splits[with_first] ^ pack(tree.present))
    return found[trees.ids]


def _mean_transfers(context: Context, tree: TreeSet, ids: Ints, replicates: TreeSet) -> Floats:
    """For some splits, the mean over the replicates of the fewest taxa that must move."""
    trees_at_once = _NODES_AT_ONCE / len(tree.taxa)
    blocks = [
        (ids[some], rows)
        for some in spans(len(ids), _SPLITS_AT_ONCE)
        for rows in spans(len(replicates), trees_at_once)
    ]
    sizes = member_counts(replicates.splits)
    shared = tree.splits, replicates.arrays, parents_of(replicates), sizes, replicates.weights
    totals = np.zeros(len(tree.splits))
    for (some, _), sums in zip(blocks, context.map(_block, shared, blocks, "support"), strict=True):
        totals[some] += sums
    return totals[ids] / float(replicates.weights.sum())


def _block(
    shared: tuple[np.ndarray, TreeArrays, Parents, Ints, Floats], block: tuple[Ints, slice]
) -> Floats:
    (splits, trees, parents, sizes, weights), (some, rows) = shared, block
    taxa = parents.tips.shape[1]
    sides = unpack(splits[some], taxa)
    sides ^= 2 * member_counts(splits[some])[:, None] > taxa
    tips = np.flatnonzero(sides.any(axis=0))
    own = _Sides(tips, frozen(sides[:, tips].T, np.int32), sides.sum(axis=1, dtype=np.int32))
    least = np.tile(own.sizes - 1, (len(weights[rows]), 1))  # What a pendant edge gives.
    offsets = frozen(trees.offsets[rows.start : rows.stop + 1])
    parents = Parents(frozen(parents.inner), frozen(parents.tips[rows]))
    common, is_open = np.empty((taxa, len(sides)), np.int32), np.empty(taxa, np.bool_)
    _transfer(own, offsets, frozen(trees.ids), frozen(sizes), parents, common, is_open, least)
    return np.asarray(np.einsum("i,ij", weights[rows], least))


@kernel
def _transfer(
    own: _Sides,
    offsets: Ints,
    ids: Ints,
    sizes: Ints,
    parents: Parents,
    common: Ints,
    is_open: Bools,
    least: Ints,
) -> None:
    """Lower `least[tree, b]` to min(h, n - h) over the tree's edges e, where h = |b XOR e|.

    `common[e, b]` gathers |b ∩ e| from the tips up. An edge with none of the taxa below it can
    beat a pendant edge only by its other side, if that has under 2 |b| taxa.
    """
    taxa, largest = len(common), 0
    for size in own.sizes:
        largest = max(largest, size)
    for tree in range(len(least)):
        start, best = offsets[tree], least[tree]
        is_open[:] = False
        for row, tip in enumerate(own.taxa):
            _add(own.members[row], common, is_open, parents.tips[tree, tip])
        for edge in range(start, offsets[tree + 1]):
            size = sizes[ids[edge]]
            if is_open[edge - start] or taxa - size < 2 * largest:
                _open(common, is_open, edge - start)
                here = common[edge - start]
                _add(here, common, is_open, parents.inner[edge])
                for b in range(len(best)):
                    h = np.int32(own.sizes[b] + size - 2 * here[b])
                    best[b] = min(best[b], h, np.int32(taxa - h))


@inline
def _open(common: Ints, is_open: Bools, node: int) -> None:
    """Zero a node's row on its first use."""
    if not is_open[node]:
        common[node][:], is_open[node] = 0, True


@inline
def _add(counts: Ints, common: Ints, is_open: Bools, node: int) -> None:
    _open(common, is_open, node)
    totals = common[node]
    for b in range(len(counts)):
        totals[b] += counts[b]
