"""A SOURCE, listed: which photos it holds, and whose they are."""

import logging
import os
import posixpath
import re
import unicodedata
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from numbers import Integral
from pathlib import Path

from morf_dist.core.errors import MorfError, Rejected, UsageError
from morf_dist.core.person import subject_name
from morf_dist.core.results import Reject
from morf_dist.core.storage import (
    Location,
    NotFound,
    StorageError,
    absolute,
    bucket_and_key,
    is_s3,
    read_bytes,
)
from morf_dist.inputs.decoding import check_size
from morf_dist.inputs.files import File, file_at, join, look_up, media_below, with_format
from morf_dist.inputs.formats import format_by_name, not_read, suffix
from morf_dist.inputs.table_paths import TablePaths
from morf_dist.inputs.tables import TABLE_SUFFIXES, Row, read_frame, read_table

_FRAME = "the data frame"
_EXAMPLES = 3
_CAMERA_NAME = re.compile(
    r"(_?(img|mvimg|mg|dsc[fn]?|dji|gopr|pxl|pict|imag|image|photo|win)[-_ ]?e?\d{3,}"
    r"|p1\d{6}$|(19|20)\d\d-?\d\d-?\d\d[-_ ]\d\d[-.]?\d\d"
    r"|screen ?shot|whatsapp image|signal-\d|(image|photo|untitled)( ?\(?\d+\)?)?$)",
    re.IGNORECASE,
)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class VideoFile(Reject):
    """A video among the photos. A job that can search videos takes it; to others it is a reject."""


@dataclass(frozen=True)
class Entry:
    """One photo of a source."""

    path: str
    """Absolute in a labelled source; a probe keeps the user's own spelling."""
    subject: str | None = None
    stamp: str = ""
    """Changes whenever the file does; empty for a photo that came as bytes."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """A table's other cells, by lower-case column name."""
    data: bytes | None = field(default=None, repr=False)
    base: str = field(default_factory=os.getcwd, repr=False, compare=False)
    """What a relative `path` starts from, since workers have other working folders."""

    def read(self) -> bytes:
        """The bytes of the image file. Raises `Rejected` if this file alone is at fault."""
        if self.data is not None:
            return self.data
        try:
            return read_bytes(self.path if is_s3(self.path) else Path(self.base, self.path))
        except StorageError as error:
            raise Rejected(str(error)) from error


def list_source(
    source: Location, *, labelled: bool, subject: str | None = None
) -> Iterator[Entry | Reject]:
    """The photos of a folder, image, table or S3 prefix, lazily and in a stable order.

    If `labelled`, each has a subject: `subject` if given, else the one the source names.
    A source that is missing or holds no photo raises at once.
    """
    if subject is not None:
        subject = given_name(subject)
    path = _spelling(source, labelled)
    file = _single_file(path)
    if file is None:
        entries = _folder_entries(absolute(path) if labelled else path, labelled, subject)
    elif suffix(path) in TABLE_SUFFIXES:
        rows = read_table(path, _required(labelled, subject))
        entries = _table_entries(path, posixpath.dirname(path), rows, labelled, subject)
    else:
        return iter([_entry(file, labelled, subject, posixpath.basename(path))])
    return _not_empty(entries, os.fspath(source))


def list_frame(frame: object, *, labelled: bool, subject: str | None) -> Iterator[Entry | Reject]:
    """As `list_source`, for a table in memory. Its paths start from the working folder."""
    rows = read_frame(frame, _FRAME, _required(labelled, subject))
    folder = absolute(".") if labelled else ""
    return _not_empty(_table_entries(_FRAME, folder, rows, labelled, subject), _FRAME)


def list_file(path: str, *, labelled: bool = False, subject: str | None = None) -> Entry | Reject:
    """One image among many, whose absence does not stop the rest."""
    try:
        path = _spelling(path, labelled)
        return _entry(file_at(path), labelled, subject, posixpath.basename(path))
    except UsageError as error:
        return Reject(_printable(path), str(error), subject)


def given_name(subject: str | int) -> str:
    """A name that is an argument, so that a bad one is wrong usage. 7 is the name "7"."""
    if isinstance(subject, bool) or not isinstance(subject, str | Integral):
        raise UsageError(f"a name is text or a whole number, not {subject!r}")
    try:
        return subject_name(str(subject))
    except Rejected as error:
        raise UsageError(str(error)) from error


def _required(labelled: bool, subject: str | None) -> list[str]:
    return ["path", "subject"] if labelled and not subject else ["path"]


