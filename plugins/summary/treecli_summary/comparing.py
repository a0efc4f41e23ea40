"""The step `ages`."""

import textwrap
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import gammaln, stdtr

from treecli.api import (
    Context,
    Floats,
    Ints,
    Order,
    Plot,
    Reading,
    Result,
    Table,
    TreeSet,
    clade_names,
    counted,
    integrated_time,
    order_of,
    p_text,
    spans,
)
from treecli_summary.holders import common_ancestor_heights
from treecli_summary.listing import joined, spelled
from treecli_summary.placing import require_ages
from treecli_summary.statistics import Statistics, describe, in_blocks, with_interval
from treecli_summary.topology import passes, tree_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEVEL = 0.05
_ROUNDING = 1e-4  # Of the root's age: files round lengths, and fixed ages then seem to vary.
_MOST_DRAWN = 25
_AGES_AT_ONCE = 1 << 18


def compare_ages(context: Context, sets: dict[str, TreeSet]) -> Result:
    """Compare the ages of the root and of the clades that most trees of both sets have."""
    names, (a, b) = list(sets), sets.values()
    for trees in (a, b):
        require_ages(context, trees, "'test' compares undated trees")
    shares = a.split_frequencies(), np.append(b.split_frequencies(), 0)[b.find(a.splits)]
    common = np.flatnonzero(passes(np.minimum(*shares)))
    tree = tree_of(a, common)
    # From here on the root comes first, and the larger clades before the smaller.
    series = [common_ancestor_heights(trees, trees.heights(), tree)[::-1] for trees in (a, b)]
    found = [describe(context, in_blocks(each), np.ones(each.shape[1])) for each in series]
    orders = [order_of(context, trees) for trees in (a, b)]
    readings = Order.together(orders)
    p_values = p_values_of(series, list(readings.values()))
    adjusted = adjust(p_values)

    clades = [list(a.taxa), *spelled(context, tree)[::-1]]
    columns: dict[str, Any] = {"size": np.append(len(a.taxa), tree.split_sizes()[::-1])}
    for suffix, share, each in zip("ab", shares, found, strict=True):
        columns[f"support_{suffix}"] = np.append(1, share[common[::-1]])
        columns |= {f"age_{suffix}": each.median, f"low_{suffix}": each.low}
        columns[f"high_{suffix}"] = each.high
    kinds = _kinds(found, adjusted[0], names)
    columns |= {"p_value": p_values[0].min(axis=1), "p_adjusted": adjusted[0].min(axis=1)}
    columns |= {"differs": columns["p_adjusted"] < LEVEL, "kind": kinds}

    def labels(rows: Ints) -> list[str]:
        own = iter(clade_names(tree.clades(len(common) - rows[rows > 0]), 2))
        return [next(own) if row else "the root" for row in rows]

    verdicts = (adjusted.min(axis=(1, 2)) < LEVEL).tolist()
    findings = [
        _verdict(each, found, names, labels, reading)
        for each, reading in zip(adjusted, readings.values(), strict=True)
    ]
    if agree := len({*verdicts}) == 1:
        del findings[1:]
    else:
        findings = [": ".join(each) for each in zip(Order.clauses(readings), findings, strict=True)]
    sizes = [order.effective_size for order in orders]
    findings += _overview(columns, names, sizes)
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    data = {
        "p_value": adjusted[0].min(),
        "differs": verdicts[0] if agree else None,
        "readings": dict(zip(readings, adjusted.min(axis=(1, 2)), strict=True)),
        "samples": {n: {"effective_size": size} for n, size in zip(names, sizes, strict=True)},
        "clades": [{"clade": clade, **row} for clade, row in zip(clades, rows, strict=True)],
    }
    drawn = np.lexsort((np.arange(len(rows)), ~columns["differs"], np.arange(len(rows)) > 0))
    drawn = drawn[:_MOST_DRAWN][np.argsort(-found[0].median[drawn[:_MOST_DRAWN]], kind="stable")]
    caption = (
        "Median ages with 95% HPD intervals; a star marks a difference."
        + f" {len(drawn)} of {len(rows):,} nodes are shown." * (len(drawn) < len(rows))
    )
    marked = zip(labels(drawn), columns["differs"][drawn], strict=True)
    texts = [textwrap.fill(f"{text} *" if differs else text, 56) for text, differs in marked]
    height = 1.3 + len(drawn) * (0.22 + 0.12 * max(text.count("\n") for text in texts))
    plot = Plot(caption, partial(_draw, found, names, drawn, texts), (7.5, height))
    table = Table({"clade": joined(clades), **columns})
    return Result(data, {"ages": table}, findings, {"ages": plot})


