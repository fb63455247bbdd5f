"""From what a caller has at hand to what the pipeline takes."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from itertools import chain, islice
from typing import Any, TypeAlias, TypeVar

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import MorfError, Rejected, UsageError
from morf_dist.core.model import Model, default_model
from morf_dist.core.results import Reject
from morf_dist.core.storage import Location, read_bytes
from morf_dist.inputs.decoding import encode
from morf_dist.inputs.sources import Entry, given_name, list_file, list_source
from morf_dist.inputs.video import Video, is_feed, is_video_file, without_secrets

T = TypeVar("T")

Photo: TypeAlias = Location | bytes | Array | Entry | Reject
"""A path or s3:// URL, the bytes of an image file, or grey or RGB pixels."""
Photos: TypeAlias = Photo | Iterable[Photo] | Mapping[str, Any]
"""A SOURCE, one photo, several, or a mapping from people's names to any of those."""
Progress: TypeAlias = Callable[[int, int | None], None]
"""Called with the work done and, if it is known, the total."""

_LOOK_AHEAD = 20_000


def entries(
    photos: Photos, *, labelled: bool, subject: str | None = None
) -> tuple[Iterator[Entry | Reject], int | None]:
    """The photos as a lazy stream, and their number unless that would take long to tell."""
    subject = subject if subject is None else given_name(subject)
    if isinstance(photos, str | os.PathLike):
        return _counted(list_source(photos, labelled=labelled, subject=subject))
    if isinstance(photos, Mapping):
        streams = (entries(own, labelled=True, subject=name)[0] for name, own in photos.items())
        return _counted(chain.from_iterable(streams))
    stacked = isinstance(photos, np.ndarray) and photos.ndim == 4
    several = isinstance(photos, Iterable) and not isinstance(
        photos, bytes | bytearray | np.ndarray
    )
    items: Iterable[Any] = photos if stacked or several else [photos]  # type: ignore[assignment]
    stream = (_entry(item, index, labelled, subject) for index, item in enumerate(items))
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
    # A video is not held to a photo's size, and reports its other faults when it is opened.
    on_disk = isinstance(entry, Reject) or entry.data is None
    return Video(entry.path) if on_disk and is_video_file(entry.path) else entry


def _entry(photo: object, index: int, labelled: bool, subject: str | None) -> Entry | Reject:
    if isinstance(photo, Entry | Reject):
        return photo
    if isinstance(photo, str | os.PathLike):
        return list_file(os.fspath(photo), labelled=labelled, subject=subject)
    if not isinstance(photo, bytes | bytearray | np.ndarray):
        raise UsageError(f"a photo is a path, bytes or a NumPy array, not {type(photo).__name__}")
    if labelled and subject is None:
        raise UsageError("a photo in memory has no name; give subject=, or a dict by name")
    try:
        data = encode(photo, "TIFF") if isinstance(photo, np.ndarray) else bytes(photo)
    except Rejected as error:
        return Reject(f"<photo {index}>", str(error), subject)
    return Entry(f"<photo {index}>", subject, data=data)
