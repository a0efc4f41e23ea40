"""The ways in which sets are looked at. Each places the trees in a Euclidean space.

A difference between sets is then one between their centroids. The energy statistic of a distance
d is the case where the squared Euclidean distances are d (Székely and Rizzo 2013), and RF is the
squared distance between vectors of split indicators.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from treecli.api import (
    Context,
    Floats,
    Ints,
    Metric,
    TreeSet,
    View,
    edge_sizes,
    mean_filled,
    offsets_of,
    spans,
)
from treecli_twosample.units import Units

ROOT = "root"

_USUAL = 0.5  # The share of the trees that must have an edge for its length to be compared.
_DENSE = 1 / 32  # A column held by a greater share of the units is faster as a dense one.
_COLUMNS_AT_ONCE = 2048
_CELLS_AT_ONCE = 1 << 18
_FEWEST_LANDMARKS = 12


@dataclass(frozen=True, eq=False)
class Look:
    """The pooled trees as `coordinates`, dense or sparse, or else by their squared distances."""

    view: str
    name: str
    coordinates: Any = None
    squares: Floats | None = None

    def gram(self, units: Units) -> Floats:
        """Inner products between the units' centroids, about the mean of these."""
        if self.squares is not None:
            gram = -0.5 * units.sum(units.sum(self.squares[np.ix_(units.trees, units.trees)]), 1)
        else:
            layout = np.ones(len(units.trees), np.float32), units.trees, offsets_of(units.sizes)
            shape = len(units.sizes), self.coordinates.shape[0]
            gram = _products((sparse.csr_array(layout, shape) @ self.coordinates).astype(float))
        gram /= np.outer(units.sizes, units.sizes)
        rounding = 1e-11 * abs(gram.diagonal()).sum()
        gram -= gram.mean(axis=0)
        gram -= gram.mean(axis=1, keepdims=True)
        return gram if gram.trace() > rounding else 0 * gram


