"""The steps that count splits, keep the majority's, and compare them between groups."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from treecli.api import Context, InputError, Labels, Option, Result, step

if TYPE_CHECKING:
    from treecli.api import TreeSet


@step(
    gives={"splits": "table"},
    prints=True,
    weights=True,
    differing_taxa=True,
    uses=("quartet-tree",),
    topic="typical",
)
def splits(
    context: Context,
    trees: TreeSet,
    *,
    min_frequency: Annotated[float, Option(minimum=0, maximum=1)] = 0.0,
) -> Result:
    """How often each split occurs, overall and in each chain.

    Where trees lack taxa: the splits of their summary tree and the alternatives to each, among the
    trees that have the taxa to decide them, with their shares of quartets.

    Args:
        trees: Tree files.
        min_frequency: Leave out rarer splits.
    """
    from treecli_splits.frequencies import split_table

    return split_table(context, trees, min_frequency)


@step(
    gives={"tree": "trees", "splits": "table"},
    prints=True,
    weights=True,
    differing_taxa=True,
    uses=("summary",),
    topic="typical",
)
def consensus(
    context: Context,
    trees: TreeSet,
    *,
    threshold: Annotated[float, Option(minimum=0.5, maximum=1)] = 0.5,
    cladogram: bool = False,
) -> Result:
    """The majority-rule consensus tree, with supports and mean lengths.

    Dated trees keep their tips' dates, and get common-ancestor heights. If the trees differ in
    taxa, a split's frequency is among those that have the taxa to decide it.

    Args:
        trees: Tree files.
        threshold: Keep the splits in more than this share of the trees; 1 keeps those in all.
        cladogram: Draw the tree without its lengths.
    """
    from treecli_splits.majority import majority_rule

    return majority_rule(context, trees, threshold, cladogram)


@step(
    gives={"contrast": "table"},
    weights=True,
    differing_taxa=True,
    uses=("concordance",),
    topic="differences",
    most_taxa=40_000,  # It holds each set, and their common splits: 0.2 GB a tree in each.
)
def contrast(
    context: Context,
    trees: TreeSet,
    *,
    groups: Annotated[Labels | None, Option(formerly="labels")] = None,
    between: list[str | int] | None = None,
    against: TreeSet | None = None,
    top: Annotated[int, Option(minimum=1)] = 5,
    chance: bool = True,
) -> Result:
    """The splits and edge lengths that set each group of trees apart from the rest.

    Where trees lack taxa, groups are compared by their shares of quartets.

    Args:
        trees: Tree files.
        groups: Each tree's group; -1 for trees that are in none.
        between: Contrast only these two groups, the first with the second.
        against: In place of groups, other trees to contrast these with.
        top: How many splits, and how many lengths, to list for a group.
        chance: Tell only of differences that chance does not explain. Turn it off for groups that
            were found in these very trees, where that cannot be judged.
    """
    from treecli_splits.contrasts import contrast_groups, contrast_sets

    if (against is None) == (groups is None):
        raise InputError("give either --groups, a group for each tree, or --against, other trees")
    if groups is None or between:
        return contrast_sets(context, context.groups(trees, against, groups, between), top, chance)
    return contrast_groups(context, trees, groups, top, chance)
