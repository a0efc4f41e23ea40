"""The permutation test of all looks, under each reading of the trees' order."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from treecli.api import (
    Context,
    Floats,
    InputError,
    Ints,
    MeanEstimator,
    Metric,
    Order,
    Reading,
    TreeSet,
    View,
    joint_p_value,
    matched_pairs,
    offsets_of,
    order_of,
)
from treecli_twosample.looks import ROOT, Look, looks_of, root_look
from treecli_twosample.scores import scores_of
from treecli_twosample.units import Blocks, Units, permute

LEVEL = 0.05

# The budget of distances is that of all pairs of so many trees; fewer if they have many taxa.
_MOST_TREES, _FEWEST_TREES, _USUAL_TAXA = 2000, 200, 100
_UNITS_A_SET = 20
_FEWEST_BLOCKS = 3  # Of a chain. One that makes fewer is too short to show its own memory.
_CELLS_A_TASK = 1 << 18
_MOST_SETS, _MOST_MATCHED_SETS = 100, 25
# Matching costs power, which topology can least afford: it gets 4 / 5 of the level, not half.
_MATCHED_HANDICAPS = {"lengths": 4}
_PERMUTATIONS_A_PAIR = 100  # Bonferroni's p-value can then reach 0.01.


class Settings(NamedTuple):
    """The step's options, and whether the sets are groups within one sequence of trees."""

    metric: Metric | None
    estimator: MeanEstimator | None
    permutations: int
    block_size: int | None
    exact: bool
    one_sequence: bool = False


@dataclass(frozen=True, eq=False)
class Outcome:
    """The test under one reading.

    Attributes:
        label: The reading's.
        units: What was permuted.
        ways: Every way of cutting the sets that allowed a test.
        block_size: The trees in a block of a chain, or 1.
        scores: For each view and look, the score of each division, the observed one first.
        p_value: Allows for all looks but the root's. None if no test is possible.
        views: For each view, the same of its own looks.
        pairs: With over two sets, for each view, the adjusted p-value of each two.
        gaps: And how far their centroids are apart; see `Scores`.
    """

    label: str
    units: Units
    block_size: int = 1
    ways: list[Units] = field(default_factory=list)
    scores: dict[tuple[str, str], Floats] = field(default_factory=dict)
    p_value: float | None = None
    views: dict[str, float] = field(default_factory=dict)
    pairs: dict[str, Floats] = field(default_factory=dict)
    gaps: dict[str, Floats] = field(default_factory=dict)

    @property
    def differ(self) -> bool | None:
        """None if no p-value could have been small enough."""
        if self.p_value is None or max(self.units.least_p_value, self.resolution) > LEVEL:
            return None
        return self.p_value <= LEVEL

    @property
    def permutations(self) -> int:
        """Besides the observed division."""
        return len(next(iter(self.scores.values()))) - 1

    @property
    def resolution(self) -> float:
        """The least p-value that so many permutations allow."""
        return 1 / (1 + self.permutations)

    @property
    def differs_in(self) -> list[str]:
        """The views that differ. Given the joint test, two need no further allowance."""
        bound = max(LEVEL, min(self.views.values(), default=0))
        return [view for view, p_value in self.views.items() if self.differ and p_value <= bound]

    def of_look(self, view: str, name: str) -> float:
        """The p-value of one look by itself; 1 if it was not taken."""
        return self._of_looks.get((view, name), 1.0)

    @cached_property
    def _of_looks(self) -> dict[tuple[str, str], float]:
        return {key: joint_p_value(own[0], own[1:]) for key, own in self.scores.items()}


@dataclass(frozen=True, eq=False)
class Comparison:
    """Some sets, tested.

    Attributes:
        views: Of the pooled trees that were compared, set after set.
        starts: Where each set starts among them, and where the last ends.
        most_trees: The most for which all distances are computed.
        outcomes: One for each reading, the chain's first.
    """

    views: list[View]
    starts: Ints
    most_trees: int
    outcomes: list[Outcome]

    @property
    def leading(self) -> Outcome:
        """The most cautious outcome that has a test, if any has."""
        return next((each for each in self.outcomes if each.scores), self.outcomes[0])

    @property
    def telling(self) -> Outcome:
        """The most cautious outcome in which the sets differ, or else the leading one."""
        return next((each for each in self.outcomes if each.differ), self.leading)


