"""The score of the geodesic between two of the trees: the sum of the squared residuals."""

from typing import NamedTuple

import numpy as np

from treecli.api import Context, Floats, GeodesicMetric, Ints, TreeSet, spans
from treecli_pca.bounds import bound_at_midpoint, with_ends
from treecli_pca.projecting import project_all

ROUNDING = 1e-12  # Of a sum of squared distances.

_CELLS_AT_ONCE = 1 << 21
_FEWEST_AT_ONCE = 2
_WORTH_A_BOUND = 5000  # Trees times their `differing_edges`; fewer are projected as quickly.


class Best(NamedTuple):
    """A score, and the indices of the two trees that give it."""

    score: float
    pair: tuple[int, int]

    @classmethod
    def among(cls, scores: Floats, pairs: Ints) -> "Best":
        """The first pair with the least score."""
        first, second = sorted(pairs[scores.argmin()].tolist())
        return cls(float(scores.min()), (first, second))


def differing_edges(trees: TreeSet) -> float:
    """What a geodesic counts for in a budget: one more than the edges that two trees differ in."""
    frequencies = trees.split_frequencies()
    return 1 + float((frequencies * (1 - frequencies)).sum())


def best_of(context: Context, metric: GeodesicMetric, trees: TreeSet, pairs: Ints) -> Best:
    """The best of `pairs`, each scored in full."""
    scores = [
        (project_all(context, metric, trees, pairs[part], trees)[1] ** 2).sum(axis=1)
        for part in spans(len(pairs), _CELLS_AT_ONCE / len(trees))
    ]
    return Best.among(np.concatenate(scores), pairs)


def best_of_likely(context: Context, metric: GeodesicMetric, trees: TreeSet, pairs: Ints) -> Best:
    """`best_of`, for a shortlist and no more trees than one log map may hold."""
    return best_few(context, metric, trees, pairs, np.arange(len(trees)), np.ones(len(trees)), 1)[0]


def best_few(
    context: Context, metric: GeodesicMetric, trees: TreeSet, pairs: Ints, rows: Ints,
    weights: Floats, count: int,
) -> list[Best]:  # fmt: skip
    """The `count` of `pairs` that score least on the weighted `rows`, the best first.

    Pairs are projected in the order of their bounds, until no other can be among the best.
    """
    some, own_rows, own_pairs = with_ends(trees, rows, pairs)
    sample, bounds, size = some[own_rows], np.zeros(len(pairs)), len(pairs)
    if len(rows) * differing_edges(trees) >= _WORTH_A_BOUND:
        shared, size = (metric, some, own_rows, weights), max(count, _FEWEST_AT_ONCE)
        bounds[:] = list(context.map(bound_at_midpoint, shared, list(own_pairs), "bounds"))
    order, scores = np.argsort(bounds, kind="stable"), np.full(len(pairs), np.inf)
    for part in spans(len(pairs), size):
        if bounds[order[part.start]] > np.sort(scores)[:count].max() * (1 + ROUNDING):
            break
        residuals = project_all(context, metric, some, own_pairs[order[part]], sample)[1]
        scores[order[part]] = np.vecdot(residuals**2, weights)
    return [
        Best.among(scores[[at]], pairs[[at]]) for at in np.argsort(scores, kind="stable")[:count]
    ]
