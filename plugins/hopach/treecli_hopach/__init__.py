"""Hierarchical ordered partitioning and collapsing (HOPACH)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

from treecli.api import (
    Context,
    Distances,
    InputError,
    Metric,
    Option,
    Points,
    Result,
    Step,
    hookimpl,
    step,
)

if TYPE_CHECKING:
    from treecli.api import TreeSet

TREECLI_API = 1


@step(
    gives={
        "labels": "labels",
        "topology": "labels",
        "lengths": "labels",
        "clusters": "table",
        "hierarchy": "table",
        "levels": "table",
        "medoid_trees": "trees",
        "contrast": "table",
        "membership": "points",
    },
    prints=True,
    topic="groups",
    differing_taxa=True,
    most_taxa=20_000,
    uses=("contrast", "profiles", "metric:rf"),
    citations=(
        "van der Laan and Pollard (2003). A new algorithm for hybrid hierarchical clustering with "
        "visualization and the bootstrap. Journal of Statistical Planning and Inference "
        "117:275-303.",
    ),
)
def hopach(
    context: Context,
    data: TreeSet | Points | Distances | None = None,
    *,
    distances: Distances | None = None,
    metric: Metric | Literal["cosine", "correlation", "euclidean"] | None = None,
    level: Annotated[int | Literal["separated", "mss", "greedy"], Option(minimum=1)] = "separated",
    average: Literal["median", "mean"] = "median",
    max_children: Annotated[int, Option(minimum=2, maximum=9)] = 9,
    bootstrap: Annotated[int, Option(("-B",), minimum=0, maximum=1_000_000)] = 0,
    exact: bool = False,
) -> Result:
    """Cluster trees, the rows of a table or a distance matrix into an ordered hierarchy.

    Args:
        data: Tree files, a numeric table whose rows are clustered, or a distance matrix.
        distances: In place of that, a file that must be a distance matrix.
        metric: The distance. By default trees are clustered both by topology and by lengths, and
            rows by Euclidean distance.
        level: How the main clusters are chosen. 'separated' keeps those with a valley between
            them, and may find none. 'mss' and 'greedy' are the rules of R's hopach; 'mss' tends
            to over-split. A number takes that level, from 1, of the 'separated' hierarchy.
        average: How split silhouettes are averaged into a level's score, the MSS.
        max_children: The most clusters that one split makes.
        bootstrap: Replicates for bootstrap membership, over a table's columns or trees' splits.
        exact: Cluster all items, at any size. By default a large set is sampled, and the rest are
            placed in its clusters.
    """
    from treecli_hopach.analysis import cluster
    from treecli_hopach.describing import describe
    from treecli_hopach.fitting import Settings

    items = distances if data is None else data
    if items is None or (data is not None and distances is not None):
        raise InputError("give one input: tree files, a numeric table, or a distance matrix")
    found = cluster(context, items, metric, level, Settings(max_children, average == "mean", exact))
    return describe(context, items, found, bootstrap)


@hookimpl
def treecli_clustering_stages() -> list[Step]:
    return [hopach]
