"""Principal geodesics, tangent PCA and classical scaling."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

from treecli.api import (
    Context,
    GeodesicMetric,
    Labels,
    Option,
    Result,
    Step,
    choose,
    hookimpl,
    step,
)
from treecli_pca.maps import mds

if TYPE_CHECKING:
    from treecli.api import TreeSet

TREECLI_API = 1

# A geodesic takes time in the square of the taxa, and a search among pairs needs hundreds.
_MOST_TAXA, _MOST_TAXA_FOR_A_SEARCH = 20_000, 10_000


@step(
    gives={"points": "points", "endpoints": "trees"},
    uses=("estimator:frechet",),
    topic="variation",
    most_taxa=_MOST_TAXA_FOR_A_SEARCH,
    citations=(
        "Feragen, Owen, Petersen, Wille, Thomsen, Dirksen and de Bruijne (2013). Tree-space "
        "statistics and approximations for large-scale analysis of anatomical trees. IPMI, 74-85.",
        "Nye (2014). An algorithm for constructing principal geodesics in phylogenetic treespace. "
        "IEEE/ACM Transactions on Computational Biology and Bioinformatics. arXiv:1409.0761.",
    ),
)
def pca(
    context: Context,
    trees: TreeSet,
    *,
    metric: GeodesicMetric = choose("gtp"),
    search: Literal["auto", "exact", "seeded"] = "auto",
    random_pairs: Annotated[int | None, Option(minimum=1, maximum=10**7)] = None,
    free: bool = False,
    groups: Labels | None = None,
) -> Result:
    """The principal geodesic: the path between two of the trees that lies nearest to them all.

    Args:
        trees: Tree files.
        metric: The geometry of tree space.
        search: Find the best of all pairs (exact), or a good one quickly (seeded). By default
            exact where that is affordable.
        random_pairs: Instead, take the best of this many random pairs.
        free: Then move the endpoints away from the data for as long as the score falls.
        groups: Each tree's group, for colours. By default its file, or else its chain.
    """
    from treecli_pca.principal import principal_geodesic

    return principal_geodesic(context, trees, metric, search, random_pairs, free, groups)


@step(gives={"points": "points"}, prints=True, topic="variation", most_taxa=_MOST_TAXA)
def project(
    context: Context,
    trees: TreeSet,
    *,
    onto: Annotated[TreeSet, Option(whole=True)],
    metric: GeodesicMetric = choose("gtp"),
    pairs: list[int] | None = None,
    groups: Labels | None = None,
) -> Result:
    """Each tree's nearest point on a geodesic: its position, from 0 to 1, and the distance to it.

    Args:
        trees: Tree files.
        onto: The two ends of the geodesic.
        metric: The geometry of tree space.
        pairs: For several geodesics, the indices in `onto` of their ends: 0,1,0,2 gives two.
        groups: Each tree's group, for colours. By default its file, or else its chain.
    """
    from treecli_pca.projecting import project_onto

    return project_onto(context, trees, onto, metric, pairs, groups)


@step(
    gives={"points": "points", "loadings": "table", "mean": "trees"},
    prints=True,
    uses=("estimator:frechet",),
    topic="variation",
    most_taxa=_MOST_TAXA,
)
def tangent_pca(
    context: Context,
    trees: TreeSet,
    *,
    metric: GeodesicMetric = choose("gtp"),
    components: Annotated[int, Option(("-k",), minimum=1, maximum=100)] = 3,
    groups: Labels | None = None,
) -> Result:
    """Principal components of the directions from the Fréchet mean, with loadings by split.

    Args:
        trees: Tree files.
        metric: The geometry of tree space.
        components: How many components.
        groups: Each tree's group, for colours. By default its file, or else its chain.
    """
    from treecli_pca.tangent import tangent_components

    return tangent_components(context, trees, metric, components, groups)


@hookimpl
def treecli_projectors() -> list[Step]:
    return [pca, project, tangent_pca, mds]
