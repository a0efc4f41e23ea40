"""What was seen to differ, in words that a reader can check on the trees."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from treecli.api import Context, Floats, InputError, Ints, TreeSet, View, clade_names, percent
from treecli_twosample.looks import distances, edge_coordinates, radii, root_edges
from treecli_twosample.outcomes import LEVEL, Outcome

_NOTABLE_SHARE, _ERRORS = 0.02, 2
_TREES_TO_DESCRIBE = 300  # Of each set.


class Evidence:
    """One set against another, or against all others. Nothing here is a test."""

    def __init__(
        self, context: Context, view: View, ours: Ints, theirs: Ints, names: tuple[str, str]
    ) -> None:
        self._context, self._view, self._names = context, view, names
        self._rows = ours, theirs

    @cached_property
    def _sets(self) -> list[TreeSet]:
        return [self._view.trees[rows] for rows in self._rows]

    @cached_property
    def _contrast(self) -> dict[str, Any]:
        try:
            found = self._context.run("contrast", trees=self._sets[0], against=self._sets[1], top=1)
        except InputError as error:  # Where trees lack taxa, it takes fewer than the test does.
            self._context.note(f"no clade is named: {error}")
            return {"splits": [], "lengths": []}
        return {**found["groups"][0], "by_quartets": "quartets" in found["contrast"]["kind"]}

    def of_view(self, view: str, outcome: Outcome) -> str:
        """The plainest sign of a difference in this view; empty if none stands out."""
        metric = self._view.metric
        if view == "topology" or not metric.uses_lengths:
            return self.clade()
        if view != "lengths":
            return self.clade() or self._scale() or self._edge()
        ages = self._root_age() if outcome.of_look(view, "ages") <= LEVEL else ""
        if outcome.of_look(view, "spread") <= LEVEL < outcome.of_look(view, "edges"):
            return ages or self._spread()
        return ages or self._scale() or self._edge()

    def clade(self) -> str:
        """The clade whose frequency differs most."""
        for row in self._contrast["splits"][:1]:
            clade, (ours, theirs) = clade_names([row["taxa"]])[0], self._names
            inside, outside = percent(row["inside"]), percent(row["outside"])
            if self._contrast["by_quartets"]:
                shares = f"{inside} of the quartets in {ours} and {outside} in {theirs}"
                return f"the clade {clade} has {shares}"
            return f"the clade {clade} is in {inside} of {ours} and {outside} of {theirs}"
        return ""

    def untested(self) -> list[str]:
        """The plainest signs in topology and in lengths, where no test says which to look for."""
        scale = self._scale() if self._view.metric.uses_lengths else ""
        return [sign for sign in (self.clade(), scale) if sign]

    def separation(self, view: View) -> dict[str, Any]:
        """The mean distance between trees of the two sets, and between different trees of one."""
        ours, theirs = (rows[:: -(-len(rows) // _TREES_TO_DESCRIBE)] for rows in self._rows)
        matrix = distances(self._context, view.metric, view.trees[np.concatenate([ours, theirs])])
        first, second = slice(len(ours)), slice(len(ours), None)
        own = [matrix[each, each] for each in (first, second)]
        within = [cells.sum() / (cells.size - len(cells)) for cells in own if len(cells) > 1]
        return {
            "sets": self._names,
            "metric": view.metric.name,
            "between": float(matrix[first, second].mean()),
            "within": float(np.mean(within or 0)),
        }

    def ages(self) -> list[str]:
        """The main finding of the step `ages`, if it too finds a difference."""
        if not self._view.trees.complete:
            return []
        a, b = (t.with_records(source=n) for t, n in zip(self._sets, self._names, strict=True))
        found = self._context.run("ages", a=a, b=b)
        return found.findings[:1] if found["differs"] else []

    def _edge(self) -> str:
        return "".join(
            f"the edge to {clade_names([row['taxa']])[0]} has mean length {row['inside']:.3g} in "
            f"{self._names[0]} and {row['outside']:.3g} in {self._names[1]}"
            for row in self._contrast["lengths"][:1]
        )

    def _spread(self) -> str:
        of_trees = radii(edge_coordinates(self._view.trees))
        ours, theirs = (of_trees[rows].mean() for rows in self._rows)
        more, less = self._names if ours > theirs else self._names[::-1]
        return f"edge lengths vary more from tree to tree in {more} than in {less}"

    def _scale(self) -> str:
        return self._medians("tree length", [trees.total_lengths() for trees in self._sets])

    def _root_age(self) -> str:
        return self._medians("age of the root", [trees.heights().root for trees in self._sets])

    def _medians(self, what: str, values: list[Floats]) -> str:
        ours, theirs = (float(np.median(each)) for each in values)
        # A median's standard error is about 1.86 median absolute deviations over √n.
        error = 1.86 * sum(np.median(abs(v - np.median(v))) ** 2 / len(v) for v in values) ** 0.5
        if abs(ours - theirs) <= max(_NOTABLE_SHARE * min(ours, theirs), _ERRORS * error):
            return ""
        first, second = self._names
        return f"the median {what} is {ours:.3g} in {first} and {theirs:.3g} in {second}"


def usual_root(trees: TreeSet) -> str:
    """The smaller side of the commonest root of rooted trees, and how common it is."""
    largest = trees.ids[root_edges(trees)]
    if not len(largest):
        return "no edge"
    counts = np.bincount(largest)
    side = trees.members([counts.argmax()])[0]
    side ^= 2 * side.sum() > len(side)
    clade = clade_names([np.array(trees.taxa)[side].tolist()])[0]
    return f"the edge to {clade} in {percent(counts.max() / len(trees))}"
