"""From rows to a tree: screening, centring and scaling, all learnt from those rows alone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from treecli.api import Context, Floats, InputError, Ints, spans
from treecli_treelets.importance import COLLINEAR, targeted
from treecli_treelets.transform import Tree

Answer = TypeVar("Answer")
_COVARIANCE_BYTES_AT_ONCE = 1.2e9


class Response(NamedTuple):
    """What to predict: one column of numbers, or an indicator column for each class."""

    columns: Floats
    classes: Sequence[str]
    """Their names; none for numbers."""

    def of(self, rows: Ints) -> "Response":
        return self._replace(columns=self.columns[rows])

    @property
    def contrasts(self) -> Floats:
        """The rows to regress on: of two classes one says all."""
        return self.columns.T[-1:] if self.columns.shape[1] == 2 else self.columns.T


class Settings(NamedTuple):
    absolute: bool = False
    standardise: bool = False
    keep: int | None = None
    screen: Literal["targeted", "univariate"] = "univariate"
    collinear: float = COLLINEAR

    def size(self, rows: Floats) -> int:
        """How many of the rows' variables a fit uses."""
        return min(len(rows[0]), self.keep or len(rows[0]))


@dataclass(frozen=True)
class Fit:
    """A tree over some `columns` of a table, and how to prepare rows for it."""

    columns: Ints
    means: Floats
    scales: Floats
    tree: Tree

    def prepare(self, rows: Floats) -> Floats:
        return (rows[:, self.columns] - self.means) / self.scales


def fit(
    rows: Floats, settings: Settings, response: Response | None = None, merges: int | None = None
) -> Fit:
    """Screen, and grow the tree or its first `merges`. A constant correlates with nothing."""
    constant = (rows == rows[0]).all(axis=0)
    means = np.where(constant, rows[0], rows.mean(axis=0))
    centred = rows - means
    spreads = np.where(constant, 1, np.sqrt(np.einsum("ij,ij->j", centred, centred)))
    columns = np.arange(len(means))
    if settings.keep is not None and settings.keep < len(columns):
        if response is None:
            merit = spreads * ~constant
        elif settings.screen == "univariate":
            merit = _explained(centred / spreads, response)
        else:
            scores = [targeted(centred, y, settings.collinear).scores for y in response.contrasts]
            merit = np.abs(scores).max(axis=0).round(9)
        columns = np.sort(np.argsort(-merit, kind="stable")[: settings.keep])
        centred = centred[:, columns]
    scaled = settings.standardise & ~constant
    scales = np.where(scaled, spreads / np.sqrt(len(rows) - 1), 1)[columns]
    centred /= scales
    return Fit(columns, means[columns], scales, Tree.of_centred(centred, settings.absolute, merges))


def varying_columns(rows: Floats, names: Sequence[str]) -> Ints:
    """The columns that are not constant, checked to have a variance that can be computed."""
    with np.errstate(over="ignore"):
        ranges = np.ptp(rows, axis=0)
    for column in np.flatnonzero((ranges > 1e100) | ((ranges > 0) & (ranges < 1e-100))).tolist():
        raise InputError(
            f"column {names[column]} spans {ranges[column]:.3g}, which is too extreme for its "
            "variance to be computed; rescale it"
        )
    return np.flatnonzero(ranges)


def map_fits(
    context: Context, function: Callable[[Any, Any], Answer], shared: Any, blocks: Sequence[Any],
    variables: int, label: str,
) -> Iterator[Answer]:  # fmt: skip
    """`context.map` for blocks that each grow a tree, with few large covariances held at once."""
    for part in spans(len(blocks), _COVARIANCE_BYTES_AT_ONCE / (4 * variables**2)):
        yield from context.map(function, shared, blocks[part], label)


def _explained(unit_columns: Floats, response: Response) -> Floats:
    """Ranks columns as the squared correlation, or for classes the F ratio, does."""
    sums = (response.columns.T @ unit_columns) ** 2
    counts = np.maximum(response.columns.sum(axis=0), 1) if response.classes else np.ones(1)
    return np.round((1 / counts) @ sums / (sums.max() or 1), 12)
