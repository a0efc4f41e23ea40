"""Trees as vectors: the log map at a base tree.

The log map never lengthens a distance and takes the geodesics from the base to straight lines.
Where the base is unresolved, each split that can grow from it gets a coordinate of its own.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from treecli.api import Bools, Floats, GeodesicMetric, TreeSet

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Directions(NamedTuple):
    """The velocity with which the geodesic to each tree leaves the base.

    Attributes:
        own: (trees, edges, dimension) along the base's inner edges, then its pendant edges.
        free: For each inner edge of the trees, whether it grows from the base at once.
        distances: (trees,) the length of each vector.
    """

    own: Floats
    free: Bools
    distances: Floats


def directions(metric: GeodesicMetric, base: TreeSet, trees: TreeSet) -> Directions:
    """The log map of `trees` at the single tree `base`."""
    log = metric.log(base, trees)
    inner = log.targets - (1 + log.ratios[..., None]) * base.lengths
    outer = trees.pendant - base.pendant if metric.uses_pendant else np.zeros_like(trees.pendant)
    return Directions(np.hstack([inner, outer]), log.free, log.distances)


def free_coordinates(trees: TreeSet, free: Bools) -> csr_array:
    """The free edges as a matrix, with a column for each split and number on an edge."""
    from scipy.sparse import csr_array

    size = trees.dimension
    rows = trees.edge_trees[free].repeat(size)
    columns = (size * trees.ids[free, None] + np.arange(size)).ravel()
    shape = len(trees), size * len(trees.splits)
    return csr_array((trees.lengths[free].ravel(), (rows, columns)), shape)
