"""The result for a user's sample: where its topologies gather, and the bottlenecks between."""

from fractions import Fraction
from functools import partial
from itertools import islice

import numpy as np

from treecli.api import (
    Context,
    Floats,
    InputError,
    Ints,
    Plot,
    Result,
    Table,
    TreeSet,
    require_memory,
)
from treecli_curvature import plots
from treecli_curvature.encoding import Encoder
from treecli_curvature.export import graphml, records, tables_to_networkx
from treecli_curvature.findings import ONLY_TIMES, sample_findings
from treecli_curvature.landscape import Landscape, Peak
from treecli_curvature.moves import as_bytes
from treecli_curvature.sample_edges import one_move_apart
from treecli_curvature.spaces import Space
from treecli_curvature.walks import Walk

_LEAST_PEAK_SHARE = 0.01
_LEAST_PEAK_TREES = 5
_BYTES_A_TAXON = 300  # Of one topology, while looking for its neighbours.
_EDGES_LISTED = 10


def analyse_sample(
    context: Context, trees: TreeSet, space: Space, walk: Walk, most: int, export: bool
) -> Result:
    """The result of the `curvature` step for more than two trees."""
    if not trees.weights.all():
        trees = trees[trees.weights > 0]
    if not len(trees):
        raise InputError("every tree has weight 0; give trees with positive weights")
    if not trees.weighted:
        trees = trees.with_records(weight=1.0)
    rows = Encoder(trees).rows(space)
    vertices, examples, weights = _by_frequency(rows, trees.weights)
    distinct, examples, weights = len(examples), examples[:most], weights[:most]
    size = _BYTES_A_TAXON * space.taxa * len(examples)
    require_memory(size, f"a graph of {len(examples):,} topologies", "lower --topologies")
    landscape = Landscape(weights, one_move_apart(space, rows[examples]), not trees.weighted)
    frequencies = weights / trees.weights.sum()
    peaks, peak_of = _main_peaks(landscape, frequencies, vertices)
    nowhere = np.full(distinct - len(examples), -1)
    peak_table = _peak_table(
        trees, peaks, np.append(peak_of, nowhere)[vertices], examples, frequencies
    )
    kappas = landscape.curvatures(context, walk)
    edges = _edge_table(trees, landscape, kappas, frequencies, peak_of)
    topologies = Table(
        {
            "topology": list(range(len(examples))),
            "frequency": frequencies.tolist(),
            "peak": peak_of.tolist(),
            "degree": [len(each) for each in landscape.neighbours()],
            "tree": _newick(trees[examples], space.timed),
        }
    )
    data = {
        "trees": len(trees),
        "distinct_topologies": distinct,
        "vertices": len(examples),
        "coverage": min(1.0, float(frequencies.sum())),
        "edge_count": len(edges),
        "minimum": str(min(kappas.values())) if kappas else None,
        "maximum": str(max(kappas.values())) if kappas else None,
        "negative": sum(value < 0 for value in edges["kappa_value"]),
        "peak_count": len(peaks),
        "most_negative": list(
            islice((row for row in records(edges) if row["kappa_value"] < 0), _EDGES_LISTED)
        ),
    }
    caption = "Sampled topologies one move apart: area is frequency, and red edges are bottlenecks."
    return Result(
        data=data,
        outputs={"edges": edges, "peaks": peak_table, "topologies": topologies},
        findings=sample_findings(space, walk, data, list(records(peak_table)), records(edges)),
        plots={"landscape": Plot(caption, partial(plots.landscape, topologies, edges), (7.5, 6))},
        files={"graph.graphml": graphml(tables_to_networkx(topologies, edges))} if export else {},
    )


def _by_frequency(rows: Ints, weights: Floats) -> tuple[Ints, Ints, Floats]:
    """Each tree's topology, numbered from the most frequent; each one's first tree and weight."""
    _, firsts, kinds = np.unique(as_bytes(rows), return_index=True, return_inverse=True)
    totals = np.bincount(kinds, weights).astype(np.float64)
    order = np.lexsort((firsts, -totals))
    return np.argsort(order)[kinds], firsts[order], totals[order]


