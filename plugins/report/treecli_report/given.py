"""What some files are, judged by their first trees and their names."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

import treecli
from treecli.api import (
    Context,
    InputError,
    Source,
    TreeSet,
    counted,
    first_trees,
    listing,
    order_of,
    taxa_in_first_tree,
    with_and,
)
from treecli_report import MOST_TAXA

_READING = ("encoding", "rooted", "outgroup")
_PRUNING = {"keep_taxa", "drop_taxa", "taxa", "where"}
_TREES_SEEN, _TIPS_SEEN = 400, 200_000
# The median gap between the logs of total lengths and their median. Rates make it 0.2 or more
# among genes; among trees from one alignment it is rarely above 0.1.
_SPREAD_OF_GENES = 0.15
_RUN = r"(?<![a-z])(run|chain)[._-]?[a-z]?\d*(?![a-z])"
_NAMED = {
    "bootstrap": r"boot|(?<![a-z])bs(?![a-z])",
    "runs": rf"{_RUN}|\.treelist|mcmc",
    "genes": r"genes|gene.?trees|loci|windows",
}
_NAMED_POSTERIOR = r"beast|bayes|posterior"  # It may be a run, which only the trees can tell.
_CALLED = {
    "runs": "an MCMC run",
    "posterior": "a posterior sample that is not in chain order",
    "genes": "gene trees",
    "bootstrap": "bootstrap replicates",
    "anatomical": "anatomical trees",
}
_CALLED_TOGETHER = _CALLED | {"runs": "MCMC runs", "posterior": "posterior samples"}


class Kind(NamedTuple):
    """What some trees are taken to be, and why."""

    name: str
    reason: str


@dataclass(frozen=True, eq=False)
class File:
    """A file, and its first trees if it holds any."""

    source: Source
    trees: TreeSet | None

    @staticmethod
    def all_of(patterns: Sequence[str], reading: Mapping[str, Any]) -> list["File"]:
        """The files that these paths or wildcards name."""
        sources = Source.all_matching(patterns)
        if not all(source.path for source in sources):
            raise InputError("a pipeline needs files, not a pipe; save the trees first")
        options = {key: reading[key] for key in _READING if key in reading}

        def first(source: Source) -> TreeSet | None:
            taxa = taxa_in_first_tree(source)
            if taxa > MOST_TAXA and not reading.keys() & _PRUNING:
                raise InputError(
                    f"{source.name}: a report takes up to {MOST_TAXA:,} taxa, and these trees have "
                    f"{taxa:,}; choose some with --keep-taxa, or run single steps such as `summary`"
                )
            return first_trees(source, min(_TREES_SEEN, 2 + _TIPS_SEEN // max(taxa, 1)), **options)

        return [File(source, first(source)) for source in sources]

    @property
    def analysis(self) -> str:
        """Its name without the number of its run: what the runs of one analysis have in common."""
        name = PurePath(self.source.name).name
        stem = re.sub(r"(\.(?!run|chain)[a-z]+)+$", "", name, flags=re.IGNORECASE)
        bare = re.sub(_RUN, "", stem, flags=re.IGNORECASE)
        return (bare if bare != stem else re.sub(r"\d+|(?<![^._-]).$", "", stem)).strip("._-")


@dataclass
class Given:
    """The plan of a report.

    Attributes:
        kind: A key of `_CALLED`, 'sets' to compare, or 'pooled' for trees of any kind.
        sets: The files of each set of trees.
        logs: Parameter logs, by set.
        reference: A single tree given with the sample: the best tree, or the species tree.
        chains: The sets that are runs, and so lose the same burn-in in every step.
        are_runs: Whether the sets are checked for convergence.
        also_compared: Whether two runs have such unlike names that they may be two analyses.
        unrooted: Whether the roots are dropped, as only some trees have one.
    """

    kind: str
    sets: dict[str, list[File]]
    about: str = ""
    logs: dict[str, list[File]] = field(default_factory=dict)
    reference: File | None = None
    chains: set[str] = field(default_factory=set)
    are_runs: bool = False
    also_compared: bool = False
    unrooted: bool = False

    @cached_property
    def seen(self) -> list[TreeSet]:
        """The first trees of all the sets' files."""
        return [file.trees for files in self.sets.values() for file in files if file.trees]

    @property
    def dated(self) -> bool:
        """Whether clades have ages."""
        return all(trees.dated for trees in self.seen)

    @property
    def weighted(self) -> bool:
        """Whether the trees have weights, as topologies that were already counted do."""
        return any(trees.weighted for trees in self.seen)

    @property
    def has_geodesics(self) -> bool:
        """Whether all trees have lengths and the same taxa."""
        taxa = self.seen[0].taxa
        return all(each.complete and each.has_lengths and each.taxa == taxa for each in self.seen)


