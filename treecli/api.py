"""All that a plugin may import from the host; see docs/plugin-api.md.

The names that need numpy or numba load on first use, so that declarations import quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

from treecli.cli.options import GroupedCommand, shared_options, shared_values
from treecli.contracts.components import Executor, Reader, Reporter, choose
from treecli.contracts.estimators import Mean, MeanEstimator
from treecli.contracts.hooks import API_VERSION, hookimpl
from treecli.contracts.metrics import GeodesicMetric, LogMap, Metric
from treecli.contracts.parameters import Option
from treecli.contracts.steps import Step, step
from treecli.data.plots import Plot
from treecli.data.results import Result
from treecli.data.values import NO_GROUP, Distances, Labels, Points, Table, is_missing, unguarded
from treecli.engine.context import Context, View
from treecli.engine.executors import ThreadExecutor
from treecli.engine.registry import plugin_versions
from treecli.errors import InputError, unknown
from treecli.system.files import refuse_overwriting, write_file
from treecli.system.locks import locked
from treecli.system.memory import require_memory
from treecli.system.source import Source, common_folder
from treecli.system.spans import spans
from treecli.wording import capitalised, counted, listing, p_text, percent, shortened, with_and

if TYPE_CHECKING:
    from treecli.data.clade_names import clade_names
    from treecli.data.columns import EdgeColumn, Heights
    from treecli.data.cuts import Cut, Outline, cut_block, cut_paired, outline
    from treecli.data.nodes import MAX_TAXA, Nodes, TreeBatch
    from treecli.data.records import Records, make_records, place
    from treecli.data.store import TreeArrays
    from treecli.data.treeset import TreeSet, edge_sizes
    from treecli.engine.first_run import compiling_ahead
    from treecli.engine.loading import first_trees, taxa_in_first_tree
    from treecli.engine.pairwise import Pairs
    from treecli.kernels.arrays import Bools, Bytes, Floats, Ints, Words, frozen, offsets_of, owners
    from treecli.kernels.bits import (
        ALL_BITS,
        NO_BITS,
        bit,
        leading_zeros,
        lowest_bit,
        popcount,
        squared_gap,
        without_lowest,
    )
    from treecli.kernels.bitsets import first_members, member_counts, pack, unpack
    from treecli.kernels.jit import inline, kernel, rolled_kernel, vectorised
    from treecli.kernels.sorting import stable_order
    from treecli.kernels.summaries import mean_filled, share_between
    from treecli.outputs.drawing import Drawing, draw_tree, tree_height
    from treecli.outputs.formats import as_text
    from treecli.sampling.autocorrelation import integrated_time
    from treecli.sampling.looks import joint_p_value
    from treecli.sampling.matching import matched_pairs
    from treecli.sampling.order import Order, Reading, order_of
    from treecli.sampling.shares import share_p_values

_LAZY = {
    "kernels.arrays": "Bools Bytes Floats Ints Words frozen offsets_of owners",
    "kernels.bits": (
        "ALL_BITS NO_BITS bit leading_zeros lowest_bit popcount squared_gap without_lowest"
    ),
    "kernels.bitsets": "first_members member_counts pack unpack",
    "kernels.jit": "inline kernel rolled_kernel vectorised",
    "kernels.sorting": "stable_order",
    "kernels.summaries": "mean_filled share_between",
    "data.clade_names": "clade_names",
    "sampling.shares": "share_p_values",
    "data.columns": "EdgeColumn Heights",
    "data.cuts": "Cut Outline cut_block cut_paired outline",
    "data.nodes": "MAX_TAXA Nodes TreeBatch",
    "data.records": "Records make_records place",
    "data.store": "TreeArrays",
    "data.treeset": "TreeSet edge_sizes",
    "outputs.drawing": "Drawing draw_tree tree_height",
    "outputs.formats": "as_text",
    "engine.first_run": "compiling_ahead",
    "engine.loading": "first_trees taxa_in_first_tree",
    "engine.pairwise": "Pairs",
    "sampling.autocorrelation": "integrated_time",
    "sampling.looks": "joint_p_value",
    "sampling.matching": "matched_pairs",
    "sampling.order": "Order Reading order_of",
}

__all__ = [
    "ALL_BITS",
    "API_VERSION",
    "MAX_TAXA",
    "NO_BITS",
    "NO_GROUP",
    "Bools",
    "Bytes",
    "Context",
    "Cut",
    "Distances",
    "Drawing",
    "EdgeColumn",
    "Executor",
    "Floats",
    "GeodesicMetric",
    "GroupedCommand",
    "Heights",
    "InputError",
    "Ints",
    "Labels",
    "LogMap",
    "Mean",
    "MeanEstimator",
    "Metric",
    "Nodes",
    "Option",
    "Order",
    "Outline",
    "Pairs",
    "Plot",
    "Points",
    "Reader",
    "Reading",
    "Records",
    "Reporter",
    "Result",
    "Source",
    "Step",
    "Table",
    "ThreadExecutor",
    "TreeArrays",
    "TreeBatch",
    "TreeSet",
    "View",
    "Words",
    "as_text",
    "bit",
    "capitalised",
    "choose",
    "clade_names",
    "common_folder",
    "compiling_ahead",
    "counted",
    "cut_block",
    "cut_paired",
    "draw_tree",
    "edge_sizes",
    "first_members",
    "first_trees",
    "frozen",
    "hookimpl",
    "inline",
    "integrated_time",
    "is_missing",
    "joint_p_value",
    "kernel",
    "leading_zeros",
    "listing",
    "locked",
    "lowest_bit",
    "make_records",
    "matched_pairs",
    "mean_filled",
    "member_counts",
    "offsets_of",
    "order_of",
    "outline",
    "owners",
    "p_text",
    "pack",
    "percent",
    "place",
    "plugin_versions",
    "popcount",
    "refuse_overwriting",
    "require_memory",
    "rolled_kernel",
    "share_between",
    "share_p_values",
    "shared_options",
    "shared_values",
    "shortened",
    "spans",
    "squared_gap",
    "stable_order",
    "step",
    "taxa_in_first_tree",
    "tree_height",
    "unguarded",
    "unknown",
    "unpack",
    "vectorised",
    "with_and",
    "without_lowest",
    "write_file",
]


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name in names.split():
            return getattr(importlib.import_module(f"treecli.{module}"), name)
    raise AttributeError(f"treecli.api has no '{name}'")
