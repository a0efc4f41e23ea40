"""The transform against R and its definition; cross-validation against refitting."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.estimator_checks import check_estimator

from treecli.api import Context
from treecli_treelets import bootstrap, importance, selection
from treecli_treelets.fitting import Settings, fit
from treecli_treelets.model import build, read_response
from treecli_treelets.selection import Search
from treecli_treelets.transform import Tree
from treecli_treelets.transformer import Treelets


def load(name, **options):
    path = Path(__file__).with_name("data") / f"blocks12_{name}.csv"
    return np.loadtxt(path, delimiter=",", **options)


def close(expected):
    return pytest.approx(expected, abs=1e-9)


X, Y, EACH_ROW = load("X"), load("y"), np.arange(60)
COVARIANCE = np.cov(X.T)


@pytest.mark.parametrize("absolute", [False, True])
def test_merges_equal_the_reference(absolute):
    expected = load("merges_abs" if absolute else "merges", skiprows=1)
    for tree in Tree.of_covariance(COVARIANCE, absolute), fit(X, Settings(absolute)).tree:
        variances = -np.sort(-tree.variances[12:].reshape(-1, 2))
        variables = np.column_stack([tree.pairs, tree.sums, tree.differences]) + 1
        found = np.column_stack([variables, tree.correlations, tree.angles, variances])
        assert found == close(expected[:, 1:])


def test_basis_covariance_smoothing_and_energy_equal_the_reference():
    tree = Tree.of_covariance(COVARIANCE)
    assert tree.basis(11).toarray() == close(load("basis"))
    assert tree.scores(X, 11) == close(X @ load("basis"))
    assert tree.restore(tree.scores(X, 7), 7) == close(X)
    assert tree.covariance(COVARIANCE, 11) == close(load("treecov"))
    assert tree.smooth(COVARIANCE, 11, 1) == close(load("tcs_lambda1"))
    assert tree.energy(12) == close(load("energy"))
    assert tree.best_level(3) == 10
    assert tree.clusters(6).tolist() == [0, 1, 2, 0, 1, 2, 0, 3, 2, 0, 4, 5]


def plain_merges(covariance, absolute):
    active = list(range(len(covariance)))
    while len(active) > 1:
        spreads = np.sqrt(np.diag(covariance).clip(1e-300))
        similarity = (covariance / spreads / spreads[:, None]).round(10)
        similarity = np.abs(similarity) if absolute else similarity
        a, b = max(combinations(active, 2), key=lambda p: (similarity[p], -p[1], -p[0]))
        gap = round(covariance[a, a] - covariance[b, b], 10)
        angle = np.arctan(2 * covariance[a, b] / gap) / 2 if gap else np.pi / 4
        angle *= 1 if gap else np.sign(similarity[a, b] and covariance[a, b])
        turn = np.eye(len(covariance))
        turn[[a, a, b, b], [a, b, a, b]] = (
            np.cos(angle),
            -np.sin(angle),
            np.sin(angle),
            np.cos(angle),
        )
        covariance = turn.T @ covariance @ turn
        active.remove(b if covariance[a, a] >= covariance[b, b] - 1e-10 else a)
        yield [a, b]


@pytest.mark.parametrize("seed", range(20))
def test_cached_partners_equal_a_full_search_even_with_copies(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(12, 30))
    if seed % 4 > 1:
        rows = rows[:, rng.integers(12, size=30)] * rng.choice([-1, 1], 30)
    tree = fit(rows, Settings(absolute=bool(seed % 2))).tree
    assert tree.pairs.tolist() == list(plain_merges(np.cov(rows.T), seed % 2))
    assert tree.leaders(9).tolist() == [tree.leaders_at(at, 9).tolist() for at in range(30)]


@pytest.mark.parametrize("merges", [0, 3, 25, 39])
def test_a_tree_that_stops_early_starts_as_the_whole_one(merges):
    rows = (np.random.default_rng(0).random((5, 40)) < 0.3).astype(float)
    whole, part = (fit(rows, Settings(absolute=True), merges=each).tree for each in (None, merges))
    assert part.pairs.tolist() == whole.pairs[:merges].tolist()
    assert part.energy(6) == close(whole.energy(6)[: merges + 1])


def test_sodium_is_a_class_and_not_a_missing_response():
    assert read_response(np.array(["Na", "K", "None"]), "auto").classes == ["K", "Na", "None"]


def test_uncorrelated_variables_merge_without_turning():
    tree = Tree.of_covariance(np.diag([1.0, 3, 2]))
    assert tree.pairs.tolist() == [[0, 1], [1, 2]]
    assert not tree.angles.any()


def test_cross_validation_equals_the_reference():
    energy = selection.by_energy(Context(), X, EACH_ROW, Settings(), Search())
    assert energy.table == close(load("cv_energy"))
    assert energy.dimension == np.argmax(load("cv_energy").max(axis=0) >= 0.9) + 1
    assert selection.by_energy(Context(), X, EACH_ROW, Settings(), Search(dimension=3)).level == 4
    response = read_response(Y, "auto")
    risk = selection.by_risk(Context(), X, EACH_ROW, response, [Settings()], Search())
    assert risk.table == close(load("cv_mse"))
    assert (risk.level, risk.dimension) == (4, 5)


def test_classification_risk_equals_refitting_scikit_learns_lda():
    classes = np.digitize(Y, np.quantile(Y, [1 / 3, 2 / 3]))
    response = read_response(classes, "auto")
    table = selection.by_risk(Context(), X, EACH_ROW, response, [Settings()], Search()).table
    folds = selection.make_folds(EACH_ROW, 5, response)
    for level, dimension in (0, 1), (4, 5), (9, 3), (11, 12):
        errors = 0
        for held in np.equal(np.arange(5)[:, None], folds):
            scores = Treelets(dimension, level=level).fit(X[~held]).transform(X)
            lda = LinearDiscriminantAnalysis().fit(scores[~held], classes[~held])
            errors += (lda.predict(scores[held]) != classes[held]).sum()
        assert table[level, dimension - 1] == pytest.approx(errors / 60)


def test_screening_inside_the_folds_finds_nothing_in_noise():
    rows = np.random.default_rng(0).normal(size=(60, 600))
    response, candidates = (
        read_response(EACH_ROW % 2, "auto"),
        [Settings(keep=10, screen="targeted"), Settings(keep=30)],
    )
    # Screening first and cross-validating afterwards would give about 0.1.
    assert selection.nested_risk(Context(), rows, EACH_ROW, response, candidates, Search()) > 0.3


def test_a_column_that_separates_classes_exactly_is_used():
    rows = np.column_stack([EACH_ROW % 2, EACH_ROW % 2, X[:, 10:] / 10])
    response = read_response(EACH_ROW % 2, "auto")
    choice = selection.by_risk(Context(), rows, EACH_ROW, response, [Settings()], Search())
    assert (choice.dimension, choice.score) == (1, 0)
    assert not choice.table.any()


def test_bootstrap_support_equals_the_reference():
    model = build(Context(), X, EACH_ROW, None, [Settings()], Search(6, 3))
    support = bootstrap.support(Context(), model, X, EACH_ROW, 1000)
    assert support.merges == pytest.approx(load("boot_support", skiprows=1, usecols=2), abs=0.06)
    assert support.vectors[0] > 0.99
    assert (support.lower[0] <= model.vectors()[0]).all()
    assert (support.upper[0] >= model.vectors()[0]).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [Treelets(), Treelets("cv", level="cv", standardise=True)])
def test_the_transformer_passes_scikit_learns_checks(estimator):
    assert all(check["status"] != "failed" for check in check_estimator(estimator))


def test_the_transformer_skips_constant_columns_and_inverts():
    rows = np.insert(X, 2, 0.1, axis=1)
    treelets = Treelets().fit(rows)
    assert treelets.merges_[0].tolist() == [7, 10]
    assert treelets.transform(rows) == close((rows - rows.mean(axis=0)) @ treelets.components_.T)
    assert treelets.inverse_transform(treelets.transform(rows)) == close(rows)
    chosen = Treelets("cv", level="cv", learner="least-squares").fit(X, Y)
    assert (chosen.level_, chosen.n_components_) == (4, 5)


@pytest.mark.parametrize("seed", range(5))
def test_skipping_copies_and_constants_leaves_an_orthonormal_basis_with_true_variances(seed):
    rows = (np.random.default_rng(seed).random((5, 40)) < 0.3).astype(float)
    fitted = fit(rows, Settings(absolute=True))
    tree, prepared = fitted.tree, fitted.prepare(rows)
    assert (tree.all_scores(prepared) ** 2).sum(axis=1) / 4 == close(tree.variances)
    basis = tree.basis(39).toarray()
    assert basis.T @ basis == close(np.eye(40))


def test_importance_is_the_adjusted_coefficient_with_its_sandwich_error():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(80, 1)) + rng.normal(size=(80, 4))
    rows -= rows.mean(axis=0)
    y = 2 * rows[:, 0] + rng.normal(size=80) * abs(rows[:, 0]) ** 2
    found = importance.targeted(rows, y)
    weights = np.linalg.pinv(rows)
    noise = y - y.mean() - rows @ (weights @ y)
    assert found.coefficients == close(weights @ y)
    assert found.errors[0] ** 2 == close(weights[0] ** 2 @ noise**2 * 80 / 75 * 80 / 79)


def test_targeted_screening_prefers_causes_to_their_neighbours_and_keeps_near_copies():
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(150, 100))
    rows[:, 1:10] = 0.8 * rows[:, :1] + 0.6 * rows[:, 1:10]
    rows[:, 30] = rows[:, 0] + 0.01 * rows[:, 30]
    response = read_response(3 * rows[:, 0] + rows[:, 20] + rng.normal(size=150), "auto")
    kept = {s: fit(rows, Settings(keep=3, screen=s), response) for s in ("targeted", "univariate")}
    assert kept["targeted"].columns.tolist() == [0, 20, 30]
    assert 20 not in kept["univariate"].columns
