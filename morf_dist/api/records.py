"""Dataclass records, streamed to JSON Lines, CSV or Parquet."""

import csv
import io
import json
import os
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import IO, Any, get_args, get_origin, get_type_hints

from morf_dist.core.errors import UsageError
from morf_dist.core.storage import Location, absolute, explained, is_s3, make_folder, write_bytes
from morf_dist.inputs.formats import suffix
from morf_dist.inputs.tables import as_text

_ROW_GROUP = 10_000


def json_line(record: Any) -> str:
    return json.dumps(asdict(record), ensure_ascii=False) + "\n"


def check_format(location: Location) -> None:
    if suffix(str(location)) not in _WRITERS:
        raise UsageError(f"{location} must end in one of .{', .'.join(_WRITERS)}")


@contextmanager
def record_file(location: Location, kind: type) -> Iterator[Callable[[Any], None]]:
    """A function that adds a record of the dataclass `kind`, in the format of the extension.

    Whatever ends the job, the file is left whole with the records so far. Only its owner may
    read it, since records hold names.
    """
    check_format(location)
    stack = ExitStack()

    def write(record: Any) -> None:
        with explained("write", location):
            writer.write(record)

    try:
        with explained("write", location):
            file = stack.enter_context(_opened(location))
            writer = stack.enter_context(closing(_WRITERS[suffix(str(location))](file, kind)))
        yield write
    finally:
        with explained("write", location):
            stack.close()


@contextmanager
def _opened(location: Location) -> Iterator[IO[bytes]]:
    if is_s3(location):
        with tempfile.TemporaryFile() as spool:
            yield spool
            spool.seek(0)
            write_bytes(location, spool.read())
    else:
        path = Path(absolute(location))
        make_folder(path.parent)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            # An older file may be open to others. Some disks have no permissions to set.
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                with suppress(PermissionError):
                    os.fchmod(file.fileno(), 0o600)
            yield file


class _JsonLines:
    def __init__(self, file: IO[bytes], kind: type) -> None:
        self._file = file

    def write(self, record: Any) -> None:
        self._put(json_line(record))

    def close(self) -> None:
        self._file.flush()

    def _put(self, line: str) -> None:
        self._file.write(line.encode(errors="backslashreplace"))
        self._file.flush()


class _Csv(_JsonLines):
    delimiter = ","

    def __init__(self, file: IO[bytes], kind: type) -> None:
        super().__init__(file, kind)
        self._put_row([field.name for field in fields(kind)])

    def write(self, record: Any) -> None:
        self._put_row([_cell(value) for value in asdict(record).values()])

    def _put_row(self, cells: list[Any]) -> None:
        line = io.StringIO()
        csv.writer(line, delimiter=self.delimiter).writerow(cells)
        self._put(line.getvalue())


class _Tsv(_Csv):
    delimiter = "\t"


def _cell(value: Any) -> Any:
    if isinstance(value, tuple | list | dict):
        return json.dumps(value, ensure_ascii=False)
    return as_text(value) if isinstance(value, str) else value


class _Parquet:
    def __init__(self, file: IO[bytes], kind: type) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        self._writer = pq.ParquetWriter(file, pa.schema(_arrow_type(kind)))
        self._rows: list[dict[str, Any]] = []

    def write(self, record: Any) -> None:
        self._rows.append(asdict(record))
        if len(self._rows) == _ROW_GROUP:
            self._flush()

    def close(self) -> None:
        with closing(self._writer):
            self._flush()

    def _flush(self) -> None:
        import pyarrow as pa

        rows, self._rows = self._rows, []
        self._writer.write_table(pa.Table.from_pylist(rows, self._writer.schema))


def _arrow_type(hint: Any) -> Any:
    import pyarrow as pa

    if get_origin(hint) is UnionType:
        return _arrow_type(get_args(hint)[0])
    if get_origin(hint) is tuple:
        return pa.list_(_arrow_type(get_args(hint)[0]))
    if get_origin(hint) is dict:
        return pa.map_(*map(_arrow_type, get_args(hint)))
    if is_dataclass(hint):
        return pa.struct({name: _arrow_type(each) for name, each in get_type_hints(hint).items()})
    return {str: pa.string(), float: pa.float64(), int: pa.int64(), bool: pa.bool_()}[hint]


_WRITERS: dict[str, type[_JsonLines | _Parquet]] = {
    "jsonl": _JsonLines,
    "csv": _Csv,
    "tsv": _Tsv,
    "txt": _Tsv,
    "parquet": _Parquet,
}
