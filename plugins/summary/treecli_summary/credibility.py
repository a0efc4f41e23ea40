"""The step `credible`: the 95% set of topologies, and whether given trees are in it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from treecli.api import (
    Context,
    Floats,
    Ints,
    Plot,
    Result,
    Table,
    TreeSet,
    counted,
    order_of,
    percent,
)
from treecli_summary.ccd import TIE, Distribution
from treecli_summary.clades import clade_probabilities
from treecli_summary.divisions import Clades, possible_divisions, seen_divisions
from treecli_summary.given import usable, without_doubtful_root
from treecli_summary.listing import brief
from treecli_summary.statistics import MASS
from treecli_summary.topology import ROUNDING, first_polytomy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DRAWS, _FEWEST_DRAWS, _MOST_DRAWN_NODES = 100_000, 2000, 20_000_000
_MOST_SENTENCES = 10
_POINTS = 400


@dataclass(frozen=True, eq=False)
class Sample:
    """Trees, the frequencies of their topologies, and if they are binary a model of those.

    Attributes:
        draws: Log probabilities of trees drawn from the model, the highest first.
    """

    context: Context
    trees: TreeSet
    name: str
    model: Distribution | None
    draws: Floats

    @cached_property
    def shares(self) -> Floats:
        """The frequency of each topology."""
        weights = self.trees.weights
        return np.asarray(np.bincount(self.trees.topologies[1], weights) / weights.sum())

    @cached_property
    def unseen(self) -> float:
        """Good and Turing's estimate of the chance of a new topology: the share seen only once."""
        once = (np.bincount(self.trees.topologies[1]) == 1).sum()
        return 0.0 if self.trees.weighted else float(once / len(self.trees))

    @cached_property
    def log_p(self) -> Floats:
        """Each sampled tree's under the model."""
        assert self.model
        return self.model.log_probabilities(self.trees)

    @cached_property
    def surprise(self) -> float:
        """The most unseen clades that a new tree is likely to have.

        Were a sampled tree new, it would bring the clades that no other block of the chain has.
        """
        trees = self.trees
        blocks = order_of(self.context, trees).readings[0].blocks()[trees.edge_trees]
        witness = np.empty(len(trees.splits), np.int64)
        witness[trees.ids] = blocks
        shared = np.bincount(trees.ids[blocks != witness[trees.ids]], minlength=len(witness)) > 0
        own = np.bincount(trees.edge_trees[~shared[trees.ids]], minlength=len(trees))
        if len(trees) * (1 - MASS) < 1:
            return np.inf
        return float(np.quantile(own, MASS, method="inverted_cdf", weights=trees.weights))

    def share_above(self, scores: Floats, score: float) -> float:
        """The share of the trees whose score is higher."""
        return float(np.average(scores > score, weights=self.trees.weights))


def assess(
    context: Context,
    trees: TreeSet,
    queries: TreeSet | None,
    clades: list[str],
    model: str,
    exact: bool,
) -> Result:
    """The answers for the given clades, then for the given trees, then the set itself."""
    trees = without_doubtful_root(context, usable(trees))
    sample = _modelled(context, trees, model, exact)
    data, description = _described(sample)
    result = Result(data)
    if queries is not None:
        queries = queries if trees.rooted else queries.unrooted()
        rows = [_judged(sample, query) for query in queries]
        names = [queries.title if len(rows) == 1 else f"Tree {name}" for name in queries.labels]
        result.findings += _on_queries(sample, queries, names, rows)
        columns = {key: [row[key] for row in rows] for key in rows[0]}
        data |= {"levels": columns["level"], "trees": rows}
        del columns["unseen_clades"]
        words = {True: "yes", False: "no", None: "unknown"}
        cells = {key: np.array(each, np.float64) for key, each in columns.items()}
        result.outputs["trees"] = queries.table(
            **cells | {"inside": [*map(words.get, columns["inside"])]}
        )
    if clades:
        result.outputs["clades"], data["clades"], said = clade_probabilities(context, trees, clades)
        result.findings += said
    result.findings += description
    order = np.argsort(-sample.shares, kind="stable")[: data["sampled_set_size"]]
    firsts = [trees.labels[index] for index in trees.topologies[0][order]]
    listed: dict[str, Any] = {"first_tree": firsts, "frequency": sample.shares[order]}
    result.outputs["topologies"] = Table(listed | {"level": np.cumsum(sample.shares[order])})
    caption = "The probability that the most probable topologies hold together."
    result.plots["credible"] = Plot(caption, partial(_draw, sample))
    return result


