"""Fréchet, Sturm and set means of trees."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Literal

from treecli.api import (
    Context,
    Distances,
    GeodesicMetric,
    InputError,
    Labels,
    Mean,
    MeanEstimator,
    Metric,
    Option,
    Result,
    Step,
    choose,
    hookimpl,
    step,
)

if TYPE_CHECKING:
    from treecli.api import TreeSet

TREECLI_API = 1

_MILLER_OWEN_PROVAN = (
    "Miller, Owen and Provan (2015). Polyhedral computational geometry for averaging metric "
    "phylogenetic trees. Advances in Applied Mathematics 68:51-91."
)


@dataclass(frozen=True)
class Frechet(MeanEstimator):
    """The exact Fréchet mean: the tree with the least mean squared distance to the trees.

    In a space other than BHV's it is Sturm's approximation.
    """

    name = "frechet"
    citations = (_MILLER_OWEN_PROVAN,)

    def estimate(
        self, context: Context, trees: TreeSet, metric: Metric, start: TreeSet | None = None
    ) -> Mean:
        """See `MeanEstimator.estimate`."""
        from treecli_sturm.frechet import frechet_mean

        if (geodesic := _geodesic(self, metric)).is_bhv:
            return frechet_mean(context, trees, geodesic, start)
        mean = Sturm().estimate(context, trees, geodesic, start)  # The exact method needs orthants.
        return replace(mean, details=mean.details | {"optimality": "unproved"})


@dataclass(frozen=True)
class Sturm(MeanEstimator):
    """Sturm's approximation to the Fréchet mean: ever shorter steps towards one tree at a time.

    Args:
        order: Visit the trees in repeated random permutations, or draw each one at random.
        cauchy_length: Stop when this many successive trees lie within epsilon of each other.
        epsilon: The distance for that rule. By default the standard deviation of the trees over
            the epsilon factor.
        epsilon_factor: What divides the standard deviation to give the default epsilon.
        max_steps: Stop after this many steps in any case.
    """

    name = "sturm"
    citations = (
        "Sturm (2003). Probability measures on metric spaces of nonpositive curvature. "
        "Contemporary Mathematics 338:357-390.",
        _MILLER_OWEN_PROVAN,
    )
    order: Literal["random", "permutation"] = "permutation"
    cauchy_length: Annotated[int, Option(minimum=2, maximum=1000)] = 5
    epsilon: Annotated[float | None, Option(minimum=0)] = None
    epsilon_factor: Annotated[float, Option(minimum=1e-9)] = 5000.0
    max_steps: Annotated[int, Option(minimum=1)] = 100_000

    def estimate(
        self, context: Context, trees: TreeSet, metric: Metric, start: TreeSet | None = None
    ) -> Mean:
        """See `MeanEstimator.estimate`."""
        from treecli_sturm.iteration import sturm_mean

        return sturm_mean(context, trees, _geodesic(self, metric), start, self)


@dataclass(frozen=True)
class SetMean(MeanEstimator):
    """The medoid: the given tree with the least mean squared distance to the others."""

    name = "set"

    def estimate(
        self, context: Context, trees: TreeSet, metric: Metric, start: TreeSet | None = None
    ) -> Mean:
        """See `MeanEstimator.estimate`."""
        from treecli_sturm.medoid import set_mean

        return set_mean(context, trees, metric)


def _geodesic(estimator: MeanEstimator, metric: Metric) -> GeodesicMetric:
    if not isinstance(metric, GeodesicMetric):
        raise InputError(
            f"the estimator '{estimator.name}' follows geodesics and the metric '{metric.name}' "
            "has none; use --estimator set, or --metric gtp"
        )
    return metric


@step(
    gives={"tree": "trees", "distances": "table", "splits": "table"},
    prints=True,
    weights=True,
    uses=("outliers",),
    most_taxa=40_000,
    topic="typical",
)
def mean(
    context: Context,
    trees: TreeSet,
    *,
    estimator: MeanEstimator | None = None,
    metric: Metric = choose("gtp"),
    groups: Labels | None = None,
    distances: Distances | None = None,
    cladogram: bool = False,
) -> Result:
    """The mean tree, the variance around it, and where it departs from the trees.

    It is the point that statistics need, and often no typical tree: for that, use `summary`.

    Args:
        trees: Tree files.
        estimator: How to find the mean. By default frechet; set where there are no geodesics.
        metric: The distance between trees.
        groups: Each tree's group, for one mean a group; -1 for trees that are in none.
        distances: Distances between the trees, to use for a set mean in place of the metric.
        cladogram: Draw the mean without its lengths.
    """
    from treecli_sturm.summary import summarise

    if estimator is None:
        exact = distances is None and isinstance(metric, GeodesicMetric)
        estimator = Frechet() if exact else SetMean()
    if distances is not None and not isinstance(estimator, SetMean):
        raise InputError(
            f"the estimator '{estimator.name}' cannot use given distances; use --estimator set"
        )
    return summarise(context, trees, estimator, metric, groups, distances, cladogram)


@hookimpl
def treecli_mean_estimators() -> list[type[MeanEstimator]]:
    return [Frechet, Sturm, SetMean]


@hookimpl
def treecli_analyses() -> list[Step]:
    return [mean]
