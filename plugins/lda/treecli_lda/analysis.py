"""The result of `treecli lda`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from treecli.api import (
    Context,
    Floats,
    GeodesicMetric,
    Labels,
    Order,
    Plot,
    Result,
    TreeSet,
    capitalised,
    listing,
    percent,
)
from treecli_lda.classes import Classes, Folds
from treecli_lda.fisher import class_means, fisher_score, is_second
from treecli_lda.fitting import Fit, fit
from treecli_lda.model import Model, in_view
from treecli_lda.search import Search

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_LISTED = 50
_MOST_CONTRASTED = 10_000  # Of the smaller class.
_LEAST_GAIN = 0.05  # In accuracy, for two figures to count as different.
_UNEQUAL_SPREADS = 1.5
_SEARCHES = {"exact": "all pairs", "screened": "the pairs that a screen by distances favoured"}


def discriminate(
    context: Context,
    classes: Classes,
    named: GeodesicMetric | None,
    candidates: TreeSet | None,
    search: Search,
    folds: list[Folds],
    new: TreeSet | None,
    tests: tuple[TreeSet | None, TreeSet | None],
) -> Result:
    """See the step `lda`."""
    metric = named or context.component("metric", "gtp")
    views = context.views(classes.trees, named)
    seen = views[-1].trees
    fits: list[Fit] = []
    # Gains by chance have a standard error of at most √(2 · ¼ / n), for n trees in equal classes.
    margin = max(_LEAST_GAIN, 2 * (0.25 / min(np.bincount(classes.second))) ** 0.5)
    contrast = _contrast(context, classes._replace(trees=seen), search.all_trees)
    gaps = [abs(row["effect"]) for row in contrast["groups"][0]["splits"]]
    # 3 margins are over 4 standard errors of a gap between a split's two frequencies.
    is_worth_a_try = not candidates and max(gaps, default=0) > min(3 * margin, 0.5)
    for view in ["lengths"] if named else [view.name for view in reversed(views)]:
        if fits and (not is_worth_a_try or (fits[0].accuracy or 1) + margin > 1):
            break
        trees = in_view(context, seen, view, rooted=seen.rooted)
        pool = candidates and in_view(context, candidates, view, rooted=seen.rooted)
        fits.append(fit(context, view, classes._replace(trees=trees), metric, pool, folds, search))
    best = fits[-1] if (fits[-1].accuracy or 0) > (fits[0].accuracy or 0) + margin else fits[0]

    trees, second, names = best.classes
    pool = pool or trees
    ends = pool[best.pair]
    found = context.run("project", trees=trees, onto=ends, metric=metric, groups=classes.labels())
    means = class_means(found["positions"], second)
    reach = float(max(found["residuals"].max(), found["length"]))
    model = Model(metric, ends, names, means, reach, best.view)
    leading = folds[best.leading]
    data = {
        "endpoints": ends.newick(),
        "score": float(fisher_score(found["positions"], second)),
        "accuracy": best.accuracy,
        "class_accuracies": best.rates[best.leading],
        "folds": len(leading.held_out),
        "no_accuracy_reason": leading.obstacle,
        "reading": leading.reading,
        "readings": {
            each.reading: {"accuracy": rates and float(np.mean(rates))}
            for each, rates in zip(folds, best.rates, strict=True)
            if each.reading
        },
        "view": best.view,
        "views": {each.view: {"accuracy": each.accuracy} for each in fits},
        "classes": names,
        "means": means,
        "length": found["length"],
        "pair": best.pair,
        "search": best.search,
        "sampled": best.sampled,
        "positions": found["positions"],
        "splits": contrast["groups"],
    }
    findings = [
        _accuracy_in_words(best, folds, found["positions"]),
        _score_in_words(data, [pool.labels[index] for index in best.pair]),
        *_caveats(best, fits, found["residuals"]),
        *contrast.findings,
    ]
    outputs = {**found.outputs, "endpoints": ends, **contrast.outputs}
    if any(tests):
        data["test_accuracy"] = _test_accuracy(context, model, tests)
        findings.insert(1, f"On the test trees the accuracy is {data['test_accuracy']:.1%}.")
    if new is not None:
        classified = model.classify(context, new)
        outputs = {"predicted": classified["predicted"], **outputs}
        findings[1:1] = [classified.findings[0], *_listed(classified.outputs["predicted"], new)]
    plots = found.plots | {"positions": _with_boundary(found.plots["positions"], means.mean())}
    return Result(data, outputs, findings, plots, {"model.json": model.text()})


def _contrast(context: Context, classes: Classes, all_trees: bool) -> Result:
    """What sets the classes apart; of large ones, judged by evenly spaced trees."""
    stride = 1 if all_trees else -(-min(np.bincount(classes.second)) // _MOST_CONTRASTED)
    kept = [np.flatnonzero(side)[::stride] for side in (~classes.second, classes.second)]
    some = classes.only(np.sort(np.concatenate(kept)))
    return context.run("contrast", trees=some.trees, groups=some.labels())


def _listed(predicted: Labels, trees: TreeSet) -> list[str]:
    """The new trees of each class."""
    members: dict[str, list[str]] = {}
    for name, tree in zip(predicted.values, trees.labels, strict=True):
        members.setdefault(name, []).append(tree)
    lines = [
        f"New trees in {name}: {listing(members[name], _MOST_LISTED)}." for name in sorted(members)
    ]
    if max(map(len, members.values())) > _MOST_LISTED:
        lines.append("With -o FOLDER/, predicted.tsv has the class of every new tree.")
    return lines


def _test_accuracy(
    context: Context, model: Model, tests: tuple[TreeSet | None, TreeSet | None]
) -> float:
    rates = [
        np.mean(np.asarray(model.classify(context, trees)) == name)
        for name, trees in zip(model.names, tests, strict=True)
        if trees is not None
    ]
    return float(np.mean(rates))


def _accuracy_in_words(best: Fit, folds: list[Folds], positions: Floats) -> str:
    """Under each reading of the trees' order, unless they agree."""
    (first, second), sides, rates = best.classes.names, best.classes.second, best.rates[0]
    right = "a held-out tree is put in the right class"
    right += " by its topology alone" * (best.view == "topology")
    if rates:
        opening = ""
        verdict = (
            f"{right} {np.mean(rates):.1%} of the time, where chance gives 50% ({rates[0]:.1%} of "
            f"{first} and {rates[1]:.1%} of {second}; {len(folds[0].held_out)} folds)"
        )
    else:
        fitted = is_second(positions, class_means(positions, sides)) == sides
        seen = float(np.mean([fitted[side].mean() for side in (~sides, sides)]))
        opening = f"A path fitted to {first} and {second} puts {percent(seen)} on their own sides. "
        verdict = f"no accuracy can be measured: {folds[0].obstacle}"
    other = float(np.mean(best.rates[-1] or 0))
    if len(folds) == 1 or (rates and other - np.mean(rates) < _LEAST_GAIN):
        return f"{opening}{capitalised(verdict)}."
    chain, independent = Order.clauses(each.reading for each in folds if each.reading)
    return f"{opening}{chain}, {verdict}. {independent}, {right} {other:.1%} of the time."


