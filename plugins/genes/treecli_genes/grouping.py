"""Concordance by group, and the branches on which a group differs from all other genes."""

from typing import Any, NamedTuple

import numpy as np

from treecli.api import (
    Bools,
    Context,
    Floats,
    InputError,
    Labels,
    Order,
    Reading,
    Result,
    Table,
    TreeSet,
    clade_names,
    counted,
    listing,
    matched_pairs,
    order_of,
    p_text,
    percent,
    share_p_values,
)
from treecli_genes.factors import coalescent_length, holm, local_posterior
from treecli_genes.group_plots import groups_plot
from treecli_genes.layout import Topologies
from treecli_genes.quartets import Quartets, count_quartets
from treecli_genes.search import climbed
from treecli_genes.species import Comparison, Tally, ratio
from treecli_genes.wording import branch_count, by_reading

LEVEL = 0.05
_MOST_GROUPS = 1000
_MOST_TREES = 10
_MOST_PARTNERS = 8
# A taxon's presence can differ more clearly than any share that it causes, so groups whose taxa
# pass this lax test cannot fail the strict one for their missing taxa alone.
_SAME_TAXA_LEVEL = 0.2


class _Moments(NamedTuple):
    """Sums over genes of f, a topology's share of a gene's quartets, and e, the resolved share."""

    f: Floats
    ff: Floats
    fe: Floats
    ee: Floats

    @staticmethod
    def of(quartets: Quartets, copies: Floats) -> "_Moments":
        f = quartets.shares()
        e = np.broadcast_to(f.sum(axis=2, keepdims=True), f.shape)
        squares = (np.einsum("g,gbt,gbt->bt", copies, *pair) for pair in ((f, f), (f, e), (e, e)))
        return _Moments(np.einsum("g,gbt->bt", copies, f), *squares)

    @property
    def size(self) -> Floats:
        return self.f.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]

    @property
    def dispersion(self) -> Floats:
        """Var(q) is Σ(f - q e)² / (Σe)², and this is its ratio to q (1 - q) / Σe."""
        q = ratio(self.f, self.size)
        spread = self.ff - 2 * q * self.fe + q * q * self.ee
        return np.where(q * (1 - q) > 1e-9, ratio(spread, self.size * q * (1 - q)), np.nan)


class _Contrast(NamedTuple):
    """A group against the other genes: (2, branches, 3) quartet support, and its p-values."""

    support: Floats
    p_values: dict[str, Floats]  # By reading.


def tested_groups(groups: Labels, genes: TreeSet) -> dict[str, Bools]:
    """The members of each group, or an error if there is nothing to compare."""
    source = groups.source or "the groups"
    if (count := len(np.unique(groups.of(genes).astype(str)))) > _MOST_GROUPS:
        raise InputError(
            f"{source}: {count:,} groups, and the limit is {_MOST_GROUPS:,}; for a number such as "
            "a position, use --along"
        )
    if count < 2:
        raise InputError(f"{source}: all genes are in one group, and two are needed")
    return groups.members(genes)


def tally_columns(tally: Tally) -> dict[str, Any]:
    """The columns that every table of branches has, under IQ-TREE's and ASTRAL's names."""
    counts = tally.with_split.reshape(-1, 3).round().astype(np.int64).T
    decisive = tally.decisive.ravel().round().astype(np.int64)
    other = decisive - counts.sum(axis=0)
    factors = 100 * ratio(np.stack([*counts, other]), decisive)
    votes = tally.votes.reshape(-1, 3)
    return {
        **dict(zip(("gCF", "gDF1", "gDF2", "gDFP"), factors, strict=True)),
        **dict(zip(("concordant", "gDF1_N", "gDF2_N"), counts, strict=True)),
        "gDFP_N": other,
        "decisive": decisive,
        **dict(zip(("q1", "q2", "q3"), tally.support.reshape(-1, 3).T, strict=True)),
        "EN": votes.sum(axis=1),
        "pp1": local_posterior(votes),
        "length": coalescent_length(votes),
    }


def tallies(found: Comparison, members: list[np.ndarray]) -> Tally:
    """A tally with a first axis for these sets of genes."""
    each = [vars(Tally.of(*found.of(own))).values() for own in members]
    return Tally(*map(np.stack, zip(*each, strict=True)))


