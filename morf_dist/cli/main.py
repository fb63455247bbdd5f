"""The `morf` command: its subcommands and its exit statuses.

Commands import what they need when they run, so that `morf --help` is quick.
"""

import os
import signal
import sys
from functools import partial
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from morf_dist.cli import (
    calibrate,
    duplicates,
    editing,
    enrolling,
    evaluate,
    faces,
    pictures,
    searching,
    serve,
    submit,
    upkeep,
)
from morf_dist.cli.guard import GuardedCommand
from morf_dist.cli.reporting import FAILED, WRONG_USAGE, say
from morf_dist.core.errors import MorfError, UsageError


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
            return result
        except BrokenPipeError:
            # Or Python would fail again when it flushes the output at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(128 + signal.SIGPIPE) from None
        except KeyboardInterrupt:
            say("Interrupted.")
            raise typer.Exit(128 + signal.SIGINT) from None
        except (MorfError, OSError, MemoryError) as error:
            say(f"Error: {str(error) or 'out of memory'}")
            raise typer.Exit(WRONG_USAGE if isinstance(error, UsageError) else FAILED) from None


app = typer.Typer(
    cls=_Commands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit status: 0 done, 1 failed, 2 wrong usage, 3 done with some inputs rejected.",
)
_command = partial(app.command, cls=GuardedCommand)
_command()(pictures.demo)
_command()(enrolling.train)
_command()(enrolling.enroll)
_command()(enrolling.rebuild)
_command()(searching.identify)
_command()(searching.verify)
_command()(faces.compare)
_command()(faces.describe)
_command()(calibrate.calibrate)
_command("list")(upkeep.list_people)
_command()(editing.show)
_command()(editing.rename)
_command()(editing.edit)
_command()(upkeep.info)
_command()(upkeep.check)
_command()(duplicates.duplicates)
_command()(upkeep.optimize)
_command()(upkeep.remove)
_command()(pictures.relight)
_command()(pictures.export)
_command()(evaluate.evaluate)
_command()(pictures.synth)
_command()(serve.serve)
_command()(submit.submit)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"morf_dist {version('morf_dist')}")
        raise typer.Exit


@app.callback()
def _morf(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Identify faces under any lighting, from one photo per person. Try `morf demo`."""


def main() -> None:
    # Results are UTF-8 in any locale.
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    # Unwinding stops embedded Ray and completes the files being written.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    app(prog_name="morf")
