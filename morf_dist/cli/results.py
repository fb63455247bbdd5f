"""Where results go: a file, a table on a terminal, or JSON Lines."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from morf_dist.cli.reporting import plain
from morf_dist.core.results import Result

_COLUMNS = (("subject", 22), ("score", 7), ("needed", 7), ("light", 9), ("next best", 28))


def shown_as_table(out: str | None) -> bool:
    return out is None and sys.stdout.isatty()


@contextmanager
def result_writer(out: str | None) -> Iterator[Callable[[Result], None]]:
    """A function that puts out one result at once."""
    from morf_dist.api.records import json_line, record_file

    if out:
        with record_file(out, Result) as write:
            yield write
    elif shown_as_table(out):
        print(_line([name for name, _ in _COLUMNS], "probe"), flush=True)
        yield lambda result: print(table_row(result), flush=True)
    else:
        yield lambda result: print(json_line(result), end="", flush=True)


def table_row(result: Result) -> str:
    """Columns have fixed widths, so that a row need not wait for those after it."""
    if result.error:
        return _line(["(rejected)", "", "", "", ""], f"{result.probe}: {result.error}")
    other = next((each for each in result.candidates if each.subject != result.subject), None)
    cells = [
        result.subject or "(unknown)",
        "" if result.score is None else f"{result.score:.2f}",
        "" if result.threshold is None else f"{result.threshold:.2f}",
        "" if result.azimuth is None else f"{result.azimuth:+.0f},{result.elevation:+.0f}",
        f"{other.subject} {other.score:.2f}" if other else "",
    ]
    where = " at {},{}".format(*result.box) if result.box else ""
    when = f" {result.time:.2f} s, track {result.track}," if result.track else ""
    return _line(cells, result.probe + when + where)


def _line(cells: list[str], last: str) -> str:
    from rich.cells import cell_len

    padded = [
        cell + " " * (width - cell_len(cell))
        for cell, (_, width) in zip(cells, _COLUMNS, strict=True)
    ]
    return plain(" ".join([*padded, last]))
