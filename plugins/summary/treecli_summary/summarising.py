"""The step `summary`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from treecli.api import (
    Context,
    InputError,
    Ints,
    Plot,
    Result,
    TreeSet,
    counted,
    draw_tree,
    listing,
    percent,
    tree_height,
)
from treecli_summary import placing
from treecli_summary.ancestors import Ancestors, ancestors_on_nodes
from treecli_summary.annotations import Columns, annotated, summarised
from treecli_summary.given import one_tree, require_same_taxa, usable, without_doubtful_root
from treecli_summary.holders import Holders
from treecli_summary.listing import brief, node_listing
from treecli_summary.statistics import with_interval
from treecli_summary.topology import NAMES, ROUNDING, Topology, find_topology, passes, usual_method

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_UNDATED = "Without --heights and --youngest-tip, 'summary' gives branch lengths"


@dataclass(frozen=True)
class Request:
    """The step's options; see its docstring."""

    method: str | None
    heights: str | None
    lengths: str | None
    target: TreeSet | None
    threshold: float
    youngest_tip: float | str | None
    discrete: list[str]
    exact: bool


@dataclass(frozen=True, eq=False)
class Summary:
    """A summary tree and what is to be said of it.

    Attributes:
        tree: With its lengths.
        columns: What its nodes carry; `support` is always there.
        data: For `--json`.
        built: How it was made, as in 'CCD0 tree of 500 trees (mean lengths)'.
        among: The trees that a support is a share of.
        remarks: Sentences that follow the first.
    """

    tree: TreeSet
    columns: Columns
    data: dict[str, Any]
    built: str
    among: str
    remarks: list[str]


def summarise(
    context: Context, trees: TreeSet, request: Request, cladogram: bool, is_brief: bool
) -> Result:
    """The summary tree, its table of nodes and its figure."""
    _refuse_contradictions(request)
    trees = usable(trees)
    if request.target is not None:
        require_same_taxa(one_tree(request.target, "the target"), trees)
    by_quartets = request.method == "quartet" or not trees.complete
    found = (_by_quartets if by_quartets else _by_clades)(context, trees, request)
    tree = annotated(found.tree, found.columns).with_records(
        name="summary",
        clock="age" in found.columns,
        root_asked=found.tree.rooted and not trees.root_is_guessed,
    )

    def draw(figure: "Figure") -> None:
        fossils = [each["taxon"] for each in found.data.get("ancestors", ()) if each["in_tree"]]
        draw_tree(figure.subplots(), tree, "support", cladogram=cladogram, marked_taxa=fossils)

    caption = f"The {found.built}. Numbers are the percentage of {found.among} with each clade."
    if "age" in found.columns and not cladogram:
        caption += " Bars are 95% HPD intervals of the ages of the root and the majority's clades."
    if any(each["in_tree"] for each in found.data.get("ancestors", ())):
        caption += " Names in colour are sampled ancestors."
    plots = {"summary": Plot(caption, draw, (6.4, tree_height(tree)))}
    result = Result(found.data, {"tree": tree}, [_headline(found), *found.remarks], plots)
    if not is_brief:
        records, result.outputs["nodes"] = node_listing(context, tree, found.columns)
        result.data |= records
    return result


def _refuse_contradictions(request: Request) -> None:
    if request.target is not None and request.method:
        raise InputError("--target gives the tree and --method builds one; use one of them")
    if request.threshold != 0.5 and (request.method or "majority") != "majority":
        raise InputError("--threshold goes with --method majority")
    if request.threshold != 0.5 and request.target is not None:
        raise InputError("--threshold goes with --method majority, not with --target")
    if request.lengths and (request.heights or request.youngest_tip is not None):
        raise InputError(
            "--lengths ignores ages, so --heights and --youngest-tip cannot go with it"
        )
    method = request.method or ("mcc" if request.threshold == 0.5 else "majority")
    if request.heights == "keep" and method != "mcc":
        raise InputError(
            f"the {NAMES[method]} is no sampled tree, so it has no heights to keep; "
            "use --heights ca, or --method mcc"
        )


