"""How typical a gene's path lengths are: the kernel density of kdetrees (Weyenberg et al. 2014)."""

from typing import NamedTuple

import numpy as np

from treecli.api import Bools, Context, Floats, Ints, TreeSet
from treecli_genes.fences import quantiles
from treecli_genes.layout import Forest, blocks_of, lay_out
from treecli_genes.paths import add_paths

TAXA_USED = 64
_MOST_KERNELS = 500
_FEWEST_KERNELS = 100
_MOST_PAIRS = 100_000_000
_BANDWIDTH_QUANTILE = 0.2


class _Kernels(NamedTuple):
    rows: Ints  # Each taxon's place among those used, or -1.
    usual: Floats  # Each pair's median path, which stands in where a gene lacks it.
    genes: Ints
    centres: Floats
    widths: Floats


def log_densities(context: Context, genes: TreeSet, forests: list[Forest]) -> tuple[Floats, int]:
    """Each gene's log density among the others, each scaled by its median path; NaN without paths.

    Also the number of genes that the density rests on. Large sets use some, and the commonest taxa.
    """
    count = min(len(genes), max(_FEWEST_KERNELS, min(_MOST_KERNELS, _MOST_PAIRS // len(genes))))
    chosen = np.sort(context.rng("density").choice(len(genes), count, replace=False))
    shuffled = context.rng("density taxa").permutation(len(genes.taxa))
    commonest = shuffled[np.argsort(-genes.present.sum(axis=0)[shuffled], kind="stable")][
        :TAXA_USED
    ]
    rows = np.full(len(genes.taxa), -1)
    rows[np.sort(commonest)] = np.arange(len(commonest))

    centres = _scaled_paths(lay_out(genes[chosen])[0], genes.present[chosen], rows)
    measured = ~np.isnan(centres).all(axis=1)
    if measured.sum() < 2:
        return np.full(len(genes), np.nan), count
    usual = np.nan_to_num(quantiles(centres.T, 0.5)[0], nan=1)
    centres = np.nan_to_num(centres[measured] - usual)
    distances = np.sqrt(_squared_distances(centres, centres))
    widths = np.quantile(distances, _BANDWIDTH_QUANTILE, axis=1)
    widths = np.where(widths > 0, widths, np.where(distances > 0, distances, np.inf).min(axis=1))
    kernels = _Kernels(rows, usual, chosen[measured], centres, np.nan_to_num(widths, posinf=1))
    blocks = [
        (forest, genes.present[block], block.start)
        for block, forest in zip(blocks_of(genes), forests, strict=True)
    ]
    return np.concatenate(list(context.map(_block, kernels, blocks, "densities"))), count


def _block(kernels: _Kernels, block: tuple[Forest, Bools, int]) -> Floats:
    forest, present, start = block
    paths = _scaled_paths(forest, present, kernels.rows)
    squares = _squared_distances(np.nan_to_num(paths - kernels.usual), kernels.centres)
    logs = -squares / kernels.widths**2 - np.log(kernels.widths)
    logs[np.arange(start, start + len(paths))[:, None] == kernels.genes] = -np.inf
    largest = logs.max(axis=1)
    densities = largest + np.log(np.exp(logs - largest[:, None]).sum(axis=1))
    return np.where(np.isnan(paths).all(axis=1), np.nan, densities)


def _scaled_paths(forest: Forest, present: Bools, rows: Ints) -> Floats:
    """(genes, pairs) paths over the gene's median path; NaN for a pair that it lacks."""
    present = present[:, rows >= 0]
    totals = np.zeros((*present.shape, present.shape[1]))
    add_paths(forest, np.ones(len(present)), rows, totals)
    first, second = np.triu_indices(present.shape[1], 1)
    paths = totals[:, first, second] + totals[:, second, first]
    paths[~(present[:, first] & present[:, second])] = np.nan
    (medians,) = quantiles(paths, 0.5)
    return paths / np.where(medians > 0, medians, np.nan)[:, None]  # type: ignore[no-any-return]


def _squared_distances(a: Floats, b: Floats) -> Floats:
    norms = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1)
    squares = norms - 2 * a @ b.T
    return np.where(squares > 1e-12 * norms, squares, 0)
