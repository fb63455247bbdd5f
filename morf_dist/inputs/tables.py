"""Tables of photos: CSV as spreadsheets save it, Parquet, and data frames."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from morf_dist.core.errors import MorfError, UsageError
from morf_dist.core.storage import read_bytes
from morf_dist.inputs.formats import suffix

TABLE_SUFFIXES = frozenset({"csv", "tsv", "txt", "parquet", "xls", "xlsx", "ods", "numbers"})

_DELIMITERS = ",;\t|"
_TITLE_ROWS = 20
_FORMULA = re.compile(r"'*[\s]*[=+\-@]")


@dataclass(frozen=True)
class Row:
    number: int
    """As a spreadsheet counts."""
    cells: dict[str, str]
    """By lower-case column name."""
    problem: str | None = None


def as_text(cell: str) -> str:
    """`cell`, marked so that a spreadsheet does not take it for a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def read_table(path: str, required: Sequence[str]) -> Iterator[Row]:
    """The rows that hold anything. Cells are text, so that 007 stays 007."""
    if suffix(path) in ("xls", "xlsx", "ods", "numbers"):
        raise UsageError(f"{path} is a workbook; save it as CSV UTF-8")
    read = _parquet_rows if suffix(path) == "parquet" else _csv_rows
    return _named(path, read(path, read_bytes(path)), required)


def is_frame(value: object) -> bool:
    """Whether `value` is a table in memory: of pandas, or of any library that exports Arrow."""
    has_columns = hasattr(type(value), "columns") or hasattr(type(value), "schema")
    return has_columns and hasattr(type(value), "__arrow_c_stream__")


def read_frame(frame: Any, name: str, required: Sequence[str]) -> Iterator[Row]:
    """As `read_table`, for a table in memory that messages call `name`."""
    if hasattr(frame, "itertuples"):
        # Not through Arrow, which takes neither `Path` objects nor a column of mixed types.
        levels = [level for level in frame.index.names if level and level not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
        values = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
        return _named(name, _numbered(frame.columns, values), required)
    import pyarrow as pa

    batches = pa.RecordBatchReader.from_stream(frame)
    return _named(name, _numbered(batches.schema.names, _arrow_values(batches)), required)


def _named(
    path: str, rows: Iterator[tuple[int, list[str]]], required: Sequence[str]
) -> Iterator[Row]:
    header = _header(next(rows)[1])
    _check_header(path, header, required)
    for number, cells in rows:
        if not any(cells) or _header(cells) == header:
            continue
        named = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
        named.pop("", None)
        if any(cells[len(header) :]):
            yield Row(number, named, "more cells than the header has; quote any with a comma")
        else:
            yield Row(number, _with_plain_angles(named))


def _header(cells: Sequence[str]) -> list[str]:
    return ["_".join(cell.lower().split()) for cell in cells]


def _check_header(path: str, header: Sequence[str], required: Sequence[str]) -> None:
    for name in required:
        if name not in header:
            found = ", ".join(filter(None, header))[:200] or "nothing"
            raise UsageError(f"{path} has no {name!r} column; its header holds: {found}")
    for name in ("path", "subject", "role", "subset", "azimuth", "elevation"):
        if header.count(name) > 1:
            raise UsageError(f"{path} has two columns named {name!r}")


def _with_plain_angles(cells: dict[str, str]) -> dict[str, str]:
    """No angle reaches a thousand, so a comma in one is a decimal mark."""
    for name in cells.keys() & {"azimuth", "elevation"}:
        cells[name] = cells[name].replace(",", ".").replace("\N{MINUS SIGN}", "-").rstrip("° ")
    return cells


def _csv_rows(path: str, data: bytes) -> Iterator[tuple[int, list[str]]]:
    """Numbered rows from the header on. The header is the first row that names `path`."""
    advice = f"{path} is not UTF-8 text; save it as CSV UTF-8"
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise MorfError(advice) from error
    if "\0" in text:
        raise MorfError(advice)
    top = list(islice(io.StringIO(text[:65536], newline=""), _TITLE_ROWS))
    headers = (
        (index, delimiter)
        for index, line in enumerate(top)
        for delimiter in _DELIMITERS
        if "path" in _header(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
    )
    skipped, delimiter = next(headers, (0, ","))
    lines = islice(io.StringIO(text or "\n", newline=""), skipped, None)
    number = skipped
    try:
        for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            number += 1
            yield number, [_unmarked(cell.strip()) for cell in cells]
    except csv.Error as error:
        raise MorfError(f"{path}, row {number + 1}: a quote is out of place ({error})") from error


def _unmarked(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _parquet_rows(path: str, data: bytes) -> Iterator[tuple[int, list[str]]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        yield from _numbered(file.schema_arrow.names, _arrow_values(file.iter_batches()))
    except (pa.ArrowException, OSError) as error:
        raise MorfError(f"{path} is not a Parquet file, or is damaged: {error}") from error


def _arrow_values(batches: Iterable[Any]) -> Iterator[tuple[object, ...]]:
    for batch in batches:
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _numbered(
    header: Iterable[object], rows: Iterable[Iterable[object]]
) -> Iterator[tuple[int, list[str]]]:
    yield 0, list(map(str, header))
    for number, row in enumerate(rows, 1):
        yield number, list(map(_cell, row))


def _cell(value: object) -> str:
    # Pandas turns a column of whole numbers into floats if one is missing.
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    missing = value is None or (isinstance(value, float) and math.isnan(value))
    return "" if missing else str(value).strip()
