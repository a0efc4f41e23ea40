"""Which of some trees are one prune and regraft apart, without listing their neighbours.

Two trees are, exactly when each has a subtree whose removal leaves the same subtree and the same
rest. Both parts are recognised by polynomials that determine them, evaluated modulo 2**64 at random
values of the taxa: a rooted subtree by the sum of its clades' squared totals, and an unrooted rest
by the sum, over its splits, of the product of the two sides' totals.
"""

from typing import NamedTuple

import numpy as np

from treecli.api import Ints, Words, inline, kernel

# What is known of a subtree: its taxa, their total value, the sum of its clades' totals, and both
# polynomials.
_SIZE, _TOTAL, _CLADE_TOTALS, _ROOTED, _UNROOTED = range(5)


class Cuts(NamedTuple):
    """The cut above each node of each tree, from the root down by levels.

    Side 0 moves the node's clade, and side 1 all the rest.

    Attributes:
        nodes: (trees, nodes)
        totals: (trees, nodes) the total value of the clade, which identifies it.
        sizes: (trees, nodes, sides) the number of taxa that move.
        keys: (trees, nodes, sides) what identifies the part that moves and the part that stays.
    """

    nodes: Ints
    totals: Words
    sizes: Ints
    keys: Words


def cuts_of(trees: Ints, taxa: int, rooted: bool, seed: int = 0) -> Cuts:
    """Only if the trees are unrooted may the side with the root move."""
    shape, sides = (len(trees), 2 * taxa - 1), 1 if rooted else 2
    values = np.random.default_rng(seed).integers(1 << 64, size=taxa + 2, dtype=np.uint64)
    values, mixer = values[1:], values[0] | np.uint64(1)
    leaves = np.column_stack([np.ones_like(values), values, values, values**2, 0 * values])
    cuts = Cuts(
        np.empty(shape, np.int32),
        np.empty(shape, np.uint64),
        np.empty((*shape, sides), np.int32),
        np.empty((*shape, sides), np.uint64),
    )
    below, above = np.empty((2, shape[1], 5), np.uint64)
    below[:taxa], children = leaves[1:], np.empty((shape[1], 2), np.int32)
    _cut_all(np.ascontiguousarray(trees), leaves[0], mixer, children, below, above, cuts)
    return cuts


def regraft_edges(trees: Ints, taxa: int, rooted: bool) -> dict[tuple[int, int], int]:
    """For each two trees that are one regraft apart, the fewest taxa whose move joins them.

    Those are a bitset, in which bit 0 is the root or the taxon that the tree hangs from.
    """
    cuts, again = (cuts_of(trees, taxa, rooted, seed) for seed in (0, 1))
    earlier, later = equal_pairs(cuts.keys.ravel())
    is_sure = again.keys.ravel()[earlier] == again.keys.ravel()[later]
    a = np.unravel_index(earlier[is_sure], cuts.keys.shape)[0]
    b, place, side = np.unravel_index(later[is_sure], cuts.keys.shape)
    order = np.lexsort((side, place, cuts.sizes[b, place, side]))
    fewest = order[np.unique((a * len(trees) + b)[order], return_index=True)[1]]
    a, b, place, side = a[fewest], b[fewest], place[fewest], side[fewest]
    _, firsts, kinds = np.unique(cuts.totals[b, place], return_index=True, return_inverse=True)
    clades = [_clade(trees[b[at]], taxa, cuts.nodes[b[at], place[at]]) for at in firsts]
    everyone = (2 << taxa) - 1
    moved = (
        clades[kind] ^ everyone * rest for kind, rest in zip(kinds, side.tolist(), strict=True)
    )
    return dict(zip(zip(a.tolist(), b.tolist(), strict=True), moved, strict=True))


def equal_pairs(keys: Words) -> Ints:
    """(2, pairs) every i < j with equal keys."""
    order = np.argsort(keys, kind="stable")
    ranked, pairs = keys[order], [np.empty((2, 0), np.int64)]
    starts, gap = np.flatnonzero(ranked[:-1] == ranked[1:]), 1
    while len(starts):
        pairs.append(order[[starts, starts + gap]])
        gap += 1
        starts = starts[starts + gap < len(keys)]
        starts = starts[ranked[starts] == ranked[starts + gap]]
    return np.hstack(pairs)


def _clade(tree: Ints, taxa: int, node: int) -> int:
    """Every node climbs, in steps that double, until it reaches `node` or the root."""
    up = tree[: 2 * taxa - 1].astype(np.int64)
    root = up.argmin()
    up[node], up[root] = node, root
    for _ in range(taxa.bit_length()):
        up = up[up]
    return int.from_bytes(np.packbits(up[:taxa] == node, bitorder="little"), "little") << 1


@kernel
def _cut_all(
    trees: Ints, root: Words, mixer: int, children: Ints, below: Words, above: Words, out: Cuts
) -> None:
    """`below` arrives with the leaves. `above[node]` is the rest of the tree, seen from there."""
    taxa = (len(below) + 1) // 2
    for tree in range(len(trees)):
        downwards = out.nodes[tree]
        _list_by_levels(trees[tree], children, downwards)
        for node in downwards[::-1]:
            if node >= taxa:
                _join(below[children[node, 0]], below[children[node, 1]], below[node])
        for field in range(len(root)):
            above[downwards[0], field] = root[field]
        for place, node in enumerate(downwards):
            if node >= taxa:
                _join(above[node], below[children[node, 1]], above[children[node, 0]])
                _join(above[node], below[children[node, 0]], above[children[node, 1]])
            out.totals[tree, place] = below[node, _TOTAL]
            moves, stays = below[node], above[node]
            for side in range(out.keys.shape[2]):
                out.sizes[tree, place, side] = moves[_SIZE]
                out.keys[tree, place, side] = moves[_ROOTED] * mixer + stays[_UNROOTED]
                moves, stays = stays, moves


@inline
def _list_by_levels(parents: Ints, children: Ints, out: Ints) -> None:
    for node in range(len(out)):
        children[node, 1] = -1
    for node in range(len(out)):
        if parents[node] < 0:
            out[0] = node
        else:
            children[parents[node], 0] = children[parents[node], 1]
            children[parents[node], 1] = node
    count = 1
    for node in out:
        if children[node, 1] >= 0:
            out[count], out[count + 1] = children[node, 0], children[node, 1]
            count += 2


@inline
def _join(left: Words, right: Words, out: Words) -> None:
    out[_SIZE] = left[_SIZE] + right[_SIZE]
    out[_TOTAL] = total = left[_TOTAL] + right[_TOTAL]
    out[_CLADE_TOTALS] = left[_CLADE_TOTALS] + right[_CLADE_TOTALS] + total
    out[_ROOTED] = left[_ROOTED] + right[_ROOTED] + total * total
    # Without a root, the edges above the two children are one.
    out[_UNROOTED] = total * out[_CLADE_TOTALS] - out[_ROOTED] - left[_TOTAL] * right[_TOTAL]
