"""Checks on a step's inputs."""

import numpy as np

from treecli.api import Context, InputError, TreeSet, listing, member_counts
from treecli_summary.topology import passes


def usable(trees: TreeSet) -> TreeSet:
    """The trees that have any weight."""
    return trees if trees.weights.all() else trees[trees.weights > 0]


def one_tree(tree: TreeSet, role: str) -> TreeSet:
    """`tree`, which must be one tree."""
    if len(tree) != 1:
        raise InputError(
            f"{tree.title} has {len(tree):,} trees, and {role} must be one; "
            "'treecli summary' makes one tree of many"
        )
    return tree


def require_same_taxa(target: TreeSet, trees: TreeSet) -> None:
    """A target has the sample's taxa. Only among trees that differ in taxa may it have more."""
    own, sampled = target.present[0], trees.present.any(axis=0)
    spare = own & ~sampled & (trees.present == sampled).all()
    faults = [
        f"{verb} {listing([trees.taxa[taxon] for taxon in np.flatnonzero(taxa)])}"
        for verb, taxa in (("lacks", sampled & ~own), ("adds", spare))
        if taxa.any()
    ]
    if faults:
        raise InputError(
            f"the target, {target.place(0)}, {' and '.join(faults)}, compared with {trees.title}; "
            "leave those out with --drop-taxa, or match the names with --rename FILE"
        )


def without_doubtful_root(context: Context, trees: TreeSet) -> TreeSet:
    """A root that only the shape suggests would dilute the supports, unless it never moves."""
    if not trees.root_is_guessed or not len(trees.splits):
        return trees
    everywhere = trees.splits[passes(trees.split_frequencies(), 1)]
    sizes = member_counts(everywhere)
    halves = ~(everywhere & everywhere[-1:]).any(axis=1)
    if len(sizes) and sizes[-1] + sizes[halves].max(initial=1) == len(trees.taxa):
        return trees
    context.note(
        "the root's place varies and nothing says that it is meant, so the trees are summarised "
        "unrooted (--rooted keeps their roots; --outgroup sets one)"
    )
    return trees.unrooted()
