"""The ways to look at the pool, and their sites: the points that a view cannot tell apart."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from treecli.api import (
    Context,
    Floats,
    GeodesicMetric,
    InputError,
    Ints,
    Metric,
    Points,
    TreeSet,
    Words,
    spans,
)
from treecli_ddbc.pool import Pool, Sample

_FEW_COLUMNS = 3
_UNEQUAL_SCALES = 2  # The ratio of two columns' deviations from which standardising matters.
_BEYOND_DOUBT = 50  # Student's t²: by chance under 2e-6, even with 10 points a side.
_EDGES_AT_ONCE = 1 << 17
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class View:
    """Trees under a metric, or points under the Euclidean distance."""

    name: str
    items: Sample
    metric: Metric | None = None

    @property
    def is_flat(self) -> bool:
        """Whether it has so few dimensions that it can be drawn, and that no point is a hub."""
        return isinstance(self.items, Points) and len(self.items.columns) <= _FEW_COLUMNS

    @property
    def ignores_lengths(self) -> bool:
        """Whether it is of trees, and sees only their topology."""
        return self.metric is not None and not self.metric.uses_lengths

    @cached_property
    def sites(self) -> Ints:
        """Each point's site."""
        if isinstance(self.items, Points):
            return sites_of(self.items.values)
        assert self.metric is not None
        return numbered(_tree_keys(self.items, self.metric))

    def at(self, points: Ints) -> TreeSet | Floats:
        """These trees, or the coordinates of these points."""
        return self.items[points] if isinstance(self.items, TreeSet) else self.items.values[points]


def views_of(
    context: Context, pool: Pool, metric: Metric | None, effective_size: float | None = None
) -> list[View]:
    """Topology and lengths, unless a metric is named; for a table, its columns as given.

    With the pool's `effective_size`, columns of unequal scales are also seen standardised.
    """
    if isinstance(pool.items, TreeSet):
        found = context.views(pool.items, metric, matched=pool.matched)
        return [View(view.name, view.trees, view.metric) for view in found]
    # Within one topology, BHV distance is Euclidean.
    if metric is not None and not (isinstance(metric, GeodesicMetric) and metric.is_bhv):
        raise InputError(
            f"the metric '{metric.name}' is for trees, and {pool.titles[0]} is a table, whose "
            "distances are Euclidean; leave out --metric"
        )
    views = [View("raw", pool.items)]
    if effective_size is not None:
        values = pool.items.values / (abs(pool.items.values).max(axis=0) + np.finfo(float).tiny)
        scales = _deviations(values, len(pool.x), effective_size)
        varies = scales > 1e-12
        units = (scales * abs(pool.items.values).max(axis=0))[varies]
        if units.max(initial=0) > _UNEQUAL_SCALES * units.min(initial=np.inf):
            standard = replace(
                pool.items, values=values * varies / np.where(varies, scales, 1) + 0.0
            )
            views.append(View("standardised", standard))
    return views


def _deviations(values: Floats, first: int, effective_size: float) -> Floats:
    """Each column's, without regard to labels, as permutations need.

    A shift would shrink its own column. So where one is beyond doubt, the deviation is that within
    the samples.
    """
    total = values.var(axis=0)
    within = sum(len(part) * part.var(axis=0) for part in np.split(values, [first])) / len(values)
    shifted = (total - within) * (effective_size - 2) > _BEYOND_DOUBT * within
    return np.sqrt(np.where(shifted, np.maximum(within, total / 100), total))  # type: ignore[no-any-return]


def sites_of(values: np.ndarray) -> Ints:
    """A number for each distinct row."""
    return numbered(np.ascontiguousarray(values).view(f"V{values[0].nbytes}").ravel())


def numbered(keys: np.ndarray) -> Ints:
    """Each key's rank among the distinct keys, which the order of the points cannot change."""
    return np.unique(keys, return_inverse=True)[1]


def first_points(sites: Ints) -> Ints:
    """The first point at each site."""
    firsts = np.full(sites.max() + 1, len(sites))
    np.minimum.at(firsts, sites, np.arange(len(sites)))
    return firsts


def _tree_keys(trees: TreeSet, metric: Metric) -> Words:
    """A 64-bit hash of as much of each tree as the metric sees: a sum over its edges."""
    rng = np.random.default_rng(0)
    of_splits, of_taxa = (
        rng.integers(1 << 63, size=n, dtype=np.uint64) for n in (len(trees.splits), len(trees.taxa))
    )
    keys = np.empty(len(trees), np.uint64)
    for some in spans(len(trees), _EDGES_AT_ONCE / len(trees.taxa)):
        offsets = trees.offsets[some.start : some.stop + 1]
        edges = slice(offsets[0], offsets[-1])
        inner, tips = of_splits[trees.ids[edges]], of_taxa * trees.present[some]
        for number in range(trees.dimension):
            if metric.uses_lengths:
                _mix(inner, trees.lengths[edges, number])
            if metric.uses_pendant:
                _mix(tips, trees.pendant[some, :, number])
        sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(inner)])
        keys[some] = np.diff(sums[offsets - offsets[0]]) + tips.sum(axis=1)
    return keys


def _mix(keys: Words, values: Floats) -> None:
    keys ^= values.view(np.uint64)
    keys ^= keys >> np.uint64(32)
    keys *= _ODD
    keys ^= keys >> np.uint64(32)
