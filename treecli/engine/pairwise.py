"""Many distances, cut into strips of rows for the executor."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treecli.contracts.metrics import Metric
from treecli.data.treeset import TreeSet
from treecli.data.values import FEWEST_SHARED
from treecli.engine.work import Work
from treecli.errors import InputError
from treecli.kernels.arrays import Floats
from treecli.system.memory import require_memory
from treecli.system.spans import spans
from treecli.wording import counted

_SECONDS_A_CALL = 0.1  # Ctrl-C waits for one call at most.
_SECONDS_WORTH_A_TASK = 0.02
_SECONDS_WORTH_A_NOTICE = 10
_STRIPS_WANTED = 24
_CELLS_A_STRIP = 1 << 20
_MOST_COLUMNS = 4096  # A metric's tables for this many trees stay in cache.
_MOST_BYTES_KEPT = 1 << 29


@dataclass(frozen=True)
class Pairs:
    """All pairs of a tree of `a` and one of `b`; if `lower`, `b` is `a` and only j < i counts."""

    metric: Metric
    a: TreeSet
    b: TreeSet
    lower: bool = False

    def __reduce__(self) -> tuple[type[Pairs], tuple[Metric, TreeSet, TreeSet, bool]]:
        return Pairs, (self.metric, self.a, self.b, self.lower)

    @property
    def count(self) -> int:
        """The number of pairs."""
        return len(self.a) * (len(self.a) - 1) // 2 if self.lower else len(self.a) * len(self.b)

    @cached_property
    def _pairs_a_call(self) -> int:
        return max(1, int(_SECONDS_A_CALL / self.metric.cost(self.b)))

    @cached_property
    def _kept_columns(self) -> dict[int, TreeSet]:
        return {}

    def _column_sets(self, stop: int) -> Iterator[tuple[int, TreeSet]]:
        """Each has its own copy of its splits, so those of huge trees are cut anew every time."""
        width = min(_MOST_COLUMNS, self._pairs_a_call)
        splits = min(len(self.b.splits) * -(-len(self.b) // width), len(self.b.ids))
        for start in range(0, stop, width):
            if (columns := self._kept_columns.get(start)) is None:
                columns = self.b if len(self.b) <= width else self.b[start : start + width]
            if splits * len(self.b.taxa) / 8 < _MOST_BYTES_KEPT:
                self._kept_columns[start] = columns
            yield start, columns

    def strips(self) -> list[range]:
        """Ranges of rows, last first: in a triangle the short strips then fill the gaps."""
        least = _SECONDS_WORTH_A_TASK / self.metric.cost(self.b)
        most = min(_CELLS_A_STRIP, 2 * self._pairs_a_call)
        cells = min(max(self.count / _STRIPS_WANTED, least), most)
        strips, stop = [], len(self.a)
        while stop > 0:
            width = stop if self.lower else max(1, len(self.b))
            start = max(0, stop - max(1, int(cells / width)))
            strips.append(range(start, stop))
            stop = start
        return strips

    def strip(self, rows: range) -> Floats:
        """These rows of the matrix; if `lower`, zero from the diagonal on and cut at its end."""
        trees = self.a if len(rows) == len(self.a) else self.a[rows.start : rows.stop]
        width = rows.stop - 1 if self.lower else len(self.b)
        ends = np.array(rows) if self.lower else np.full(len(rows), width)
        blocks = [
            self.metric.block(trees, columns, np.clip(ends - start, 0, len(columns)))
            for start, columns in self._column_sets(max(width, 1))
        ]
        out = (blocks[0] if len(blocks) == 1 else np.hstack(blocks))[:, :width]
        if self.lower:
            corner = out[:, rows.start :]
            np.copyto(corner, 0.0, where=~np.tri(len(corner), corner.shape[1], -1, np.bool_))
        if not np.isfinite(out.max(initial=0)):
            self._refuse_undefined(trees, out)
        return out

    def _refuse_undefined(self, trees: TreeSet, out: Floats) -> None:
        """Only a pair that shares too few taxa may lack a distance."""
        faulty = ~np.isfinite(out)
        if not (trees.complete and self.b.complete):
            faulty &= trees.shared_taxa(self.b)[:, : out.shape[1]] >= FEWEST_SHARED
        for row, column in np.argwhere(faulty)[:1]:
            raise InputError(
                f"the metric '{self.metric.name}' gave {out[row, column]} between "
                f"{trees.place(row)} and {self.b.place(column)}"
            )


def plan(context: Work, metric: Metric, a: TreeSet, b: TreeSet | None, lower: bool) -> Pairs:
    """Check the trees, and say how much work is coming if it is long."""
    if b is not None:
        a, b = a.aligned(b)
    for trees in (a,) if b is None else (a, b):
        metric.check(trees)
    pairs = Pairs(metric, a, a if b is None else b, lower)
    if pairs.count * metric.cost(a) > _SECONDS_WORTH_A_NOTICE:
        context.note(f"computing {counted(pairs.count, 'distance')} with the metric {metric.name}")
    return pairs


def strips_of(context: Work, pairs: Pairs, wanted: list[range]) -> Iterator[tuple[range, Floats]]:
    """Each of the `wanted` ranges of rows with its distances."""
    label = counted(pairs.count, "distance")
    return zip(wanted, context.map(Pairs.strip, pairs, wanted, label), strict=True)


def matrix(context: Work, metric: Metric, a: TreeSet, b: TreeSet | None) -> Floats:
    """The whole matrix, in memory."""
    shape = len(a), len(a if b is None else b)
    require_memory(
        8 * shape[0] * shape[1],
        f"a {shape[0]:,} x {shape[1]:,} distance matrix",
        "use fewer trees (--thin), or `treecli distance` with -o FILE.npy or --nearest",
    )
    pairs = plan(context, metric, a, b, lower=b is None)
    out = np.zeros(shape)
    for rows, values in strips_of(context, pairs, pairs.strips()):
        start, stop = rows.start, rows.stop
        out[start:stop, : values.shape[1]] = values
        if pairs.lower:
            out[:start, start:stop] = values[:, :start].T
            out[start : stop - 1, start:stop] += values[:, start:].T
    return out


def paired(context: Work, metric: Metric, a: TreeSet, b: TreeSet) -> Floats:
    """The distance between the trees at each position of two sets."""
    if len(a) != len(b):
        raise InputError(f"pairing needs sets of equal size, and these have {len(a)} and {len(b)}")
    a, b = a.aligned(b)
    blocks = spans(len(a), _SECONDS_A_CALL / 10 / metric.cost(a))
    return np.concatenate(list(context.map(_paired, (metric, a, b), blocks, "distances")))


def _paired(shared: tuple[Metric, TreeSet, TreeSet], which: slice) -> Floats:
    metric, a, b = shared
    return metric.paired(a[which], b[which])
