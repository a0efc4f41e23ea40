"""All the memory that one geodesic needs, made once and handed to the kernels."""

from typing import NamedTuple

import numpy as np

from treecli.api import Floats, Ints, TreeArrays, TreeSet, Words, require_memory
from treecli_gtp.clades import Clades, new_clades
from treecli_gtp.conflicts import Base, new_base
from treecli_gtp.network import LargeNetwork, Network, new_large_network, new_network

_NARROW, _MOST_EDGES_WHEN_SMALL = 64, 1000


class Support(NamedTuple):
    """The support pairs of the last geodesic, if it was asked to record them.

    Attributes:
        a_ratios: For each base edge, ‖B‖/‖A‖ of its pair; 0 if it has no conflict.
        a_groups: For each base edge, one slot of its pair; -1 if it has no conflict.
        b_ratios: For each edge of the other tree, ‖B‖/‖A‖ of its pair; 0 if it has no conflict.
        b_matches: For each edge of the other tree, its `match`.
    """

    a_ratios: Floats
    a_groups: Ints
    b_ratios: Floats
    b_matches: Ints


class Wide(NamedTuple):
    """What it takes to hand the network one region at a time, with its edges numbered from 0.

    Attributes:
        regions: The uncrossed edges that have conflicts directly below them.
        firsts: For each of those, its first loose edge, plus 1.
        nexts: For each loose edge, the next in its region, plus 1; 0 at the end.
        a_edges: The slot of each A vertex of the network.
        b_edges: The edge of each B vertex.
    """

    regions: Ints
    firsts: Ints
    nexts: Ints
    a_edges: Ints
    b_edges: Ints


class Scratch(NamedTuple):
    """The base tree, the network of one geodesic, and what links the two.

    Attributes:
        large: None unless the trees are large; numba then leaves out the code that needs it.
        wide: Likewise None if they are narrow: each one's edges fit in one word, and so can be the
            network's vertices.
        loose: The edges of the other tree that conflict with the base.
        b_weights: The squared norm of each of those, by edge.
        uncrossed: The set of base edges that none of them conflicts with, and the root.
        sides: Sets of edges in a region, while they are being gathered.
        parts: A stack of parts of the network, each a set of A then a set of B.
    """

    base: Base
    clades: Clades
    network: Network
    large: LargeNetwork | None
    support: Support
    wide: Wide | None
    loose: Ints
    b_weights: Floats
    uncrossed: Words
    sides: Words
    parts: Words


def most_edges(trees: TreeSet | TreeArrays) -> int:
    """The largest number of inner edges in one tree."""
    return int(np.diff(trees.offsets).max(initial=0))


def new_scratch(slots: int, others: TreeArrays, other_edges: int) -> Scratch:
    """Room to compare a base of up to `slots` edges with trees of up to `other_edges`."""
    size, words = max(slots, other_edges) + 1, slots // 64 + 1
    is_large = size > _MOST_EDGES_WHEN_SMALL
    if is_large:
        needed = 16 * len(others.splits) * words + size**2 / 3
        advice = "use --metric kf, which is within a factor of √2, or fewer taxa (--keep-taxa)"
        require_memory(needed, f"a geodesic between trees of {size:,} edges", advice)
    is_narrow = size <= _NARROW and not is_large
    room = size if is_large else _NARROW if is_narrow else _MOST_EDGES_WHEN_SMALL
    base, network = new_base(slots, others), new_network(room, is_large)
    return Scratch(
        base=base._replace(weights=network.a_weights[: slots + 1]) if is_narrow else base,
        clades=new_clades(slots, others.pendant.shape[1], others.splits.shape[1]),
        network=network,
        large=new_large_network(size) if is_large else None,
        support=Support(
            np.empty(size), np.empty(size, np.int32), np.empty(size), np.empty(size, np.int32)
        ),
        wide=None if is_narrow else Wide(*np.zeros((5, size), np.uint32)),
        loose=np.empty(size, np.uint32),
        b_weights=network.b_weights if is_narrow else np.empty(size),
        uncrossed=np.empty(words, np.uint64),
        sides=np.zeros(max(128, words), np.uint64),
        parts=np.empty(2 * (size + 1) * (size // 64 + 1), np.uint64),
    )
