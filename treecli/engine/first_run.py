"""Sharing a first run's compiling between two processes. Each kernel has a lock, so one does it."""

import contextlib
import glob
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from treecli.contracts.steps import Step
from treecli.engine.binding import all_uses
from treecli.engine.context import Context
from treecli.engine.registry import registry
from treecli.errors import InputError
from treecli.kernels.cache import cache_folder
from treecli.system.machine import available_cores
from treecli.system.source import Source

_PROGRAM = "import gc; gc.disable(); import treecli.engine.compiling as c; c.compile_geodesics({})"
_helpers: list[subprocess.Popen[bytes]] = []


def ahead_of(
    steps: Iterable[Step], sources: Iterable[Source], context: Context
) -> contextlib.AbstractContextManager[None]:
    """`compiling_ahead`, if these steps may take means and so follow geodesics."""
    uses = {use for step in steps for use in all_uses(step)}
    if "metric:gtp" not in uses or not any(use.startswith("estimator:") for use in uses):
        return contextlib.nullcontext()
    first = next((source.path for source in sources), None)
    return compiling_ahead(first, getattr(context.executor, "workers", 1))


@contextlib.contextmanager
def compiling_ahead(
    trees: str | Path | None, threads: int | None, meanwhile: Mapping[str, Any] | None = None
) -> Iterator[None]:
    """If no geodesics are compiled yet, have a second process do so for a file or wildcard.

    Rather than wait for it, this one first rehearses the steps `meanwhile`, each with its options.
    """
    if _helpers or (threads or available_cores()) == 1 or not _is_first_run():
        yield
        return
    program = _PROGRAM.format(_guess_taxa(str(trees)))
    silent: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen([sys.executable, "-P", "-c", program], **silent) as helper:
        _helpers.append(helper)
        try:
            from treecli.engine.compiling import rehearse

            rehearse(meanwhile or {})
            yield
        finally:
            _helpers.pop().kill()


def _is_first_run() -> bool:
    with contextlib.suppress(OSError, InputError):  # Nowhere to write, or no gtp.
        folder = Path(cache_folder(registry().get("metric", "gtp").__module__))
        folder.mkdir(parents=True, exist_ok=True)
        return not any(folder.rglob("*.nbc"))
    return False


def _guess_taxa(pattern: str) -> int:
    """By the commas of the first tree, as no reader is compiled yet. A wrong guess costs time."""
    for path in filter(Path.is_file, map(Path, [pattern, *glob.glob(pattern)])):  # noqa: PTH207
        with contextlib.suppress(InputError, OSError):
            text = re.sub(r"\[[^][]*]", "", next(Source(pattern, path).text()))
            return text.partition("(")[2].partition(";")[0].count(",") + 1
    return 0
