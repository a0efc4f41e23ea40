"""Counting each gene's quartets around each branch, without listing them.

A quartet takes one taxon from each of the branch's subtrees. Let a, b, c, d count those taxa in one
direction from a node of the gene. Sayyari and Mirarab's sum over nodes regroups into

    quartets AB|CD = Σ_edges (ab + a'b')(cd + c'd') - Σ_nodes (Σ_directions ab)(Σ_directions cd),

with ' marking the far side of an edge. Tips add nothing, and polytomies need no special case.
"""

from typing import NamedTuple

import numpy as np

from treecli.api import Bytes, Context, Floats, frozen, inline, kernel, require_memory
from treecli_genes.layout import Forest, Topologies

_LANES = 32  # Branches that go through a gene together, in SIMD lanes.


class Quartets(NamedTuple):
    """Whole numbers, held exactly as floats.

    Attributes:
        resolved: (genes, branches, 3) how many a gene resolves as AB|CD, AC|BD and AD|BC.
        possible: (genes, branches) how many it has the taxa for. It is decisive if any.
    """

    resolved: Floats
    possible: Floats

    def shares(self) -> Floats:
        """`resolved` over `possible`; 0 where the gene is not decisive."""
        return self.resolved / np.maximum(self.possible, 1)[..., None]

    def splits(self) -> np.ndarray:
        """Whether the gene has each topology as a split, which is when all its quartets do."""
        return self.resolved == np.maximum(self.possible, 1)[..., None]  # type: ignore[no-any-return]


def count_quartets(context: Context, genes: Topologies, subtrees: Bytes) -> Quartets:
    """The quartets of each distinct topology, for branches given by their `subtrees`."""
    size = len(genes.trees), len(subtrees)
    require_memory(100 * size[0] * size[1], "counting quartets", "use fewer genes, with --thin")
    padded = np.pad(subtrees, [(0, -len(subtrees) % _LANES), (0, 0)])
    tiles = frozen(padded.reshape(-1, _LANES, subtrees.shape[1]).transpose(0, 2, 1))
    found = Quartets(np.empty((*size, 3)), np.empty(size))
    answers = context.map(_count_block, tiles, genes.forests, "quartets")
    for block, counts in zip(genes.blocks, answers, strict=True):
        found.resolved[block] = counts[:, : size[1], :3]
        found.possible[block] = counts[:, : size[1], 3]
    return found


def _count_block(tiles: Bytes, forest: Forest) -> Floats:
    counts = np.empty((len(forest.offsets) - 1, len(tiles) * _LANES, 4))
    before = np.zeros((tiles.shape[1] + 1, 4 * _LANES))
    below = np.zeros((forest.levels.max() + 2, 9 * _LANES))
    _count(forest, frozen(tiles), before, below, counts)
    return counts


@kernel
def _count(forest: Forest, tiles: Bytes, before: Floats, below: Floats, counts: Floats) -> None:
    """`before[i]` holds a, b, c, d among a gene's first i tips. `below[level + 1]` belongs to the
    open node of that level: three pairs of sums over its children, and its subtree's quartets."""
    for gene in range(len(forest.offsets) - 1):
        start, stop = forest.offsets[gene], forest.offsets[gene + 1]
        for tile in range(len(tiles)):
            tips = 0
            for node in range(start, stop):
                if forest.codes[node] >= 0:
                    _add_tip(tiles[tile, forest.codes[node]], before[tips], before[tips + 1])
                    tips += 1
            whole, seen = before[tips], 0
            for node in range(start, stop):
                if forest.codes[node] >= 0:
                    seen += 1
                else:
                    level, first = forest.levels[node], before[forest.firsts[node]]
                    _add_node(first, before[seen], whole, below[level + 1], below[level])
            _finish(whole, below[0], counts[gene, tile * _LANES :])


@inline
def _add_tip(subtrees: Bytes, before: Floats, after: Floats) -> None:
    for lane in range(_LANES):
        for subtree in range(4):
            cell = subtree * _LANES + lane
            after[cell] = before[cell] + (subtrees[lane] == subtree)


@kernel  # Not inline: LLVM vectorises this loop only in a function of its own.
def _add_node(first: Floats, last: Floats, whole: Floats, own: Floats, parent: Floats) -> None:
    """Add the terms of a node and of the edge above it, and hand its sums up."""
    for lane in range(_LANES):
        a, far_a = _sides(first, last, whole, lane)
        b, far_b = _sides(first, last, whole, lane + _LANES)
        c, far_c = _sides(first, last, whole, lane + 2 * _LANES)
        d, far_d = _sides(first, last, whole, lane + 3 * _LANES)
        _add_terms(a * b, c * d, far_a * far_b, far_c * far_d, own, parent, lane)
        _add_terms(a * c, b * d, far_a * far_c, far_b * far_d, own, parent, lane + 3 * _LANES)
        _add_terms(a * d, b * c, far_a * far_d, far_b * far_c, own, parent, lane + 6 * _LANES)


@inline
def _sides(first: Floats, last: Floats, whole: Floats, cell: int) -> tuple[float, float]:
    near = last[cell] - first[cell]
    return near, whole[cell] - near


@inline
def _add_terms(
    ab: float, cd: float, far_ab: float, far_cd: float, own: Floats, parent: Floats, cell: int
) -> None:
    edge = (ab + far_ab) * (cd + far_cd)
    node = (own[cell] + far_ab) * (own[cell + _LANES] + far_cd)
    parent[cell] += ab
    parent[cell + _LANES] += cd
    parent[cell + 2 * _LANES] += own[cell + 2 * _LANES] + edge - node
    own[cell] = own[cell + _LANES] = own[cell + 2 * _LANES] = 0.0


@inline
def _finish(whole: Floats, top: Floats, counts: Floats) -> None:
    """The root has no edge above it, so take back the abcd that `_add_node` gave it."""
    for lane in range(_LANES):
        possible = 1.0
        for subtree in range(4):
            possible *= whole[subtree * _LANES + lane]
        for topology in range(3):
            counts[lane, topology] = top[(3 * topology + 2) * _LANES + lane] - possible
        counts[lane, 3] = possible
    for cell in range(9 * _LANES):
        top[cell] = 0.0
