"""Ordinary principal components of the log map at the Fréchet mean."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from treecli.api import (
    Context,
    Floats,
    GeodesicMetric,
    InputError,
    Ints,
    Labels,
    Points,
    Result,
    Table,
    TreeSet,
    clade_names,
)
from treecli_pca.directions import directions, free_coordinates
from treecli_pca.eigen import leading_axes
from treecli_pca.plots import MOST_LOADINGS, groups_of, loadings_plot, map_plot
from treecli_pca.projecting import MOSTLY_OUTLIERS, dominance

_MOST_DRAWN = 4
_MOST_NAMES = 100_000_000  # Of taxa, in the table of loadings: one ladder of 20,000 taxa.


class Tangent(NamedTuple):
    """A fitted tangent PCA.

    Attributes:
        trees: The trees that it was fitted to.
        own: (edges × dimension, components) loadings of the mean's inner, then pendant, edges.
        free: (splits × dimension, components) loadings of the splits of `trees` that it lacks.
        origin: What is taken from the components to centre them.
        shares: Of the total variance, in each component.
    """

    metric: GeodesicMetric
    trees: TreeSet
    mean: TreeSet
    own: Floats
    free: Floats
    origin: Floats
    shares: Floats

    def transform(self, trees: TreeSet) -> Floats:
        """The components of any trees on the same taxa."""
        own, free = _coordinates(self.metric, self.mean, trees)
        known, size = self.trees.find(trees.splits), trees.dimension
        unseen = np.zeros((1, size, len(self.shares)))
        loadings = np.vstack([self.free.reshape(-1, *unseen.shape[1:]), unseen])[known]
        along_own = np.einsum("ij,kj->ik", own, self.own.T.copy())
        return np.asarray(along_own + free @ loadings.reshape(-1, len(self.shares)) - self.origin)


def _coordinates(metric: GeodesicMetric, mean: TreeSet, trees: TreeSet) -> tuple[Floats, csr_array]:
    found = directions(metric, mean, trees)
    return found.own.reshape(len(trees), -1), free_coordinates(trees, found.free)


def fit_tangent(context: Context, trees: TreeSet, metric: GeodesicMetric, count: int) -> Tangent:
    """The first `count` components; those beyond the data's rank are zero."""
    if len(trees) < 2:
        raise InputError(f"{trees.place(0)} is the only tree, and components need two or more")
    mean = context.component("estimator", "frechet").estimate(context, trees, metric).tree
    own, free = _coordinates(metric, mean, trees)
    own_centre, free_centre, width = own.mean(axis=0), free.mean(axis=0), own.shape[1]
    own -= own[0].copy()  # So that equal trees leave exact zeros.
    own -= own.mean(axis=0)

    def times(columns: Floats) -> Floats:
        scores = own @ columns[:width] + free @ columns[width:]
        scores -= scores.mean(axis=0)
        return np.vstack([own.T @ scores, free.T @ scores])

    values, axes = leading_axes(times, width + free.shape[1], count)
    total = (own**2).sum() + (free.data**2).sum() - len(trees) * free_centre @ free_centre
    origin = np.r_[own_centre, free_centre] @ axes
    return Tangent(metric, trees, mean, axes[:width], axes[width:], origin, values / (total or 1))


def tangent_components(
    context: Context, trees: TreeSet, metric: GeodesicMetric, count: int, groups: Labels | None
) -> Result:
    """See the step `tangent-pca`."""
    colours = groups_of(trees, groups)
    # The mean has splits like any one tree's, so this foresees most refusals.
    _require_nameable(trees.split_sizes(trees.ids[: trees.offsets[1]]))
    fitted = fit_tangent(context, trees, metric, count)
    names = [f"pc{index + 1}" for index in range(count)]
    points = Points(fitted.transform(trees), trees.labels, names)
    table, edges, loadings = _loadings(fitted, names)
    leading = [edges[edge] for edge in abs(loadings).argmax(axis=0)]
    titles = [f"{name} ({share:.1%})" for name, share in zip(names, fitted.shares, strict=True)]
    outlying = dominance(trees, points.values[:, 0], "component 1")
    findings = [
        f"Component {index + 1} explains {share:.1%} of the variance"
        f"{MOSTLY_OUTLIERS if outlying and index == 0 else ''}; its largest loading "
        f"({(loadings[:, index] ** 2).max():.0%} of it) is on the edge to {leading[index]}."
        for index, share in enumerate(fitted.shares[:_MOST_DRAWN])
        if share > 0
    ]
    findings[1:1] = outlying
    axes = [
        title + f"\nlargest loading: {edge}" * bool(share > 0)
        for title, edge, share in zip(titles, leading, fitted.shares, strict=True)
    ]
    caption = "The trees' directions from their mean, on the first components. Outliers are named."
    return Result(
        {"explained": fitted.shares},
        {"points": points, "loadings": table, "mean": fitted.mean},
        findings or ["All trees are the same point, so there is no variance to explain."],
        {
            "components": map_plot(caption, points.values, axes, colours, trees.labels),
            "loadings": loadings_plot(edges, loadings, titles[:_MOST_DRAWN]),
        },
    )


def _require_nameable(sizes: Ints) -> None:
    if sizes.sum() > _MOST_NAMES:
        raise InputError(
            f"the loadings name each split by its taxa, which takes {sizes.sum():,} names, and the "
            f"limit is {_MOST_NAMES:,}; choose some taxa with --keep-taxa, or use `treecli mds`"
        )


def _loadings(fitted: Tangent, names: list[str]) -> tuple[Table, list[str], Floats]:
    """A row for each edge and number on it: the table, short names for its rows, and its values."""
    mean, size = fitted.mean, fitted.mean.dimension
    free = fitted.free.reshape(-1, size, len(names))
    used = np.flatnonzero(abs(free).max(axis=(1, 2)) > 1e-12)
    _require_nameable(np.r_[mean.split_sizes(mean.ids), fitted.trees.split_sizes(used)])
    edges = [
        *(("inner", clade) for clade in mean.clades(mean.ids)),
        *(("pendant", (taxon,)) for taxon in mean.taxa),
        *(("absent", clade) for clade in fitted.trees.clades(used)),
    ]
    rows = [(kind, clade, number) for kind, clade in edges for number in range(size)]
    values = np.vstack([fitted.own, free[used].reshape(-1, len(names))])
    columns: dict[str, Any] = {
        "split": [",".join(clade) for _, clade, _ in rows],
        "edge": [kind for kind, _, _ in rows],
        **({"coordinate": [number for _, _, number in rows]} if size > 1 else {}),
    }
    # Most rows are rare splits that no sentence or plot shows, and naming is dear.
    shown = np.unique(np.argsort(-abs(values), axis=0, kind="stable")[:MOST_LOADINGS]).tolist()
    short = [""] * len(rows)
    for row, name in zip(shown, clade_names([rows[row][1] for row in shown], 2), strict=True):
        short[row] = name + (f"[{rows[row][2]}]" if size > 1 else "")
    return Table(columns | dict(zip(names, values.T, strict=True))), short, values
