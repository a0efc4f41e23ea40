"""Moving along geodesics."""

from typing import NamedTuple

import numpy as np

from treecli.api import Floats, Ints, TreeArrays, TreeSet, frozen, inline, rolled_kernel
from treecli_gtp.conflicts import classify_splits, set_base
from treecli_gtp.distances import edges_of, require_one_space
from treecli_gtp.paths import scales_at
from treecli_gtp.scratch import Scratch, Support, new_scratch
from treecli_gtp.support import squared_length


class _Point(NamedTuple):
    ids: Ints
    lengths: Floats


def walk(start: TreeSet, trees: TreeSet, order: Ints, fractions: Floats) -> TreeSet:
    """See `GeodesicMetric.walk`."""
    require_one_space(start, trees)
    both = TreeSet.concat([start[0], trees])
    return _walk(both, np.arange(1, len(both))[order], fractions)


def points(start: TreeSet, end: TreeSet, positions: Floats) -> TreeSet:
    """See `GeodesicMetric.points`."""
    require_one_space(start, end)
    both = TreeSet.concat([start[0], end[0]])
    found = [_walk(both, np.array([1]), np.array([position])) for position in positions]
    return TreeSet.concat(found, new_chains=False).with_records(number=np.arange(len(found)))


def _walk(trees: TreeSet, order: Ints, fractions: Floats) -> TreeSet:
    """Walk from the first of `trees`."""
    if len(order) != len(fractions) or not np.all((fractions >= 0) & (fractions <= 1)):
        raise ValueError("each step needs one fraction, from 0 to 1")
    slots, count = min(len(trees.taxa), len(trees.splits)), int(trees.offsets[1])
    here, there = (
        _Point(np.empty(2 * slots + 1, np.int32), np.empty((2 * slots + 1, trees.dimension)))
        for _ in range(2)
    )
    here.ids[:count], here.lengths[:count] = trees.ids[:count], trees.lengths[:count]
    pendant, work = trees.pendant[:1].copy(), new_scratch(slots, trees.arrays, slots)
    steps = frozen(order, np.int64), frozen(fractions, np.float64)
    count = _take_steps(trees.arrays, *steps, work, here, there, count, pendant[0])
    last = there if len(order) % 2 else here
    return trees.new(trees.splits[last.ids[:count]], last.lengths[:count], pendant)


@rolled_kernel
def _take_steps(
    trees: TreeArrays,
    order: Ints,
    fractions: Floats,
    work: Scratch,
    here: _Point,
    there: _Point,
    count: int,
    pendant: Floats,
) -> int:
    """Returns the number of inner edges of the last point; points alternate between two buffers."""
    for step in range(len(order)):
        tree, fraction = order[step], fractions[step]
        set_base(work.base, work.clades, trees.splits, here.ids[:count], here.lengths[:count], True)
        edges = edges_of(trees, tree)
        classify_splits(work.base, work.clades, trees.splits, trees.ids[edges])
        squared_length(work, work.wide, trees.ids[edges], trees.lengths[edges], True)
        count = _step(here, count, trees, tree, work.support, fraction, there)
        here, there = there, here
        for taxon in range(len(pendant)):
            for component in range(pendant.shape[1]):
                target = trees.pendant[tree, taxon, component]
                pendant[taxon, component] *= 1 - fraction
                pendant[taxon, component] += fraction * target
    return count


@inline
def _step(
    here: _Point,
    count: int,
    trees: TreeArrays,
    tree: int,
    support: Support,
    fraction: float,
    out: _Point,
) -> int:
    """Merge the two sorted lists of edges, each scaled for `fraction`, leaving out zeros."""
    first, stop = trees.offsets[tree], trees.offsets[tree + 1]
    a, b, written = 0, first, 0
    while a < count or b < stop:
        in_a = a < count and (b == stop or here.ids[a] <= trees.ids[b])
        in_b = b < stop and (a == count or trees.ids[b] <= here.ids[a])
        out.ids[written] = here.ids[a] if in_a else trees.ids[b]
        a_scale = scales_at(fraction, support.a_ratios[a])[0] if in_a else 0.0
        b_scale = scales_at(fraction, support.b_ratios[b - first])[1] if in_b else 0.0
        weight = 0.0
        for component in range(out.lengths.shape[1]):
            value = a_scale * here.lengths[a, component] if in_a else 0.0
            value += b_scale * trees.lengths[b, component] if in_b else 0.0
            out.lengths[written, component] = value
            weight += value * value
        a, b, written = a + in_a, b + in_b, written + (weight > 0)
    return written
