"""The kernels on tables of bitsets, against sets and arrays of booleans."""

import numpy as np
import pytest

from treecli.kernels import bitsets


@pytest.fixture(params=[5, 64, 65, 2100])
def members(request):
    """Some rows repeat."""
    rng = np.random.default_rng(request.param)
    rows = rng.random((40, request.param)) < rng.random((40, 1))
    rows[:, -1] = True
    return rows[rng.integers(0, 40, 60)]


def test_counts_and_first_members(members):
    packed = bitsets.pack(members)
    assert bitsets.member_counts(packed).tolist() == members.sum(axis=1).tolist()
    assert bitsets.first_members(packed).tolist() == members.argmax(axis=1).tolist()
    assert bitsets.all_members(packed).tolist() == np.nonzero(members)[1].tolist()


def test_distinct_rows_come_by_size_and_first_member(members):
    table, rows = bitsets.distinct(bitsets.pack(members))
    found = bitsets.unpack(table, members.shape[1])
    assert len(found) == len(np.unique(members, axis=0))
    assert (found[rows] == members).all()
    keys = [(row.sum(), row.argmax()) for row in found]
    assert keys == sorted(keys)


def test_renumbering(members):
    count = members.shape[1]
    targets = np.random.default_rng(0).permutation(count + 70)[:count]
    targets[::3] = -1
    expected = np.zeros((len(members), count + 70), np.bool_)
    expected[:, targets[targets >= 0]] = members[:, targets >= 0]
    found = bitsets.renumbered(bitsets.pack(members), targets, count + 70)
    assert (found == bitsets.pack(expected)).all()
