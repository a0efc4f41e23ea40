"""What differs between two sets under one metric: their means, variances and spreads.

With μ a set's mean, a tree's radius is d(T, μ). The set's variance is the mean of the squared
radii, and its spread the mean of the radii. Arrays are (side, division, tree) or a prefix of that.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from treecli.api import (
    Bools,
    Context,
    Floats,
    GeodesicMetric,
    InputError,
    Ints,
    MeanEstimator,
    TreeSet,
    View,
    joint_p_value,
    offsets_of,
)
from treecli_twosample.looks import distances
from treecli_twosample.outcomes import Comparison, Settings
from treecli_twosample.units import Units, permute

TESTS = ("mean", "variance", "spread", "energy")
COLUMNS = ("statistic", "p_value", "effect_size", "score")

_TIE = 1e-11
_NEGLIGIBLE = 1e-6  # Of the pooled scale: a standard error is at least this.
_MOST_TAXA = 1000  # For exact means, which can take minutes beyond. Centroids then stand in.
_TREES_A_MEAN = 5000  # Chance then puts two means √(2 / 5000) = 0.02 standard deviations apart.
_DIVISIONS_A_TASK = 125
_ESTIMATED_DIVISIONS_A_TASK = 4


class Centres(NamedTuple):
    """The distance between the two means of each division, and the radii on each side."""

    apart: Floats
    radii: Floats


@dataclass(frozen=True, eq=False)
class Pool:
    """Trees that are ready to be divided between two sides.

    Attributes:
        view: The trees and their metric.
        squares: Their squared distances.
        estimator: None for centroids.
        seed: For the estimator, and for ties between set means.
    """

    view: View
    squares: Floats
    estimator: MeanEstimator | None
    seed: int

    def to_sides(self, sides: Bools) -> Floats:
        """Each tree's mean squared distance to the trees of each side."""
        first = sides[0].astype(np.float64) @ self.squares
        sums = np.array([first, self._row_sums - first])
        return np.asarray(sums / sides.sum(axis=2, keepdims=True))

    def centres(self, sides: Bools, to_sides: Floats) -> Centres:
        """By the pool's kind of mean."""
        if self.estimator is None:
            return centroids(sides, to_sides)
        if self.estimator.name == "set":  # The distances at hand are all that it needs.
            return self._set_means(sides, to_sides)
        return estimated_means(Context(self.seed), self.view, self.estimator, sides, self._start)

    def _set_means(self, sides: Bools, to_sides: Floats) -> Centres:
        variances = np.where(sides, to_sides, np.inf)
        tied = variances <= variances.min(axis=2, keepdims=True) + _TIE * to_sides.max()
        # Ties go by lot: file order would tell the observed division from the others.
        priority = np.random.default_rng(self.seed).permutation(len(self.squares))
        means = priority[tied[..., priority].argmax(axis=2)]
        return Centres(np.sqrt(self.squares[means[0], means[1]]), np.sqrt(self.squares[means]))

    @cached_property
    def _row_sums(self) -> Floats:
        return np.asarray(self.squares.sum(axis=1))

    @cached_property
    def _start(self) -> TreeSet | None:
        work = Context(self.seed), self.view.trees, self.view.metric
        return self.estimator.estimate(*work).tree if self.estimator else None


def centroids(sides: Bools, to_sides: Floats) -> Centres:
    """The means that the distances imply if space is flat (Anderson 2006), by Huygens' theorem.

    A side's variance is half its mean squared distance. From any point, the mean squared distance
    to its trees is that variance plus the squared distance to its centroid.
    """
    variances = _mean(to_sides, sides) / 2
    apart = _mean(to_sides[0], sides[1]) - variances.sum(axis=0)
    rounding = _TIE * to_sides.max()
    return Centres(_root(apart, rounding), _root(to_sides - variances[..., None], rounding))


