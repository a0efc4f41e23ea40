"""The `treelets` step: from a sample to tables, findings and plots."""

import contextlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from treecli.api import (
    Context,
    Floats,
    InputError,
    Ints,
    Labels,
    Plot,
    Points,
    Result,
    Table,
    capitalised,
    counted,
    require_memory,
)
from treecli_treelets import bootstrap, plots, selection
from treecli_treelets.fitting import Settings
from treecli_treelets.importance import targeted
from treecli_treelets.model import Model, build
from treecli_treelets.sample import Sample
from treecli_treelets.selection import Choice, Search

_DESCRIBED_VECTORS = 3


def run(
    context: Context, sample: Sample, candidates: list[Settings], search: Search, replicates: int,
    restore: bool, smooth: float | None,
) -> Result:  # fmt: skip
    """Fit, cross-validate and bootstrap as asked."""
    # Where the order is in doubt the basis may use what either reading supports.
    table, chance = sample.table, max(sample.chances.values(), key=lambda each: each.size)
    fitted = table.values if len(sample.fitted) == len(table) else table.values[sample.fitted]
    rows, limit = fitted[:, sample.columns], chance if chance.discrete else None
    model = build(context, rows, sample.blocks, sample.response, candidates, search, limit)
    model = model.over(sample.columns)
    names = sample.names(model.fit.columns)
    result = _describe(model, sample, model.fit.prepare(fitted), search)
    if model.choice:
        _add_choice(context, result, model.choice, sample, search)
    if sample.response:
        _add_importance(result, rows, sample, model.settings.collinear)
        if model.settings.keep:
            kept, screen = model.fit.tree.size, model.settings.screen
            result.data["screen"] = screen
            result.findings.append(f"Kept {counted(kept, sample.noun)}, by {screen} screening.")
        # With very few rows there is nothing left to nest a second cross-validation in.
        with contextlib.suppress(InputError):
            risk = selection.nested_risk(
                context, rows, sample.blocks, sample.response, candidates, search
            )
            result.data["nested_risk"] = risk
            result.findings.append(f"On new rows expect {risk:.3g}, by nested cross-validation.")
    support = None
    if replicates:
        support = bootstrap.support(context, model, fitted, sample.blocks, replicates)
        _add_support(result, support, names)
    if restore:
        result.outputs["restored"] = Points(
            model.restore(result["scores"].values), table.rows, names
        )
    if smooth is not None:
        require_memory(32 * len(names) ** 2, "the smoothed covariance", "keep fewer with --keep")
        result.outputs["covariance"] = Points(model.smooth(table.values, smooth), names, names)
    result.plots = _plots(model, sample, support) | result.plots
    return result


def _plots(model: Model, sample: Sample, support: bootstrap.Support | None) -> dict[str, Plot]:
    def names(variables: Ints) -> Sequence[str]:
        return sample.short_names(model.fit.columns[variables])

    size, shown = model.fit.tree.size, model.vectors(plots.SHOWN_VECTORS)
    bars = sum(min(len(plots.heaviest(vector)), plots.SHOWN_LOADINGS) + 3 for vector in shown)
    return {
        "vectors": Plot(
            f"The {sample.noun}s that make up the basis vectors of most energy. Those on one side "
            "go together" + ("; lines are 95% bootstrap bands." if support else "."),
            partial(plots.vectors, model=model, names=names, bands=support and support[2:]),
            (9, 0.8 + 0.15 * bars),
        ),
        "tree": Plot(
            f"The {sample.noun}s, merged from left to right. The dashed line is the chosen level.",
            partial(plots.tree, model=model, names=names, support=support and support.merges),
            (9, max(3, 1 + 0.14 * size) if size <= plots.NAMED_VARIABLES else 6),
        ),
    }


