"""Giving the items outside the sample to its clusters."""

from typing import NamedTuple

import numpy as np

from treecli.api import Floats, Ints
from treecli_hopach.fitting import Fit, reaches
from treecli_hopach.levels import Level, labels_of
from treecli_hopach.spaces import Space

OUTLIER = -1

_PAIRS = 1_000_000  # For each of the two passes.
_REFERENCES = 4, 200  # Of each cluster.
_DOUBTFUL = 0.05  # This share of the items, those nearest a border, gets the second pass.
_CELLS_AT_ONCE = 1 << 22


class _Placed(NamedTuple):
    labels: Ints
    margins: Floats


def place(space: Space, fit: Fit, level: Level, count: int) -> Ints:
    """The cluster of each of `count` items: that with the nearest centre, as in the sample."""
    items: Ints = np.arange(count)
    kinds = items
    labels: Ints = np.full(count, OUTLIER)
    if len(fit.members) + len(fit.outliers) < count:
        items, kinds = space.copies() or (items, kinds)
        labels, margins = _nearest_centres(space, fit, level, items)
        if len(level) > 1 and _references(len(items), level) < _REFERENCES[1]:
            doubtful = np.argsort(margins, kind="stable")[: 1 + int(_DOUBTFUL * len(items))]
            labels[doubtful] = _nearest_centres(space, fit, level, items[doubtful]).labels
    # The sample keeps its own labels, and so do its copies.
    labels[kinds[fit.outliers]] = OUTLIER
    labels[kinds[fit.members]] = labels_of(level)
    return labels[kinds]


def _references(items: int, level: Level) -> int:
    return int(np.clip(_PAIRS // (items * len(level)), *_REFERENCES)) if len(level) > 1 else 1


def _nearest_centres(space: Space, fit: Fit, level: Level, items: Ints) -> _Placed:
    """A cluster is known by its medoid and some random members, its references.

    An item's mean squared distance to them, less theirs to the cluster's centre, estimates its own
    squared distance to that centre.
    """
    rng, matrix = space.context.rng("references"), fit.splitter.matrix
    most = _references(len(items), level)
    chosen = [
        np.append(c.medoid, rng.permutation(c.members[c.members != c.medoid])[: most - 1])
        for c in level
    ]
    sizes = np.array([len(each) for each in chosen])
    starts, references = np.cumsum(sizes) - sizes, np.concatenate(chosen)
    # |r - centre|² is r's mean squared distance to the members, less half of theirs to each other.
    spreads = [
        fit.splitter.sums(c.members, each, squared=True).mean() / len(c.members)
        - fit.splitter.sums(c.members, c.members, squared=True).mean() / len(c.members) / 2
        for c, each in zip(level, chosen, strict=True)
    ]
    reach, labels, margins = reaches(matrix, level), [], []
    for some in np.array_split(items, 1 + len(items) * len(references) // _CELLS_AT_ONCE):
        distances = space.between(some, fit.members[references])
        squares = np.add.reduceat(distances**2, starts, axis=1) / sizes - spreads
        nearest = squares.argmin(axis=1)
        is_far = distances[np.arange(len(some)), starts[nearest]] > reach[nearest]
        labels.append(np.where(is_far, OUTLIER, nearest))
        margins.append(np.ptp(np.sort(squares, axis=1)[:, :2], axis=1))
    return _Placed(np.concatenate(labels), np.concatenate(margins))