def estimated_means(
    context: Context, view: View, estimator: MeanEstimator, sides: Bools, start: TreeSet | None
) -> Centres:
    """Two estimates for each division."""
    apart, radii = np.empty(sides.shape[1]), np.zeros(sides.shape)
    for division in range(len(apart)):
        means = []
        for side, members in enumerate(sides[:, division]):
            means.append(estimator.estimate(context, view.trees[members], view.metric, start))
            radii[side, division, members] = means[-1].distances
        apart[division] = view.metric.block(means[0].tree, means[1].tree)[0, 0]
    return Centres(apart, radii)


def scores(shared: tuple[Pool, Units, Floats], divisions: Ints) -> Floats:
    """(mean, variance or spread, divisions): Welch's t, with errors from the scatter of units.

    The third of `shared` is `sums_of_squares_within`. The last two scores keep their signs.
    """
    pool, units, within = shared
    held = np.array([divisions == 0, divisions == 1])
    sides = held.repeat(units.sizes, axis=2)
    to_sides, counts = pool.to_sides(sides), sides.sum(axis=2)
    apart, radii = pool.centres(sides, to_sides)
    variances, spreads = _mean(radii**2, sides), _mean(radii, sides)

    unit = to_sides.max() or 1  # Fourth powers of huge lengths would overflow.
    # The squared error of a side's average is its sum of squares between units over n (m - 1).
    divisors = counts * np.maximum(held.sum(axis=2) - 1, 1)
    of_mean = np.maximum(counts * _mean(to_sides, sides) / 2 - held @ within, 0) / divisors
    of_variance, of_spread = (
        (units.sum(values - average[..., None], 2) ** 2 * held) @ (1 / units.sizes) / divisors
        for values, average in ((radii**2 / unit, variances / unit), (radii, spreads))
    )
    errors = np.sqrt(np.sum([of_mean, of_variance, of_spread], axis=1)) * [[1], [unit], [1]]
    scale = np.sqrt(_mean(to_sides.mean(axis=0), np.ones_like(sides[0])))
    errors = np.maximum(errors, _NEGLIGIBLE * np.where(scale > 0, scale, 1) ** [[1], [2], [1]])
    # Trees lie nearer to their own mean than to the true one, by the mean's squared error.
    unbiased = np.subtract(*variances + of_mean), np.subtract(*np.sqrt(spreads**2 + of_mean))
    return np.asarray(np.array([apart, *unbiased]) / errors)


def sums_of_squares_within(squares: Floats, units: Units) -> Floats:
    """For each unit, Σ d² over its ordered pairs / (2 size)."""
    bounds = offsets_of(units.sizes).tolist()
    sums = [squares[start:stop, start:stop].sum() for start, stop in pairwise(bounds)]
    return np.asarray(np.array(sums) / (2 * units.sizes))


class Measures(NamedTuple):
    """`tests` by name and column, each set's variance and spread, and each division's scores."""

    tests: dict[str, dict[str, Any]]
    sets: list[dict[str, float]]
    scores: dict[str, Floats]
    sampled: int | None


def measure(context: Context, comparison: Comparison, settings: Settings) -> Measures:
    """The four tests of two sets, in the last view. Means are exact where the metric has them."""
    view, outcome, estimator = comparison.views[-1], comparison.leading, settings.estimator
    if estimator is not None and estimator.name != "set" and not view.trees.complete:
        raise InputError(
            f"the estimator '{estimator.name}' needs trees on the same taxa; leave --estimator out"
        )
    sampled = len(view.trees) > comparison.most_trees
    most = comparison.most_trees // 2 if sampled else sys.maxsize
    ways = [units.thinned(most) for units in outcome.ways or [outcome.units]]
    used = np.unique(np.concatenate([units.trees for units in ways]))
    rows = used if sampled else np.arange(len(view.trees))
    matrix = distances(context, view.metric, view.trees[rows] if sampled else view.trees)
    sides = np.array([[rows < comparison.starts[1]], [rows >= comparison.starts[1]]])
    pool = Pool(view._replace(trees=view.trees[rows]), matrix**2, estimator, context.seed)
    has_means = isinstance(view.metric, GeodesicMetric) and view.trees.complete
    if estimator is None and has_means and (settings.exact or len(view.trees.taxa) <= _MOST_TAXA):
        tests, sets = _exact_statistics(context, view, int(comparison.starts[1]), settings.exact)
    else:
        tests, sets = _statistics(pool.centres(sides, pool.to_sides(sides)), sides)
    across, within = mean_distances(matrix, sides[1, 0].astype(np.int64))
    energy = max(2 * (across - within), 0)
    tests["energy"] = {"statistic": energy, "effect_size": _ratio(energy, 2 * across, 0)}

    null: dict[str, Floats] = {}
    if outcome.scores:
        tried = [_null(context, pool, rows, units, settings.permutations) for units in ways]
        for name, *scored in zip(TESTS, *tried, strict=False):
            null[name] = max(scored, key=lambda own: joint_p_value(own[0], own[1:]))
        null["energy"] = outcome.scores[view.name, view.metric.name]
    return Measures(tests, sets, null, len(rows) if sampled else None)


