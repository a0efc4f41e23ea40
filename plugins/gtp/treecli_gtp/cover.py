"""Owen and Provan's extension problem: a minimum-weight vertex cover, found by maximum flow.

Each B vertex sends its weight along conflicts to A vertices, whose room is their weight scaled so
that the two totals agree. If all of it gets through, no cover weighs less than 1. Otherwise the
vertices reachable from the stuck flow are "blocked": the lightest cover is the blocked A vertices
and the B vertices not blocked.
"""

import numpy as np

from treecli.api import NO_BITS, Words, bit, inline, lowest_bit, popcount, without_lowest
from treecli_gtp.network import LargeNetwork, Network, augment, fill_neighbours, start_flow, word_of

# A little extra room, so that rounding alone never leaves flow stuck.
_SLACK = 1 + 2.0**-44


@inline
def find_blocked(
    net: Network, large: LargeNetwork | None, part: Words, ratio: float, height: int, words: int
) -> bool:
    """Whether the flow within `part`, a set of A then a set of B, gets stuck; see `net.blocked`.

    `ratio` is the part's B weight over its A weight, and `height` exceeds every B vertex.
    """
    if words == 1 and popcount(part[1]) == 2:
        return _block_one_of_two(net, part[0], part[1], ratio * _SLACK)
    start_flow(net, large, part, ratio * _SLACK, words)
    waiting = 0
    for word in range(words):
        rest = part[words + word]
        while rest != NO_BITS:
            waiting += fill_neighbours(net, large, 64 * word + lowest_bit(rest), height, words)
            rest = without_lowest(rest)
    return waiting > 0 and _send_the_rest(net, large, part, height, words)


@inline
def _block_one_of_two(net: Network, a: np.uint64, b: np.uint64, ratio: float) -> bool:
    """Two B vertices need no flow: it sticks only if one outweighs the room of its neighbours."""
    f, g = lowest_bit(b), lowest_bit(without_lowest(b))
    f_reach, g_reach, f_room, g_room = net.neighbours[f] & a, net.neighbours[g] & a, 0.0, 0.0
    while a != NO_BITS:
        e, a = np.uint64(lowest_bit(a)), without_lowest(a)
        f_room += net.a_weights[e] * np.int64(f_reach >> e & np.uint64(1))
        g_room += net.a_weights[e] * np.int64(g_reach >> e & np.uint64(1))
    f_sticks, g_sticks = net.b_weights[f] > f_room * ratio, net.b_weights[g] > g_room * ratio
    net.blocked[0], net.blocked[1] = f_reach if f_sticks else g_reach, bit(f if f_sticks else g)
    return bool(f_sticks | g_sticks)


@inline
def _send_the_rest(
    net: Network, large: LargeNetwork | None, part: Words, height: int, words: int
) -> bool:
    """Augment path by path, and return whether some supply is stuck."""
    if large is not None:
        return _send_in_phases(net, large, part, height, words)
    stuck = False
    for word in range(words):
        rest = part[words + word]
        while rest != NO_BITS:
            source = 64 * word + lowest_bit(rest)
            rest = without_lowest(rest)
            while net.supply[source] > 0 and net.blocked[words + word] & bit(source) == NO_BITS:
                last = _search(net, part, source, words)
                if last >= 0:
                    augment(net, large, source, last, height, words)
                else:
                    stuck = True
                    for each in range(2 * words):
                        net.blocked[each] = net.reached[each]
    return stuck


@inline
def _search(net: Network, part: Words, source: int, words: int) -> int:
    """Breadth first from `source`, forward along conflicts and back along flow.

    Returns an A vertex with room, or -1.
    """
    for word in range(2 * words):
        net.reached[word] = net.blocked[word]
    net.reached[words + word_of(source, words)] |= bit(source)
    net.queue[0], head, tail = source, 0, 1
    while head < tail:
        f = net.queue[head]
        head += 1
        for word in range(words):
            fresh = net.neighbours[f * words + word] & part[word] & ~net.reached[word]
            net.reached[word] |= fresh
            while fresh != NO_BITS:
                e = 64 * word + lowest_bit(fresh)
                fresh = without_lowest(fresh)
                net.a_parents[e] = f
                tail, last = _reach_senders(net, e, tail, words)
                if last >= 0:
                    return last
    return -1


