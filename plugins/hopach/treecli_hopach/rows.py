"""Distances between the rows of a table."""

import numpy as np

from treecli.api import (
    Context,
    Floats,
    InputError,
    Points,
    kernel,
    require_memory,
    spans,
    squared_gap,
)

USE_A_SAMPLE = "leave out --exact and R's rules, so that a sample is clustered"

_PRODUCTS_PER_BLOCK = 1 << 27
_CELLS_PER_BLOCK = 1 << 18
_TILE = 16  # Rows that share each fetch of another row.
_PARALLEL = 1e-28  # Rounding leaves less than this between proportional rows.


def prepare_table(points: Points, measure: str) -> Floats:
    """`prepare`, refusing a row that has no such distance."""
    prepared = prepare(points.values, measure)
    if measure != "euclidean" and not (defined := prepared.any(axis=1)).all():
        raise InputError(
            f"{points.source or 'the table'}: row {points.rows[int(defined.argmin())]} is "
            f"{'all zeros' if measure == 'cosine' else 'constant'}, so it has no {measure} with "
            "other rows; remove it or use --metric euclidean"
        )
    return prepared


def distances_within(context: Context, prepared: Floats, measure: str) -> Floats:
    """The exactly symmetric matrix of `distances`."""
    count = len(prepared)
    require_memory(9 * count**2, f"the distances between {count:,} rows", USE_A_SAMPLE)
    step = max(_TILE, min(_PRODUCTS_PER_BLOCK // prepared.size, _CELLS_PER_BLOCK // count))
    parts, matrix = spans(count, step), np.empty((count, count))
    blocks = context.map(_lower_block, (prepared, measure), parts, "distances")
    for span, block in zip(parts, blocks, strict=True):
        matrix[span, : span.stop], matrix[: span.stop, span] = block, block.T
    return matrix


def distances(a: Floats, b: Floats, measure: str) -> Floats:
    """Euclidean distance, one minus the cosine, or one minus Pearson's correlation."""
    squares = squared_distances(a, b)
    if measure == "euclidean":
        return np.sqrt(squares, out=squares)
    return np.where(squares > _PARALLEL, squares / 2, 0)


def prepare(values: Floats, measure: str) -> Floats:
    """Rows whose squared distance is twice one minus their cosine or correlation, if asked."""
    if measure == "correlation":
        values = values - values[:, :1]  # So that a constant row becomes exactly zero.
        values -= values.mean(axis=1, keepdims=True)
    if measure != "euclidean":
        norms = np.linalg.norm(values, axis=1, keepdims=True)
        values = values / np.where(norms > 0, norms, 1)
    return np.array(values, np.float64, order="C")


def squared_distances(a: Floats, b: Floats) -> Floats:
    out = np.empty((len(a), len(b)))
    _fill_squares(a, b, out)
    return out


def _lower_block(shared: tuple[Floats, str], span: slice) -> Floats:
    prepared, measure = shared
    return distances(prepared[span], prepared[: span.stop], measure)


@kernel
def _fill_squares(a: Floats, b: Floats, out: Floats) -> None:
    # Differences, not dot products: copies must be at exactly 0, and ties must stay ties.
    for tile in range(0, len(a), _TILE):
        for other in range(len(b)):
            for row in range(tile, min(tile + _TILE, len(a))):
                out[row, other] = squared_gap(a[row], b[other])
