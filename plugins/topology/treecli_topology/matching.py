"""CID, PID and MSD: the least total cost of pairing off the splits of two trees.

Of n taxa, splits A and B have a and b on one side, and x on both of those sides. A split that is
left over is paired with the empty split, b = x = 0.
"""

import functools
from typing import NamedTuple

import numpy as np

from treecli.api import Bools, Floats, InputError, Ints, Outline, frozen, inline, kernel
from treecli_topology.assignment import Assignment, new_assignment, solve
from treecli_topology.lanes import LANES, lesser, load, padded, signed, spread, store
from treecli_topology.pairing import (
    Marks,
    Pairing,
    count_within,
    mark_first,
    mark_second,
    new_marks,
    new_results,
    overlaps,
)

MOST_SPLITS = 5_000
_NAMES = "cid", "pid", "msd"
_CID, _PID, _MSD = range(3)
# The matching is found on whole-number costs. The greatest, 2 n or so, becomes this even number.
_RESOLUTION = 2.0**28
_FLOOR = 32  # Added to costs, so that rounding leaves none below zero.


class _Scratch(NamedTuple):
    """For one pair of trees.

    Attributes:
        marks: See `Marks`.
        runs: For each tree, the starts and the stops of the splits to be matched.
        counts: For `count_within`.
        overlaps: Each x, laid out like the costs: the second tree's splits are the rows.
        rounded: The logarithms as whole numbers from 0 to n, and from n down.
        halves: The terms of CID's cost: one for each side of B, and f(a) + f(n - a).
        problem: See `Assignment`.
    """

    marks: Marks
    runs: Ints
    counts: Ints
    overlaps: Ints
    rounded: Ints
    halves: Ints
    problem: Assignment


def distances(pairs: Pairing, name: str, relative: bool) -> Floats:
    """The matching distance called `name`."""
    taxa, kind = pairs.a.tips.shape[1], _NAMES.index(name)
    size = min(taxa, MOST_SPLITS)
    problem = new_assignment(size)
    work = _Scratch(
        marks=new_marks(pairs),
        runs=np.zeros((2, 2, padded(taxa + 1) + LANES), np.uint32),
        counts=np.zeros((taxa + 1) * LANES, np.uint32),
        overlaps=np.empty_like(problem.costs),
        rounded=np.zeros((2, taxa + 2 + LANES), np.uint32),
        halves=np.zeros((3, taxa + 2 + LANES), np.uint32),
        problem=problem,
    )
    out = new_results(pairs)
    if not _fill(pairs, kind, relative, _logarithms(kind, taxa + 2), size, work, out):
        raise InputError(
            f"the metric '{name}' matches up to {MOST_SPLITS:,} splits a tree, and two of these "
            "trees differ in more; use --metric rf"
        )
    return out


@functools.lru_cache(maxsize=8)
def _logarithms(kind: int, largest: int) -> Floats:
    """For CID, f(k) = k log k; for PID, R(k) = log (2k - 3)!!; for MSD, k."""
    k = np.arange(largest + 1.0)
    if kind == _PID:
        return frozen(np.cumsum(np.log2(np.maximum(2 * k - 3, 1))))
    return frozen(k * np.log2(np.maximum(k, 1)) if kind == _CID else k)


@inline
def _cost(kind: int, table: Floats, n: int, a: int, b: int, x: int) -> float:
    """What it costs to pair two splits; for CID, n times that."""
    if kind == _CID:
        return _variation_of_information(table, n, a, b, x)
    if kind == _PID:
        return _unshared_information(table, n, a, b, x)
    moved = a + b - 2 * x
    return _at(table, min(moved, n - moved))


@inline
def _variation_of_information(f: Floats, n: int, a: int, b: int, x: int) -> float:
    """n (H_A + H_B - 2 I), in which the terms f(n) cancel."""
    joint = _at(f, x) + _at(f, a - x) + _at(f, b - x) + _at(f, n - a - b + x)
    return _at(f, a) + _at(f, n - a) + _at(f, b) + _at(f, n - b) - 2 * joint


@inline
def _unshared_information(r: Floats, n: int, a: int, b: int, x: int) -> float:
    """h_A + h_B, less twice what they share if they are compatible."""
    whole = _at(r, n - 1)
    apart = 2 * whole - _at(r, a) - _at(r, n - a) - _at(r, b) - _at(r, n - b)
    if a == 0 or b == 0:
        return apart + (_at(r, n) - whole) * ((a == 0) + (b == 0))
    if min(x, a - x, b - x, n - a - b + x) > 0:
        return apart
    p = a if x == 0 or x == a else n - a  # p and q are the sizes of the two disjoint sides.
    q = b if x == 0 or (x == b and x != a) else n - b
    return apart - 2 * (whole + _at(r, n - p - q + 1) - _at(r, n - p) - _at(r, n - q))


@inline
def _at(table: Floats, index: int) -> float:
    return table[np.uint64(index)]  # type: ignore[no-any-return]


