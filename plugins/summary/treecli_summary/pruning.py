"""The step `rogues`: Smith's (2022) QuickRogue search."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from treecli.api import (
    Context,
    Floats,
    InputError,
    Plot,
    Result,
    Table,
    TreeSet,
    counted,
    listing,
    shortened,
)
from treecli_summary.given import usable
from treecli_summary.information import Consensus
from treecli_summary.instability import Instability, sampled_instability

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEWEST_TAXA = 4
_MOST_TAXA_RANKED_ANEW = 1000  # That takes cubic time. More are ranked once,
_PARTNERS = 100  # by their paths to this many.
_TAXA_RANKED_EVERY_TIME = 250  # With k times as many left, k² go between rankings.
_USUAL_PATHS, _MOST_PATHS, _TREES_WANTED = 30_000_000, 200_000_000, 1000
_TIE = 1e-7  # Bits.
_SLIGHT = 1.02
_MOST_DRAWN, _LEAST_STABLE_DRAWN = 30, 15


def find_rogues(context: Context, trees: TreeSet, exact: bool) -> Result:
    """The taxa whose removal raises the information of the majority tree most."""
    _require_taxa(trees, exact)
    sample = _sample(context, usable(trees), exact).unrooted()
    consensus = Consensus(sample)
    scores, least_stable = _ranking(context, sample, exact)
    rogues = _restore(consensus, _best_prefix(consensus, least_stable, len(trees.taxa)))
    information = [consensus.information(rogues[:count]) for count in range(len(rogues) + 1)]
    names, gains = [trees.taxa[taxon] for taxon in rogues], np.diff(information)
    before, after = (len(consensus.majority(dropped)[0]) for dropped in ([], rogues))
    sampled = len(sample) if len(sample) < len(trees) else None

    basis = f"{sampled:,} of the {len(trees):,} trees" if sampled else counted(len(trees), "tree")
    change = f", and from {before:,} to {counted(after, 'split')}" if after > before else ""
    if information[-1] < _SLIGHT * information[0]:
        change += "; the gain is slight"
    finding = (
        f"{counted(len(rogues), 'rogue taxon', 'rogue taxa')}: without {listing(names)}, the "
        f"majority tree of {basis} goes from {information[0]:,.0f} to {information[-1]:,.0f} bits "
        f"of information{change}."
        if rogues
        else f"No rogue taxa: dropping unstable taxa does not improve the majority tree of {basis}."
    )
    advice = ["No taxon was removed; --drop-taxa leaves them out of any step."] * bool(rogues)
    order = np.argsort(-scores, kind="stable")
    columns: dict[str, Any] = {
        "taxon": names,
        "gain": gains,
        "score": information[1:],
        "instability": scores[rogues],
    }
    data = {
        "rogues": [dict(zip(columns, x, strict=True)) for x in zip(*columns.values(), strict=True)],
        "score": information[0],
        "sampled": sampled,
    }
    ranking: dict[str, Any] = {
        "taxon": [trees.taxa[t] for t in order],
        "instability": scores[order],
    }
    drawn = order[
        np.isin(order, rogues[:_MOST_DRAWN]) | (np.arange(len(order)) < _LEAST_STABLE_DRAWN)
    ]
    bits = dict(zip(names, gains.tolist(), strict=True))
    plot = Plot(
        "The least stable taxa. Rogues are in colour, with the bits that dropping each gains.",
        partial(_draw, [trees.taxa[taxon] for taxon in drawn], scores[drawn], bits),
        (6.4, 1 + 0.18 * len(drawn)),
    )
    outputs = {"rogues": Table(columns), "instability": Table(ranking)}
    return Result(data, outputs, [finding, *advice], {"rogues": plot})


def _require_taxa(trees: TreeSet, exact: bool) -> None:
    has = f"{trees.title} has {counted(len(trees.taxa), 'taxon', 'taxa')}"
    if len(trees.taxa) < _FEWEST_TAXA:
        raise InputError(f"{has}, and 'rogues' needs {_FEWEST_TAXA}")
    if exact and len(trees.taxa) > _MOST_TAXA_RANKED_ANEW:
        raise InputError(f"{has}, and --exact takes up to {_MOST_TAXA_RANKED_ANEW:,}; leave it out")


def _sample(context: Context, trees: TreeSet, exact: bool) -> TreeSet:
    # With few taxa the cost is in the edges, and with many in the majority trees.
    pairs = int(np.clip(len(trees.taxa), 20, _MOST_TAXA_RANKED_ANEW)) ** 2
    most = max(_USUAL_PATHS // pairs, min(_TREES_WANTED, _MOST_PATHS // pairs))
    if exact or len(trees) <= most:
        return trees
    remedy = " (--exact uses all)" if len(trees.taxa) <= _MOST_TAXA_RANKED_ANEW else ""
    context.note(f"rogues were sought in {most:,} of {len(trees):,} trees{remedy}")
    rng = context.rng("rogues")
    if trees.weighted:
        chosen = rng.choice(len(trees), most, p=trees.weights / trees.weights.sum())
        return trees[np.sort(chosen)].with_records(weight=1.0)
    return trees[np.sort(rng.choice(len(trees), most, replace=False))]


def _ranking(context: Context, trees: TreeSet, exact: bool) -> tuple[Floats, Iterator[int]]:
    """Each taxon's instability in the whole trees, and the taxa in the order to drop them."""
    if len(trees.taxa) <= _MOST_TAXA_RANKED_ANEW:
        instability = Instability(trees)
        return instability.scores(), _ranked_anew(instability, exact)
    context.note(
        f"past {_MOST_TAXA_RANKED_ANEW:,} taxa they are ranked only once, by their paths to "
        f"{_PARTNERS} random taxa"
    )
    partners = context.rng("partners").choice(len(trees.taxa), _PARTNERS, replace=False)
    scores = sampled_instability(context, trees, partners)
    return scores, iter(_least_stable_first(scores).tolist())


