"""Which points the multiplexer takes, and the labels they might have had by chance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from treecli.api import Bools, Bytes, Context, InputError, Ints, Reading, require_memory
from treecli_ddbc.pool import Pool
from treecli_ddbc.views import numbered

FEWEST_PERMUTATIONS = 39  # Each ties with its mirror image, so the least p-value is 2 / 40.

_FEWEST_TAKEN = 5  # Of a small sample, chance might leave too few to permute.
# A short chain gets shorter blocks, down to a limit, so that there are enough to permute.
_BLOCKS_WANTED, _FEWEST_BLOCKS, _LEAST_TIMES_A_BLOCK = 4, 3, 2
_FEWEST_CLUMPS = 10
_MOST_UNITS_LISTED = 20
_POINTS_A_TASK = 1 << 20


class Chance(NamedTuple):
    """The labellings that are as likely as the true one, under one reading of the samples' order.

    Attributes:
        blocks: How many nearly independent blocks each sample holds.
        hidden: The share of the variance that permuting such blocks may hide.
        labellings: (permutations, bytes) the packed labels of the taken points; none if too few.
    """

    readings: Sequence[Reading]
    blocks: list[int]
    hidden: float
    labellings: Bytes

    @property
    def label(self) -> str:
        """The reading's name: that of a chain, if either sample is taken for one."""
        return min(reading.label for reading in self.readings)


