"""Each point's discrepancy in one view, and the divergence under every labelling."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treecli.api import Context, Floats, InputError, Ints, Table, TreeSet, spans
from treecli_ddbc import labelling, placing
from treecli_ddbc.labelling import FEWEST_PERMUTATIONS, Chance, label_counts
from treecli_ddbc.pool import Pool
from treecli_ddbc.spaces import Scaled, Space, everywhere, space_of
from treecli_ddbc.survey import Poll, survey
from treecli_ddbc.views import View

LEVEL = 0.05
ROUNDING = 1e-9

_FINE_K = 4, 10
_FEW = 16  # Labellings, where only a mean under chance is wanted.
_SITES_AT_ONCE = 256


@dataclass(frozen=True)
class Settings:
    """The options of stage 1; see the step `ddbc`. The last two default to the published method."""

    theta0: float
    kofn_power: float
    rounds: int
    multiplexer: bool | None
    neighbours: int
    permutations: int
    block_size: int | None
    adaptive: bool = False
    exact: bool = True

    def __post_init__(self) -> None:
        if 0 < self.permutations < FEWEST_PERMUTATIONS:
            raise InputError(
                f"{self.permutations} permutations cannot show a difference at the {LEVEL:.0%} "
                f"level; give at least {FEWEST_PERMUTATIONS}, or 0 for no test"
            )

    @property
    def most(self) -> float:
        """The divergence of samples that never meet: the entropy of the label."""
        return -sum(theta * math.log2(theta) for theta in (self.theta0, 1 - self.theta0))

    def k(self, taken: Ints) -> int:
        """The size of a neighbourhood."""
        return math.ceil(math.pow(len(taken), self.kofn_power) - ROUNDING)


class Statistics(NamedTuple):
    """For each of some labellings.

    Attributes:
        means, peaks: The mean and the largest discrepancy.
        energies: For trees, the energy distance between the samples; otherwise 0.
        published: The mean without local scaling; for the first few labellings only.
        estimates: (2, few) the debiased divergence, from usual and from fine neighbourhoods.
    """

    means: Floats
    peaks: Floats
    energies: Floats
    published: Floats
    estimates: Floats


class Measurement(NamedTuple):
    """One view's neighbourhoods.

    Attributes:
        columns: Of the discrepancy table.
        graph: Links between its sites.
        observed: Under the true labels.
        by_chance: Under each reading's permutations.
        sampled: The number of sites, if they are only a sample.
        by_one_split: In a view of topology, the divergence that a single split shows.
    """

    view: View
    columns: dict[str, np.ndarray]
    graph: Table
    observed: Statistics
    by_chance: list[Statistics]
    sampled: int | None
    by_one_split: float

    @property
    def jsd(self) -> float:
        """The published estimate."""
        return round(float(self.columns["weight"] @ self.columns["discrepancy"]), 14)


class Divergence:
    """The discrepancy of a neighbourhood, in bits, from its label counts."""

    def __init__(self, theta0: float, most: int) -> None:
        counts = np.arange(most + 1)
        self.whole = counts * np.log2(np.maximum(counts, 1))
        self.zeros = self.whole - counts * math.log2(theta0)
        self.ones = self.whole - counts * math.log2(1 - theta0)

    def __call__(self, sums: Ints) -> Floats:
        """For each row and labelling of `sums`, which is laid out like `Poll.counts`."""
        total, ones = sums[:, :1].astype(np.intp), sums[:, 1:].astype(np.intp)
        bits = self.zeros.take(total - ones) + self.ones.take(ones) - self.whole[total]
        return np.maximum(bits / total, 0)  # type: ignore[no-any-return]


def taken_points(context: Context, pool: Pool, sites: Ints, settings: Settings) -> list[Ints]:
    """The points whose labels count, in each round."""
    share = len(pool.x) / len(pool.labels)
    needed = settings.rounds > 1 or abs(share - settings.theta0) > ROUNDING
    if needed if settings.multiplexer is None else settings.multiplexer:
        if pool.matched:
            raise InputError(
                "trees that differ in taxa are compared in pairs, which the multiplexer would "
                "break; leave out --theta0, --rounds and --multiplexer"
            )
        rngs = map(np.random.default_rng, context.seeds(settings.rounds, "multiplexer"))
        return [labelling.multiplex(pool, sites, settings.theta0, rng) for rng in rngs]
    if abs(share - settings.theta0) > 0.01:
        raise InputError(
            f"{pool.titles[0]} holds {share:.0%} of the {pool.noun}s and theta0 is "
            f"{settings.theta0:g}, so equal samples would seem to differ; keep the multiplexer, "
            f"or give --theta0 {share:.3f}"
        )
    return [labelling.by_site(pool, sites)]


def weights_of(labels: Ints, theta0: float) -> Floats:
    """Each sample counts for its share of the mixture, whatever its size."""
    return (np.array([theta0, 1 - theta0]) / np.bincount(labels))[labels]  # type: ignore[no-any-return]


def measure(
    context: Context,
    pool: Pool,
    view: View,
    rounds: Sequence[Ints],
    chances: Sequence[Chance],
    settings: Settings,
) -> Measurement:
    """Count the labels around every site. Permutations are of the first round's points."""
    taken, theta0, scaled = rounds[0], settings.theta0, settings.adaptive and not view.is_flat
    sites, firsts, sample = (
        placing.exactly(view)
        if settings.exact
        else placing.place(context, view, taken, settings.neighbours if scaled else None)
    )

    def true_counts(points: Ints) -> Ints:
        return label_counts(sites[points], len(firsts), np.packbits(pool.labels[points])[None])

    groups = [np.packbits(pool.labels[taken])[None], *(chance.labellings for chance in chances)]
    few = np.concatenate([np.arange(len(group)) < _FEW for group in groups])
    with_few, labellings = np.flatnonzero(np.r_[True, few]), np.vstack(groups)
    counts = label_counts(sites[taken], len(firsts), labellings)
    polls = [Poll(settings.k(taken), counts)]
    polls += [Poll(settings.k(points), true_counts(points)) for points in rounds[1:]]
    # Placing blurs the finest neighbourhoods, so only the sample counts in those.
    unplaced = np.where(sample[taken], sites[taken], len(firsts))
    fine_k = min(polls[0].k, int(np.clip(round(sample[taken].sum() ** (1 / 3)), *_FINE_K)))
    fine = [Poll(fine_k, label_counts(unplaced, len(firsts), labellings[few]))]
    fine *= bool(settings.permutations or not settings.exact)

    space = space_of(context, view.at(firsts), view.metric, quick=view.name == "topology")
    energies = np.zeros(len(labellings))
    if settings.adaptive and view.metric and len(labellings) > 1 and not pool.matched:
        energies = _energies(context, space, counts)
    brief = Poll(polls[0].k, counts.take(with_few, axis=1))
    if scaled:
        plain, _, radii = survey(
            context, space, [brief, *polls[1:]], settings.neighbours, graph=False
        )
        space = Scaled(space, radii)
    sums, graph, _ = survey(context, space, polls + fine, settings.neighbours)
    sums_of_few = sums[0].take(with_few, axis=1)
    if not scaled:
        plain = [sums_of_few, *sums[1 : len(rounds)]]

    divergence = Divergence(theta0, len(pool.labels))

    def by_point(rounds: Sequence[Ints]) -> Floats:
        return np.median([divergence(each[:, :2])[:, 0] for each in rounds], axis=0)[sites]

    shares = np.median([each[:, 1] / each[:, 0] for each in sums[: len(rounds)]], axis=0)
    columns = {
        "discrepancy": by_point(plain),
        **({"scaled": by_point(sums[: len(rounds)])} if scaled else {}),
        "excess": shares[sites] - (1 - theta0),
        "weight": weights_of(pool.labels, theta0),
        "site": sites,
    }
    everything = true_counts(np.arange(len(sites)))
    means, peaks = _means_and_peaks(everything, counts, sums[0], divergence, theta0)
    published = _means_and_peaks(everything, brief.counts, plain[0], divergence, theta0)[0]
    estimates = np.array(
        [_debiased(brief.counts, sums_of_few, theta0)]
        + [_debiased(poll.counts, sums[-1], theta0) for poll in fine]
    )
    owners = np.repeat(range(len(groups)), [len(group) for group in groups])
    observed, *by_chance = (
        Statistics(
            means[own], peaks[own], energies[own], published[own[few]], estimates[:, own[few]]
        )
        for own in (owners == index for index in range(len(groups)))
    )
    sampled = len(firsts) if len(firsts) <= view.sites.max() else None
    return Measurement(
        view, columns, graph, observed, by_chance, sampled, _by_one_split(pool, view, theta0)
    )