@kernel
def _fill(
    pairs: Pairing, kind: int, relative: bool, table: Floats, most: int, work: _Scratch, out: Floats
) -> bool:
    """Returns whether no pair had over `most` splits a tree to match."""
    a, b, marks = pairs.a, pairs.b, work.marks
    for row in range(len(out)):
        mark_first(a, row, marks)
        n = a.sizes[row] + pairs.rooted
        _round(work, table, n)
        for index in range(pairs.widths[row]):
            column, counts, norm = pairs.firsts[row] + index, (0, 0), 0.0
            mark_second(b, column, marks)
            for side in range(2):
                own, tree = (a, row) if side == 0 else (b, column)
                count = _list_runs(own, tree, marks.shared[side], kind == _PID, work.runs[side])
                counts = counts[1], count
                norm += _against_a_star(own, tree, kind, table, n) if relative else 0.0
            size = max(counts)
            if size > most:
                return False
            for side in range(2):  # Empty splits make the problem square.
                for start in range(counts[side], padded(size), LANES):
                    store(work.runs[side, 0], start, spread(work.runs, 0))
                    store(work.runs[side, 1], start, spread(work.runs, 0))
            _find_overlaps(work, marks.positions[: a.sizes[row]], size)
            _set_costs(work, kind, n, size)
            solve(work.problem, size, kind == _CID)
            found = _matched_cost(work, kind, table, n, size)
            out[row, index] = found / norm if norm > 0 else found / (n if kind == _CID else 1)
    return True


@inline
def _list_runs(own: Outline, tree: int, shared: Bools, keep_shared: bool, runs: Ints) -> int:
    """List the splits to be matched, and return their number.

    Where the costs are a metric, as all but PID's are, equal splits are best paired together.
    """
    first, count = np.uint64(own.offsets[tree]), np.uint64(0)
    for edge in range(np.uint64(own.offsets[tree + 1]) - first):
        runs[0, count], runs[1, count] = own.starts[first + edge], own.stops[first + edge]
        count += np.uint64(keep_shared | (not shared[edge + np.uint64(1)]))
    return signed(count)


@inline
def _against_a_star(own: Outline, tree: int, kind: int, table: Floats, n: int) -> float:
    found = 0.0
    for edge in range(own.offsets[tree], own.offsets[tree + 1]):
        found += _cost(kind, table, n, signed(own.stops[edge] - own.starts[edge]), 0, 0)
    return found


@inline
def _find_overlaps(work: _Scratch, positions: Ints, size: int) -> None:
    """Fill in `overlaps`, and turn the stops of the runs into their sizes."""
    first, second, width = work.runs[0], work.runs[1], padded(size)
    for start in range(0, width, LANES):
        count_within(positions, load(first[0], start), load(first[1], start), work.counts)
        for row in range(size):
            found = overlaps(work.counts, second[0, row], second[1, row])
            store(work.overlaps, row * width + start, found)
    for start in range(0, width, LANES):
        store(first[1], start, load(first[1], start) - load(first[0], start))
        store(second[1], start, load(second[1], start) - load(second[0], start))


@inline
def _set_costs(work: _Scratch, kind: int, n: int, size: int) -> None:
    """`_cost` in whole numbers, for the first tree's splits in the columns."""
    width, a_sizes, b_sizes = padded(size), work.runs[0, 1], work.runs[1, 1]
    for row in range(size):
        costs, shared = work.problem.costs[row * width :], work.overlaps[row * width :]
        b = signed(b_sizes[row])
        store(costs, width - LANES, spread(costs, 0))
        if kind == _MSD:
            _set_msd_costs(a_sizes, b, shared, n, width, costs)
        elif kind == _CID:
            if row == 0 or b != b_sizes[row - 1]:
                _tabulate_entropies(work.rounded, n, b, work.halves)
            _set_cid_costs(a_sizes[:size], shared, work.halves, costs)
        else:
            for column in range(size):
                a, x = signed(a_sizes[column]), signed(shared[column])
                costs[column] = _FLOOR + _unshared_information(work.rounded[0], n, a, b, x)


@inline
def _set_msd_costs(sizes: Ints, b: int, shared: Ints, n: int, width: int, costs: Ints) -> None:
    for start in range(0, width, LANES):
        x = load(shared, start)
        moved = load(sizes, start) + spread(costs, b) - x - x
        cost = lesser(moved, spread(costs, n) - moved)
        store(costs, start, cost + cost)


@inline
def _tabulate_entropies(rounded: Ints, n: int, b: int, halves: Ints) -> None:
    """For each side of B, of m taxa: f(m) - 2 f(x) - 2 f(m - x), for each x."""
    for side in range(2):
        m = n - b if side else b
        whole = spread(halves, rounded[0, m] + _FLOOR)
        for x in range(0, m + 1, LANES):
            parts = load(rounded[0], x) + load(rounded[1], n - m + x)
            store(halves[side], x, whole - parts - parts)


@inline
def _set_cid_costs(sizes: Ints, shared: Ints, halves: Ints, costs: Ints) -> None:
    inside, outside, alone = halves[0], halves[1], halves[2]
    for column in range(len(sizes)):
        a, x = sizes[column], shared[column]
        costs[column] = alone[a] + inside[x] + outside[a - x]


@inline
def _round(work: _Scratch, table: Floats, n: int) -> None:
    """Fill in what depends on n alone. Sums wrap around, but each cost ends in range."""
    scale = _RESOLUTION / (2 * n)
    for k in range(n + 1):
        work.rounded[0, k] = work.rounded[1, n - k] = 2 * signed(table[k] * scale + 0.5)
    for k in range(n + 1):
        work.halves[2, k] = work.rounded[0, k] + work.rounded[1, k]


@inline
def _matched_cost(work: _Scratch, kind: int, table: Floats, n: int, size: int) -> float:
    """The exact cost of the matching that was found."""
    found = 0.0
    for column in range(size):
        row = signed(work.problem.row_of[column])
        a, b = signed(work.runs[0, 1, column]), signed(work.runs[1, 1, row])
        x = signed(work.overlaps[row * padded(size) + column])
        if not (x == a == b or (x == 0 and a + b == n)):  # Equal splits cost exactly 0.
            found += _cost(kind, table, n, a, b, x)
    return found
