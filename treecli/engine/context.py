"""What the host offers a running step: randomness, parallel work, distances and other steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from treecli.contracts.metrics import Metric
from treecli.data.results import Result
from treecli.data.values import Labels, Points
from treecli.engine.binding import bind, make_component
from treecli.engine.registry import registry
from treecli.engine.work import Work
from treecli.errors import InputError
from treecli.system.source import titles_apart

if TYPE_CHECKING:
    from treecli.data.treeset import TreeSet
    from treecli.kernels.arrays import Floats, Ints

Sample = TypeVar("Sample", bound="TreeSet | Points")

_MATRICES_KEPT = 4
_BYTES_KEPT = 1 << 29


class _Kept(NamedTuple):
    key: Any
    sets: tuple[TreeSet, TreeSet | None]
    matrix: Floats | Path


class _Matrices:
    """The last few distance matrices of a run, in memory or in their files."""

    def __init__(self) -> None:
        self._kept: list[_Kept] = []

    def find(self, metric: Metric, a: TreeSet, b: TreeSet | None) -> Floats | None:
        import numpy as np

        for key, sets, matrix in self._kept:
            if key == _key(metric, a, b) and all(map(_same, sets, (a, b))):
                return np.asarray(np.load(matrix, "r")) if isinstance(matrix, Path) else matrix
        return None

    def keep(self, metric: Metric, a: TreeSet, b: TreeSet | None, matrix: Floats | Path) -> None:
        held = sum(getattr(kept.matrix, "nbytes", 0) for kept in self._kept)
        if len(self._kept) >= _MATRICES_KEPT or held > _BYTES_KEPT:
            self._kept.clear()
        self._kept.append(_Kept(_key(metric, a, b), (a, b), matrix))


def _key(metric: Metric, a: TreeSet, b: TreeSet | None) -> Any:
    return type(metric), repr(vars(metric)), len(a), b and len(b)


def _same(first: TreeSet | None, second: TreeSet | None) -> bool:
    """Whether two sets have the same splits and lengths. Comparing is far quicker than hashing."""
    import numpy as np

    if first is second or first is None or second is None:
        return first is second
    pairs = zip((first.present, *first.arrays), (second.present, *second.arrays), strict=True)
    return (first.taxa, first.rooting) == (second.taxa, second.rooting) and all(
        np.array_equal(x, y, equal_nan=x.dtype.kind == "f") for x, y in pairs
    )


class View(NamedTuple):
    """One way to look at some trees: a metric, and the trees as that metric should see them."""

    name: str
    metric: Metric
    trees: TreeSet


@dataclass
class Context(Work):
    """The first argument of every step. Inside a block of work, make a serial one: `Context(seed)`.

    Attributes:
        destination: The `.npy` file that the step's main output is bound for, if there is one.
        matrices: What `distances` has computed.
        used: The steps and components that the run has reached, named as in `uses`.
    """

    destination: Path | None = None
    matrices: _Matrices = field(default_factory=_Matrices)
    used: set[str] = field(default_factory=set)

    def distances(self, metric: Metric, a: TreeSet, b: TreeSet | None = None) -> Floats:
        """The read-only matrix within `a`, or from `a` to `b`. The steps of a run share it."""
        from treecli.engine.pairwise import matrix

        if (found := self.matrices.find(metric, a, b)) is None:
            found = matrix(self, metric, a, b)
            found.flags.writeable = False
            self.matrices.keep(metric, a, b, found)
        return found

    def nearest(
        self, metric: Metric, count: int, a: TreeSet, b: TreeSet | None = None
    ) -> tuple[Ints, Floats]:
        """Indices of and distances to the `count` trees of `b` nearest to each of `a`.

        Without `b`, to the other trees of `a`. Nearest first, ties by index; no matrix is held.
        """
        from treecli.engine.neighbours import nearest

        return nearest(self, metric, count, a, b)

    def views(
        self, trees: TreeSet, metric: Metric | None = None, *, matched: bool = False
    ) -> list[View]:
        """The topology's view of `trees` and the lengths'; or only that of a named `metric`.

        Lengths are comparable across differing taxa only where the trees are `matched` in pairs.
        """
        if metric is not None:
            return [View(metric.name, metric, trees)]
        if trees.root_is_guessed:
            self.note("only their shape suggests roots, so the trees are judged unrooted")
            trees = trees.unrooted()
        relative = {} if trees.complete else {"relative": True}
        views = [View("topology", self.component("metric", "rf", **relative), trees)]
        geodesic = self.component("metric", "gtp")
        if not (trees.complete or matched):
            self.note("the trees differ in taxa, so only their topology is judged")
        elif not trees.has_lengths:
            self.note("edges lack lengths, so only the topology is judged")
        else:
            if trees.dimension == 1 and min(trees.lengths.min(initial=0), trees.pendant.min()) < 0:
                self.note("negative lengths count as 0 where lengths are judged")
                trees = trees.with_lengths(trees.lengths.clip(0), trees.pendant.clip(0))
            geodesic.check(trees)
            views.append(View("lengths", geodesic, trees))
        return views

    def groups(
        self,
        a: Sample,
        b: Sample | None = None,
        groups: Labels | None = None,
        between: Sequence[str | int] | None = None,
        *,
        two: bool = False,
    ) -> dict[str, Sample]:
        """The sets to compare, by name: `a` and `b`, or the `groups` of `a`.

        Of more than two groups, `between` picks two; failing that, `two` takes the largest.
        """
        if b is not None and groups is None and not between:
            return dict(zip(_distinct_titles(a, b), (a, b), strict=True))
        if b is not None or groups is None:
            raise InputError(
                "give two sets, or one set and --groups FILE or COLUMN; "
                "--between goes with --groups"
            )
        members = groups.two(self, a, between) if two or between else groups.members(a)
        if len(members) < 2:
            found = f"only the group '{next(iter(members))}'" if members else "no group"
            raise InputError(f"{groups.source or 'the groups'}: {found}, and two are needed")
        return {name: a[chosen] for name, chosen in members.items()}  # type: ignore[misc]

    def component(self, kind: str, name: str, **options: Any) -> Any:
        """A 'metric' or an 'estimator' by name."""
        self.used.add(f"{kind}:{name}")
        return make_component(kind, name, options)

    def run(self, step: str, **arguments: Any) -> Result:
        """Run another step, by name, on values that are ready for it."""
        found = registry().get("step", step)
        self.used.add(step)
        bound = bind(found, arguments)
        found.check(bound)
        result: Result = found.function(replace(self, destination=None), **bound)
        return result


def _distinct_titles(a: TreeSet | Points, b: TreeSet | Points) -> tuple[str, str]:
    """Names for two sets: their files', with as much of the path as tells them apart."""
    for names in ((a.title, b.title), titles_apart(a.sources, b.sources)):
        if all(names) and names[0] != names[1]:
            return names
    return f"{a.title or 'set'} 1", f"{b.title or 'set'} 2"
