"""Two classes of trees, and folds of them that are nearly independent."""

from typing import NamedTuple

import numpy as np

from treecli.api import Bools, Context, Ints, Labels, Order, TreeSet, order_of

# A sample too short for this many blocks is also too short to measure its autocorrelation.
_FEWEST_CORRELATED_BLOCKS = 3


class Classes(NamedTuple):
    """The trees of both classes, whether each is of the second, and the classes' names."""

    trees: TreeSet
    second: Bools
    names: tuple[str, str]

    def labels(self) -> Labels:
        """Each tree's class by name."""
        return Labels(np.where(self.second, self.names[1], self.names[0]))

    def only(self, which: Ints) -> "Classes":
        """Some of the trees, in order."""
        if len(which) == len(self.trees):
            return self
        return Classes(self.trees[which], self.second[which], self.names)


class Folds(NamedTuple):
    """Under one reading of the order: the (folds, trees) that are held out; or none, and why."""

    reading: str | None
    held_out: Bools
    obstacle: str | None = None


def two_classes(
    context: Context,
    a: TreeSet,
    b: TreeSet | None,
    groups: Labels | None,
    between: list[str | int] | None,
) -> tuple[Classes, list[TreeSet]] | None:
    """From two sets, or from two groups of one, with each class apart; None if there are fewer."""
    if b is not None or groups is None:
        (first, a), (second, b) = context.groups(a, b, groups, between).items()
        in_second = np.arange(len(a) + len(b)) >= len(a)
        return Classes(TreeSet.concat([a, b]), in_second, (first, second)), [a, b]
    members = groups.two(context, a, between)
    if len(members) < 2:
        return None
    (first, in_first), (second, in_second) = members.items()
    kept = in_first | in_second
    return Classes(a[kept], in_second[kept], (first, second)), [a[in_first], a[in_second]]


def folds_of(context: Context, classes: Classes, sets: list[TreeSet], wanted: int) -> list[Folds]:
    """Folds of whole blocks from each class, for each reading; the more cautious comes first."""
    none = np.zeros((0, len(classes.trees)), np.bool_)
    if not wanted:
        return [Folds(None, none, "cross-validation was turned off")]
    for name, trees in zip(classes.names, sets, strict=True):
        if len(trees) == 1:
            return [Folds(None, none, f"{name} has one tree, so none can be held out")]
    found = []
    for label, readings in Order.together([order_of(context, trees) for trees in sets]).items():
        blocks = [int(reading.blocks().max()) + 1 for reading in readings]
        if any(
            n < min(len(s), _FEWEST_CORRELATED_BLOCKS) for n, s in zip(blocks, sets, strict=True)
        ):
            worth = " and ".join(f"{reading.effective_size:,.0f}" for reading in readings)
            obstacle = (
                f"the classes are worth only {worth} independent trees, too few to hold some out"
            )
            found.append(Folds(label, none, obstacle))
            continue
        count, folds = min(wanted, *blocks), np.empty(len(classes.trees), np.int64)
        for side, reading in zip((~classes.second, classes.second), readings, strict=True):
            # In a chain a fold is one unbroken run, which touches its training trees least.
            own = reading.blocks()
            folds[side] = (
                reading.folds(count) if reading.time == 1 else own * count // (own.max() + 1)
            )
        found.append(Folds(label, folds == np.arange(count)[:, None]))
    return found
