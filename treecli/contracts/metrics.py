"""What a metric is. A plugin may define only `distance` and get the batches from here."""

from __future__ import annotations

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import compress
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from treecli.contracts.components import Component
from treecli.data.values import FEWEST_SHARED
from treecli.errors import InputError

if TYPE_CHECKING:
    from treecli.data.treeset import TreeSet
    from treecli.kernels.arrays import Bools, Floats, Ints


class Metric(Component):
    """A distance between trees. Define `distance`, or `block` for speed.

    Attributes:
        needs_rooted: Whether unrooted trees are refused.
        takes_vectors: Whether edges may carry several numbers.
        takes_differing_taxa: Whether its own `block` restricts each pair to the taxa that the two
            share, with NaN under four. A metric that defines only `distance` gets that done.
        most_taxa: Its own limit, if it has one. Larger trees are refused before they are built.
    """

    kind = "metric"
    needs_rooted: ClassVar[bool] = False
    takes_vectors: ClassVar[bool] = False
    takes_differing_taxa: ClassVar[bool] = False
    most_taxa: ClassVar[int | None] = None

    def __init_subclass__(cls) -> None:
        for name in ("block", "paired"):
            if name in vars(cls):
                setattr(cls, name, _guarded(vars(cls)[name]))

    @property
    def obeys_triangle_inequality(self) -> bool:
        """Whether it does so on trees with the same taxa."""
        return True

    @property
    def is_relative(self) -> bool:
        """Whether it is scaled by the size of the two trees."""
        return False

    @property
    def lower_bound(self) -> tuple[str, dict[str, Any]] | None:
        """The name and options of a cheaper metric that is never above this one."""
        return None

    def is_metric_on(self, trees: TreeSet) -> bool:
        """Whether a search among `trees` may be pruned by the triangle inequality."""
        return self.obeys_triangle_inequality and trees.complete

    @property
    def uses_lengths(self) -> bool:
        """Whether inner edges must have lengths."""
        return True

    @property
    def uses_pendant(self) -> bool:
        """Whether pendant edges must have lengths."""
        return self.uses_lengths

    def cost(self, trees: TreeSet) -> float:
        """Rough seconds a pair. It sizes blocks of work, and must decide nothing else."""
        return 2e-6 * len(trees.taxa)

    def check(self, trees: TreeSet) -> None:
        """Raise `InputError` unless the metric is defined on `trees`."""
        from treecli.contracts.lengths import require_lengths

        self.check_size(len(trees.taxa))
        if not trees.complete:
            self._require_differing_taxa()
        if self.needs_rooted and not trees.rooted:
            raise InputError(
                f"{trees.place(0)} is unrooted and the metric '{self.name}' needs rooted trees; "
                "root them with --outgroup, or take them as written with --rooted"
            )
        if self.uses_lengths:
            require_lengths(trees, self)

    def check_size(self, taxa: int) -> None:
        """Raise `InputError` for more than `most_taxa`."""
        if self.most_taxa and taxa > self.most_taxa:
            raise InputError(
                f"the metric '{self.name}' takes up to {self.most_taxa:,} taxa, and these trees "
                f"have {taxa:,}; use --metric rf, or choose some with --keep-taxa"
            )

    def encode(self, tree: TreeSet) -> Any:
        """What `distance` needs of a single tree, computed once. By default the tree itself."""
        return tree

    def distance(self, a: Any, b: Any) -> float:
        """The distance between two encoded trees."""
        if type(self).block is Metric.block:
            raise NotImplementedError(
                f"the metric '{self.name}' defines neither distance nor block"
            )
        return float(self.block(a, b)[0, 0])

    def block(self, a: TreeSet, b: TreeSet, widths: Ints | None = None) -> Floats:
        """Distances from each tree of `a` to each of `b`.

        With `widths`, only the first `widths[i]` entries of row i are wanted. The rest may hold
        any finite number, and the columns that no row wants may be left off.
        """
        import numpy as np

        a, b = _comparable(self, a, b)
        out = np.zeros((len(a), len(b)))
        if not (a.complete and b.complete):
            for index, tree in enumerate(a):
                others = list(b if widths is None else b[: widths[index]])
                out[index, : len(others)] = [self._on_shared_taxa(tree, each) for each in others]
            return out
        rows, columns = a.derived(self._encode_all), b.derived(self._encode_all)
        for index, row in enumerate(rows):
            wanted = columns if widths is None else columns[: widths[index]]
            out[index, : len(wanted)] = [self.distance(row, column) for column in wanted]
        return out

    def paired(self, a: TreeSet, b: TreeSet) -> Floats:
        """The distance from each tree of `a` to the tree at the same position in `b`."""
        import numpy as np

        return np.array([self.block(*pair)[0, 0] for pair in zip(a, b, strict=True)])

    def _encode_all(self, trees: TreeSet) -> list[Any]:
        return [self.encode(tree) for tree in trees]

    def _on_shared_taxa(self, a: TreeSet, b: TreeSet) -> float:
        shared = list(compress(a.taxa, a.present[0] & b.present[0]))
        if len(shared) < FEWEST_SHARED:
            return math.nan
        return self.distance(self.encode(a.restricted(shared)), self.encode(b.restricted(shared)))

    def _require_differing_taxa(self) -> None:
        if not self.takes_differing_taxa and type(self).block is not Metric.block:
            raise InputError(
                f"the metric '{self.name}' needs trees that all have the same taxa; "
                "use --metric cid, which compares each pair on the taxa that they share"
            )