def _by_clades(context: Context, trees: TreeSet, request: Request) -> Summary:
    youngest = None if request.youngest_tip is None else placing.decimal_year(request.youngest_tip)
    if request.heights or youngest is not None:
        if request.target is not None and not trees.rooted:
            raise InputError(
                f"{request.target.place(0)} or {trees.title} is unrooted, so the nodes have no "
                "heights; give a rooted target and dated trees, or leave out --heights"
            )
        placing.require_ages(context, trees, _UNDATED)
    has_ages = bool(
        request.heights or youngest is not None or (trees.dated and not request.lengths)
    )
    if not (request.method or request.target is not None or has_ages):
        trees = without_doubtful_root(context, trees)
    target = request.target
    target = target if target is None or trees.rooted else target.unrooted()
    ancestors = ancestors_on_nodes(trees)
    method, remarks = _method(trees, request, ancestors)
    topology = (
        Topology(target)
        if target is not None
        else find_topology(context, trees, method, ancestors, request.threshold, request.exact)
    )
    own = _own_ancestors(trees, topology, ancestors, request) if has_ages else None
    holders = Holders(context, trees, topology.tree, ancestors, own)
    heights = (request.heights or ("ca" if own is None else "median")) if has_ages else None
    if heights == "keep" and target is not None:
        placing.require_ages(context, target.with_records(marker="R"), _UNDATED)
    if heights:
        asked = request.heights is not None
        tree, columns = placing.by_heights(context, holders, topology.tree, heights, own, asked)
        columns = columns if youngest is None else placing.with_dates(columns, youngest)
        lengths, how = None, f" ({placing.HEIGHTS[heights]})"
    else:
        tree, columns, lengths = placing.by_edges(context, holders, topology.tree, request.lengths)
        how = lengths and f" ({lengths} lengths)"

    at_tips = np.full(len(tree.taxa), np.nan)
    support = np.concatenate([at_tips, holders.support])
    support[-1] = support[-1] if tree.rooted else np.nan
    counts = np.concatenate([at_tips, holders.counts])
    own_columns = {"support": support, "posterior": support, "count": counts} | columns
    others = summarised(holders, request.discrete)
    columns = own_columns | {key: others[key] for key in others if key not in own_columns}
    data = {
        "method": method,
        "heights": heights,
        "lengths": lengths or None,
        "score": float(np.log(holders.support).sum()) if holders.counts.all() else None,
        "trees": len(trees),
        "sampled": topology.sampled,
    }
    if topology.index is not None:
        data["index"] = int(trees.records["number"][topology.index])
        remarks.append(f"It is {trees.place(topology.index)}.")
    remarks += _shortcomings(context, holders, tree, data, request.threshold)
    if ancestors is not None:
        remarks += _on_ancestors(trees, own, data, columns)
    built = f"{_named(method, request.threshold)} of {counted(len(trees), 'tree')}{how}"
    return Summary(tree, columns, data, built, "trees", remarks)


def _named(method: str, threshold: float) -> str:
    if threshold == 0.5:
        return NAMES[method]
    return "strict consensus tree" if threshold == 1 else f"{100 * threshold:g}% consensus tree"


def _method(trees: TreeSet, request: Request, ancestors: Ancestors | None) -> tuple[str, list[str]]:
    if request.target is not None or request.method:
        return request.method or "target", []
    if request.threshold != 0.5 or request.heights == "keep":
        return "majority" if request.threshold != 0.5 else "mcc", []
    method, reason = usual_method(trees, ancestors)
    return method, [f"The {NAMES[method]} was chosen because {reason}; --method picks another."]


def _own_ancestors(
    trees: TreeSet, topology: Topology, ancestors: Ancestors | None, request: Request
) -> Ints | None:
    """The ancestors on the summary's nodes, if it is a tree that can have any."""
    if ancestors is None or (topology.index is None and request.target is None):
        return None
    if topology.index is None:
        own = ancestors_on_nodes(topology.tree.with_records(clock=True))
        return None if own is None or request.heights == "ca" else own.of_tree(topology.tree, 0)
    if request.heights == "ca":
        raise InputError(
            f"{trees.title} has sampled ancestors, which common-ancestor heights would pull off "
            "their nodes; use --heights median, mean or keep, or --method majority"
        )
    return ancestors.of_tree(trees, topology.index)


def _shortcomings(
    context: Context, holders: Holders, tree: TreeSet, data: dict[str, Any], threshold: float
) -> list[str]:
    """Majority clades that the tree lacks, clades that the sample lacks, and negative branches."""
    trees, remarks = holders.trees, []
    shares = trees.split_frequencies()
    majority = np.flatnonzero(passes(shares))
    lacking = majority[tree.find(trees.splits)[majority] < 0]
    data["majority_clades"] = len(majority) + tree.rooted
    data["majority_clades_held"] = data["majority_clades"] - len(lacking)
    if len(lacking) and threshold == 0.5:
        worst = lacking[[shares[lacking].argmax()]]
        remarks.append(
            f"It lacks {len(lacking):,} of the {len(majority):,} clades that most trees have, such "
            f"as {brief(trees, worst)[0]}, in {percent(shares[worst[0]])}; --method greedy has all."
        )
    if len(unseen := np.flatnonzero(holders.counts[:-1] == 0)):
        more = f" and {len(unseen) - 3:,} more" if len(unseen) > 3 else ""
        names = ", ".join(brief(tree, unseen[:3]))
        remarks.append(f"No tree has {len(unseen):,} of its clades: {names}{more}.")
    negative = int((tree.lengths < 0).sum() + (tree.pendant < 0).sum()) if data["heights"] else 0
    data["negative_branches"] = negative
    if negative and data["heights"] in ("mean", "median"):
        cure = "--heights keep" if "index" in data and trees.sampled_ancestors().any() else ""
        context.warn(
            f"{counted(negative, 'branch has', 'branches have')} a negative length, as the heights "
            f"of parent and child come from different trees; {cure or '--heights ca'} gives none"
        )
    return remarks


