"""Summaries of distances and coordinates that maps and clusterings share."""

import numpy as np

from treecli.kernels.arrays import Floats


def mean_filled(distances: Floats, axis: int | None = None) -> Floats:
    """With the mean distance for each NaN: the mean of all, or with `axis` 1 that of its row.

    Trees that share too few taxa have no distance. Where none is known, the mean is 0.
    """
    unknown = np.isnan(distances)
    if not unknown.any():
        return distances
    known = np.maximum((~unknown).sum(axis, keepdims=True), 1)
    return np.where(unknown, np.nansum(distances, axis, keepdims=True) / known, distances)


def share_between(values: np.ndarray, groups: np.ndarray) -> float | None:
    """The share of the variance of (items, columns) `values` that lies between the groups' means.

    None where that says nothing: for one group, a group for each item, or equal items.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    centred = values - values[:1]  # Equal items leave exact zeros.
    if not 1 < len(sizes) < len(group) or not centred.any():
        return None
    centred = (centred - centred.mean(axis=0)) / abs(centred).max()
    between = sum((np.bincount(group, column) ** 2 / sizes).sum() for column in centred.T)
    return float(between / (centred**2).sum())