def _describe(model: Model, sample: Sample, prepared: Floats, search: Search) -> Result:
    tree, columns = model.fit.tree, model.fit.columns
    names, pairs, spans = sample.names(columns), columns[tree.pairs], tree.spans()[1]
    vectors = [f"T{at + 1}" for at in range(len(model.leaders))]
    basis = tree.basis(model.level, model.places)
    # The cross-validated level stops at the clusters that the leading vectors need.
    is_cv = search.level == "cv"
    level = tree.size - 1 if sample.noun == "split" and is_cv else model.level
    readings = {
        clause: chance.clusters(tree, prepared, model.settings.absolute, level, or_higher=is_cv)
        for clause, chance in sample.chances.items()
    }
    sizes, clusters = np.diff(basis.indptr), next(iter(readings.values()))
    data = {
        "merges": pairs,
        "sums": columns[tree.sums],
        "correlations": tree.correlations,
        "angles": tree.angles,
        "variables": sample.table.columns,
        "used": columns,
        "level": model.level,
        "dimension": len(vectors),
        "energy": model.energies.sum(),
        "sampled": len(prepared) if sample.is_sampled else None,
    }
    merges: dict[str, Any] = {
        "level": np.arange(1, tree.size),
        "a": sample.names(pairs[:, 0]),
        "b": sample.names(pairs[:, 1]),
        "sum": np.where(tree.sums < tree.differences, "a", "b"),
        "size": spans[:, 1] - spans[:, 0],
        "correlation": tree.correlations,
        "angle": tree.angles,
    }
    loadings: dict[str, Any] = {
        "vector": np.repeat(vectors, sizes),
        "variable": sample.names(columns[basis.indices]),
        "loading": basis.data,
    }
    outputs = {
        "merges": Table(merges),
        "scores": Points(model.scores(sample.table.values), sample.table.rows, vectors),
        "labels": Labels(clusters, names),
        "basis": Table(loadings),
        "vectors": Table({"vector": vectors, "energy": model.energies, "variables": sizes}),
    }
    verdicts = {clause: _clusters(each, sample.noun) for clause, each in readings.items()}
    if len(set(verdicts.values())) > 1:
        verdict = " ".join(f"{clause}, {text}." for clause, text in verdicts.items())
    else:
        verdict = f"{capitalised(_clusters(clusters, sample.noun))}."
    verdict += (
        f" At level {model.level:,}, {data['energy']:.1%} of the variance lies in "
        f"{counted(len(vectors), 'basis vector')}"
    )
    if data["sampled"]:
        verdict += f", fitted to a sample of {data['sampled']:,} trees"
    findings = [verdict + "."]
    for at, vector in enumerate(model.vectors(_DESCRIBED_VECTORS)):
        findings.append(
            f"T{at + 1} ({model.energies[at]:.1%}) {_in_words(vector, columns, sample)}."
        )
    return Result(data, outputs, findings)


def _clusters(clusters: Ints, noun: str) -> str:
    sizes, subject = np.bincount(clusters), counted(len(clusters), noun)
    if len(clusters) == 1:
        return f"the {subject} forms 1 cluster"
    if sizes.max() == 1:
        return f"no two of the {subject} are found to vary together, allowing for the many pairs"
    alone, joined = int((sizes == 1).sum()), sizes[sizes > 1]
    text = f"{joined.sum():,} of the {subject}" if alone else f"the {subject}"
    largest = f"{'up to ' * bool(np.ptp(joined))}{joined.max():,}"
    return f"{text} form {counted(len(joined), 'cluster')} of {largest} that vary together"


def _in_words(vector: Floats, columns: Ints, sample: Sample) -> str:
    members = plots.heaviest(vector)
    is_along = vector[members] * vector[members[0]] > 0
    sides = [side for side in (members[is_along], members[~is_along]) if len(side)]
    shown = 1 if sample.noun == "split" and len(sides) == 2 else 4 // len(sides)
    names = iter(sample.short_names(columns[np.concatenate([side[:shown] for side in sides])]))
    words = [
        ", ".join(next(names) for _ in side[:shown])
        + f" and {counted(len(side) - shown, 'other ' + sample.noun)}" * (len(side) > shown)
        for side in sides
    ]
    if len(sides) == 2:
        return f"sets {words[0]} against {words[1]}"
    return f"{'combines' if len(members) > 1 else 'is'} {words[0]}"


