"""Permutation tests between sets of trees, and blocks of autocorrelated samples."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from treecli.api import (
    Context,
    Distances,
    Labels,
    MeanEstimator,
    Metric,
    Option,
    Points,
    Result,
    Step,
    counted,
    hookimpl,
    step,
)

if TYPE_CHECKING:
    from treecli.api import TreeSet

TREECLI_API = 1


CITATIONS = (
    "Feragen, Owen, Petersen, Wille, Thomsen, Dirksen and de Bruijne (2013). Tree-space statistics "
    "and approximations for large-scale analysis of anatomical trees. IPMI, 74-85.",
    "Székely and Rizzo (2013). Energy statistics: a class of statistics based on distances. "
    "Journal of Statistical Planning and Inference 143:1249-1272.",
)


@step(
    name="test",
    gives={"tests": "table", "null": "table", "pairs": "table"},
    citations=CITATIONS,
    topic="differences",
    differing_taxa=True,
    uses=("contrast", "ages", "metric:rf", "estimator:frechet"),
    most_taxa=40_000,  # It holds each set, and their pool: 0.2 GB a tree in each.
)
def two_sample_test(
    context: Context,
    a: TreeSet,
    b: TreeSet | None = None,
    *,
    groups: Labels | None = None,
    between: list[str | int] | None = None,
    estimator: MeanEstimator | None = None,
    metric: Metric | None = None,
    permutations: Annotated[int, Option(minimum=1, maximum=1_000_000)] = 999,
    block_size: Annotated[int | None, Option(minimum=1)] = None,
    exact: bool = False,
) -> Result:
    """Whether sets of trees differ, in topology or in lengths, and in which clades.

    Args:
        a: The first set; or all of them, with --groups.
        b: The second set.
        groups: A group for each tree of the first set, in place of a second set; -1 for none.
        between: The two groups to compare. By default all are compared.
        estimator: Find these means in every permutation of the mean, variance and spread tests.
            By default the permutations use centroids, which need only the distances.
        metric: Judge by this distance alone. By default topology and lengths are both judged.
        permutations: How many to draw. If there are no more than this, all are used.
        block_size: Permute runs of this many trees; 1 for trees known to be independent. By
            default it follows from the autocorrelation in file order.
        exact: Use the distance between every two trees, however many trees there are.
    """
    from treecli_twosample.analysis import compare, nothing_to_compare
    from treecli_twosample.outcomes import Settings

    # A clustering may find one cluster, and its pipeline should go on.
    if b is None and groups is not None and not between and len(groups.members(a)) < 2:
        return nothing_to_compare(context)
    sets = context.groups(a, b, groups, between)
    one_sequence = b is None and not a.chains.any()
    settings = Settings(metric, estimator, permutations, block_size, exact, one_sequence)
    return compare(context, sets, list(sets) if b is None else ["a", "b"], settings)


@step(gives={"blocks": "labels"}, weights=True, topic="convergence", differing_taxa=True)
def blocks(
    context: Context,
    sample: TreeSet | Points | Distances,
    *,
    metric: Metric | None = None,
    block_size: Annotated[int | None, Option(minimum=1)] = None,
) -> Result:
    """Measure the autocorrelation in file order, and cut the sample into nearly independent blocks.

    Args:
        sample: Trees, or the rows of a table or of a distance matrix, in the order sampled.
        metric: Has no effect: the autocorrelation covers topology and lengths.
        block_size: The least number of items in a block. By default five autocorrelation times,
            or 1 if there is no autocorrelation.
    """
    from treecli.api import TreeSet, order_of

    reading, *others = order_of(context, sample).readings
    size = block_size or reading.block_size
    labels = reading.blocks(size)
    count = int(labels.max()) + 1
    measured = "No autocorrelation shows"
    if reading.time > 1:
        opening = f"{reading.clause}, the" if others else "The"
        measured = (
            f"{opening} autocorrelation time is {reading.time:.3g} and the effective size "
            f"{reading.effective_size:,.0f}"
        )
    data = {
        "block_size": size,
        "count": count,
        "autocorrelation_time": reading.time,
        "effective_size": reading.effective_size,
    }
    names = sample.labels if isinstance(sample, TreeSet) else sample.rows
    finding = f"{measured}: {counted(count, 'block')} at a block size of {size:,}."
    return Result(data, {"blocks": Labels(labels, names)}, [finding])


@hookimpl
def treecli_analyses() -> list[Step]:
    return [two_sample_test, blocks]
