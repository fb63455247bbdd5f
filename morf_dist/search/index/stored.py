"""The approximate index in the gallery: its quantiser, and an entry beside each segment.

Both are derived from the segments, so whoever finds one missing, damaged or outdated makes it
again. An entry lies in its segment's folder, and so is erased with it.
"""

import logging
import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.model import Model
from morf_dist.core.storage import NotFound, StorageError
from morf_dist.gallery.folder import Folder
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.nodes import Layout, checksum
from morf_dist.gallery.snapshot import SegmentInfo
from morf_dist.matching.indexed import Field
from morf_dist.search.contents import FIT_ROW, StoredSegment
from morf_dist.search.index.quantiser import Quantiser, learn_quantiser, sample_size

_NAME, _CHUNK = "index", "index/c.0"

_log = logging.getLogger(__name__)


def gallery_quantiser(
    gallery: Gallery, infos: Sequence[SegmentInfo], fields: Sequence[Field]
) -> Quantiser:
    """The stored one, if it suits these segments; or else a new one, which is then stored."""
    photos = sum(info.photos for info in infos)
    if data := _read(gallery.root, gallery.definition.salt):
        stored = Quantiser.of(Model.from_bytes(data))
        if stored.suits(photos) and list(stored.codebooks) == list(fields):
            return stored
    quantiser = learn_quantiser(_sample(gallery, infos, sample_size(photos)), fields, photos)
    if not _write(gallery.root, gallery.definition.salt, quantiser.stored().to_bytes()):
        _log.warning("The gallery's index cannot be stored, so it is made again at each start.")
    return quantiser


def index_entry(segment: StoredSegment, quantiser: Quantiser) -> Array:
    """The segment's `fit_rows`, each with its `list` and `short_code`."""
    row = np.dtype([*FIT_ROW, ("list", "<u4"), ("short_code", "u1", (quantiser.width,))])
    gallery, info = segment.gallery, segment.info
    folder, made_from = gallery.segments / info.id, f"{quantiser.digest} {info.checksum}"
    if data := _read(folder, made_from):
        return np.frombuffer(data, row)
    # Through another object, so that what is read for this is not held.
    source = StoredSegment(gallery, info)
    rows = source.fit_rows()
    entry = np.empty(len(rows), row)
    entry[[name for name, _ in FIT_ROW]] = rows
    entry["list"], entry["short_code"] = quantiser.encode(source.codes)
    _write(folder, made_from, entry.tobytes())
    # An erasure may have deleted the folder just before this put something back.
    if info.id in gallery.snapshot().dropped:
        gallery.delete([info.id])
    return entry


def _sample(gallery: Gallery, infos: Sequence[SegmentInfo], people: int) -> Array:
    """Each person's first code, in segments from all over the gallery."""
    step = math.floor(max(sum(info.people for info in infos) / people, 1))
    codes = []
    for info in infos[::step]:
        segment = StoredSegment(gallery, info)
        codes.append(segment.codes[np.take(segment.roster.fit_offsets, info.live)])
    return np.concatenate(codes)


def _read(folder: Folder, made_from: str) -> bytes | None:
    with suppress(NotFound):
        stored = folder.read(_CHUNK)
        if stored[:4] == _seal(made_from, data := stored[4:]):
            return data
    return None


def _write(folder: Folder, made_from: str, data: bytes) -> bool:
    """Whether it could. A reader without the right to write can still search."""
    sealed = np.frombuffer(_seal(made_from, data) + data, np.uint8)
    with suppress(StorageError):
        for name, content in Layout.whole(_NAME, sealed).files([sealed], ["index_byte"]):
            folder.write(name, content)
        return True
    return False


def _seal(made_from: str, data: bytes) -> bytes:
    return checksum(made_from.encode() + data).to_bytes(4)
