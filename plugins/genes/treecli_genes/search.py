"""The quartet summary tree's topology: neighbour joining, then NNI on the quartet score."""

import numpy as np

from treecli.api import Bools, Context, Floats, Ints, TreeSet, counted, frozen, pack
from treecli_genes.branches import Branches
from treecli_genes.layout import Topologies
from treecli_genes.paths import mean_paths
from treecli_genes.quartets import Quartets, count_quartets

_ROUNDING = 1e-12
_SLACK = 1e-9  # Of the greatest distance: more than rounding can move a bound by.


def joined_tree(context: Context, genes: Topologies) -> TreeSet:
    """Neighbour joining on the mean number of edges between taxa, as in ASTRID."""
    forests = [
        (forest._replace(lengths=frozen(np.ones(len(forest.codes)))), genes.weights[block])
        for forest, block in zip(genes.forests, genes.blocks, strict=True)
    ]
    distances, _ = mean_paths(context, forests, genes.trees.present)
    np.fill_diagonal(distances, 0)
    if len(apart := np.argwhere(np.triu(np.isnan(distances)))):
        first, second = (genes.trees.taxa[taxon] for taxon in apart[0])
        context.warn(
            f"no tree has both {first} and {second} ({counted(len(apart), 'such pair')} in all); "
            "where such taxa meet, the summary tree is a guess"
        )
        _fill_gaps(distances)
    return _tree_of(genes.trees, _neighbour_joining(distances))


def _fill_gaps(distances: Floats) -> None:
    """Two taxa never seen together differ by at least the most that a third tells them apart."""
    known = distances.copy()
    for taxon in np.flatnonzero(np.isnan(known).any(axis=1)):
        gaps = np.isnan(known[taxon])
        distances[taxon, gaps] = np.fmax.reduce(abs(known[gaps] - known[taxon]), axis=1) + 2
    distances[np.isnan(distances)] = np.nanmax(known)


def _neighbour_joining(distances: Floats) -> Bools:
    """The clades that Saitou and Nei's method joins. It overwrites `distances`.

    It joins the pair with the least d_ij - u_j - u_i, where u is a row's sum over n - 2. A join
    moves u little, so a bound on each row's least d_ij - u_j spares most rows a new search.
    """
    members, clades = np.eye(len(distances), dtype=np.bool_), []
    sums, slack = distances.sum(axis=1), _SLACK * distances.max()
    bounds, means = np.full(len(distances), -np.inf), np.zeros(len(distances))
    for size in range(len(distances), 3, -1):
        own, last = distances[:size, :size], size - 1
        before, means = means[:size], sums[:size] / (size - 2)
        bounds = bounds[:size] - (means - before).max()
        first, second = _closest(own, means, bounds, slack)
        joined = (own[first] + own[second] - own[first, second]) / 2
        sums[:size] += joined - own[first] - own[second]
        own[first] = own[:, first] = joined
        sums[first] = joined.sum()
        means[first] = sums[first] / max(size - 3, 1)
        np.minimum(bounds, joined - means[first], out=bounds)
        bounds[first] = -np.inf
        members[first] |= members[second]
        clades.append(members[first].copy())
        for rows in (own, members, sums, means, bounds):
            rows[second] = rows[last]
        own[:, second] = own[:, last]
    return np.array(clades, np.bool_).reshape(-1, len(distances))


def _closest(distances: Floats, means: Floats, bounds: Floats, slack: float) -> list[int]:
    """The first of the best pairs. The rows that are searched get exact `bounds`."""

    def search(rows: Ints) -> Floats:
        scores = distances[rows] - means
        scores[np.arange(len(rows)), rows] = np.inf
        bounds[rows] = scores.min(axis=1)
        return scores

    floors = bounds - means
    likely = np.argpartition(floors, 3)[:4]
    best = (search(likely).min(axis=1) - means[likely]).min()
    rows = np.flatnonzero(floors <= best + slack)
    scores = search(rows)
    winner = (bounds[rows] - means[rows]).argmin()
    return sorted((int(rows[winner]), int(scores[winner].argmin())))


def climbed(context: Context, genes: Topologies, start: TreeSet) -> tuple[Branches, Quartets]:
    """From `start`, make NNIs until none adds quartets shared with the genes.

    An NNI changes only the quartets around its branch, so moves that share no node add up, and
    only the branches beside a move are counted again.
    """
    branches = Branches(start)
    quartets = count_quartets(context, genes, branches.subtrees)
    scores = np.einsum("g,gbt->bt", genes.weights, quartets.resolved)
    columns = np.arange(len(branches))  # Each branch's in `quartets` and `scores`.
    while (moves := _best_moves(branches, scores[columns])).any():
        known = dict(zip(map(bytes, branches.subtrees), columns, strict=True))
        branches = Branches(_tree_of(start, branches.members(slice(None), moves)))
        columns = np.array([known.pop(bytes(subtrees), -1) for subtrees in branches.subtrees])
        new, free = np.flatnonzero(columns < 0), list(known.values())
        counted_anew = count_quartets(context, genes, branches.subtrees[new])
        columns[new] = free
        quartets.resolved[:, free], quartets.possible[:, free] = counted_anew
        scores[free] = np.einsum("g,gbt->bt", genes.weights, counted_anew.resolved)
    return branches, Quartets(*(part.take(columns, axis=1) for part in quartets))


def _best_moves(branches: Branches, scores: Floats) -> np.ndarray:
    """The topology to give each branch: the greatest gains first, on branches that do not touch."""
    gains = scores.max(axis=1) - scores[:, 0] * (1 + _ROUNDING)
    moves = np.zeros(len(gains), np.int64)
    used: set[int] = set()
    for branch in np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]:
        if used.isdisjoint(ends := branches.ends[branch].tolist()):
            used.update(ends)
            moves[branch] = scores[branch].argmax()
    return moves


def _tree_of(like: TreeSet, clades: Bools) -> TreeSet:
    taxa = len(like.taxa)
    return like.new(pack(clades), np.full((len(clades), 1), np.nan), np.full((1, taxa, 1), np.nan))
