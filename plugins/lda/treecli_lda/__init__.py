"""Discriminant geodesics between two sets of trees."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from treecli.api import (
    Context,
    GeodesicMetric,
    InputError,
    Labels,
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
    gives={"predicted": "labels", "points": "points", "endpoints": "trees", "contrast": "table"},
    uses=("project", "contrast", "metric:gtp"),
    topic="differences",
    most_taxa=10_000,
    citations=(
        "Feragen, Owen, Petersen, Wille, Thomsen, Dirksen and de Bruijne (2013). Tree-space "
        "statistics and approximations for large-scale analysis of anatomical trees. IPMI, 74-85.",
    ),
)
def lda(
    context: Context,
    a: TreeSet,
    b: TreeSet | None = None,
    *,
    groups: Labels | None = None,
    between: list[str | int] | None = None,
    metric: GeodesicMetric | None = None,
    candidates: Annotated[TreeSet | None, Option(whole=True)] = None,
    search: Literal["auto", "exact", "screened"] = "auto",
    exact: bool = False,
    folds: Annotated[int, Option(minimum=0, maximum=100)] = 5,
    classify: Annotated[TreeSet | None, Option(whole=True)] = None,
    test_a: TreeSet | None = None,
    test_b: TreeSet | None = None,
) -> Result:
    """The geodesic that best separates two classes of trees, and how well it classifies.

    Args:
        a: The trees of the first class; or all trees, with groups.
        b: The trees of the second class.
        groups: Each tree's group, in place of a second set; -1 for trees that are in none.
        between: The two groups to separate. By default the two largest.
        metric: The geometry of tree space. By default BHV's, with the trees' own lengths or, if
            that classifies clearly better, with topology alone.
        candidates: The trees that may be ends of the geodesic. By default one of each class.
        search: Score all pairs of candidates (exact), or those that their distances favour
            (screened). By default exact for up to about 100 trees.
        exact: Judge the candidates and the accuracy by every tree of a large input, not a sample.
        folds: Folds for cross-validation; 0 skips it.
        classify: New trees to classify.
        test_a: Further trees known to be of the first class, to measure accuracy.
        test_b: Likewise for the second class.
    """
    import numpy as np

    from treecli_lda.analysis import discriminate
    from treecli_lda.classes import folds_of, two_classes
    from treecli_lda.search import Search

    if folds == 1:
        raise InputError("'folds' must be 2 or more, or 0 to skip cross-validation")
    found = two_classes(context, a, b, groups, between)
    if found is None:  # A clustering may well find one cluster, and its pipeline should go on.
        reason = "the trees are not in two or more groups"
        if classify or test_a or test_b:
            raise InputError(f"{reason}, so there is no model to classify by")
        data = dict.fromkeys(("endpoints", "score", "accuracy")) | {"no_accuracy_reason": reason}
        nowhere = Points(np.empty((0, 2)), [], ["position", "residual"])
        return Result(data, {"points": nowhere}, [f"There is nothing to separate: {reason}."])
    classes, sets = found
    how, held_out = Search(search, exact), folds_of(context, classes, sets, folds)
    return discriminate(
        context, classes, metric, candidates, how, held_out, classify, (test_a, test_b)
    )


@step(
    gives={"predicted": "labels", "points": "points"},
    prints=True,
    uses=("project", "metric:gtp"),
    topic="differences",
    most_taxa=20_000,
)
def classify(context: Context, trees: TreeSet, *, model: Path) -> Result:
    """Classify trees by a model that `lda` saved.

    Args:
        trees: Tree files, read with the options that the model's trees were read with.
        model: The file model.json from the results of `lda`.
    """
    from treecli_lda.model import load

    return load(context, model, trees).classify(context, trees)


@hookimpl
def treecli_projectors() -> list[Step]:
    return [lda]


@hookimpl
def treecli_analyses() -> list[Step]:
    return [classify]
