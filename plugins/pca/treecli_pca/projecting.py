"""Projecting many trees onto many geodesics."""

from itertools import product

import numpy as np

from treecli.api import (
    Context,
    Floats,
    GeodesicMetric,
    InputError,
    Ints,
    Labels,
    Points,
    Result,
    TreeSet,
    counted,
    listing,
    percent,
    require_memory,
    spans,
)
from treecli_pca.plots import geodesic_plots, groups_of, outliers

_GEODESICS_A_PROJECTION = 6
_SECONDS_A_BLOCK = 0.1
_MOST_PAIRS_A_BLOCK = 64
MOSTLY_OUTLIERS = ", but mostly by following outlying trees"


def project_block(
    metric: GeodesicMetric, ends: TreeSet, pairs: Ints, trees: TreeSet
) -> tuple[Floats, Floats]:
    """`metric.project`, shown only the ends that it needs."""
    used, renumbered = np.unique(pairs, return_inverse=True)
    return metric.project(ends[used], renumbered.reshape(-1, 2), trees)


def project_all(
    context: Context, metric: GeodesicMetric, ends: TreeSet, pairs: Ints, trees: TreeSet
) -> Floats:
    """The positions and the residuals, each (pairs, trees)."""
    require_memory(
        16 * len(pairs) * len(trees),
        f"projecting {len(trees):,} trees onto {counted(len(pairs), 'geodesic')}",
        "use fewer of either",
    )
    # A block prepares each of its geodesics and each of its trees, so a square one wastes least.
    cells = _SECONDS_A_BLOCK / (_GEODESICS_A_PROJECTION * metric.cost(trees))
    height = min(len(pairs), _MOST_PAIRS_A_BLOCK, cells**0.5)
    blocks = list(product(spans(len(pairs), height), spans(len(trees), cells / height)))
    found = context.map(_project, (metric, ends, pairs, trees), blocks, "projections")
    out = np.empty((2, len(pairs), len(trees)))
    for block, values in zip(blocks, found, strict=True):
        out[:, *block] = values
    return out


def _project(
    job: tuple[GeodesicMetric, TreeSet, Ints, TreeSet], block: tuple[slice, slice]
) -> tuple[Floats, Floats]:
    metric, ends, pairs, trees = job
    return project_block(metric, ends, pairs[block[0]], trees[block[1]])


def project_onto(
    context: Context,
    trees: TreeSet,
    onto: TreeSet,
    metric: GeodesicMetric,
    indices: list[int] | None,
    groups: Labels | None,
) -> Result:
    """See the step `project`."""
    pairs, colours = _checked_pairs(onto, indices), groups_of(trees, groups)
    positions, residuals = project_all(context, metric, onto, pairs, trees)
    lengths = metric.paired(onto[pairs[:, 0]], onto[pairs[:, 1]])
    scores = (residuals**2).sum(axis=1)
    data = {"length": lengths, "score": scores, "positions": positions, "residuals": residuals}
    values = np.vstack([positions, residuals]).T
    if indices is not None:
        names = [f"{kind}_{i}_{j}" for kind in ("position", "residual") for i, j in pairs.tolist()]
        return Result(data, {"points": Points(values, trees.labels, names)})
    finding = (
        f"The geodesic has length {lengths[0]:.4g}, and the trees lie "
        f"{np.sqrt(scores[0] / len(trees)):.4g} from it (root mean square)."
        if lengths[0] > 0
        else "The two ends are the same tree, so every position is 0."
    )
    points = Points(values, trees.labels, ["position", "residual"])
    return Result(
        {name: rows[0] for name, rows in data.items()},
        {"points": points},
        [finding],
        geodesic_plots(metric, onto, points, colours),
    )


def dominance(trees: TreeSet, scores: Floats, axis: str) -> list[str]:
    """A sentence, if a few outlying trees hold most of the variance of `scores` on an axis."""
    squares = (scores - scores.mean()) ** 2
    remote = outliers(abs(scores - np.median(scores)))
    shares = np.cumsum(squares[remote]) / (squares.sum() or 1)
    if not (shares > 0.5).any():
        return []
    count = int((shares > 0.5).argmax()) + 1
    names = [trees.labels[index] for index in remote[:count]]
    return [
        f"{percent(shares[count - 1])} of the variance along {axis} comes from "
        f"{counted(count, 'outlying tree')} of {len(trees):,} ({listing(names)}), so it says "
        "little about the others."
    ]


def _checked_pairs(onto: TreeSet, indices: list[int] | None) -> Ints:
    held = f"{onto.records['source'][0] or 'onto'} has {counted(len(onto), 'tree')}"
    if indices is None and len(onto) != 2:
        raise InputError(f"{held}; a geodesic needs two ends, or name them, as in --pairs 0,1")
    indices = [0, 1] if indices is None else indices
    if not indices or len(indices) % 2 or not 0 <= min(indices) <= max(indices) < len(onto):
        raise InputError(f"{held}; 'pairs' needs two indices a geodesic, 0 to {len(onto) - 1}")
    return np.reshape(indices, (-1, 2))
