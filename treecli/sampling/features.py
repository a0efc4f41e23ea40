"""A few hundred numbers that locate each item of a sample, whatever metric a step will use."""

import numpy as np

from treecli.data.treeset import TreeSet, edge_sizes
from treecli.data.values import Distances, Points
from treecli.kernels.arrays import Floats, Ints
from treecli.kernels.summaries import mean_filled

Sample = TreeSet | Points | Distances

_LANDMARKS = 32
_COLUMNS = 128  # Of a table; as many sums cover the rest.
_SPLITS, _INNER_EDGES, _TIPS = 80, 40, 40
_SUMS = 16  # Of each of those three, to cover the rest.


def features_of(sample: Sample, items: Ints) -> Floats:
    """(features, items)."""
    if isinstance(sample, Points):
        return _of_table(sample.values[items].T, _COLUMNS, _COLUMNS)
    if isinstance(sample, Distances):
        landmarks = np.unique(np.linspace(0, len(items) - 1, _LANDMARKS).astype(np.int64))
        return _of_distances(sample.values[np.ix_(items[landmarks], items)], landmarks)
    trees = sample[items]
    trees = trees.unrooted() if sample.root_is_guessed else trees
    # Rounding noise in a sum would be ranked like any other variation, so only 24 bits are kept.
    fractions, exponents = np.frexp(np.vstack([*_of_topologies(trees), *_of_lengths(trees)]))
    return np.asarray(np.ldexp(fractions.astype(np.float32).astype(float), exponents))


def _of_topologies(trees: TreeSet) -> list[Floats]:
    """Which splits a tree has, and its mean RF distance to the others, less a constant."""
    if not trees.complete:  # A split's absence would mostly tell which taxa are missing.
        return [np.zeros((0, len(trees)))]
    counts = np.bincount(trees.ids, minlength=len(trees.splits))
    remoteness = np.bincount(trees.edge_trees, len(trees) - 2 * counts[trees.ids], len(trees))
    return [_of_splits(trees, np.ones(len(trees.ids)), _SPLITS), remoteness.astype(np.float64)]


def _of_lengths(trees: TreeSet) -> list[Floats]:
    """Lengths of edges, and of the tree. A missing taxon has its median length, a neutral rank."""
    held = trees.present.any(axis=0)
    tips, present = np.nan_to_num(edge_sizes(trees.pendant)).T[held], trees.present.T[held]
    if not trees.complete:
        medians = np.nanmedian(np.where(present, tips, np.nan), axis=1, keepdims=True)
        return [_of_table(np.where(present, tips, medians), _COLUMNS, _SUMS)]
    inner = _of_splits(trees, np.nan_to_num(edge_sizes(trees.lengths)), _INNER_EDGES)
    if trees.dimension > 1:
        tips = np.nan_to_num(trees.pendant[:, held]).reshape(len(trees), -1).T
    return [inner, _of_table(tips, _TIPS, _SUMS), trees.total_lengths()]


def _of_splits(trees: TreeSet, values: Floats, count: int) -> Floats:
    """`_of_table` for a value on each inner edge, and 0 where a tree lacks the split."""
    sums, squares = (np.bincount(trees.ids, v, len(trees.splits)) for v in (values, values**2))
    rows = _rows(squares - sums**2 / len(trees), count, _SUMS)
    cells = rows[trees.ids] * len(trees) + trees.edge_trees
    table = np.bincount(cells, values, (count + _SUMS) * len(trees))
    return np.asarray(table, np.float64).reshape(-1, len(trees))


def _of_table(table: Floats, count: int, sums: int) -> Floats:
    """The `count` most variable rows, and so many sums that cover the rest."""
    if len(table) <= count + sums:
        return table
    rows = _rows(table.var(axis=1), count, sums)
    return np.array([table[rows == row].sum(axis=0) for row in range(count + sums)])


def _rows(variances: Floats, count: int, sums: int) -> Ints:
    """For each variable, the feature that it is or is added to."""
    ranks = np.argsort(np.argsort(-variances, kind="stable"))
    return np.where(ranks < count, ranks, count + ranks % sums)


def _of_distances(distances: Floats, landmarks: Ints) -> Floats:
    """Remoteness, and differences of squared distances: linear coordinates, where space is flat."""
    squares = mean_filled((distances / (np.nanmax(distances) or 1)) ** 2)
    remoteness = squares.mean(axis=0)
    squares[np.arange(len(landmarks)), landmarks] = squares.mean(axis=1)
    return np.round(np.vstack([remoteness, squares - remoteness]), 12)
