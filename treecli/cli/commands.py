"""The subcommands that are not steps."""

import json
from typing import Any

import click

from treecli.cli.options import GroupedCommand, as_option
from treecli.contracts.parameters import parameters_of
from treecli.engine.binding import RunOptions, with_component_options
from treecli.engine.registry import registry
from treecli.errors import InputError
from treecli.system.messages import log
from treecli.wording import counted


def run_command() -> click.Command:
    """`treecli run`, with the options of the installed executors."""
    running = with_component_options(parameters_of(RunOptions)).values()

    @click.command(
        cls=GroupedCommand, topic="whole", params=[as_option(each, "Running") for each in running]
    )
    @click.argument("pipeline", type=click.Path())
    @click.option("--check", is_flag=True, help="Check the pipeline and stop; read no trees.")
    @click.option("--fresh", is_flag=True, help="Run every step, even if its result still holds.")
    def run(pipeline: str, check: bool, fresh: bool, **overrides: Any) -> None:
        """Run the steps of a TOML pipeline into a results folder."""
        from treecli.pipeline.spec import load_pipeline

        checked = load_pipeline(pipeline, overrides)
        if check:
            log.info("%s is valid: %s", pipeline, counted(len(checked.tasks), "step"))
        else:
            from treecli.pipeline.runner import run_pipeline

            log.info("results are in %s", run_pipeline(checked, fresh))

    return run


@click.command("compile", cls=GroupedCommand)
def compile_kernels() -> None:
    """Compile the kernels now, as for a container image or a cluster's nodes."""
    from treecli.engine.compiling import compile_all

    log.info("the kernels for this processor are in %s", compile_all())


@click.command(cls=GroupedCommand)
@click.option("--json", "as_json", is_flag=True, help="Give the list as JSON.")
def plugins(as_json: bool) -> None:
    """List each plugin, its version and what it gives."""
    listed: list[dict[str, Any]] = [
        {
            "name": plugin.name,
            "distribution": plugin.release[0],
            "version": plugin.release[1],
            "gives": {hook: [item.name for item in items] for hook, items in plugin.gives.items()},
            "error": plugin.error,
        }
        for plugin in registry().plugins
    ]
    click.echo(json.dumps(listed, indent=2) if as_json else "\n".join(map(_in_words, listed)))
    if clashes := registry().clashes():
        raise InputError("; ".join(clashes))


def _in_words(plugin: dict[str, Any]) -> str:
    gives = [
        f"{hook.replace('_', ' ')}: {', '.join(names)}" for hook, names in plugin["gives"].items()
    ]
    lines = [f"broken: {plugin['error']}"] if plugin["error"] else gives
    return "\n    ".join(
        [f"{plugin['name']} ({plugin['distribution']} {plugin['version']})", *lines]
    )