def _caveats(best: Fit, fits: list[Fit], residuals: Floats) -> list[str]:
    caveats, (_, second, names) = [], best.classes
    if best is not fits[0]:
        caveats.append(
            f"The path gives every edge length 1: with their own lengths, {fits[0].accuracy:.1%} "
            "of the trees are classed rightly."
        )
    spreads = np.array([np.median(residuals[side]) for side in (~second, second)])
    if (best.accuracy or 1) < 0.9 and spreads.max() > _UNEQUAL_SPREADS * spreads.min():
        caveats.append(
            f"The trees of {names[spreads.argmax()]} lie much further from the path than the "
            "others. No path can show a difference in spread; `treecli ddbc` does."
        )
    if best.sampled:
        caveats.append(
            f"The path was chosen by a sample of {best.sampled:,} trees, and all {len(second):,} "
            "were then placed on it; --exact uses all throughout."
        )
    return caveats


def _score_in_words(data: dict[str, Any], ends: list[str]) -> str:
    if data["score"] == 0:
        return "No geodesic that was tried separates the classes' means: Fisher's score is 0."
    score = f"{data['score']:.4g}" + (", as neither class scatters" if data["score"] > 1e12 else "")
    return (
        f"The geodesic from tree {ends[0]} to tree {ends[1]} is the best of "
        f"{_SEARCHES[data['search']]}. The classes' mean positions are {data['means'][0]:.3f} and "
        f"{data['means'][1]:.3f}, and Fisher's score is {score}."
    )


def _with_boundary(plot: Plot, boundary: float) -> Plot:
    def draw(figure: "Figure") -> None:
        plot.draw(figure)
        for axes in figure.axes:
            axes.axvline(boundary, color="0.3", linestyle="--", linewidth=0.9)

    caption = (
        f"{plot.caption} The dashed line divides the classes. The geodesic was chosen to part "
        "these very trees, so judge it by the cross-validated accuracy."
    )
    return Plot(caption, draw, plot.size)
