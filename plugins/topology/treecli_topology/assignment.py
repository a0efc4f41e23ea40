"""The assignment problem, by shortest augmenting paths (Jonker and Volgenant 1987).

Costs are even whole numbers up to 2²⁹, compared as unsigned 32-bit lanes. Each column has a price,
minus its dual variable. The lowest bit of a price says that the column is taken, so that among
equally near columns a search ends at a free one; the highest bit closes a column to the search.
"""

from typing import NamedTuple

import numpy as np

from treecli.api import Ints, inline, lowest_bit
from treecli_topology.lanes import (
    LANES,
    equal_lanes,
    least,
    lesser,
    load,
    padded,
    signed,
    spread,
    store,
    where_equal,
)

_TAKEN, _CLOSED, _FAR = 1, 1 << 31, (1 << 32) - 1
_FEWEST_FOR_AN_AUCTION, _ROWS_A_STRAGGLER, _MOST_BIDS_A_ROW = 256, 100, 32
_BID_STEPS, _MOST_RISE = tuple(1 << power for power in range(24, 12, -2)), 1 << 28


class Assignment(NamedTuple):
    """A square problem, its solution, and the steps of one search.

    Attributes:
        costs: Row i starts at `i * padded(size)`.
        row_of: The row assigned to each column.
        prices: For each column.
        distances: From the searching row to each column.
        rows: The row scanned at each step.
        columns: The column that led to it.
        reaches: That column's distance.
        shifts: What is added to the row's costs and the prices to give distances.
        lanes: Room to take one vector apart.
    """

    costs: Ints
    row_of: Ints
    prices: Ints
    distances: Ints
    rows: Ints
    columns: Ints
    reaches: Ints
    shifts: Ints
    lanes: Ints


def new_assignment(size: int) -> Assignment:
    """Room for up to `size` rows. Only the pages that are used take memory."""
    vectors = np.zeros((8, padded(size + 1)), np.uint32)
    return Assignment(np.empty(size * padded(size), np.uint32), *vectors)


@inline
def solve(problem: Assignment, size: int, is_fine: bool) -> None:
    """Fill in `row_of` so that the total cost is least. `is_fine` if costs run up to 2²⁸."""
    costs, prices, width = problem.costs, problem.prices, padded(size)
    for start in range(0, width, LANES):
        lowest = spread(costs, _FAR)
        for row in range(size):
            lowest = lesser(lowest, load(costs, row * width + start))
        store(prices, start, spread(costs, 0) - lowest)
    for column in range(size, width):
        prices[column] += _CLOSED
    if is_fine and size >= _FEWEST_FOR_AN_AUCTION:
        problem.reaches[:size] = _MOST_RISE
        for step in _BID_STEPS:
            _auction(problem, size, width, step)
    for row in range(size - 1, -1, -1):  # Large splits come last, and would displace the most.
        _augment(problem, _search(problem, row, width), width)


@inline
def _auction(problem: Assignment, size: int, width: int, step: int) -> None:
    """Raise prices by Bertsekas's bids until nearly every row holds a column.

    The searches are exact from any prices, and far shorter from these. `reaches` has how much
    more each price may rise.
    """
    waiting, count, holders = problem.rows, size, problem.row_of
    for index in range(size):
        waiting[index], holders[index] = index, size
    for _ in range(_MOST_BIDS_A_ROW * size):
        row = signed(waiting[count - 1])
        column, nearest = _scan(problem, row * width, 0, True, width)
        problem.distances[column], second = _FAR, spread(problem.costs, _FAR)
        for start in range(0, width, LANES):
            second = lesser(second, load(problem.distances, start))
        rise = min(least(second) - nearest + step, signed(problem.reaches[column]))
        problem.prices[column] += rise
        problem.reaches[column] -= rise
        waiting[count - 1], holders[column] = holders[column], row
        count -= waiting[count - 1] == size
        if count < size // _ROWS_A_STRAGGLER:
            return


@inline
def _search(problem: Assignment, row: int, width: int) -> int:
    """Dijkstra's search from `row` to the nearest free column. Returns its number of steps."""
    step, shift = 0, 0
    while True:
        problem.rows[step], problem.shifts[step] = row, shift
        column, reach = _scan(problem, row * width, shift, step == 0, width)
        step += 1
        problem.columns[step], problem.reaches[step] = column, reach
        if reach & _TAKEN == 0:
            return step
        row = signed(problem.row_of[column])
        shift = reach - problem.costs[np.uint64(row * width + column)] - problem.prices[column]
        problem.prices[column] += _CLOSED
        problem.distances[column] = _FAR


@inline
def _scan(
    problem: Assignment, first: int, shift: int, is_fresh: bool, width: int
) -> tuple[int, int]:
    """Shorten the distances by way of one row; return the nearest column and its distance."""
    costs, distances = problem.costs, problem.distances
    shifts, nearest, where = spread(costs, shift), spread(costs, _FAR), spread(costs, 0)
    start_lanes, step = where, spread(costs, LANES)
    for start in range(0, width, LANES):
        found = load(costs, first + start) + load(problem.prices, start) + shifts
        if not is_fresh:
            found = lesser(found, load(distances, start))
        store(distances, start, found)
        closer = lesser(nearest, found)
        where = where_equal(closer, nearest, where, start_lanes)
        nearest, start_lanes = closer, start_lanes + step
    reach = least(nearest)
    lane = lowest_bit(equal_lanes(nearest, spread(costs, reach)))
    store(problem.lanes, 0, where)
    return problem.lanes[lane] + lane, reach


@inline
def _augment(problem: Assignment, steps: int, width: int) -> None:
    """Trace the path back, moving each of its rows one column on, and raise the prices."""
    prices, last = problem.prices, problem.columns[steps]
    column, reach, price = last, problem.reaches[steps], prices[last]
    for step in range(steps - 1, -1, -1):
        row, reached = problem.rows[step], problem.columns[step]
        cost = problem.costs[np.uint64(row * width + column)]
        if np.uint32(cost + price + problem.shifts[step]) == reach:
            problem.row_of[column] = row
            column, reach, price = reached, problem.reaches[step], prices[reached] - _CLOSED
        if step > 0:
            prices[reached] += problem.reaches[steps] + _TAKEN - problem.reaches[step] - _CLOSED
    prices[last] += _TAKEN
