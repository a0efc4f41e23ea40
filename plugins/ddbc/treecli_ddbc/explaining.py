"""What sets some points apart from others: clades and lengths, or columns."""

from typing import Any

import numpy as np

from treecli.api import Bools, Context, Floats, Ints, Points, TreeSet, capitalised, percent
from treecli_ddbc.views import View

_MOST_CONTRASTED = 10_000
_MOST_FOR_MEDOID = 300
_MOST_COLUMNS = 5
_LEAST_EFFECT = 0.5  # In standard deviations.
_MOST_EFFECT = 100  # That of a column with next to no deviation.
_LEAST_RATIO = 1.1
_DECISIVE_GAP = 0.5  # In frequency, for a clade to explain a difference that other views see.


class _Silent(Context):
    """Notes on how a cluster was contrasted would read as if they were about the whole test."""

    def note(self, message: str) -> None:
        pass


def contrast(context: Context, view: View, inside: Bools, outside: Bools) -> dict[str, Any]:
    """The `splits` and `lengths`, or the `columns`, that differ most; and a ratio of `scale`.

    The scale of trees is their median length, and that of points their deviation.
    """
    a, b = (view.at(_some(np.flatnonzero(own), _MOST_CONTRASTED)) for own in (inside, outside))
    if isinstance(view.items, Points):
        assert isinstance(a, np.ndarray)
        assert isinstance(b, np.ndarray)
        return _columns(view.items, a, b)
    assert isinstance(a, TreeSet)
    assert isinstance(b, TreeSet)
    silent = _Silent(seed=context.seed, executor=context.executor, used=context.used)
    group = silent.run("contrast", trees=a, against=b, chance=False)["groups"][0]
    ours, theirs = (float(np.median(trees.total_lengths())) for trees in (a, b))
    same_taxa = np.array_equal(*(np.mean(trees.present, axis=0) for trees in (a, b)))
    scale = ours / theirs if same_taxa and ours > 0 and theirs > 0 else 1.0
    found = {key: group[key] for key in ("splits", "lengths", "names")}
    return found | {"scale": scale, "by_quartets": not view.items.complete}


def _columns(points: Points, a: Floats, b: Floats) -> dict[str, Any]:
    unit = np.maximum(abs(a).max(axis=0), abs(b).max(axis=0)) + np.finfo(float).tiny
    ours, theirs = (a / unit).var(axis=0), (b / unit).var(axis=0)
    gaps = (a / unit).mean(axis=0) - (b / unit).mean(axis=0)
    effects = gaps / np.maximum(np.sqrt((ours + theirs) / 2), abs(gaps) / _MOST_EFFECT + 1e-12)
    # Among d columns, chance alone gives a largest effect of about √(2 ln d) standard errors.
    chance = np.sqrt((1 + 2 * np.log(len(unit))) * 2 / min(len(a), len(b)))
    columns = [
        {
            "column": points.columns[column],
            "inside": float(a[:, column].mean()),
            "outside": float(b[:, column].mean()),
            "effect": float(effects[column]),
        }
        for column in np.argsort(-abs(effects), kind="stable")[:_MOST_COLUMNS]
        if abs(effects[column]) >= max(_LEAST_EFFECT, 1.3 * chance)
    ]
    varies = np.minimum(ours, theirs) > 1e-24
    scale = (
        float(np.exp(np.median(np.log(ours[varies] / theirs[varies])) / 2)) if varies.any() else 1.0
    )
    return {"columns": columns, "scale": scale}


def in_words(found: dict[str, Any], inside: str, outside: str, *, by_topology: bool) -> str:
    """A sentence on what `contrast` found, or none. A difference `by_topology` keeps to clades."""
    has = "has {} of the quartets in {} and {} in {}"
    has = has if found.get("by_quartets") else "is in {} of {} and {} of {}"
    clades = [
        f"the clade {found['names']['splits'][0]} "
        + has.format(percent(row["inside"]), inside, percent(row["outside"]), outside)
        for row in found.get("splits", [])[:1]
        if by_topology or abs(row["inside"] - row["outside"]) >= _DECISIVE_GAP
    ]
    edges = [
        f"the edge to {found['names']['lengths'][0]} has mean length {row['inside']:.3g} in "
        f"{inside} and {row['outside']:.3g} in {outside}"
        for row in found.get("lengths", [])[:1]
    ]
    columns = [
        f"column {row['column']} has mean {row['inside']:.3g} in {inside} and "
        f"{row['outside']:.3g} in {outside} ({_deviations(row['effect'])} deviations apart)"
        for row in found.get("columns", [])[:2]
        if abs(row["effect"]) > abs(found["columns"][0]["effect"]) / 2
    ]
    ratio, scale = found["scale"], []
    larger, smaller = (inside, outside) if ratio > 1 else (outside, inside)
    ratio = max(ratio, 1 / ratio)
    if "columns" in found and ratio > 1.4:
        scale = [f"the spread is {ratio:.2g} times as large in {larger} as in {smaller}"]
    elif "lengths" in found and ratio > _LEAST_RATIO:
        scale = [f"the median tree is {ratio:.3g} times as long in {larger} as in {smaller}"]
    text = "; ".join(clades if by_topology else clades + columns + (scale or edges))
    return f"{capitalised(text)}." if text else ""


def _deviations(effect: float) -> str:
    size = round(abs(effect), 1)
    return f"{size}" if size < _MOST_EFFECT else f"{_MOST_EFFECT} or more"


def medoid(context: Context, view: View, inside: Bools) -> int:
    """The index of the set mean of some trees; if they are many, of a sample."""
    assert isinstance(view.items, TreeSet)
    assert view.metric is not None
    members: Ints = np.flatnonzero(inside)
    members = _some(members[np.argsort(view.sites[members], kind="stable")], _MOST_FOR_MEDOID)
    squares = np.ma.masked_invalid(context.distances(view.metric, view.items[members]) ** 2)
    return int(members[squares.mean(axis=1).argmin()])


def _some(points: Ints, most: int) -> Ints:
    return points[:: -(-len(points) // most)]
