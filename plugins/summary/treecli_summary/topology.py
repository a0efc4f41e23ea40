"""Which clades a summary tree has."""

from dataclasses import dataclass

import numpy as np

from treecli.api import Context, InputError, Ints, TreeSet
from treecli_summary.ancestors import Ancestors, credibilities
from treecli_summary.ccd import TIE, Distribution, best_clades
from treecli_summary.divisions import Clades, possible_divisions, seen_divisions
from treecli_summary.greedy import greedy_clades

# Sums of weights round: a clade in exactly half of the trees must not count as a majority.
ROUNDING = 1e-10

NAMES = {
    "ccd0": "CCD0 tree",
    "ccd1": "CCD1 tree",
    "mcc": "maximum clade credibility (MCC) tree",
    "hipstr": "HIPSTR tree",
    "mrhipstr": "MrHIPSTR tree",
    "majority": "majority-rule tree",
    "greedy": "greedy consensus tree",
    "quartet": "quartet summary tree",
    "target": "target tree",
}


@dataclass(frozen=True, eq=False)
class Topology:
    """A method's answer.

    Attributes:
        tree: One tree; its lengths count only if it is a sampled or a given tree.
        index: Its place in the sample, if it is a sampled tree.
        sampled: The number of clades that CCD0 recombined, if not all.
    """

    tree: TreeSet
    index: int | None = None
    sampled: int | None = None


def first_polytomy(trees: TreeSet) -> int | None:
    """The first tree that is not binary."""
    unresolved = np.diff(trees.offsets) < len(trees.taxa) - 3 + trees.rooted
    return int(unresolved.argmax()) if unresolved.any() else None


def usual_method(trees: TreeSet, ancestors: Ancestors | None) -> tuple[str, str]:
    """The method that suits complete trees, and why."""
    if ancestors is not None:
        return "mcc", "the trees have sampled ancestors"
    if not trees.rooted:
        return "majority", "the trees are unrooted"
    if first_polytomy(trees) is not None:
        return "majority", "some trees have polytomies"
    return "ccd0", "the trees are rooted and fully resolved"


def find_topology(
    context: Context,
    trees: TreeSet,
    method: str,
    ancestors: Ancestors | None,
    threshold: float,
    exact: bool,
) -> Topology:
    """The tree that `method` picks."""
    if method == "mcc":
        scores = credibilities(trees, ancestors)
        index = int((scores >= scores.max() - TIE).argmax())
        return Topology(trees[index], index)
    if method in ("majority", "greedy"):
        tree = tree_of(trees, np.flatnonzero(passes(trees.split_frequencies(), threshold)))
        return Topology(tree_of(trees, greedy_clades(trees, tree)) if method == "greedy" else tree)
    _require_divisions(trees, method, ancestors)
    if not len(trees.splits):
        return Topology(trees[0])
    clades = Clades(trees)
    divisions = (
        possible_divisions(context, clades, exact) if method == "ccd0" else seen_divisions(clades)
    )
    log_f = np.log(clades.shares)[divisions.parent]
    gains = Distribution.ccd1(divisions).log_p if method == "ccd1" else log_f
    wanted = passes(clades.shares) if method == "mrhipstr" else None
    return Topology(tree_of(trees, best_clades(divisions, gains, wanted)), None, divisions.sampled)


def passes(shares: np.ndarray, threshold: float = 0.5) -> np.ndarray:
    """Whether each share is above the threshold; a threshold of 1 asks for every tree."""
    return shares > min(threshold + ROUNDING, 1 - ROUNDING)


def tree_of(trees: TreeSet, ids: Ints) -> TreeSet:
    """The tree of some compatible splits of `trees`, without lengths."""
    lengths = np.full((len(ids), trees.dimension), np.nan)
    return trees.new(trees.splits[ids], lengths, np.full_like(trees.pendant[:1], np.nan))


def _require_divisions(trees: TreeSet, method: str, ancestors: Ancestors | None) -> None:
    if (index := first_polytomy(trees)) is not None:
        raise InputError(
            f"{trees.place(index)} has a polytomy, and the {NAMES[method]} is built from binary "
            "trees; use --method greedy or --method majority"
        )
    if ancestors is not None:
        index = int(trees.sampled_ancestors().any(axis=1).argmax())
        raise InputError(
            f"{trees.place(index)} has a sampled ancestor, which the {NAMES[method]} cannot "
            "hold; use --method mcc, or --method majority to treat ancestors as tips"
        )
