"""Ordered levels of clusters: how a level gives the next, its score, and its order of items."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from treecli.api import Floats, Ints
from treecli_hopach.pam import TIE, Group, Splitter

MAX_LEVELS = 15


class Cluster(NamedTuple):
    """A cluster and its path: its place among its siblings at each level, 0 where it was whole."""

    path: str
    members: Ints
    medoid: int


Level = list[Cluster]


def first_level(splitter: Splitter, groups: list[Group]) -> Level:
    """Order the groups so that those with distant medoids lie far apart."""
    medoids = [group.medoid for group in groups]
    between = splitter.matrix[np.ix_(medoids, medoids)]
    places = np.arange(len(groups))
    apart = np.abs(places[:, None] - places)

    def agreement(order: list[int]) -> float:
        # Rises with the correlation of distance and separation, whose other terms are fixed.
        return float((between[np.ix_(order, order)] * apart).sum())

    order, changed = places.tolist(), True
    while changed:
        changed = False
        for at in range(len(order) - 1):
            trial = [*order[:at], order[at + 1], order[at], *order[at + 2 :]]
            if agreement(trial) > agreement(order) * (1 + TIE):
                order, changed = trial, True
    return [Cluster(str(place + 1), *groups[at]) for place, at in enumerate(order)]


def next_level(
    splitter: Splitter, level: Level, divide: Callable[[Ints], list[Group]], later_first: bool
) -> Level:
    """Divide each cluster, and put the children nearest to its neighbour on that side.

    `divide` gives no groups for a cluster that stays whole. `later_first` is the rule for ties.
    """
    children: Level = []
    for at, cluster in enumerate(level):
        groups = divide(cluster.members)
        if not groups:
            children.append(cluster._replace(path=cluster.path + "0"))
        elif len(level) == 1:
            ordered = first_level(splitter, groups)
            children += [child._replace(path=cluster.path + child.path) for child in ordered]
        else:
            last = at == len(level) - 1
            neighbour = level[at - 1 if last else at + 1].members
            sums = splitter.sums(neighbour, cluster.members)
            away = [sums[cluster.members.searchsorted(g.members)].mean() for g in groups]
            tie = -1 if later_first and not last else 1
            order = sorted(
                range(len(groups)), key=lambda g: (away[g] * (1 if last else -1), tie * g)
            )
            children += [
                Cluster(f"{cluster.path}{place + 1}", *groups[g]) for place, g in enumerate(order)
            ]
    return children


def finer_levels(splitter: Splitter, level: Level) -> Iterator[Level]:
    """The levels below the main one, each cluster divided as its silhouette is highest."""

    def divide(members: Ints) -> list[Group]:
        if len(members) < 3 or (found := splitter.partitions(members)).best_k == 1:
            return []
        return found.groups(found.best_k)

    while len(level[0].path) < MAX_LEVELS and any(
        len(cluster.members) > 3 and splitter.partitions(cluster.members).best_k > 1
        for cluster in level
    ):
        level = next_level(splitter, level, divide, later_first=False)
        yield level


def families(level: Level) -> dict[str, Level]:
    """The clusters of a level, by parent."""
    by_parent = defaultdict(list)
    for cluster in level:
        by_parent[cluster.path[:-1]].append(cluster)
    return by_parent


def family_score(splitter: Splitter, family: Level) -> float | None:
    return splitter.average_defined(splitter.split_silhouette(child.members) for child in family)


def mss(splitter: Splitter, level: Level) -> float | None:
    """The level's median (or mean) split silhouette: low when its clusters are homogeneous."""
    return splitter.average_defined(family_score(splitter, f) for f in families(level).values())


def labels_of(level: Level) -> Ints:
    """Each item's cluster, counted along the level."""
    sizes = [len(cluster.members) for cluster in level]
    labels = np.empty(sum(sizes), np.int64)
    labels[np.concatenate([cluster.members for cluster in level])] = np.repeat(
        np.arange(len(level)), sizes
    )
    return labels


def items_in_order(matrix: Floats, level: Level) -> Ints:
    """The items cluster by cluster, and in clusters of three or more outwards from the medoid."""
    labels = labels_of(level)
    medoids = np.array([cluster.medoid for cluster in level])
    outwards = matrix[medoids[labels], np.arange(len(labels))] * (np.bincount(labels) > 2)[labels]
    return np.lexsort((outwards, labels))
