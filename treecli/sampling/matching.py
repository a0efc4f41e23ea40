"""Two sets of trees that lack taxa, cut so that what is missing cannot tell them apart."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from treecli.data.treeset import TreeSet
from treecli.kernels.arrays import Bools, Ints
from treecli.wording import counted

if TYPE_CHECKING:
    from treecli.engine.context import Context

_FEWEST_TAXA = 4
_CELLS_AN_ASSIGNMENT = 1 << 20  # Solving one takes time cubic in its side.


def matched_pairs(
    context: Context, a: TreeSet, b: TreeSet, *, quiet: bool = False
) -> tuple[TreeSet, TreeSet]:
    """Trees of `a` and `b` in pairs, each cut to the taxa that its pair shares; in `a`'s order.

    Pairs maximise Σ (shared taxa)⁴, the number of quartets kept, looking at nothing but the taxon
    sets. If trees are independent, and what is missing does not depend on the tree, the two of a
    pair are then exchangeable: a test that swaps labels within pairs is exact. Spare trees, and
    pairs that share under four taxa, are left out, with a note unless `quiet`; so both sets may
    come back empty.
    """
    a, b = a.aligned(b)
    rng = context.rng("matching")
    # Large sets are dealt at random into parts, each of which still offers a wide choice.
    parts = min(len(a), len(b), math.ceil(math.sqrt(len(a) * len(b) / _CELLS_AN_ASSIGNMENT)))
    dealt = (np.array_split(rng.permutation(len(trees)), parts) for trees in (a, b))
    pairs = []
    for ours, theirs in zip(*dealt, strict=True):
        rows, columns = _assignment(a.present[ours], b.present[theirs])
        pairs.append([ours[rows], theirs[columns]])
    first, second = np.hstack(pairs)
    shared = a.present[first] & b.present[second]
    kept = np.flatnonzero(shared.sum(axis=1) >= _FEWEST_TAXA)
    kept = kept[np.argsort(first[kept])]
    spare = len(a) + len(b) - 2 * len(kept)
    if not quiet:
        context.note(
            f"the trees differ in their taxa, so {counted(len(kept), 'pair')} were matched by "
            "their taxa alone and cut to the taxa that they share"
            + (f"; {counted(spare, 'tree')} left without a partner" if spare else "")
        )
    return a[first[kept]].masked(shared[kept]), b[second[kept]].masked(shared[kept])


def _assignment(a: Bools, b: Bools) -> tuple[Ints, Ints]:
    from scipy.optimize import linear_sum_assignment  # Slow to import.

    shared = a.astype(np.float64) @ b.T.astype(np.float64)
    rows, columns = linear_sum_assignment(shared**4, maximize=True)
    return rows, columns
