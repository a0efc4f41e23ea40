"""From a space to clusters: the sample, its outliers, and the allowance for its order."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treecli.api import Bools, Distances, Floats, Ints, TreeSet, order_of, require_memory
from treecli_hopach import levels, mss_rule, separation_rule
from treecli_hopach.discreteness import Grain
from treecli_hopach.levels import Level
from treecli_hopach.pam import Splitter
from treecli_hopach.rows import USE_A_SAMPLE
from treecli_hopach.spaces import Items, Space

FAR = 10
"""An outlier is this many usual radii from its cluster's medoid. Heavy tails stay within it."""

_USUAL = 0.9  # The usual radius holds this share of a cluster.
_FEWEST_FOR_A_RADIUS = 5
_SAME_TIME = 1.25  # Estimates of τ within this factor need no further round.


class Settings(NamedTuple):
    max_children: int = 9
    mean: bool = False
    exact: bool = False


class Fit(NamedTuple):
    """The main levels of the `members`, which index all items; `splitter` holds their distances.

    `outliers` were set apart. `if_independent` is the number of clusters had the order been
    ignored, where it may mean nothing and that number differs.
    """

    splitter: Splitter
    levels: list[Level]
    members: Ints
    outliers: Ints
    if_independent: int | None = None

    @property
    def has_structure(self) -> bool:
        return len(self.levels[-1]) > 1


def by_separation(space: Space, items: Items, settings: Settings) -> Fit:
    """The default rule, on a sample of a large set."""
    members = _sample(space, items, len(items) if settings.exact else space.most)
    splitter, grain = _splitter(space.within(members), settings), space.grain(members)
    found = separation_rule.main_levels(splitter, grain)
    is_far = _far(splitter.matrix, found[-1])
    outliers = members[is_far]
    if len(outliers):
        members, kept = members[~is_far], np.flatnonzero(~is_far)
        splitter = _splitter(splitter.matrix[np.ix_(kept, kept)], settings)
        found = separation_rule.main_levels(splitter, grain := space.grain(members))
    return _allowing_for_order(space, items, Fit(splitter, found, members, outliers), grain)


def as_in_r(space: Space, items: Items, settings: Settings, greedy: bool) -> Fit:
    """The published rule, on all items and with no outliers."""
    members = np.arange(len(items))
    splitter = _splitter(space.within(members), settings)
    return Fit(splitter, mss_rule.main_levels(splitter, greedy), members, members[:0])


def reaches(matrix: Floats, level: Level) -> Floats:
    """How far from each cluster's medoid an item may lie and not be an outlier."""
    out = np.full(len(level), np.inf)
    for at, cluster in enumerate(level):
        row = matrix[cluster.medoid]
        if len(cluster.members) >= _FEWEST_FOR_A_RADIUS:
            usual = np.quantile(row[cluster.members], _USUAL, method="lower")
            # A cluster of copies has no radius, so the nearest other item gives the scale.
            out[at] = FAR * max(usual, row[row > 1e-9 * row.max()].min(initial=np.inf))
    return out


def _far(matrix: Floats, level: Level) -> Bools:
    labels, medoids = levels.labels_of(level), np.array([cluster.medoid for cluster in level])
    return np.asarray(
        matrix[medoids[labels], np.arange(len(labels))] > reaches(matrix, level)[labels]
    )


def _allowing_for_order(space: Space, items: Items, fit: Fit, grain: Grain) -> Fit:
    """Judge the valleys again with the autocorrelation time τ found inside the largest clusters.

    That of the whole set will not do: two independent samples, one after the other, look like one
    slow chain. Short stretches of a chain understate τ, so repeat as they merge.
    """
    independent = len(fit.levels[-1])
    while fit.has_structure:
        largest = sorted(fit.levels[-1], key=lambda cluster: -len(cluster.members))[:2]
        parts = [_part(items, fit.members[cluster.members]) for cluster in largest]
        time = max(order_of(space.context, part).time for part in parts)
        if time <= _SAME_TIME * grain.time:
            break
        grain = grain._replace(time=time)
        fit = fit._replace(levels=separation_rule.main_levels(fit.splitter, grain))
    is_doubtful = items.sampling == "unknown" and len(fit.levels[-1]) != independent
    return fit._replace(if_independent=independent if is_doubtful else None)


def _part(items: Items, chosen: Ints) -> Items:
    if not isinstance(items, Distances):
        return items[chosen]
    names = [items.rows[at] for at in chosen.tolist()]
    return replace(items, values=items.values[np.ix_(chosen, chosen)], rows=names, columns=names)


def _sample(space: Space, items: Items, most: float) -> Ints:
    """Chain by chain, one random item from each of `most` equal stretches."""
    chains = items.chains if isinstance(items, TreeSet) else np.zeros(len(items))
    order = np.argsort(chains, kind="stable")
    if len(order) <= most:
        return order
    bounds = np.arange(int(most) + 1) * len(order) // int(most)
    return order[space.context.rng("sample").integers(bounds[:-1], bounds[1:])]


def _splitter(matrix: Floats, settings: Settings) -> Splitter:
    require_memory(matrix.nbytes / 7, "clustering", USE_A_SAMPLE)
    return Splitter(matrix, settings.max_children, settings.mean)
