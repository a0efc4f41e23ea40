"""A step: one typed function that gives a subcommand, a pipeline step and a Python call."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from treecli.contracts.metrics import Metric
from treecli.contracts.parameters import Parameter, description, parameters_of
from treecli.data.results import Result
from treecli.data.values import kind_of
from treecli.errors import InputError

Carries = Literal["nothing", "support", "all"]
Topic = Literal[
    "files",
    "distances",
    "typical",
    "variation",
    "differences",
    "groups",
    "genes",
    "convergence",
    "stages",
    "other",
]


@dataclass(frozen=True, eq=False)
class Step:
    """A declared step. Make one with the `step` decorator, which explains the fields."""

    function: Callable[..., Result]
    name: str
    gives: Mapping[str, str] = field(default_factory=dict)
    prints: bool = False
    weights: bool = False
    as_found: bool = False
    chains: bool = False
    citations: Sequence[str] = ()
    differing_taxa: bool = False
    carries: Carries = "nothing"
    uses: Sequence[str] = ()
    topic: Topic = "other"
    unroots: bool = False
    most_taxa: int | None = None

    @property
    def description(self) -> str:
        """The docstring without its `Args:`."""
        return description(self.function)

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """All parameters after the context."""
        return dict(list(parameters_of(self.function).items())[1:])

    @cached_property
    def inputs(self) -> dict[str, Parameter]:
        """The parameters that take trees, points, distances, labels or a table."""
        return {name: parameter for name, parameter in self.parameters.items() if parameter.kinds}

    def check(self, arguments: Mapping[str, Any]) -> None:
        """Refuse trees that do not suit this step or its metric, whoever hands them over."""
        values = list(arguments.values())
        sets = [value for value in values if kind_of(value) == "trees"]
        # Given distances stand in for the metric.
        has_matrix = any(kind_of(value) == "distances" for value in values)
        metrics = [value for value in values if isinstance(value, Metric) and not has_matrix]
        for trees in sets:
            self.check_size(len(trees.taxa))
            if not (self.as_found or self.differing_taxa) and not (
                trees.complete and trees.taxa == sets[0].taxa
            ):
                raise InputError(f"'{self.name}' needs trees that all have the same taxa")
            for metric in metrics:
                metric.check(trees)

    def check_size(self, taxa: int) -> None:
        """Raise `InputError` for more than `most_taxa`."""
        if self.most_taxa and taxa > self.most_taxa:
            raise InputError(
                f"'{self.name}' takes up to {self.most_taxa:,} taxa, and these trees have "
                f"{taxa:,}; choose some with --keep-taxa"
            )


def step(
    *,
    name: str | None = None,
    gives: Mapping[str, str] | None = None,
    prints: bool = False,
    weights: bool = False,
    as_found: bool = False,
    chains: bool = False,
    citations: Sequence[str] = (),
    differing_taxa: bool = False,
    carries: Carries = "nothing",
    uses: Sequence[str] = (),
    topic: Topic = "other",
    unroots: bool = False,
    most_taxa: int | None = None,
) -> Callable[[Callable[..., Result]], Step]:
    """Declare `function(context, inputs..., *, options...) -> Result` as a step.

    Args:
        name: By default the function's name, with hyphens for underscores.
        gives: The kind of each output, by name; the main one first. A run may leave some out.
        prints: Whether the result's first output goes to stdout. If not, the findings do.
        weights: Whether the step uses tree weights, or is unaffected by them. If not, weighted
            trees are refused.
        as_found: Whether the step takes files as they are: no burn-in unless asked, and trees
            may differ in taxa and rooting.
        chains: Whether every file is taken to be a chain, and so loses 25% unless told otherwise.
        citations: References for the method.
        differing_taxa: Whether it takes trees that lack some of the taxa.
        carries: What is parsed besides lengths: nothing, supports, or all annotations.
        uses: The steps that it runs, and the components that it makes, as in 'metric:rf'.
        topic: The question under which `--help` lists it.
        unroots: Whether it ignores roots, so that rooted and unrooted trees may be mixed.
        most_taxa: Its own limit, if it has one. Larger trees are refused before they are built.
    """

    def declare(function: Callable[..., Result]) -> Step:
        own_name = name or function.__name__.replace("_", "-")
        facts = prints, weights, as_found, chains, citations, differing_taxa, carries, uses, topic
        return Step(function, own_name, gives or {}, *facts, unroots, most_taxa)

    return declare
