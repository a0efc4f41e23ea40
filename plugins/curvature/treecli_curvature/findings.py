"""The results for a whole space and for a sample, in sentences."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

from treecli.api import counted, listing, percent
from treecli_curvature.spaces import Space
from treecli_curvature.walks import Walk

ONLY_TIMES = "node times only"

_LEAST_COVERAGE = 0.5
_SHOWN = 5


def space_findings(
    space: Space, walk: Walk, data: dict[str, Any], edges: dict[str, Any]
) -> list[str]:
    def number(text: str) -> str:
        return f"{text} ({float(Fraction(text)):.4g})"

    shares = [
        f"{100 * data[sign] / data['pairs']:.3g}% {sign}"
        for sign in ("negative", "zero", "positive")
    ]
    classes = counted(data["classes"], "symmetry class", "symmetry classes")
    findings = [
        f"κ runs from {number(data['minimum'])} to {number(data['maximum'])} over the "
        f"{data['pairs']:,} {data['over']} of {space}, for {walk}.",
        f"The graph has {data['vertices']:,} trees. Its {data['over']} fall into {classes} "
        f"and are {', '.join(shares)}.",
    ]
    for side, extreme in (("lower", "minimum"), ("upper", "maximum")):
        if f"{side}_bound" in edges:
            findings.append(
                f"The published {side} bound for edges, {number(edges[f'{side}_bound'])}, "
                f"{edges[f'{side}_verdict']}: the {extreme} is {edges[extreme]}."
            )
    return findings


def sample_findings(
    space: Space,
    walk: Walk,
    data: dict[str, Any],
    peaks: list[dict[str, Any]],
    edges: Iterable[dict[str, Any]],
) -> list[str]:
    held = sum(peak["share"] for peak in peaks)
    passes: dict[frozenset[int], dict[str, Any]] = {}
    for edge in edges:
        if edge["separated"]:
            passes.setdefault(frozenset((edge["peak1"], edge["peak2"])), edge)
    findings = [
        _headline(peaks, held, next(iter(passes.values()), None)),
        f"The graph has {data['vertices']:,} of the {data['distinct_topologies']:,} sampled "
        f"topologies ({percent(data['coverage'])} of the trees) and "
        f"{counted(data['edge_count'], 'edge')} of {space}.",
    ]
    if peaks and held < _LEAST_COVERAGE:
        findings.append("Most trees lie on no peak, so the graph shows only part of the sample.")
    findings += map(_describe_peak, peaks[:_SHOWN])
    findings += (
        f"A bottleneck separates {percent(edge['separated'])} of the trees: {_describe_edge(edge)}."
        for edge in list(passes.values())[:_SHOWN]
    )
    if data["edge_count"]:
        findings.append(f"For {walk}, {data['negative']:,} of the edges have negative curvature.")
    if not passes and data["most_negative"]:
        findings.append(
            "No edge joins two peaks. The most negative, weighted by frequency: "
            f"{_describe_edge(data['most_negative'][0])}."
        )
    return findings


def _headline(peaks: list[dict[str, Any]], held: float, bottleneck: dict[str, Any] | None) -> str:
    if not peaks:
        return "The sample has no peak: its topologies are too scattered, or it is too short."
    if len(peaks) == 1:
        return f"The sample has one peak, holding {percent(held)} of its trees."
    text = f"The sample has {len(peaks):,} separate peaks, holding {percent(held)} of its trees"
    if bottleneck is None:
        return f"{text}; no edge of the graph joins two of them."
    a, b = (peaks[at]["share"] for at in sorted((bottleneck["peak1"], bottleneck["peak2"])))
    return (
        f"{text}; the {'main ' * (len(peaks) > 2)}bottleneck, between {percent(a)} and "
        f"{percent(b)} of the trees, is where {_describe_move(bottleneck)} "
        f"(κ = {bottleneck['kappa_value']:.2g})."
    )


def _describe_move(edge: dict[str, Any]) -> str:
    moved = edge["moved"].removeprefix("all but ")
    if moved == ONLY_TIMES:
        return "only node times change"
    clade = f"({listing(moved.split(', '), 4)})"
    return f"{clade} moves" if moved == edge["moved"] else f"the clade {clade} is rerooted"


def _describe_edge(edge: dict[str, Any]) -> str:
    return (
        f"κ = {edge['kappa_value']:.3g} where {_describe_move(edge)}, between topology "
        f"{_describe_end(edge, 1)} and topology {_describe_end(edge, 2)}"
    )


def _describe_peak(peak: dict[str, Any]) -> str:
    shares = [percent(share) for name, share in peak.items() if name.startswith("share_in_chain")]
    text = f"Peak {peak['peak']} holds {peak['share']:.1%} of the trees"
    if len(shares) > 1:
        text += f" (by chain: {listing(shares, 8)})"
    text += f"; its summit is topology {peak['summit']} ({peak['summit_frequency']:.1%})."
    if peak["valley_frequency"]:
        text += f" The best path to a higher summit dips to {peak['valley_frequency']:.2%}."
    elif peak["summit"]:
        text += " No path within the graph leads to a higher summit."
    return text


def _describe_end(edge: dict[str, Any], end: int) -> str:
    peak = f", peak {edge[f'peak{end}']}" if edge[f"peak{end}"] >= 0 else ""
    return f"{edge[f'topology{end}']} ({edge[f'frequency{end}']:.2%}{peak})"
