"""The step `test`: compare the sets, and gather the result."""

from itertools import combinations
from typing import Any

import numpy as np

from treecli.api import Context, Result, Table, TreeSet, counted, joint_p_value, listing, order_of
from treecli_twosample import plots, wording
from treecli_twosample.evidence import Evidence, usual_root
from treecli_twosample.looks import ROOT
from treecli_twosample.measures import COLUMNS, TESTS, measure
from treecli_twosample.outcomes import LEVEL, Comparison, Outcome, Settings, compare_sets

Data = dict[str, Any]


def compare(
    context: Context, sets: dict[str, TreeSet], keys: list[str], settings: Settings
) -> Result:
    """The result of the step. `keys` stand for the sets in its data."""
    lone = [name for name, trees in sets.items() if len(trees) == 1]
    if lone and len(sets) - len(lone) >= 2:
        context.note(f"groups of a single tree are left out: {listing(lone)}")
        sets = {name: trees for name, trees in sets.items() if name not in lone}
        keys = list(sets)
    comparison = compare_sets(context, list(sets.values()), settings)
    outcome, names = comparison.telling, list(sets)
    data = (
        _verdict(comparison) | _untested() | _about_sets(context, sets, keys, comparison, settings)
    )
    _warn(context, comparison)
    evidence, pair = _evidence(context, comparison, names)
    if not comparison.outcomes[0].scores or _is_inconclusive(context, sets, comparison, settings):
        data["separation"] = evidence.separation(comparison.views[0])

    result = Result(data, {}, [wording.headline(data, comparison, evidence)])
    if outcome.scores:
        result.findings += wording.details(data, names, comparison, evidence)
        result.plots["views"] = plots.views(outcome)
    if data["root"] and data["root"]["p_value"] <= LEVEL:
        places = {names[index]: usual_root(sets[names[index]]) for index in pair}
        result.findings.append(wording.about_root(outcome, places))
    if len(sets) == 2:
        _add_measures(context, result, comparison, settings)
    elif outcome.pairs:
        _add_pairs(result, names, outcome)
    if outcome.scores:
        result.findings.append(wording.about_method(data, comparison.leading))
    result.outputs = {"tests": _table(data["tests"]), **result.outputs}
    return result


def nothing_to_compare(context: Context) -> Result:
    """The result for labels that hold under two groups."""
    obstacle = "the labels hold fewer than two groups"
    context.warn(f"no test is possible: {obstacle}")
    data = {"differ": None, "p_value": None, "views": {}, "possible": False, **_untested()}
    return Result(data, {"tests": _table(data["tests"])}, [f"No test is possible: {obstacle}."])


def _untested() -> Data:
    return {"tests": {name: dict.fromkeys(COLUMNS) for name in TESTS}, "sampled": None}


def _verdict(comparison: Comparison) -> Data:
    leading, verdicts = comparison.leading, [outcome.differ for outcome in comparison.outcomes]
    # What does not show among independent trees cannot show among fewer.
    differ = verdicts[-1] if len(set(verdicts)) == 1 or verdicts == [None, False] else None
    readings = {each.label: _of_reading(comparison, each) for each in comparison.outcomes}
    data = readings[leading.label] | {"differ": differ, "reading": leading.label}
    has_root = (ROOT, ROOT) in leading.scores
    data["root"] = {"p_value": leading.of_look(ROOT, ROOT)} if has_root else None
    return data | {"readings": readings}


def _of_reading(comparison: Comparison, outcome: Outcome) -> Data:
    views = {
        view.name: {
            "p_value": outcome.views.get(view.name),
            "metric": view.metric.name,
            "looks": {
                key[1]: outcome.of_look(*key) for key in outcome.scores if key[0] == view.name
            },
        }
        for view in comparison.views
    }
    return {
        "differ": outcome.differ,
        "p_value": outcome.p_value,
        "differs_in": wording.found_in(outcome),
        "views": views,
        "possible": bool(outcome.scores),
        "block_size": outcome.block_size,
    }


