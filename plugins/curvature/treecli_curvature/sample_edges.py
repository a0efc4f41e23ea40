"""Which of a sample's trees are one move apart, in time linear in their taxa.

A move leaves all but a small part of a tree as it was. So each tree gets a key for each such part
left out, and only trees that share a key can be adjacent.
"""

import numpy as np

from treecli.api import Ints, Words
from treecli_curvature.distances import distances
from treecli_curvature.moves import as_bytes
from treecli_curvature.regrafts import cuts_of, equal_pairs, regraft_edges
from treecli_curvature.spaces import Space


def one_move_apart(space: Space, trees: Ints) -> dict[tuple[int, int], int]:
    """The edges among distinct trees, with the taxa that move as a bitset: 0 if only times do."""
    if space.name == "rspr":
        return regraft_edges(trees, space.taxa, space.rooted)
    keys = (_without_two_ranks if space.timed else _without_a_clade)(space, trees)
    pairs = np.unique(equal_pairs(keys.ravel()).T // keys.shape[1], axis=0)
    if space.timed:
        pairs = pairs[distances(space, trees, trees, pairs) == 1]
    ends, shapes = np.unique(pairs), np.zeros(len(trees), np.int64)
    _, firsts, shapes[ends] = np.unique(
        as_bytes(trees[ends, : space.nodes]), return_index=True, return_inverse=True
    )
    moved = regraft_edges(trees[ends[firsts]], space.taxa, space.rooted)
    return {
        (a, b): 0 if s == t else moved[s, t]
        for (a, b), (s, t) in zip(pairs.tolist(), np.sort(shapes[pairs]).tolist(), strict=True)
        if s == t or (s, t) in moved
    }


def _without_a_clade(space: Space, trees: Ints) -> Words:
    """An NNI replaces one clade, and trees that differ in one clade are an NNI apart."""
    squares = cuts_of(trees, space.taxa, rooted=True).totals ** 2
    return squares.sum(axis=1, keepdims=True) - squares  # type: ignore[no-any-return]


def _without_two_ranks(space: Space, trees: Ints) -> Words:
    """A timed move changes the clades at two consecutive ranks at most, or one interval."""
    cuts, ranks = cuts_of(trees, space.taxa, rooted=True), space.intervals + 1
    own_ranks = np.take_along_axis(trees, space.nodes + cuts.nodes, axis=1)
    of_clades, of_intervals = np.random.default_rng(1).integers(
        1 << 64, size=(2, ranks), dtype=np.uint64
    )
    terms = np.zeros((len(trees), ranks), np.uint64)
    np.put_along_axis(terms, own_ranks, cuts.totals * of_clades[own_ranks], axis=1)
    if space.ultrametric:
        terms[:, 0] = 0  # All leaves.
    if space.longest > 1:
        terms += trees[:, 2 * space.nodes :].astype(np.uint64) * of_intervals
    return terms.sum(axis=1, keepdims=True) - terms[:, 1:] - terms[:, :-1]  # type: ignore[no-any-return]
