"""One map: which items choose its axes, where all of them lie, and how faithful it is."""

from dataclasses import dataclass

import numpy as np

from treecli.api import (
    Context,
    Distances,
    Floats,
    Ints,
    Metric,
    Points,
    TreeSet,
    View,
    counted,
    mean_filled,
    spans,
)
from treecli_pca.maps.scaling import Features, Frame

_MOST_CHECKED = 300
_MOST_FOR_ALL_PAIRS = 2000
_MOST_PAIRS_TIMES_TAXA = 50_000_000  # For geodesics, which the lengths map can do without.
_MOST_TAXA_FOR_GEODESICS = 20_000
_MOST_FITTED_ROWS = 10_000
_PAIRS = 4_000_000  # To landmarks, within the bounds below.
_LANDMARKS = 50, 1000
_SECONDS_A_BLOCK, _MOST_ROWS_A_BLOCK = 0.1, 5000
_USUAL = 0.9  # The usual radius holds this share of the items; it is measured from the medoid.
_FAR = 2.5  # Outliers lie beyond this many usual radii.
_RIM = 1.25


@dataclass(frozen=True)
class Map:
    """Coordinates, with the `true` and `mapped` distances of some pairs.

    `outliers` are indices, farthest first, and `farness` their distances in usual radii.
    `fitted` counts the items that chose the axes, if not all did.
    """

    name: str
    measure: str
    coordinates: Floats
    true: Floats
    mapped: Floats
    outliers: Ints
    farness: Floats
    robust: bool
    fitted: int | None