def _about_sets(
    context: Context,
    sets: dict[str, TreeSet],
    keys: list[str],
    comparison: Comparison,
    settings: Settings,
) -> Data:
    outcome, orders = comparison.leading, [order_of(context, trees) for trees in sets.values()]
    units = outcome.units
    counts = units.counts if len(units.counts) == len(sets) else [None] * len(sets)
    data: Data = {"estimator": settings.estimator.name if settings.estimator else "centroid"}
    data["samples"] = {
        key: {
            "name": name,
            "trees": len(trees),
            "effective_size": order.effective_size,
            "blocks": n,
        }
        for key, (name, trees), order, n in zip(keys, sets.items(), orders, counts, strict=True)
    }
    if settings.block_size is None:
        data["autocorrelation_time"] = max(order.time for order in orders)
    if units.paired and len(sets) == 2:
        data["matched_pairs"] = int(comparison.starts[1])
    if outcome.scores:
        exhaustive = units.is_exhausted_by(settings.permutations)
        data |= {"permutations": outcome.permutations, "exact": exhaustive}
    if comparison.starts[-1] > comparison.most_trees:
        data["sampled"] = len(units.trees)
        if outcome.block_size == 1 and len(units.trees) < comparison.starts[-1]:
            context.note(f"the permutations use a sample of {len(units.trees):,} trees (--exact)")
    return data


def _is_inconclusive(
    context: Context, sets: dict[str, TreeSet], comparison: Comparison, settings: Settings
) -> bool:
    """Whether chains were not told apart by a test that would miss even a wide gap."""
    if settings.block_size or comparison.outcomes[0].block_size == 1:
        return False
    if [outcome.differ for outcome in comparison.outcomes] not in ([False], [False, True]):
        return False
    return any(order_of(context, trees).readings[0].is_scarce for trees in sets.values())


def _warn(context: Context, comparison: Comparison) -> None:
    outcome = comparison.leading
    if not outcome.scores:
        cause = "one side has a single tree"
        if outcome.block_size > 1:
            cause = "the chains hold too few independent blocks"
        context.warn(f"no test is possible: {cause}")
    elif outcome.differ is None and outcome.units.least_p_value <= LEVEL:
        context.warn(
            f"with {counted(outcome.permutations, 'permutation')} no p-value can be below "
            f"{outcome.resolution:.2g}; give more --permutations"
        )


def _evidence(
    context: Context, comparison: Comparison, names: list[str]
) -> tuple[Evidence, list[int]]:
    """Of the set that stands out most against the rest; and the two sets furthest from alike."""
    outcome, starts = comparison.telling, comparison.starts
    order = wording.standing_out(outcome) if outcome.pairs else list(range(len(names)))
    rows, first = np.arange(starts[-1]), order[0]
    ours = (starts[first] <= rows) & (rows < starts[first + 1])
    called = names[first], names[1] if len(names) == 2 else "the rest"
    evidence = Evidence(context, comparison.views[-1], rows[ours], rows[~ours], called)
    return evidence, [first, order[-1]]


def _add_measures(
    context: Context, result: Result, comparison: Comparison, settings: Settings
) -> None:
    data, found = result.data, measure(context, comparison, settings)
    for name, test in data["tests"].items():
        test |= found.tests[name]
        if found.scores:
            observed, null = found.scores[name][0], found.scores[name][1:]
            test |= {"p_value": joint_p_value(observed, null), "score": float(observed)}
    for sample, own in zip(data["samples"].values(), found.sets, strict=True):
        sample |= own
    if found.sampled:
        context.note(
            f"the energy statistic, and the tests of means, variances and spreads, use a sample of "
            f"{found.sampled:,} trees; --exact uses all"
        )
    result.findings += wording.about_tests(data, comparison.views[-1].metric.name)
    if found.scores:
        count = min(map(len, found.scores.values()))  # Few blocks may allow fewer in one test.
        result.outputs["null"] = Table({name: own[1:count] for name, own in found.scores.items()})
        result.plots["null"] = plots.nulls(found.scores, data["tests"])


def _add_pairs(result: Result, names: list[str], outcome: Outcome) -> None:
    differing = wording.differing_pairs(outcome)
    rows = [
        {"first": names[i], "second": names[j], "differ": bool(differing[i, j])}
        | {"p_value": min(float(own[i, j]) for own in outcome.pairs.values())}
        | {f"p_{view}": float(own[i, j]) for view, own in outcome.pairs.items()}
        for i, j in combinations(range(len(names)), 2)
    ]
    result.data["pairs"] = rows
    result.outputs["pairs"] = Table({key: [row[key] for row in rows] for key in rows[0]})
    result.plots = {"pairs": plots.pairs(names, outcome), **result.plots}


def _table(tests: dict[str, Data]) -> Table:
    columns = {key: np.array([test[key] for test in tests.values()], float) for key in COLUMNS}
    return Table({"test": TESTS, **columns})
