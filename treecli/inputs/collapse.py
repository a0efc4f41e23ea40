"""Collapsing the edges whose support is below a threshold."""

import re
from typing import NamedTuple

import numpy as np

from treecli.data.columns import SUPPORT_FIELD, Column, support_scale
from treecli.data.treeset import TreeSet
from treecli.data.values import is_missing
from treecli.errors import InputError, unknown
from treecli.kernels.arrays import Floats
from treecli.system.messages import Messages
from treecli.wording import counted


class Threshold(NamedTuple):
    """The support below which an edge goes, and the field or annotation that holds it."""

    value: float
    is_percentage: bool
    field: str

    @staticmethod
    def parse(given: float | str) -> "Threshold":
        """From 0.5, '10%', '2:95' (the second of several fields) or 'pp1:0.9'."""
        found = re.fullmatch(r"(?:(.+):)?(\d+\.?\d*|\.\d+)(%?)", str(given).replace(" ", ""))
        if not found or float(found[2]) > 100:
            raise InputError(
                "'collapse' must be a support from 0 to 100 (10%, 0.5), after its field if labels "
                f"have several (2:95, pp1:0.9), not {given!r}"
            )
        return Threshold(float(found[2]), bool(found[3]), found[1] or "")


def collapse(trees: TreeSet, threshold: float | str, context: Messages) -> TreeSet:
    """The trees of one file without their weak edges. Edges that have no support stay."""
    limit, name = Threshold.parse(threshold), trees.sources[0] or "the trees"
    support = written = _chosen_support(trees, limit.field, name)
    if trees.rooted and not trees.dated and not (trees.records["marker"] == "R").all():
        support = _shared_across_root(trees, support)
    if np.isnan(written).all():
        context.warn(f"{name}: no edge has a support, so --collapse changes nothing")
        return trees
    scale = support_scale(written)
    if not limit.is_percentage and limit.value > scale:
        field = limit.field and f"{limit.field}:"
        raise InputError(
            f"{name}: supports run from 0 to 1, so collapsing below {limit.value:g} would leave "
            f"only stars; say --collapse {field}{limit.value:g}%"
        )
    below = limit.value / 100 if limit.is_percentage and scale == 1 else limit.value
    if 0 < below < 1 and scale == 100 and not limit.is_percentage:
        context.warn(
            f"{name}: supports run from 0 to 100, so {below:g} is under 1%; "
            f"--collapse {100 * below:g}% may be what you mean"
        )
    weak, unsupported = support < below, int(np.isnan(support).sum())
    context.note(
        f"{name}: collapsed {weak.sum():,} of {counted(len(weak), 'inner edge')}, those with "
        f"support below {below:g} on a scale of 0 to {scale}"
        + (f"; kept {counted(unsupported, 'edge')} without a support" if unsupported else "")
    )
    return trees.collapsed(weak)


def _chosen_support(trees: TreeSet, field: str, name: str) -> Floats:
    columns = {key: each.inner for key, each in trees.edge_columns.items()}
    numbered = (SUPPORT_FIELD.fullmatch(key) for key in columns if columns[key].dtype != object)
    fields = sorted(int(found[1]) for found in numbered if found)
    if not field and fields:
        raise InputError(
            f"{name}: its labels hold several supports with / between them; choose one by its "
            f"place, as in --collapse {fields[-1]}:95% (IQ-TREE writes SH-aLRT first, then the "
            "ultrafast bootstrap, then gCF)"
        )
    if not field or (field == "1" and not fields):
        return trees.support
    key = f"support_{field}" if field.isdigit() else field
    if key not in columns or (support := _as_numbers(columns[key])) is None:
        numeric = [key for key, values in columns.items() if _as_numbers(values) is not None]
        choices = [each.removeprefix("support_") for each in numeric]
        raise InputError(f"{name}: {unknown('field of support', field, choices)}")
    return support


def _as_numbers(values: Column) -> Floats | None:
    """None unless all are numbers or missing. IQ-TREE quotes its numbers, as in gCF="50"."""
    if values.dtype != object:
        return values
    cells = [np.nan if each is None or is_missing(str(each)) else each for each in values.tolist()]
    try:
        return np.array([*map(float, cells)])
    except (TypeError, ValueError):
        return None


def _shared_across_root(trees: TreeSet, support: Floats) -> Floats:
    """The two edges at a two-way root are one edge; if the other is a tip's, it always stays."""
    at_root = np.flatnonzero(
        (trees.parents()[0] < 0) & (trees.root_degrees() == 2)[trees.edge_trees]
    )
    owner = trees.edge_trees[at_root]
    highest = np.full(len(trees), np.nan)
    np.fmax.at(highest, owner, support[at_root])
    sizes = trees.split_sizes(trees.ids[at_root])
    shared = support.copy()
    shared[at_root] = np.where(sizes < trees.present.sum(axis=1)[owner] - 1, highest[owner], np.inf)
    return shared
