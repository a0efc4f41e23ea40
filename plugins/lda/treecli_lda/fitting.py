"""The best geodesic in one view of the classes, and how well it classifies held-out trees."""

from typing import NamedTuple

import numpy as np

from treecli.api import Bools, Context, Floats, GeodesicMetric, Ints, TreeSet
from treecli_lda.classes import Classes, Folds
from treecli_lda.fisher import class_means, is_second
from treecli_lda.search import Search, best_pairs, positions_on, spread

_MOST_TESTED = 6_000  # An accuracy then has a standard error under 0.7%.


class Fit(NamedTuple):
    """A geodesic.

    Attributes:
        view: 'lengths', or 'topology' if every edge of `classes` was given length 1.
        pair: The indices of its ends, among the candidates or else the classes' trees.
        rates: For each reading, the share of each class that is classed rightly when held out.
        sampled: The number of trees by which it was chosen, if not all.
    """

    view: str
    classes: Classes
    pair: Ints
    search: str
    rates: list[list[float] | None]
    sampled: int | None

    @property
    def leading(self) -> int:
        """The most cautious reading that has an accuracy, if any has."""
        return next((index for index, rates in enumerate(self.rates) if rates), 0)

    @property
    def accuracy(self) -> float | None:
        """The mean of the classes' rates, under the leading reading."""
        rates = self.rates[self.leading]
        return float(np.mean(rates)) if rates else None


def fit(
    context: Context,
    view: str,
    classes: Classes,
    metric: GeodesicMetric,
    candidates: TreeSet | None,
    folds: list[Folds],
    search: Search,
) -> Fit:
    """Each fold chooses its own ends and means."""
    held_out = np.vstack([each.held_out for each in folds])
    trainings = np.vstack([np.ones_like(classes.second), ~held_out])
    strata = np.unique(
        np.packbits([classes.second, *held_out], axis=0), axis=1, return_inverse=True
    )[1].ravel()
    pairs, name, scored = best_pairs(
        context, metric, classes, candidates, trainings, strata, search
    )
    rates: list[list[float] | None] = [None] * len(folds)
    if len(held_out):
        tested = spread(
            context, strata, len(strata) if search.all_trees else _MOST_TESTED, "tested"
        )
        distinct, which = np.unique(pairs[1:], axis=0, return_inverse=True)
        ends, some = candidates or classes.trees, classes.only(tested)
        positions = positions_on(context, metric, ends, distinct, some.trees)[0][which.ravel()]
        by_reading = np.split(positions, np.cumsum([len(each.held_out) for each in folds])[:-1])
        rates = [
            _held_out_rates(own, each.held_out[:, tested], some.second) if len(own) else None
            for own, each in zip(by_reading, folds, strict=True)
        ]
    return Fit(view, classes, pairs[0], name, rates, scored if scored < len(strata) else None)


def _held_out_rates(by_fold: Floats, held_out: Bools, second: Bools) -> list[float]:
    right = np.empty_like(second)
    for positions, test in zip(by_fold, held_out, strict=True):
        means = class_means(positions[~test], second[~test])
        right[test] = is_second(positions[test], means) == second[test]
    return [float(right[side].mean()) for side in (~second, second)]
