"""Genes that conflict with splits that the others agree on, and the taxa to blame.

A split that a share p of the genes conflict with weighs -log p. Under the coalescent a lineage
passes branch after branch with about the product of their p, so a subtree's blame, the weight of
the conflicts that go when it is cut off, has an exponential tail.
"""

from itertools import chain, combinations, pairwise
from typing import NamedTuple

import numpy as np

from treecli.api import (
    Bools,
    Context,
    Floats,
    Ints,
    TreeSet,
    clade_names,
    counted,
    frozen,
    require_memory,
    unpack,
    with_and,
)
from treecli_genes.fences import FEWEST_GENES, Suspect, far_fence, few_enough
from treecli_genes.layout import Forest, Topologies, lay_out
from treecli_genes.long_edges import smaller_side
from treecli_genes.parsimony import Characters, conflicts
from treecli_genes.search import joined_tree

_USUAL = 1 / 3  # A branch of the species tree is in at least this share of quartets.
_RAREST = 0.01  # No one conflict weighs more than this p: a single NNI is never an outlier.
_LEVEL = 0.01  # P(some one of n taxa has blame over log(n / level)) is about the level.
_MOST_WEIGHED = 2000
_SHARE_OF_WORST = 0.6  # An edge with less of the worst one's blame is a bystander.
_MOST_SUBTREES = 4
_SWAPPED_AMONG = 3
_LEAST_SWAP = 5.0  # Over -log(_RAREST), which undoing one NNI can gain.
_MENDED = 0.7  # Any gene scores less without a fifth of its taxa, so under 1 is not enough.


class _Measures(NamedTuple):
    """For each gene, the weights of its conflicts; or, one for all genes, their fences."""

    total: Floats
    worst_edge: Floats
    swap: Floats  # Of those that go, less those that come, if two names are exchanged.


def misplaced(context: Context, genes: TreeSet) -> tuple[Floats, list[Suspect]]:
    """Each gene's score, and what is to blame in those that score over 1."""
    if len(genes) < FEWEST_GENES:
        return np.zeros(len(genes)), []
    topologies = Topologies(genes)
    characters = _usual_splits(context, genes, topologies)
    if not len(characters.weights):
        return np.zeros(len(genes)), []
    measures = np.hstack(list(context.map(_measure, characters, topologies.forests, "conflicts")))
    least = np.log(len(genes.taxa) / _LEVEL)
    fences = np.maximum(far_fence(measures[:, topologies.of_tree]), [2 * least, least, _LEAST_SWAP])
    scores = (measures / fences[:, None]).max(axis=0)
    flagged = np.flatnonzero(scores > 1)
    blamed = dict(zip(flagged, _blame(topologies.trees[flagged], characters, fences), strict=True))
    scores = scores[topologies.of_tree]
    return scores, [
        Suspect(gene, scores[gene], *blamed[topologies.of_tree[gene]])
        for gene in np.flatnonzero(scores > 1).tolist()
    ]


def _usual_splits(context: Context, genes: TreeSet, topologies: Topologies) -> Characters:
    """The common splits, or where taxa are missing those of a summary tree, with their weights."""
    if genes.complete:
        splits = genes.splits[genes.split_frequencies() > _USUAL]
    else:
        splits = joined_tree(context, topologies).splits
    require_memory(len(splits) * len(genes.taxa) / 8, "judging topologies", "use --keep-taxa")
    characters = Characters.of(splits, len(genes.taxa))
    if not len(splits):
        return characters
    some = genes
    if len(genes) > _MOST_WEIGHED:
        some = genes[np.linspace(0, len(genes) - 1, _MOST_WEIGHED).astype(np.int64)]
        topologies = Topologies(some)
    copies = np.bincount(topologies.of_tree)
    answers = context.map(conflicts, characters, topologies.forests, "usual splits")
    against = sum(
        copies[block] @ found for block, (found, _) in zip(topologies.blocks, answers, strict=True)
    )
    able: np.ndarray = np.array(len(some))
    if not some.complete:  # Only a gene with two taxa on each side can conflict.
        inside = some.present.astype(np.float32) @ unpack(splits, len(genes.taxa)).T
        able = (np.minimum(inside, some.present.sum(axis=1)[:, None] - inside) > 1).sum(axis=0)
    weights = -np.log(np.clip((against + 0.5) / (able + 0.5), _RAREST, 1))
    return characters._replace(weights=weights)


