"""Each tree's nearest neighbours, from strips of distances that are not kept."""

import numpy as np

from treecli.contracts.metrics import Metric
from treecli.data.treeset import TreeSet
from treecli.engine.pairwise import Pairs, plan
from treecli.engine.work import Work
from treecli.errors import InputError
from treecli.kernels.arrays import Floats, Ints
from treecli.system.memory import require_memory

_UNDEFINED = np.finfo(float).max  # Stands for NaN, which comes last. Infinity is no tree at all.


def nearest(
    context: Work, metric: Metric, count: int, a: TreeSet, b: TreeSet | None
) -> tuple[Ints, Floats]:
    """See `Context.nearest`. Within one set, each distance serves both of its trees."""
    available = len(a) - 1 if b is None else len(b)
    if count > available:
        raise InputError(f"{count:,} neighbours asked for, and each tree has only {available:,}")
    require_memory(16 * len(a) * count, f"a list of {count:,} neighbours a tree", "ask for fewer")
    pairs = plan(context, metric, a, b, lower=b is None)
    indices, values = np.zeros((len(a), count), np.int64), np.full((len(a), count), np.inf)
    strips = pairs.strips()[::-1]  # So each tree meets the others in order, and keeps the first.
    found = context.map(_nearest_in_rows, (pairs, count), strips, "neighbours")
    for rows, (columns, least, strip) in zip(strips, found, strict=True):
        indices[rows, : least.shape[1]], values[rows, : least.shape[1]] = columns, least
        if strip is not None:
            later, earlier = np.nonzero(strip < values[: strip.shape[1], -1])
            _admit(indices, values, earlier, rows.start + later, strip[later, earlier])
    return indices, np.where(values == _UNDEFINED, np.nan, values)


def _nearest_in_rows(shared: tuple[Pairs, int], rows: range) -> tuple[Ints, Floats, Floats | None]:
    """The nearest columns and their distances; and in a triangle, the whole strip."""
    pairs, count = shared
    strip = np.fmin(pairs.strip(rows), _UNDEFINED)
    if pairs.lower:
        corner = strip[:, rows.start :]
        corner[~np.tri(len(corner), corner.shape[1], -1, np.bool_)] = np.inf
    columns = np.empty((len(rows), min(count, strip.shape[1])), np.int64)
    for row, chosen in zip(strip if strip.size else (), columns, strict=False):
        within = np.flatnonzero(row <= np.partition(row, len(chosen) - 1)[len(chosen) - 1])
        chosen[:] = within[np.argsort(row[within], kind="stable")[: len(chosen)]]
    return columns, np.take_along_axis(strip, columns, axis=1), strip if pairs.lower else None


def _admit(indices: Ints, values: Floats, owners: Ints, others: Ints, distances: Floats) -> None:
    """Merge candidates into their owners' lists. Of equally near ones, the earlier stays."""
    trees, count = np.unique(owners), values.shape[1]
    owners = np.concatenate([trees.repeat(count), owners])
    others, distances = np.append(indices[trees], others), np.append(values[trees], distances)
    order = np.lexsort((distances, owners))
    kept = order[np.searchsorted(owners[order], trees)[:, None] + np.arange(count)]
    indices[trees], values[trees] = others[kept], distances[kept]
