"""Running a checked pipeline, reusing the steps whose results still hold."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from treecli.contracts.parameters import REQUIRED
from treecli.contracts.steps import Carries
from treecli.data.results import Result
from treecli.data.values import kind_of
from treecli.engine.calls import execute, running
from treecli.engine.context import Context
from treecli.engine.first_run import ahead_of
from treecli.engine.loading import Loader, load_result
from treecli.engine.registry import plugin_versions, registry
from treecli.errors import InputError, located
from treecli.inputs.conventions import require_one_rooting
from treecli.inputs.given import Column, Given
from treecli.outputs.folders import (
    files_expected,
    intact,
    read_manifest,
    require_room,
    withdraw,
    write_folder,
)
from treecli.outputs.stored import MANIFEST, save_result
from treecli.pipeline.provenance import about_run, about_step, about_task, step_keys
from treecli.pipeline.spec import Pipeline, StepOutput, Task
from treecli.system.files import remove_parts
from treecli.system.locks import locked
from treecli.system.messages import log

PROVENANCE = "provenance.json"


def run_pipeline(pipeline: Pipeline, fresh: bool = False) -> Path:
    """Run the steps that need it, or all if `fresh`, and return the results folder."""
    with locked(pipeline.output), running(pipeline.run) as context:
        run = _Run(pipeline, context, fresh)
        with ahead_of([task.step for task in run.due], pipeline.files, context):
            run.run()
    return pipeline.output


class _Run:
    def __init__(self, pipeline: Pipeline, context: Context, fresh: bool) -> None:
        self.pipeline, self.context, self.folder = pipeline, context, pipeline.output
        self.tasks, self.keys = list(pipeline.tasks.values()), step_keys(pipeline)
        carried = {task.step.carries for task in self.tasks}
        self.loader = Loader(max(carried, key=get_args(Carries).index))
        self.protected = [each.path for each in (pipeline.source, *pipeline.files) if each.path]
        self.reporters = [registry().get("reporter", n)() for n in registry().names("reporter")]
        self.stale: set[str] = set()
        for task in self.tasks:
            if self.stale.intersection(task.needs) or not self._holds(task):
                self.stale.add(task.id)
        self.due = [task for task in self.tasks if fresh or task.id in self.stale]
        self.results: dict[str, Result] = {}
        self.skipped: dict[str, str] = {}

    def run(self) -> None:
        reports = [name for reporter in self.reporters for name in reporter.writes]
        require_room(self.folder / PROVENANCE, reports, self.protected)
        for task in self.due:
            require_room(self._manifest(task.id), files_expected(task.step.gives), self.protected)
        self._read_inputs()
        record = about_run(self.pipeline)
        self._withdraw_stale_answers(record)
        record |= {"complete": True, "steps": [*map(self._entry, self.tasks)]}
        files = [reporter.files(self.folder, record) for reporter in self.reporters]
        contents = {name: [text.encode()] for each in files for name, text in each.items()}
        write_folder(self.folder / PROVENANCE, record, contents, self.protected)

    def _manifest(self, task_id: str) -> Path:
        return self.folder / task_id / MANIFEST

    def _holds(self, task: Task) -> bool:
        manifest = read_manifest(self._manifest(task.id)) or {}
        return (
            manifest.get("key") == self.keys[task.id]
            and manifest["plugins"].items() <= plugin_versions().items()
            and intact(self.folder / task.id, manifest)
        )

    def _read_inputs(self) -> None:
        """Meet bad input before anything is written, and hold the run to one rooting."""
        examples = []
        for task in self.tasks if self.due else ():
            later = (StepOutput, Column) if task.needs else StepOutput
            on_files = {
                name: None if name in task.step.inputs and _has(value, later) else value
                for name, value in task.arguments.items()
            }
            with self._blaming(task):
                loaded = self.loader.arguments(task.step, on_files, self._own_context())
                if not (task.step.as_found or task.step.unroots):
                    examples += [each[0] for each in loaded.values() if kind_of(each) == "trees"]
        with located(self.pipeline.source.name):
            require_one_rooting(examples)

    def _withdraw_stale_answers(self, record: dict[str, Any]) -> None:
        """Whenever the run stops from here on, all that the folder shows belongs to it."""
        earlier = read_manifest(self.folder / PROVENANCE) or record
        unfinished = record | {"complete": False, "steps": []}
        write_folder(self.folder / PROVENANCE, unfinished, {}, self.protected)
        for task in self.tasks:
            remove_parts(self.folder / task.id)
            if task.id in self.stale:
                withdraw(self._manifest(task.id), self.protected)
        if _hashes(earlier) - _hashes(record):  # The steps that were removed had other inputs.
            for name in {step["id"] for step in earlier["steps"]} - self.pipeline.tasks.keys():
                if Path(name).name == name and self._manifest(name).exists():
                    aside = self.folder / f"{name}.outdated-{time.strftime('%Y%m%d-%H%M%S')}"
                    log.info("%s was for other inputs, and is kept as %s", name, aside.name)
                    (self.folder / name).rename(aside)

    def _entry(self, task: Task) -> dict[str, Any]:
        """Run a step if it is due, and return what `provenance.json` says of it."""
        started, is_due = time.perf_counter(), any(task is due for due in self.due)
        if is_due and task.id not in self.skipped:
            with self._blaming(task):
                self._run_task(task)
        seconds = time.perf_counter() - started if is_due else None
        entry = about_task(task, self.context.seed, seconds)
        if task.id in self.skipped:
            log.warning("%s: skipped: %s", task.id, self.skipped[task.id])
            return entry | {"skipped": self.skipped[task.id]}
        log.info("%s: %s", task.id, f"done in {seconds:.1f} s" if is_due else "reused")
        return entry

    def _run_task(self, task: Task) -> None:
        arguments, folder = dict(task.arguments), self.folder / task.id
        for name, parameter in task.step.inputs.items():
            needs = {getattr(given.items[0], "step", "") for given in arguments[name] or ()}
            if (lost := needs & self.skipped.keys()) and parameter.default is REQUIRED:
                self.skipped[task.id] = f"it needs '{min(lost)}', which was skipped"
                return
            arguments[name] = (
                None if lost else arguments[name] and [*map(self._resolved, arguments[name])]
            )
        context = self._own_context()
        context.destination = folder / f"{next(iter(task.step.gives), 'matrix')}.npy"
        result = execute(task.step, arguments, context, self.loader)
        if task.draw is not None:
            result.plots = {name: plot for name, plot in result.plots.items() if name in task.draw}
        plugins = plugin_versions(context.used)
        for needed in set(task.needs) - self.skipped.keys():
            plugins |= (read_manifest(self._manifest(needed)) or {})["plugins"]
        about = about_step(task.step, task.arguments, self.context.seed)
        about |= {"plugins": plugins, "key": self.keys[task.id]}
        formats = self.pipeline.settings.plots
        save_result(folder, result, about, ["svg"] if formats is None else formats, self.protected)
        if any(task.id in later.needs for later in self.due):
            for name, value in result.outputs.items():
                if getattr(value, "file", None):
                    values = np.asarray(np.load(context.destination, "r"))
                    result.outputs[name] = replace(value, values=values, file=None)
            self.results[task.id] = result

    def _resolved(self, given: Given) -> Given:
        if not isinstance(reference := given.items[0], StepOutput):
            return given
        if reference.step not in self.results:
            self.results[reference.step] = load_result(self.folder / reference.step)
        outputs = self.results[reference.step].outputs
        if reference.output not in outputs:
            raise InputError(f"'{reference.step}' gave no '{reference.output}' with its options")
        return replace(given, items=[outputs[reference.output]])

    def _own_context(self) -> Context:
        return replace(self.context, notes=[], used=set())

    @contextlib.contextmanager
    def _blaming(self, task: Task) -> Iterator[None]:
        with located(f"{self.pipeline.source.name}, step '{task.id}'"):
            try:
                yield
            except InputError as error:
                if not task.optional:
                    raise
                self.skipped[task.id] = str(error)


def _has(givens: list[Given] | None, kinds: type | tuple[type, ...]) -> bool:
    return any(isinstance(given.items[0], kinds) for given in givens or ())


def _hashes(record: dict[str, Any]) -> set[str]:
    return {file["sha256"] for files in record["inputs"].values() for file in files}
