"""The `hopach` step: the clusters of each view, and which view comes first."""

from typing import Literal, NamedTuple

import numpy as np

from treecli.api import Context, InputError, Ints, Metric, counted
from treecli_hopach import fitting
from treecli_hopach.fitting import Fit, Settings
from treecli_hopach.hierarchy import Hierarchy
from treecli_hopach.placing import place
from treecli_hopach.spaces import Items, Space, spaces_of

Rule = Literal["separated", "mss", "greedy"]


class Clustering(NamedTuple):
    """One view's clusters. The hierarchy is of `fit.members`; `labels` are of all items."""

    space: Space
    fit: Fit
    hierarchy: Hierarchy
    labels: Ints

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.labels[self.labels >= 0])

    @property
    def medoids(self) -> Ints:
        return self.fit.members[self.hierarchy.medoids]

    @property
    def sampled(self) -> int | None:
        used = len(self.fit.members) + len(self.fit.outliers)
        return used if used < len(self.labels) else None


def cluster(
    context: Context, items: Items, metric: Metric | str | None, rule: Rule | int,
    settings: Settings,
) -> list[Clustering]:  # fmt: skip
    """The topology comes first if it has separated clusters, whatever the rule."""
    spaces, as_in_r = spaces_of(context, items, metric), rule in ("mss", "greedy")
    separated = [
        fitting.by_separation(space, items, settings)
        for space in (spaces[:-1] if as_in_r else spaces)
    ]
    fits = separated
    if as_in_r:
        fits = [fitting.as_in_r(space, items, settings, rule == "greedy") for space in spaces]
    views = list(zip(spaces, fits, strict=True))
    if len(views) > 1 and not separated[0].has_structure:
        views.reverse()
    found: list[Clustering] = []
    for space, fit in views:
        hierarchy = Hierarchy.below(
            fit.splitter, fit.levels, rule if isinstance(rule, int) else None
        )
        if not found and isinstance(rule, int) and rule > len(hierarchy.levels):
            raise InputError(
                f"there is no level {rule}: the hierarchy has "
                f"{counted(len(hierarchy.levels), 'level')}"
            )
        labels = place(space, fit, hierarchy.levels[hierarchy.main], len(items))
        found.append(Clustering(space, fit, hierarchy, labels))
    return found
