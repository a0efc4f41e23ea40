"""The step's tables, sentences and plots."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from treecli.api import (
    Context,
    Distances,
    Labels,
    Plot,
    Points,
    Result,
    Table,
    TreeSet,
    common_folder,
    counted,
    listing,
    percent,
    share_between,
    with_and,
)
from treecli_hopach import bootstrap, plots
from treecli_hopach.analysis import Clustering
from treecli_hopach.fitting import FAR
from treecli_hopach.levels import labels_of
from treecli_hopach.placing import OUTLIER
from treecli_hopach.spaces import Items

_DESCRIBED_CLUSTERS = 12
_LISTED_SIZES = 6
_FEW_ITEMS = 10
_FEW_TOPOLOGIES = 15  # All those of five taxa.
_VIEWS = ("topology", "lengths")
_FOLLOWS_MISSINGNESS = 0.25  # Of the variance, as for a correlation of 0.5.


def describe(context: Context, items: Items, found: list[Clustering], replicates: int) -> Result:
    """The first view in full, and the labels of each."""
    names = items.labels if isinstance(items, TreeSet) else items.rows
    noun = {TreeSet: "tree", Points: "row", Distances: "item"}[type(items)]
    missing = None
    if isinstance(items, TreeSet) and not items.complete:
        missing = (~items.present).sum(axis=1)
    first, hierarchy, members = found[0], found[0].hierarchy, found[0].fit.members
    views = {each.space.view: _facts(each, names, missing) for each in found}
    data = {
        "labels": first.labels,
        **views[first.space.view],
        "mss": hierarchy.mss[hierarchy.main],
        "medoids": first.medoids,
        "order": np.append(members[hierarchy.order], first.fit.outliers),
        "final_order": np.append(members[hierarchy.final_order], first.fit.outliers),
        "view": first.space.view,
        "views": views,
    }
    labels = {each.space.view: Labels(each.labels, names) for each in found}
    outputs = {"labels": labels[first.space.view], **_tables(first, names, missing)}
    outputs |= {view: labels[view] for view in _VIEWS if view in labels}
    findings = [_verdict(found, noun)]
    for each in found:
        findings += _remarks(each, views[each.space.view], noun, each is first)
    result = Result(data, outputs, findings, _plots(first, noun))
    if isinstance(items, TreeSet):
        _add_trees(context, result, items, first)
    if replicates:
        _add_membership(context, result, first, names, noun, replicates)
    if not data["structure"] and len(hierarchy.levels) > 1 and not hierarchy.main:
        result.findings.append("To divide them anyway, use --level 2 or higher.")
    return result


def _facts(found: Clustering, names: Sequence[str], missing: np.ndarray | None) -> dict[str, Any]:
    hierarchy, labels = found.hierarchy, found.labels
    share = (
        None if missing is None else share_between(missing[labels >= 0, None], labels[labels >= 0])
    )
    return {
        "structure": len(found.sizes) > 1,
        "sizes": found.sizes,
        "level": hierarchy.main + 1,
        "silhouette": hierarchy.silhouettes[hierarchy.main].mean(),
        "metric": found.space.measure,
        "outliers": [names[at] for at in np.flatnonzero(labels == OUTLIER).tolist()],
        "sampled": found.sampled,
        "missingness": share,
        "clusters_if_independent": found.fit.if_independent,
    }


def _tables(found: Clustering, names: Sequence[str], missing: np.ndarray | None) -> dict[str, Any]:
    hierarchy, labels, apart = found.hierarchy, found.hierarchy.labels, found.fit.outliers
    widths, order = hierarchy.silhouettes[hierarchy.main], hierarchy.final_order
    levels: dict[str, Any] = {
        "level": np.arange(len(hierarchy.levels)) + 1,
        "clusters": [len(level) for level in hierarchy.levels],
        "mss": hierarchy.mss,
        "silhouette": [float(each.mean()) for each in hierarchy.silhouettes],
        "main": np.arange(len(hierarchy.levels)) == hierarchy.main,
    }
    clusters: dict[str, Any] = {
        "cluster": np.arange(len(found.sizes)),
        "path": [each.path for each in hierarchy.levels[hierarchy.main]],
        "size": found.sizes,
        "medoid": [names[medoid] for medoid in found.medoids],
        "silhouette": np.bincount(labels, widths) / np.bincount(labels),
    }
    if missing is not None:
        clusters["missing_taxa"] = np.bincount(found.labels + 1, missing)[1:] / found.sizes

    def in_order(values: Any, of_outliers: Any = OUTLIER) -> np.ndarray:
        return np.append(np.asarray(values)[order], np.full(len(apart), of_outliers))

    items: dict[str, Any] = {
        "name": [names[item] for item in np.append(found.fit.members[order], apart).tolist()],
        "cluster": in_order(labels),
        "silhouette": in_order(widths, 0.0),
        "path": in_order(hierarchy.paths, "").tolist(),
    }
    for at, level in enumerate(hierarchy.levels, 1):
        items[f"level_{at}"] = in_order(labels_of(level))
    return {"clusters": Table(clusters), "hierarchy": Table(items), "levels": Table(levels)}


def _by(found: Clustering) -> str:
    return f" by {found.space.view}" if found.space.view in _VIEWS else ""


def _clusters(found: Clustering) -> str:
    if len(found.sizes) == 1:
        return "no clusters"
    sizes = with_and(f"{size:,}" for size in found.sizes)
    if len(found.sizes) > _LISTED_SIZES:
        sizes = f"{found.sizes.min():,} to {found.sizes.max():,}"
    width = found.hierarchy.silhouettes[found.hierarchy.main].mean()
    return f"{len(found.sizes):,} clusters of {sizes} (mean silhouette {width:.2f})"


def _verdict(found: list[Clustering], noun: str) -> str:
    first, count = found[0], len(found[0].labels)
    if count == 1:
        return f"No structure: there is only one {noun}, with the label 0."
    if len(first.sizes) > 1:
        opening = f"{_by(first).strip().capitalize()} the" if _by(first) else "The"
        text = f"{opening} {counted(count, noun)} form {_clusters(first)}"
    else:
        views = " or".join(_by(each) for each in reversed(found) if len(each.sizes) == 1)
        text = f"No structure: the {counted(count, noun)} form no separated clusters{views}"
        text += ", though so few seldom can" * (count < _FEW_ITEMS)
    if apart := int((first.labels == OUTLIER).sum()):
        text += f"; {counted(apart, 'outlier')} {'is' if apart == 1 else 'are'} set apart"
    for other in found[1:]:
        if len(first.sizes) > 1 or len(other.sizes) > 1:
            text += f". By {other.space.view} they form {_clusters(other)}"
    if first.sampled:
        text += f". A sample of {first.sampled:,} was clustered and the rest placed"
    if first.fit.if_independent:
        text += (
            f". That takes their order for a chain's; if it means nothing (--sampling "
            f"independent), there are {first.fit.if_independent} clusters{_by(first)}"
        )
    return text + "."


def _remarks(found: Clustering, facts: dict[str, Any], noun: str, is_first: bool) -> list[str]:
    remarks = []
    if outliers := facts["outliers"]:
        remarks.append(
            f"Outliers{_by(found)}, with the label -1, lie over {FAR} times as far from their "
            f"nearest cluster's medoid as nine in ten of its {noun}s: {listing(outliers)}."
        )
    if found.fit.if_independent and not is_first:
        remarks.append(
            "If the order means nothing (--sampling independent), there are "
            f"{found.fit.if_independent} clusters{_by(found)}."
        )
    if (share := facts["missingness"]) is not None:
        caution = ", so they may show only what is missing" * (share >= _FOLLOWS_MISSINGNESS)
        remarks.append(
            f"The clusters explain {percent(share)} of the variance in how many taxa a tree lacks"
            f"{caution}."
        )
    return remarks


def _plots(found: Clustering, noun: str) -> dict[str, Plot]:
    hierarchy, labels = found.hierarchy, found.hierarchy.labels
    measure = f"{found.space.measure or 'given'} distance"
    figures = {
        "distances": Plot(
            f"Distances{_by(found)}{' in the sample' * bool(found.sampled)}, in the order of the "
            "hierarchy. Clusters are dark squares on the diagonal.",
            partial(
                plots.heat_map, matrix=found.fit.splitter.matrix, order=hierarchy.final_order,
                labels=labels, noun=noun, measure=measure,
            ),
            (6.4, 5.2),
        )
    }  # fmt: skip
    if len(found.sizes) > 1:
        figures["silhouettes"] = Plot(
            "Silhouettes: near 1 inside a cluster, near 0 between two. The mean is dashed.",
            partial(plots.silhouettes, widths=hierarchy.silhouettes[hierarchy.main], labels=labels),
        )
    return figures


def _add_trees(context: Context, result: Result, trees: TreeSet, found: Clustering) -> None:
    result.outputs["medoid_trees"] = trees[found.medoids]
    if len(found.sizes) == 1:
        counts = np.bincount((trees.unrooted() if trees.root_is_guessed else trees).topologies[1])
        if "topology" in result.outputs and 1 < len(counts) <= min(_FEW_TOPOLOGIES, len(trees) / 5):
            result.findings.append(
                f"There are only {len(counts)} topologies, the commonest in "
                f"{percent(counts.max() / len(trees))} of the trees, but they are too close for a "
                "gap between them; `splits` gives their frequencies."
            )
        return
    if 1 < len(trees.sources) <= len(trees) // 2:
        result.findings.append(_files(trees, found))
    inside = found.labels != OUTLIER
    contrast = context.run(
        "contrast",
        trees=trees if inside.all() else trees[inside],
        groups=Labels(found.labels[inside]),
        chance=False,
    )
    result.data["contrast"] = contrast["groups"]
    result.outputs["contrast"] = contrast.outputs["contrast"]
    lines = contrast.findings[:_DESCRIBED_CLUSTERS]
    result.findings += [re.sub("^Group", "Cluster", line) for line in lines]


def _files(trees: TreeSet, found: Clustering) -> str:
    """Whether the clusters are merely the files."""
    sources, folder, parts = trees.records["source"], common_folder(trees.sources), []
    for label in range(min(len(found.sizes), _DESCRIBED_CLUSTERS)):
        counts = Counter(sources[found.labels == label].tolist()).most_common(2)
        shares = [
            f"{percent(count / found.sizes[label])} {source.removeprefix(folder)}"
            for source, count in counts
        ]
        parts.append(f"cluster {label} is {' and '.join(shares)}")
    return f"By file, {'; '.join(parts)}."


def _add_membership(
    context: Context, result: Result, found: Clustering, names: Sequence[str], noun: str, count: int
) -> None:
    shares = bootstrap.membership(context, found.space.resampler(), found.medoids, count)
    columns = [f"cluster_{at}" for at in range(shares.shape[1])]
    result.outputs["membership"] = Points(shares, names, columns)
    shares, labels = shares[found.labels >= 0], found.labels[found.labels >= 0]
    result.findings.append(
        f"In the bootstrap a {noun} is nearest to its own medoid "
        f"{percent(shares[np.arange(len(labels)), labels].mean())} of the time."
    )
    result.plots["membership"] = Plot(
        "Bootstrap membership: a column an item, coloured by the clusters that it joins.",
        partial(plots.membership, shares=shares, labels=labels),
    )
