"""What is permuted: trees, blocks of a chain, bundles of either, or matched pairs."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, combinations, islice
from typing import NamedTuple, TypeVar

import numpy as np

from treecli.api import Context, Floats, Ints, offsets_of, spans

Blocks = list[list[Ints]]  # For each set, the trees of each block.
Shared = TypeVar("Shared")

_BUNDLES_A_SET = 12  # At least, so that the variance between them is well estimated.


@dataclass(frozen=True, eq=False)
class Units:
    """Disjoint parts of the pooled trees that are exchangeable if the sets do not differ.

    Attributes:
        trees: The pooled trees in use, unit after unit.
        sizes: How many each unit holds.
        sets: Each unit's set, ascending.
        paired: Whether labels are swapped only between the i-th units of two sets.
    """

    trees: Ints
    sizes: Ints
    sets: Ints
    paired: bool = False

    @staticmethod
    def of(blocks: Blocks, starts: Ints, paired: bool = False) -> Units:
        """From each set's blocks, and where each set starts among the pooled trees."""
        trees = [np.concatenate(own) + start for own, start in zip(blocks, starts, strict=False)]
        sizes = np.array([len(block) for own in blocks for block in own])
        sets = np.arange(len(blocks)).repeat([len(own) for own in blocks])
        return Units(np.concatenate(trees), sizes, sets, paired)

    @cached_property
    def counts(self) -> list[int]:
        """The number of units in each set."""
        return list(np.bincount(self.sets).tolist())

    @cached_property
    def divisions(self) -> int:
        """The number of ways to deal the units to the sets."""
        if self.paired:
            return int(2 ** self.counts[0])
        return math.prod(map(math.comb, accumulate(self.counts), self.counts))

    @property
    def least_p_value(self) -> float:
        """What so many units can reach. Equal sets can trade places to no effect."""
        return math.prod(map(math.factorial, Counter(self.counts).values())) / self.divisions

    def bundled(self, most: int, rng: np.random.Generator) -> Units:
        """At most `most` units, each of equally many of these, drawn at random within a set.

        Such bundles are as exchangeable as their parts, and leave every set's mean as it was. The
        remainders are left out; so are units of a large set that is compared with a far smaller.
        """
        counts: Ints = np.array(self.counts)
        size = max(1, min(math.ceil(counts.sum() / most), counts.min() // _BUNDLES_A_SET))
        counts //= size
        while counts.sum() > most:
            counts = np.minimum(
                counts, counts.max() - math.ceil((counts.sum() - most) / len(counts))
            )
        orders = [rng.permutation(count) for count in self.counts]
        orders = [orders[0]] * 2 if self.paired else orders
        firsts = offsets_of(self.counts)
        parts = np.concatenate([firsts[i] + orders[i][: n * size] for i, n in enumerate(counts)])
        trees = self._trees_at(parts, self.sizes[parts])
        sizes = self.sizes[parts].reshape(-1, size).sum(axis=1)
        return Units(trees, sizes, np.arange(len(counts)).repeat(counts), self.paired)

    def thinned(self, most: int) -> Units:
        """The same units with at most about `most` trees in all, and as many in each set's."""
        largest = np.maximum.reduceat(self.sizes, offsets_of(self.counts)[:-1])
        sizes = np.minimum(self.sizes, min(largest.min(), max(1, most // len(self.sizes))))
        return Units(self._trees_at(np.arange(len(sizes)), sizes), sizes, self.sets, self.paired)

    def _trees_at(self, units: Ints, wanted: Ints) -> Ints:
        """So many evenly spaced trees of each of these units."""
        owners = units.repeat(wanted)
        places = np.arange(len(owners)) - offsets_of(wanted)[:-1].repeat(wanted)
        spaced = places * self.sizes[owners] // wanted.repeat(wanted)
        return np.asarray(self.trees[offsets_of(self.sizes)[owners] + spaced])

    def sum(self, values: Floats, axis: int = 0) -> Floats:
        """The sum over each unit of `values`, which follow `trees` along `axis`."""
        if len(self.sizes) == len(self.trees):
            return values
        return np.add.reduceat(values, offsets_of(self.sizes)[:-1], axis)

    def is_exhausted_by(self, permutations: int) -> bool:
        """Whether all divisions are used, rather than so many random ones."""
        return len(self.counts) == 2 and self.divisions <= permutations + 1


class _Task(NamedTuple):
    """The divisions numbered `numbers`; number 0 is the observed one."""

    numbers: range
    exhaustive: bool
    seed: np.random.SeedSequence


def permute(
    context: Context,
    score: Callable[[Shared, Ints], Floats],
    shared: Shared,
    units: Units,
    permutations: int,
    size: int,
) -> Floats:
    """`score(shared, divisions)` for the observed division and the others, along the last axis.

    A division gives each unit a set. They are scored `size` at a time.
    """
    exhaustive = units.is_exhausted_by(permutations)
    total = units.divisions if exhaustive else permutations + 1
    parts = [range(total)[some] for some in spans(total, size)]
    seeds = context.seeds(len(parts), "permutations")
    tasks = [_Task(part, exhaustive, seed) for part, seed in zip(parts, seeds, strict=True)]
    answers = context.map(_scored, (score, shared, units), tasks, "permutations")
    return np.concatenate(list(answers), axis=-1)


def _scored(work: tuple[Callable[[Shared, Ints], Floats], Shared, Units], task: _Task) -> Floats:
    score, shared, units = work
    divisions = _listed(units, task.numbers) if task.exhaustive else _drawn(units, task)
    return score(shared, divisions)


def _drawn(units: Units, task: _Task) -> Ints:
    rng, count = np.random.default_rng(task.seed), len(task.numbers)
    if units.paired:
        divisions = units.sets ^ np.tile(rng.integers(2, size=(count, units.counts[0])), 2)
    else:
        divisions = rng.permuted(np.tile(units.sets, (count, 1)), axis=1)
    if task.numbers.start == 0:
        divisions[0] = units.sets
    return np.asarray(divisions)


def _listed(units: Units, numbers: range) -> Ints:
    if units.paired:
        swapped = np.array(numbers)[:, None] >> np.arange(units.counts[0]) & 1
        return np.asarray(units.sets ^ np.tile(swapped, 2))
    sides = combinations(range(len(units.sets)), units.counts[0])
    divisions = np.ones((len(numbers), len(units.sets)), np.int64)
    np.put_along_axis(divisions, np.array(list(islice(sides, numbers.start, numbers.stop))), 0, 1)
    return divisions
