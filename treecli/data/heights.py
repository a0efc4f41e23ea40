"""Heights of nodes, and whether they are ages."""

import numpy as np

from treecli.data.columns import Heights
from treecli.data.layout import parents
from treecli.data.store import TreeArrays, TreeStore, taken
from treecli.kernels.arrays import Bools, Ints
from treecli.kernels.jit import kernel

# Shares of the root's height. ms rounds lengths to three decimals, and RevBayes to six.
_ROUNDED_TIP, _ROUNDED_ANCESTOR = 5e-3, 1e-4
_TREES_TO_JUDGE = 200
_SHARE_THAT_MUST_AGREE = 0.98  # Rounding swamps the shortest trees of a file.


def heights(trees: TreeStore) -> Heights:
    """The longest path from the root to a tip, less each node's distance from the root."""
    found = Heights(np.empty(len(trees.ids)), np.empty(trees.present.shape), np.empty(len(trees)))
    _measure(trees.arrays, trees.present, *parents(trees), found)
    return found


def is_dated(trees: TreeStore) -> bool:
    """Whether a clock program wrote the trees, or their tips keep their heights from tree to tree.

    Copies of one tree prove nothing, so they count only if all their tips are level.
    """
    if not (len(trees) and trees.records["rooted"].all()) or trees.dimension > 1:
        return False
    if np.isnan(trees.lengths).any() or np.isnan(trees.pendant).any():
        return False
    if trees.records["clock"].all():
        return True
    rows = np.flatnonzero(trees.present.any(axis=1))
    some = taken(trees, rows[:: max(1, len(rows) // _TREES_TO_JUDGE)])
    _, tips, root = heights(some)
    # A fossil's age may be sampled too; it shows as one by being an ancestor somewhere.
    fixed = some.present.any(axis=0) & ~(some.present & (some.pendant[..., 0] == 0)).any(axis=0)
    judged = fixed if fixed.sum() > 3 else some.present.any(axis=0)
    tips, slack = tips[:, judged], _ROUNDED_TIP * root

    def stay_at(expected: np.ndarray | float) -> bool:
        agree = ~(abs(tips - expected) > slack[:, None]).any(axis=1) & (root > 0)
        return bool(len(agree) and agree.mean() >= _SHARE_THAT_MUST_AGREE)

    if stay_at(0.0):
        return True
    lengths_vary = len(some) > 1 and np.ptp(some.pendant, axis=0).max() > 4 * np.median(slack)
    return bool(lengths_vary) and stay_at(np.nanmedian(tips, axis=0))


def sampled_ancestors(trees: TreeStore) -> Bools:
    """In dated trees, the tips of length zero that are older than the youngest tip."""
    found: Bools = trees.present & (trees.pendant[..., 0] == 0)
    rows = np.flatnonzero(found.any(axis=1))
    _, tips, root = heights(taken(trees, rows))
    found[rows] &= tips > _ROUNDED_ANCESTOR * root[:, None]
    return found


@kernel
def _measure(trees: TreeArrays, present: Bools, inner: Ints, tips: Ints, out: Heights) -> None:
    """Depths from the root downwards, and then heights in their place."""
    for tree in range(len(tips)):
        start, stop, deepest = trees.offsets[tree], trees.offsets[tree + 1], -np.inf
        for edge in range(stop - 1, start - 1, -1):
            above = out.inner[inner[edge]] if inner[edge] >= 0 else 0.0
            out.inner[edge] = above + trees.lengths[edge, 0]
        for taxon in range(tips.shape[1]):
            above = out.inner[tips[tree, taxon]] if tips[tree, taxon] >= 0 else 0.0
            depth = above + trees.pendant[tree, taxon, 0] if present[tree, taxon] else np.nan
            out.tips[tree, taxon], deepest = depth, depth if depth > deepest else deepest
        out.root[tree] = deepest
        for edge in range(start, stop):
            out.inner[edge] = deepest - out.inner[edge]
        for taxon in range(tips.shape[1]):
            out.tips[tree, taxon] = deepest - out.tips[tree, taxon]