def _add_importance(result: Result, rows: Floats, sample: Sample, collinear: float) -> None:
    """Every variable's targeted importance, for the class that it says most about."""
    from scipy.special import stdtr

    assert sample.response is not None
    centred, contrasts = rows - rows.mean(axis=0), sample.response.contrasts
    found = np.array([targeted(centred, y, collinear, sample.blocks) for y in contrasts])
    best = abs(found[:, 0] / found[:, 1]).argmax(axis=0)
    coefficients, errors, freedom = found[best, :, np.arange(len(best))].T
    scores = coefficients / errors
    p_values = np.minimum(2 * stdtr(freedom, -abs(scores)) * len(contrasts), 1)
    order = np.argsort(-abs(scores), kind="stable")
    table: dict[str, Any] = {
        "variable": sample.names(sample.columns[order]),
        "coefficient": coefficients[order],
        "error": errors[order],
        "p_value": p_values[order],
        "adjusted_p_value": np.minimum(p_values[order] * len(order), 1),
    }
    if classes := sample.response.classes:
        table["class"] = [classes[at - len(contrasts)] for at in best[order].tolist()]
    result.outputs["importance"] = Table(table)
    count = int((table["adjusted_p_value"] < 0.05).sum())
    names = ", ".join(sample.short_names(sample.columns[order[: min(count, 5)]]))
    result.findings.insert(
        1,
        f"Adjusted for the others, and allowing for their number, {count or 'none'} of the "
        f"{counted(len(order), sample.noun)} {'goes' if count < 2 else 'go'} with the response"
        + f"{', most clearly' if count > 5 else ':'} {names}" * bool(count)
        + ".",
    )


def _add_support(result: Result, support: bootstrap.Support, names: Sequence[str]) -> None:
    for name, column in ("merges", support.merges), ("vectors", support.vectors):
        result.outputs[name] = Table({**result.outputs[name].columns, "support": column})
    vectors, variables = used = np.nonzero((support.lower != 0) | (support.upper != 0))
    result.outputs["bands"] = Table(
        {
            "vector": [f"T{at + 1}" for at in vectors],
            "variable": [names[at] for at in variables.tolist()],
            "lower": support.lower[used],
            "upper": support.upper[used],
        }
    )
    result.data["support"] = support.merges
    result.findings.append(
        f"{(support.merges[:-1] >= 0.95).sum():,} of the {max(len(names) - 2, 0):,} merges "
        "below the root have bootstrap support of 95% or more."
    )


def _add_choice(
    context: Context, result: Result, choice: Choice, sample: Sample, search: Search
) -> None:
    if sample.response is None:
        key, measure, levels = "held_out_energy", "held-out energy", choice.table.argmax(axis=0)
        if search.dimension is None and choice.score < search.share - 1e-9:
            context.note(
                f"no K up to {len(levels)} holds {search.share:.0%} of the held-out energy, so K "
                "is at the elbow of its curve; --dimension sets another"
            )
    else:
        key, levels = "risk", choice.table.argmin(axis=0)
        measure = "LDA error rate" if sample.response.classes else "mean squared error"
    columns = np.arange(len(levels))
    result.data[key] = choice.score
    result.outputs["cross_validation"] = Table(
        {"dimension": columns + 1, "best_level": levels, key: choice.table[levels, columns]}
    )
    result.findings.append(f"The cross-validated {measure} is {choice.score:.3g}.")
    result.plots["cross_validation"] = Plot(
        f"The {measure} against the level and the dimension. The dot is the choice.",
        partial(plots.cross_validation, choice=choice, measure=measure),
        (7, 3.2),
    )
