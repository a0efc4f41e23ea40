"""The `treecli` program."""

import contextlib
import gc
import logging
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import click

from treecli.cli.commands import compile_kernels, plugins, run_command
from treecli.cli.options import quiet_option
from treecli.cli.step_command import step_command
from treecli.engine.registry import registry
from treecli.errors import InputError
from treecli.system.machine import THREAD_VARIABLES
from treecli.system.messages import log

_BAD_INPUT, _INTERRUPTED = 2, 130
_OWN: dict[str, Callable[[], click.Command]] = {
    "run": run_command,
    "plugins": lambda: plugins,
    "compile": lambda: compile_kernels,
}
_QUESTIONS = {
    "whole": "A whole analysis:",
    "files": "What is in the files?",
    "typical": "What is the typical tree, and how sure is it?",
    "convergence": "Did the chains converge?",
    "genes": "Where do the genes disagree?",
    "differences": "Do sets differ, by how much and where?",
    "groups": "Are there groups?",
    "variation": "How do the trees vary?",
    "distances": "How far apart are they?",
    "stages": "Stages, for pipelines:",
    "other": "Other commands:",
}


class _Commands(click.Group):
    """Builds a step's command only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*_OWN, *registry().names("step"), *registry().names("command")})

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        ctx.meta["typed"] = args
        return super().resolve_command(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _OWN:
            return _OWN[cmd_name]()
        if cmd_name in registry().names("command"):
            return registry().get("command", cmd_name)  # type: ignore[no-any-return]
        if cmd_name in registry().names("step"):
            return step_command(registry().get("step", cmd_name), ctx.meta.get("typed", ()))
        if ctx.resilient_parsing:
            return None
        raise registry().missing("command", cmd_name, self.list_commands(ctx))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        listed = [(step.topic, step.name, step.description) for step in registry().all("step")]
        for command in (*(make() for make in _OWN.values()), *registry().all("command")):
            listed.append((getattr(command, "topic", "other"), command.name, command.help or ""))
        for topic, question in _QUESTIONS.items():
            if rows := [
                (n, text.partition("\n")[0]) for t, n, text in sorted(listed) if t == topic
            ]:
                formatter.write(f"\n{question}\n")
                with formatter.indentation():
                    formatter.write_dl(rows)


@click.group(
    "treecli",
    cls=_Commands,
    params=[quiet_option()],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="treecli")
def cli() -> None:
    """Statistics on sets of trees. To start: treecli report FILE... -o DIR"""


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        with contextlib.suppress(OSError):
            click.echo(f"treecli: {level}{record.getMessage()}", err=True)


def invoke(arguments: Sequence[str] | None = None) -> int:
    """Run a command line in this process and return its exit status."""
    handler = _Messages()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        return cli.main(arguments, "treecli", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        hint = f" See `{context.command_path} --help`." if context else ""
        log.error("%s%s", error.format_message(), hint)
    except (click.Abort, KeyboardInterrupt):
        log.error("interrupted")
        return _INTERRUPTED
    except InputError as error:
        log.error("%s", error)
    except MemoryError:
        log.error("out of memory; use fewer trees (--thin) or fewer threads (--threads)")
    except OSError as error:
        log.error("%s: %s", error.filename or "cannot go on", error.strerror or error)
    finally:
        log.removeHandler(handler)
    return _BAD_INPUT


def main() -> None:
    """The entry point."""
    # Importing numba makes objects by the hundred thousand and frees none: do not keep sweeping.
    gc.set_threshold(100_000, 20, 100)
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    status = invoke()
    if status == _BAD_INPUT:  # What a full or broken stdout did not take must not be tried again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    if status == _INTERRUPTED:
        os._exit(status)  # Do not wait for threads that are inside a kernel.
    gc.freeze()
    sys.exit(status)
