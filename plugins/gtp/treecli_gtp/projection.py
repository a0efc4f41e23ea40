"""The nearest point to a tree on a geodesic.

f(t) = d²(tree, γ(t)) / 2 is convex with f'' ≥ L², where L is the geodesic's length, and the support
of the geodesic from the tree to γ(t) gives f'(t). So each slope brackets the minimum between t and
t - f'(t) / L². The slope jumps where γ changes orthant, and the minimum is often at such a corner.
"""

import math
from typing import NamedTuple

import numpy as np

from treecli.api import (
    Floats,
    Ints,
    TreeArrays,
    TreeSet,
    Words,
    frozen,
    inline,
    offsets_of,
    rolled_kernel,
    vectorised,
)
from treecli_gtp.conflicts import classify_splits
from treecli_gtp.distances import scratch_for, tips_of, use_as_base
from treecli_gtp.paths import scales_at, trace
from treecli_gtp.scratch import Scratch
from treecli_gtp.support import squared_length

_TOLERANCE = 1e-9
_ASIDE = _TOLERANCE / 4  # Slopes are taken this far to the side of a corner.
_PATIENCE = 6  # Evaluations before bisection may step in.
_NEARLY_ON = 1e-6  # Below this share of L², a squared distance is measured and not extrapolated.


class Projections(NamedTuple):
    """(geodesics, trees) positions and distances, and how many geodesics it took to find them."""

    positions: Floats
    distances: Floats
    evaluations: int


class _Geodesics(NamedTuple):
    """Geodesic i owns rows `offsets[i]:offsets[i + 1]` of the edge columns, `ids` to `corners`.

    An edge that one end lacks is zero there. Its corner is where it comes or goes; else infinite.
    """

    offsets: Ints
    ids: Ints
    starts: Floats
    ends: Floats
    velocities: Floats
    ratios: Floats
    corners: Floats
    start_tips: Floats
    end_tips: Floats
    squared_lengths: Floats


class _Point(NamedTuple):
    """A point's edges, the row of each in `_Geodesics`, and read-only views of the edges.

    The views have the types of a tree set's arrays, so `squared_length` is compiled only once.
    """

    ids: Ints
    lengths: Floats
    rows: Ints
    views: tuple[Ints, Floats]


def project(ends: TreeSet, pairs: Ints, trees: TreeSet, pendant: bool) -> Projections:
    """See `GeodesicMetric.project`."""
    geodesics = _geodesics(ends, np.asarray(pairs, np.int64).reshape(-1, 2), pendant)
    size = np.diff(geodesics.offsets).max(initial=0)
    ids, lengths = np.empty(size, np.int32), np.empty((size, ends.dimension))
    point = _Point(ids, lengths, np.empty(size, np.uint64), (frozen(ids), frozen(lengths)))
    positions, distances = np.empty((2, len(geodesics.squared_lengths), len(trees)))
    work, tips = scratch_for(trees, ends, 2), tips_of(trees, pendant)
    evaluations = _project_all(
        trees.arrays, tips, ends.splits, geodesics, work, point, positions, distances
    )
    return Projections(positions, distances, evaluations)


def _geodesics(ends: TreeSet, pairs: Ints, pendant: bool) -> _Geodesics:
    first, second = pairs.T
    paths = trace(ends, first, ends, second, pendant)
    slots = paths.a_ratios.shape[1]
    used = np.arange(slots) < np.diff(ends.offsets)[:, None]
    ids, lengths = np.zeros(used.shape, np.int32), np.zeros((*used.shape, ends.dimension))
    ids[used], lengths[used] = ends.ids, ends.lengths
    b_ratios, only_b = np.zeros(paths.a_ratios.shape), np.zeros(paths.a_ratios.shape, np.bool_)
    b_ratios[used[second]], only_b[used[second]] = paths.b_ratios, paths.b_slots < 0
    starts = np.hstack([lengths[first], np.zeros_like(paths.targets)])
    stops = np.hstack([paths.targets, lengths[second] * only_b[..., None]])
    kept = starts.any(axis=2) | stops.any(axis=2)
    starts, stops, ratios = starts[kept], stops[kept], np.hstack([paths.a_ratios, b_ratios])[kept]
    inverses = np.divide(1, ratios, np.zeros_like(ratios), where=ratios > 0)
    tips = tips_of(ends, pendant)
    columns = (
        offsets_of(kept.sum(axis=1)),
        np.hstack([ids[first], ids[second]])[kept],
        starts,
        stops,
        (1 + inverses[:, None]) * stops - (1 + ratios[:, None]) * starts,
        ratios,
        np.where(ratios > 0, 1 / (1 + ratios), np.inf),
    )
    return _Geodesics(*map(frozen, (*columns, tips[first], tips[second], paths.distances**2)))


@rolled_kernel
def _project_all(
    trees: TreeArrays,
    tips: Floats,
    splits: Words,
    geodesics: _Geodesics,
    work: Scratch,
    point: _Point,
    positions: Floats,
    distances: Floats,
) -> int:
    total = 0
    for tree in range(len(tips)):
        use_as_base(work, trees, tree, False)
        classify_splits(work.base, work.clades, splits, geodesics.ids)
        for path in range(len(positions)):
            position, squared, count = _minimise(work, tips[tree], geodesics, path, point)
            positions[path, tree], distances[path, tree] = position, math.sqrt(squared)
            total += count
    return total


