"""Strips of distances between sites, exact wherever that decides who is a neighbour."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from treecli.api import Context, Floats, Ints, Metric, Pairs, TreeSet, frozen, mean_filled, spans
from treecli_ddbc.kernels import squared_distances

# Given a strip's columns and values: the radii that matter, as (kinds, rows), the graph's first.
Radii = Callable[[Ints, Floats], Floats]

_ROWS_A_BLOCK = 512
_FEWEST_ROWS = 32
_CELLS_A_STRIP = 1 << 18
_PRODUCTS_A_STRIP = 1 << 21
_MOST_SITES_HELD = 10_000
_MOST_DIRECT_DIMENSIONS = 24
_BOUND_SLACK = 1 + 1e-6
_LEAST_PRUNED = 0.1  # The share of the columns that repays copying the others.


class Strip(NamedTuple):
    """`values[i, j]` stands for the distance between the sites `rows[i]` and `columns[j]`."""

    rows: Ints
    columns: Ints
    values: Floats


class Space(ABC):
    """The sites, and blocks of them that make up one task each."""

    size: int
    blocks: list[Ints]

    @abstractmethod
    def strips(self, rows: Ints, radii: Radii) -> Iterator[Strip]:
        """Strips that cover `rows` and every site within their radii."""

    def lengths(self, values: Floats) -> Floats:
        """The distances that the values of a strip stand for."""
        return values


def everywhere(columns: Ints, values: Floats) -> Floats:
    """Radii that leave no site out."""
    return np.full((1, len(values)), np.inf)


def space_of(
    context: Context, sites: Floats | TreeSet, metric: Metric | None, *, quick: bool = False
) -> Space:
    """The fastest exact search. Distances that are `quick`, as between points, earn less memory."""
    if not isinstance(sites, TreeSet) and sites.shape[1] <= _MOST_DIRECT_DIMENSIONS:
        return FewDimensions(sites)
    pairs = pairs_of(sites, sites, metric)
    is_held = len(sites) <= _MOST_SITES_HELD // (3 if quick or metric is None else 1)
    return AllPairs(pairs, pairs.matrix(context) if is_held else None)


def _exponent(points: Floats) -> int:
    """Of a unit that keeps squared distances in range."""
    return int(np.frexp(max(points.max(), -points.min()))[1])


class Between(ABC):
    """The distances from each of `size` points to each of some others."""

    size: int

    @abstractmethod
    def strips(self) -> list[range]:
        """Ranges of rows, in order, that make up one task each."""

    @abstractmethod
    def strip(self, rows: range) -> Floats:
        """These rows, as a new array."""

    @abstractmethod
    def matrix(self, context: Context) -> Floats:
        """All rows, where the two sets are one."""

    def lengths(self, values: Floats) -> Floats:
        """The distances that these values stand for."""
        return values


def pairs_of(a: Floats | TreeSet, b: Floats | TreeSet, metric: Metric | None) -> Between:
    """From `a` to `b`, which are of one kind."""
    if isinstance(a, TreeSet) and isinstance(b, TreeSet) and metric is not None:
        return _BetweenTrees(Pairs(metric, a, b))
    return _BetweenPoints(np.asarray(a), np.asarray(b))


class _BetweenTrees(Between):
    def __init__(self, pairs: Pairs) -> None:
        self.size, self.pairs = len(pairs.a), pairs

    def strips(self) -> list[range]:
        return sorted(self.pairs.strips(), key=min)

    def strip(self, rows: range) -> Floats:
        return self._filled(np.ascontiguousarray(self.pairs.strip(rows)))

    def matrix(self, context: Context) -> Floats:
        return self._filled(context.distances(self.pairs.metric, self.pairs.a))

    def _filled(self, values: Floats) -> Floats:
        return values if self.pairs.a.complete else mean_filled(values, axis=1)


class _BetweenPoints(Between):
    """Squared distances, by scikit-learn's matrix products."""

    def __init__(self, a: Floats, b: Floats) -> None:
        self.size, self.exponent = len(a), _exponent(a)
        # Products lose digits far from the origin. Unlike a mean, a point keeps ties exact.
        origin = np.ldexp(b[0], -self.exponent)
        self.a = np.ldexp(a, -self.exponent) - origin
        self.b = self.a if a is b else np.ldexp(b, -self.exponent) - origin
        self.norms = np.einsum("ij,ij->i", self.b, self.b)

    def strips(self) -> list[range]:
        return _cut(self.size, _PRODUCTS_A_STRIP // len(self.b))

    def strip(self, rows: range) -> Floats:
        return self._squares(self.a[rows.start : rows.stop])

    def matrix(self, context: Context) -> Floats:
        return self._squares(self.a)

    def lengths(self, values: Floats) -> Floats:
        return np.ldexp(np.sqrt(values), self.exponent)

    def _squares(self, a: Floats) -> Floats:
        from sklearn.metrics.pairwise import euclidean_distances  # Slow to import.

        return euclidean_distances(a, self.b, Y_norm_squared=self.norms, squared=True)  # type: ignore[no-any-return]


class FewDimensions(Space):
    """Down a k-d tree, the triangle inequality rules out ever more sites. Strips hold squares."""

    def __init__(self, points: Floats) -> None:
        self.size, self.exponent = len(points), _exponent(points)
        self.points = frozen(np.ldexp(points, -self.exponent))
        self.blocks = [np.arange(self.size)]
        while len(self.blocks[0]) > _ROWS_A_BLOCK:
            self.blocks = [half for rows in self.blocks for half in self._halves(rows)]
        self.order = np.concatenate(self.blocks)
        self.axes = np.ascontiguousarray(self.points[self.order].T)

    def strips(self, rows: Ints, radii: Radii) -> Iterator[Strip]:
        """See `Space.strips`."""
        return self._among(self.order, self.axes, rows, radii)

    def lengths(self, values: Floats) -> Floats:
        """See `Space.lengths`."""
        return np.ldexp(np.sqrt(values), self.exponent)

    def _among(self, columns: Ints, axes: Floats, rows: Ints, radii: Radii) -> Iterator[Strip]:
        own = self.points[rows]
        if radii is not everywhere:
            columns, axes = _within_reach(own, columns, axes, radii)
        if len(rows) > _FEWEST_ROWS and len(rows) * len(columns) > _CELLS_A_STRIP:
            for half in self._halves(rows):
                yield from self._among(columns, axes, half, radii)
        else:
            order = _winding_order(own)
            yield Strip(rows[order], columns, _between(own[order], axes))

    def _halves(self, rows: Ints) -> list[Ints]:
        own = self.points[rows].T.copy()
        return np.array_split(rows[own[np.ptp(own, axis=1).argmax()].argsort()], 2)


class AllPairs(Space):
    """Every distance, a few rows at a time: from the `held` matrix, or else computed anew."""

    def __init__(self, pairs: Between, held: Floats | None) -> None:
        self.size, self.pairs, self.held = pairs.size, pairs, held
        strips = pairs.strips() if held is None else _cut(self.size, _CELLS_A_STRIP // self.size)
        self.blocks = [np.array(rows) for rows in strips]

    def strips(self, rows: Ints, radii: Radii) -> Iterator[Strip]:
        """See `Space.strips`."""
        span = range(rows[0], rows[-1] + 1)
        values = self.pairs.strip(span) if self.held is None else self.held[rows]
        values[np.arange(len(rows)), rows] = 0
        yield Strip(rows, np.arange(self.size), values)

    def lengths(self, values: Floats) -> Floats:
        """See `Space.lengths`."""
        return self.pairs.lengths(values)


class Scaled(Space):
    """Local scaling: each distance over the smaller of its two sites' `radii`.

    In many dimensions the nearest neighbours of a diffuse sample all lie in a tight one. Scaled,
    two sites are near only if they are so for both, which favours sites of like density.
    """

    def __init__(self, space: Space, radii: Floats) -> None:
        self.size, self.blocks, self.space, self.radii = space.size, space.blocks, space, radii

    def strips(self, rows: Ints, radii: Radii) -> Iterator[Strip]:
        """See `Space.strips`. No site can be ruled out before its distance is scaled."""
        for strip in self.space.strips(rows, everywhere):
            scale_locally(strip.values, self.radii[strip.rows], self.radii[strip.columns])
            yield strip


def scale_locally(values: Floats, row_radii: Floats, column_radii: Floats) -> None:
    """See `Scaled`. Where sites are too few to have radii, nothing changes."""
    if np.isfinite(column_radii).all():
        values /= np.minimum.outer(row_radii, column_radii)


def _within_reach(own: Floats, columns: Ints, axes: Floats, radii: Radii) -> tuple[Ints, Floats]:
    """The `columns` that may be neighbours of `own` points; all, if too few could be ruled out."""
    middle = (own.min(axis=0) + own.max(axis=0)) / 2
    centre = own[[((own - middle) ** 2).sum(axis=1).argmin()]]
    around, spread = _between(centre, axes), ((own - centre) ** 2).sum(axis=1).max()
    if np.count_nonzero(around > 4 * spread) < _LEAST_PRUNED * len(columns):
        return columns, axes
    reach = np.sqrt(radii(columns, around).max()) + 2 * np.sqrt(spread)
    near = np.flatnonzero(around[0] <= _BOUND_SLACK * reach**2)
    if len(near) > (1 - _LEAST_PRUNED) * len(columns):
        return columns, axes
    return columns[near], axes.take(near, axis=1)


def _between(queries: Floats, axes: Floats) -> Floats:
    strip = np.empty((len(queries), axes.shape[1]))
    squared_distances(queries, axes, strip)
    return strip


def _cut(size: int, most: int) -> list[range]:
    return [range(size)[part] for part in spans(size, most)]


def _winding_order(points: Floats) -> Ints:
    """To and fro along the two widest axes, so that successive points are close."""
    axes = np.argsort(-np.ptp(points, axis=0))[:2]
    lanes = points[:, axes[0]].argsort().argsort() // int(1.5 * len(points) ** 0.5)
    return np.lexsort((np.where(lanes % 2, 1, -1) * points[:, axes[-1]], lanes))
