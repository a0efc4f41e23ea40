"""Support along a numeric column, such as position on a chromosome."""

import numpy as np

from treecli.api import Bools, Floats, InputError, Ints, Result, Table, TreeSet, listing, percent
from treecli_genes.group_plots import Bins, along_plot
from treecli_genes.grouping import tallies, tally_columns
from treecli_genes.species import Comparison

_GENES_A_BIN = 30
_MOST_BINS = 50
_MOST_BINS_IN_GROUPS = 200


def numeric_column(genes: TreeSet, name: str) -> Floats:
    """The column, or an error that lists those that would do."""
    numeric = [key for key, column in genes.columns.items() if column.dtype == np.float64]
    if name not in numeric or np.isnan(genes.columns[name]).all():
        fault = "is no column of the trees" if name not in genes.columns else "holds no numbers"
        others = [key for key in numeric if key != name]
        remedy = f"use one of {listing(others, 10)}" if others else "add one with --metadata FILE"
        raise InputError(f"{genes.title}: '{name}' {fault}; {remedy}")
    return np.asarray(genes.columns[name], np.float64)


def follow(
    found: Comparison,
    name: str,
    values: Floats,
    members: dict[str, Bools] | None,
    count: int | None,
) -> Result:
    """The table, sentence and plot of support in bins of about equally many genes."""
    known = np.isfinite(values)
    most = _MOST_BINS_IN_GROUPS if members else _MOST_BINS
    count = count or int(np.clip(known.sum() // _GENES_A_BIN, 2, most))
    runs = [
        (group, genes)
        for group, own in (members or {"": known}).items()
        for genes in _cut(np.flatnonzero(own & known), values, count / known.sum())
    ]
    if not runs or not found.tally.votes.any():
        return Result(findings=[f"No gene that decides a branch has a value of {name}."])
    groups, genes = (list(column) for column in zip(*runs, strict=True))
    low, high = (np.array([pick(values[own]) for own in genes]) for pick in (np.min, np.max))
    bins, branches = Bins(name, groups, low, high), len(found.branches)
    tally = tallies(found, genes)
    table = {
        **({"group": np.repeat(np.array(groups, object), branches)} if members else {}),
        "from": low.repeat(branches),
        "to": high.repeat(branches),
        "genes": np.repeat([len(own) for own in genes], branches),
        "branch": np.tile(np.arange(1, branches + 1), len(genes)),
        "name": np.tile(found.names[:, 0], len(genes)),
        **tally_columns(tally),
    }
    sizes = tally.votes.sum(axis=2, keepdims=True)
    variation = np.nansum(sizes * (tally.support - found.tally.support) ** 2, axis=(0, 2))
    ranked = np.argsort(np.where(found.tally.votes.any(axis=1), -variation, np.nan), kind="stable")
    support = tally.support[:, ranked[0], 0]
    findings = [f"All genes fall in one bin of {name}."]
    if np.count_nonzero(support >= 0) > 1:
        ends = [
            f"{percent(support[at])} ({f'group {groups[at]}, ' if members else ''}"
            f"{_number(low[at])} to {_number(high[at])})"
            for at in (np.nanargmin(support), np.nanargmax(support))
        ]
        findings = [
            f"Along {name}, in {len(genes):,} bins of about {int(np.median(table['genes'])):,} "
            f"genes, quartet support varies most for {found.names[ranked[0], 0]}: from {ends[0]} "
            f"to {ends[1]}. That is a description, not a test."
        ]
    if not known.all():
        findings[0] += f" Genes without a value: {np.count_nonzero(~known):,}."
    plots = along_plot(bins, found.names, tally, ranked)
    return Result({}, {"along": Table(table)}, findings, plots)


def _cut(genes: Ints, values: Floats, bins_a_gene: float) -> list[Ints]:
    """The genes in order of value, in runs. Equal values stay together."""
    genes = genes[np.argsort(values[genes], kind="stable")]
    count = min(len(genes), max(1, round(bins_a_gene * len(genes))))
    starts = np.searchsorted(values[genes], values[genes[np.arange(count) * len(genes) // count]])
    return np.split(genes, np.unique(starts))[1:]


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
