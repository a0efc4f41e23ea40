import numpy as np
import pytest

from treecli.kernels.summaries import mean_filled, share_between


def test_unknown_distances_get_the_mean_of_all_or_of_their_row():
    distances = np.array([[0, 2, np.nan], [4, np.nan, 6], [np.nan] * 3])
    assert mean_filled(distances).tolist() == [[0, 2, 3], [4, 3, 6], [3, 3, 3]]
    assert mean_filled(distances, axis=1).tolist() == [[0, 2, 1], [4, 5, 6], [0, 0, 0]]


def test_the_share_between_two_groups_is_the_squared_correlation():
    values, groups = np.random.default_rng(0).normal(size=(9, 1)), np.arange(9) % 2
    expected = np.corrcoef(values[:, 0], groups)[0, 1] ** 2
    assert share_between(1e200 * values, groups) == pytest.approx(expected)
    assert share_between(0 * values + 0.1, groups) is None
    assert share_between(values, 0 * groups) is None
    assert share_between(values, np.arange(9)) is None
