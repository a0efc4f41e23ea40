"""Least-squares lengths for a tree, from the genes' mean path lengths."""

from functools import partial

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from treecli.api import Context, Floats, TreeSet
from treecli_genes.layout import Forest, Topologies, blocks_of, lay_out
from treecli_genes.paths import mean_paths

_RIDGE = 1e-12  # Gives an edge that no path measures apart from its neighbour a length at all.


def with_fitted_lengths(
    context: Context, tree: TreeSet, genes: TreeSet, topologies: Topologies
) -> TreeSet:
    """`tree` with the non-negative lengths that best fit each pair's mean path.

    A pair counts as often as it is seen. Genes that lack a length are left out; if all do, the
    tree comes back as it was.
    """
    blocks = blocks_of(genes)
    forests = topologies.forests
    if topologies.trees is not genes:
        forests = [lay_out(genes[block])[0] for block in blocks]
    weights = genes.weights
    for block, forest in zip(blocks, forests, strict=True):
        weights[block] *= np.isfinite(np.add.reduceat(forest.lengths, forest.offsets[:-1]))
    if not weights.any() or len(genes.taxa) < 3:
        return tree
    weighted = [(forest, weights[block]) for block, forest in zip(blocks, forests, strict=True)]
    paths, together = mean_paths(context, weighted, genes.present)
    np.fill_diagonal(together, 0)
    forest, edges = lay_out(tree)
    lengths = _non_negative(*_normal_equations(forest, together, np.nan_to_num(paths, copy=False)))
    taxa, inner, pendant = forest.codes[:-1], np.empty(len(tree.ids)), np.empty(len(tree.taxa))
    inner[edges[:-1][taxa < 0]], pendant[taxa[taxa >= 0]] = lengths[taxa < 0], lengths[taxa >= 0]
    pendant[~together.any(axis=1)] = np.nan
    return tree.with_lengths(inner[:, None], pendant[None, :, None])


def _normal_equations(tree: Forest, weights: Floats, paths: Floats) -> tuple[Floats, Floats]:
    """The lower half of XᵀWX, and XᵀWd, where X says which pairs each node's edge separates.

    Two edges that are apart both separate the pairs with a taxon below each. If one lies below the
    other, those are the pairs with a taxon below the lower and one that is not below the upper.
    """
    is_tip = tree.codes >= 0
    tips, stops = tree.codes[is_tip], np.cumsum(is_tip)
    pulls = _sums_below(tree, (weights * paths)[:, tips])
    runs = zip(pulls, tree.firsts, stops, strict=False)
    targets = np.array([row[:first].sum() + row[stop:].sum() for row, first, stop in runs])
    del pulls, runs
    reach = _sums_below(tree, weights)
    totals, gram = reach.sum(axis=1), _sums_below(tree, reach.T)
    for edge, lowest in enumerate(np.flatnonzero(is_tip)[tree.firsts[:-1]]):
        below = slice(lowest, edge + 1)
        gram[edge, below] = totals[below] - gram[edge, below]
    return gram, targets


def _sums_below(tree: Forest, rows: Floats) -> Floats:
    """For each node but the root, the sum of the rows of the taxa below it."""
    sums = np.zeros((len(tree.codes), rows.shape[1]))
    for node, (code, parent) in enumerate(zip(tree.codes[:-1], tree.parents[:-1], strict=True)):
        if code >= 0:
            sums[node] = rows[code]
        sums[parent] += sums[node]
    return sums[:-1]


def _non_negative(gram: Floats, targets: Floats) -> Floats:
    """The x ≥ 0 that minimises xᵀGx / 2 - xᵀt, from the lower half of G, which is overwritten.

    With G = RᵀR, x = G⁻¹(t + λ) for the λ ≥ 0 that minimises |R⁻ᵀ(t + λ)|. Few lengths are 0, so
    only those that have come out negative get a multiplier λ, until no other does.
    """
    gram[np.diag_indices_from(gram)] += _RIDGE * gram.diagonal().max()
    root = cholesky(gram.T, overwrite_a=True, check_finite=False)
    solved = partial(solve_triangular, root, check_finite=False)
    free, held = solved(targets, trans="T"), np.empty(0, np.int64)
    lengths: Floats = solved(free)
    columns = np.empty((len(gram), 0))
    while len(negative := np.setdiff1d(np.flatnonzero(lengths < 0), held)):
        from scipy.optimize import nnls

        held, units = np.append(held, negative), np.arange(len(gram))[:, None] == negative
        columns = np.hstack([columns, solved(units, trans="T")])
        square = np.asarray(np.linalg.qr(np.column_stack([columns, -free]), mode="r"))
        multipliers = nnls(square[:, :-1], square[:, -1])[0]
        lengths = solved(free + columns @ multipliers)
        lengths[held[multipliers > 0]] = 0
    return np.maximum(lengths, 0)
