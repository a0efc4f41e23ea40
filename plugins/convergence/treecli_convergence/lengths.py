"""The lengths and ages in the trees themselves, as series along each run."""

import numpy as np

from treecli.api import Floats, Ints, TreeSet, clade_names, edge_sizes
from treecli_convergence.runs import Run
from treecli_convergence.scalars import FEWEST_DRAWS, Series

TREE_LENGTH, ROOT_AGE = "tree length", "root age"

_USUAL = 0.5  # The share of each run's trees that must have an edge for it to be followed.
_WORST = 3


def series_of(trees: TreeSet, runs: list[Run]) -> list[Series]:
    """The tree's length and root age, and the edges and ages on which half-runs agree least."""
    if not trees.has_lengths:
        return []
    names = [run.name for run in runs]

    def whole(name: str, kind: str, values: Floats, selected: bool = False) -> Series:
        return Series(name, kind, names, [values[run.rows] for run in runs], selected)

    found = [whole(TREE_LENGTH, "lengths", trees.total_lengths())]
    found += _of_clades(trees, runs, edge_sizes(trees.lengths), "lengths", "length of the edge to")
    tips = edge_sizes(trees.pendant)
    means = np.array([tips[half].mean(axis=0) for half in _halves(runs)])
    for taxon in _worst(means, tips.var(axis=0)):
        found.append(
            whole(f"length of the edge to {trees.taxa[taxon]}", "lengths", tips[:, taxon], True)
        )
    if trees.dated:
        inner, _, root = trees.heights()
        found += [whole(ROOT_AGE, "ages", root), *_of_clades(trees, runs, inner, "ages", "age of")]
    return [series for series in found if series.varies]


def _of_clades(trees: TreeSet, runs: list[Run], values: Floats, kind: str, of: str) -> list[Series]:
    """`values` is given for each inner edge. A series skips the trees that lack its clade."""
    halves = _halves(runs)
    usual = np.flatnonzero(trees.split_frequencies() >= _USUAL)
    if not len(usual) or min(map(len, halves)) < FEWEST_DRAWS:
        return []
    columns, half_of = np.full(len(trees.splits), len(usual)), np.zeros(len(trees), np.int64)
    columns[usual] = np.arange(len(usual))
    for index, half in enumerate(halves):
        half_of[half] = index
    cells = (half_of * (len(usual) + 1))[trees.edge_trees] + columns[trees.ids]
    counts, sums, squares = (
        np.bincount(cells, weights, len(halves) * (len(usual) + 1)).reshape(len(halves), -1)[:, :-1]
        for weights in (None, values, values**2)
    )
    # A clade that some half seldom has is a matter of topology.
    held = (counts >= _USUAL * np.array([len(half) for half in halves])[:, None]).all(axis=0)
    counts, sums, squares = counts[:, held], sums[:, held], squares[:, held]
    total = counts.sum(axis=0)
    variances = squares.sum(axis=0) / total - (sums.sum(axis=0) / total) ** 2
    chosen = usual[held][_worst(sums / counts, variances)]
    found = []
    for split, clade in zip(chosen, clade_names(trees.clades(chosen)), strict=True):
        by_tree, edges = np.full(len(trees), np.nan), np.flatnonzero(trees.ids == split)
        by_tree[trees.edge_trees[edges]] = values[edges]
        draws = [own[~np.isnan(own)] for own in (by_tree[run.rows] for run in runs)]
        found.append(Series(f"{of} {clade}", kind, [run.name for run in runs], draws, True))
    return found


def _halves(runs: list[Run]) -> list[Ints]:
    return [half for run in runs for half in np.array_split(run.rows, min(2, len(run)))]


def _worst(means: Floats, variances: Floats) -> list[int]:
    """The columns with the greatest share of their variance between the (halves, columns) means."""
    varies = variances > 1e-12 * (means**2).max(axis=0, initial=0)
    shares = np.divide(means.var(axis=0), variances, np.zeros(len(variances)), where=varies)
    return list(np.argsort(-shares, kind="stable")[:_WORST].tolist())
