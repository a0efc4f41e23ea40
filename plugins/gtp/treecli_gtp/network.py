"""A bipartite conflict graph, and the ways in which a flow on it changes.

A set of vertices is `words` consecutive words. Callers pass the constant 1 where they can, and the
loops over words then compile away.
"""

import functools
from typing import Any, NamedTuple, cast

import numpy as np

from treecli.api import NO_BITS, Floats, Ints, Words, bit, inline, lowest_bit, without_lowest

# Flow takes about two arcs an A vertex; a large network has room for this many words of arcs.
_CHUNKS_A_VERTEX = 16


class LargeNetwork(NamedTuple):
    """What a network needs if it is too large for a cell an arc, and for a search a path.

    Attributes:
        chunks: Where in `flow` each word of `senders` has its 64 cells, or 0. The last entry is
            where the latest chunk is.
        layers: Sets of vertices by their distance from the B vertices with supply.
        used: For B and for A, which words of each vertex's `neighbours` or `senders` matter.
        counts: How many of them there are.
        cursors: How many of them are known to lead nowhere.
    """

    chunks: Ints
    layers: Words
    used: Ints
    counts: Ints
    cursors: Ints


class Network(NamedTuple):
    """A bipartite conflict graph, and a flow on it.

    Attributes:
        a_weights: The squared norm of each A vertex.
        b_weights: Likewise for B.
        neighbours: For each B vertex, the set of A vertices that it conflicts with.
        room: What each A vertex can still take.
        supply: What each B vertex has still to send.
        flow: From f to e at `_cell`; meaningful only where `senders` says so.
        senders: For each A vertex, the set of B vertices that send to it.
        unfilled: The set of A vertices with room.
        blocked: The set of blocked A vertices, then that of B.
        reached: Likewise, for the vertices that a search has reached.
        queue: B vertices to search from.
        a_parents: The B vertex from which the search reached each A vertex.
        b_parents: The A vertex from which it reached each B vertex.
    """

    a_weights: Floats
    b_weights: Floats
    neighbours: Words
    room: Floats
    supply: Floats
    flow: Floats
    senders: Words
    unfilled: Words
    blocked: Words
    reached: Words
    queue: Ints
    a_parents: Ints
    b_parents: Ints


def new_network(size: int, is_large: bool) -> Network:
    """Room for up to `size` vertices a side. Only the pages that are used take memory.

    Unless it is large, it is one record with the same fields. Kernels then reach them all from one
    address, at fixed offsets, and have registers to spare; but they are compiled for each `size`.
    """
    if is_large:
        fields = _fields(size, 64 * _CHUNKS_A_VERTEX)
        return Network(**{name: np.empty(count, kind) for name, kind, count in fields})
    return cast(Network, np.empty(1, _record(size))[0])


@functools.cache
def _record(size: int) -> np.dtype[Any]:
    return np.dtype((np.record, _fields(size, size)), align=True)


def _fields(size: int, cells_a_vertex: int) -> list[tuple[str, type, int]]:
    words = size // 64 + 1
    return [
        *((name, np.float64, size) for name in ("a_weights", "b_weights", "room", "supply")),
        *((name, np.uint64, size * words) for name in ("neighbours", "senders")),
        *((name, np.uint64, 2 * words) for name in ("unfilled", "blocked", "reached")),
        *((name, np.uint32, size + 2) for name in ("queue", "a_parents", "b_parents")),
        ("flow", np.float64, size * cells_a_vertex),
    ]


def new_large_network(size: int) -> LargeNetwork:
    """Room for up to `size` vertices a side."""
    words = size // 64 + 1
    layers = np.empty((2 * size + 2) * words, np.uint64)
    chunks, used = np.empty(size * words + 1, np.uint32), np.empty((2, size, words), np.uint16)
    return LargeNetwork(chunks, layers, used, *np.empty((2, 2, size), np.uint32))