def _measure(characters: Characters, forest: Forest) -> Floats:
    """The rows of a `_Measures`."""
    found, blame = conflicts(characters, forest)
    return np.stack(
        _Measures(
            np.einsum("gs,s->g", found, characters.weights),
            np.maximum.reduceat(blame, forest.offsets[:-1]),
            _best_swaps(characters, forest, found, blame)[0],
        )
    )


def _best_swaps(
    characters: Characters, forest: Forest, found: Bools, blame: Floats
) -> tuple[Floats, Ints]:
    """What each gene gains by the best exchange among its most blamed tips, and the two taxa.

    Errors of estimation also put tips in wrong places, but not each in the other's.
    """
    blame, starts, tips = np.where(forest.codes >= 0, blame, -1), forest.offsets[:-1], []
    for _ in range(_SWAPPED_AMONG):
        is_worst = blame == np.maximum.reduceat(blame, starts).repeat(np.diff(forest.offsets))
        worst = np.flatnonzero(is_worst)[np.searchsorted(np.flatnonzero(is_worst), starts)]
        tips.append(np.where(forest.codes[worst] >= 0, worst, starts))
        blame[worst] = -1
    pairs, gains = np.array(list(combinations(tips, 2))), []
    for pair in pairs:
        codes = forest.codes.copy()
        codes[pair] = codes[pair[::-1]]
        after = conflicts(characters, forest._replace(codes=frozen(codes)))[0]
        gains.append(np.einsum("gs,s->g", found.astype(np.int8) - after, characters.weights))
    best = pairs[np.argmax(gains, axis=0), :, np.arange(len(starts))]
    return np.max(gains, axis=0).clip(0), forest.codes[best]


def _blame(genes: TreeSet, characters: Characters, fences: Floats) -> list[tuple[Ints, str]]:
    """For each gene, a few taxa without which it looks usual, or none; and the reason."""
    if not len(genes):
        return []
    forest, edges = lay_out(genes)
    found, blame = conflicts(characters, forest)
    gains, pairs = _best_swaps(characters, forest, found, blame)
    swapped = gains > _Measures(*fences).swap
    keep, subtrees = genes.present.copy(), []
    for gene, (start, stop) in enumerate(pairwise(forest.offsets)):
        nodes = start + np.argsort(-blame[start:stop], kind="stable")[:_MOST_SUBTREES]
        least = _SHARE_OF_WORST * min(blame[nodes[0]], _Measures(*fences).worst_edge)
        sides = [
            forest.codes[[node]] if edges[node] < 0 else smaller_side(genes, edges[node])
            for node in nodes[blame[nodes] > least]
        ]
        pair = list(np.sort(pairs[gene])[:, None])
        subtrees.append(pair if swapped[gene] else _few_apart(sides, keep[gene].sum()))
        keep[gene, list(chain(*subtrees[-1]))] = False
    rest = lay_out(genes.masked(keep))[0]
    scores = (_measure(characters, rest) / fences[:, None]).max(axis=0)
    saved = found.sum(axis=1) - conflicts(characters, rest)[0].sum(axis=1)
    answers = []
    for gene, own in enumerate(subtrees):
        if own and scores[gene] <= (1 if swapped[gene] else _MENDED):
            reason = f"{_in_words(genes, own, swapped[gene])}, against {_splits(saved[gene])}"
            answers.append((np.concatenate(own), reason))
        else:
            reason = (
                f"its topology conflicts with {found[gene].sum():,} of {_splits(found.shape[1])}"
            )
            answers.append((np.empty(0, np.int64), reason + ", and no few taxa explain that"))
    return answers


def _few_apart(subtrees: list[Ints], taxa: int) -> list[Ints]:
    """As many of the subtrees, in order, as do not overlap and are few enough to take the blame."""
    chosen: list[Ints] = []
    taken: set[int] = set()
    for subtree in subtrees:
        if taken.isdisjoint(subtree) and few_enough(len(taken) + len(subtree), taxa):
            chosen.append(subtree)
            taken.update(subtree)
    return chosen


def _in_words(genes: TreeSet, subtrees: list[Ints], swapped: bool) -> str:
    clades = [[genes.taxa[taxon] for taxon in taxa] for taxa in subtrees]
    named = with_and(
        name if clade[1:] else clade[0]
        for clade, name in zip(clades, clade_names(clades), strict=True)
    )
    if len(clades) == 1:
        return f"{named} is misplaced"
    return f"{named} look swapped" if swapped else f"{named} are misplaced"


def _splits(count: int) -> str:
    return counted(int(count), "usual split")