def compare_groups(
    context: Context, genes: TreeSet, found: Comparison, members: dict[str, Bools]
) -> Result:
    """The tables, trees, sentences and plot that groups add. `genes` are as they were read."""
    names, sets = list(members), list(members.values())
    ungrouped = ~np.any(sets, axis=0)
    parts = sets + [ungrouped] * bool(ungrouped.any())
    readings = Order.together([order_of(context, genes[part]) for part in parts])
    whole = _Moments.of(found.quartets, found.topologies.weights)
    # Of two groups, the second's comparison is the first's again.
    tested = 1 if len(parts) == 2 else len(sets)
    times = {label: _common_time(each) for label, each in readings.items()}
    contrasts = [_contrast(context, found, whole, own, times) for own in sets[:tested]]
    if tested < len(sets):
        contrasts.append(_Contrast(contrasts[0].support[::-1], contrasts[0].p_values))
    support = np.stack([contrast.support for contrast in contrasts], axis=1)
    raw = {label: np.stack([each.p_values[label] for each in contrasts]) for label in readings}
    adjusted = {label: _adjusted(p_values, tested) for label, p_values in raw.items()}
    cautious = next(iter(adjusted))

    tally, count = tallies(found, sets), len(found.branches)
    table = {
        "group": np.repeat(np.array(names, object), count),
        "branch": np.tile(np.arange(1, count + 1), len(names)),
        "clade": [",".join(clade) for clade in found.branches.clades] * len(names),
        **tally_columns(tally),
        "p_adjusted": np.fmin.reduce(adjusted[cautious], axis=2).ravel(),
    }
    differences = _differences(found, names, support, raw[cautious], adjusted)
    verdicts = [_verdict(found, members, support, each) for each in adjusted.values()]
    differing = [np.flatnonzero((each < LEVEL).any(axis=(0, 2))) for each in adjusted.values()]
    findings = by_reading(verdicts, [len(each) for each in differing], readings)
    if (time := times[cautious]) > 1:
        most, name = max((r.time, name) for r, name in zip(readings[cautious], names, strict=False))
        context.note(
            f"neighbouring genes are dependent: in comparing groups, {time:.3g} count as one. "
            f"Group {name} is the most dependent, with {most:.3g}"
        )
    entries = [
        {"group": name, "trees": int(own.sum()), "effective_size": reading.effective_size}
        | {"differs_on": np.flatnonzero((p_values < LEVEL).any(axis=1)) + 1}
        for name, own, reading, p_values in zip(
            names, sets, readings[cautious], adjusted[cautious], strict=False
        )
    ]
    by_clarity = np.argsort(np.fmin.reduce(raw[cautious], axis=(0, 2)), kind="stable")
    result = Result(
        {"groups": entries, "groups_differ_on": [found.branches.clades[b] for b in differing[0]]},
        {"groups": Table(table), "differences": differences},
        findings,
        groups_plot(names, found.names, tally, by_clarity, adjusted[cautious] < LEVEL),
    )
    _add_own_trees(context, found, members, tally, raw[cautious], result)
    return result


def _common_time(readings: list[Reading]) -> float:
    """If groups are alike their dependence is too: the mean over genes of τ within their group.

    The whole sample's τ would count the very differences between groups as dependence.
    """
    sizes = [len(reading.chains) for reading in readings]
    return float(np.average([reading.time for reading in readings], weights=sizes))


def _contrast(
    context: Context, found: Comparison, whole: _Moments, own: Bools, times: dict[str, float]
) -> _Contrast:
    if _taxa_differ(found.genes, own):
        sides = _matched(context, found, own)
    else:
        inside = _Moments.of(*found.of(own))
        sides = [inside, _Moments(*np.subtract(whole, inside).round(9))]
    sizes = np.stack([side.size for side in sides])
    support = ratio(np.stack([side.f for side in sides]), sizes)
    # The greatest estimate, so that a small and noisy group does not borrow the others' calm.
    pooled = _Moments(*np.add(sides[0], sides[1]))
    dispersion = np.fmax.reduce([each.dispersion for each in (*sides, pooled)])
    dispersion = np.where(dispersion > 1e-9, dispersion, 1)
    tested = np.where(sizes.min(axis=0) > 0, 1.0, np.nan)
    return _Contrast(
        support,
        {
            label: tested * share_p_values(support, sizes / time, dispersion)
            for label, time in times.items()
        },
    )


