"""Keeping a job's outputs from replacing its inputs, under any name or link."""

import os
import stat
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path

from morf_dist.core.errors import MorfError, UsageError
from morf_dist.core.storage import Unavailable, absolute, is_s3
from morf_dist.inputs.files import file_at, with_format
from morf_dist.inputs.formats import format_by_name, suffix
from morf_dist.inputs.sources import list_source
from morf_dist.inputs.video import is_feed

_RECORD_SUFFIXES = ("jsonl", "csv", "tsv", "txt", "parquet")


def check_outputs(
    outputs: Sequence[str], inputs: Sequence[str], galleries: Sequence[str] = ()
) -> None:
    """Raises `UsageError` if an output is another, an input, a SOURCE's photo or a gallery's file.

    An input is a file, a SOURCE, or - for standard input.
    """
    inputs = [each for each in inputs if not is_feed(each)]
    taken = {_identity(each): "standard input" if each == "-" else each for each in inputs}
    for output in outputs:
        if (identity := _identity(output)) in taken:
            raise _destroys(output, taken[identity])
        taken[identity] = output
    # Going through every input takes long, and the results of an earlier run need none of it.
    doubtful = {_identity(each): each for each in outputs if _may_be_an_input(each)}
    for path in _files_of(inputs, galleries) if doubtful else ():
        if (identity := _identity(path)) in doubtful:
            raise _destroys(doubtful[identity], path)
    # That covers photos that are named only later, as on standard input.
    for output in doubtful.values():
        if not format_by_name(output) and with_format(file_at(absolute(output))).format:
            raise _destroys(output, "the photo or video that it holds")


def _destroys(output: str, other: str) -> UsageError:
    what = "what the job also reads or writes there" if other == output else other
    return UsageError(f"writing {output} would destroy {what}; name another file")


def _identity(path: str) -> Hashable:
    """Equal for all the names of one file."""
    if is_s3(path):
        return absolute(path)
    try:
        status = os.fstat(0) if path == "-" else Path(absolute(path)).stat()
    except (OSError, ValueError):
        return path if "://" in path or "\0" in path else absolute(path)
    # Writing does not replace a folder, a pipe or a device.
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else object()


def _may_be_an_input(output: str) -> bool:
    file = with_format(file_at(absolute(output)))
    if file.problem:
        return False
    linked = not is_s3(output) and Path(file.path).stat().st_nlink > 1
    return linked or file.format is not None or suffix(file.path) not in _RECORD_SUFFIXES


def _files_of(sources: Sequence[str], galleries: Sequence[str]) -> Iterator[str]:
    for source in sources:
        try:
            yield from (entry.path for entry in list_source(source, labelled=False))
        except Unavailable:
            raise
        except MorfError:
            continue  # The job will say what is wrong with its source.
    # An S3 object has no other name, and none of a gallery's has the name of an output.
    for gallery in galleries:
        for folder, _, names in os.walk(absolute(gallery)):
            yield from (f"{folder}/{name}" for name in names)
