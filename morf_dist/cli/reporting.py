"""What commands tell the user besides their results: messages, progress and rejected inputs."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import typer

from morf_dist.core.results import Reject

FAILED, WRONG_USAGE, SOME_REJECTED = 1, 2, 3
REJECTED_NOTE = "The job is done, with some inputs rejected."
"""How a submitted job, whose exit status is then 0, says so in its log."""

_SECONDS_BETWEEN_LOG_LINES = 10
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """`text` without the characters that would steer a terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def say(message: str) -> None:
    print(plain(message), file=sys.stderr, flush=True)


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def show(facts: Mapping[str, Any]) -> None:
    """A line for each fact on a terminal, and one JSON object otherwise."""
    if not sys.stdout.isatty():
        print(json.dumps(facts, ensure_ascii=False))
        return
    width = max(map(len, facts))
    for name, value in facts.items():
        text = f"{value:.4g}" if isinstance(value, float) else "-" if value is None else value
        print(plain(f"{name.replace('_', ' '):{width}}  {text}"))


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int | None], None]]:
    """A function of the work done and its total: a bar on a terminal, else a line now and then."""
    if not sys.stderr.isatty():
        yield _log_lines(label)
        return
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        label,
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
        console=Console(
            file=sys.stderr, markup=False, emoji=False, highlight=False, soft_wrap=True
        ),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _log_lines(label: str) -> Callable[[int, int | None], None]:
    last = time.monotonic()

    def report(done: int, total: int | None) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LOG_LINES:
            last = time.monotonic()
            say(f"{label}: {done:,}" + (f" of {total:,}" if total else ""))

    return report


@contextmanager
def rejections(file: str | None, *, quiet: bool = False) -> Iterator[Callable[[Reject], None]]:
    """A function that reports a rejected input. If it was called, the exit status is 3."""
    from morf_dist.api.records import check_format, record_file

    if file:
        check_format(file)
    stack, count = ExitStack(), 0
    # Opened late, so that a job that cannot start leaves the last list alone.
    keeper = cache(lambda name: stack.enter_context(record_file(name, Reject)))

    def report(reject: Reject) -> None:
        nonlocal count
        count += 1
        if not quiet:
            say(f"Rejected {reject.path}: {reject.reason}")
        if file:
            keeper(file)(reject)

    with stack:
        yield report
        if file:
            keeper(file)
    if count:
        say(f"{counted(count, 'input')} rejected" + (f", listed in {file}." if file else "."))
        raise typer.Exit(SOME_REJECTED)