def _matched(context: Context, found: Comparison, own: Bools) -> list[_Moments]:
    """A group's sums and the rest's, over pairs of genes that are cut to the same taxa.

    The genes of a much smaller side each get several partners, and still count once.
    """
    sides = [np.flatnonzero(side) for side in (own, ~own)]
    copies = [min(max(map(len, sides)) // len(side), _MOST_PARTNERS) for side in sides]
    sets = (found.genes[side.repeat(count)] for side, count in zip(sides, copies, strict=True))
    moments = []
    for genes, count in zip(matched_pairs(context, *sets), copies, strict=True):
        topologies = Topologies(genes)
        quartets = count_quartets(context, topologies, found.branches.subtrees)
        moments.append(_Moments.of(quartets, topologies.weights / count))
    return moments


def _taxa_differ(genes: TreeSet, own: Bools) -> bool:
    if genes.complete:
        return False
    occupancy = np.stack([genes.present[side].mean(axis=0) for side in (own, ~own)])
    p_values = share_p_values(occupancy, np.array([[own.sum()], [(~own).sum()]]))
    return bool(p_values.min() * len(p_values) < _SAME_TAXA_LEVEL)


def _adjusted(p_values: Floats, groups: int) -> Floats:
    """Bonferroni's correction for the groups and topologies of a branch, Holm's for branches."""
    within = np.minimum(3 * groups * p_values, 1)
    least = np.fmin.reduce(within, axis=(0, 2))
    # Other cells of a branch get the full factor: Holm's smaller one is earned by the least alone.
    single_step = np.minimum(within * np.count_nonzero(~np.isnan(least)), 1)
    return np.where(within == least[:, None], holm(least)[:, None], single_step)


def _differences(
    found: Comparison, names: list[str], support: Floats, raw: Floats, adjusted: dict[str, Floats]
) -> Table:
    """For each group and branch, the topology that the group favours most; the clearest first."""
    gaps = support[0] - support[1]
    group, branch = np.nonzero(~np.isnan(gaps[..., 0]))
    least = np.fmin.reduce(raw, axis=2)[group, branch]
    order = np.lexsort((-gaps[group, branch].max(axis=1), least))
    group, branch = group[order], branch[order]
    topology = gaps[group, branch].argmax(axis=1)
    keys = "p_adjusted", "p_adjusted_if_independent"
    return Table(
        {
            "group": np.array(names, object)[group],
            "branch": branch + 1,
            "clade": [
                ",".join(found.branches.clade(*x))
                for x in zip(branch.tolist(), topology.tolist(), strict=True)
            ],
            "in_tree": topology == 0,
            "inside": support[0, group, branch, topology],
            "outside": support[1, group, branch, topology],
        }
        | {
            key: p_values[group, branch].min(axis=1)
            for key, p_values in zip(keys, adjusted.values(), strict=False)
        }
    )


def _verdict(
    found: Comparison, members: dict[str, Bools], support: Floats, adjusted: Floats
) -> str:
    tested = np.count_nonzero(~np.isnan(adjusted).all(axis=(0, 2)))
    differing = np.count_nonzero((adjusted < LEVEL).any(axis=(0, 2)))
    if not tested:
        return "the groups share too few taxa to be compared on any branch."
    if not differing:
        return f"on no branch do the groups differ beyond chance ({tested:,} tested)."
    gaps = support[0] - support[1]
    clear = np.fmin.reduce(adjusted, axis=2) < LEVEL
    minor = np.array([[own.mean() <= 0.5] for own in members.values()])
    clear = clear & minor if (clear & minor).any() else clear  # The bulk is no exception.
    group, branch, topology = cell = np.unravel_index(
        np.where(clear[..., None], gaps, -1).argmax(), gaps.shape
    )
    names = list(members)
    two = len(names) == 2 and np.all(members[names[0]] | members[names[1]])
    return (
        f"the groups differ on {differing:,} of {branch_count(tested)}. Group {names[group]} "
        f"differs most: {found.names[branch, topology]} has {percent(support[0][cell])} of the "
        f"quartets there and {percent(support[1][cell])} in "
        f"{f'group {names[1 - group]}' if two else 'the other genes'} "
        f"(adjusted {p_text(adjusted[group, branch].min())})."
    )


def _add_own_trees(
    context: Context,
    found: Comparison,
    members: dict[str, Bools],
    tally: Tally,
    p_values: Floats,
    result: Result,
) -> None:
    """The summary trees of the groups that prefer an alternative where they differ."""
    prefers = tally.votes[..., 1:].max(axis=2) > tally.votes[..., 0]
    start = found.branches.tree
    trees: list[TreeSet] = []
    for group in np.argsort(np.fmin.reduce(p_values, axis=(1, 2)), kind="stable"):
        entry = result.data["groups"][group]
        if len(trees) == _MOST_TREES or not prefers[group, entry["differs_on"] - 1].any():
            continue
        own = Topologies(found.genes[members[entry["group"]]])
        tree = climbed(context, own, start)[0].tree
        if len(new := np.flatnonzero(start.find(tree.splits) < 0)):
            trees.append(tree.with_records(name=entry["group"]))
            entry["tree"] = tree.newick()[0]
            clades = f"with {listing(clade_names(tree.clades(new)), 3)}."
            result.findings.append(
                f"The {counted(entry['trees'], 'gene')} of group {entry['group']} have a summary "
                f"tree of their own, {entry['tree'] if len(entry['tree']) < 80 else clades}"
            )
    if trees:
        result.outputs["group_trees"] = TreeSet.concat(trees)