@inline
def _reach_senders(net: Network, e: int, tail: int, words: int) -> tuple[int, int]:
    """Queue the new senders to `e`, stopping at one that has a neighbour with room."""
    for word in range(words):
        fresh = net.senders[e * words + word] & ~net.reached[words + word]
        net.reached[words + word] |= fresh
        while fresh != NO_BITS:
            f = 64 * word + lowest_bit(fresh)
            fresh = without_lowest(fresh)
            net.b_parents[f], net.queue[tail] = e, f
            tail += 1
            for each in range(words):
                with_room = net.neighbours[f * words + each] & net.unfilled[each]
                if with_room != NO_BITS:
                    last = 64 * each + lowest_bit(with_room)
                    net.a_parents[last] = f
                    return tail, last
    return tail, -1


@inline
def _send_in_phases(
    net: Network, large: LargeNetwork, part: Words, height: int, words: int
) -> bool:
    """Dinic's algorithm: one search lays out all shortest paths, which are then filled."""
    _list_used_words(net, large, part, words)
    while _lay_out(net, large, part, words):
        for word in range(words):
            while large.layers[word] != NO_BITS:
                source = 64 * word + lowest_bit(large.layers[word])
                last = _descend(net, large, source, words)
                if last >= 0:
                    augment(net, large, source, last, height, words)
                if net.supply[source] <= 0:
                    large.layers[word] &= ~bit(source)
    stuck = NO_BITS
    for word in range(2 * words):
        net.blocked[word] = net.reached[word]
        stuck |= net.reached[word]
    return bool(stuck != NO_BITS)


@inline
def _list_used_words(net: Network, large: LargeNetwork, part: Words, words: int) -> None:
    for word in range(words):
        rest = part[words + word]
        while rest != NO_BITS:
            f, rest, count = 64 * word + lowest_bit(rest), without_lowest(rest), NO_BITS
            arcs, used = net.neighbours[f * words :], large.used[0, f]
            for each in range(words):
                used[count] = each
                count += np.uint64(arcs[each] & part[each] != NO_BITS)
            large.counts[0, f] = count


@inline
def _lay_out(net: Network, large: LargeNetwork, part: Words, words: int) -> bool:
    """Fill in `layers` and `reached`, and return whether an A vertex with room was reached."""
    for word in range(words):
        sources, rest = NO_BITS, part[words + word]
        while rest != NO_BITS:
            sources |= bit(lowest_bit(rest)) * np.uint64(
                net.supply[64 * word + lowest_bit(rest)] > 0
            )
            rest = without_lowest(rest)
        large.layers[word], net.reached[word], net.reached[words + word] = sources, NO_BITS, sources
    level, any_new, with_room = 0, ~NO_BITS, NO_BITS
    while any_new != NO_BITS:
        side, following = level & 1, large.layers[(level + 1) * words : (level + 2) * words]
        following[:] = NO_BITS
        for word in range(words):
            rest = large.layers[level * words + word]
            while rest != NO_BITS:
                vertex, rest = 64 * word + lowest_bit(rest), without_lowest(rest)
                arcs = (net.senders if side else net.neighbours)[vertex * words :]
                large.cursors[side, vertex] = 0
                for each in large.used[side, vertex][: large.counts[side, vertex]]:
                    following[each] |= arcs[each]
        level, any_new = level + 1, NO_BITS
        for word in range(words):
            following[word] &= part[side * words + word] & ~net.reached[side * words + word]
            net.reached[side * words + word] |= following[word]
            any_new |= following[word]
            with_room |= net.reached[word] & net.unfilled[word]
    return bool(with_room != NO_BITS)


@inline
def _descend(net: Network, large: LargeNetwork, source: int, words: int) -> int:
    """Depth first through the layers to an A vertex with room, or -1. Dead ends are removed."""
    vertex, level = source, 0
    while level >= 0:
        side, following = level & 1, large.layers[(level + 1) * words :]
        if side and net.room[vertex] > 0:
            return vertex
        arcs = (net.senders if side else net.neighbours)[vertex * words :]
        used, cursor = large.used[side, vertex], np.uint64(large.cursors[side, vertex])
        count = large.counts[side, vertex]
        while cursor < count and arcs[used[cursor]] & following[used[cursor]] == NO_BITS:
            cursor += np.uint64(1)
        large.cursors[side, vertex] = cursor
        if cursor < count:
            word = used[cursor]
            child = 64 * word + lowest_bit(arcs[word] & following[word])
            (net.b_parents if side else net.a_parents)[child] = vertex
            vertex, level = child, level + 1
        else:
            large.layers[level * words + word_of(vertex, words)] &= ~bit(vertex)
            vertex = int(np.int64((net.a_parents if side else net.b_parents)[vertex]))
            level -= 1
    return -1