@inline
def _minimise(
    work: Scratch, tips: Floats, geodesics: _Geodesics, path: int, point: _Point
) -> tuple[float, float, int]:
    """The position of the minimum, d² there, and the number of geodesics that it took."""
    curvature = geodesics.squared_lengths[path]
    corners = geodesics.corners[geodesics.offsets[path] : geodesics.offsets[path + 1]]
    low, high, last, last_squared, last_slope = 0.0, 1.0, math.nan, math.nan, math.nan
    done, evaluations = curvature == 0, 0
    position = 0.0 if done else _probe(corners, low, high, 0.5, False)
    while True:
        squared, slope = _evaluate(work, tips, geodesics, path, position, point)
        evaluations += 1
        if done:
            return position, squared, evaluations
        width, bound = high - low, position - slope / curvature
        low = min(max(low, min(position, bound)), high)
        high = max(min(high, max(position, bound)), low)
        guess = position - slope / _bend(position - last, squared - last_squared, slope, last_slope)
        if not low <= guess <= high:
            guess = min(max(bound, low), high)
        shrinkage = abs(slope / last_slope)
        last, last_squared, last_slope = position, squared, slope
        done = not high - low > _TOLERANCE
        if not done:
            stalled = evaluations > _PATIENCE and shrinkage > 0.5 and high - low > 0.5 * width
            guess = (low + high) / 2 if stalled else guess
            position = _probe(corners, low, high, guess, shrinkage > 0.1)
            continue
        position = _settle(corners, low, high, guess)
        if squared > _NEARLY_ON * curvature:
            return position, squared + 2 * slope * (position - last), evaluations


@inline
def _bend(step: float, rise: float, slope: float, last_slope: float) -> float:
    """The mean f'' from here to the minimum of the cubic through the last two points.

    `rise` is the change in 2 f. Over a short step it is mostly rounding, and the secant serves.
    """
    secant = (slope - last_slope) / step
    third = 6 * (slope + last_slope - rise / step) / step**2
    second = secant + third * step / 2
    discriminant = second**2 - 2 * third * slope
    if abs(step) > 1e-4 and second > 0 and 0 < discriminant < math.inf:
        return (second + math.sqrt(discriminant)) / 2
    return secant


@inline
def _probe(corners: Floats, low: float, high: float, guess: float, is_slow: bool) -> float:
    """The next position to try: near `guess`, but beside a corner if progress is slow."""
    guess = min(max(guess, low + _ASIDE), high - _ASIDE)
    corner = _nearest_corner(corners, low, high, guess)
    if not ((is_slow and corner <= 1) or abs(corner - guess) < _ASIDE):
        return guess
    left_first = corner - low > 1.5 * _ASIDE and (guess < corner or high - corner <= 1.5 * _ASIDE)
    return corner - _ASIDE if left_first else corner + _ASIDE


@inline
def _settle(corners: Floats, low: float, high: float, guess: float) -> float:
    """An end or a corner, if the final bracket holds one; else `guess`."""
    if low <= _ASIDE or high >= 1 - _ASIDE:
        return 0.0 if low <= _ASIDE else 1.0
    corner = _nearest_corner(corners, low, high, guess)
    return corner if corner <= 1 else guess


@inline
def _nearest_corner(corners: Floats, low: float, high: float, position: float) -> float:
    nearest = math.inf
    for corner in corners:
        if low <= corner <= high and abs(corner - position) < abs(nearest - position):
            nearest = corner
    return nearest


@inline
def _evaluate(
    work: Scratch,
    tips: Floats,
    geodesics: _Geodesics,
    path: int,
    position: float,
    point: _Point,
) -> tuple[float, float]:
    """2 f and f' at a position."""
    count = _point_at(geodesics, path, position, point)
    ids, lengths = point.views
    squared = squared_length(work, work.wide, ids[:count], lengths[:count], True)
    tip_squared, slope = _tips_at(
        tips, geodesics.start_tips[path], geodesics.end_tips[path], position
    )
    for edge in range(count):
        ratio, slot = work.support.b_ratios[edge], np.uint32(work.support.b_matches[edge])
        stretch = 1 + 1 / ratio if ratio > 0 else 1.0
        for component in range(point.lengths.shape[1]):
            away = (
                stretch * point.lengths[edge, component]
                - work.base.attributes[slot * point.lengths.shape[1] + component]
            )
            slope += away * geodesics.velocities[point.rows[edge], component]
    return squared + tip_squared, slope


@inline
def _point_at(geodesics: _Geodesics, path: int, position: float, out: _Point) -> int:
    """Write the edges of γ(position), and return how many there are.

    A vector that is just passing through zero stays, since it counts in the slope.
    """
    count = 0
    for row in range(np.uint64(geodesics.offsets[path]), np.uint64(geodesics.offsets[path + 1])):
        ratio = geodesics.ratios[row]
        a_scale, b_scale = scales_at(position, ratio)
        weight = 0.0
        for component in range(out.lengths.shape[1]):
            value = a_scale * geodesics.starts[row, component]
            value += b_scale * geodesics.ends[row, component]
            out.lengths[count, component] = value
            weight += value * value
        out.ids[count], out.rows[count] = geodesics.ids[row], row
        count += (weight > 0) | (ratio == 0)
    return count


@vectorised
def _tips_at(tips: Floats, starts: Floats, ends: Floats, position: float) -> tuple[float, float]:
    squared, slope = 0.0, 0.0
    for index in range(len(tips)):
        away = (1 - position) * starts[index] + position * ends[index] - tips[index]
        squared += away * away
        slope += away * (ends[index] - starts[index])
    return squared, slope
