"""Exact geodesics in the tree space of Billera, Holmes and Vogtmann."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from treecli.api import (
    Context,
    GeodesicMetric,
    InputError,
    LogMap,
    Metric,
    Option,
    Result,
    Step,
    hookimpl,
    step,
)

if TYPE_CHECKING:
    from treecli.api import Floats, Ints, TreeSet

TREECLI_API = 1

CITATIONS = (
    "Billera, Holmes and Vogtmann (2001). Geometry of the space of phylogenetic trees. "
    "Advances in Applied Mathematics 27:733-767.",
    "Owen and Provan (2011). A fast algorithm for computing geodesic distances in tree space. "
    "IEEE/ACM Transactions on Computational Biology and Bioinformatics 8:2-13.",
)


@dataclass(frozen=True)
class Gtp(GeodesicMetric):
    """The length of the shortest path in BHV tree space.

    Args:
        pendant: Count the edges that lead to tips.
    """

    name = "gtp"
    citations = CITATIONS
    takes_vectors = True
    takes_differing_taxa = True
    is_bhv = True
    pendant: bool = True

    @property
    def lower_bound(self) -> tuple[str, dict[str, Any]]:
        """The straight line that ignores conflicts between splits."""
        return "kf", {"pendant": self.pendant}

    @property
    def uses_pendant(self) -> bool:
        """As the option says."""
        return self.pendant

    def cost(self, trees: TreeSet) -> float:
        """Grows with the number of edges in which two trees differ."""
        edges = len(trees.ids) / len(trees)
        differing = edges if len(trees) < 3 else trees.derived(_expected_differing_edges)
        tips = len(trees.taxa) * trees.dimension * (1 if trees.complete else 10)
        return 3e-8 + 3e-9 * tips + 5e-8 * differing + 5e-10 * differing**2

    def block(self, a: TreeSet, b: TreeSet, widths: Ints | None = None) -> Floats:
        """See `Metric.block`."""
        from treecli_gtp.distances import block

        return block(a, b, widths, self.pendant)

    def paired(self, a: TreeSet, b: TreeSet) -> Floats:
        """See `Metric.paired`."""
        from treecli_gtp.distances import paired

        return paired(a, b, self.pendant)

    def points(self, start: TreeSet, end: TreeSet, positions: Floats) -> TreeSet:
        """See `GeodesicMetric.points`."""
        from treecli_gtp.walks import points

        return points(start, end, positions)

    def log(self, base: TreeSet, trees: TreeSet) -> LogMap:
        """See `GeodesicMetric.log`."""
        from treecli_gtp.paths import log_map

        return log_map(base, trees, self.pendant)

    def project(self, ends: TreeSet, pairs: Ints, trees: TreeSet) -> tuple[Floats, Floats]:
        """See `GeodesicMetric.project`."""
        from treecli_gtp.projection import project

        return project(ends, pairs, trees, self.pendant)[:2]

    def walk(self, start: TreeSet, trees: TreeSet, order: Ints, fractions: Floats) -> TreeSet:
        """See `GeodesicMetric.walk`."""
        from treecli_gtp.walks import walk

        return walk(start, trees, order, fractions)


def _expected_differing_edges(trees: TreeSet) -> float:
    frequencies = trees.split_frequencies()
    return float((frequencies * (1 - frequencies)).sum())


@step(
    gives={"trees": "trees", "support": "table"},
    prints=True,
    weights=True,
    citations=CITATIONS,
    most_taxa=40_000,
    topic="distances",
)
def geodesic(
    context: Context,
    pair: TreeSet,
    *,
    at: Annotated[list[float] | None, Option(minimum=0, maximum=1)] = None,
    pendant: bool = True,
) -> Result:
    """The shortest path between two trees: trees on it, its support and the orthants crossed.

    Args:
        pair: Tree files; the first two trees are the ends.
        at: Positions from 0 (the first tree) to 1 (the second). By default 0.5.
        pendant: Count the edges that lead to tips.
    """
    from treecli_gtp.description import describe

    if len(pair) < 2:
        raise InputError(f"{pair.place(0)} is the only tree, and a geodesic needs two")
    if len(pair) > 2:
        context.note(f"the ends are the first two of {len(pair):,} trees")
    Gtp(pendant).check(pair[:2])
    return describe(pair[:2], at or [0.5], pendant)


@hookimpl
def treecli_metrics() -> list[type[Metric]]:
    return [Gtp]


@hookimpl
def treecli_analyses() -> list[Step]:
    return [geodesic]
