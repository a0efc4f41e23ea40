"""Missing, negative and rescaled edge lengths."""

from collections.abc import Callable, Sequence

import numpy as np

from treecli.data.records import by_source
from treecli.data.treeset import TreeSet
from treecli.inputs.options import ReadOptions
from treecli.kernels.arrays import Bools, Floats
from treecli.system.messages import Messages
from treecli.wording import counted

_NOTABLE_SCALE_RATIO = 5


def adjust_lengths(trees: TreeSet, options: ReadOptions, context: Messages) -> TreeSet:
    """Fill, clamp and rescale as the options ask."""
    if options.missing_length is not None:
        trees = _replaced(trees, np.isnan, options.missing_length, "missing length", context)
    if options.negative_lengths == "zero" and trees.dimension == 1:
        trees = _replaced(trees, lambda lengths: lengths < 0, 0.0, "negative length", context)
    if isinstance(options.rescale, float):
        trees = _divided(trees, np.full(len(trees), 1.0), options.rescale)
    elif options.rescale is not None:
        totals = trees.total_lengths()
        median = np.full(len(trees), np.median(totals))
        trees = _divided(trees, totals if options.rescale == "tree" else median)
    if options.rescale is not None:
        context.note(f"lengths rescaled ({options.rescale})")
    if options.normalise:
        context.note("each tree scaled to norm 1")
        trees = _divided(trees, np.sqrt(trees.sum_over_edges(lambda x: (x * x).sum(axis=-1))))
    return trees


def compare_scales(sets: Sequence[TreeSet], context: Messages) -> None:
    """Warn if the files differ so much in scale that it will dominate their distances."""
    files = [(trees, run) for trees in sets for run in by_source(trees.records)]
    # A file of one tree, as for each gene of a genome, says nothing about the scale of a sample.
    samples = [
        (
            float(np.median(trees.derived(TreeSet.total_lengths)[run])),
            trees.records["source"][run][0],
        )
        for trees, run in files
        if len(files) == 2 or (len(files) > 2 and run.stop - run.start > 1)
    ]
    (low, short), (high, long) = min(samples, default=(0, "")), max(samples, default=(0, ""))
    if low > 0 and high > _NOTABLE_SCALE_RATIO * low:
        context.warn(
            f"the trees of {long} are {high / low:,.0f} times as long as those of {short} (median "
            f"{high:.3g} against {low:.3g}), so scale will dominate their lengths; "
            "if their units differ, --rescale tree compares their shapes"
        )


def _replaced(
    trees: TreeSet, fault: Callable[[Floats], Bools], value: float, what: str, context: Messages
) -> TreeSet:
    inner, outer = fault(trees.lengths), fault(trees.pendant)
    if count := int(inner[..., 0].sum() + outer[..., 0].sum()):
        context.note(f"{trees.records['source'][0]}: set {counted(count, what)} to {value:g}")
    lengths, pendant = np.where(inner, value, trees.lengths), np.where(outer, value, trees.pendant)
    return trees.with_lengths(lengths, pendant)


def _divided(trees: TreeSet, divisors: Floats, factor: float = 1.0) -> TreeSet:
    divisors = np.where(divisors > 0, divisors, 1.0)  # A tree of no length stays as it is.
    return trees.with_lengths(
        trees.lengths * factor / divisors[trees.edge_trees, None],
        trees.pendant * factor / divisors[:, None, None],
    )
