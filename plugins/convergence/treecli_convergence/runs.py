"""The runs in a set of trees: their names, their trees and where those stood in their files."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from treecli.api import Floats, Ints, TreeSet, common_folder


@dataclass(frozen=True, eq=False)
class Run:
    """One chain, after burn-in.

    Attributes:
        label: Distinct among the runs: its file, as given.
        name: The same for sentences, without the folder that all share.
        rows: Its trees in the pooled set, in sampling order.
        positions: Each tree's generation; if any run lacks them, its number in its file.
        shares: For each tree, the share of the whole chain that came before it.
    """

    label: str
    name: str
    rows: Ints
    positions: Ints
    shares: Floats

    def __len__(self) -> int:
        return len(self.rows)


def spaced(rows: Ints, count: int) -> Ints:
    """At most `count` of them, evenly spaced."""
    count = min(count, len(rows))
    return rows[(2 * np.arange(count) + 1) * len(rows) // (2 * count)]


def position_column(trees: TreeSet) -> str:
    """The column of the records that places trees along their chains."""
    return "generation" if trees.records["generation"].min() >= 0 else "number"


def runs_of(trees: TreeSet) -> list[Run]:
    """A run for each chain, named after its file where that tells them apart."""
    chains, records = trees.chains, trees.records
    members = [np.flatnonzero(chains == chain) for chain in np.unique(chains)]
    sources = [records["source"][rows[0]] for rows in members]
    folder = common_folder(sources)
    uses, positions, runs = Counter(sources), records[position_column(trees)], []
    for index, (rows, source) in enumerate(zip(members, sources, strict=True), start=1):
        alone, generations = uses[source] == 1, records["generation"][rows]
        label = source if alone and source else f"run {index}" + (f" ({source})" if source else "")
        name = label.replace(folder, "", 1)
        # Numbers count through a whole file, so they cannot place a chain that shares one.
        before = records["number"][rows] if alone or generations.min() < 0 else generations
        runs.append(Run(label, name, rows, positions[rows], before / (before.max() + 1)))
    return runs


def _ending(trees: TreeSet, run: Run) -> bytes:
    """The splits and tips of the last tree: most runs differ in that much."""
    last = run.rows[-1]
    ids = trees.ids[trees.offsets[last] : trees.offsets[last + 1]]
    return ids.tobytes() + trees.pendant[last : last + 1].tobytes()


def copies(trees: TreeSet, runs: list[Run]) -> list[tuple[str, str]]:
    """Pairs of runs that hold the same trees in the same order."""
    endings = [(len(run), _ending(trees, run)) for run in runs]
    repeated, first, pairs = Counter(endings), dict[str, str](), []
    for run, ending in zip(runs, endings, strict=True):
        if repeated[ending] > 1:
            original = first.setdefault(trees[run.rows].digest, run.name)
            pairs += [(original, run.name)] if original != run.name else []
    return pairs
