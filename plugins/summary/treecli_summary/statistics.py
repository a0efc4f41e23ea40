"""Means, medians and highest posterior density (HPD) intervals of many series at once."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from treecli.api import Context, Floats, kernel, spans

MASS = 0.95
_CELLS_AT_ONCE = 1 << 18
_SLACK = 1e-12  # Of the total weight, for sums that round.


class Statistics(NamedTuple):
    """One value for each series; NaN where it is empty. One value has no interval."""

    mean: Floats
    median: Floats
    low: Floats
    high: Floats
    least: Floats
    most: Floats


def in_blocks(rows: np.ndarray) -> Iterator[np.ndarray]:
    """A few rows at a time, so that sorting them takes little memory."""
    return (rows[some] for some in spans(len(rows), _CELLS_AT_ONCE / rows.shape[1]))


def describe(context: Context, blocks: Iterable[Floats], weights: Floats) -> Statistics:
    """Summarise the rows of (series, trees) blocks, in which NaN marks a gap."""
    return Statistics(*np.concatenate(list(context.map(_of_block, weights, blocks))).T)


def _of_block(weights: Floats, block: Floats) -> Floats:
    if weighted := bool(np.ptp(weights)):
        order = block.argsort(axis=1)
        values, masses = np.take_along_axis(block, order, axis=1), weights[order]
    else:
        values, masses = np.sort(block, axis=1), np.ones((1, len(weights)))
    found = np.full((len(block), len(Statistics._fields)), np.nan)
    _describe(np.ascontiguousarray(values), np.ascontiguousarray(masses), weighted, found)
    return found


def figures(*values: float) -> list[str]:
    """Numbers with three figures, or as many more as it takes to show their spread."""
    size, spread = np.nanmax(np.abs(values)), np.nanmax(values) - np.nanmin(values)
    places = 2 - int(np.floor(np.log10(size))) if size > 0 else 0
    if spread > 1e-6 * size:
        places = max(places, 1 - int(np.floor(np.log10(spread))))
    return [f"{value:.{max(0, places)}f}" for value in values]


def with_interval(value: float, low: float, high: float) -> str:
    """'51.2 (95% HPD 42.2 to 66.4)'."""
    if np.isnan(low):
        return figures(value)[0]
    return "{} (95% HPD {} to {})".format(*figures(value, low, high))


@kernel
def _describe(series: Floats, masses: Floats, weighted: bool, out: Floats) -> None:
    """Each row of `series` is sorted, its gaps last."""
    for row in range(len(series)):
        values, weights = series[row], masses[row if weighted else 0]
        count, total, moment = 0, 0.0, 0.0
        while count < len(values) and not np.isnan(values[count]):
            total += weights[count]
            moment += weights[count] * (values[count] - values[0])
            count += 1
        if count == 0:
            continue
        out[row, 0] = values[0] + moment / total
        out[row, 4], out[row, 5] = values[0], values[count - 1]

        middle, below = 0, weights[0]
        while below < total * (0.5 - _SLACK):
            middle += 1
            below += weights[middle]
        out[row, 1] = (values[middle] + values[middle + (below < total * (0.5 + _SLACK))]) / 2

        # TreeAnnotator's interval: the first of the narrowest runs of floor(0.95 m + 0.5) values.
        needed = (MASS - _SLACK) * total if weighted else np.floor(MASS * count + 0.5)
        first, inside, narrowest = 0, 0.0, np.inf
        for last in range(count if count > 1 else 0):
            inside += weights[last]
            while inside - weights[first] >= needed:
                inside -= weights[first]
                first += 1
            if inside >= needed and values[last] - values[first] < narrowest:
                narrowest = values[last] - values[first]
                out[row, 2], out[row, 3] = values[first], values[last]
