"""The best of all pairs: bound every pair from its ends, and project those that might win."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from treecli.api import Context, Floats, GeodesicMetric, Ints, TreeSet, require_memory, spans
from treecli_pca.bounds import Bounds
from treecli_pca.projecting import project_block
from treecli_pca.scoring import ROUNDING, Best, best_of_likely, differing_edges

# Budgets, in geodesics times their `differing_edges`.
_FOR_ALL_PAIRS, _FOR_BOUNDS, _FOR_CONTENDERS, _FOR_A_BLOCK = 3e6, 2e7, 3e7, 3e5
_MOST_TREES = 1500
_PROBED_BASES, _PROBED_PAIRS = 8, 6
_MOST_LEFT_BY_THE_PROBE = 2 / 3  # Of its pairs; the bounds of unrelated trees leave more.
_FIRST_TRIED = 16
_STAGES = 8  # A pair may be dropped after each eighth of the trees.
_BLOCKS_A_WAVE = 32  # They share the best score so far.


class Contenders(NamedTuple):
    """The `best` pair so far, and the `pairs` whose `bounds` are lower by more than `slack`.

    They are in the order of their bounds, and each starts with the end that bounds it best.
    """

    best: Best
    pairs: Ints
    bounds: Floats
    slack: float

    def are_few(self, trees: TreeSet) -> bool:
        """Whether the default search can afford to project them."""
        return len(self.pairs) * len(trees) * differing_edges(trees) <= _FOR_CONTENDERS


def contenders(
    context: Context, metric: GeodesicMetric, trees: TreeSet, insist: bool
) -> Contenders | None:
    """None if bounding all pairs would be too much work or of no use, unless `insist`."""
    count, edges = len(trees), differing_edges(trees)
    if not insist and (count > _MOST_TREES or count**2 * edges > _FOR_BOUNDS):
        return None
    require_memory(100 * count**2, f"an exact search of {count:,} trees", "use --search seeded")
    ceiling = np.inf
    if count**3 / 2 * edges > _FOR_ALL_PAIRS:
        ceiling, left = _probe(context, metric, trees)
        if left >= _MOST_LEFT_BY_THE_PROBE and not insist:
            return None
    blocks = [range(count)[part] for part in spans(count, _FOR_A_BLOCK / (count * edges))]
    found = context.map(_bounds_from, (metric, trees, ceiling), blocks, "bounds")
    table = np.vstack(list(found))
    pairs = np.column_stack(np.triu_indices(count, 1))
    flipped = table[*pairs.T] < table.T[*pairs.T]
    pairs[flipped] = pairs[flipped, ::-1]
    pairs = pairs[np.argsort(table[*pairs.T], kind="stable")]
    best, slack = (
        best_of_likely(context, metric, trees, pairs[:_FIRST_TRIED]),
        ROUNDING * table.diagonal().min(),
    )
    pairs = pairs[_FIRST_TRIED:][table[*pairs[_FIRST_TRIED:].T] < best.score - slack]
    return Contenders(best, pairs, table[*pairs.T], slack)


def _probe(context: Context, metric: GeodesicMetric, trees: TreeSet) -> tuple[float, float]:
    """A good score among the pairs of a few trees, and the share of those that might beat it."""
    bases = context.rng("probe").permutation(len(trees))[:_PROBED_BASES]
    bounds = _bounds_from((metric, trees, np.inf), bases.tolist())
    rows, partners = np.divmod(np.argsort(bounds, axis=None, kind="stable"), len(trees))
    pairs = np.column_stack([bases[rows], partners])[:_PROBED_PAIRS]
    score = best_of_likely(context, metric, trees, pairs).score
    return score, float((bounds < score).mean())


def _bounds_from(shared: tuple[GeodesicMetric, TreeSet, float], bases: Iterable[int]) -> Floats:
    metric, trees, ceiling = shared
    everyone, weights = np.arange(len(trees)), np.ones(len(trees))
    each = (Bounds(metric, trees[base], trees) for base in bases)
    return np.array([bounds.scores(everyone, everyone, weights, ceiling) for bounds in each])


def winner(context: Context, metric: GeodesicMetric, trees: TreeSet, left: Contenders) -> Best:
    """The best of all pairs. Blocks are cut by counts, as the cut decides between equal scores."""
    best, size = left.best, _FOR_A_BLOCK / (len(trees) * differing_edges(trees))
    order = np.argsort(left.pairs[:, 0], kind="stable")
    by_base = np.split(order, np.flatnonzero(np.diff(left.pairs[order, 0])) + 1)
    blocks = sorted((run[part] for run in by_base for part in spans(len(run), size)), key=min)
    stages = [trees[stage::_STAGES] for stage in range(min(_STAGES, len(trees))) if blocks]
    for wave in spans(len(blocks), _BLOCKS_A_WAVE):
        ceiling = best.score - left.slack
        hopeful = (left.pairs[block[left.bounds[block] < ceiling]] for block in blocks[wave])
        races = [(pairs, ceiling) for pairs in hopeful if len(pairs)]
        best = min([best, *context.map(_race, (metric, trees, stages), races, "candidates")])
    return best


def _race(shared: tuple[GeodesicMetric, TreeSet, list[TreeSet]], race: tuple[Ints, float]) -> Best:
    """Replace bounds by true residuals, stage by stage, dropping pairs that reach the ceiling."""
    (metric, trees, stages), (pairs, ceiling) = shared, race
    squares = Bounds(metric, trees[pairs[0, 0]], trees).residuals(
        pairs[:, 1], np.arange(len(trees))
    )
    running = np.ones(len(pairs), np.bool_)
    for stage, some in enumerate(stages):
        running &= squares.sum(axis=1) < ceiling
        if not running.any():
            break
        squares[running, stage::_STAGES] = (
            project_block(metric, trees, pairs[running], some)[1] ** 2
        )
    return Best.among(np.where(running, squares.sum(axis=1), np.inf), pairs)