def _main_peaks(
    landscape: Landscape, frequencies: Floats, vertices: Ints
) -> tuple[list[Peak], Ints]:
    """The peaks that hold more than stray trees, largest first, and each vertex's peak or -1."""
    peaks, summits = landscape.peaks()
    shares = np.bincount(summits, frequencies)
    counts = np.bincount(summits, np.bincount(vertices)[: len(summits)])
    least = min(_LEAST_PEAK_TREES, len(vertices) / 2) if landscape.counts else 1
    real = (shares >= _LEAST_PEAK_SHARE) & (counts >= least)
    peaks = sorted((peak for peak in peaks if real[peak.summit]), key=lambda p: -shares[p.summit])
    numbers = np.full(len(summits), -1)
    numbers[[peak.summit for peak in peaks]] = np.arange(len(peaks))
    return peaks, numbers[summits]


def _peak_table(
    trees: TreeSet, peaks: list[Peak], peak_of_tree: Ints, examples: Ints, frequencies: Floats
) -> Table:
    chains = np.unique(trees.chains, return_inverse=True)[1]
    totals = np.zeros((len(peaks) + 1, chains.max() + 1))
    np.add.at(totals, (peak_of_tree, chains), trees.weights)
    tops = trees[examples[[peak.summit for peak in peaks]]]
    splits = np.split(tops.ids, tops.offsets[1:])[:-1]
    return Table(
        {
            "peak": list(range(len(peaks))),
            "share": (totals[:-1].sum(axis=1) / totals.sum()).tolist(),
            **{
                f"share_in_chain_{chain}": (column[:-1] / column.sum()).tolist()
                for chain, column in enumerate(totals.T)
            },
            "summit": [peak.summit for peak in peaks],
            "summit_frequency": [float(frequencies[peak.summit]) for peak in peaks],
            "valley_frequency": [
                float(frequencies[peak.valley]) if peak.valley >= 0 else 0.0 for peak in peaks
            ],
            "clades_not_in_peak_0": [
                " | ".join(map(", ".join, tops.clades(np.setdiff1d(own, splits[0]))))
                for own in splits
            ],
        }
    )


def _edge_table(
    trees: TreeSet,
    landscape: Landscape,
    kappas: dict[tuple[int, int], Fraction],
    frequencies: Floats,
    peak_of: Ints,
) -> Table:
    """The edges, those that separate the most probability first.

    An edge between two peaks separates the smaller one's share, and the highest of such passes
    leads. Other edges follow by κ times the rarer end's frequency: κ alone favours stray trees.
    """
    shares = np.bincount(peak_of + 1, frequencies)[peak_of + 1] * (peak_of >= 0)
    separated = {
        (a, b): float(min(shares[a], shares[b])) if peak_of[a] != peak_of[b] else 0.0
        for a, b in kappas
    }

    def rank(edge: tuple[int, int]) -> tuple[float, ...]:
        higher, lower = frequencies[list(edge)]
        if separated[edge]:
            return -separated[edge], -lower, -higher, float(kappas[edge]), *edge
        return 0, lower * float(kappas[edge]), *edge

    edges = sorted(kappas, key=rank)
    names = ("", *trees.taxa) if trees.rooted else trees.taxa
    clades = {moved: _in_words(moved, names) for moved in set(landscape.edges.values())}
    ends = np.array(edges, np.int64).reshape(-1, 2).T
    per_end = {"topology": ends, "frequency": frequencies[ends], "peak": peak_of[ends]}
    return Table(
        {
            "kappa": [str(kappas[edge]) for edge in edges],
            "kappa_value": [float(kappas[edge]) for edge in edges],
            **{
                f"{name}{i + 1}": both[i].tolist() for name, both in per_end.items() for i in (0, 1)
            },
            "moved": [clades[landscape.edges[edge]] for edge in edges],
            "separated": [separated[edge] for edge in edges],
        }
    )


def _in_words(moved: int, names: tuple[str, ...]) -> str:
    taxa = [name for taxon, name in enumerate(names) if moved >> taxon & 1]
    if moved & 1 and 2 * len(taxa) > len(names):
        return "all but " + _in_words(~moved, names)
    return ", ".join(taxa) or ONLY_TIMES


def _newick(trees: TreeSet, timed: bool) -> list[str]:
    trees = trees.with_records(weight=1.0)
    return (
        trees if timed else trees.with_lengths(trees.lengths * np.nan, trees.pendant * np.nan)
    ).newick()