class Mapper:
    """Maps `count` items.

    If `robust`, an outlier weighs on the axes as it would from the usual radius, and is put just
    beyond all other items, in the direction of its projection.
    """

    def __init__(
        self, context: Context, count: int, dimensions: int, landmarks: int | None, robust: bool
    ) -> None:
        self.context, self.count, self.dimensions, self.robust = context, count, dimensions, robust
        self.landmarks = landmarks
        self.checked = self._sample(_MOST_CHECKED, "checked")

    def of_points(self, points: Points, name: str, measure: str) -> Map:
        features = Features.of_points(points.values)
        fitted = self.landmarks or (_MOST_FITTED_ROWS if self.robust else self.count)
        true = _euclidean(points.values[self.checked])
        return self._of_features(name, measure, features, true, fitted)

    def of_distances(self, matrix: Distances) -> Map:
        true = matrix.values[np.ix_(self.checked, self.checked)]
        farness = _farness(matrix.values[self._medoid(true)])
        marks = self._sample(self.landmarks or self.count, "landmarks")
        columns = matrix.values if len(marks) == self.count else matrix.values[:, marks]
        between = columns if len(marks) == self.count else columns[marks]
        coordinates = Frame.of(between, np.ones(len(marks)), self.dimensions).place(columns)
        return self._map("distances", "the given distances", coordinates, true, farness, len(marks))

    def of_view(self, view: View) -> Map:
        """A default view is mapped from coordinates where it can be, which needs no pairs."""
        name, metric, trees = view
        if self.robust and not trees.complete:
            profiles = self.context.run("profiles", trees=trees).outputs["points"]
            return self.of_points(profiles, name, "edge profiles")
        if self.robust and metric.uses_lengths and len(trees.taxa) > _MOST_TAXA_FOR_GEODESICS:
            features = Features.of_lengths(trees, metric.uses_pendant)
            checked, fitted = features.of(self.checked), self.landmarks or _MOST_FITTED_ROWS
            true = np.array([checked.radii(row) for row in range(len(self.checked))])
            return self._of_features(name, "branch score", features, true, fitted)
        true = mean_filled(self.context.distances(metric, trees[self.checked]))
        if self.robust and not metric.uses_lengths:
            features, fitted = Features.of_splits(trees), self.landmarks or _MOST_FITTED_ROWS
            return self._of_features(name, "√RF", features, np.sqrt(true), fitted)
        most = np.sqrt(2 * _MOST_PAIRS_TIMES_TAXA / len(trees.taxa))
        most = min(_MOST_FOR_ALL_PAIRS, max(most, _MOST_CHECKED))
        if self.robust and not self.landmarks and self.count > most:
            features = Features.of_lengths(trees, metric.uses_pendant)
            measure = "branch score, checked against BHV"
            return self._of_features(name, measure, features, true, _MOST_FITTED_ROWS)
        return self._of_pairs(view, true)

    def _of_features(
        self, name: str, measure: str, features: Features, true: Floats, most: int
    ) -> Map:
        farness = _farness(features.radii(self._medoid(true)))
        fitted = self._sample(most, "landmarks")
        coordinates = features.components(fitted, self._weights(farness), self.dimensions)
        return self._map(name, measure, coordinates, true, farness, len(fitted))

    def _of_pairs(self, view: View, true: Floats) -> Map:
        """Under a metric that ignores lengths, a topology is measured once for all its trees."""
        name, metric, trees = view
        everything = np.arange(self.count)
        firsts, which = (everything, everything) if metric.uses_lengths else trees.topologies
        distinct = trees if len(firsts) == self.count else trees[firsts]
        radii = self.context.distances(metric, distinct, trees[self._medoid(true)])
        farness = _farness(mean_filled(radii)[which, 0])
        affordable = max(int(np.clip(_PAIRS // len(firsts), *_LANDMARKS)), 2 * self.dimensions)
        is_small = len(firsts) <= _MOST_FOR_ALL_PAIRS
        fitted = self._sample(
            self.landmarks or (self.count if is_small else affordable), "landmarks"
        )
        marks, mark = np.unique(which[fitted], return_inverse=True)
        between = self.context.distances(metric, distinct[marks])
        if unknown := int(np.isnan(between).sum()) // 2:
            self.context.warn(
                f"{counted(unknown, 'pair')} of trees share under four taxa and have no distance; "
                "the map gives them the mean one. Without --metric no pair is needed"
            )
        between = mean_filled(between)
        frame = Frame.of(
            between,
            np.bincount(mark, self._weights(farness)[fitted]).astype(float),
            self.dimensions,
        )
        if len(marks) == len(firsts):
            placed = frame.place(between)
        else:
            size = min(_SECONDS_A_BLOCK / (len(marks) * metric.cost(trees)), _MOST_ROWS_A_BLOCK)
            blocks = spans(len(firsts), size)
            shared = metric, distinct, distinct[marks], frame
            placed = np.vstack(list(self.context.map(_place, shared, blocks, "placing trees")))
        measure = "BHV distance" if self.robust else f"the metric {metric.name}"
        return self._map(name, measure, placed[which], true, farness, len(fitted))

    def _map(
        self, name: str, measure: str, coordinates: Floats, true: Floats, farness: Floats,
        fitted: int,
    ) -> Map:  # fmt: skip
        outliers = np.flatnonzero(farness > _FAR)
        outliers = outliers[np.argsort(-farness[outliers], kind="stable")]
        judged = ~(self.robust & (farness[self.checked] > _FAR))
        pairs = np.triu(np.outer(judged, judged), 1)
        if self.robust and len(outliers):
            # An outlier's distance lies mostly off the map, so its projection may be anywhere.
            radii = np.linalg.norm(coordinates, axis=1)
            rim = _RIM * np.delete(radii, outliers).max()
            coordinates[outliers[radii[outliers] == 0], 0] = 1
            coordinates[outliers] *= rim / np.linalg.norm(coordinates[outliers], axis=1)[:, None]
        mapped = _euclidean(coordinates[self.checked])
        return Map(
            name, measure, coordinates, true[pairs], mapped[pairs], outliers, farness[outliers],
            self.robust, fitted if fitted < self.count else None,
        )  # fmt: skip

    def _weights(self, farness: Floats) -> Floats:
        return np.where(self.robust & (farness > _FAR), farness, 1) ** -2.0

    def _medoid(self, true: Floats) -> int:
        return int(self.checked[true.sum(axis=1).argmin()])

    def _sample(self, size: int, purpose: str) -> Ints:
        rng = self.context.rng(purpose)
        return np.sort(rng.choice(self.count, min(size, self.count), replace=False))


def _farness(radii: Floats) -> Floats:
    """Distances from the medoid in usual radii; 0 if nearly all items are the medoid's copies."""
    usual = np.quantile(radii, _USUAL, method="lower") if len(radii) >= 10 else 0
    return radii / usual if usual else np.zeros(len(radii))


def _place(shared: tuple[Metric, TreeSet, TreeSet, Frame], rows: slice) -> Floats:
    metric, trees, marks, frame = shared
    distances = Context().distances(metric, trees[rows], marks)
    return frame.place(np.where(np.isnan(distances), np.sqrt(frame.offsets), distances))


def _euclidean(points: Floats) -> Floats:
    return np.array([np.linalg.norm(points - point, axis=1) for point in points])