def _on_ancestors(
    trees: TreeSet, own: Ints | None, data: dict[str, Any], columns: Columns
) -> list[str]:
    """Add each fossil's probability of being an ancestor to `data` and `columns`."""
    shares = np.average(trees.sampled_ancestors(), axis=0, weights=trees.weights)
    inner = len(columns["support"]) - len(shares)
    columns["ancestor_probability"] = np.append(shares, np.full(inner, np.nan))
    if own is not None:
        names = np.array([*trees.taxa, None], object)
        columns["ancestor"] = names[np.append(np.full(len(shares), -1), own)]
    fossils = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    data["ancestors"] = [
        {"taxon": trees.taxa[t], "probability": shares[t], "in_tree": own is not None and t in own}
        for t in fossils.tolist()
    ]
    likeliest = [f"{trees.taxa[taxon]} ({percent(shares[taxon])})" for taxon in fossils]
    placed = sum(each["in_tree"] for each in data["ancestors"])
    return [
        f"Sampled ancestors, with the share of trees in which each is one: {listing(likeliest)}. "
        + (f"This tree has {placed:,} on its nodes." if placed else "This tree has them as tips.")
    ]


def _by_quartets(context: Context, trees: TreeSet, request: Request) -> Summary:
    """For trees that lack taxa. A support is then a share of the trees that can decide it."""
    method = request.method or ("majority" if request.threshold != 0.5 else "quartet")
    partial = trees.place(int(trees.present.all(axis=1).argmin()))
    if method not in ("quartet", "majority"):
        raise InputError(
            f"{partial} lacks taxa, so its clades cannot be counted for the {NAMES[method]}; "
            "use --method quartet or majority"
        )
    if request.heights or request.lengths or request.discrete or request.youngest_tip is not None:
        raise InputError(
            ("" if trees.complete else f"{partial} lacks taxa, and ")
            + "the quartet summary tree is unrooted, with least-squares lengths; leave out "
            "--heights, --lengths, --youngest-tip and --discrete"
        )
    found = context.run("quartet-tree", trees=trees, species_tree=request.target)
    tree, table = found.outputs["tree"], found.outputs["splits"]
    kept = passes(tree.support, request.threshold) | (method != "majority")
    extra = {key: np.asarray(table[key], np.float64) for key in ("decisive", "quartet_share")}
    columns = {
        key: np.concatenate([np.full(len(tree.taxa), np.nan), values[kept], [np.nan]])
        for key, values in {"support": tree.support, **extra}.items()
    }
    score = float(np.log(tree.support[kept]).sum()) if (tree.support[kept] > 0).all() else None
    tree = tree.new(tree.splits[kept], tree.lengths[kept], tree.pendant)
    method = method if request.target is None else "target"
    data = {"method": method, "heights": None, "score": score, "trees": len(trees), "sampled": None}
    built = f"{_named(method, request.threshold)} of {counted(len(trees), 'tree')}"
    remarks = [
        "A branch's support is its frequency among the decisive trees, those with a taxon in each "
        "of the four subtrees around it."
        + " Lengths are fitted by least squares."
        * (not np.isnan(tree.pendant).all())
    ]
    if not request.method and method == "quartet":
        remarks.insert(0, f"The {NAMES[method]} was chosen because the trees differ in taxa.")
    return Summary(tree, columns, data, built, "the decisive trees", remarks)


def _headline(found: Summary) -> str:
    tree, columns = found.tree, found.columns
    support = columns["support"][len(tree.taxa) : -1]
    noun, possible = "clade" if tree.rooted else "split", len(tree.taxa) - 3 + tree.rooted
    has = f"has {counted(len(support), noun)}"
    has += f" of a possible {possible:,}" if len(support) < possible else ""
    strong, undecided = int((support >= 0.95 - ROUNDING).sum()), int(np.isnan(support).sum())
    weak = int((~passes(support)).sum()) - undecided
    if len(support):
        has += f": {f'{strong:,}' if strong else 'none'} in at least 95% of {found.among}"
        has += f" and {weak:,} in half or fewer" if weak else ""
        has += f"; for {undecided:,} no tree is decisive" if undecided else ""
    root = ""
    if key := next((key for key in ("date", "age") if key in columns), None):
        value = with_interval(columns[key][-1], *columns[f"{key}_95%_HPD"][-1] or (np.nan,) * 2)
        root = f" The root's {key} is {value}."
    return f"The {found.built} {has}.{root}"