class Units(NamedTuple):
    """The sets of taken points that a permutation moves whole.

    If `paired`, unit i of the first half can only change places with unit i of the second.
    """

    of_points: Ints
    sizes: Ints
    labels: Bools
    paired: bool

    def shuffled(self, rng: np.random.Generator) -> Bools:
        """Random labels for the units, with as nearly as possible the same share of points."""
        if self.paired:
            return self.labels ^ np.tile(rng.random(len(self.sizes) // 2) < 0.5, 2)
        order = rng.permutation(len(self.sizes))
        sizes, labels = self.sizes[order], np.empty(len(order), np.bool_)
        labels[order] = 2 * np.cumsum(sizes) - sizes < 2 * (self.sizes @ self.labels)
        return labels


def multiplex(pool: Pool, sites: Ints, theta0: float, rng: np.random.Generator) -> Ints:
    """Draw from X with probability `theta0`, else from Y, until either is used up."""
    drawn = min(len(pool.x) / theta0, len(pool.y) / (1 - theta0))
    for title, share in zip(pool.titles, (theta0, 1 - theta0), strict=True):
        if share * drawn < _FEWEST_TAKEN:
            raise InputError(
                f"with --theta0 {theta0:g} the multiplexer would draw fewer than {_FEWEST_TAKEN} "
                f"{pool.noun}s from {title}; give a value nearer 0.5"
            )
    ones = np.cumsum(rng.random(len(pool.labels)) >= theta0)
    zeros = np.arange(1, len(ones) + 1) - ones
    last = np.argmax((zeros == len(pool.x)) | (ones == len(pool.y)))
    samples = np.split(by_site(pool, sites), [len(pool.x)])
    picks = zip(samples, np.maximum([zeros[last], ones[last]], _FEWEST_TAKEN), strict=True)
    return np.concatenate([sample[rng.permutation(len(sample)) < n] for sample, n in picks])


def by_site(pool: Pool, sites: Ints) -> Ints:
    """X's points and then Y's, in an order that does not depend on that of the rows."""
    return np.argsort(pool.labels * len(pool.labels) + sites, kind="stable")


def chance_of(
    context: Context,
    pool: Pool,
    sites: Ints,
    taken: Ints,
    readings: Sequence[Reading],
    block_size: int | None,
    permutations: int,
) -> Chance:
    """At most this many `permutations` of the labels of the `taken` points."""
    (x, x_hidden), (y, y_hidden) = (_blocks(reading, block_size) for reading in readings)
    size = -(-len(taken) // 8)
    labellings = np.empty((0, size), np.uint8)
    if permutations and min(x, y) >= _FEWEST_BLOCKS:
        require_memory(2 * size * permutations, f"{permutations:,} permutations", "ask for fewer")
        found = _permuted(context, _units(pool, sites, taken, [x, y]), permutations)
        if len(found) >= FEWEST_PERMUTATIONS:
            labellings = np.array(found)
    return Chance(readings, [x, y], max(x_hidden, y_hidden), labellings)


def _blocks(reading: Reading, length: int | None) -> tuple[int, float]:
    """A sample's blocks, and the share of its variance that cutting it into them may hide."""
    size, time = len(reading.chains), reading.memory
    if length:
        return size // length, 0.0
    short = round(size / (_LEAST_TIMES_A_BLOCK * time))
    blocks = max(int(reading.blocks().max()) + 1, min(short, _BLOCKS_WANTED))
    # Blocks of length L of an AR(1) chain lose (τ - 1/τ) / 2L of its variance. This is twice
    # that, as short chains understate τ.
    return blocks, min((time - 1 / time) * blocks / size, 1 / _LEAST_TIMES_A_BLOCK)


def _units(pool: Pool, sites: Ints, taken: Ints, blocks: list[int]) -> Units:
    labels = pool.labels[taken]
    counts = np.bincount(labels, minlength=2)
    if pool.matched or (blocks != [len(pool.x), len(pool.y)] and (counts > blocks).any()):
        units = _runs(taken, counts, blocks)
    else:
        units = numbered(sites[taken]) if _is_clumped(pool, sites) else np.arange(len(taken))
    return Units(units, np.bincount(units), np.bincount(units, labels) > 0, pool.matched)


def _runs(taken: Ints, counts: Ints, blocks: list[int]) -> Ints:
    """Consecutive runs, as long in both samples: unequal ones are not exchangeable."""
    length = max(counts / blocks)
    runs = np.maximum((counts / length).round().astype(int), _FEWEST_BLOCKS)
    sides = [np.arange(count) * each // count for count, each in zip(counts, runs, strict=True)]
    units = np.empty(len(taken), np.int64)
    units[np.argsort(taken)] = np.concatenate([sides[0], runs[0] + sides[1]])
    return units


def _is_clumped(pool: Pool, sites: Ints) -> bool:
    """Whether points repeat only within a sample. They are then copies of a draw, not draws."""
    x, y = (np.bincount(own) > 0 for own in np.split(sites, [len(pool.x)]))
    distinct = x.sum(), y.sum()
    return sum(distinct) == max(len(x), len(y)) < len(sites) and min(distinct) >= _FEWEST_CLUMPS


def _permuted(context: Context, units: Units, wanted: int) -> list[Bytes]:
    if len(units.sizes) > _MOST_UNITS_LISTED:
        step = max(1, _POINTS_A_TASK // len(units.of_points))
        sizes = np.diff([*range(0, wanted, step), wanted])
        tasks = list(zip(context.seeds(len(sizes), "permutations"), sizes, strict=True))
        return [row for rows in context.map(_random, units, tasks, "permutations") for row in rows]
    # With few units, repeats of the true labelling would blur the p-value; so allow none.
    rng = context.rng("permutations")
    drawn = (units.shuffled(rng) for _ in range(8 * wanted))
    distinct = {labels.tobytes(): labels for labels in drawn if 0 < labels.sum() < len(labels)}
    distinct.pop(units.labels.tobytes(), None)
    return [np.packbits(labels[units.of_points]) for labels in list(distinct.values())[:wanted]]


def _random(units: Units, task: tuple[np.random.SeedSequence, int]) -> list[Bytes]:
    rng = np.random.default_rng(task[0])
    return [np.packbits(units.shuffled(rng)[units.of_points]) for _ in range(task[1])]


def label_counts(sites: Ints, size: int, labellings: Bytes) -> Ints:
    """For each of `size` sites: its points, then those with label 1 under each labelling.

    `sites` has each labelled point's site, or `size` to leave it out.
    """
    require_memory(12 * size * len(labellings), f"{len(labellings):,} labellings", "ask for fewer")
    counts = np.empty((1 + len(labellings), size + 1), np.int32)
    counts[0] = np.bincount(sites, minlength=size + 1)
    for labels, out in zip(labellings, counts[1:], strict=True):
        out[:] = np.bincount(sites, np.unpackbits(labels, count=len(sites)), size + 1)
    return np.ascontiguousarray(counts[:, :size].T)
