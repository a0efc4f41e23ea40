"""The probability of a clade that the user names, with its Monte Carlo error."""

from typing import Any

import numpy as np

from treecli.api import (
    Bools,
    Context,
    InputError,
    Table,
    TreeSet,
    clade_names,
    integrated_time,
    order_of,
    pack,
    percent,
    unknown,
)

_Z = 1.959964  # Φ⁻¹(0.975).


def clade_probabilities(
    context: Context, trees: TreeSet, given: list[str]
) -> tuple[Table, list[dict[str, Any]], list[str]]:
    """A table, a record and a sentence for each clade, given as names with commas between."""
    clades = [_taxa(text, trees) for text in given]
    reading = order_of(context, trees).readings[0]
    rows, sentences = [], []
    for clade, name in zip(clades, clade_names(clades), strict=True):
        holds = _holders(trees, clade)
        share, size = float(np.average(holds, weights=trees.weights)), reading.effective_size
        if reading.label == "chain" and 0 < share < 1:
            own = integrated_time(holds[reading.chains.argsort(kind="stable")])
            size = len(trees) / float(np.fmax(own, 1))
        size = np.nan if trees.weighted else size  # Weights do not say how many trees they count.
        # Wilson's interval, which is not empty at 0 and 1.
        middle = (share * size + _Z**2 / 2) / (size + _Z**2)
        half = _Z * np.sqrt(share * (1 - share) * size + _Z**2 / 4) / (size + _Z**2)
        error = float(np.sqrt(share * (1 - share) / size))
        low, high = np.clip([middle - half, middle + half], 0, 1).round(12)
        numbers = {"probability": share, "error": error, "low": low, "high": high}
        rows.append({"clade": clade, **numbers, "effective_size": size})
        precision = (
            f", with a Monte Carlo error of {100 * error:.2g} points (95% interval {percent(low)} "
            f"to {percent(high)}, effective size {size:,.0f})"
        )
        noun = "clade" if trees.rooted else "split"
        sentences.append(
            f"The {noun} {name} is in {percent(share)} of the trees{precision * (size == size)}."
        )
    columns = {key: [row[key] for row in rows] for key in rows[0]}
    return Table(columns | {"clade": [",".join(clade) for clade in clades]}), rows, sentences


def _taxa(text: str, trees: TreeSet) -> list[str]:
    """Names may themselves hold commas: pieces are joined until they spell one."""
    known, names, pieces = set(trees.taxa), set(), []
    for piece in text.split(","):
        pieces.append(piece)
        if (name := ",".join(pieces)) in known or (name := name.strip()) in known:
            names.add(name)
            pieces = []
    if stray := [piece.strip() for piece in pieces if piece.strip()]:
        raise InputError(f"{trees.title}: {unknown('taxon', stray[0], trees.taxa)}")
    if len(names) < 2:
        raise InputError(
            f"the clade '{text}' needs at least two taxa of {trees.title}, with commas between, "
            f"as in --clade {','.join(trees.taxa[:2])}"
        )
    return sorted(names)


def _holders(trees: TreeSet, clade: list[str]) -> Bools:
    members = np.isin(trees.taxa, clade)
    holds = np.full(len(trees), (~members).sum() < (1 if trees.rooted else 2))
    members ^= members[0] and not trees.rooted
    holds[trees.edge_trees[trees.ids == trees.find(pack(members[None]))[0]]] = True
    return holds