def require_trees(files: Sequence[File]) -> None:
    """Let the host say what is wrong with a file that holds none."""
    for file in files:
        if file.trees is None:
            treecli.read(file.source.path)


def as_compared(sets: Sequence[list[File]]) -> Given:
    """Sets to compare as they are."""
    require_trees([file for files in sets for file in files])
    return Given("sets", dict(zip(_input_names(len(sets)), sets, strict=True)))


def recognised(files: list[File], asked: str | None, sampling: str | None, grouped: bool) -> Given:
    """The plan for any files. The other arguments are what the user said of them."""
    logs = [file for file in files if file.trees is None]
    singles = [file for file in files if file.trees is not None and len(file.trees) == 1]
    samples = [file for file in files if file.trees is not None and len(file.trees) > 1]
    if not samples:
        require_trees(logs)
        given = _one_to_a_file(singles, asked)
    else:
        kinds = [
            Kind(asked, "asked") if asked else _kind_of(file, sampling, bool(logs))
            for file in samples
        ]
        given = _of_samples(samples, kinds, bool(asked) or grouped)
        _add_logs(given, logs)
        _add_singles(given, singles)
    rootings = {trees.rooting for trees in given.seen}
    if given.seen[0].dimension == 1 and (len(rootings) > 1 or "mixed" in rootings):
        given.unrooted = True
        given.about += " Only some trees have a root, so all are taken as unrooted."
    return given


def _one_to_a_file(files: list[File], asked: str | None) -> Given:
    if len(files) == 1:
        raise InputError(
            f"{files[0].source.name} holds one tree, and a report is on a set of them; give the "
            "replicates, runs or gene trees with it"
        )
    given = Given("genes", {"all": files})
    given.kind = asked or ("anatomical" if given.seen[0].dimension > 1 else "genes")
    given.about = f"Took {len(files):,} files of one tree each as {_CALLED[given.kind]}."
    return given


def _kind_of(file: File, sampling: str | None, has_logs: bool) -> Kind:
    """The first sign that settles it: the trees' own marks, the file's name, then statistics."""
    trees = file.trees
    assert trees is not None
    if trees.dimension > 1:
        return Kind("anatomical", "their edges are vectors")
    may_be_chain = sampling != "independent"
    is_marked = may_be_chain and trees.sampling == "chain"
    signs = [
        (sampling == "chain", "runs", "asked"),
        (is_marked, "runs", "the trees are marked with generations"),
        (trees.weighted, "posterior", "the trees have weights"),
        (not trees.complete, "genes", "the trees differ in taxa"),
        (may_be_chain and has_logs, "runs", "a parameter log came with the trees"),
    ]
    name = PurePath(file.source.name).name.lower()
    signs += [
        (bool(re.search(pattern, name)), kind, "the name suggests")
        for kind, pattern in _NAMED.items()
        if may_be_chain or kind != "runs"
    ]
    found = next((Kind(kind, reason) for holds, kind, reason in signs if holds), None)
    return found or _kind_by_statistics(
        trees, may_be_chain, bool(re.search(_NAMED_POSTERIOR, name))
    )


def _kind_by_statistics(trees: TreeSet, may_be_chain: bool, named_posterior: bool) -> Kind:
    if not named_posterior:
        if not np.isnan(trees.support).all():
            return Kind("genes", "each tree has its own supports")
        if any(values.dtype == object for values in trees.columns.values()):
            return Kind("genes", "a table describes each tree")
        totals = np.log(trees.total_lengths().clip(1e-300))
        if not trees.dated and np.median(abs(totals - np.median(totals))) > _SPREAD_OF_GENES:
            return Kind("genes", "their total lengths vary widely")
    if may_be_chain and order_of(Context(), trees).time > 1:
        return Kind("runs", "each tree resembles the one before")
    if trees.dated or named_posterior:
        return Kind("posterior", "no tree depends on the one before")
    how = "hardly vary in total length" if trees.has_lengths else "lack lengths"
    return Kind("bootstrap", f"the trees share their taxa and {how}")


