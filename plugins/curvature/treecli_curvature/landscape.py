"""The graph of a sample's most frequent topologies: its edges, peaks and curvature."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from treecli.api import Context, Floats, Ints
from treecli_curvature.transport import Integers
from treecli_curvature.walks import Surroundings, Walk

_ENTRIES_A_BLOCK = 1 << 19


class Peak(NamedTuple):
    """A summit, and the best pass to a higher one: its lowest topology, or -1 if there is none."""

    summit: int
    valley: int


@dataclass(frozen=True)
class Landscape:
    """Vertices are numbered from the most frequent; `edges` maps pairs to the taxa that move."""

    weights: Floats
    edges: dict[tuple[int, int], int]
    counts: bool = True  # Whether the weights are numbers of trees, and so subject to chance.

    def neighbours(self) -> list[list[int]]:
        """Each vertex's neighbours, most frequent first."""
        lists: list[list[int]] = [[] for _ in self.weights]
        for a, b in sorted(self.edges):
            lists[a].append(b)
            lists[b].append(a)
        return lists

    def peaks(self) -> tuple[list[Peak], list[int]]:
        """The separate peaks and each vertex's summit, by flooding from the top (as in ToMATo)."""
        summits = list(range(len(self.weights)))
        islands = summits.copy()  # Peaks that a valley of any depth has joined.
        valleys = {}
        for vertex, neighbours in enumerate(self.neighbours()):
            for other in (each for each in neighbours if each < vertex):
                for groups in (summits, islands):
                    higher, lower = sorted((_root(groups, vertex), _root(groups, other)))
                    if groups is islands and higher != lower:
                        islands[lower], valleys[lower] = higher, vertex
                    elif not self._is_deep(self.weights[vertex], self.weights[lower]):
                        groups[lower] = higher
        summits = [_root(summits, vertex) for vertex in range(len(summits))]
        return [Peak(summit, valleys.get(summit, -1)) for summit in sorted(set(summits))], summits

    def _is_deep(self, valley: float, summit: float) -> bool:
        """Below half of the summit, and by more than two standard errors of Poisson counts."""
        beyond_chance = not self.counts or (summit - valley) ** 2 > 4 * (summit + valley)
        return valley < summit / 2 and beyond_chance

    def curvatures(self, context: Context, walk: Walk) -> dict[tuple[int, int], Fraction]:
        """κ of each edge, with degrees and distances taken within this graph."""
        if not self.edges:
            return {}
        neighbours = self.neighbours()
        degrees = np.array([len(each) for each in neighbours])
        width = degrees.max()
        around = np.array(
            [[v, *each] + [v] * (width - len(each)) for v, each in enumerate(neighbours)]
        )
        edges = np.array(sorted(self.edges, key=lambda edge: -degrees[list(edge)].max()))
        blocks, start = [], 0
        while start < len(edges):  # Edges of like degree go together, to save padding.
            stop = start + max(1, _ENTRIES_A_BLOCK // (degrees[edges[start]].max() + 8) ** 2)
            blocks.append(edges[start:stop])
            start = stop
        shared = walk, around, degrees, _whole_numbers(self.weights), _short_distances(around)
        found = (kappa for part in context.map(_edges, shared, blocks, "edges") for kappa in part)
        return dict(zip(map(tuple, edges.tolist()), found, strict=True))


def _root(groups: list[int], vertex: int) -> int:
    while groups[vertex] != vertex:
        groups[vertex] = groups[groups[vertex]]
        vertex = groups[vertex]
    return vertex


def _whole_numbers(weights: Floats) -> Integers:
    """Integers in the weights' ratios: counts as they are, others as the decimals they print as."""
    exact = np.array([Fraction(f"{weight:.12g}") for weight in weights])
    scale = np.lcm.reduce(np.array([each.denominator for each in exact], object))
    whole = np.array([int(each * scale) for each in exact], object)
    return whole.astype(np.int64) if whole.max() >> 40 == 0 else whole


def _short_distances(around: Ints) -> Ints:
    """Distances between vertices, with 3 for any greater: no more is needed around an edge."""
    count, width = around.shape
    starts = np.arange(0, around.size + 1, width)
    near = csr_array((np.ones(around.size, np.bool_), around.ravel(), starts), (count, count))
    near = csr_array(near.toarray())
    table = 3 - (near @ near).toarray().astype(np.int8) - near.toarray()
    np.fill_diagonal(table, 0)
    return np.asarray(table)


def _edges(shared: tuple[Walk, Ints, Ints, Integers, Ints], edges: Ints) -> list[Fraction]:
    walk, around, degrees, targets, distances = shared
    here, there = around[edges.T, : degrees[edges].max() + 1]
    ends = (Surroundings(degrees[each], targets[each]) for each in (here, there))
    detours = distances[here[:, :, None], there[:, None, :]] + 1
    found = walk.curvatures(next(ends), next(ends), np.ones(len(edges), np.int64), detours)
    return list(map(Fraction, *(part.tolist() for part in found)))
