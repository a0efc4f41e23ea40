"""Geodesics between listed pairs of trees, with their supports."""

import math
from typing import NamedTuple

import numpy as np

from treecli.api import (
    Floats,
    Ints,
    LogMap,
    TreeArrays,
    TreeSet,
    frozen,
    inline,
    offsets_of,
    rolled_kernel,
    squared_gap,
)
from treecli_gtp.conflicts import classify_splits, root_slot
from treecli_gtp.distances import edges_of, padded_tips, scratch_for, use_as_base
from treecli_gtp.scratch import Scratch
from treecli_gtp.support import squared_length

# Two edges that swap at the very position asked for are both zero there, despite rounding.
_SNAP = 1e-12


class Paths(NamedTuple):
    """For k geodesics, what happens to the edges of the start (a) and of the end (b).

    Attributes:
        distances: (k,)
        targets: (k, slots, dimension), as in `LogMap`.
        a_ratios: (k, slots), as in `Support`.
        a_groups: (k, slots), as in `Support`.
        b_offsets: Geodesic i owns rows `b_offsets[i]:b_offsets[i + 1]` of the next two.
        b_ratios: As in `Support`.
        b_slots: The slot of the same edge in the start, or -1.
    """

    distances: Floats
    targets: Floats
    a_ratios: Floats
    a_groups: Ints
    b_offsets: Ints
    b_ratios: Floats
    b_slots: Ints


def trace(a: TreeSet, rows: Ints, b: TreeSet, columns: Ints, pendant: bool) -> Paths:
    """The geodesic from `a[rows[i]]` to `b[columns[i]]`, for each i."""
    work = scratch_for(a, b)
    shape = len(rows), root_slot(work.base)
    offsets = offsets_of(np.diff(b.offsets)[columns])
    out = Paths(
        distances=np.empty(len(rows)),
        targets=np.zeros((*shape, a.dimension)),
        a_ratios=np.empty(shape),
        a_groups=np.empty(shape, np.int32),
        b_offsets=offsets,
        b_ratios=np.empty(offsets[-1]),
        b_slots=np.empty(offsets[-1], np.int32),
    )
    pairs = frozen(np.arange(len(a))[rows]), frozen(columns, np.int64)
    _trace(a.arrays, b.arrays, padded_tips(a, pendant), padded_tips(b, pendant), *pairs, work, out)
    return out


def log_map(base: TreeSet, trees: TreeSet, pendant: bool) -> LogMap:
    """See `GeodesicMetric.log`."""
    paths = trace(base, np.zeros(len(trees), np.int64), trees, np.arange(len(trees)), pendant)
    free = (paths.b_slots < 0) & (paths.b_ratios == 0) & trees.lengths.any(axis=1)
    return LogMap(paths.distances, paths.targets, paths.a_ratios, paths.a_groups, free)


@inline
def scales_at(position: float, ratio: float) -> tuple[float, float]:
    """The factors on an edge's attribute in the start and in the end, at a position.

    `ratio` is ‖B‖/‖A‖ of its support pair, or 0 if it has no conflict and so moves in a line.
    """
    if ratio == 0:
        return 1 - position, position
    lead = 1 - position - position * ratio
    if abs(lead) <= _SNAP * (1 - position):
        return 0.0, 0.0
    return max(lead, 0.0), max(-lead / ratio, 0.0)


@rolled_kernel
def _trace(
    a: TreeArrays,
    b: TreeArrays,
    a_tips: Floats,
    b_tips: Floats,
    rows: Ints,
    columns: Ints,
    work: Scratch,
    out: Paths,
) -> None:
    for pair in range(len(rows)):
        row, column = rows[pair], columns[pair]
        if pair == 0 or row != rows[pair - 1]:
            use_as_base(work, a, row, False)
        edges = edges_of(b, column)
        classify_splits(work.base, work.clades, b.splits, b.ids[edges])
        inner = squared_length(work, work.wide, b.ids[edges], b.lengths[edges], True)
        out.distances[pair] = math.sqrt(inner + squared_gap(a_tips[row], b_tips[column]))
        _copy_support(work, b.lengths[edges], pair, out)


@inline
def _copy_support(work: Scratch, lengths: Floats, pair: int, out: Paths) -> None:
    support, root, first = work.support, root_slot(work.base), out.b_offsets[pair]
    for slot in range(root):
        out.a_ratios[pair, slot] = support.a_ratios[slot]
        out.a_groups[pair, slot] = support.a_groups[slot]
    for edge in range(len(lengths)):
        slot = support.b_matches[edge]
        out.b_ratios[first + edge] = support.b_ratios[edge]
        out.b_slots[first + edge] = slot if slot < root else -1
        for component in range(lengths.shape[1] if slot < root else 0):
            out.targets[pair, slot, component] = lengths[edge, component]
