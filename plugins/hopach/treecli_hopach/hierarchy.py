"""The whole ordered hierarchy of a distance matrix, and its main level."""

from dataclasses import dataclass

import numpy as np

from treecli.api import Floats, Ints
from treecli_hopach import levels
from treecli_hopach.levels import Level
from treecli_hopach.pam import Splitter


@dataclass(frozen=True)
class Hierarchy:
    """Every level, from the coarsest, with its MSS and each item's silhouette there."""

    levels: list[Level]
    main: int
    mss: list[float | None]
    silhouettes: list[Floats]
    order: Ints
    """The main level's order: cluster by cluster, outwards from each medoid."""
    final_order: Ints
    """The last level's order, which keeps every cluster from the main level down together."""

    @classmethod
    def below(cls, splitter: Splitter, found: list[Level], number: int | None) -> "Hierarchy":
        """A rule's levels and the finer ones. The rule's last is the main one, or else that with
        this `number`, from 1, as far as there are so many.
        """
        everything = [*found, *levels.finer_levels(splitter, found[-1])]
        main = min(number or len(found), len(everything)) - 1
        return cls(
            everything,
            main,
            [levels.mss(splitter, level) for level in everything],
            [splitter.silhouettes(levels.labels_of(level)) for level in everything],
            levels.items_in_order(splitter.matrix, everything[main]),
            levels.items_in_order(splitter.matrix, everything[-1]),
        )

    @property
    def labels(self) -> Ints:
        return levels.labels_of(self.levels[self.main])

    @property
    def medoids(self) -> Ints:
        return np.array([cluster.medoid for cluster in self.levels[self.main]])

    @property
    def paths(self) -> list[str]:
        """Each item's path in the last level."""
        last = self.levels[-1]
        return [last[label].path for label in levels.labels_of(last)]