def _of_samples(files: list[File], kinds: list[Kind], pooled: bool) -> Given:
    analyses = defaultdict(list)
    for file in files:
        analyses[file.analysis].append(file)
    kind, reason = kinds[0]
    alike = all(each.name == kind for each in kinds)
    called = (_CALLED_TOGETHER if files[1:] else _CALLED)[kind]
    taken = f"Took {_names(files)} as {called}, as {reason}."
    if alike and kind == "runs":
        given = _of_runs(files, analyses, pooled)
        given.about = f"{taken} {given.about}".strip()
    elif pooled or len(files) == 1 or (alike and len(files) > 2 and len(analyses) == 1):
        given = Given(kind, {"all": files}, taken)
    else:
        given = as_compared([[file] for file in files])
        given.about = f"Took {_names(files)} as {len(files):,} sets to compare."
    runs = {file for file, each in zip(files, kinds, strict=True) if each.name == "runs"}
    given.chains = {name for name, some in given.sets.items() if runs.issuperset(some)}
    return given


def _of_runs(files: list[File], analyses: Mapping[str, list[File]], pooled: bool) -> Given:
    if not pooled and len(analyses) > 1 and all(len(runs) > 1 for runs in analyses.values()):
        given = as_compared(list(analyses.values()))
        given.about = f"By their names they are of {len(analyses)} analyses"
        if len(analyses) == 2:
            given.about += ", which are compared."
        else:
            given.about += "; `treecli compare` takes any two."
    elif not pooled and len(analyses) == len(files) == 2:
        given = as_compared([[file] for file in files])
        given.kind, given.also_compared = "runs", True
        given.about = "Their names differ, so if they disagree they are also compared as two sets."
    else:
        given = Given("runs", {"all": files})
    given.are_runs = True
    return given


def _add_logs(given: Given, logs: list[File]) -> None:
    for log in logs:
        if not given.are_runs:
            raise InputError(
                f"{log.source.name} holds no trees, and only MCMC runs come with logs; give a "
                "table about the trees with --metadata, or leave it out"
            )
        owners = [name for name, files in given.sets.items() if files[0].analysis == log.analysis]
        if given.kind == "sets" and not owners:
            raise InputError(f"{log.source.name}: name this log as its run's trees are named")
        given.logs.setdefault(owners[0] if given.kind == "sets" else "all", []).append(log)
    if logs:
        given.about += f" Took {_names(logs)} as {'parameter logs' if logs[1:] else 'its log'}."


def _add_singles(given: Given, singles: list[File]) -> None:
    if not singles:
        return
    if given.kind == "sets" or given.also_compared:
        raise InputError(
            f"{singles[0].source.name} holds one tree, and it is unclear to which set it belongs; "
            "leave it out, or pool the other files with --kind"
        )
    if given.kind == "anatomical" or (given.kind == "genes" and singles[1:]):
        given.sets["all"] = [*given.sets["all"], *singles]
        given.about += f" Added {counted(len(singles), 'file')} of one tree."
        return
    # IQ-TREE and RAxML leave a consensus beside the best tree.
    given.reference = max(
        singles, key=lambda file: bool(re.search("best|treefile", file.source.name))
    )
    role = {"genes": "the species tree", "bootstrap": "the best tree"}.get(
        given.kind, "a tree to test"
    )
    given.about += f" Took {_names([given.reference])} as {role}."
    if spare := [file for file in singles if file is not given.reference]:
        given.about += f" Left out {_names(spare)}."


def _input_names(count: int) -> list[str]:
    return ["a", "b"] if count == 2 else [f"set{number + 1}" for number in range(count)]


def _names(files: Sequence[File]) -> str:
    names = [PurePath(file.source.name).name for file in files]
    if len(set(names)) < len(names):
        names = [file.source.name for file in files]
    return with_and(names) if len(names) == 2 else listing(names, 4)
