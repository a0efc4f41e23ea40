"""Quartets and triplets, counted at pairs of nodes.

A tree resolves ab|cd at two nodes: where a and b part, and where c and d do. It resolves ab|c at
one. So S, the number that two trees resolve alike, is a sum over pairs of nodes, and so is U, the
number that neither resolves. A node that both trees have counts only with itself.
"""

from typing import NamedTuple

import numpy as np

from treecli.api import Cut, Floats, Ints, TreeSet, inline, kernel, outline
from treecli_topology.lanes import LANES, Lanes, below, load, padded, signed, spread, store, total
from treecli_topology.nodes import Forks, degree_of, forks_of
from treecli_topology.pairing import (
    Marks,
    Pairing,
    all_pairs,
    cut_pairs,
    mark_first,
    mark_second,
    new_marks,
    new_results,
    overlaps,
)
from treecli_topology.polytomies import Overlaps, count_at, new_overlaps, set_first_node

# Up to this many leaves 4 C(n, 4), or 2 C(n, 3), fits in 32 bits.
_MOST_FOR_SHORT_LANES = {False: 400, True: 2300}


class _Scratch(NamedTuple):
    """For one pair of trees.

    Attributes:
        marks: See `Marks`.
        nodes: (2, taxa) each tree's binary nodes that the other lacks, and then its polytomies.
        listed: (2, 2) where those two lists end.
        cuts: (2, 3, taxa) the cuts of those binary nodes, followed by zeros.
        counts: As `count_within` gives them: one for first subtrees, and one for second.
        positions: `marks.positions` the other way round.
        overlaps: See `Overlaps`.
    """

    marks: Marks
    nodes: Ints
    listed: Ints
    cuts: Ints
    counts: Ints
    positions: Ints
    overlaps: Overlaps


def block_counts(a: TreeSet, b: TreeSet, widths: Ints | None, triplets: bool) -> Floats:
    """(rows, columns, 5) `_counts` for complete trees."""
    return _counts(all_pairs(a, b, widths), (a.derived(_forks), b.derived(_forks)), triplets)


def cut_counts(cut: Cut, triplets: bool) -> Floats:
    """(pairs, 5) `_counts` on shared taxa."""
    pairs = cut_pairs(cut)
    forks = forks_of(pairs.a, pairs.rooted), forks_of(pairs.b, pairs.rooted)
    return _counts(pairs, forks, triplets)[:, 0]


def _forks(trees: TreeSet) -> Forks:
    return forks_of(outline(trees), trees.rooted)


def _counts(pairs: Pairing, forks: tuple[Forks, Forks], triplets: bool) -> Floats:
    """For each pair: resolved alike, differently, in the first only, the second only, neither."""
    taxa = pairs.a.tips.shape[1]
    dtype = np.uint32 if taxa + pairs.rooted <= _MOST_FOR_SHORT_LANES[triplets] else np.uint64
    work = _Scratch(
        marks=new_marks(pairs),
        nodes=np.zeros((2, taxa + 1), np.uint32),
        listed=np.zeros((2, 2), np.int64),
        cuts=np.zeros((2, 3, padded(taxa + 1) + LANES), dtype),
        counts=np.zeros((2, (taxa + 1) * LANES), dtype),
        positions=np.zeros(taxa, np.uint32),
        overlaps=new_overlaps(taxa),
    )
    out = new_results(pairs, 5)
    _fill(pairs, forks, triplets, work, out)
    return out


@kernel
def _fill(
    pairs: Pairing, forks: tuple[Forks, Forks], triplets: bool, work: _Scratch, out: Floats
) -> None:
    for row in range(len(out)):
        mark_first(pairs.a, row, work.marks)
        tips = pairs.a.sizes[row]
        n = tips + (pairs.rooted and not triplets)
        every = n * (n - 1) * (n - 2) // 6 if triplets else n * (n - 1) * (n - 2) * (n - 3) // 24
        for index in range(pairs.widths[row]):
            trees, found = (row, pairs.firsts[row] + index), out[row, index]
            mark_second(pairs.b, trees[1], work.marks)
            same = 0
            for side in range(2):  # Either tree gives the same count at the shared nodes.
                same = _list_nodes(forks[side], trees[side], side, n, triplets, work)
                found[3 - side] = _unresolved_in(forks[side], side, n, triplets, work)
            for side in range(2):
                same += _at_binary_nodes(forks[1 - side], side, work, tips, n, triplets)
            more, neither = _at_polytomies(forks, work, tips, n, triplets)
            found[0], found[4] = (same + more) // (1 if triplets else 2), neither
            found[1] = every - found[0] - found[2] - found[3] + neither
            found[2] -= neither
            found[3] -= neither


