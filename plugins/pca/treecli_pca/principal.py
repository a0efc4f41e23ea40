"""The result of `treecli pca`."""

import numpy as np

from treecli.api import Context, GeodesicMetric, InputError, Ints, Labels, Result, TreeSet, counted
from treecli_pca import exact, seeded
from treecli_pca.freeing import freed
from treecli_pca.projecting import MOSTLY_OUTLIERS, dominance, project_onto
from treecli_pca.scoring import Best, best_of


def principal_geodesic(
    context: Context,
    trees: TreeSet,
    metric: GeodesicMetric,
    method: str,
    random_pairs: int | None,
    free: bool,
    groups: Labels | None,
) -> Result:
    """See the step `pca`."""
    if len(trees) < 2:
        raise InputError(f"{trees.place(0)} is the only tree, and a geodesic needs two")
    if random_pairs and method != "auto":
        raise InputError("'random_pairs' replaces 'search'; give only one of them")
    best, method, how = _search(context, trees, metric, method, random_pairs)
    ends = trees[list(best.pair)]
    names = [trees.labels[index] for index in best.pair]
    found = project_onto(context, trees, ends, metric, None, groups)
    data = {"pair": best.pair, "pair_score": found["score"], "search": method, "freed": False}
    findings = [f"It joins the trees {names[0]} and {names[1]}, {how}."]
    if free:
        moved = freed(context, metric, ends, trees)
        after = project_onto(context, trees, moved, metric, None, groups)
        if after["score"] < found["score"]:
            findings = [
                f"Its ends were moved from the trees {names[0]} and {names[1]} ({how}), whose "
                f"score was {found['score']:.6g}."
            ]
            ends, found, data["freed"] = moved, after, True

    explained, variance = None, 0.0
    summary = "All trees are the same point, so there is no variance to explain."
    outlying = dominance(trees, found["positions"], "the path")
    if found["length"] > 0 or found["score"] > 0:
        variance = (
            context.component("estimator", "frechet").estimate(context, trees, metric).variance
        )
        explained = min(1.0, found["length"] ** 2 * found["positions"].var() / variance)
        summary = (
            f"The principal geodesic, the path that best fits the trees, explains {explained:.1%} "
            f"of their variance{MOSTLY_OUTLIERS if outlying else ''}; it has length "
            f"{found['length']:.4g} and score {found['score']:.6g}."
        )
    findings[:0] = outlying
    data = {"endpoints": ends.newick(), **found.data, "explained": explained, **data}
    outputs = found.outputs | {"endpoints": ends}
    return Result(data | {"variance": variance}, outputs, [summary, *findings], found.plots)


def _search(
    context: Context, trees: TreeSet, metric: GeodesicMetric, method: str, random_pairs: int | None
) -> tuple[Best, str, str]:
    """The best pair, the name of the search that found it, and that in words."""
    if random_pairs:
        pairs = draw_pairs(context, len(trees), random_pairs)
        how = f"the best of {counted(len(pairs), 'random pair')}"
        return best_of(context, metric, trees, pairs), "random", how
    insist = method == "exact"
    left = None if method == "seeded" else exact.contenders(context, metric, trees, insist)
    if left is None:
        best = seeded.seeded(context, metric, trees)
    elif insist or left.are_few(trees):
        how = f"the best of all {counted(len(trees) * (len(trees) - 1) // 2, 'pair')}"
        return exact.winner(context, metric, trees, left), "exact", how
    else:
        best = seeded.shortlisted(context, metric, trees, left)
    how = "the best pair that a seeded search found; --search exact proves the best, slowly"
    return best, "seeded", how


def draw_pairs(context: Context, trees: int, count: int) -> Ints:
    """`count` distinct pairs, or all if there are no more."""
    total = trees * (trees - 1) // 2
    ranks = np.sort(context.rng("pairs").choice(total, min(count, total), replace=False))
    second = ((1 + np.sqrt(1 + 8 * ranks)) // 2).astype(np.int64)
    return np.column_stack([ranks - second * (second - 1) // 2, second])
