"""Bootstrap membership: how often each item is nearest to each medoid, which stay fixed."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from treecli.api import Bools, Context, Floats, InputError, Ints, Metric, TreeSet, spans
from treecli_hopach import rows
from treecli_hopach.pam import TIE

Resample = Callable[[Ints, np.random.Generator], Floats]
"""Gives the (medoids, items) distances of one replicate."""

_REPLICATES_PER_BLOCK = 5


def over_columns(values: Floats, measure: str) -> Resample:
    return partial(_resample_columns, values, measure)


def over_splits(trees: TreeSet, metric: Metric) -> Resample:
    """Refuses a metric that takes the trees, but would not take their replicates."""
    first = trees[:1]
    try:
        metric.check(_contracted(first, np.zeros(len(first.ids), np.bool_), first.pendant))
    except InputError:
        raise InputError(
            f"--bootstrap contracts edges, so it needs a metric that allows polytomies, and "
            f"'{metric.name}' does not; use one such as rf or gtp"
        ) from None
    return partial(_resample_splits, trees, metric)


def membership(context: Context, resample: Resample, medoids: Ints, count: int) -> Floats:
    """(items, clusters) shares of `count` replicates. Tied medoids share a replicate."""
    seeds = context.seeds(count, "hopach")
    blocks = [seeds[part] for part in spans(count, _REPLICATES_PER_BLOCK)]
    votes = sum(context.map(_votes, (resample, medoids), blocks, "bootstrapping"), np.zeros(1))
    shares = votes.T / count
    shares[medoids] = np.eye(len(medoids))
    return shares


def _votes(shared: tuple[Resample, Ints], seeds: list[np.random.SeedSequence]) -> Floats:
    resample, medoids = shared
    votes = np.zeros(1)
    for seed in seeds:
        distances = resample(medoids, np.random.default_rng(seed))
        nearest = distances <= distances.min(axis=0) * (1 + TIE)
        votes = votes + nearest / nearest.sum(axis=0)
    return votes


def _resample_columns(
    values: Floats, measure: str, medoids: Ints, rng: np.random.Generator
) -> Floats:
    drawn = rng.integers(values.shape[1], size=values.shape[1])
    prepared = rows.prepare(values[:, drawn], measure)
    return rows.squared_distances(prepared[medoids], prepared)


def _resample_splits(
    trees: TreeSet, metric: Metric, medoids: Ints, rng: np.random.Generator
) -> Floats:
    """Contract a random half of the splits in all trees.

    A tree cannot hold a split twice, so there is no drawing with replacement that suits every
    metric. Keeping each with probability 1/2 gives weights of the same relative variance.
    """
    kept = (rng.random(len(trees.splits)) < 0.5)[trees.ids]
    pendant = trees.pendant * (rng.random(len(trees.taxa)) < 0.5)[:, None]
    halved = _contracted(trees, kept, pendant)
    return np.nan_to_num(Context().distances(metric, halved[medoids], halved), nan=np.inf)


def _contracted(trees: TreeSet, kept: Bools, pendant: Floats) -> TreeSet:
    offsets = np.append(0, np.cumsum(kept))[trees.offsets]
    return replace(
        trees, offsets=offsets, ids=trees.ids[kept], lengths=trees.lengths[kept], pendant=pendant
    )[:]
