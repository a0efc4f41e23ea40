"""The geodesic from the base tree to another: its support pairs and its length.

With A_i and B_i the support pairs, d² = Σ (x - y)² + Σ (‖A_i‖ + ‖B_i‖)², where the first sum is
over the splits that meet no conflict. For the second, each region of conflicts is divided by
minimum covers. The pass over the other tree's edges takes in the terms ‖B_i‖² as it goes.
"""

import math

import numpy as np

from treecli.api import (
    NO_BITS,
    Floats,
    Ints,
    Words,
    bit,
    inline,
    lowest_bit,
    popcount,
    without_lowest,
)
from treecli_gtp.conflicts import Base, first_common, root_slot
from treecli_gtp.cover import find_blocked
from treecli_gtp.network import Network
from treecli_gtp.regions import list_regions, stack_all_regions, stack_region
from treecli_gtp.scratch import Scratch, Support, Wide


@inline
def squared_length(
    work: Scratch, wide: Wide | None, ids: Ints, lengths: Floats, record: bool
) -> float:
    """d², over inner edges, from the base to the tree with these edges, already classified."""
    base, loose, uncrossed = work.base, work.loose, work.uncrossed
    words = 1 if wide is None else len(uncrossed)
    if record:
        _start_record(base, ids, work.support)
    if lengths.shape[1] == 1:  # The same call with a constant, for the compiler.
        total, matched, count = _compare_edges(base, ids, lengths, 1, loose)
    else:
        total, matched, count = _compare_edges(base, ids, lengths, lengths.shape[1], loose)
    count = _weigh_loose(base, ids, lengths, loose[:count], words, work.b_weights, uncrossed)
    total += _weigh_unmatched(base, ids, matched, uncrossed, words, work.parts)
    if wide is None:
        return total + _divide(work, stack_all_regions(work, ids, count), len(ids), record, 1)
    for region in wide.regions[: list_regions(work, wide, ids, count)]:
        height, words = stack_region(work, wide, ids, region)
        if words == 1 and work.large is None:
            total += _divide(work, 1, height, record, 1)
        else:
            total += _divide(work, 1, height, record, words)
    return total


@inline
def _compare_edges(
    base: Base, ids: Ints, lengths: Floats, dimension: int, loose: Ints
) -> tuple[float, int, int]:
    """Σ (x - y)² over the other tree's edges, how many are matched, and how many it lists."""
    root, epoch = np.uint64(root_slot(base)), base.epoch[0]
    total, matched, count = 0.0, NO_BITS, NO_BITS
    for edge in range(len(ids)):
        slot = np.uint64(base.matches[np.uint32(ids[edge])] - epoch)
        for component in range(dimension):
            total += (
                lengths[edge, component]
                - base.attributes[slot * np.uint64(dimension) + np.uint64(component)]
            ) ** 2
        loose[count] = edge
        count += np.uint64(slot > root)
        matched += np.uint64(slot < root)
    return total, int(np.int64(matched)), int(np.int64(count))


@inline
def _weigh_loose(
    base: Base, ids: Ints, lengths: Floats, loose: Ints, words: int, out: Floats, uncrossed: Words
) -> int:
    """Weigh the loose edges, keep and count those that are not zero, and fill in `uncrossed`."""
    kept = 0
    for word in range(words):
        uncrossed[word] = base.edges[word]
    for edge in loose:
        weight = lengths[edge, 0] ** 2
        for component in range(1, lengths.shape[1]):
            weight += lengths[edge, component] ** 2
        if weight > 0:
            out[edge], loose[np.uint32(kept)], kept = weight, edge, kept + 1
            for word in range(words):
                uncrossed[word] &= ~base.crossed[np.uint32(ids[edge]), word]
    return kept


