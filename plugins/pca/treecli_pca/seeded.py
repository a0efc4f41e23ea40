"""A good pair, quickly: from random trees, move on to the partners that the bounds favour."""

import numpy as np

from treecli.api import Context, Floats, GeodesicMetric, Ints, TreeSet, spans
from treecli_pca.bounds import Bounds, with_ends
from treecli_pca.exact import Contenders
from treecli_pca.scoring import Best, best_few, best_of, best_of_likely, differing_edges

# Budgets, in geodesics times their `differing_edges`; so many inner products count as one edge.
_FOR_THE_ROUNDS, _FOR_THE_SHORTLIST, _PRODUCTS_AN_EDGE = 2.4e7, 6e6, 20
_ROUNDS, _BASES_A_ROUND, _ENDS_A_BLOCK = (4, 25), 4, 3000
_FINALISTS, _LONGEST_SHORTLIST = 6, 200
_FAR_TREES, _NEAR_TREES = 200, 800


def seeded(context: Context, metric: GeodesicMetric, trees: TreeSet) -> Best:
    """Pairs are bounded and shortlisted on a sample, and the finalists are scored on all trees."""
    rng, count = context.rng("search"), len(trees)
    bases = rng.choice(count, min(_BASES_A_ROUND, count), replace=False)
    sample, weights = _sample(context.distances(metric, trees[bases], trees).sum(axis=0), rng)
    shortlist = _shortlist_length(trees, len(sample))
    a_round = len(bases) * count * (differing_edges(trees) + len(sample) / _PRODUCTS_AN_EDGE)
    parts = [
        with_ends(trees, sample, np.arange(count)[part]) for part in spans(count, _ENDS_A_BLOCK)
    ]

    pairs, bounds, visited = np.empty((0, 2), np.int64), np.empty(0), set(bases.tolist())
    for _ in range(int(np.clip(_FOR_THE_ROUNDS / a_round, *_ROUNDS))):
        ceiling = bounds[-1] if len(bounds) == 2 * shortlist else np.inf
        blocks = [(trees[base], part, ceiling) for base in bases for part in range(len(parts))]
        found = context.map(_bounds, (metric, parts, weights), blocks, "search")
        bounds = np.concatenate([bounds, *found])
        new = np.column_stack([bases.repeat(count), np.tile(np.arange(count), len(bases))])
        pairs = np.vstack([pairs, new])
        order = np.argsort(bounds, kind="stable")
        order = order[pairs[order, 0] != pairs[order, 1]][: 2 * shortlist]  # Most come up twice.
        pairs, bounds = pairs[order], bounds[order]
        fresh = [tree for tree in dict.fromkeys(pairs[:, 1].tolist()) if tree not in visited]
        bases = np.array([*fresh[: _BASES_A_ROUND - 1], rng.integers(count)])
        visited.update(bases.tolist())

    pairs = np.sort(pairs)
    pairs = pairs[np.sort(np.unique(pairs, axis=0, return_index=True)[1])[:shortlist]]
    if len(sample) == count:
        return best_of_likely(context, metric, trees, pairs)
    finalists = best_few(context, metric, trees, pairs, sample, weights, _FINALISTS)
    return best_of(context, metric, trees, np.array([each.pair for each in finalists]))


def shortlisted(context: Context, metric: GeodesicMetric, trees: TreeSet, left: Contenders) -> Best:
    """Where an exact search has bounded all pairs and left too many, their first few will do."""
    pairs = np.vstack([left.best.pair, left.pairs[: _shortlist_length(trees, len(trees))]])
    return best_of_likely(context, metric, trees, pairs)


def _sample(remoteness: Floats, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Trees and their weights. A few far trees can make most of a score, so all those count."""
    far, near = np.split(np.argsort(-remoteness), [_FAR_TREES])
    weights = np.zeros(len(remoteness))
    weights[far], weights[rng.permutation(near)[:_NEAR_TREES]] = 1, max(1, len(near) / _NEAR_TREES)
    return np.flatnonzero(weights), weights[weights > 0]


def _shortlist_length(trees: TreeSet, scored: int) -> int:
    affordable = _FOR_THE_SHORTLIST / (scored * differing_edges(trees))
    return int(np.clip(affordable, _FINALISTS, _LONGEST_SHORTLIST))


def _bounds(
    shared: tuple[GeodesicMetric, list[tuple[TreeSet, Ints, Ints]], Floats],
    block: tuple[TreeSet, int, float],
) -> Floats:
    (metric, parts, weights), (base, part, ceiling) = shared, block
    trees, sample, ends = parts[part]
    return Bounds(metric, base, trees).scores(ends, sample, weights, ceiling)
