"""Bringing sets of trees onto one set of taxa."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from treecli.contracts.steps import Step
from treecli.data.treeset import TreeSet
from treecli.data.values import FEWEST_SHARED
from treecli.errors import InputError, spelling_hint
from treecli.kernels.arrays import Bools
from treecli.system.messages import Messages
from treecli.wording import counted, listing

FEWEST_TAXA = 3  # That pruning may leave.

_NEEDS_ONE_SET = (
    "'{}' needs one set of taxa; for trees that lack some, use `summary` for the typical tree, "
    "`mds` for a map, and `test` or `ddbc` to compare. "
)


def match_taxa(
    sets: Sequence[TreeSet], policy: str | None, step: Step | None, context: Messages
) -> list[TreeSet]:
    """`sets` over one list of taxa, by the `--taxa` policy or else as far as `step` needs."""
    if all(trees.taxa == sets[0].taxa and trees.complete for trees in sets):
        return list(sets)
    union = set().union(*(_taxa_where(trees, trees.present.any(axis=0)) for trees in sets))
    common = union.intersection(*(_taxa_where(trees, trees.present.all(axis=0)) for trees in sets))
    lost = sorted(union - common)
    hint = _misspelling(sets, lost)
    if lost and policy in (None, "same"):
        if policy or not (step and step.differing_taxa):
            reason = hint if policy or hint or not step else _NEEDS_ONE_SET.format(step.name)
        else:
            reason = hint or _mistake(sets)
        if reason or policy:
            raise InputError(f"{reason}{_ways_on(sets, union, common)}. {_first_difference(sets)}")
        context.note(f"the trees differ in taxa: {len(lost):,} of {len(union):,} are not in all")
        common = union
    elif hint:
        context.warn(hint.strip())
    if policy == "complete" and all(_has_all(trees, union).any() for trees in sets):
        sets, common = [_complete(trees, union, context) for trees in sets], union
    elif policy == "complete" or (lost and len(common) < FEWEST_TAXA):
        raise InputError(f"{hint}{_ways_on(sets, union, common)}. {_first_difference(sets)}")
    elif lost and policy:
        context.note(f"pruned to {len(common):,} shared taxa; dropped {listing(lost, 20)}")
    return [trees.restricted(common) for trees in sets]


def _mistake(sets: Sequence[TreeSet]) -> str:
    """Why differing taxa here are no missing data, or nothing if they may be."""
    if any(trees.sampling == "chain" and len(trees) > 1 for trees in sets):
        return "the runs of an MCMC analysis must have the same taxa. "
    own = [_taxa_where(trees, trees.present.any(axis=0)) for trees in sets]
    if any(len(taxa & own[0]) < min(FEWEST_SHARED, len(taxa | own[0])) for taxa in own):
        return f"the inputs share fewer than {FEWEST_SHARED} taxa. "
    return ""


def _misspelling(sets: Sequence[TreeSet], lost: Sequence[str]) -> str:
    """`spelling_hint`, unless one tree holds all the look-alikes, which are then distinct taxa."""
    hint = spelling_hint(lost)
    for trees in sets if hint else ():
        alike = [f"'{taxon}'" in hint for taxon in trees.taxa]
        if (trees.present[:, alike].sum(axis=1) > 1).any():
            return ""
    return hint


def _ways_on(sets: Sequence[TreeSet], union: set[str], common: set[str]) -> str:
    """What each policy would keep of these very trees."""
    complete = [int(_has_all(trees, union).sum()) for trees in sets]
    taxa, trees = counted(len(common), "taxon", "taxa"), sum(map(len, sets))
    kept = f"{sum(complete):,} of {counted(trees, 'tree')}"
    if sum(complete) and not all(complete):
        kept = "no tree of one input"
    ways = (
        f"--taxa shared would prune to {taxa} of {len(union):,}, "
        f"and --taxa complete would keep {kept}"
    )
    if len(common) > FEWEST_TAXA or all(complete):
        return ways
    return f"{ways}; `treecli info` names the taxa to give to --drop-taxa"


def _has_all(trees: TreeSet, union: set[str]) -> Bools:
    return np.asarray(trees.present.sum(axis=1) == len(union))


def _taxa_where(trees: TreeSet, chosen: ArrayLike) -> set[str]:
    return {trees.taxa[taxon] for taxon in np.flatnonzero(chosen)}


def _complete(trees: TreeSet, union: set[str], context: Messages) -> TreeSet:
    complete, name = _has_all(trees, union), listing(trees.sources)
    if not complete.all():
        context.note(f"{name}: kept the {complete.sum():,} of {len(trees):,} trees with all taxa")
    return trees[complete]


def _first_difference(sets: Sequence[TreeSet]) -> str:
    first = _taxa_where(sets[0], sets[0].present[0])
    expected = [np.isin(trees.taxa, list(first)) for trees in sets]
    differing = (
        (trees, int(index))
        for trees, row in zip(sets, expected, strict=True)
        for index in np.flatnonzero((trees.present != row).any(axis=1) | (row.sum() < len(first)))
    )
    trees, index = next(differing)
    own = _taxa_where(trees, trees.present[index])
    changes = (("lacks", first - own), ("adds", own - first))
    words = " and ".join(f"{verb} {listing(sorted(names))}" for verb, names in changes if names)
    return f"{trees.place(index)} {words}, compared with {sets[0].place(0)}"
