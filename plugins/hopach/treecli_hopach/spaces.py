"""What is clustered: some items and a distance between them, for each view of the input."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from treecli.api import (
    Context,
    Distances,
    Floats,
    InputError,
    Ints,
    Metric,
    Points,
    TreeSet,
    mean_filled,
)
from treecli_hopach import bootstrap, rows
from treecli_hopach.discreteness import Grain

Items = TreeSet | Points | Distances

_MOST_TREES = 2000
_MOST_ROWS = 5000


@dataclass(frozen=True)
class Space(ABC):
    """A view, the name of its distance, and the most items that are clustered without sampling."""

    context: Context
    view: str
    measure: str | None
    most: float

    @abstractmethod
    def within(self, items: Ints) -> Floats:
        """The matrix of some items."""

    @abstractmethod
    def between(self, items: Ints, others: Ints) -> Floats:
        """Distances from `items` to a few `others`."""

    @abstractmethod
    def resampler(self) -> bootstrap.Resample:
        """How to draw a bootstrap replicate of the distances."""

    def grain(self, items: Ints) -> Grain:
        return Grain()

    def copies(self) -> tuple[Ints, Ints] | None:
        """Where many items are expected to be equal: the first of each kind, and each's kind."""
        return None


@dataclass(frozen=True)
class _Given(Space):
    matrix: Floats

    def within(self, items: Ints) -> Floats:
        return self.matrix  # Never sampled.

    def between(self, items: Ints, others: Ints) -> Floats:
        return np.asarray(self.matrix[np.ix_(items, others)])

    def resampler(self) -> bootstrap.Resample:
        raise InputError("--bootstrap needs the trees or the table, not their distances")


@dataclass(frozen=True)
class _Rows(Space):
    values: Floats
    prepared: Floats
    kind: str

    def within(self, items: Ints) -> Floats:
        return rows.distances_within(self.context, self.prepared[items], self.kind)

    def between(self, items: Ints, others: Ints) -> Floats:
        return rows.distances(self.prepared[items], self.prepared[others], self.kind)

    def resampler(self) -> bootstrap.Resample:
        return bootstrap.over_columns(self.values, self.kind)


class _Profiles(_Rows):
    def grain(self, items: Ints) -> Grain:
        return Grain(profiles=self.values[items])


@dataclass(frozen=True)
class _Trees(Space):
    trees: TreeSet
    metric: Metric

    def within(self, items: Ints) -> Floats:
        return self._known(self.context.distances(self.metric, self.trees[items]))

    def between(self, items: Ints, others: Ints) -> Floats:
        return self._known(
            self.context.distances(self.metric, self.trees[items], self.trees[others])
        )

    def resampler(self) -> bootstrap.Resample:
        return bootstrap.over_splits(self.trees, self.metric)

    def grain(self, items: Ints) -> Grain:
        if self.metric.uses_lengths:
            return Grain()
        apart = self.context.distances(self.context.component("metric", "rf"), self.trees[items])
        return Grain(adjacent=bool(((apart > 0) & (apart <= 2)).any()))

    def copies(self) -> tuple[Ints, Ints] | None:
        return None if self.metric.uses_lengths else self.trees.topologies

    def _known(self, distances: Floats) -> Floats:
        if self.trees.complete or not np.isnan(distances).any():
            return distances
        self.context.warn(
            "some trees share under four taxa and have no distance, so they are given the mean "
            "one; without --metric no pair of trees is needed"
        )
        return mean_filled(distances)


def spaces_of(context: Context, items: Items, metric: Metric | str | None) -> list[Space]:
    """One space, or for trees without a named metric the topology's and then the lengths'."""
    if isinstance(items, Distances):
        if metric is not None:
            raise InputError("--metric needs the trees or the table, not their distances")
        return [_Given(context, "distances", None, np.inf, items.values)]
    if isinstance(items, Points):
        if isinstance(metric, Metric):
            raise InputError(
                f"the metric '{metric.name}' is for trees and {items.source or 'the input'} is a "
                "table; use --metric euclidean, cosine or correlation"
            )
        if metric is None:
            context.note("comparing rows by Euclidean distance; R's hopach uses --metric cosine")
        kind = metric or "euclidean"
        prepared = rows.prepare_table(items, kind)
        return [_Rows(context, kind, kind, _MOST_ROWS, items.values, prepared, kind)]
    if isinstance(metric, str):
        raise InputError(
            f"the metric '{metric}' is for tables; for trees leave it out, or use one such as rf"
        )
    views = context.views(items, metric)
    if metric is None and not items.complete:
        profiles = context.run("profiles", trees=views[0].trees).outputs["points"].values
        name, prepared = views[0].name, rows.prepare(profiles, "euclidean")
        return [_Profiles(context, name, "profile", _MOST_TREES, profiles, prepared, "euclidean")]
    for view in views:
        view.metric.check(view.trees)
    return [_Trees(context, v.name, v.metric.name, _MOST_TREES, v.trees, v.metric) for v in views]