def _comparable(metric: Metric, a: TreeSet, b: TreeSet) -> tuple[TreeSet, TreeSet]:
    """Two sets over one list of taxa, if `metric` can compare them."""
    a, b = a.aligned(b)
    if not (a.complete and b.complete):
        metric._require_differing_taxa()
    if a.rooting != b.rooting and len(a) and len(b):
        raise InputError(f"{a.rooting} trees cannot be compared with {b.rooting} ones")
    return a, b


def _guarded(batch: Callable[..., Floats]) -> Callable[..., Floats]:
    """Bitsets over different taxa would give wrong numbers, so no route may reach a kernel so."""

    @functools.wraps(batch)
    def guarded(self: Metric, a: TreeSet, b: TreeSet, *others: Any, **named: Any) -> Floats:
        return batch(self, *_comparable(self, a, b), *others, **named)

    return guarded


class LogMap(NamedTuple):
    """The geodesics from one base tree, with E inner edges, to each of n trees.

    Along base edge e with attribute x, the geodesic to tree i starts with the velocity
    `targets[i, e] - (1 + ratios[i, e]) * x`. Edges marked `free` grow from 0 with their own
    attribute as velocity. Pendant edges move in straight lines.

    Attributes:
        distances: (n,) the length of each geodesic.
        targets: (n, E, dimension) tree i's attribute for base edge e; 0 if it lacks the edge.
        ratios: (n, E) ‖B‖/‖A‖ of the support pair (A, B) that holds e; 0 if e meets no conflict.
        groups: (n, E) a number below E shared by the edges of one support pair; -1 if none.
        free: For each inner edge of the trees, whether it is absent from the base yet
            compatible with all of it.
    """

    distances: Floats
    targets: Floats
    ratios: Floats
    groups: Ints
    free: Bools


class GeodesicMetric(Metric, ABC):
    """A metric with unique shortest paths. An edge whose attribute is zero counts as absent.

    `is_bhv` says that the space is Billera, Holmes and Vogtmann's, whose orthants proofs may use.
    """

    is_bhv: ClassVar[bool] = False

    @abstractmethod
    def points(self, start: TreeSet, end: TreeSet, positions: Floats) -> TreeSet:
        """The trees at `positions`, from 0 to 1, on the geodesic between two single trees."""

    @abstractmethod
    def log(self, base: TreeSet, trees: TreeSet) -> LogMap:
        """The geodesics from the single tree `base` to each of `trees`."""

    @abstractmethod
    def project(self, ends: TreeSet, pairs: Ints, trees: TreeSet) -> tuple[Floats, Floats]:
        """The nearest point to each tree on the geodesic between each of (k, 2) `pairs` of `ends`.

        Returns (k, trees) positions from 0 to 1, and the distances to those points.
        """

    @abstractmethod
    def walk(self, start: TreeSet, trees: TreeSet, order: Ints, fractions: Floats) -> TreeSet:
        """Move from `start` the share `fractions[k]` of the way to `trees[order[k]]`, in turn."""