def _modelled(context: Context, trees: TreeSet, name: str, exact: bool) -> Sample:
    if (index := first_polytomy(trees)) is not None:
        context.note(f"{trees.place(index)} has a polytomy, so only frequencies are used, no model")
    if index is not None or not len(trees.splits):
        return Sample(context, trees, name.upper(), None, np.empty(0))
    clades = Clades(trees)
    model = (
        Distribution.ccd0(possible_divisions(context, clades, exact))
        if name == "ccd0"
        else Distribution.ccd1(seen_divisions(clades))
    )
    count = int(np.clip(_MOST_DRAWN_NODES // clades.tips, _FEWEST_DRAWS, _DRAWS))
    return Sample(context, trees, name.upper(), model, -np.sort(-model.draws(count, context.rng())))


def _described(sample: Sample) -> tuple[dict[str, Any], list[str]]:
    shares, trees, model = -np.sort(-sample.shares), sample.trees, sample.model
    size = int(np.searchsorted(np.cumsum(shares), MASS - ROUNDING)) + 1
    data: dict[str, Any] = {"model": None, "sampled_topologies": len(shares), "sampled": None}
    data |= {"sampled_set_size": size, "unseen_probability": sample.unseen}
    whole = "weight" if trees.weighted else counted(len(trees), "tree")
    commonest = f"the commonest makes up {percent(shares[0])} of the {whole}"
    if sample.unseen <= 1 - MASS:
        said = [f"The 95% credible set has {counted(size, 'topology', 'topologies')}; {commonest}."]
    else:
        repeats = "no topology occurs twice" if sample.unseen == 1 else commonest
        said = [
            f"The 95% credible set is larger than this sample can list: {repeats}"
            + f", and {percent(sample.unseen)} have a topology seen once" * (sample.unseen < 1)
            + ". Report the supports of clades, not one topology."
        ]
    if model is None:
        return data, said
    log_count, entropy = model.log_topologies(), model.entropy()
    edge = sample.draws[int(MASS * len(sample.draws))] - TIE
    log_size = max(0.0, _log_ranks(sample.draws)[(sample.draws >= edge).sum() - 1])
    coverage = sample.share_above(sample.log_p, edge)
    count = float(np.exp(log_count)) if log_count < 700 else None
    data |= {
        "model": sample.name.lower(),
        "sampled": model.divisions.sampled,
        "clades_seen": len(model.divisions.clades),
        "divisions": len(model.log_p),
        "possible_topologies": round(count) if count and count < 1e12 else count,
        "log10_possible_topologies": log_count / np.log(10),
        "entropy": entropy,
        "log10_set_size": log_size / np.log(10),
        "coverage": coverage,
        "draws": len(sample.draws),
    }
    said.append(
        f"The 95% set of the {sample.name} model (entropy {entropy:.3g} nats) has about "
        f"{_large(log_size)}, and holds {percent(coverage)} of the sampled trees"
        + (", so the model is narrower than the sample." if coverage < 0.85 else ".")
    )
    return data, said


def _log_ranks(draws: Floats) -> Floats:
    """The log of the number of trees at least as probable as each draw: E[1/p] over them."""
    return np.asarray(np.logaddexp.accumulate(-draws) - np.log(len(draws)))


def _large(log_count: float) -> str:
    if log_count > np.log(1e6):
        return f"10^{log_count / np.log(10):.0f} topologies"
    return counted(round(float(f"{np.exp(log_count):.2g}")), "topology", "topologies")


def _judged(sample: Sample, query: TreeSet) -> dict[str, Any]:
    """One tree's standing.

    `level` is the model's. The verdict rests on `sample_level`, the share of sampled trees that
    rank higher, since a model can be far narrower than the sample that it was fitted to. They are
    ranked by frequency if the sample lists the set, and otherwise by the model.
    """
    trees, model = sample.trees, sample.model
    found = trees.find(query.splits)
    held = np.bincount(trees.edge_trees[np.isin(trees.ids, found)], minlength=len(trees))
    partial_tree = first_polytomy(query) is not None and first_polytomy(trees) is None
    matches = (held == len(found)) & (partial_tree | (np.diff(trees.offsets) == len(found)))
    frequency = float(np.average(matches, weights=trees.weights))
    level = log_p = above = inside = None
    if model and not partial_tree:
        log_p = float(model.log_probabilities(query)[0])
        level = float((sample.draws >= log_p - TIE).mean())
    if partial_tree:
        inside = True if frequency > 1 - MASS else None
    elif sample.unseen <= 1 - MASS or (frequency and not model):
        above = float(sample.shares[sample.shares > frequency + ROUNDING].sum())
    elif log_p is not None and np.isfinite(log_p):
        above = sample.share_above(sample.log_p, log_p + TIE)
    if above is not None:
        inside = above < MASS - ROUNDING  # The tree that takes the set past 95% is in it.
    elif (found < 0).any() and (found < 0).sum() > sample.surprise:
        inside = False
    if not model and above is not None:
        level = float(sample.shares[sample.shares > frequency - ROUNDING].sum())
    return {
        "inside": inside,
        "level": level,
        "sample_level": above,
        "frequency": frequency,
        "log_probability": log_p if log_p is not None and np.isfinite(log_p) else None,
        "unseen": int((found < 0).sum()),
        "unseen_clades": query.clades(np.flatnonzero(found < 0)[:100]),
    }


def _on_queries(
    sample: Sample, queries: TreeSet, names: list[str], rows: list[dict[str, Any]]
) -> list[str]:
    verdicts = [row["inside"] for row in rows]
    tally = (
        f"Of the {len(rows):,} trees of {queries.title}, {verdicts.count(True):,} are in the 95% "
        f"credible set and {verdicts.count(False):,} outside it"
        + (f"; for {verdicts.count(None):,} the sample cannot tell." if None in verdicts else ".")
    )
    shown = range(min(len(rows), _MOST_SENTENCES))
    said = [_on_query(sample, queries[index], names[index], rows[index]) for index in shown]
    return [tally, *said] if len(rows) > 1 else said


def _on_query(sample: Sample, query: TreeSet, name: str, row: dict[str, Any]) -> str:
    verdict = {
        True: f"{name} is in the 95% credible set",
        False: f"{name} is outside the 95% credible set",
        None: f"The sample cannot tell whether {name} is in the 95% credible set",
    }[row["inside"]]
    facts, frequency = [], percent(row["frequency"])
    if first_polytomy(query) is not None and first_polytomy(sample.trees) is None:
        facts.append(f"it has a polytomy, and {frequency} of the sampled trees resolve it")
    elif row["frequency"]:
        facts.append(f"it is {frequency} of the sample")
    if row["sample_level"] is not None:
        facts.append(f"{percent(row['sample_level'])} of the sampled trees are more probable")
    if row["unseen"]:
        first: Ints = np.flatnonzero(sample.trees.find(query.splits) < 0)[:1]
        facts.append(
            f"no sampled tree has {row['unseen']:,} of its clades, such as {brief(query, first)[0]}"
        )
    elif sample.model and row["level"] is not None and row["log_probability"] is None:
        node = int(sample.model.of_divisions(query)[0][0].argmin())
        clade = brief(query, np.array([node]))[0] if node < len(query.ids) else "the root"
        facts.append(f"no sampled tree divides {clade} as it does")
    model = ""
    if row["log_probability"] is not None:
        model = f" Its credible level under the {sample.name} model is {row['level']:.2f}"
        too_narrow = row["inside"] and row["level"] > MASS and sample.unseen > 1 - MASS
        model += ", but that model is narrower than the sample." if too_narrow else "."
    elif row["inside"] is None and row["unseen"]:
        model = " A new tree from so diffuse a sample is likely to have as many."
    return f"{verdict}: {'; '.join(facts) or 'it was not sampled'}.{model}"


def _draw(sample: Sample, figure: Figure) -> None:
    axes = figure.subplots()
    mass = np.cumsum(-np.sort(-sample.shares))
    ranks = np.unique(np.geomspace(1, len(mass), _POINTS).round().astype(np.int64))
    axes.plot(np.log10(ranks), mass[ranks - 1], ".-", markersize=3, label="sampled trees")
    if sample.model:
        ranked = np.linspace(0, len(sample.draws) - 1, _POINTS).astype(np.int64)
        counts = _log_ranks(sample.draws)[ranked] / np.log(10)
        shown = counts >= -0.01
        mass = (ranked + 1) / len(sample.draws)
        axes.plot(counts[shown], mass[shown], label=f"{sample.name} model")
    axes.axhline(MASS, color="0.5", linewidth=0.8, linestyle="--", label="95%")
    axes.set(xlabel="number of topologies, most probable first", ylabel="total probability")
    axes.set(ylim=(0, 1.02), xlim=(None, max(1, axes.get_xlim()[1])))
    axes.locator_params(axis="x", integer=True)
    axes.xaxis.set_major_formatter(lambda x, _: f"{10**x:,.0f}" if x < 6 else f"1e{x:.0f}")
    figure.legend(loc="outside upper right", ncols=3)
