"""Finding the photos and videos in a folder or below an S3 prefix."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from morf_dist.core.storage import NotFound, StorageError, bucket_of, explained, is_s3, read_start
from morf_dist.inputs.formats import START, format_by_content, format_by_name
from morf_dist.inputs.formats import suffix as suffix
from morf_dist.inputs.objects import is_odd, objects_below

_SPECIAL = "not a regular file"
_ZARR_CHUNK = re.compile(r"/c([/.]\d+)+$")
# Thumbnails and attributes of other files.
_METADATA = re.compile(r"\._.*|\.AppleDouble|\.git|\.?@__thumb|__MACOSX|@eaDir|@Transcode")
# Where systems and file servers keep deleted files and old versions.
_BINS = re.compile(
    r"[#@$](syno)?recycle(\.bin)?|recycle[rd]|[#~]snap(shot|shtable)|@recently-snapshot|@sharesnap"
    r"|@GMT[-+][\d.-]+|@tmp|lost\+found|DfsrPrivate|System Volume Information"
    r"|Network Trash Folder|Temporary Items",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class File:
    path: str
    size: int = 0
    stamp: str = ""
    """Changes whenever the file does."""
    problem: str | None = None
    """Why it cannot be read."""
    format: str | None = None
    """As `formats.format_by_name` gives it, once that is known."""


def join(folder: str, path: str) -> str:
    return f"{folder.rstrip('/')}/{path}" if folder else path


def look_up(path: str) -> File:
    """The file or object at `path`. Raises `NotFound` if there is none."""
    if "\0" in path:
        return File(path, problem="a path cannot hold a NUL character")
    if is_s3(path) and is_odd(path):
        return File(path, problem="its key holds //, /./ or a control character; rename it")
    with explained("read", path):
        if is_s3(path):
            store, key = bucket_of(path)
            found = store.head(key)
            return _object(path, found["size"], found["e_tag"])
        status = os.stat(path)  # noqa: PTH116 (a Path would take longer than the call)
    if not stat.S_ISREG(status.st_mode):
        return File(path, problem=_SPECIAL)
    return File(path, status.st_size, f"{status.st_size}-{status.st_mtime_ns}")


def file_at(path: str) -> File:
    """As `look_up`, but what is wrong with this file alone is its `problem`."""
    try:
        return look_up(path)
    except NotFound:
        return File(path, problem="the file does not exist")
    except StorageError as error:
        return File(path, problem=str(error))


def with_format(file: File) -> File:
    """`file` with the format that its name tells, or else its first bytes."""
    if format := file.format or format_by_name(file.path):
        return replace(file, format=format)
    # A gallery may lie among the photos, and raw pixels can start like anything.
    if file.problem or not file.size or _ZARR_CHUNK.search(file.path):
        return file
    try:
        return replace(file, format=format_by_content(read_start(file.path, START)))
    except StorageError as error:
        return replace(file, problem=str(error))


def media_below(
    folder: str, passed_over: Callable[[str], object] = lambda path: None
) -> Iterator[File]:
    """The photos and videos at any depth, sorted by name, and the files that cannot be examined.

    `passed_over` is told of each folder, photo or video that is hidden, in a bin or set aside.
    """
    below = _objects_below if is_s3(folder) else _files_below
    for found in below(folder, passed_over):
        if _is_set_aside(found.path):
            passed_over(found.path)
        elif (file := with_format(found)).format or file.problem:
            yield file


def is_empty(folder: str) -> bool:
    """Whether the folder or prefix is missing, or holds only hidden files."""
    if is_s3(folder):
        return not any(objects_below(folder))
    with explained("list", folder):
        path = Path(folder)
        return not path.exists() or all(is_hidden(child.name) for child in path.iterdir())


def is_hidden(name: str) -> bool:
    return name.startswith(".") or bool(_METADATA.fullmatch(name) or _BINS.fullmatch(name))


def is_image(path: str) -> bool:
    """Whether the file holds a photo or a video, by its name or else by its first bytes."""
    return bool(with_format(file_at(path)).format)


def _is_set_aside(path: str) -> bool:
    """a.jpg.part, a.pgm.bad and a.png~ are unfinished or unwanted. a.jpg.1 is a second download."""
    if format_by_name(path) or suffix(path).isdigit():
        return False
    return bool(format_by_name(path.rstrip("~") if path[-1] == "~" else path.rpartition(".")[0]))


def _is_worth_mention(hidden_name: str, is_folder: bool) -> bool:
    return not _METADATA.fullmatch(hidden_name) and (is_folder or bool(format_by_name(hidden_name)))


def _files_below(root: str, passed_over: Callable[[str], object]) -> Iterator[File]:
    """With a stack of its own, since folders may nest deeper than Python's calls."""
    waiting = [(root, True, 0)]
    ancestors: list[tuple[int, int]] = []
    while waiting:
        path, is_folder, depth = waiting.pop()
        if depth and is_hidden(name := path.rpartition("/")[2]):
            if _is_worth_mention(name, is_folder):
                passed_over(path)
        elif is_folder:
            del ancestors[depth:]
            try:
                children = _children(path, ancestors)
            except StorageError as error:
                yield File(path, problem=str(error))
            else:
                waiting += [(join(path, name), kind, depth + 1) for name, kind in children[::-1]]
        elif (file := file_at(path)).problem != _SPECIAL or format_by_name(path):
            yield file


def _children(folder: str, ancestors: list[tuple[int, int]]) -> list[tuple[str, bool]]:
    """Sorted names, each with whether it is a folder; none if a link has led in a loop."""
    with explained("list", folder):
        status = Path(folder).stat()
        if (identity := (status.st_dev, status.st_ino)) in ancestors:
            return []
        ancestors.append(identity)
        with os.scandir(folder) as found:
            return sorted((child.name, _is_folder(child)) for child in found)


def _is_folder(child: os.DirEntry[str]) -> bool:
    try:
        return child.is_dir()
    except OSError:  # A link that leads nowhere, which is its own problem and not its folder's.
        return False


def _objects_below(prefix: str, passed_over: Callable[[str], object]) -> Iterator[File]:
    for key, size, e_tag in objects_below(prefix):
        path, parts = join(prefix, key), key.split("/")
        hidden = [at for at, part in enumerate(parts) if part.strip(".") and is_hidden(part)]
        if hidden:
            if _is_worth_mention(parts[hidden[0]], hidden[0] < len(parts) - 1):
                passed_over(join(prefix, "/".join(parts[: hidden[0] + 1])))
        elif not is_odd(path):
            yield _object(path, size, e_tag)
        elif size:
            yield look_up(path)  # Its content cannot tell that it is no photo.


def _object(path: str, size: int, e_tag: str | None) -> File:
    return File(path, size, f"{size}-{e_tag}".replace('"', ""))
