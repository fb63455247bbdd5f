"""A SOURCE, listed: which photos it holds, and whose they are."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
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
from morf_dist.inputs.files import (
    IMAGE_SUFFIXES,
    RAW_SUFFIXES,
    File,
    file_at,
    images_below,
    join,
    look_up,
    suffix,
)
from morf_dist.inputs.tables import TABLE_SUFFIXES, Row, read_table

_CAMERA_NAME = re.compile(
    r"(_?(img|mvimg|mg|dsc[fn]?|dji|gopr|pxl|pict|imag|image|photo|win)[-_ ]?e?\d{3,}"
    r"|p1\d{6}$|(19|20)\d\d-?\d\d-?\d\d[-_ ]\d\d[-.]?\d\d"
    r"|screen ?shot|whatsapp image|signal-\d|(image|photo|untitled)( ?\(?\d+\)?)?$)",
    re.IGNORECASE,
)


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
        """The bytes of the image file. Raises `Rejected`."""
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
        folder = absolute(path) if labelled else path
        entries: Iterator[Entry | Reject] = (
            _entry(found, labelled, subject, found.path.removeprefix(folder).lstrip("/"))
            for found in images_below(folder)
        )
    elif suffix(path) in TABLE_SUFFIXES:
        rows = read_table(path, ["path", "subject"] if labelled and not subject else ["path"])
        entries = _table_entries(path, rows, labelled, subject)
    else:
        return iter([_entry(file, labelled, subject, posixpath.basename(path))])
    first = next(entries, None)
    if first is None:
        raise MorfError(f"{os.fspath(source)} holds no photos")
    return chain([first], entries)


def list_file(path: str, *, labelled: bool = False, subject: str | None = None) -> Entry | Reject:
    """One image among many, whose absence does not stop the rest."""
    try:
        path = _spelling(path, labelled)
        return _entry(file_at(path), labelled, subject, posixpath.basename(path))
    except UsageError as error:
        return Reject(_printable(path), str(error), subject)


def given_name(subject: str) -> str:
    """A name that is an argument, so that a bad one is wrong usage."""
    try:
        return subject_name(subject)
    except Rejected as error:
        raise UsageError(str(error)) from error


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
    name = None
    try:
        if subject is not None:
            name = subject_name(subject)
        elif labelled and not (file.problem and "/" not in relative):
            name = _name_in(relative)
        _check(file)
    except Rejected as error:
        return Reject(_printable(file.path), str(error), name)
    return Entry(file.path, name, file.stamp, columns or {})


def _check(file: File) -> None:
    if file.problem:
        raise Rejected(file.problem)
    if _printable(file.path) != file.path:
        raise Rejected("the path is not valid UTF-8; rename the file")
    if suffix(file.path) in RAW_SUFFIXES:
        raise Rejected("camera RAW files are not read; export it as JPEG")
    check_size(file.size)


def _name_in(relative: str) -> str:
    """The person of `name/any.jpg` or `name.jpg`."""
    name, below, _ = relative.partition("/")
    if not below:
        name = name.rpartition(".")[0] if suffix(name) in IMAGE_SUFFIXES else name
        if _CAMERA_NAME.match(name):
            raise Rejected(
                f"{name!r} is a camera's name for a file, not a person's; rename it, put it in "
                "a folder named after the person, or give --subject"
            )
    return subject_name(name)


def _table_entries(
    table: str, rows: Iterator[Row], labelled: bool, subject: str | None
) -> Iterator[Entry | Reject]:
    """Each object on S3 takes a request to look up, so many are looked up at once."""
    entry = partial(_row_entry, table, labelled, subject)
    with ThreadPoolExecutor(32) as pool:
        while batch := list(islice(rows, 512)):
            remote = is_s3(table) or is_s3(batch[0].cells["path"])
            yield from pool.map(entry, batch) if remote else map(entry, batch)


def _row_entry(table: str, labelled: bool, subject: str | None, row: Row) -> Entry | Reject:
    columns = dict(row.cells)
    written, named = columns.pop("path"), columns.pop("subject", "") or None
    if subject and named and unicodedata.normalize("NFC", named) != subject:
        raise UsageError(
            f"{table}, row {row.number} names {named!r}, but the subject is {subject!r}"
        )
    subject = subject or named
    if row.problem or not written:
        return Reject(f"{table}, row {row.number}", row.problem or "the path is empty", subject)
    file = _table_file(posixpath.dirname(table), written)
    if labelled and subject is None:
        return Reject(file.path, f"row {row.number} has no subject")
    return _entry(file, labelled, subject, columns=columns)


def _table_file(folder: str, written: str) -> File:
    """The file that a cell means: Windows writes backslashes, and macOS may split accents."""
    if "://" in written and not is_s3(written):
        return File(written, problem="neither a path nor an s3:// URL")
    slashed = written.replace("\\", "/")
    spellings = [written, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))]
    missing = []
    for spelling in dict.fromkeys([*spellings, slashed]):
        path = spelling if is_s3(spelling) else posixpath.join(folder, spelling)
        scheme, mark, rest = path.rpartition("://")
        file = file_at(scheme + mark + posixpath.normpath(rest))
        if not file.problem:
            return file
        missing.append(file)
    return missing[0]


def _printable(path: str) -> str:
    return path.encode(errors="backslashreplace").decode()
