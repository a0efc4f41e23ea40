"""The distance and curvature of one pair of trees, without a global graph."""

from fractions import Fraction

import numpy as np

from treecli.api import Context, InputError, Ints, Result, TreeSet, counted
from treecli_curvature.adjacent import degrees_around, edge_curvatures, two_steps
from treecli_curvature.distances import TooHardError, distances, too_far_apart
from treecli_curvature.encoding import Encoder
from treecli_curvature.moves import neighbourhoods
from treecli_curvature.spaces import Space
from treecli_curvature.walks import Surroundings, Walk

_MOST_IN_A_PAIR, _MOST_IN_AN_RSPR_PAIR = 400, 40
_SECONDS_ALLOWED = 300  # Nominal, for all distances between the two neighbourhoods.


def analyse_pair(context: Context, trees: TreeSet, space: Space, walk: Walk) -> Result:
    """The result of the `curvature` step for two trees."""
    both = f"{trees.place(0)} and {trees.place(1)}"
    if space.name == "rspr" and not trees.rooted:
        raise InputError(
            f"{both} are unrooted, and rSPR moves need a root; root them with --outgroup, "
            "or use --space nni"
        )
    if space.taxa > (most := _MOST_IN_AN_RSPR_PAIR if space.name == "rspr" else _MOST_IN_A_PAIR):
        raise InputError(
            f"{both} have {len(trees.taxa):,} taxa, and the limit for the curvature of a pair in "
            f"{space.name} is {most}; choose some with --keep-taxa, or use `treecli distance` "
            "for the distance alone"
        )
    rows = Encoder(trees).rows(space)
    try:
        distance = int(distances(space, rows, rows, np.array([[0, 1]]))[0])
    except TooHardError:
        raise too_far_apart(space, both) from None
    if not distance:
        raise InputError(f"{both} are the same vertex of {space}; curvature needs two that differ")
    try:
        kappa = pair_curvature(context, space, walk, rows, distance)
    except TooHardError:
        raise InputError(
            f"{both} are {distance:,} moves apart, and the exact distances between all their "
            f"neighbours in {space} would take too long; use closer trees or fewer taxa"
        ) from None
    drift = "closer together" if kappa > 0 else "further apart" if kappa < 0 else "as far apart"
    return Result(
        data={
            "distance": distance,
            "kappa": str(kappa),
            "kappa_value": float(kappa),
            "degrees": (np.diff(neighbourhoods(space, rows)[1]) - 1).tolist(),
        },
        findings=[
            f"κ = {kappa} ({float(kappa):.6g}) at distance {distance:,}, for {walk} on {space}.",
            f"Two walks that start at these trees, {counted(distance, 'move')} apart, are {drift} "
            "on average after one step, when coupled as closely as possible.",
        ],
    )


def pair_curvature(
    context: Context, space: Space, walk: Walk, rows: Ints, distance: int
) -> Fraction:
    """κ of the two trees in `rows`, whose distance is known."""
    if distance == 1:
        kappa = edge_curvatures(space, walk, rows[:1], np.zeros(1, np.int64), rows[1:])[:2]
        return Fraction(int(kappa[0][0]), int(kappa[1][0]))
    around, starts = neighbourhoods(space, rows)
    near, far = np.split(around, starts[1:2])
    size = max(len(near), len(far))
    detours = np.zeros((1, size, size), np.int8)
    shared = space, near, far, _SECONDS_ALLOWED / len(near)
    for index, row in enumerate(context.map(_distances_from, shared, range(len(near)), "trees")):
        detours[0, index, : len(far)] = row - (distance - 2)
    if walk.name == "mh":
        degrees = degrees_around(two_steps(space, rows), size)
    else:  # Only the trees' own degrees count.
        degrees = np.repeat(np.diff(starts)[:, None] - 1, size, axis=1)
    ends = Surroundings(degrees[:1]), Surroundings(degrees[1:])
    kappa = walk.curvatures(*ends, np.array([distance]), detours)
    return Fraction(int(kappa[0][0]), int(kappa[1][0]))


def _distances_from(shared: tuple[Space, Ints, Ints, float], index: int) -> Ints:
    space, near, far, budget = shared
    pairs = np.column_stack([np.full(len(far), index), np.arange(len(far))])
    return distances(space, near, far, pairs, budget)