def _ranked_anew(instability: Instability, exact: bool) -> Iterator[int]:
    """The least stable taxon, then the least stable of the trees without it, and so on."""
    while True:
        at_once = 1 if exact else max(1, (len(instability.kept) // _TAXA_RANKED_EVERY_TIME) ** 2)
        for taxon in instability.kept[_least_stable_first(instability.scores())[:at_once]].tolist():
            yield taxon
            instability.drop(taxon)


def _least_stable_first(scores: Floats) -> np.ndarray:
    return np.argsort(-scores.round(12), kind="stable")


def _best_prefix(consensus: Consensus, least_stable: Iterator[int], taxa: int) -> list[int]:
    """Drop taxa in this order while a better tree is possible, and return the best prefix."""
    dropped: list[int] = []
    best, count = consensus.information(dropped), 0
    while (left := taxa - len(dropped)) > _FEWEST_TAXA and consensus.ceiling(left - 1) > best:
        dropped.append(next(least_stable))
        if (score := consensus.information(dropped)) > best + _TIE:
            best, count = score, len(dropped)
    return dropped[:count]


def _restore(consensus: Consensus, dropped: list[int]) -> list[int]:
    """Without those whose return costs nothing, from the last but one back to the first."""
    rogues, best = dropped, consensus.information(dropped)
    for taxon in reversed(dropped[:-1]):
        others = [rogue for rogue in rogues if rogue != taxon]
        if (score := consensus.information(others)) > best - _TIE:
            rogues, best = others, score
    return rogues


def _draw(names: list[str], scores: Floats, gains: dict[str, float], figure: "Figure") -> None:
    axes = figure.subplots()
    colours = ["C1" if name in gains else "0.7" for name in names]
    bars = axes.barh(np.arange(len(names)), scores, color=colours)
    texts = [f"{gains[name]:+,.1f} bits" if name in gains else "" for name in names]
    axes.bar_label(bars, texts, padding=3, fontsize=7)
    axes.set_yticks(np.arange(len(names)), [shortened(name, 48) for name in names], fontsize=7)
    axes.set(xlabel="instability (relative spread of log path lengths)", ylim=(len(names), -1))
    axes.set_xlim(0, 1.22 * scores.max() or 1)