def p_values_of(series: list[Floats], readings: list[list[Reading]]) -> Floats:
    """(readings, nodes, 2) p-values for a shift in each node's age, and for a change of spread.

    The scores are Wilcoxon's and Ansari and Bradley's: the pooled rank, and its distance from the
    middle. Ranks, as the ages of an uncalibrated tree have a long tail.
    """
    count, scale = series[0].shape[1], max(each[0].mean() for each in series)
    p_values = np.ones((len(readings), len(series[0]), 2))
    spreads = np.maximum(*(each.max(axis=1) for each in series))
    spreads -= np.minimum(*(each.min(axis=1) for each in series))
    varying = np.flatnonzero(spreads > _ROUNDING * scale)
    for some in spans(len(varying), _AGES_AT_ONCE / sum(each.shape[1] for each in series)):
        nodes = varying[some]
        ranks = np.array([*map(_centred_ranks, np.hstack([each[nodes] for each in series]))])
        for look, scores in enumerate((ranks, np.abs(ranks))):
            for index, reading in enumerate(readings):
                p_values[index, nodes, look] = _welch(np.hsplit(scores, [count]), reading)
    return p_values


def _centred_ranks(ages: Floats) -> Floats:
    """From -1/2 to 1/2; ties get their mean."""
    ordered = np.sort(ages)
    return (ordered.searchsorted(ages) + ordered.searchsorted(ages, "right")) / 2 / len(ages) - 0.5


def adjust(p_values: Floats) -> Floats:
    """Bonferroni's bound: half of the level goes to the root, and each node's to two looks."""
    others = p_values.shape[1] - 1
    factors = np.append(2 if others else 1, np.full(others, 2 * others))
    return np.asarray(np.minimum(2 * factors[:, None] * p_values, 1))


def _welch(scores: list[Floats], readings: list[Reading]) -> Floats:
    """Welch's test between the rows of two sets, with effective sizes n / τ in place of n."""
    sizes = np.array(
        [each.shape[1] / _times(each, own) for each, own in zip(scores, readings, strict=True)]
    )
    gaps = abs(scores[0].mean(axis=1) - scores[1].mean(axis=1))
    tested, sizes = (sizes.min(axis=0) >= 2) & (gaps >= 1e-12), sizes.clip(2)
    variances = np.array([each.var(axis=1) for each in scores]) / (sizes - 1) + 1e-30
    freedom = variances.sum(axis=0) ** 2 / (variances**2 / (sizes - 1)).sum(axis=0)
    tails = stdtr(freedom, -gaps / variances.sum(axis=0) ** 0.5)
    return np.where(tested, np.maximum(2 * tails, _least_p_value(sizes)).clip(1e-300), 1)


def _least_p_value(sizes: Floats) -> Floats:
    """No rank test of m against n items can give less than 2 / C(m + n, m)."""
    return np.asarray(2 * np.exp(gammaln(sizes + 1).sum(axis=0) - gammaln(sizes.sum(axis=0) + 1)))


def _can_differ(readings: list[Reading]) -> bool:
    """Whether sets of these sizes could show any difference; the root's factor is 4."""
    sizes = np.array([reading.effective_size for reading in readings])
    return bool(sizes.min() >= 2 and 4 * _least_p_value(sizes) < LEVEL)


