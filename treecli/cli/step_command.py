"""The subcommand that a step's declaration gives."""

import functools
import os
import sys
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import click

from treecli.cli.options import GroupedCommand, as_option, given_values
from treecli.contracts.parameters import REQUIRED, Parameter
from treecli.contracts.steps import Step
from treecli.data.results import Result
from treecli.engine.calls import execute, option_groups, prepare, running
from treecli.engine.registry import plugin_versions
from treecli.errors import InputError
from treecli.system.files import COMPRESSED, Chunks, refuse_overwriting, remove_parts, write_file
from treecli.system.locks import locked
from treecli.system.messages import log

_HEADINGS = {"own": "Options", "reading": "Reading", "running": "Running"}
_DATA_SUFFIXES = (".npy", ".csv", ".tsv", ".nwk", ".tre", ".tree", ".trees", ".nex", ".nexus")
_OTHER_FORMATS = (".pdf", ".svg", ".png", ".html", ".xml", ".xlsx")
_OUTPUT_HELP = (
    "Write to this file what stdout would get (.npy, .csv, .json and .gz are honoured). "
    "A folder gets all tables, trees and plots."
)


def step_command(step: Step, typed: Sequence[str] = ()) -> click.Command:
    """A click command for `step`, with the options of the components that were `typed`."""
    words = [part for word in typed for part in word.split("=", word.startswith("--"))]
    groups = option_groups(step, {flag.removeprefix("--"): word for flag, word in pairwise(words)})
    positional = [each for each in step.parameters.values() if each.positional]
    parameters: list[click.Parameter] = [
        click.Argument(
            [each.name],
            type=click.Path(),
            required=each.default is REQUIRED,
            nargs=-1 if len(positional) == 1 and "trees" in each.kinds else 1,
        )
        for each in positional
    ]
    for group, members in groups.items():
        options = (each for each in members.values() if each not in positional)
        parameters += [as_option(each, _HEADINGS[group]) for each in options]
    parameters += [
        click.Option(["-o", "--output", "_output"], type=click.Path(), help=_OUTPUT_HELP),
        click.Option(["--json", "_json"], is_flag=True, help="Give the result as JSON."),
        click.Option(
            ["--plots", "_plots"],
            type=click.Choice(["svg", "pdf", "png"]),
            multiple=True,
            help="File format for the plots in a folder. [default: svg]",
        ),
    ]
    arguments = "\n\n".join(f"{each.name.upper()}: {each.help}" for each in positional)
    return GroupedCommand(
        step.name,
        params=parameters,
        callback=functools.partial(_run, step, dict(ChainMap(*groups.values()))),
        help=f"{step.description}\n\n{arguments}",
    )


def _run(
    step: Step,
    _declared: Mapping[str, Parameter],
    /,
    _output: str | None,
    _json: bool,
    _plots: Sequence[str],
    **values: Any,
) -> None:
    bound, options = prepare(step, given_values(_declared, values))
    givens = [given for name in step.inputs for given in bound[name] or ()]
    sources = [each for given in givens for each in (*given.sources, *given.option_files.values())]
    inputs = [source.path or Path("/dev/stdin") for source in sources]
    inputs += [value for value in bound.values() if isinstance(value, Path)]
    path = None if _output in (None, "-") else Path(str(_output))
    if path:
        _check_output(str(_output), step, inputs)
    elif sys.stdout is None:
        raise InputError("stdout is closed; name a file or folder for the result with -o")
    from treecli.engine.first_run import ahead_of

    suffix = _format_of(path)
    with running(options) as context, ahead_of([step], sources, context):
        if path and path.suffix == ".npy" and (path.is_file() or not path.exists()):
            context.destination = path
        result = execute(step, bound, context)

    if path and _is_folder(str(_output), step, result):
        from treecli.outputs.stored import save_result
        from treecli.pipeline.provenance import about_step

        about = about_step(step, bound, options.seed) | {"plugins": plugin_versions(context.used)}
        with locked(path):
            _check_folder(path, step, inputs)
            save_result(path, result, about, _plots or ["svg"], inputs)
        _emit(step, result if _json else replace(result, outputs={}), _json, None)
        log.info("results are in %s", path)
    else:
        names_data = suffix in _DATA_SUFFIXES and bool(result.outputs)
        _emit(step, result, suffix == ".json" or (_json and not names_data), path)
        if _json and names_data:  # The file has the first output, and stdout gets the rest.
            _emit(step, replace(result, outputs=dict([*result.outputs.items()][1:])), True, None)
        if result.files:
            log.info("%s: saved only with -o FOLDER/", ", ".join(result.files))


def _format_of(path: Path | None) -> str:
    """'.csv' for 'd.csv.gz'."""
    name = Path(path.name.lower() if path else "")
    return Path(name.stem).suffix if name.suffix in COMPRESSED else name.suffix


def _check_folder(path: Path, step: Step, inputs: Sequence[Path]) -> None:
    from treecli.outputs.folders import files_expected, read_manifest, require_room
    from treecli.outputs.stored import MANIFEST

    require_room(path / MANIFEST, files_expected(step.gives), inputs)
    earlier = read_manifest(path / MANIFEST) or {}
    if earlier.get("step", step.name) != step.name:
        raise InputError(f"{path} holds the results of '{earlier['step']}'; use another folder")


def _check_output(output: str, step: Step, inputs: Sequence[Path]) -> None:
    """Fail before the work rather than after it."""
    path = Path(output)
    refuse_overwriting(path, inputs)
    suffix = "" if path.is_dir() else _format_of(path)
    if suffix in _OTHER_FORMATS or (suffix in _DATA_SUFFIXES and not step.gives):
        raise InputError(
            f"'{step.name}' cannot write {suffix}; -o FOLDER/ gets all its files, and --plots "
            "picks the format of its plots"
        )
    if output.endswith(("/", os.sep)) or path.is_dir() or not (path.suffix or path.exists()):
        _check_folder(path, step, inputs)
    if path.suffix and not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(next(each for each in (path, *path.parents) if each.exists()), os.W_OK):
        raise InputError(f"cannot write {path}: no permission")


def _is_folder(output: str, step: Step, result: Result) -> bool:
    """A name without a suffix is a folder, unless one file holds the whole result."""
    path = Path(output)
    if path.exists() or output.endswith(("/", os.sep)):
        return path.is_dir() or not path.exists()
    several = len(result.outputs) + len(result.plots) + len(result.files) > step.prints
    return several and not path.suffix


def _emit(step: Step, result: Result, as_json: bool, path: Path | None) -> None:
    """Write JSON, the first output or the findings to `path`, or else to stdout."""
    from treecli.outputs.formats import encode, summary, to_json, written_to

    first, suffix = next(iter(result.outputs.values()), None), _format_of(path)
    chunks: Chunks = [f"{finding}\n".encode() for finding in result.findings]
    if as_json:
        chunks = [to_json(summary(result))]
    elif first is not None and (step.prints or suffix in _DATA_SUFFIXES):
        for finding in result.findings:
            log.info("%s", finding)
        chunks = encode(first, suffix)
    if path:
        remove_parts(path.parent, path.name)
        write_file(path, written_to(first) or chunks)
    elif sys.stdout:
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()
