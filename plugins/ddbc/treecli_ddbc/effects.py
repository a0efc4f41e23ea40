"""Stage 3: the divergence split by cluster, and what each cluster is."""

from typing import Any

import numpy as np

from treecli.api import (
    Context,
    InputError,
    Ints,
    Labels,
    Points,
    Result,
    Table,
    TreeSet,
    counted,
    percent,
)
from treecli_ddbc import explaining
from treecli_ddbc.plots import Layout, clusters_plot, decomposition_plot, distribution_plot
from treecli_ddbc.tables import depths, indices, numbers, titles_of
from treecli_ddbc.views import View

_MOST_DESCRIBED = 10
# A contrast needs more than a handful of points on each side.
_FEWEST_INSIDE, _FEWEST_OUTSIDE, _LEAST_SHARE_OUTSIDE = 5, 10, 0.1


def decompose(
    context: Context, discrepancy: Table, labels: Labels, layout: Layout | None, view: View | None
) -> Result:
    """See the step `ddbc-effects`."""
    delta, weights = depths(discrepancy), numbers(discrepancy, "weight")
    titles = titles_of(discrepancy)
    jsd = round(float(weights @ numbers(discrepancy, "discrepancy")), 14)
    sides, clusters = indices(discrepancy, "label", 2), _cluster_numbers(discrepancy, labels)
    count = int(clusters.max(initial=-1)) + 1

    def totals(values: np.ndarray) -> np.ndarray:
        """For each cluster, and then for the rest."""
        return np.roll(np.bincount(clusters + 1, values, count + 1), -1)

    shares = totals(weights * delta) / (weights @ delta or 1)
    parts = Table(
        {
            "cluster": np.append(np.arange(count), -1),
            "size": totals(np.ones(len(sides))).astype(int),
            "n_x": totals(1 - sides).astype(int),
            "n_y": totals(sides).astype(int),
            "contribution": jsd * shares,
            "share": shares,
            "weight": totals(weights),
            "weight_y": totals(weights * sides),
        }
    )
    found = [
        {name: parts[name][index].item() for name in parts.columns}
        for index in np.flatnonzero(parts["size"][:-1])
    ]
    outputs: dict[str, Any] = {"effects": parts}
    described = sorted(found, key=lambda each: -each["share"])[:_MOST_DESCRIBED]
    noun = "tree" if view and isinstance(view.items, TreeSet) else "point"
    said = [_in_words(each, np.bincount(sides, minlength=2), titles, noun) for each in described]
    if view and found:
        for each in found:
            each |= {"splits": [], "lengths": []} if noun == "tree" else {"columns": []}
        for index, each in enumerate(described):
            reason = _explain(context, view, each, clusters == each["cluster"], sides, titles)
            said[index] = f"{said[index]} {reason}".strip()
        outputs |= _representatives(context, view, clusters, found)
        outputs["contrast"] = _contrasts(found)
    if len(found) > len(said):
        said.append(f"{counted(len(found) - len(said), 'cluster')} more contribute less.")
    threshold = numbers(discrepancy, "threshold")[0] if "threshold" in discrepancy.columns else None
    plots = {"clusters": clusters_plot(layout, clusters, parts, titles)} if layout else {}
    plots["distribution"] = distribution_plot(delta, weights, threshold)
    plots["decomposition"] = decomposition_plot(parts, titles)
    data = {"jsd": jsd, "clusters": found, "unclustered": float(parts["contribution"][-1])}
    return Result(data, outputs, said or ["No region stands out."], plots)


def _cluster_numbers(discrepancy: Table, labels: Labels) -> Ints:
    if not len(discrepancy):
        raise InputError("the discrepancy table has no rows")
    names = list(discrepancy.columns.get("name", map(str, range(len(discrepancy)))))
    in_order = len(labels) == len(names) and list(labels.rows or names) == names
    values = labels.values if in_order else labels.of(Points(np.empty((len(names), 0)), names, []))
    try:
        clusters = np.asarray(values).astype(np.int64)
    except (ValueError, OverflowError):
        clusters = np.array([-2])
    if clusters.min() < -1 or clusters.max() >= len(names):
        raise InputError(
            f"{labels.source or 'the labels'}: number clusters from 0, with -1 for none"
        )
    return clusters


def _in_words(cluster: dict[str, Any], sizes: Ints, titles: tuple[str, str], noun: str) -> str:
    x, y = (
        f"{count:,} of {title} ({percent(count / max(size, 1))})"
        for title, count, size in zip(titles, (cluster["n_x"], cluster["n_y"]), sizes, strict=True)
    )
    return (
        f"Cluster {cluster['cluster']} gives {percent(cluster['share'])} of the divergence, with "
        f"{counted(cluster['size'], noun)}: {x} and {y}."
    )


def _explain(
    context: Context,
    view: View,
    cluster: dict[str, Any],
    inside: np.ndarray,
    sides: Ints,
    titles: tuple[str, str],
) -> str:
    """Add to `cluster` what sets it apart from the rest; from the other sample, if few are left."""
    outside, others = ~inside, "the rest"
    if outside.sum() < max(_FEWEST_OUTSIDE, _LEAST_SHARE_OUTSIDE * len(sides)):
        other = int(2 * cluster["weight_y"] < cluster["weight"])
        inside, outside, others = inside & (sides != other), sides == other, titles[other]
    # Trees that lack taxa are contrasted in pairs, so the other side is as small as the cluster.
    paired = isinstance(view.items, TreeSet) and not view.items.complete
    if (
        inside.sum() < (_FEWEST_OUTSIDE if paired else _FEWEST_INSIDE)
        or outside.sum() < _FEWEST_OUTSIDE
    ):
        return ""
    cluster |= explaining.contrast(context, view, inside, outside) | {"against": others}
    return explaining.in_words(cluster, "the cluster", others, by_topology=view.ignores_lengths)


def _representatives(
    context: Context, view: View, clusters: Ints, found: list[dict[str, Any]]
) -> dict[str, TreeSet]:
    if not isinstance(trees := view.items, TreeSet):
        return {}
    medoids = [explaining.medoid(context, view, clusters == each["cluster"]) for each in found]
    for each, index, tree in zip(found, medoids, trees[medoids].newick(), strict=True):
        each |= {"representative": trees.labels[index], "tree": tree}
    return {"representatives": trees[medoids]}


def _contrasts(found: list[dict[str, Any]]) -> Table:
    """A row for each split, length or column that sets a cluster apart."""
    rows = [
        {**row, "group": each["cluster"], "kind": kind[:-1], "taxa": ",".join(row.get("taxa", ()))}
        for each in found
        for kind in ("splits", "lengths", "columns")
        for row in each.get(kind, [])
    ]
    what = "column" if "columns" in found[0] else "taxa"
    names = "group", "kind", what, "inside", "outside", "effect"
    return Table({name: [row[name] for row in rows] for name in names})
