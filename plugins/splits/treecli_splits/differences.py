"""How each of several sets of trees differs from the others, split by split."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from treecli.api import (
    Context,
    Floats,
    Ints,
    Labels,
    Reading,
    TreeSet,
    Words,
    edge_sizes,
    member_counts,
    require_memory,
    share_p_values,
    unpack,
)

_LEAST_GAP = 0.05  # In frequency.
_LEAST_EFFECT = 0.5  # In standard deviations of the length over all trees.
_KEPT = 100  # Of each kind for a set, beyond those asked for: some may be due to chance.


class Difference(NamedTuple):
    """A split's frequency or quartet share, or an edge's mean length, in a set and in the rest.

    `p_values` has one for each reading of the trees' order, corrected for all comparisons.
    """

    kind: str
    taxa: tuple[str, ...]
    inside: float
    outside: float
    effect: float
    p_values: tuple[float, ...]


class _Sums(NamedTuple):
    """Weighted sums over trees, for each split and then each tip."""

    trees: Floats
    having: Floats
    measured: Floats
    lengths: Floats
    squares: Floats

    @property
    def mean(self) -> Floats:
        return self.lengths / self.measured

    @property
    def variance(self) -> Floats:
        return np.maximum(self.squares / self.measured - self.mean**2, 0)


def by_splits(
    sets: list[TreeSet], count: int, readings: Sequence[list[Reading]], top: int
) -> list[list[Difference]]:
    """The greatest differences of the first `count` sets, which all have the same taxa."""
    splits = _common_splits(sets)
    edges = len(splits) + len(sets[0].taxa)
    require_memory(40 * len(sets) * edges, f"contrasting {count:,} groups", "use fewer groups")
    sums = np.stack([_sums(trees, splits) for trees in sets])
    whole = _Sums(*sums.sum(axis=0))
    tests = edges * (1 if len(sets) == 2 else count)
    found = []
    for index in range(count):
        sides = _Sums(*np.stack([sums[index], whole - sums[index]], axis=1))
        with np.errstate(invalid="ignore", divide="ignore"):
            frequencies, means, spread = sides.having / sides.trees, sides.mean, whole.variance**0.5
            usual = (frequencies.min(axis=0) >= 0.5) & (spread > 1e-7 * whole.mean)
            effects = np.where(usual, (means[0] - means[1]) / spread, 0)
        sizes = [_effective_sizes(each, index) for each in readings]
        gaps = frequencies[0] - frequencies[1]
        chosen = _largest(gaps, _LEAST_GAP, top + _KEPT)
        p_values = [share_p_values(frequencies[:, chosen], size) for size in sizes]
        parts = [("split", chosen, frequencies, gaps, p_values)]
        chosen = _largest(np.nan_to_num(effects), _LEAST_EFFECT, top + _KEPT)
        own = _Sums(*(column[:, chosen] for column in sides))
        p_values = [_length_p_values(own, spread[chosen], size) for size in sizes]
        parts.append(("length", chosen, means, effects, p_values))
        found.append(
            [
                Difference(
                    kind,
                    _taxa_of(sets[0], splits, edge),
                    inside=float(values[0, edge]),
                    outside=float(values[1, edge]),
                    effect=float(effect[edge]),
                    p_values=tuple(min(1.0, tests * float(each[row])) for each in p_values),
                )
                for kind, chosen, values, effect, p_values in parts
                for row, edge in enumerate(chosen)
            ]
        )
    return found


def by_quartets(context: Context, sets: list[TreeSet], count: int) -> list[list[Difference]]:
    """The same for trees that lack taxa. Lengths change with the taxa, and are not compared."""
    numbers = np.repeat([*range(count), *[-1] * (len(sets) - count)], [len(each) for each in sets])
    pooled = TreeSet.concat(sets).with_records(weight=1.0)
    compared = context.run("concordance", trees=pooled, groups=Labels(numbers), groups_only=True)
    table = compared["differences"]
    keys = [key for key in table.columns if key.startswith("p_adjusted")]
    gaps = table["inside"] - table["outside"]
    found: list[list[Difference]] = [[] for _ in range(count)]
    known = frozenset(pooled.taxa)
    for row in _largest(gaps, _LEAST_GAP, len(gaps)):
        inside, outside = float(table["inside"][row]), float(table["outside"][row])
        p_values = tuple(float(table[key][row]) for key in keys)
        taxa = _names_in(table["clade"][row], known)
        difference = Difference("quartets", taxa, inside, outside, inside - outside, p_values)
        found[int(table["group"][row])].append(difference)
    return found


def _names_in(text: str, taxa: frozenset[str]) -> tuple[str, ...]:
    """The taxa of a comma-joined clade. A name may itself hold commas."""
    names, begun = [], ""
    for part in text.split(","):
        if begun + part in taxa:
            names.append(begun + part)
            begun = ""
        else:
            begun += part + ","
    return tuple(names)


def _common_splits(sets: list[TreeSet]) -> Words:
    """Those that are frequent enough in some set to differ by the least gap; small ones first."""
    splits = sets[0].splits[:0]
    for trees in sets:
        common = np.flatnonzero(trees.split_frequencies() >= _LEAST_GAP - 1e-12)
        new = np.setdiff1d(common, trees.find(splits))
        splits = np.concatenate([splits, trees.splits[new]])
    return splits[np.argsort(member_counts(splits), kind="stable")]


def _sums(trees: TreeSet, splits: Words) -> Floats:
    """The rows of a `_Sums`. Lengths count only in the trees that have the edge and its length."""
    weights, ids = trees.weights, trees.find(splits)
    edge_weights = weights[trees.edge_trees]
    inner, outer = edge_sizes(trees.lengths), edge_sizes(trees.pendant)

    def total(of_inner: np.ndarray, of_outer: np.ndarray) -> Floats:
        by_split = np.bincount(trees.ids, edge_weights * of_inner, len(trees.splits) + 1)
        return np.concatenate([by_split[ids], np.einsum("i,ij->j", weights, of_outer)])

    having = measured = total(np.ones(1), trees.present)
    if not trees.has_lengths:
        measured = total(~np.isnan(inner), ~np.isnan(outer))
        inner, outer = np.nan_to_num(inner), np.nan_to_num(outer)
    everyone = np.full(len(having), weights.sum())
    return np.stack([everyone, having, measured, total(inner, outer), total(inner**2, outer**2)])


def _effective_sizes(readings: list[Reading], index: int) -> Floats:
    sizes = [reading.effective_size for reading in readings]
    return np.array([[sizes[index]], [sum(sizes) - sizes[index]]])


def _largest(effects: Floats, least: float, count: int) -> Ints:
    # Of a split gained and one lost equally often, the gained one says more.
    chosen = np.flatnonzero(abs(effects) >= least)
    return chosen[np.lexsort((effects[chosen] < 0, -abs(effects[chosen]).round(12)))[:count]]


def _length_p_values(sides: _Sums, spread: Floats, sizes: Floats) -> Floats:
    """A t-test made cautious for skewed lengths: the larger of Welch's standard error and that of
    a permutation, on the smaller side's degrees of freedom."""
    if not len(spread):
        return spread
    from scipy.special import stdtr

    sizes = sizes * sides.measured / sides.trees
    freedom = np.maximum(sizes - 1, 1e-9)
    errors = np.maximum((sides.variance / freedom).sum(axis=0), (spread**2 / sizes).sum(axis=0))
    scores = abs(sides.mean[0] - sides.mean[1]) / np.sqrt(errors)
    return np.asarray(2 * stdtr(freedom.min(axis=0), -scores))


def _taxa_of(trees: TreeSet, splits: Words, edge: int) -> tuple[str, ...]:
    if edge >= len(splits):
        return (trees.taxa[edge - len(splits)],)
    members = unpack(splits[edge : edge + 1], len(trees.taxa))[0]
    if not trees.rooted and 2 * members.sum() > len(members):
        members = ~members
    return tuple(map(trees.taxa.__getitem__, np.flatnonzero(members).tolist()))
