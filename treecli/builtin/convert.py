"""The step `convert`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from treecli.contracts.steps import step
from treecli.data.results import Result
from treecli.engine.context import Context
from treecli.wording import listing

if TYPE_CHECKING:
    from treecli.data.treeset import TreeSet


@step(
    gives={"trees": "trees"}, prints=True, weights=True, as_found=True, carries="all", topic="files"
)
def convert(context: Context, trees: TreeSet) -> Result:
    """Write trees as Newick with supports, or with -o FILE.nex as NEXUS with all annotations.

    Args:
        trees: Tree files.
    """
    from treecli.data.columns import is_label

    if trees.records["generation"][0] == 0:
        context.warn(
            "the burn-in is still in, and Newick cannot mark it for later steps; try --burnin 25%"
        )
    if others := [*trees.columns, *(name for name in trees.edge_columns if not is_label(name))]:
        context.note(f"only NEXUS (-o FILE.nex) keeps {listing(others)}")
    return Result(outputs={"trees": trees})