def _not_empty(entries: Iterator[Entry | Reject], source: str) -> Iterator[Entry | Reject]:
    first = next(entries, None)
    if first is None:
        raise MorfError(f"{source} holds no photos")
    return chain([first], entries)


def _folder_entries(folder: str, labelled: bool, subject: str | None) -> Iterator[Entry | Reject]:
    passed_over: dict[str, None] = {}
    for file in media_below(folder, passed_over.setdefault):
        yield _entry(file, labelled, subject, file.path.removeprefix(folder).lstrip("/"))
    if passed_over:
        examples = ", ".join(map(repr, islice(passed_over, _EXAMPLES)))
        more = f" and {len(passed_over) - _EXAMPLES:,} more" if len(passed_over) > _EXAMPLES else ""
        _log.warning("Passed over as hidden, deleted or set aside: %s%s.", examples, more)


def _spelling(source: Location, labelled: bool) -> str:
    path = os.fspath(source)
    if not path or "\0" in path:
        raise UsageError(f"{path!r} is not a path")
    if "://" in path:
        return absolute(path)
    given = Path(os.path.expanduser(path))  # noqa: PTH111 (Path raises on a file named ~a.jpg)
    # The last part stays as it is: a link's own name is the person's.
    return join(absolute(given.parent), given.name) if labelled else str(given)


def _single_file(path: str) -> File | None:
    """The file at `path`, or None if that is a folder or prefix."""
    if not bucket_and_key(path)[1] if is_s3(path) else Path(path).is_dir():
        return None
    try:
        return look_up(path)
    except NotFound as error:
        if is_s3(path):
            return None
        raise UsageError(f"{path} does not exist") from error


def _entry(
    file: File,
    labelled: bool,
    subject: str | None,
    relative: str = "",
    columns: Mapping[str, str] | None = None,
) -> Entry | Reject:
    name, file = None, with_format(file)
    is_photo = file.format in ("image", None)
    try:
        if subject is not None:
            name = subject_name(subject)
        elif labelled and ("/" in relative or (is_photo and not file.problem)):
            name = _name_in(relative)
        _check(file)
    except Rejected as error:
        kind = VideoFile if str(error) == not_read("video") else Reject
        return kind(_printable(file.path), str(error), name, columns)
    return Entry(file.path, name, file.stamp, columns or {})


def _check(file: File) -> None:
    if file.problem:
        raise Rejected(file.problem)
    if _printable(file.path) != file.path:
        raise Rejected("the path is not valid UTF-8; rename the file")
    if file.format and file.format != "image":
        raise Rejected(not_read(file.format))
    check_size(file.size)


def _name_in(relative: str) -> str:
    """The person of `name/any.jpg` or `name.jpg`."""
    name, below, _ = relative.partition("/")
    if not below:
        stem = re.sub(r"\.\d+$", "", name)  # A second download of a.jpg is a.jpg.1.
        name = stem.rpartition(".")[0] if format_by_name(stem) else name
        if _CAMERA_NAME.match(name):
            raise Rejected(
                f"{name!r} is a camera's name for a file, not a person's; rename it, put it in "
                "a folder named after the person, or give --subject"
            )
    return subject_name(name)


def _table_entries(
    table: str, folder: str, rows: Iterator[Row], labelled: bool, subject: str | None
) -> Iterator[Entry | Reject]:
    """Each object on S3 takes a request to look up, so many are looked up at once."""
    entry = partial(_row_entry, table, TablePaths(folder), labelled, subject)
    with ThreadPoolExecutor(32) as pool:
        while batch := list(islice(rows, 512)):
            remote = is_s3(table) or is_s3(batch[0].cells["path"])
            yield from pool.map(entry, batch) if remote else map(entry, batch)


def _row_entry(
    table: str, paths: TablePaths, labelled: bool, subject: str | None, row: Row
) -> Entry | Reject:
    columns = dict(row.cells)
    written, named = columns.pop("path"), columns.pop("subject", "") or None
    if subject and named and unicodedata.normalize("NFC", named) != subject:
        raise UsageError(
            f"{table}, row {row.number} names {named!r}, but the subject is {subject!r}"
        )
    subject = subject or named
    if row.problem or not written:
        reason = row.problem or "the path is empty"
        return Reject(f"{table}, row {row.number}", reason, subject, columns)
    file = paths.file(written)
    if labelled and subject is None:
        return Reject(file.path, f"row {row.number} has no subject")
    return _entry(file, labelled, subject, columns=columns)


def _printable(path: str) -> str:
    return path.encode(errors="backslashreplace").decode()
