"""Lower bounds on a geodesic's score, from the log map at one of its points.

There the geodesic is straight and no distance is longer, so a tree is at least as far from the
geodesic as its vector is from a segment. That needs only inner products.
"""

import numpy as np

from treecli.api import Floats, GeodesicMetric, Ints, TreeSet
from treecli_pca.directions import directions, free_coordinates


class Bounds:
    """For the geodesics from one base to some of `trees`, their `ends`."""

    def __init__(self, metric: GeodesicMetric, base: TreeSet, trees: TreeSet) -> None:
        found = directions(metric, base, trees)
        self._own = found.own.reshape(len(trees), -1)
        self._free = free_coordinates(trees, found.free) if found.free.any() else None
        self._squares = found.distances**2

    def residuals(self, ends: Ints, rows: Ints) -> Floats:
        """(ends, rows) bounds on the squared distance from each of `rows` to each geodesic."""
        vectors = self._own[ends]
        # numpy halves the work where both factors are one array.
        products = vectors @ (vectors if np.array_equal(ends, rows) else self._own[rows]).T
        if self._free is not None:
            products += (self._free[ends] @ self._free[rows].T).toarray()
        lengths = self._squares[ends, None]
        positions = (products / np.where(lengths > 0, lengths, 1)).clip(0, 1)
        return self._squares[rows] - positions * (2 * products - lengths * positions)  # type: ignore[no-any-return]

    def scores(self, ends: Ints, rows: Ints, weights: Floats, ceiling: float = np.inf) -> Floats:
        """The weighted sums of the `residuals`; or looser bounds, where those reach `ceiling`."""
        if self._free is not None or 2 * self._own.shape[1] > len(rows):
            return self.residuals(ends, rows) @ weights
        scores = self._to_lines(ends, rows, weights)
        hopeful = scores < ceiling
        scores[hopeful] = self.residuals(ends[hopeful], rows) @ weights
        return scores

    def _to_lines(self, ends: Ints, rows: Ints, weights: Floats) -> Floats:
        """The same for whole lines, which needs no pairs: Σ |v|² - e'(Σ v v')e / |e|²."""
        scaled, lengths = self._own[rows] * np.sqrt(weights)[:, None], self._squares[ends]
        units = self._own[ends] / np.sqrt(np.where(lengths > 0, lengths, 1))[:, None]
        return self._squares[rows] @ weights - np.vecdot(units @ (scaled.T @ scaled), units)  # type: ignore[no-any-return]


def with_ends(trees: TreeSet, rows: Ints, ends: Ints) -> tuple[TreeSet, Ints, Ints]:
    """The trees that are among `rows` or `ends`, each once, and the same indices into those."""
    used = np.union1d(rows, ends)
    some = trees if len(used) == len(trees) else trees[used]
    return some, used.searchsorted(rows), used.searchsorted(ends)


def bound_at_midpoint(shared: tuple[GeodesicMetric, TreeSet, Ints, Floats], pair: Ints) -> float:
    """Far tighter than the bound at an end, as most trees project near the middle."""
    metric, trees, rows, weights = shared
    middle = metric.points(trees[pair[0]], trees[pair[1]], np.array([0.5]))
    return float(Bounds(metric, middle, trees).residuals(pair, rows).min(axis=0) @ weights)
