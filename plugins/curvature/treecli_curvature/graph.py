"""A whole graph held in memory, for small spaces."""

from collections.abc import Iterator

import numpy as np

from treecli.api import Ints, Words, spans
from treecli_curvature.adjacent import fingerprints
from treecli_curvature.moves import neighbourhoods
from treecli_curvature.spaces import Space
from treecli_curvature.symmetry import all_trees

_TREES_A_BATCH = 2048


class Graph:
    """`around[v]` lists vertex v, then its neighbours, then v again as padding."""

    def __init__(self, space: Space) -> None:
        trees = all_trees(space)
        keys = fingerprints(trees)[:, 0]
        order = np.argsort(keys)
        self.trees, self._keys = trees[order], keys[order]
        vertices = np.arange(len(trees), dtype=np.int32)
        around = np.repeat(vertices[:, None], space.degree_bound + 1, axis=1)
        self.degrees = np.empty(len(trees), np.int64)
        for part in spans(len(trees), _TREES_A_BATCH):
            rows, starts = neighbourhoods(space, self.trees[part])
            self.degrees[part] = np.diff(starts) - 1
            around[part][np.arange(around.shape[1]) <= self.degrees[part, None]] = self.find(rows)
        self.around = around[:, : self.degrees.max() + 1]

    def find(self, trees: Ints) -> Ints:
        """The vertex of each tree."""
        return np.searchsorted(self._keys, fingerprints(trees)[:, 0])

    def distances(self, sources: Ints) -> Ints:
        """The distance from each vertex (rows) to each source (columns)."""
        table = np.zeros((len(self.trees), len(sources)), np.int16)
        for reached in self._balls(sources):
            table += np.unpackbits(~reached.view(np.uint8), axis=1, count=len(sources))
        return table

    def eccentricity(self, sources: Ints) -> int:
        """The greatest distance from any of the sources."""
        return sum(1 for _ in self._balls(sources)) - 1

    def _balls(self, sources: Ints) -> Iterator[Words]:
        """For radius 0, 1, ...: the sources within reach of each vertex, as bitsets."""
        columns = np.arange(len(sources))
        bits = np.zeros((len(self.trees), (len(sources) + 63) // 64 * 8), np.uint8)
        np.bitwise_or.at(bits, (sources, columns >> 3), (128 >> (columns & 7)).astype(np.uint8))
        reached = bits.view(np.uint64)
        everything = np.bitwise_or.reduce(reached)
        yield reached
        while (reached != everything).any():
            previous, reached = reached, reached.copy()
            for neighbours in self.around.T[1:]:
                reached |= previous.take(neighbours, axis=0)
            yield reached