def mean_distances(matrix: Floats, sets: Ints) -> tuple[float, float]:
    """Between trees of different sets, and within a set, a tree with itself included."""
    shares = (sets == np.arange(sets.max() + 1)[:, None]) / np.bincount(sets)[:, None]
    means = shares @ matrix @ shares.T
    return float(means[~np.eye(len(means), dtype=bool)].mean()), float(means.diagonal().mean())


def _null(context: Context, pool: Pool, rows: Ints, units: Units, permutations: int) -> Floats:
    """`pool` holds the pooled trees `rows`, among which are those of `units`."""
    kept = np.searchsorted(rows, units.trees)
    view = pool.view._replace(trees=pool.view.trees[kept])
    pool = replace(pool, view=view, squares=pool.squares[np.ix_(kept, kept)])
    by_matrix = pool.estimator is None or pool.estimator.name == "set"
    size = _DIVISIONS_A_TASK if by_matrix else _ESTIMATED_DIVISIONS_A_TASK
    shared = pool, units, sums_of_squares_within(pool.squares, units)
    null = permute(context, scores, shared, units, permutations, size)
    # A smaller side has a poorer mean and a skewed variance, which moves these scores off 0.
    if units.counts[0] != units.counts[1]:
        null[1:] -= np.median(null[1:], axis=1, keepdims=True)
    return np.where(abs(null) > 1e-7, abs(null), 0)


def _exact_statistics(
    context: Context, view: View, first: int, use_all: bool
) -> tuple[dict[str, Any], list[dict[str, float]]]:
    """From the Fréchet means of the `first` trees and of the rest."""
    sides = np.zeros((2, 1, len(view.trees)), np.bool_)
    for side, rows in zip(sides, np.split(np.arange(len(view.trees)), [first]), strict=True):
        side[0, rows[:: 1 if use_all else -(-len(rows) // _TREES_A_MEAN)]] = True
    if not sides.any(axis=0).all():
        context.note(f"the means are of at most {_TREES_A_MEAN:,} trees a set; --exact uses all")
    exact = context.component("estimator", "frechet")
    return _statistics(estimated_means(context, view, exact, sides, None), sides)


def _statistics(centres: Centres, sides: Bools) -> tuple[dict[str, Any], list[dict[str, float]]]:
    apart = float(centres.apart[0])
    variances, spreads = (_mean(centres.radii**power, sides)[:, 0].tolist() for power in (2, 1))
    deviation = (sum(variances) / 2) ** 0.5
    tests = {"mean": {"statistic": apart, "effect_size": _ratio(apart, deviation, 0)}}
    for name, (first, second) in (("variance", variances), ("spread", spreads)):
        tests[name] = {"statistic": abs(first - second), "effect_size": _ratio(first, second, 1)}
    return tests, [{"variance": v, "spread": s} for v, s in zip(variances, spreads, strict=True)]


def _mean(values: Floats, sides: Bools) -> Floats:
    return np.asarray((values * sides).sum(axis=-1) / sides.sum(axis=-1))


def _root(squares: Floats, rounding: float) -> Floats:
    return np.sqrt(np.where(squares > rounding, squares, 0))


def _ratio(top: float, bottom: float, neither: float) -> float | None:
    return top / bottom if bottom else None if top else float(neither)
