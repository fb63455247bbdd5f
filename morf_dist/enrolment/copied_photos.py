"""Photos that come from another gallery, and not from files."""

from dataclasses import dataclass, replace
from functools import cache, lru_cache

from morf_dist.core.errors import Rejected
from morf_dist.core.face import Face
from morf_dist.core.geometry import scale_of
from morf_dist.core.person import Origin, Photo, Picture
from morf_dist.core.settings import Align
from morf_dist.faces.alignment import main_face
from morf_dist.faces.compression import decompressed
from morf_dist.gallery.errors import SegmentGone, UnknownPerson
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.snapshot import SegmentInfo
from morf_dist.inputs.sources import Entry


@dataclass(frozen=True, kw_only=True)
class CopiedEntry(Entry):
    origin: Origin
    gallery: str
    segment: SegmentInfo
    row: int


class CopiedPhotos:
    """Reads them for one task. Entries come in the order of their segments."""

    def __init__(self, align: Align) -> None:
        self._align = align
        self._gallery = cache(Gallery.open)
        self._segment = lru_cache(1)(Gallery.read)

    def face(self, entry: CopiedEntry) -> tuple[Face, Picture | None]:
        """The face, and its stored picture if that still fits it. Raises `Rejected`."""
        gallery = self._gallery(entry.gallery)
        photo = self._photo(gallery, entry)
        face = decompressed(photo)
        if (gallery.recipe.align, self._align) != ("none", "auto"):
            return face, photo.picture
        found = main_face(face.picture, "auto")
        shrunk_by = photo.resolution / scale_of(face.to_picture)
        return replace(found, transform=found.transform * shrunk_by), None

    def _photo(self, gallery: Gallery, entry: CopiedEntry) -> Photo:
        try:
            return self._segment(gallery, entry.segment).photo(entry.row)
        except SegmentGone:
            pass
        try:
            photos = gallery.person(str(entry.subject)).photos
            return next(each for each in photos if each.origin.digest == entry.origin.digest)
        except (UnknownPerson, StopIteration):
            raise Rejected("it left the old gallery during the rebuild") from None
