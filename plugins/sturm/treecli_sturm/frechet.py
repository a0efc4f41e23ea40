"""The exact Fréchet mean: a maximum flow finds its orthant, and Newton's method its lengths."""

from functools import reduce

import numpy as np

from treecli.api import Context, Floats, GeodesicMetric, Mean, TreeSet, spans
from treecli_sturm.centre import mean_at, shares_of
from treecli_sturm.coupling import Forces, forces_of
from treecli_sturm.newton import balance
from treecli_sturm.orthant import starved_splits

_TAXA_A_PART = 1 << 17  # Trees times taxa. Sums are rounded part by part, so this is a count.


def frechet_mean(
    context: Context, trees: TreeSet, metric: GeodesicMetric, start: TreeSet | None
) -> Mean:
    """See `MeanEstimator.estimate`. `start` only saves time."""
    shares = shares_of(trees, metric)
    averages = _average_edges(trees)
    pulls = np.linalg.norm(averages, axis=1)
    # A split that every tree has conflicts with none.
    universal = np.bincount(trees.ids, minlength=len(pulls)) == len(trees)
    starved = starved_splits(trees.splits, np.where(universal, 0, pulls))
    ids = np.union1d(starved, np.flatnonzero(universal & (pulls > 0)))
    pendant = trees.pendant[:1] + np.tensordot(shares, trees.pendant - trees.pendant[0], 1)
    # Splits have one order in every set, so the edges of `orthant` stand in the order of `ids`.
    orthant, pulls = trees.new(trees.splits[ids], averages[ids], pendant), pulls[ids]
    work = metric, _parts(trees, shares)

    def tree_with(lengths: Floats) -> TreeSet:
        return orthant.with_lengths(orthant.lengths * (lengths / pulls)[:, None], pendant)

    def forces(lengths: Floats) -> Forces:
        base = tree_with(lengths)
        blocks = [(part, base, lengths) for part in range(len(work[1]))]
        return reduce(Forces.plus, context.map(_forces, work, blocks))

    found = balance(forces, pulls, _first_lengths(orthant, pulls, start))
    tree, kept = tree_with(found.lengths), found.lengths > 0
    if not kept.all():
        tree = trees.new(tree.splits[kept], tree.lengths[kept], pendant)
    blocks = [(part, tree) for part in range(len(work[1]))]
    distances = np.concatenate(list(context.map(_distances, work, blocks)))
    proof = {"slope": found.slope, "optimality": "proved" if found.reached else "tested"}
    return mean_at(tree, distances, shares, **proof, passes=found.passes)


def _average_edges(trees: TreeSet) -> Floats:
    """Each split's average attribute, 0 where absent; exact for one that never varies."""
    weights, count = trees.weights, len(trees.splits)
    edge_weights, total = weights[trees.edge_trees], weights.cumsum()[-1]
    averages = np.zeros((count, trees.dimension))
    universal = np.bincount(trees.ids, minlength=count) == len(trees)
    first = trees.ids[: trees.offsets[1]]
    averages[first] = trees.lengths[: len(first)] * universal[first, None]
    for average, values in zip(averages.T, trees.lengths.T, strict=True):
        average += (
            np.bincount(trees.ids, edge_weights * (values - average[trees.ids]), count) / total
        )
    return averages


def _first_lengths(orthant: TreeSet, pulls: Floats, start: TreeSet | None) -> Floats:
    lengths = pulls.copy()
    if start is not None:
        edges = orthant.find(start.splits)[start.ids]
        lengths[edges[edges >= 0]] = np.linalg.norm(start.lengths[edges >= 0], axis=1)
    return lengths


_Work = tuple[GeodesicMetric, list[tuple[TreeSet, Floats]]]


def _parts(trees: TreeSet, shares: Floats) -> list[tuple[TreeSet, Floats]]:
    parts = spans(len(trees), _TAXA_A_PART // len(trees.taxa))
    if len(parts) == 1:
        return [(trees, shares)]
    return [(trees[part], shares[part]) for part in parts]


def _forces(work: _Work, block: tuple[int, TreeSet, Floats]) -> Forces:
    (metric, parts), (part, base, lengths) = work, block
    trees, shares = parts[part]
    return forces_of(metric.log(base, trees), shares, lengths)


def _distances(work: _Work, block: tuple[int, TreeSet]) -> Floats:
    (metric, parts), (part, base) = work, block
    return np.asarray(metric.block(base, parts[part][0])[0])