def looks_of(context: Context, view: View, is_named: bool, most_trees: int) -> list[Look]:
    """The view's distance; for lengths also the usual edges' own lengths, their spread, and ages.

    A geodesic distance is swayed by topology and by the longest edges; those are not.
    """
    trees, name = view.trees, view.metric.name
    if view.name == "topology" and trees.complete and not is_named:
        return [Look(view.name, name, _by_split(trees, np.ones(len(trees.ids), np.int8)))]
    if view.name == "topology" and len(trees) <= most_trees and not is_named:
        return [Look(view.name, name, squares=_of_matched_pairs(context, trees))]
    if len(trees) <= most_trees:
        looks = [Look(view.name, name, squares=distances(context, view.metric, trees))]
    else:
        looks = [Look(view.name, name, _embedded(context, view, most_trees**2 // 4))]
    if view.name == "lengths" and not is_named:
        edges = edge_coordinates(trees)
        looks += [Look(view.name, "edges", edges), Look(view.name, "spread", radii(edges)[:, None])]
        if trees.dated:
            inner, _, root = trees.heights()
            looks.append(Look(view.name, "ages", _standardised(trees, inner, root[:, None])))
    return looks


def edge_coordinates(trees: TreeSet) -> Floats:
    """(trees, edges) the standardised lengths of the tips and of the usual inner edges."""
    tips = np.where(trees.present, edge_sizes(trees.pendant), np.nan)
    return _standardised(trees, edge_sizes(trees.lengths), tips)


def radii(coordinates: Floats) -> Floats:
    """How unusual each tree is: the root mean square of the coordinates that it has."""
    counts = np.maximum(np.count_nonzero(coordinates, axis=1), 1)
    squares = np.einsum("ij,ij->i", coordinates, coordinates) / counts
    return np.asarray(np.sqrt(squares).round(5))  # Single precision must not order equal radii.


def root_look(trees: TreeSet) -> Look:
    """Where rooted trees have their roots."""
    largest = np.zeros(len(trees.ids), np.int8)
    largest[root_edges(trees)] = 1
    return Look(ROOT, ROOT, _by_split(trees, largest))


def root_edges(trees: TreeSet) -> Ints:
    """The last inner edge of each tree that has one. As the largest clade, it is below the root."""
    return trees.offsets[1:][np.diff(trees.offsets) > 0] - 1


def distances(context: Context, metric: Metric, a: TreeSet, b: TreeSet | None = None) -> Floats:
    """A pair that shares too few taxa has the mean distance, which favours no division."""
    return mean_filled(context.distances(metric, a, b))


def _by_split(trees: TreeSet, values: np.ndarray) -> Any:
    """(trees, splits), sparse, from a value for each inner edge."""
    return sparse.csr_array((values, trees.ids, trees.offsets), (len(trees), len(trees.splits)))


def _of_matched_pairs(context: Context, trees: TreeSet) -> Floats:
    """Stands for the squared distances between trees that come as all a(i), then all b(i).

    With s(i) = ±1 for a pair's labels, the energy statistic is Σ s(i) s(j) K(i, j), where
    K(i, j) = d(aᵢ, bⱼ) + d(bᵢ, aⱼ) - d(aᵢ, aⱼ) - d(bᵢ, bⱼ). Under RF that is twice the number of
    splits on which two pairs differ in the same way, less those in opposite ways. K |K| in its
    place favours pairs that agree in several splits, as when a taxon moves, over chance agreements.
    """
    matrix, pairs = distances(context, context.component("metric", "rf"), trees), len(trees) // 2
    nearer = matrix[:, pairs:] - matrix[:, :pairs]
    agreement = nearer[:pairs] - nearer[pairs:]
    return np.asarray(np.kron([[-1, 1], [1, -1]], agreement * abs(agreement)), np.float64)


def _embedded(context: Context, view: View, pairs: int) -> Floats:
    """Landmark scaling (de Silva and Tenenbaum 2004): every tree, placed by a few distances.

    The landmarks are drawn without regard to the labels, so a permutation test stays exact.
    """
    count = max(_FEWEST_LANDMARKS, pairs // len(view.trees))
    landmarks = np.sort(context.rng("landmarks").choice(len(view.trees), count, replace=False))
    context.note(
        f"{view.metric.name} distances go from every tree to a sample of {count:,} landmark trees; "
        "--exact uses all pairs"
    )
    squares = distances(context, view.metric, view.trees[landmarks], view.trees)
    products = squares[:, landmarks].mean(axis=1, keepdims=True) - squares
    products = (products - products.mean(axis=0)) / 2
    variances, axes = np.linalg.eigh(products[:, landmarks])
    # If the distances are not Euclidean, axes no longer than the imaginary ones are mostly error.
    kept = variances > max(-variances[0], 1e-9 * variances[-1], 0)
    return np.asarray(products.T @ (axes[:, kept] / np.sqrt(variances[kept])))


def _standardised(trees: TreeSet, inner: Floats, others: Floats) -> Floats:
    """A column of variance 1 for each usual split's `inner` values, and each column of `others`.

    A tree that lacks the edge has the mean, so that topology does not count. x / (x + typical x)
    is near ¼ ln x + c for ordinary values, and bounded for a few very long edges.
    """
    usual = np.flatnonzero(trees.split_frequencies() >= _USUAL)
    # In this unit any lengths fit single precision, and a power of two changes no digit.
    unit = 2.0 ** np.frexp(max(np.nanmax(others), inner.max(initial=0)))[1]
    values = np.full((len(usual) + others.shape[1] + 1, len(trees)), np.nan, np.float32)
    rows = np.full(len(trees.splits), -1, np.int32)  # The last row takes all other splits.
    rows[usual] = np.arange(len(usual))
    values[rows[trees.ids], trees.edge_trees] = np.divide(
        inner, unit, np.empty_like(inner, np.float32)
    )
    values = values[:-1]
    np.divide(others.T, unit, values[len(usual) :])
    for some in spans(len(values), _CELLS_AT_ONCE / len(trees)):
        values[some] = _scores(values[some].astype(float))
    return np.ascontiguousarray(values.T)


def _scores(values: Floats) -> Floats:
    known = ~np.isnan(values)
    values = np.where(known, values, 0).clip(0)
    counts = np.maximum(known.sum(axis=1, keepdims=True), 1)
    typical = (np.sqrt(values).sum(axis=1, keepdims=True) / counts) ** 2
    values /= np.maximum(values + typical, 1e-300)
    values = known * (values - values.sum(axis=1, keepdims=True) / counts)
    deviations = np.sqrt((values**2).sum(axis=1, keepdims=True) / counts)
    # Ages that are equal but for rounding must not be stretched into a difference.
    return np.asarray(values / np.where(deviations > 1e-6, deviations, np.inf))


def _products(rows: Any) -> Floats:
    """rows @ rows.T, dense."""
    if isinstance(rows, np.ndarray):
        return np.asarray(rows @ rows.T)
    columns = rows.tocsc()
    holders: Ints = np.diff(columns.indptr)
    rare = columns[:, np.flatnonzero(holders <= _DENSE * rows.shape[0])]
    gram: Floats = (rare @ rare.T).toarray()
    frequent = np.flatnonzero(holders > _DENSE * rows.shape[0])
    for some in spans(len(frequent), _COLUMNS_AT_ONCE):
        gram += _products(columns[:, frequent[some]].toarray())
    return gram