def _by_one_split(pool: Pool, view: View, theta0: float) -> float:
    """The largest mutual information of the label and a split's presence.

    Neighbourhoods dilute one decisive split among many that vary. By chance the best of m splits
    in n trees shows about ln m / n nats, as 2n times each is χ²₁; that is taken off.
    """
    trees = view.items
    if (
        not isinstance(trees, TreeSet)
        or not trees.complete
        or not len(trees.splits)
        or not view.ignores_lengths
    ):
        return 0.0
    cut, sizes = trees.offsets[len(pool.x)], (len(pool.x), len(pool.y))
    x, y = (
        np.bincount(ids, minlength=len(trees.splits)) / n
        for ids, n in zip(np.split(trees.ids, [cut]), sizes, strict=True)
    )
    nats = (
        _entropy(theta0 * x + (1 - theta0) * y) - theta0 * _entropy(x) - (1 - theta0) * _entropy(y)
    )
    return float(nats.max() - math.log(len(nats)) / (2 * min(sizes))) / math.log(2)


def _entropy(shares: Floats) -> Floats:
    return -sum(p * np.log(np.maximum(p, 1e-300)) for p in (shares, 1 - shares))  # type: ignore[return-value]


def _energies(context: Context, space: Space, counts: Ints) -> Floats:
    """Under each labelling, -w'Dw, where w is a site's share of one sample less that of the other.

    Neighbourhoods miss a slight shift of the whole sample, which this sees.
    """
    ones, zeros = counts[:, 1:], counts[:, :1] - counts[:, 1:]
    gaps = ones / np.maximum(ones.sum(axis=0), 1) - zeros / np.maximum(zeros.sum(axis=0), 1)
    return -np.sum(list(context.map(_quadratic_forms, (space, gaps), space.blocks)), axis=0)  # type: ignore[no-any-return]