@inline
def _list_nodes(forks: Forks, tree: int, side: int, n: int, triplets: bool, work: _Scratch) -> int:
    """List the nodes to compare, and return 2 S (for triplets, S) at the shared ones."""
    shared, nodes, cuts = work.marks.shared[side], work.nodes[side], work.cuts[side]
    own, count, same = range(forks.firsts[tree], forks.firsts[tree + 1]), np.uint64(0), 0
    for node in own:
        at = np.uint64(forks.offsets[np.uint64(node)])
        if degree_of(forks, node) == 3:
            is_shared, nodes[count] = True, node
            for k in range(np.uint64(3)):
                cuts[k, count] = forks.cuts[at + k]
                is_shared &= shared[forks.edges[at + k]]
            p = signed(cuts[1, count] - cuts[0, count])
            q = signed(cuts[2, count] - cuts[1, count])
            same += is_shared * p * q * (p + q - 2 if triplets else (n - p - q) * (n - 3))
            count += np.uint64(not is_shared)
    work.listed[side, 0] = count
    for k in range(3):
        store(cuts[k], signed(count), spread(cuts, 0))
    for node in own if len(own) < n - 2 + triplets else range(0):
        nodes[count] = node
        count += np.uint64(degree_of(forks, node) > 3)
    work.listed[side, 1] = count
    return same // 2


@inline
def _unresolved_in(forks: Forks, side: int, n: int, triplets: bool, work: _Scratch) -> int:
    """How many one tree leaves unresolved: e_k counts ways to take taxa from k subtrees."""
    found = 0
    for node in work.nodes[side][work.listed[side, 0] : work.listed[side, 1]]:
        e1 = e2 = e3 = e4 = 0
        for cut in range(forks.offsets[node], forks.offsets[node + 1] - 1):
            size = signed(forks.cuts[cut + 1] - forks.cuts[cut])
            e1, e2, e3, e4 = e1 + size, e2 + e1 * size, e3 + e2 * size, e4 + e3 * size
        found += e3 if triplets else e4 + e3 * (n - e1)
    return found