@inline
def start_flow(
    net: Network, large: LargeNetwork | None, part: Words, ratio: float, words: int
) -> None:
    """No flow yet within `part`, whose A vertices have `ratio` times their weight as room."""
    if large is not None:
        large.chunks[-1] = 0
    for word in range(words):
        net.unfilled[word] = rest = part[word]
        net.blocked[word] = net.blocked[words + word] = NO_BITS
        while rest != NO_BITS:
            e = 64 * word + lowest_bit(rest)
            rest = without_lowest(rest)
            net.room[e] = net.a_weights[e] * ratio
            for each in range(words):
                net.senders[e * words + each] = NO_BITS
            if large is not None:
                large.chunks[e * words : (e + 1) * words], large.counts[1, e] = 0, 0


@inline
def _cell(
    net: Network, large: LargeNetwork | None, e: int, f: int, height: int, words: int
) -> np.uint64:
    """Where the flow from f to e is held."""
    if large is None:
        return np.uint64(e * height + f)
    chunks, word = large.chunks, np.uint64(e * words + word_of(f, words))
    if chunks[word] == 0:
        chunks[word] = chunks[-1] = chunks[-1] + 64
        large.used[1, e, large.counts[1, e]] = word_of(f, words)
        large.counts[1, e] += 1
        if chunks[-1] >= len(net.flow):
            raise MemoryError("the conflicts between two trees are too tangled")
    return np.uint64(chunks[word] + (f & 63))


@inline
def fill_neighbours(
    net: Network, large: LargeNetwork | None, f: int, height: int, words: int
) -> bool:
    """Send greedily, smallest clades first, and return whether any is left."""
    supply = net.b_weights[f]
    for word in range(words):
        rest = net.neighbours[f * words + word] & net.unfilled[word]
        while rest != NO_BITS and supply > 0:
            e = 64 * word + lowest_bit(rest)
            rest = without_lowest(rest)
            cell, room = _cell(net, large, e, f, height, words), net.room[e]
            net.senders[e * words + word_of(f, words)] |= bit(f)
            if room > supply:  # A branch, so that the next vertex need not wait for the sums.
                net.flow[cell], net.room[e], net.supply[f] = supply, room - supply, 0.0
                return False
            net.flow[cell], net.room[e], supply = room, 0.0, supply - room
            net.unfilled[word] ^= bit(e)
    net.supply[f] = supply
    return bool(supply > 0)


@inline
def augment(
    net: Network, large: LargeNetwork | None, source: int, last: int, height: int, words: int
) -> None:
    """Move as much as the path in the parents can carry."""
    amount = min(net.supply[source], net.room[last])
    f = net.a_parents[last]
    while f != source:
        e = net.b_parents[f]
        amount = min(amount, net.flow[_cell(net, large, int(e), int(f), height, words)])
        f = net.a_parents[e]
    net.supply[source] -= amount
    net.room[last] -= amount
    net.unfilled[word_of(last, words)] ^= np.uint64(net.room[last] <= 0) << np.uint64(last & 63)
    e = np.uint32(last)
    while True:
        f = net.a_parents[e]
        _change_flow(net, large, int(e), int(f), amount, height, words)
        if f == source:
            return
        e = net.b_parents[f]
        _change_flow(net, large, int(e), int(f), -amount, height, words)


@inline
def _change_flow(
    net: Network, large: LargeNetwork | None, e: int, f: int, change: float, height: int, words: int
) -> None:
    senders = net.senders[e * words + word_of(f, words)]
    cell = _cell(net, large, e, f, height, words)
    net.flow[cell] = amount = change + (net.flow[cell] if senders & bit(f) != NO_BITS else 0.0)
    net.senders[e * words + word_of(f, words)] = (
        senders | bit(f) if amount > 0 else senders & ~bit(f)
    )


@inline
def word_of(vertex: int, words: int) -> int:
    """The word of a set that holds `vertex`."""
    return 0 if words == 1 else int(np.int64(vertex) >> 6)