def _quadratic_forms(shared: tuple[Space, Floats], rows: Ints) -> Floats:
    space, gaps = shared
    (strip,) = space.strips(rows, everywhere)
    return np.einsum("ij,ij->j", gaps[rows], strip.values @ gaps)  # type: ignore[no-any-return]


def _means_and_peaks(
    everything: Ints, counts: Ints, sums: Ints, divergence: Divergence, theta0: float
) -> tuple[Floats, Floats]:
    """Under each labelling: the weighted mean of the discrepancy over all points, and its peak."""
    untaken_ones = everything[:, 1:] - counts[:, 1:2]
    over_all, over_ones, peaks = np.zeros((3, counts.shape[1] - 1))
    for part in spans(len(sums), _SITES_AT_ONCE):
        delta = divergence(sums[part])
        over_all += np.einsum("ij,i->j", delta, everything[part, 0].astype(float))
        over_ones += np.einsum("ij,ij->j", delta, counts[part, 1:] + untaken_ones[part])
        np.maximum(peaks, delta.max(axis=0), out=peaks)
    ones = counts[:, 1:].sum(axis=0) + untaken_ones.sum()
    means = theta0 * (over_all - over_ones) / np.maximum(everything[:, 0].sum() - ones, 1)
    return means + (1 - theta0) * over_ones / np.maximum(ones, 1), peaks


def _debiased(counts: Ints, sums: Ints, theta0: float) -> Floats:
    """Under each labelling, the mean of log₂(share of a point's own label nearby / overall).

    The share a / n enters as ψ(a) - ψ(n), a difference of harmonic numbers, which removes the bias.
    """
    harmonic = np.concatenate([[0, 0], np.cumsum(1 / np.arange(1, sums.max()))])
    nats = np.zeros(counts.shape[1] - 1)
    for theta, own, near in (
        (theta0, counts[:, :1] - counts[:, 1:], sums[:, :1] - sums[:, 1:]),
        (1 - theta0, counts[:, 1:], sums[:, 1:]),
    ):
        size = np.maximum(own.sum(axis=0), 1)
        local = np.einsum("ij,ij->j", own, harmonic[near] - harmonic[sums[:, :1]]) / size
        nats += theta * (local - np.log(size / counts[:, 0].sum()))
    return nats / math.log(2)