def _times(scores: Floats, reading: Reading) -> Floats:
    """For each row, the sample's τ, or its own if it mixes more slowly."""
    if reading.label == "independent":
        return np.ones(len(scores))
    in_order = scores[:, reading.chains.argsort(kind="stable")]
    return np.asarray(np.fmax(reading.time, [integrated_time(row) for row in in_order]))


def _kinds(found: list[Statistics], adjusted: Floats, names: list[str]) -> list[str]:
    """How each node differs. A shift that is small beside the change of width is no shift."""
    shifts = found[0].median - found[1].median
    widths = (found[0].high - found[0].low) - (found[1].high - found[1].low)
    shifted = (adjusted[:, 0] < LEVEL) & (
        (adjusted[:, 1] >= LEVEL) | (4 * abs(shifts) > abs(widths))
    )
    older, wider = (np.array(names, object)[(gaps < 0).astype(int)] for gaps in (shifts, widths))
    differs = adjusted.min(axis=1) < LEVEL
    return list(np.select([shifted, differs], ["older in " + older, "wider in " + wider], ""))


def _verdict(
    adjusted: Floats,
    found: list[Statistics],
    names: list[str],
    labels: Callable[[Ints], list[str]],
    readings: list[Reading],
) -> str:
    least = adjusted.min(axis=1)
    node = 0 if least[0] < LEVEL or least.min() >= LEVEL else int(least.argmin())
    ages = " against ".join(
        f"{with_interval(each.median[node], each.low[node], each.high[node])} in {name}"
        for each, name in zip(found, names, strict=True)
    )
    p = p_text(least.min() if least[node] >= LEVEL else least[node], 0.001)
    if least[node] >= LEVEL and not _can_differ(readings):
        return f"There are too few independent trees to test the ages: the root is at {ages}."
    if least[node] >= LEVEL:
        others = f" or those of {counted(len(least) - 1, 'shared clade')}" * (len(least) > 1)
        if any(reading.is_scarce for reading in readings):
            return (
                f"The root is at {ages}. There are few independent trees, so only a large "
                f"difference would show, and none does in its age{others} ({p})."
            )
        return f"No difference shows in the root's age{others} ({p}): the root is at {ages}."
    subject = f"The age of {labels(np.array([node]))[0]}" if node else "The root's age"
    spread = ", mostly in its spread" * _kinds(found, adjusted, names)[node].startswith("wider")
    return f"{subject} differs{spread}: {ages} ({p})."


def _overview(columns: dict[str, Any], names: list[str], sizes: list[float]) -> list[str]:
    kinds = [kind for kind in columns["kind"][1:] if kind]
    tally = ", ".join(f"{kinds.count(kind):,} {kind}" for kind in sorted({*kinds}))
    shared = counted(len(columns["kind"]) - 1, "clade")
    worth = " and ".join(f"{size:,.0f} in {name}" for size, name in zip(sizes, names, strict=True))
    differing = f"Of {shared} in most trees of both sets, {len(kinds):,} differ in age: {tally}."
    allowed = f"The p-values allow for the number of clades and for effective sizes of {worth}."
    return [differing, allowed] if kinds else [allowed]


def _draw(
    found: list[Statistics], names: list[str], nodes: Ints, labels: list[str], figure: "Figure"
) -> None:
    axes, rows = figure.subplots(), np.arange(len(nodes))
    for number, (each, name) in enumerate(zip(found, names, strict=True)):
        y = rows + 0.36 * (number - 0.5)
        axes.hlines(y, each.low[nodes], each.high[nodes], color=f"C{number}", linewidth=1.2)
        axes.plot(each.median[nodes], y, "os"[number], color=f"C{number}", ms=3.5, label=name)
    axes.set_yticks(rows, labels, fontsize=7)
    axes.set(xlabel="age", ylim=(len(rows) - 0.4, -0.6))
    axes.set_xlim(left=0)
    figure.legend(loc="outside upper right", ncols=2)
