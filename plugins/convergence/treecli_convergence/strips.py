"""Distances between a set's trees, handed to a reduction in strips of rows."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from treecli.api import Context, Floats, Ints, Metric, Pairs, TreeSet, spans

Answer = TypeVar("Answer")
Strips = Iterable[tuple[range, Floats]]

_MOST_TREES_A_MATRIX = 2048
_SECONDS_A_BLOCK = 0.15
_SECONDS_TO_REDUCE_A_PAIR = 4e-9


class Reducer:
    """Reduces distances. A small set's are computed once and kept; a large set's never are."""

    def __init__(self, context: Context, metric: Metric, trees: TreeSet) -> None:
        self._context, self._metric, self._trees = context, metric, trees
        small = len(trees) <= _MOST_TREES_A_MATRIX
        self._matrix = context.distances(metric, trees) if small else None

    def reduce(
        self, function: Callable[[Strips], Answer], rows: Ints, columns: Ints | None, label: str
    ) -> Iterator[Answer]:
        """`function` of each batch of strips, first rows first.

        Without `columns` the strips are those of `rows` against themselves, and only the part
        below the diagonal may be read.
        """
        if self._matrix is not None:
            values = self._matrix[np.ix_(rows, rows if columns is None else columns)]
            return iter([function([(range(len(rows)), values)])])
        a = self._trees[rows]
        b = a if columns is None else self._trees[columns]
        pairs = Pairs(self._metric, a, b, columns is None)
        strips = pairs.strips()[::-1]
        # An answer can be as long as a run, so one block makes one answer from many strips.
        seconds_a_pair = self._metric.cost(a) + _SECONDS_TO_REDUCE_A_PAIR
        seconds_a_strip = pairs.count * seconds_a_pair / len(strips)
        size = _SECONDS_A_BLOCK / max(seconds_a_strip, 1e-3)
        batches = [strips[some] for some in spans(len(strips), size)]
        return self._context.map(_reduced, (pairs, function), batches, label)


def _reduced(shared: tuple[Pairs, Callable[[Strips], Answer]], batch: list[range]) -> Answer:
    pairs, function = shared
    return function((rows, pairs.strip(rows)) for rows in batch)