def compare_sets(
    context: Context, sets: list[TreeSet], settings: Settings, *, quiet: bool = False
) -> Comparison:
    """Compare any number of sets, by the matched test if a set's trees differ in their taxa."""
    paired = not all((trees.present == trees.present[0]).all() for trees in sets)
    if len(sets) > (most := _MOST_MATCHED_SETS if paired else _MOST_SETS):
        raise InputError(
            f"there are {len(sets):,} groups, and at most {most} of these can be compared at once; "
            "name two with --between, or keep fewer with --where"
        )
    if paired and len(sets) > 2:
        return _two_at_a_time(context, sets, settings)
    orders = _orders(context, sets, settings.one_sequence and not paired)
    if paired:
        # Matching needs independent trees, so of a declared chain it takes those that are.
        a, b = (t[o.readings[-1].thinned()] for t, o in zip(sets, orders, strict=True))
        sets = list(matched_pairs(context, a, b, quiet=quiet))
        if not len(sets[0]):
            raise InputError("no tree of one set shares four taxa with a tree of the other")
        blocks = {"independent": [[list(np.arange(len(trees))[:, None]) for trees in sets]]}
    else:
        blocks = _blocks(orders, settings.block_size)
    pooled = TreeSet.concat(sets) if paired else _on_common_taxa(context, TreeSet.concat(sets))
    views = context.views(pooled, settings.metric, matched=paired)
    starts = offsets_of([len(trees) for trees in sets])

    affordable = int(_MOST_TREES * math.sqrt(_USUAL_TAXA / max(len(pooled.taxa), _USUAL_TAXA)))
    most_trees = sys.maxsize if settings.exact else max(_FEWEST_TREES, affordable)
    is_named = settings.metric is not None
    looks = [look for view in views for look in looks_of(context, view, is_named, most_trees)]
    if pooled.rooted and pooled.complete and not views[0].trees.rooted:
        looks.append(root_look(pooled))
    outcomes = []
    for label, ways in blocks.items():
        # The slower of two chains pulls the pooled centre towards itself, and so seems the tighter.
        fair = [look for look in looks if look.name != "spread" or len(ways) == 1]
        tried = []
        for way in ways:
            units = Units.of(way, starts, paired)
            outcome = Outcome(label, units, int(units.sizes.max()))
            if len(units.sizes) > most_trees:
                most = max(most_trees // 2, _UNITS_A_SET * len(sets))
                outcome = replace(outcome, units=units.bundled(most, context.rng("bundles")))
            tried.append(_tested(context, outcome, fair, settings.permutations))
        cautious = max(tried, key=lambda outcome: outcome.p_value or 0)
        outcomes.append(
            replace(cautious, ways=[outcome.units for outcome in tried if outcome.scores])
        )
    return Comparison(views, starts, most_trees, outcomes)


def _orders(context: Context, sets: list[TreeSet], one_sequence: bool) -> list[Order]:
    """Stretches of one sequence, such as chromosomes, share their autocorrelation if alike."""
    if not one_sequence:
        return [order_of(context, trees) for trees in sets]
    readings = order_of(context, TreeSet.concat(sets)).readings
    return [Order(tuple(replace(each, chains=trees.chains) for each in readings)) for trees in sets]


def _blocks(orders: list[Order], size: int | None) -> dict[str, list[Blocks]]:
    """Under each reading, the ways to cut the sets. The one with the greater p-value counts.

    A set that shows less autocorrelation than another may mix faster, or may be stuck where the
    other moves. Blocks of like variance suit the one case, and of equal length the other.
    """
    if size is None:
        found = {}
        for label, readings in Order.together(orders).items():
            ways = [Reading.exchangeable(readings)]
            if len({reading.memory for reading in readings}) > 1:
                ways.append(Reading.exchangeable(readings, by_means=True))
            found[label] = list({tuple(map(len, way)): way for way in ways}.values())
        return found
    blocks: Blocks = []
    for order in orders:
        labels = order.readings[0].blocks(size)
        blocks.append(np.split(labels.argsort(kind="stable"), np.bincount(labels).cumsum()[:-1]))
    return {"chain" if size > 1 else "independent": [blocks]}


def _on_common_taxa(context: Context, trees: TreeSet) -> TreeSet:
    """For sets that each have one list of taxa."""
    if trees.complete:
        return trees
    held_by_all = np.asarray(trees.present.all(axis=0))
    common = [name for name, held in zip(trees.taxa, held_by_all, strict=True) if held]
    if len(common) < 4:
        raise InputError(f"the sets share {len(common)} taxa, and a comparison needs four")
    if len(common) < trees.present.any(axis=0).sum():
        context.note(f"the sets differ in their taxa, so all are cut to the {len(common):,} shared")
    return trees.restricted(common)


def _tested(context: Context, outcome: Outcome, looks: list[Look], permutations: int) -> Outcome:
    """`outcome` with its p-values, if it can have any."""
    units = outcome.units
    too_short = sorted(units.counts)[-2] < _FEWEST_BLOCKS or units.least_p_value > LEVEL
    if min(units.counts) < 2 or (outcome.block_size > 1 and too_short):
        return outcome
    grams, names = [look.gram(units) for look in looks], [(look.view, look.name) for look in looks]
    size = min(250, max(8, _CELLS_A_TASK // (len(units.sizes) * len(units.counts))))
    overall, largest = permute(context, _scores, grams, units, permutations, size)
    judged = [index for index, look in enumerate(looks) if look.name != ROOT]
    owners = np.array([looks[index].view for index in judged])
    table, handicaps = overall[judged], _MATCHED_HANDICAPS if units.paired else None
    views = {
        view: joint_p_value(table[owners == view, 0], table[owners == view, 1:])
        for view in dict.fromkeys(owners.tolist())
    }
    p_value = joint_p_value(table[:, 0], table[:, 1:], owners.tolist(), handicaps)
    outcome = replace(
        outcome, scores=dict(zip(names, overall, strict=True)), p_value=p_value, views=views
    )
    if len(units.counts) > 2:
        observed = [scores_of(grams[index], units.sets[None]) for index in judged]
        pairs = _adjusted(np.array([each.pairs[0] for each in observed]), largest[judged])
        for view in views:
            outcome.pairs[view] = pairs[owners == view].min(axis=0)
            outcome.gaps[view] = observed[int((owners == view).argmax())].gaps[0]
    return outcome


def _scores(grams: list[Floats], divisions: Ints) -> Floats:
    """(2, looks, divisions): the overall score, and the largest of any two sets."""
    scores = [scores_of(gram, divisions) for gram in grams]
    return np.array([[s.overall for s in scores], [s.pairs.max(axis=(1, 2)) for s in scores]])


def _adjusted(pairs: Floats, largest: Floats) -> Floats:
    """(looks, sets, sets) p-values by Westfall and Young's maximum, over all pairs and looks.

    The looks are put on one scale by the median of their largest scores, which unlike a mean is
    not moved by the observed division.
    """
    centres = np.median(largest, axis=1, keepdims=True)
    spreads = np.median(abs(largest - centres), axis=1, keepdims=True)
    spreads = np.where(spreads > 0, spreads, np.maximum(centres, 1))
    null = np.sort(((largest - centres) / spreads).max(axis=0))
    observed = (pairs - centres[..., None]) / spreads[..., None]
    p_values = 1 - np.searchsorted(null, observed - 1e-7 * (1 + abs(observed))) / len(null)
    return np.where(pairs > 0, p_values, 1)


def _two_at_a_time(context: Context, sets: list[TreeSet], settings: Settings) -> Comparison:
    """The matched test of every two sets, with Bonferroni's allowance for their number."""
    couples = list(combinations(range(len(sets)), 2))
    context.note("the trees differ in their taxa, so every two groups have their own matched test")
    settings = settings._replace(
        permutations=max(settings.permutations, _PERMUTATIONS_A_PAIR * len(couples))
    )
    outcomes = [
        compare_sets(context, [sets[i], sets[j]], settings, quiet=True).leading for i, j in couples
    ]
    best = min(outcomes, key=lambda each: each.p_value or 2)
    shape = len(sets), len(sets)
    pairs, gaps = ({view: np.full(shape, fill) for view in best.views} for fill in (1.0, 0.0))
    for (i, j), outcome in zip(couples, outcomes, strict=True):
        for view, p_value in outcome.views.items():
            adjusted = min(1, len(couples) * max(p_value, outcome.p_value or 1))
            pairs[view][i, j] = pairs[view][j, i] = adjusted
            gaps[view][i, j] = gaps[view][j, i] = -math.log(p_value)
    if best.p_value is not None:
        views = {view: float(p_values.min()) for view, p_values in pairs.items()}
        p_value = min(1, len(couples) * best.p_value)
        best = replace(best, p_value=p_value, views=views, pairs=pairs, gaps=gaps)
    views_of_all = context.views(TreeSet.concat(sets), settings.metric, matched=True)
    starts = offsets_of([len(trees) for trees in sets])
    return Comparison(views_of_all, starts, sys.maxsize, [best])
