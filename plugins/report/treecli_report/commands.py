"""`treecli report`, `compare` and `init`. Every command loads this, so it imports no numpy."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from treecli.api import GroupedCommand, InputError, shared_options, write_file

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


class _WithSharedOptions(GroupedCommand):
    """Adds the reading and running options once all plugins, and so all executors, are known."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if not any(parameter.name == "rooted" for parameter in self.params):
            self.params += shared_options()
        return super().get_params(ctx)


def _analysis_options(function: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option(
            "--groups",
            metavar="FILE|COLUMN",
            help="Compare these groups: a table of name and group, or a column of the trees.",
        ),
        click.option("--between", metavar="A,B", multiple=True, help="Compare only these two."),
        click.option("--metric", help="One distance, instead of both topology and lengths."),
        click.option("--pendant/--no-pendant", default=None, help="Count the edges to the tips."),
        click.option("--cladogram", is_flag=True, help="Draw trees without their lengths."),
        click.option(
            "--plots",
            type=click.Choice(["svg", "pdf", "png"]),
            multiple=True,
            help="File format for plots, besides SVG.",
        ),
    ]
    for option in reversed(options):
        function = option(function)
    return function


def _folder_option(default: str) -> Decorator:
    return click.option(
        "-o",
        "--output",
        type=click.Path(path_type=Path),
        default=default,
        show_default=True,
        help="The folder for the results, the report and the pipeline.",
    )


@click.command(cls=_WithSharedOptions, topic="whole")
@click.argument("files", nargs=-1, required=True, type=click.Path())
@_folder_option("report")
@click.option(
    "--kind",
    type=click.Choice(["runs", "posterior", "genes", "bootstrap", "anatomical"]),
    help="What the trees are. By default their marks, names and order tell.",
)
@_analysis_options
def report(files: Sequence[str], output: Path, kind: str | None, **values: Any) -> None:
    """Run the analysis that suits these files, and write a report.

    FILES are MCMC runs and their logs; gene trees, perhaps with a species tree; bootstrap
    replicates, perhaps with the best tree; anatomical trees; or sets to compare.
    """
    from treecli.api import compiling_ahead
    from treecli_report.plans import Plan

    with compiling_ahead(files[0], values["threads"]):
        Plan.for_any(files, kind, values).run(output)


@click.command(cls=_WithSharedOptions, topic="whole")
@click.argument("a", type=click.Path())
@click.argument("b", type=click.Path(), required=False)
@_folder_option("comparison")
@_analysis_options
def compare(a: str, b: str | None, output: Path, **values: Any) -> None:
    """Compare two sets of trees, and write a report.

    A and B are tree files, or quoted wildcards; with --groups, give A alone. The analysis is a
    pipeline, which is saved in the output folder as a start for your own.
    """
    from treecli.api import compiling_ahead
    from treecli_report.plans import Plan

    if (b is None) == (values["groups"] is None):
        raise click.UsageError("Give two sets, or one set and --groups.")
    with compiling_ahead(a, values["threads"], {"ddbc": {"metric": "rf"}}):
        Plan.for_sets([a] if b is None else [a, b], values).run(output)


@click.command(cls=_WithSharedOptions, topic="whole")
@click.argument("files", nargs=-1, required=True, type=click.Path())
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    default="pipeline.toml",
    show_default=True,
    help="The file to write; it must not exist.",
)
@_analysis_options
def init(files: Sequence[str], output: Path, **values: Any) -> None:
    """Write a commented pipeline for some tree files.

    Each file, or quoted wildcard, becomes an input. Two inputs are compared; any other number are
    described together.
    """
    from treecli_report.plans import Plan

    if output != Path("-") and output.exists():
        raise InputError(f"{output} exists; choose another name with -o")
    text = Plan.for_sets(files, values).pipeline(output.parent, "results")
    if output == Path("-"):
        click.echo(text, nl=False)
    else:
        write_file(output, [text.encode()])
        click.echo(f"treecli: wrote {output}; run it with `treecli run {output}`", err=True)
