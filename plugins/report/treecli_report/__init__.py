"""The HTML report of a pipeline run, its explorer, and the commands that write pipelines."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import click

from treecli.api import (
    Context,
    Labels,
    Metric,
    Option,
    Reporter,
    Result,
    Step,
    Table,
    hookimpl,
    step,
)
from treecli_report.commands import compare, init, report

if TYPE_CHECKING:
    from treecli.api import TreeSet

TREECLI_API = 1

EXPLORER_FILE = "explorer.json"
MOST_TAXA = 40_000  # Each copy of a tree's splits then takes 0.2 GB, and a report holds several.


@step(
    gives={"points": "points"},
    differing_taxa=True,
    uses=("mds", "quartet-tree"),
    topic="stages",
    most_taxa=MOST_TAXA,
)
def explore(
    context: Context,
    trees: TreeSet,
    *,
    metric: Metric | None = None,
    groups: Labels | None = None,
    clusters: Labels | None = None,
) -> Result:
    """The map of `mds`, which a pipeline's report makes interactive.

    Args:
        trees: Tree files.
        metric: The distance between trees. By default a map of topology and one of lengths.
        groups: Each tree's set, for colours. By default its file.
        clusters: Each tree's cluster, for colours.
    """
    from treecli_report.explorer import explored

    return explored(context, trees, metric, groups, clusters)


@step(
    gives={"left": "trees", "right": "trees"},
    differing_taxa=True,
    unroots=True,
    uses=("summary", "quartet-tree"),
    topic="differences",
    most_taxa=MOST_TAXA,
)
def tanglegram(
    context: Context,
    a: TreeSet,
    b: TreeSet | None = None,
    *,
    groups: Labels | None = None,
    between: list[str | int] | None = None,
    left: Annotated[TreeSet | None, Option(whole=True)] = None,
    right: Annotated[TreeSet | None, Option(whole=True)] = None,
    ages: Table | None = None,
    cladogram: bool = False,
) -> Result:
    """The summary trees of two sets face to face, with the clades that differ marked.

    Args:
        a: The first set, or all trees if they have groups.
        b: The second set.
        groups: Each tree's group. Of more than two, the most unusual faces the rest.
        between: The two groups to draw.
        left: The tree to draw for the first set. By default that of `summary`.
        right: The same for the second set.
        ages: The table of the step `ages`, to mark the clades whose ages differ.
        cladogram: Ignore the lengths, and put the tips in line.
    """
    from treecli_report.facing import face_to_face, two_sets

    sets = two_sets(context, a, b, groups, between)
    return face_to_face(context, sets, [left, right], ages, cladogram)


@dataclass(frozen=True)
class HtmlReport(Reporter):
    """One self-contained page."""

    name = "html"
    writes = ("report.html",)

    def files(self, folder: Path, provenance: dict[str, Any]) -> dict[str, str]:
        """The page."""
        from treecli_report.page import page

        return {"report.html": page(folder, provenance)}


@hookimpl
def treecli_analyses() -> list[Step]:
    return [explore, tanglegram]


@hookimpl
def treecli_reporters() -> list[type[Reporter]]:
    return [HtmlReport]


@hookimpl
def treecli_commands() -> list[click.Command]:
    return [report, compare, init]
