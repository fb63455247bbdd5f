"""From what a caller has at hand to what the pipeline takes."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from itertools import chain, islice
from typing import IO, Any, Protocol, TypeAlias, TypeVar

import numpy as np
from PIL import Image

from morf_dist.core.arrays import Array
from morf_dist.core.errors import MorfError, Rejected, UsageError
from morf_dist.core.model import Model, default_model
from morf_dist.core.results import Reject
from morf_dist.core.storage import Location, read_bytes
from morf_dist.inputs.decoding import encode
from morf_dist.inputs.pixels import pixels_of
from morf_dist.inputs.sources import (
    Entry,
    VideoFile,
    given_name,
    list_file,
    list_frame,
    list_source,
)
from morf_dist.inputs.tables import is_frame
from morf_dist.inputs.video import Video, is_feed, without_secrets

T = TypeVar("T")


class Table(Protocol):
    """A data frame or an Arrow table, with the columns of a SOURCE table."""

    def __arrow_c_stream__(self) -> object: ...


Name: TypeAlias = str | int
Photo: TypeAlias = Location | bytes | IO[bytes] | Image.Image | Array | Entry | Reject
"""A path or s3:// URL, an image file that is open or in bytes, a PIL image, or pixels."""
Photos: TypeAlias = Photo | Table | Iterable[Photo] | Mapping[Any, Any]
"""A SOURCE, one photo, several, or a mapping from people's names to any of those."""
Progress: TypeAlias = Callable[[int, int | None], None]
"""Called with the work done and, if it is known, the total."""

_LOOK_AHEAD = 20_000


def entries(
    photos: Photos, *, labelled: bool, subject: Name | None = None
) -> tuple[Iterator[Entry | Reject], int | None]:
    """The photos as a lazy stream, and their number unless that would take long to tell."""
    name = None if subject is None else given_name(subject)
    if isinstance(photos, str | os.PathLike):
        return _counted(list_source(photos, labelled=labelled, subject=name))
    if is_frame(photos):
        return _counted(list_frame(photos, labelled=labelled, subject=name))
    if isinstance(photos, Mapping):
        streams = (
            entries(own, labelled=True, subject=given_name(key))[0] for key, own in photos.items()
        )
        return _counted(chain.from_iterable(streams))
    items = _items(photos)
    stream = (_entry(item, index, labelled, name) for index, item in enumerate(items))
    return stream, len(items) if isinstance(items, Sized) else None


def photos_and_videos(probes: Photos, reconnect: float) -> Iterator[Entry | Reject | Video]:
    if is_live(probes):
        return iter([Video(str(probes), reconnect)])
    return map(_photo_or_video, entries(probes, labelled=False)[0])


def is_live(probes: Photos) -> bool:
    return isinstance(probes, str | os.PathLike) and is_feed(os.fspath(probes))


def usable(photos: Photos) -> list[Entry]:
    """The photos of a job that cannot do without any of them."""
    found = []
    for entry in entries(photos, labelled=False)[0]:
        if isinstance(entry, Reject):
            raise Rejected(f"{entry.path}: {entry.reason}")
        found.append(entry)
    if not found:
        raise UsageError("no photo was given")
    return found


def reported(items: Iterable[T], total: int | None, progress: Progress | None) -> Iterator[T]:
    for done, item in enumerate(items, 1):
        if progress:
            progress(done, total)
        yield item


def load_model(model: Model | Location | None) -> Model:
    if model is None or isinstance(model, Model):
        return model or default_model()
    data = read_bytes(model)
    try:
        return Model.from_bytes(data)
    except MorfError as error:
        raise MorfError(f"{os.fspath(model)}: {error}") from error


def _counted(stream: Iterator[T]) -> tuple[Iterator[T], int | None]:
    head = list(islice(stream, _LOOK_AHEAD))
    return chain(head, stream), len(head) if len(head) < _LOOK_AHEAD else None


def _photo_or_video(entry: Entry | Reject) -> Entry | Reject | Video:
    if isinstance(entry, Reject) and is_feed(entry.path):
        return Reject(without_secrets(entry.path), "a camera or URL cannot be one of many probes")
    if isinstance(entry, VideoFile):
        return Video(entry.path, columns=vars(entry)["columns"])
    return entry


def _items(photos: Any) -> Iterable[object]:
    """Each photo, of one or of several."""
    if hasattr(photos, "to_pylist"):  # A column of an Arrow table.
        return list(photos.to_pylist())
    if isinstance(photos, np.ndarray):
        several = photos.ndim == 4 or (photos.ndim == 1 and photos.dtype.kind in "OUT")
    else:
        several = isinstance(photos, Iterable) and not _is_in_memory(photos)
    return photos if several else [photos]


def _is_in_memory(photo: object) -> bool:
    kinds = bytes | bytearray | memoryview | np.ndarray | Image.Image
    return isinstance(photo, kinds) or hasattr(type(photo), "read") or hasattr(photo, "readinto")


def _entry(photo: object, index: int, labelled: bool, subject: str | None) -> Entry | Reject:
    if isinstance(photo, Entry | Reject):
        return photo
    if isinstance(photo, str | os.PathLike):
        return list_file(os.fspath(photo), labelled=labelled, subject=subject)
    if not _is_in_memory(photo):
        raise UsageError(
            "a photo is a path, bytes, an open file, a PIL image or a NumPy array, "
            f"not {type(photo).__name__}"
        )
    if labelled and subject is None:
        raise UsageError("a photo in memory has no name; give subject=, or a dict by name")
    try:
        return Entry(f"<photo {index}>", subject, data=_image_file(photo))
    except Rejected as error:
        return Reject(f"<photo {index}>", str(error), subject)


def _image_file(photo: Any) -> bytes:
    if isinstance(photo, Image.Image):
        try:
            photo = pixels_of(photo)
        except (OSError, SyntaxError) as error:  # Pillow reads a file only when it must.
            raise Rejected(f"the image is truncated or damaged: {error}") from error
        except (ValueError, AssertionError) as error:
            raise UsageError("a PIL image was closed before its pixels were read") from error
    if isinstance(photo, np.ndarray):
        return encode(photo, "TIFF")
    return _content(photo) if hasattr(photo, "read") else bytes(photo)


def _content(file: Any) -> bytes:
    """All of an open file, even one that was just written or read."""
    if isinstance(file, io.TextIOBase) or getattr(file, "closed", False):
        raise UsageError("a photo's file must be open, and in binary mode ('rb')")
    if hasattr(file, "seekable") and file.seekable():
        file.seek(0)
    return bytes(file.read())
