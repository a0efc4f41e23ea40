"""The step `concordance`: the table of branches, the annotated tree, and their sentences."""

from typing import Any

import numpy as np

from treecli.api import (
    Context,
    EdgeColumn,
    Floats,
    InputError,
    Ints,
    Labels,
    Order,
    Result,
    Table,
    TreeSet,
    counted,
    order_of,
    p_text,
    pack,
    percent,
)
from treecli_genes.along import follow, numeric_column
from treecli_genes.factors import holm, internode_certainty, symmetry_p_values
from treecli_genes.grouping import LEVEL, compare_groups, tally_columns, tested_groups
from treecli_genes.lengths import with_fitted_lengths
from treecli_genes.species import Comparison, compare
from treecli_genes.tree_plots import tree_plots
from treecli_genes.wording import branch_count, by_reading

_FEW_GENES = 20  # ASTRAL warns below this too.
_ANNOTATED = (
    *("gCF", "gDF1", "gDF2", "gDFP", "concordant", "decisive"),
    *("q1", "q2", "q3", "pp1", "length", "IC", "p_adjusted"),
)


def concordance_of(
    context: Context,
    genes: TreeSet,
    species_tree: TreeSet | None,
    groups: Labels | None,
    along: str | None,
    bins: int | None,
) -> Result:
    """The result of the step."""
    members = None if groups is None else tested_groups(groups, genes)
    positions = None if along is None else numeric_column(genes, along)
    found = compare(context, genes, species_tree)
    order = order_of(context, genes)
    columns = _columns(found, order)
    _warn(context, found)

    if species_tree is None:
        tree = with_fitted_lengths(context, found.branches.tree, found.genes, found.topologies)
    else:
        tree = species_tree.restricted(found.genes.taxa)
    branch_of = _branch_of_edges(tree, found.branches.tree)
    tree = _annotated(tree, branch_of, columns)
    rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    branches = [
        dict(zip(columns, row, strict=True)) | {"clade": clade}
        for row, clade in zip(rows, found.branches.clades, strict=True)
    ]
    certainty = np.nansum(columns["IC"]) if found.genes.complete else None
    result = Result(
        {"branches": branches, "tree_certainty": certainty, "effective_size": order.effective_size},
        {"branches": Table(columns), "tree": tree},
        _overview(found, species_tree) + _asymmetries(found, columns, order),
        tree_plots(tree, branch_of, found.tally),
    )
    if along is not None and positions is not None:
        _lead_with(result, follow(found, along, positions, members, bins))
    if members is not None:
        _lead_with(result, compare_groups(context, genes, found, members))
    return result


def groups_alone(
    context: Context, genes: TreeSet, species_tree: TreeSet | None, groups: Labels | None
) -> Result:
    """Only what `groups` add to the result."""
    if groups is None:
        raise InputError("--groups-only needs --groups FILE or COLUMN")
    members = tested_groups(groups, genes)
    return compare_groups(context, genes, compare(context, genes, species_tree), members)


def _lead_with(result: Result, part: Result) -> None:
    result.data |= part.data
    result.outputs |= part.outputs
    result.findings = part.findings + result.findings
    result.plots = part.plots | result.plots


def _columns(found: Comparison, order: Order) -> dict[str, Any]:
    branches = found.branches
    tested = np.where(found.tally.decisive > 0, 1.0, np.nan)
    rivals = found.tally.with_split[:, 1:].T
    certainty = np.full(len(branches), np.nan)
    if found.genes.complete:
        certainty = internode_certainty(found.genes, branches.tree)

    def alternative(topology: int) -> list[str]:
        return [
            ",".join(branches.clade(branch, topology)) if binary else ""
            for branch, binary in enumerate(branches.binary)
        ]

    return {
        "branch": np.arange(1, len(branches) + 1),
        "clade": [",".join(clade) for clade in branches.clades],
        **tally_columns(found.tally),
        "IC": certainty,
        "p_symmetry": tested * symmetry_p_values(*rivals),
        "p_adjusted": holm(tested * symmetry_p_values(*rivals / order.time)),
        "alternative_1": alternative(1),
        "alternative_2": alternative(2),
    }


def _warn(context: Context, found: Comparison) -> None:
    binary = found.branches.binary
    if not binary.all():
        context.warn(
            "next to a polytomy of the species tree there are no four subtrees to count around: "
            f"NA for {branch_count((~binary).sum())}"
        )
    if few := np.count_nonzero(binary & (found.tally.votes.sum(axis=1) < _FEW_GENES - 1e-9)):
        context.warn(
            f"fewer than {_FEW_GENES} genes decide {branch_count(few)}, so coalescent lengths "
            "there are unreliable"
        )


