"""Curvature of edges, from the trees within two moves of their ends and no global graph.

A neighbour of one end and a neighbour of the other are at distance 0 if equal, 1 if adjacent,
2 if they share a neighbour, and otherwise 3. Trees are compared by 128-bit fingerprints.
"""

from typing import NamedTuple

import numpy as np

from treecli.api import Ints, Words, inline, kernel, spans
from treecli_curvature.moves import neighbourhoods
from treecli_curvature.spaces import Space
from treecli_curvature.transport import Integers
from treecli_curvature.walks import Surroundings, Walk

_ENTRIES_IN_CACHE = 1 << 19
_TABLE_BITS = 21  # More walks than this are compared in parts, to keep each call short.
_FAR = 4  # The detour of two trees that share no neighbour: their distance, plus 1.


class TwoSteps(NamedTuple):
    """The walks of up to two moves from each of some trees."""

    first_steps: Ints  # Where each tree's list of itself and its neighbours starts.
    second_steps: Ints  # Where the list of each entry of those lists starts in `prints`.
    prints: Words


class _Table(NamedTuple):
    """A chained hash table of one tree's walks, for one of `parts` shares of the fingerprints."""

    heads: Ints
    links: Ints  # Per walk: the next in its chain; twice its first step, plus 1 if it went on.
    part: int
    parts: int


def edge_curvatures(
    space: Space, walk: Walk, firsts: Ints, owners: Ints, seconds: Ints
) -> tuple[Integers, Integers, Ints]:
    """κ of each edge from `firsts[owners[p]]` to `seconds[p]`, and its ends' summed degrees."""
    near, far = two_steps(space, firsts), two_steps(space, seconds)
    size = max(np.diff(near.first_steps).max(), np.diff(far.first_steps).max())
    most = int(np.diff(near.second_steps[near.first_steps]).max())
    detours = np.full((len(seconds), size, size), _FAR, np.int8)
    bits = most.bit_length()
    heads, links = np.empty(2 << min(bits, _TABLE_BITS), np.int32), np.empty((most, 2), np.int32)
    for part in range(parts := 1 << max(0, bits - _TABLE_BITS)):
        _meet(near, far, owners, detours, _Table(heads, links, part, parts))
    here, there = degrees_around(near, size)[owners], degrees_around(far, size)
    ones = np.ones(len(seconds), np.int64)
    kappa = walk.curvatures(Surroundings(here), Surroundings(there), ones, detours)
    return *kappa, here[:, 0] + there[:, 0]


def two_steps(space: Space, trees: Ints) -> TwoSteps:
    around, first_steps = neighbourhoods(space, trees)
    prints = np.empty((len(around) * (space.degree_bound + 1), 2), np.uint64)
    second_steps = np.zeros(len(around) + 1, np.int64)
    multipliers = _multipliers(space.width)
    for part in spans(len(around), _ENTRIES_IN_CACHE / (space.width * (space.degree_bound + 1))):
        rows, starts = neighbourhoods(space, around[part])
        done = second_steps[part.start]
        second_steps[part.start : part.stop + 1] = done + starts
        _fingerprint(rows, multipliers, prints[done:])
    return TwoSteps(first_steps, second_steps, prints[: second_steps[-1]])


def degrees_around(steps: TwoSteps, size: int) -> Ints:
    """The degree of each tree and of its neighbours, in rows padded to `size`."""
    degrees = np.zeros((len(steps.first_steps) - 1, size), np.int64)
    degrees[np.arange(size) < np.diff(steps.first_steps)[:, None]] = np.diff(steps.second_steps) - 1
    return degrees


def fingerprints(trees: Ints) -> Words:
    """Two random linear forms of each row: unequal trees agree in both once in 2**100 times."""
    prints = np.empty((len(trees), 2), np.uint64)
    _fingerprint(trees, _multipliers(trees.shape[1]), prints)
    return prints


def _multipliers(width: int) -> Words:
    return np.random.default_rng(0).integers(1 << 64, size=(2, width), dtype=np.uint64)


@kernel
def _fingerprint(trees: Ints, multipliers: Words, out: Words) -> None:
    for index in range(len(trees)):
        low = high = np.uint64(0)
        for column in range(trees.shape[1]):
            entry = np.uint64(trees[index, column])
            low += entry * multipliers[0, column]
            high += entry * multipliers[1, column]
        out[index, 0], out[index, 1] = low, high


@inline
def _bucket(prints: Words, entry: int, table: _Table) -> int:
    """Where a walk's end belongs in the table; -1 if it is in another part."""
    mixed = int(np.int64(prints[entry, 0] >> np.uint64(24)))
    return mixed & (len(table.heads) - 1) if (mixed >> 32) & (table.parts - 1) == table.part else -1


@kernel
def _meet(near: TwoSteps, far: TwoSteps, owners: Ints, out: Ints, table: _Table) -> None:
    """Lower `out[p, i, j]` wherever walks through the i-th and j-th neighbours end alike."""
    for pair in range(len(owners)):
        owner = owners[pair]
        if pair == 0 or owner != owners[pair - 1]:
            _index(near, owner, table)
        known = near.prints[near.second_steps[near.first_steps[owner]] :]
        for via in range(far.first_steps[pair], far.first_steps[pair + 1]):
            column = via - far.first_steps[pair]
            for entry in range(far.second_steps[via], far.second_steps[via + 1]):
                low, high = far.prints[entry, 0], far.prints[entry, 1]
                bucket = _bucket(far.prints, entry, table)
                link = table.heads[bucket] if bucket >= 0 else -1
                while link >= 0:
                    if known[link, 0] == low and known[link, 1] == high:
                        row, went_on = divmod(table.links[link, 1], 2)
                        detour = 1 + went_on + (entry > far.second_steps[via])
                        out[pair, row, column] = min(out[pair, row, column], detour)
                    link = table.links[link, 0]


@inline
def _index(near: TwoSteps, owner: int, table: _Table) -> None:
    for bucket in range(len(table.heads)):
        table.heads[bucket] = -1
    first = near.first_steps[owner]
    for via in range(first, near.first_steps[owner + 1]):
        for entry in range(near.second_steps[via], near.second_steps[via + 1]):
            link, bucket = entry - near.second_steps[first], _bucket(near.prints, entry, table)
            if bucket >= 0:
                table.links[link, 0] = table.heads[bucket]
                table.links[link, 1] = 2 * (via - first) + (entry > near.second_steps[via])
                table.heads[bucket] = link
