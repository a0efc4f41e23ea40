"""Choosing the level and dimension by cross-validation. Held-out rows influence nothing."""

from typing import Literal, NamedTuple

import numpy as np

from treecli.api import Context, Floats, InputError, Ints, counted, require_memory, spans
from treecli_treelets.fitting import Response, Settings, fit, map_fits
from treecli_treelets.transform import TIE, first_best

_MOST_BY_ENERGY, _MOST_BY_RISK = 100, 25  # The largest K that is tried by default.
_CELLS_AT_ONCE = 1 << 20
_RIDGE = 1e-13  # Splits are often collinear, or constant within classes.


class Search(NamedTuple):
    """What is fixed, and where to look for the rest."""

    level: int | Literal["cv", "best", "top"] = "cv"
    dimension: int | None = None
    max_dimension: int | None = None
    share: float = 0.9
    folds: int = 5
    highest: int | None = None
    """The highest level that cross-validation by energy may choose."""


class Choice(NamedTuple):
    """`table` has the held-out energy or risk: a row a level, a column for K = 1, 2, ..."""

    settings: Settings
    level: int
    dimension: int
    table: Floats

    @property
    def score(self) -> float:
        return float(self.table[self.level, self.dimension - 1])


def make_folds(blocks: Ints, count: int, response: Response | None = None) -> Ints:
    """Deal whole blocks of rows to the folds in turn, class by class if there are classes."""
    _, first, block = np.unique(blocks, return_index=True, return_inverse=True)
    if len(first) < 3:
        raise InputError(
            f"cross-validation needs 3 independent rows or blocks and there are {len(first)}; "
            "set --level and --dimension yourself"
        )
    count = 3 if len(first) == 3 else count  # Two folds would leave one row to train on.
    if response is None or not response.classes:
        return block % count
    order = np.argsort(response.columns[first].argmax(axis=1), kind="stable")
    return np.argsort(order)[block] % count


def by_energy(
    context: Context, rows: Floats, blocks: Ints, settings: Settings, search: Search
) -> Choice:
    """A K that holds enough held-out energy, and the lowest level where it holds the most."""
    size = settings.size(rows)
    width = min(size, search.dimension or search.max_dimension or _MOST_BY_ENERGY)
    folds = make_folds(blocks, search.folds)
    held_out = [folds == fold for fold in np.unique(folds)]
    count = size if search.highest is None else search.highest + 1
    shared = rows, settings, width, count
    tables = map_fits(context, _held_out_energy, shared, held_out, size, "cross-validating")
    table = sum(tables, np.zeros((count, width))) / len(held_out)
    levels = _levels(search, count)
    dimension = width if search.dimension else _enough(table[levels].max(axis=0), search.share)
    return Choice(settings, int(levels[first_best(table[levels, dimension - 1])]), dimension, table)


def by_risk(
    context: Context, rows: Floats, blocks: Ints, response: Response, candidates: list[Settings],
    search: Search,
) -> Choice:  # fmt: skip
    """The least held-out loss; ties go to earlier settings, then smaller K, then lower level."""
    folds = make_folds(blocks, search.folds, response)
    held_out = [folds == fold for fold in np.unique(folds)]
    most = len(rows) - int(np.bincount(folds).max()) - response.columns.shape[1]
    if most < (search.dimension or 1):
        raise InputError(
            f"{counted(len(rows), 'row')} are too few to cross-validate a prediction from "
            f"{counted(search.dimension or 1, 'score')}; use more rows or a lower --dimension"
        )
    choices = []
    for settings in candidates:
        size = settings.size(rows)
        width = min(size, most, search.dimension or search.max_dimension or _MOST_BY_RISK)
        shared = rows, response, settings, width
        tables = map_fits(context, _held_out_loss, shared, held_out, size, "cross-validating")
        table = sum(tables, np.zeros((size, width))) / len(rows)
        levels, first = _levels(search, size), width - 1 if search.dimension else 0
        column, row = divmod(first_best(-table[levels, first:].T.ravel()), len(levels))
        choices.append(Choice(settings, int(levels[row]), first + column + 1, table))
    return choices[first_best(-np.array([choice.score for choice in choices]))]


def nested_risk(
    context: Context, rows: Floats, blocks: Ints, response: Response, candidates: list[Settings],
    search: Search,
) -> float:  # fmt: skip
    """The risk of the whole procedure, choices included: the least risk itself is optimistic."""
    folds, loss = make_folds(blocks, search.folds, response), 0.0
    for fold in np.unique(folds):
        train = np.flatnonzero(folds != fold)
        choice = by_risk(
            context, rows[train], blocks[train], response.of(train), candidates, search
        )
        shared = rows, response, choice.settings, choice.dimension
        loss += _held_out_loss(shared, folds == fold)[choice.level, -1]
    return loss / len(rows)


