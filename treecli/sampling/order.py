"""Whether a sample's order shows dependence, and how many independent items it is worth."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np

from treecli.data.treeset import TreeSet
from treecli.kernels.arrays import Ints, offsets_of
from treecli.sampling.features import Sample, features_of
from treecli.sampling.slowest import slowest_times

if TYPE_CHECKING:
    from treecli.engine.context import Context

_MOST_ITEMS = 4000
_MOST_EDGES = 4_000_000
_FEWEST_ITEMS = 200
# With ρ(s) = exp(-2s / τ), the means of blocks of length L with a gap g between them correlate by
# exp(-2g / τ) (1 - exp(-x))² / (2 (x - 1 + exp(-x))), where x = 2L / τ.
_TIMES_A_BLOCK = 5  # Without gaps: 0.055.
_SPACINGS = ((2.0, 1.0), (0.75, 1.5))  # (L, g) in units of τ: 0.022, and for short chains 0.021.
_BLOCKS_WANTED = 5
_CLEARLY_FASTER = 2  # Memories closer than this leave block means within 1.6 times in variance.
_FASTER_LENGTH = 0.5  # Errs towards the safe side: many noisy blocks against a few steady ones.
# Two samples of n miss a gap in a share of up to 2.8 √(1 / 2n) one time in five: here 28 points.
_SCARCE = 50
_CLAUSES = {
    "chain": "If the order is a chain's (--sampling chain)",
    "independent": "If the order means nothing (--sampling independent)",
}


@dataclass(frozen=True, eq=False)
class Reading:
    """One way to take a sample's order.

    Attributes:
        label: 'chain' or 'independent'.
        time: The autocorrelation time τ of its slowest directions; exactly 1 if none shows.
        memory: The τ that they would have without their fast part, so at least `time`. It says
            how far apart items must be to be independent, and so sets the blocks.
        chains: Each item's chain. The rows of a table are one chain.
    """

    label: Literal["chain", "independent"]
    time: float
    memory: float
    chains: Ints = field(repr=False)

    @property
    def effective_size(self) -> float:
        """How many independent items the sample is worth: n / τ, and at least 1."""
        return max(1.0, len(self.chains) / self.time)

    @property
    def block_size(self) -> int:
        """The least length of nearly independent blocks: five memories, or 1 if τ is 1."""
        return 1 if self.time == 1 else math.ceil(_TIMES_A_BLOCK * self.memory)

    @property
    def clause(self) -> str:
        """Starts a sentence that holds under this reading alone."""
        return _CLAUSES[self.label]

    @property
    def is_scarce(self) -> bool:
        """Whether dependence leaves so few items that a test would miss even a wide gap."""
        return self.time > 1 and self.effective_size < _SCARCE

    def blocks(self, size: int | None = None) -> Ints:
        """Each item's block, from 0: every chain in equal parts of at least `block_size` items."""
        blocks, first = np.empty(len(self.chains), np.int64), 0
        for items in _runs(self.chains):
            count = max(1, len(items) // (size or self.block_size))
            blocks[items] = first + np.arange(len(items)) * count // len(items)
            first += count
        return blocks

    def folds(self, count: int, rng: np.random.Generator | None = None) -> Ints:
        """Each item's fold for cross-validation, from 0; fewer than `count` if blocks are too few.

        Blocks are dealt out in turn, so that a sorted sample is spread over all folds, or with
        `rng` at random.
        """
        blocks = self.blocks()
        folds = np.arange(blocks.max() + 1) % count
        return (folds if rng is None else rng.permutation(folds))[blocks]

    def thinned(self) -> Ints:
        """Items one memory apart, whose neighbours correlate by at most e⁻²."""
        return np.sort(
            np.concatenate([run[:: math.ceil(self.memory)] for run in _runs(self.chains)])
        )

    @staticmethod
    def exchangeable(readings: Sequence[Reading], *, by_means: bool = False) -> list[list[Ints]]:
        """For each sample, the items of equal blocks that a test may permute among the samples.

        Gaps between the blocks are left out: touching blocks still correlate enough to double a
        test's false alarms in many dimensions. Independent items are their own blocks.

        The mean of a block varies far more in a slow chain than in a fast one, which doubles them
        too. A test `by_means` of blocks gets blocks that are alike in variance instead: a sample
        whose memory is clearly shorter than the longest has shorter ones.
        """
        longest = max(reading.memory for reading in readings)
        if longest == 1:
            return [list(np.arange(len(reading.chains))[:, None]) for reading in readings]
        for length, gap in _SPACINGS:
            blocks = []
            for reading in readings:
                is_faster = by_means and reading.memory < longest / _CLEARLY_FASTER
                time = reading.memory if is_faster else longest
                size = math.ceil(length * time * (_FASTER_LENGTH if is_faster else 1))
                # Adjacent items are one step apart already; under τ = 1.2 they need no gap.
                blocks.append(_spaced(reading.chains, size, math.ceil(gap * time - 1.2)))
            if min(map(len, blocks)) >= _BLOCKS_WANTED:
                break
        return blocks


@dataclass(frozen=True, eq=False)
class Order:
    """What is known of a sample's order.

    Attributes:
        readings: One; or two, the chain's first, for an unmarked sample that shows dependence,
            which could be a chain or sorted genes. Give a verdict under each unless they agree.
    """

    readings: tuple[Reading, ...]

    @property
    def time(self) -> float:
        """That of the first, more cautious, reading."""
        return self.readings[0].time

    @property
    def effective_size(self) -> float:
        """That of the first, more cautious, reading."""
        return self.readings[0].effective_size

    @staticmethod
    def together(orders: Sequence[Order]) -> dict[str, list[Reading]]:
        """The readings of several samples by label: all doubtful ones as chains, then none."""
        first, last = ([order.readings[end] for order in orders] for end in (0, -1))
        if first != last:
            return {"chain": first, "independent": last}
        is_chain = any(reading.label == "chain" for reading in first)
        return {"chain" if is_chain else "independent": first}

    @staticmethod
    def clauses(labels: Iterable[str]) -> list[str]:
        """`Reading.clause` for each label, such as the keys of `together`."""
        return [_CLAUSES[label] for label in labels]


def order_of(context: Context, sample: Sample) -> Order:
    """The order of trees, or of the rows of a table or of a distance matrix.

    It depends on neither the seed nor a metric, so every step reports the same effective size.
    Pass each set apart, as it was read: not a view of it, nor pooled with another.
    """
    chains = _chains(sample)
    independent = Reading("independent", 1.0, 1.0, chains)
    if sample.sampling == "independent":
        return Order((independent,))
    time, memory = sample.derived(_times) if isinstance(sample, TreeSet) else _times(sample)
    chain = Reading("chain", time, memory, chains)
    if sample.sampling == "chain":
        return Order((chain,))
    return Order((chain, independent) if time > 1 else (independent,))


def _times(sample: Sample) -> tuple[float, float]:
    """τ and the memory, from a bounded number of items.

    A long sample is thinned evenly, which shows slow drift. Where none shows, it is
    thinned less, over a shorter stretch.
    """
    runs = [run for run in _runs(_chains(sample)) if len(run) > 1]
    count, most = sum(map(len, runs)), _MOST_ITEMS
    if not count:
        return 1.0, 1.0
    if isinstance(sample, TreeSet):
        most = min(most, max(_FEWEST_ITEMS, _MOST_EDGES // int(sample.present.any(axis=0).sum())))
    stride = math.ceil(count / most)
    while True:
        share = min(1, stride * most / count)
        parts = [run[-math.ceil(share * len(run)) :: stride] for run in runs]
        features = features_of(sample, np.concatenate(parts))
        time, memory = slowest_times(features, offsets_of([len(part) for part in parts]))
        if time > 1 or stride == 1:
            return time * stride, memory * stride
        stride = math.ceil(stride / 32)


def _chains(sample: Sample) -> Ints:
    return sample.chains if isinstance(sample, TreeSet) else np.zeros(len(sample), np.int64)


def _runs(chains: Ints) -> list[Ints]:
    """The items of each chain. They need not be adjacent: RevBayes interleaves its chains."""
    order = np.argsort(chains, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(chains[order])) + 1)


def _spaced(chains: Ints, size: int, gap: int) -> list[Ints]:
    blocks = []
    for items in _runs(chains):
        count = max(1, (len(items) + gap) // (size + gap))
        starts = np.linspace(0, max(0, len(items) - size), count).round().astype(np.int64)
        blocks += [items[start : start + size] for start in starts.tolist()]
    return blocks
