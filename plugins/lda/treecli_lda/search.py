"""The pair of candidates with the highest Fisher score, for several training sets at once.

A tree's projection onto a geodesic does not depend on the labels, so the training sets share the
projections. Each chooses its ends, its shortlist and its best pair from its own trees alone.
"""

from typing import NamedTuple

import numpy as np

from treecli.api import Bools, Context, Floats, GeodesicMetric, InputError, Ints, TreeSet, spans
from treecli_lda.classes import Classes
from treecli_lda.fisher import class_means, fisher_score

# Budgets, in projections or distances times taxa.
_FOR_ALL_PAIRS, _FOR_DISTANCES, _FOR_A_SHORTLIST = 4e6, 1.5e7, 1.2e6
_MOST_SCORED = 2000
_CANDIDATES, _ROUGHLY_SCORED, _SHORTLIST = (100, 600), 2000, (8, 100)
_CELLS_AT_ONCE = 1 << 21


class Search(NamedTuple):
    """'auto', 'exact' or 'screened'; and whether every tree counts in the scores."""

    name: str
    all_trees: bool = False


def positions_on(
    context: Context, metric: GeodesicMetric, ends: TreeSet, pairs: Ints, trees: TreeSet
) -> tuple[Floats, Floats]:
    """The (pairs, trees) positions, and the length of each geodesic."""
    indices = pairs.ravel().tolist()
    found = context.run("project", trees=trees, onto=ends, pairs=indices, metric=metric)
    return found["positions"], found["length"]


def best_pairs(
    context: Context,
    metric: GeodesicMetric,
    classes: Classes,
    candidates: TreeSet | None,
    trainings: Bools,
    strata: Ints,
    search: Search,
) -> tuple[Ints, str, int]:
    """The best pair for each row of `trainings`, the search's name, and how many trees were scored.

    A pair indexes `candidates`, or else is a tree of the first class and one of the second: two of
    a diffuse class would score well by pressing a tight one against an end. The first row is all
    trees. Samples are spread over the `strata`, so that each training set keeps both classes.
    """
    ends, taxa = candidates or classes.trees, len(classes.trees.taxa)
    if len(ends) < 2:
        raise InputError(f"{ends.place(0)} is the only candidate, and a geodesic needs two")
    usable = trainings if candidates is None else np.ones((len(trainings), len(ends)), np.bool_)
    sides = classes.second if candidates is None else None
    count = len(ends) ** 2 / 2 if sides is None else float(sides.sum() * (~sides).sum())
    is_small = count * len(strata) * taxa <= _FOR_ALL_PAIRS
    name = search.name if search.name != "auto" else "exact" if is_small else "screened"
    if name == "exact":
        pairs = np.column_stack(_pairs(len(ends), sides))
        allowed = usable[:, pairs[:, 0]] & usable[:, pairs[:, 1]]
    else:
        most = len(strata) if search.all_trees else _MOST_SCORED
        scored = spread(context, strata, most, "judges")
        count = np.clip(_FOR_DISTANCES / (len(scored) * taxa), *_CANDIDATES)
        pool = spread(context, np.zeros(len(ends)) if sides is None else strata, count, "ends")
        classes, trainings = classes.only(scored), trainings[:, scored]
        keep = int(np.clip(_FOR_A_SHORTLIST / (len(scored) * taxa), *_SHORTLIST))
        some = ends if len(pool) == len(ends) else ends[pool]
        offered = some, None if sides is None else sides[pool], usable[:, pool]
        pairs, allowed = _screened(context, metric, classes, trainings, *offered, keep)
        pairs = pool[pairs]
    best = _best(context, metric, classes, ends, trainings, pairs, allowed)
    return best, name, len(classes.trees)


def _pairs(count: int, sides: Bools | None) -> tuple[Ints, ...]:
    """All pairs of `count` ends; if they have `sides`, those from the first to the second."""
    return np.triu_indices(count, 1) if sides is None else np.nonzero(np.outer(~sides, sides))


def spread(context: Context, strata: np.ndarray, count: float, purpose: str) -> Ints:
    """Up to `count` items at random, taken from the strata in turn."""
    order = context.rng(purpose).permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    turns = np.arange(len(order)) - np.searchsorted(strata[order], strata[order])
    return np.sort(order[np.argsort(turns, kind="stable")[: max(int(count), len(set(strata)))]])


def _screened(
    context: Context,
    metric: GeodesicMetric,
    classes: Classes,
    trainings: Bools,
    ends: TreeSet,
    sides: Bools | None,
    usable: Bools,
    keep: int,
) -> tuple[Ints, Bools]:
    """The union of the training sets' shortlists, and which pairs are on each."""
    apart = context.distances(metric, ends)
    distances = apart if ends is classes.trees else context.distances(metric, ends, classes.trees)
    unit = distances.max() or 1
    squares, apart = (distances / unit) ** 2, (apart / unit) ** 2
    shortlists = []
    for training, own in zip(trainings, map(np.flatnonzero, usable), strict=True):
        among = squares[np.ix_(own, training)], apart[np.ix_(own, own)]
        offered = _pairs(len(own), None if sides is None else sides[own])
        shortlists.append(own[_shortlist(*among, offered, classes.second[training], keep)])
    pairs, which = np.unique(np.vstack(shortlists), axis=0, return_inverse=True)
    allowed = np.zeros((len(trainings), len(pairs)), np.bool_)
    lists = np.arange(len(trainings)).repeat([len(each) for each in shortlists])
    allowed[lists, which.ravel()] = True
    return pairs, allowed


def _shortlist(
    squares: Floats, apart: Floats, pairs: tuple[Ints, ...], second: Bools, keep: int
) -> Ints:
    """The best pairs if space were flat, where a position is 1/2 + (d_i² - d_j²) / (2 L²).

    On the whole line, one matrix of scatters scores all pairs. The best of those are scored again
    with positions held between the ends.
    """
    means = class_means(squares, second)
    centred = squares - means[second.astype(np.int64)].T
    scatters, gaps = centred @ centred.T, means[0] - means[1]
    i, j = pairs
    scatter = np.maximum(scatters[i, i] + scatters[j, j] - 2 * scatters[i, j], 1e-30)
    rough = np.where(apart[i, j] > 0, (gaps[i] - gaps[j]) ** 2 / scatter, -1)
    kept = np.sort(np.argpartition(-rough, min(_ROUGHLY_SCORED, len(rough) - 1))[:_ROUGHLY_SCORED])
    i, j = i[kept], j[kept]
    lengths = np.where(apart[i, j] > 0, apart[i, j], np.inf)[:, None]
    positions = (0.5 + (squares[i] - squares[j]) / (2 * lengths)).clip(0, 1)
    kept = np.argsort(-fisher_score(positions, second), kind="stable")[:keep]
    return np.column_stack([i[kept], j[kept]])


def _best(
    context: Context,
    metric: GeodesicMetric,
    classes: Classes,
    ends: TreeSet,
    trainings: Bools,
    pairs: Ints,
    allowed: Bools,
) -> Ints:
    """Equal scores, as where no class scatters, go to the class means that lie further apart."""
    scores, gaps = np.empty((2, *allowed.shape))
    for part in spans(len(pairs), _CELLS_AT_ONCE / len(classes.trees)):
        positions, lengths = positions_on(context, metric, ends, pairs[part], classes.trees)
        for row, training in enumerate(trainings):
            own = positions[:, training], classes.second[training]
            scores[row, part] = fisher_score(*own)
            gaps[row, part] = lengths * abs(np.subtract(*class_means(*own)))
    return pairs[np.lexsort((-gaps, -scores, ~allowed))[:, 0]]
