"""An enrolment's photos, grouped by person however the source orders them."""

import pickle
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Self

from morf_dist.core.errors import MorfError
from morf_dist.inputs.sources import Entry


@dataclass(frozen=True)
class Request:
    name: str
    entries: tuple[Entry, ...]
    """All of the person's photos in the source."""
    work: int
    """How many of them the gallery did not know."""


class Backlog:
    """Past a few megabytes it lies in a temporary file that has no name, so memory stays flat."""

    def __init__(self) -> None:
        self._table = sqlite3.connect("")
        self._table.execute("create table entries (name text, entry blob, new integer)")
        self.work = 0

    def add(self, name: str, entry: Entry, *, new: bool) -> None:
        self._table.execute(
            "insert into entries values (?, ?, ?)", (name, pickle.dumps(entry), new)
        )
        self.work += new

    def requests(self) -> Iterator[Request]:
        """The people who have something new, in the order of their first photos."""
        # A window and not a join, which SQLite would run in quadratic time.
        rows = self._table.execute(
            "select name, entry, work from"
            " (select name, entry, rowid as place, min(rowid) over person as start,"
            "  sum(new) over person as work from entries window person as (partition by name))"
            " where work order by start, place"
        )
        for (name, work), group in groupby(rows, itemgetter(0, 2)):
            yield Request(name, tuple(pickle.loads(row[1]) for row in group), work)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._table.close()
        if isinstance(error, sqlite3.OperationalError):
            raise MorfError(f"cannot keep the list of photos in TMPDIR: {error}") from error
