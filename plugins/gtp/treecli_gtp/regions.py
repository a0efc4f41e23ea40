"""Conflicts never reach past a base edge that has none, so those edges cut them into regions.

A region is known by the uncrossed edge above it. Its conflict graph becomes a part of the network.
"""

import numpy as np

from treecli.api import (
    ALL_BITS,
    NO_BITS,
    Ints,
    Words,
    bit,
    inline,
    lowest_bit,
    popcount,
    without_lowest,
)
from treecli_gtp.conflicts import first_common
from treecli_gtp.instructions import compress
from treecli_gtp.scratch import Scratch, Wide


@inline
def stack_all_regions(work: Scratch, ids: Ints, count: int) -> int:
    """For narrow trees, put each region of the `count` loose edges on the stack of parts."""
    base, uncrossed, used = work.base, work.uncrossed[0], NO_BITS
    for edge in work.loose[:count]:
        split = np.uint32(ids[edge])
        region = lowest_bit(base.holders[split, 0] & uncrossed)
        work.network.neighbours[edge] = crossed = base.crossed[split, 0]
        work.sides[2 * region] |= crossed
        work.sides[2 * region + 1] |= bit(edge)
        used |= bit(region)
    depth = 0
    while used != NO_BITS:
        region = lowest_bit(used)
        used = without_lowest(used)
        for side in range(2):
            work.parts[2 * depth + side] = work.sides[2 * region + side]
            work.sides[2 * region + side] = NO_BITS
        depth += 1
    return depth


@inline
def list_regions(work: Scratch, wide: Wide, ids: Ints, count: int) -> int:
    """File each of the `count` loose edges under its region, and return how many there are."""
    found, words = 0, len(work.uncrossed)
    for index in range(count):
        edge = work.loose[np.uint32(count - 1 - index)]
        region = first_common(work.base.holders[np.uint32(ids[edge])], work.uncrossed, words)
        wide.regions[np.uint32(found)] = region
        found += wide.firsts[region] == 0
        wide.nexts[edge], wide.firsts[region] = wide.firsts[region], edge + 1
    return found


@inline
def stack_region(work: Scratch, wide: Wide, ids: Ints, region: int) -> tuple[int, int]:
    """Number a listed region's edges from 0, as the only part. Returns its height and words."""
    base, net = work.base, work.network
    height, link = 0, wide.firsts[region]
    wide.firsts[region] = 0
    while link != 0:
        edge = np.uint32(link - 1)
        wide.b_edges[height], net.b_weights[height] = edge, work.b_weights[edge]
        height, link = height + 1, wide.nexts[edge]
    width = 0
    for word in range(len(work.uncrossed)):
        rest = NO_BITS
        for edge in wide.b_edges[:height]:
            rest |= base.crossed[np.uint32(ids[edge]), word]
        work.sides[word] = rest
        while rest != NO_BITS:
            slot = 64 * word + lowest_bit(rest)
            rest = without_lowest(rest)
            wide.a_edges[width], net.a_weights[width] = slot, base.weights[slot]
            width += 1
    words = (max(width, height) + 63) >> 6
    _renumber_conflicts(work, wide.b_edges, ids, height, words)
    for word in range(words):
        work.parts[word] = _lowest_bits(width - 64 * word)
        work.parts[words + word] = _lowest_bits(height - 64 * word)
    return height, words


@inline
def _renumber_conflicts(work: Scratch, b_edges: Ints, ids: Ints, height: int, words: int) -> None:
    """From sets of slots to sets of A vertices, which are the region's slots in order."""
    neighbours, first = work.network.neighbours, 0
    neighbours[: height * words] = NO_BITS
    for word in range(len(work.uncrossed)):
        slots = work.sides[word]
        if slots != NO_BITS:
            for f in range(height):
                crossed = work.base.crossed[np.uint32(ids[b_edges[f]]), word]
                _insert(neighbours, 64 * f * words + first, compress(crossed, slots))
            first += popcount(slots)


@inline
def _insert(sets: Words, position: int, bits: np.uint64) -> None:
    """Or in `bits` at a bit position; they may spill into the next word."""
    word, shift = np.uint64(position >> 6), np.uint64(position & 63)
    sets[word] |= bits << shift
    if bits >> np.uint64(1) >> (np.uint64(63) - shift) != NO_BITS:
        sets[word + np.uint64(1)] |= bits >> (np.uint64(64) - shift)


@inline
def _lowest_bits(count: int) -> np.uint64:
    return ALL_BITS if count >= 64 else bit(max(count, 0)) - np.uint64(1)
