"""Density-difference clustering: where two samples of points or trees differ, and by how much."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

from treecli.api import (
    Context,
    InputError,
    Labels,
    Metric,
    Option,
    Points,
    Result,
    Step,
    Table,
    choose,
    hookimpl,
    step,
)

if TYPE_CHECKING:
    import click

    from treecli.api import TreeSet

TREECLI_API = 1

Theta = Annotated[
    float,
    Option(minimum=0.01, maximum=0.99, help="The multiplexer's probability of drawing from x."),
]
Power = Annotated[
    float,
    Option(
        minimum=0,
        maximum=1,
        help="A neighbourhood holds the number of points drawn, to this power.",
    ),
]
Rounds = Annotated[
    int,
    Option(
        ("-B",),
        1,
        1000,
        help="Runs of the multiplexer. A point's discrepancy is its median over them.",
    ),
]
Multiplexer = Annotated[
    bool | None,
    Option(
        help="Balance the samples by drawing from them at random. By default, unless their sizes "
        "are already in the ratio theta0 and there is one round."
    ),
]
Neighbours = Annotated[int, Option(("-n",), 1, 10_000, help="Links from each point in the graph.")]
Permutations = Annotated[
    int,
    Option(
        minimum=0,
        maximum=100_000,
        help="Relabellings for the p-value and the threshold; 0 for none.",
    ),
]
BlockSize = Annotated[
    int | None,
    Option(minimum=1, help="Permute runs of this many rows. By default from the autocorrelation."),
]
Rho = Annotated[
    float | Literal["auto", "none"],
    Option(
        minimum=0,
        help="A region of at most this persistence joins its neighbour. With 'auto', the threshold "
        "from permutations, if that is in use.",
    ),
]
DeltaMax = Annotated[
    float | Literal["auto", "none"],
    Option(
        minimum=0,
        help="The least discrepancy in a cluster. With 'auto' it comes from permutations, and "
        "regions rich in one sample are kept apart from those rich in the other.",
    ),
]
TiesByRow = Annotated[
    bool, Option(("-P",), help="Order points of equal discrepancy by row, not by their values.")
]

_CITATIONS = (
    "Cazals and Lhéritier (2015). Beyond two-sample-tests: localizing data discrepancies in "
    "high-dimensional spaces. IEEE Data Science and Advanced Analytics.",
)
_EXPLANATIONS = {"effects": "table", "representatives": "trees", "contrast": "table"}
_step = partial(step, citations=_CITATIONS, most_taxa=20_000)
_stage = partial(_step, topic="stages")


@_step(
    gives={"labels": "labels", "discrepancy": "table", **_EXPLANATIONS},
    differing_taxa=True,
    uses=("contrast", "mds", "test", "metric:kf"),
    topic="differences",
)
def ddbc(
    context: Context,
    x: TreeSet | Points,
    y: TreeSet | Points | None = None,
    *,
    groups: Labels | None = None,
    between: list[str | int] | None = None,
    metric: Metric | None = None,
    adaptive: bool | None = None,
    exact: bool = False,
    theta0: Theta = 0.5,
    kofn_power: Power = 0.66,
    rounds: Rounds = 1,
    multiplexer: Multiplexer = None,
    neighbours: Neighbours = 10,
    permutations: Permutations = 199,
    block_size: BlockSize = None,
    rho: Rho = "auto",
    deltamax: DeltaMax = "auto",
    ties_by_row: TiesByRow = False,
) -> Result:
    """Whether two samples differ, by how much, and in which regions.

    Args:
        x: Trees, or a numeric table with a point in each row.
        y: The other sample, of the same kind.
        groups: A group for each tree or row of x, in place of y.
        between: The two groups to compare. By default the two largest.
        metric: One distance between trees. By default both topology and lengths are judged.
        adaptive: Scale distances by the local density, and also try a table's columns
            standardised. By default, unless deltamax is given.
        exact: Find the neighbours of every point of a large input, not those of a sample.
    """
    from treecli_ddbc.analysis import analyse
    from treecli_ddbc.discrepancy import Settings
    from treecli_ddbc.pool import pool_of

    adaptive = deltamax == "auto" if adaptive is None else adaptive
    settings = Settings(
        theta0,
        kofn_power,
        rounds,
        multiplexer,
        neighbours,
        permutations,
        block_size,
        adaptive,
        exact,
    )
    pool = pool_of(context, x, y, groups, between)
    return analyse(context, pool, metric, settings, rho, deltamax, ties_by_row)


@_stage(gives={"discrepancy": "table", "graph": "table"}, prints=True, uses=("contrast",))
def ddbc_discrepancy(
    context: Context,
    x: TreeSet | Points,
    y: TreeSet | Points,
    *,
    metric: Metric = choose("gtp"),
    theta0: Theta = 0.5,
    kofn_power: Power = 0.66,
    rounds: Rounds = 1,
    multiplexer: Multiplexer = None,
    neighbours: Neighbours = 10,
    permutations: Permutations = 199,
    block_size: BlockSize = None,
) -> Result:
    """Stage 1 of ddbc, as published: each point's discrepancy, and the neighbour graph.

    Args:
        x: Trees, or a numeric table with a point in each row.
        y: The other sample, of the same kind.
        metric: The distance between trees. That between points is Euclidean.
    """
    from treecli_ddbc.analysis import estimate
    from treecli_ddbc.discrepancy import Settings
    from treecli_ddbc.pool import pool_of

    settings = Settings(
        theta0, kofn_power, rounds, multiplexer, neighbours, permutations, block_size
    )
    return estimate(context, pool_of(context, x, y), metric, settings).result


@_stage(gives={"labels": "labels", "persistence": "table"}, prints=True)
def ddbc_clusters(
    context: Context,
    discrepancy: Table,
    *,
    graph: Table,
    neighbours: Annotated[int | None, Option(("-n",), minimum=1)] = None,
    rho: Rho = "auto",
    deltamax: DeltaMax = "auto",
    ties_by_row: TiesByRow = False,
) -> Result:
    """Stage 2 of ddbc: clusters of high discrepancy, by persistence.

    Args:
        discrepancy: The table of that name from stage 1.
        graph: The table of that name from stage 1.
        neighbours: Use only this many of each point's links.
    """
    from treecli_ddbc.clustering import cluster

    return cluster(discrepancy, graph, neighbours, rho, deltamax, ties_by_row)


@_stage(gives=_EXPLANATIONS, uses=("contrast",))
def ddbc_effects(
    context: Context,
    discrepancy: Table,
    *,
    labels: Labels,
    embedding: Points | None = None,
    x: TreeSet | None = None,
    y: TreeSet | None = None,
    metric: Metric = choose("gtp"),
) -> Result:
    """Stage 3 of ddbc: the divergence split by cluster.

    Args:
        discrepancy: The table of that name from stage 1.
        labels: The clusters from stage 2.
        embedding: Coordinates at which to draw the clusters.
        x: The trees of the first sample, to explain the clusters.
        y: The trees of the other.
        metric: The distance by which to choose representative trees.
    """
    from treecli_ddbc.analysis import require_same_points
    from treecli_ddbc.effects import decompose
    from treecli_ddbc.pool import pool_of
    from treecli_ddbc.views import views_of

    if (x is None) != (y is None):
        raise InputError("give the trees of both samples, x and y, or of neither")
    view = None if x is None else views_of(context, pool_of(context, x, y), metric)[0]
    require_same_points(discrepancy, embedding, view.items if view else None)
    layout = None if embedding is None else lambda: embedding
    return decompose(context, discrepancy, labels, layout, view)


@_stage(gives={"points": "points"}, prints=True, uses=("mds",))
def ddbc_embedding(
    context: Context,
    x: TreeSet | Points,
    y: TreeSet | Points,
    *,
    discrepancy: Table | None = None,
    metric: Metric = choose("gtp"),
) -> Result:
    """Coordinates for ddbc's plots, with both samples on one map.

    Args:
        x: Trees, or a numeric table with a point in each row.
        y: The other sample, of the same kind.
        discrepancy: The table of that name from stage 1, to colour the map by.
        metric: The distance between trees.
    """
    from treecli_ddbc.analysis import embed, overview, require_same_points
    from treecli_ddbc.pool import pool_of
    from treecli_ddbc.views import views_of

    pool = pool_of(context, x, y)
    require_same_points(discrepancy, pool.items)
    points = embed(context, views_of(context, pool, metric)[0])
    plots = overview(lambda: points, pool.labels, pool.titles, discrepancy)
    return Result({}, {"points": points}, [f"Placed {len(points):,} {pool.noun}s."], plots)


@hookimpl
def treecli_clustering_stages() -> list[Step]:
    return [ddbc, ddbc_discrepancy, ddbc_clusters]


@hookimpl
def treecli_analyses() -> list[Step]:
    return [ddbc_effects]


@hookimpl
def treecli_projectors() -> list[Step]:
    return [ddbc_embedding]


@hookimpl
def treecli_commands() -> list[click.Command]:
    from treecli_ddbc.commands import ddbc_files

    return [ddbc_files]