def _branch_of_edges(tree: TreeSet, unrooted: TreeSet) -> Ints:
    """The branch of each inner edge of `tree`, which may be rooted; -1 if it is a tip's edge."""
    return np.maximum(unrooted.find(tree.splits), unrooted.find(tree.splits ^ pack(tree.present)))


def _annotated(tree: TreeSet, branch_of: Ints, columns: dict[str, Any]) -> TreeSet:
    """`tree` with gCF as its supports, and the rest as annotations."""

    def on_edges(name: str) -> Floats:
        return np.append(columns[name], np.nan)[branch_of]

    blanks = np.full((1, len(tree.taxa)), np.nan), np.full(1, np.nan)
    renamed = {"length": "coalescent_length"}  # FigTree gives `length` its own meaning.
    annotations = {
        renamed.get(name, name): EdgeColumn(on_edges(name), *blanks) for name in _ANNOTATED
    }
    return tree.with_support(on_edges("gCF").round(2)).with_edge_columns(annotations)


def _overview(found: Comparison, species_tree: TreeSet | None) -> list[str]:
    shares, support = found.tally.frequencies, found.tally.support
    which = "their summary tree" if species_tree is None else "the species tree"
    decided = np.count_nonzero(found.tally.decisive)
    if not decided:
        return [f"None of the {counted(len(found.genes), 'gene')} decides a branch of {which}."]
    weakest = int(np.nanargmin(shares[:, 0]))
    first = f"{counted(len(found.genes), 'gene')} against {which}: "
    if shares[weakest, 0] == 1:
        return [first + "every branch is in all the genes that have the taxa to decide it."]
    held, undecided = (shares[:, 0] > 0.5).sum(), len(shares) - decided
    genes = counted(int(found.tally.decisive[weakest]), "gene")
    rest = f", and for {undecided:,} no gene is decisive" if undecided else ""
    quartets = "none of which resolves it"
    if support[weakest].sum() > 0:
        quartets = f"with quartet support {support[weakest, 0]:.2f} (chance gives 0.33)"
    findings = [
        f"{first}{held:,} of its {branch_count(len(shares))} {'is' if held == 1 else 'are'} in "
        f"most of the genes that have the taxa to decide {'it' if held == 1 else 'them'}{rest}. "
        f"The weakest is {found.name(weakest)}, in {percent(shares[weakest, 0])} of {genes}, "
        f"{quartets}."
    ]
    leads = np.nan_to_num(support[:, 1:].max(axis=1) - support[:, 0])
    if beaten := np.count_nonzero(leads > 1e-9):
        branch = int(leads.argmax())
        rival = int(support[branch].argmax())
        findings.append(
            f"On {branch_count(beaten)} an alternative has more quartet support; most clearly "
            f"{found.name(branch, rival)}, with {support[branch, rival]:.2f} against "
            f"{support[branch, 0]:.2f} for {found.name(branch)}."
        )
    return findings


def _asymmetries(found: Comparison, columns: dict[str, Any], order: Order) -> list[str]:
    if not found.tally.decisive.any():
        return []
    adjusted = [columns["p_adjusted"], holm(columns["p_symmetry"])][: len(order.readings)]
    verdicts = [_asymmetry(found, p_values) for p_values in adjusted]
    counts = [int((p_values < LEVEL).sum()) for p_values in adjusted]
    return by_reading(verdicts, counts, Order.together([order]))


def _asymmetry(found: Comparison, p_values: Floats) -> str:
    if not (count := np.count_nonzero(p_values < LEVEL)):
        return "on no branch is one of the two alternatives commoner than the other beyond chance."
    branch = int(np.nanargmin(p_values))
    genes = found.tally.with_split[branch].astype(np.int64)
    more, fewer = (1, 2) if genes[1] > genes[2] else (2, 1)
    names = [found.name(branch, topology) for topology in range(3)]
    return (
        f"the two alternatives are asymmetric on {branch_count(count)}; most clearly at "
        f"{names[0]}, where {genes[more]:,} genes have {names[more]} and {genes[fewer]:,} have "
        f"{names[fewer]} (adjusted {p_text(p_values[branch])}). Lineage sorting alone does not do "
        "that; gene flow, paralogues and biased gene trees can."
    )
