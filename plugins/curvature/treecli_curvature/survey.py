"""Curvature over a whole space, computed once for each symmetry class of pairs."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from treecli.api import Context, InputError, Ints, owners, spans
from treecli_curvature.adjacent import edge_curvatures
from treecli_curvature.graph import Graph
from treecli_curvature.moves import neighbourhoods
from treecli_curvature.spaces import Space
from treecli_curvature.symmetry import all_shapes, pair_classes
from treecli_curvature.transport import Integers
from treecli_curvature.walks import Surroundings, Walk

_MOST_TWO_STEP_WALKS = 8e9  # Summed over one edge of each shape and move: a few minutes.
_MOST_SHAPES = 1_000_000
_MOST_UNTIMED_SHAPES = 30_000  # These have many symmetries to try.
_MOST_SHAPE_TREE_PAIRS = 6_000_000
_LARGEST_COUNTED = 100  # Taxa; sizes beyond are not worked out.
_WALKS_A_BLOCK = 1 << 22
_ENTRIES_A_BATCH = 1 << 19


class Level(NamedTuple):
    """What the pairs in one row of the distribution have in common."""

    distance: int
    kappa: Fraction
    degree_sum: int


@dataclass
class Tally:
    """The classes and pairs at one level, and one of the pairs."""

    classes: int
    pairs: int
    example: Ints


@dataclass(frozen=True)
class Survey:
    """The distribution of curvature, and the graph's own numbers."""

    shapes: Ints
    levels: dict[Level, Tally]
    degrees: tuple[int, int]


def require_surveyable(space: Space, all_pairs: bool) -> None:
    """Refuse a space that would take more than minutes."""
    if _surveyable(space, all_pairs):
        return
    smaller = (Space(space.name, taxa, space.longest) for taxa in range(3, _LARGEST_COUNTED))
    largest = next(each.taxa for each in smaller if not _surveyable(each, all_pairs)) - 1
    remedy = f"the limit is --taxa-count {largest}" if largest > 2 else "lower --max-interval"
    raise InputError(
        f"{space} has {size_in_words(space)} trees, too many for all its "
        f"{'pairs' if all_pairs else 'edges'}; {remedy} (one pair of trees may be far larger)"
    )


def size_in_words(space: Space) -> str:
    count = Space(space.name, min(space.taxa, _LARGEST_COUNTED), space.longest).tree_count()
    if count < 10**18:
        return f"{count:,}"
    qualifier = "more than" if space.taxa > _LARGEST_COUNTED else "about"
    return f"{qualifier} {Decimal(count):.1e}"


def _surveyable(space: Space, all_pairs: bool) -> bool:
    most_shapes = _MOST_SHAPES if space.timed else _MOST_UNTIMED_SHAPES
    if space.taxa > _LARGEST_COUNTED or (shapes := space.shape_count()) > most_shapes:
        return False
    if all_pairs:
        return shapes * space.tree_count() <= _MOST_SHAPE_TREE_PAIRS
    return shapes * space.degree_bound**3 <= _MOST_TWO_STEP_WALKS


def survey(context: Context, space: Space, walk: Walk, all_pairs: bool = False) -> Survey:
    """The curvature of every edge, or of every pair of distinct trees."""
    require_surveyable(space, all_pairs)
    shapes = all_shapes(space)
    step = 1 if all_pairs else _WALKS_A_BLOCK / space.degree_bound**3
    blocks = [shapes[part] for part in spans(len(shapes), step)]
    shared = space, walk, Graph(space) if all_pairs else None
    levels: dict[Level, Tally] = {}
    for found in context.map(_survey_shapes, shared, blocks, f"{space.taxa} taxa"):
        for level, tally in found:
            known = levels.setdefault(level, Tally(0, 0, tally.example))
            known.classes += tally.classes
            known.pairs += tally.pairs
    degrees = np.concatenate([np.diff(neighbourhoods(space, block)[1]) - 1 for block in blocks])
    return Survey(shapes, dict(sorted(levels.items())), (int(degrees.min()), int(degrees.max())))


def _survey_shapes(
    shared: tuple[Space, Walk, Graph | None], shapes: Ints
) -> list[tuple[Level, Tally]]:
    space, walk, graph = shared
    if graph:
        others = np.delete(graph.trees, graph.find(shapes), axis=0)
        origins = np.zeros(len(others), np.int64)
    else:
        around, starts = neighbourhoods(space, shapes)
        others = np.delete(around, starts[:-1], axis=0)
        origins = np.delete(owners(starts), starts[:-1])
    chosen, counts = pair_classes(space, shapes, origins, others)
    if not len(chosen):
        return []
    origins, others = origins[chosen], others[chosen]
    if graph:
        batches = _any_pairs(graph, walk, shapes, others)
    else:
        batches = _edges(space, walk, shapes, origins, others)
    members: dict[tuple[int, ...], list[int]] = {}
    for index, key in enumerate(np.concatenate(list(batches)).tolist()):
        members.setdefault(tuple(key), []).append(index)
    return [
        (
            Level(distance, Fraction(numerator, denominator), degree_sum),
            Tally(len(at), counts[at].sum(), np.stack([shapes[origins[at[0]]], others[at[0]]])),
        )
        for (distance, numerator, denominator, degree_sum), at in members.items()
    ]


def _edges(
    space: Space, walk: Walk, shapes: Ints, origins: Ints, others: Ints
) -> Iterator[Integers]:
    """Rows of distance, numerator, denominator and summed degrees."""
    for part in spans(len(others), _ENTRIES_A_BATCH / space.degree_bound**2):
        used, owned = np.unique(origins[part], return_inverse=True)
        found = edge_curvatures(space, walk, shapes[used], owned, others[part])
        yield np.column_stack([np.ones_like(owned), *found])


def _any_pairs(graph: Graph, walk: Walk, shape: Ints, others: Ints) -> Iterator[Integers]:
    """The same rows for one tree and any others, with distances read from the graph."""
    near, ends = graph.around[graph.find(shape)[0]], graph.find(others)
    table = graph.distances(near)
    for part in spans(len(ends), _ENTRIES_A_BATCH / len(near) ** 2):
        far, distances = graph.around[ends[part]], table[ends[part], 0]
        detours = table[far] - (distances - 2)[:, None, None]
        here, there = np.broadcast_to(graph.degrees[near], far.shape), graph.degrees[far]
        kappa = walk.curvatures(Surroundings(there), Surroundings(here), distances, detours)
        yield np.column_stack([distances, *kappa, here[:, 0] + there[:, 0]])