def _enough(energies: Floats, share: float) -> int:
    """The first K to reach the share or, where noise puts that out of reach, the curve's elbow."""
    if (reached := energies >= share - TIE).any():
        return int(reached.argmax()) + 1
    return first_best(energies - np.linspace(0, energies[-1], len(energies) + 1)[1:]) + 1


def _levels(search: Search, size: int) -> Ints:
    if isinstance(search.level, int):
        return np.array([search.level])
    return np.arange(size)[-1 if search.level == "top" else 0 :]


def _held_out_energy(shared: tuple[Floats, Settings, int, int], held_out: np.ndarray) -> Floats:
    rows, settings, width, levels = shared
    fitted = fit(rows[~held_out], settings, merges=levels - 1)
    scores = fitted.tree.all_scores(fitted.prepare(rows[held_out]))
    energy = np.einsum("ij,ij->i", scores, scores)
    if not (total := energy[: fitted.tree.size].sum()):  # The rows are the mean: nothing is lost.
        return np.ones((levels, width))
    return np.cumsum(energy[fitted.tree.leaders(width)] / total, axis=1)


def _held_out_loss(shared: tuple[Floats, Response, Settings, int], held_out: np.ndarray) -> Floats:
    rows, response, settings, width = shared
    require_memory(40 * rows.size, "cross-validating the prediction", "use fewer rows or columns")
    train, test = np.flatnonzero(~held_out), np.flatnonzero(held_out)
    fitted = fit(rows[train], settings, response.of(train))
    scores = fitted.tree.all_scores(fitted.prepare(rows[np.concatenate([train, test])]))
    leaders = fitted.tree.leaders(width)
    changed = np.append(True, (leaders[1:] != leaders[:-1]).any(axis=1))
    learner = _discriminant_errors if response.classes else _squared_errors
    distinct = leaders[changed]
    losses = [
        learner(scores[distinct[part]], response.columns[train], response.columns[test])
        for part in spans(len(distinct), _CELLS_AT_ONCE / (width * len(rows)))
    ]
    return np.vstack(losses)[np.cumsum(changed, dtype=np.int64) - 1]


def _whitener(scores: Floats, residuals: Floats) -> Floats:
    """Lower triangular, so its first K rows whiten the first K scores: one fit serves every K."""
    totals = np.einsum("lkn,lkn->lk", scores, scores)
    ridge = _RIDGE * (totals + _RIDGE * totals.max(axis=1, keepdims=True)) + 1e-290
    gram = residuals @ residuals.mT + ridge[:, None] * np.eye(scores.shape[1])
    return np.tril(np.linalg.inv(np.linalg.cholesky(gram)))


def _squared_errors(scores: Floats, known: Floats, truth: Floats) -> Floats:
    """Least squares on the first K of each level's (K, training then test rows) `scores`."""
    train, test = scores[..., : len(known)], scores[..., len(known) :]
    whiten = _whitener(train, train)
    terms = (whiten @ (train @ (known - known.mean()))) * (whiten @ test)
    errors = np.cumsum(terms, axis=1) - (truth[:, 0] - known.mean())
    return np.einsum("lkn,lkn->lk", errors, errors)  # type: ignore[no-any-return]


def _discriminant_errors(scores: Floats, known: Floats, truth: Floats) -> Floats:
    """Misclassifications by linear discriminant analysis, as `_squared_errors`."""
    train, test = scores[..., : len(known)], scores[..., len(known) :]
    counts = known.sum(axis=0)
    means = train @ (known / np.maximum(counts, 1))
    whiten = _whitener(train, train - means @ known.T)
    centres, points = whiten @ means, whiten @ test
    freedom = len(known) - np.count_nonzero(counts)
    guess, nearest = np.zeros(points.shape, np.int64), np.full(points.shape, np.inf)
    for group in np.flatnonzero(counts):
        away = np.cumsum((points - centres[..., group, None]) ** 2, axis=1)
        away = freedom * away / 2 - np.log(counts[group])
        guess[away < nearest] = group
        nearest = np.minimum(nearest, away)
    return (guess != truth.argmax(axis=1)).sum(axis=2, dtype=float)  # type: ignore[no-any-return]
