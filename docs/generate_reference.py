"""Prints docs/reference.md from the declarations of the bundled plugins."""

import inspect

import click

from treecli.cli.commands import compile_kernels, plugins, run_command
from treecli.cli.options import as_option
from treecli.contracts.parameters import REQUIRED, description, parameters_of
from treecli.engine.binding import RunOptions, with_component_options
from treecli.engine.registry import registry
from treecli.inputs.options import ReadOptions
from treecli.pipeline.spec import Settings, TaskSettings

INTRODUCTION = """# Reference

Generated from the declarations by `python docs/generate_reference.py > docs/reference.md`.

Each step is a subcommand, a `use = "NAME"` in a [pipeline](pipelines.md), and a
[Python function](python.md). A key below is the pipeline key and the Python keyword. Every step
also takes the reading and running options, and the options of its metric or estimator. As a
subcommand it takes `-o`, `--json`, `--plots` and `-q`."""


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(c.replace("|", "\\|") for c in line) + " |" for line in lines
    )


def parameter_table(parameters, is_step=False, on_command_line=True):
    rows = []
    for each in parameters.values():
        option = as_option(each, "")
        flags = ", ".join(f"`{flag}`" for flag in option.opts + option.secondary_opts)
        spelling = each.name.upper() if is_step and each.positional else flags
        words = " or ".join([f"any {each.component}", *each.choices]) if each.component else ""
        takes = " or ".join(each.kinds) or words or each.expects
        default = "required" if each.default is REQUIRED else each.default
        default = "" if default is None else str(default).lower()
        rows.append([f"`{each.name}`", spelling * on_command_line, takes, default, each.help])
    return table(["Key", "Flag", "Takes", "Default", "Meaning"], rows) if rows else ""


def command_sections(command, parent=""):
    name = f"{parent} {command.name}".strip()
    yield f"### {name}\n\n" + inspect.cleandoc(command.help or "").replace("\b\n", "")
    own = [p for p in command.params if isinstance(p, click.Option) and not hasattr(p, "heading")]
    own = [each for each in own if each.name != "quiet"]
    rows = [[", ".join(f"`{flag}`" for flag in each.opts), each.help or ""] for each in own]
    yield table(["Flag", "Meaning"], rows) if rows else ""
    for subcommand in getattr(command, "commands", {}).values():
        yield from command_sections(subcommand, name)


def sections():
    yield INTRODUCTION
    yield "## Reading options\n\n" + parameter_table(parameters_of(ReadOptions))
    running = with_component_options(parameters_of(RunOptions))
    yield "## Running options\n\n" + parameter_table(dict(sorted(running.items())))
    yield "## Pipeline settings\n\n" + parameter_table(parameters_of(Settings), False, False)
    yield "Any step of a pipeline may also have:"
    yield parameter_table(parameters_of(TaskSettings), False, False)
    yield "## Steps"
    for step in sorted(registry().all("step"), key=lambda step: step.name):
        yield f"### {step.name}\n\n{step.description}\n\n{parameter_table(step.parameters, True)}"
        outputs = ", ".join(f"`{name}` ({kind})" for name, kind in step.gives.items())
        yield outputs and f"Outputs: {outputs}."
    for title, kind in (("Metrics", "metric"), ("Mean estimators", "estimator")):
        yield f"## {title}"
        for each in sorted(registry().all(kind), key=lambda each: each.name):
            yield f"### {each.name}\n\n{description(each)}"
            yield parameter_table(parameters_of(each))
    yield "## Other commands"
    for command in sorted(
        [run_command(), compile_kernels, plugins, *registry().all("command")],
        key=lambda c: c.name,
    ):
        yield from command_sections(command)


if __name__ == "__main__":
    print("\n\n".join(filter(None, sections())))