@inline
def _at_binary_nodes(
    others: Forks, side: int, work: _Scratch, tips: int, n: int, triplets: bool
) -> int:
    """2 S (for triplets, S) at one tree's binary nodes, eight at a time.

    They meet the other tree's polytomies; those of the first tree meet its binary nodes too.
    """
    polytomies = work.nodes[1 - side][work.listed[1 - side, 0] : work.listed[1 - side, 1]]
    if side and not len(polytomies):
        return 0
    positions = (work.positions if side else work.marks.positions)[:tips]
    for position in range(tips * side):
        positions[work.marks.positions[position]] = position
    own, left, right = work.cuts[side], work.counts[0], work.counts[1]
    found = spread(left, 0)
    for lane in range(0, work.listed[side, 0], LANES):
        starts, middles, stops = load(own[0], lane), load(own[1], lane), load(own[2], lane)
        _count_children(positions, starts, middles, stops, left, right)
        r0, r1 = middles - starts, stops - middles
        found += _with_binary(work, 0 if side else work.listed[1, 0], r0, r1, n, triplets)
        for node in polytomies:
            cuts = others.cuts[others.offsets[node] : others.offsets[node + 1]]
            if triplets:
                found += _triplets_with_polytomy(left, right, cuts)
            else:
                found += _quartets_with_polytomy(left, right, cuts, r0, r1, n)
    return int(total(found) // 2)


@inline
def _with_binary(work: _Scratch, count: int, r0: Lanes, r1: Lanes, n: int, triplets: bool) -> Lanes:
    """4 S (for triplets, 2 S) with the second tree's binary nodes; M is as in `polytomies`."""
    second, left, right = work.cuts[1], work.counts[0], work.counts[1]
    found, two, three = spread(left, 0), spread(left, 2), spread(left, 3)
    for node in range(count):
        start, middle, stop = second[0, node], second[1, node], second[2, node]
        m00, m01 = overlaps(left, start, middle), overlaps(left, middle, stop)
        m10, m11 = overlaps(right, start, middle), overlaps(right, middle, stop)
        # Clades that are apart add nothing. Only long lanes multiply slower than that is tested.
        if left.itemsize == 8 and total(m00 + m01 + m10 + m11) == 0:
            continue
        if triplets:
            found += m00 * m11 * (m00 + m11 - two) + m01 * m10 * (m01 + m10 - two)
            continue
        m02, m12 = r0 - m00 - m01, r1 - m10 - m11
        m20 = spread(left, middle - start) - m00 - m10
        m21 = spread(left, stop - middle) - m01 - m11
        m22 = spread(left, n - signed(stop - start)) - m02 - m12
        found += _within(m00, m11, m22, three) + _within(m00, m12, m21, three)
        found += _within(m01, m10, m22, three) + _within(m01, m12, m20, three)
        found += _within(m02, m10, m21, three) + _within(m02, m11, m20, three)
    return found


@inline
def _triplets_with_polytomy(left: Ints, right: Ints, cuts: Ints) -> Lanes:
    """2 S: two taxa in one cell of M, and one in the other row and another column."""
    r0, r1 = overlaps(left, cuts[0], cuts[-1]), overlaps(right, cuts[0], cuts[-1])
    found, one = spread(left, 0), spread(left, 1)
    for j in range(len(cuts) - 1):
        m0, m1 = overlaps(left, cuts[j], cuts[j + 1]), overlaps(right, cuts[j], cuts[j + 1])
        found += m0 * (m0 - one) * (r1 - m1) + m1 * (m1 - one) * (r0 - m0)
    return found


@inline
def _quartets_with_polytomy(
    left: Ints, right: Ints, cuts: Ints, r0: Lanes, r1: Lanes, n: int
) -> Lanes:
    """4 S = Σ T_ij P_ij, where T = M (M - 1).

    With k and l the other two rows, P_ij = (r_k - M_kj) (r_l - M_lj) + M_kj M_lj - G_i, and G_i is
    the sum of M_kj M_lj over j.
    """
    r2, one = spread(left, n) - r0 - r1, spread(left, 1)
    found = t0 = t1 = t2 = g0 = g1 = g2 = spread(left, 0)
    for j in range(len(cuts)):
        is_outside = j == len(cuts) - 1
        start, stop = (cuts[0], cuts[j]) if is_outside else (cuts[j], cuts[j + 1])
        m0, m1 = overlaps(left, start, stop), overlaps(right, start, stop)
        m2 = spread(left, stop - start) - m0 - m1
        if is_outside:
            m0, m1, m2 = r0 - m0, r1 - m1, r2 - m2
        s0, s1, s2 = m0 * (m0 - one), m1 * (m1 - one), m2 * (m2 - one)
        found += s0 * ((r1 - m1) * (r2 - m2) + m1 * m2) + s1 * ((r0 - m0) * (r2 - m2) + m0 * m2)
        found += s2 * ((r0 - m0) * (r1 - m1) + m0 * m1)
        t0, t1, t2, g0, g1, g2 = t0 + s0, t1 + s1, t2 + s2, g0 + m1 * m2, g1 + m0 * m2, g2 + m0 * m1
    return found - t0 * g0 - t1 * g1 - t2 * g2


@inline
def _count_children(
    positions: Ints, starts: Lanes, middles: Lanes, stops: Lanes, left: Ints, right: Ints
) -> None:
    """`count_within` for the first subtrees and for the second, in one pass."""
    in_left = in_right = spread(left, 0)
    for index in range(len(positions)):
        position = spread(left, positions[index])
        before = below(position, middles)
        in_left += below(position, starts) - before
        in_right += before - below(position, stops)
        store(left, (index + 1) * LANES, in_left)
        store(right, (index + 1) * LANES, in_right)


@inline
def _within(p: Lanes, q: Lanes, r: Lanes, three: Lanes) -> Lanes:
    """Twice the ways to take two taxa from one of three sets, and one from each of the others."""
    return p * q * r * (p + q + r - three)


@inline
def _at_polytomies(
    forks: tuple[Forks, Forks], work: _Scratch, tips: int, n: int, triplets: bool
) -> tuple[int, int]:
    """As `count_at`, over the pairs of polytomies."""
    (first, second), same, neither = forks, 0, 0
    others = work.nodes[1][work.listed[1, 0] : work.listed[1, 1]]
    for node in work.nodes[0][work.listed[0, 0] : work.listed[0, 1] * (len(others) > 0)]:
        cuts = first.cuts[first.offsets[node] : first.offsets[node + 1]]
        set_first_node(work.overlaps, cuts, work.marks.positions[:tips])
        for other in others:
            other_cuts = second.cuts[second.offsets[other] : second.offsets[other + 1]]
            found = count_at(work.overlaps, len(cuts), other_cuts, tips, n, triplets)
            same, neither = same + found[0], neither + found[1]
    return same, neither
