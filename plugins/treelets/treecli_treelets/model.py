"""The fitted model that the command and the scikit-learn transformer share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from treecli.api import Bools, Context, Floats, InputError, Ints, counted
from treecli_treelets import selection
from treecli_treelets.chance import Chance
from treecli_treelets.fitting import Fit, Response, Settings, fit
from treecli_treelets.selection import Choice, Search

_MISSING = ("", "na", "n/a", "nan")
_CELLS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Model:
    """A fit, its level, and its leading vectors there as indices into `tree.variances`."""

    fit: Fit
    settings: Settings
    level: int
    leaders: Ints
    choice: Choice | None

    @property
    def places(self) -> Ints:
        return self.fit.tree.places[self.leaders]

    @property
    def energies(self) -> Floats:
        """Each leading vector's share of the variance."""
        variances = self.fit.tree.variances
        return variances[self.leaders] / float(variances[: self.fit.tree.size].sum())

    def vectors(self, most: int | None = None) -> Floats:
        return self.fit.tree.vectors(self.level, self.places[:most])

    def scores(self, rows: Floats) -> Floats:
        parts = np.array_split(rows, 1 + rows.size // _CELLS_AT_ONCE)
        rotated = (self.fit.tree.scores(self.fit.prepare(part), self.level) for part in parts)
        return np.vstack([part[:, self.places] for part in rotated])

    def restore(self, scores: Floats) -> Floats:
        """The `fit.columns` of the rows that have these scores, and 0 on all other vectors."""
        full = np.zeros((len(scores), self.fit.tree.size))
        full[:, self.places] = scores
        return self.fit.tree.restore(full, self.level) * self.fit.scales + self.fit.means

    def smooth(self, rows: Floats, threshold: float) -> Floats:
        """The smoothed covariance of the `fit.columns`, as prepared."""
        prepared = self.fit.prepare(rows)
        return self.fit.tree.smooth(prepared.T @ prepared / (len(rows) - 1), self.level, threshold)

    def over(self, columns: Ints) -> "Model":
        """The same model for a wider table, of which it saw these `columns`."""
        return replace(self, fit=replace(self.fit, columns=columns[self.fit.columns]))


def build(
    context: Context, rows: Floats, blocks: Ints, response: Response | None,
    candidates: list[Settings], search: Search, chance: Chance | None = None,
) -> Model:  # fmt: skip
    """Cross-validate what `search` leaves open, then fit all rows.

    Merging unrelated variables of like variance costs no energy, so cross-validation cannot refuse
    it. Given `chance`, the level stops at the last merge that chance does not explain.
    """
    size = min(settings.size(rows) for settings in candidates)
    for name, value, most in (
        ("level", search.level, size - 1),
        ("dimension", search.dimension, size),
    ):
        if isinstance(value, int) and value > most:
            raise InputError(
                f"with {counted(size, 'variable')} the {name} is at most {most:,}, not {value:,}"
            )
    if response is not None and search.level == "best":
        raise InputError("--level best goes by energy; with a --response use cv, top or a number")
    fitted = fit(rows, candidates[0]) if response is None else None
    if fitted and chance and search.level == "cv":
        real = chance.merges(fitted.tree, fitted.prepare(rows), candidates[0].absolute)
        search = search._replace(highest=int(np.flatnonzero(real).max(initial=-1)) + 1)
    if response is not None:
        choice = selection.by_risk(context, rows, blocks, response, candidates, search)
    elif len(candidates) > 1:
        raise InputError("only a --response can choose among values of --keep; give one value")
    elif search.dimension is None or search.level == "cv":
        choice = selection.by_energy(context, rows, blocks, candidates[0], search)
    else:
        choice = None
    settings = choice.settings if choice else candidates[0]
    fitted = fitted or fit(rows, settings, response)
    dimension = choice.dimension if choice else search.dimension or size
    if search.level == "best":
        level = fitted.tree.best_level(dimension)
    elif choice:
        level = choice.level
    else:
        level = search.level if isinstance(search.level, int) else size - 1
    return Model(fitted, settings, level, fitted.tree.leaders_at(level, dimension), choice)


def read_response(
    values: np.ndarray, learner: Literal["auto", "least-squares", "lda"], rows: Sequence[str] = ()
) -> Response:
    """Numbers to regress on, or classes: text, or whole numbers with at most ten values."""

    def said(row: int) -> str:
        return f"the response of row '{rows[row] if len(rows) else row}' is '{values[row]}'"

    values = values.astype(str) if values.dtype == object else values
    classes, codes = np.unique(values, return_inverse=True)
    if len(classes) < 2:
        raise InputError("the response is the same for every row, so there is nothing to predict")
    for row in np.flatnonzero(lacks_response(values)).tolist():
        raise InputError(f"{said(row)}; drop rows that lack one")
    numeric = np.array([_is_number(value) for value in classes])
    if learner == "auto":
        # A few words among many numbers are mistakes, and are refused below.
        numbers = classes[numeric].astype(float)
        few = len(numbers) <= 10 and (numbers % 1 == 0).all()
        learner = "lda" if few else "least-squares"
    if learner == "lda":
        return Response(
            np.equal(codes[:, None], np.arange(len(classes))).astype(float),
            classes.astype(str).tolist(),
        )
    for row in np.flatnonzero(~numeric[codes]).tolist():
        raise InputError(
            f"{said(row)}, not a number; "
            "correct it or drop the row, or use --learner lda for classes"
        )
    return Response(values.astype(float)[:, None], ())


def lacks_response(values: np.ndarray) -> Bools:
    """Fewer marks count than in a table's cells: 'None', '-' and 'Na' can all name classes."""
    texts = ["" if each is None else str(each) for each in values.tolist()]
    return np.array([text.lower() in _MISSING and text != "Na" for text in texts])


def _is_number(value: str | float) -> bool:
    try:
        return abs(float(value)) < 1e100
    except ValueError:
        return False