@inline
def _weigh_unmatched(
    base: Base, ids: Ints, matched: int, uncrossed: Words, words: int, rest: Words
) -> float:
    """Σ x² over the uncrossed edges that the other tree lacks. Between binary trees none do."""
    lacking, total = -1 - matched, 0.0
    for word in range(words):
        rest[word] = uncrossed[word]
        lacking += popcount(uncrossed[word])
    if lacking > 0:
        for split in ids:
            slot = min(base.matches[np.uint32(split)] - base.epoch[0], root_slot(base))
            rest[slot >> 6] &= ~bit(slot)
        for word in range(words):
            total += _weigh(base.weights, 64 * word, rest[word])
    return total


@inline
def _weigh(weights: Floats, first: int, members: np.uint64) -> float:
    total = 0.0
    while members != NO_BITS:
        total += weights[first + lowest_bit(members)]
        members = without_lowest(members)
    return total


@inline
def _divide(work: Scratch, depth: int, height: int, record: bool, words: int) -> float:
    """Σ ‖A_i‖² + 2 ‖A_i‖ ‖B_i‖: split the stacked parts by minimum covers into support pairs."""
    net, size, total = work.network, 2 * words, 0.0
    while depth > 0:
        part = work.parts[np.uint32((depth - 1) * size) :]
        a_weight, b_weight, complete = _measure(net, part, words)
        stuck = not complete and find_blocked(
            net, work.large, part, b_weight / a_weight, height, words
        )
        if stuck and _split_off(part, net.blocked, words):
            depth += 1
            continue
        total += a_weight + 2 * math.sqrt(a_weight) * math.sqrt(b_weight)
        if record:
            ratio = math.sqrt(b_weight) / math.sqrt(a_weight)
            _record(part, words, work.wide, ratio, work.support)
        depth -= 1
    return total


@inline
def _measure(net: Network, part: Words, words: int) -> tuple[float, float, bool]:
    """‖A‖², ‖B‖², and whether every edge of A conflicts with every edge of B."""
    a_weight, b_weight, missing = 0.0, 0.0, NO_BITS
    for word in range(words):
        a_weight += _weigh(net.a_weights, 64 * word, part[word])
        rest = part[words + word]
        while rest != NO_BITS:
            f = 64 * word + lowest_bit(rest)
            rest = without_lowest(rest)
            b_weight += net.b_weights[f]
            for each in range(words):
                missing |= part[each] & ~net.neighbours[f * words + each]
    return a_weight, b_weight, bool(missing == NO_BITS)


@inline
def _split_off(part: Words, blocked: Words, words: int) -> bool:
    """Move the blocked vertices to the next part on the stack, unless a side would be empty."""
    a_moved = a_left = b_left = NO_BITS
    for word in range(words):
        a_moved |= blocked[word]
        a_left |= part[word] & ~blocked[word]
        b_left |= part[words + word] & ~blocked[words + word]
    if a_moved == NO_BITS or a_left == NO_BITS or b_left == NO_BITS:
        return False
    for word in range(2 * words):
        part[2 * words + word] = blocked[word]
        part[word] &= ~blocked[word]
    return True


@inline
def _start_record(base: Base, ids: Ints, out: Support) -> None:
    for slot in range(root_slot(base)):
        out.a_ratios[slot], out.a_groups[slot] = 0.0, -1
    for edge in range(len(ids)):
        out.b_matches[edge] = base.matches[np.uint32(ids[edge])] - base.epoch[0]
        out.b_ratios[edge] = 0.0


@inline
def _record(part: Words, words: int, wide: Wide | None, ratio: float, out: Support) -> None:
    first = first_common(part, part, words)
    group = first if wide is None else wide.a_edges[first]
    for word in range(words):
        rest = part[word]
        while rest != NO_BITS:
            e, rest = 64 * word + lowest_bit(rest), without_lowest(rest)
            slot = e if wide is None else wide.a_edges[e]
            out.a_ratios[slot], out.a_groups[slot] = ratio, group
        rest = part[words + word]
        while rest != NO_BITS:
            f, rest = 64 * word + lowest_bit(rest), without_lowest(rest)
            out.b_ratios[f if wide is None else wide.b_edges[f]] = ratio
