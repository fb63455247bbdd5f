"""Finding the image files in a folder or below an S3 prefix, without reading them."""

import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from morf_dist.core.errors import MorfError
from morf_dist.core.storage import NotFound, StorageError, bucket_of, explained, is_s3, open_store
from morf_dist.inputs.decoding import looks_like_image

IMAGE_SUFFIXES = frozenset(
    {"jpg", "jpeg", "jpe", "jfif", "png", "pgm", "ppm", "pbm", "pnm", "tif", "tiff", "bmp"}
    | {"gif", "webp", "avif", "heic", "heif", "hif"}
)
RAW_SUFFIXES = frozenset({"arw", "cr2", "cr3", "dng", "nef", "orf", "raf", "rw2"})
_ZARR_CHUNK = re.compile(r"/c([/.]\d+)+$")
_SYSTEM_NAMES = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})


@dataclass(frozen=True)
class File:
    path: str
    size: int = 0
    stamp: str = ""
    """Changes whenever the file does."""
    problem: str | None = None
    """Why it cannot be read."""


def suffix(path: str) -> str:
    """The extension of `path`, in lower case and without its dot."""
    _, dot, extension = path.rpartition("/")[2].rpartition(".")
    return extension.lower() if dot else ""


def join(folder: str, path: str) -> str:
    return f"{folder.rstrip('/')}/{path}" if folder else path


def look_up(path: str) -> File:
    """The file or object at `path`. Raises `NotFound` if there is none."""
    with explained("read", path):
        if is_s3(path):
            store, key = bucket_of(path)
            found = store.head(key)
            return _object(path, found["size"], found["e_tag"])
        status = os.stat(path)  # noqa: PTH116 (a Path would take longer than the call)
    if not stat.S_ISREG(status.st_mode):
        return File(path, problem="not a regular file")
    return File(path, status.st_size, f"{status.st_size}-{status.st_mtime_ns}")


def file_at(path: str) -> File:
    """As `look_up`, but a failure is this file's `problem` alone."""
    try:
        return look_up(path)
    except NotFound:
        return File(path, problem="the file does not exist")
    except StorageError as error:
        return File(path, problem=str(error))


def images_below(folder: str) -> Iterator[File]:
    """The images at any depth, sorted by name; hidden files and other kinds are passed over."""
    return _objects_below(folder) if is_s3(folder) else _files_below(folder, frozenset())


def is_empty(folder: str) -> bool:
    """Whether the folder or prefix is missing, or holds only hidden files."""
    with explained("list", folder):
        if is_s3(folder):
            return not any(open_store(folder).list(chunk_size=1))
        path = Path(folder)
        return not path.exists() or all(is_hidden(child.name) for child in path.iterdir())


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_NAMES


def is_image(path: str) -> bool:
    """By its extension, or else by its first bytes."""
    if suffix(path) in IMAGE_SUFFIXES | RAW_SUFFIXES:
        return True
    # a.jpg.part, a.pgm.bad and a.png~ are unfinished or were set aside.
    if suffix(path.rpartition(".")[0]) in IMAGE_SUFFIXES or path.endswith("~"):
        return False
    # A gallery may lie among the photos, and raw pixels can start like anything.
    if _ZARR_CHUNK.search(path):
        return False
    try:
        return looks_like_image(_start_of(path))
    except MorfError:
        return False


def _start_of(path: str) -> bytes:
    with explained("read", path):
        if is_s3(path):
            store, key = bucket_of(path)
            return bytes(store.get_range(key, start=0, length=16))
        if not Path(path).is_file():
            return b""
        with Path(path).open("rb") as file:
            return file.read(16)


def _files_below(folder: str, ancestors: frozenset[str]) -> Iterator[File]:
    real = os.path.realpath(folder)
    if real in ancestors:
        return
    try:
        with os.scandir(folder) as found:
            children = sorted((child.name, child.is_dir()) for child in found)
    except OSError as error:
        yield File(folder, problem=f"cannot list the folder: {error.strerror}")
        return
    for name, is_folder in children:
        path = join(folder, name)
        if is_hidden(name):
            continue
        if is_folder:
            yield from _files_below(path, ancestors | {real})
        elif is_image(path):
            yield file_at(path)


def _objects_below(prefix: str) -> Iterator[File]:
    with explained("list", prefix):
        for page in open_store(prefix).list(chunk_size=1000):
            for found in page:
                path = join(prefix, found["path"])
                if not any(map(is_hidden, found["path"].split("/"))) and is_image(path):
                    yield _object(path, found["size"], found["e_tag"])


def _object(path: str, size: int, e_tag: str | None) -> File:
    return File(path, size, f"{size}-{e_tag}".replace('"', ""))
