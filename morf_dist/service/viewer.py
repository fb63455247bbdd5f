"""Names and pictures, cached while someone types a name or drags a light."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from morf_dist.api.pictures import checked_lights
from morf_dist.core.arrays import Array
from morf_dist.core.lights import nearest
from morf_dist.faces.upright import upright_picture
from morf_dist.gallery.errors import UnknownPhoto
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.snapshot import Snapshot
from morf_dist.inputs.sources import Entry
from morf_dist.relighting.augmented import AugmentedGallery
from morf_dist.relighting.pictures import Portrait
from morf_dist.relighting.relighter import Relighter, relighter_class


class Viewer:
    def __init__(self, gallery: Callable[[], Gallery]) -> None:
        self._gallery = gallery
        self._kept: Snapshot | None = None
        self._relighter = lru_cache(1)(_relighter)
        # By gallery too, since one that replaces another has the same version numbers.
        self._names = lru_cache(1)(lambda gallery, version: gallery.names())
        self._person = lru_cache(8)(lambda gallery, version, name: gallery.person(name))
        self._portrait = lru_cache(1)(self._fit)

    def names(self) -> list[str]:
        gallery = self._gallery()
        return self._names(gallery, gallery.snapshot().version)

    def photo(self, name: str, photo_id: str | None) -> Array:
        """One of a person's photos, by default the first, as the gallery keeps it."""
        gallery = self._gallery()
        for photo in self._person(gallery, gallery.snapshot().version, name).photos:
            if photo_id in (None, photo.origin.photo_id):
                return upright_picture(photo)
        raise UnknownPhoto(f"{name!r} has no photo {photo_id!r}")

    def relit_person(self, name: str, light: tuple[float, float], snap: bool) -> Array:
        """With `snap`, under the nearest of the lights that searches compare with."""
        gallery, lights = self._gallery(), checked_lights([light])
        if snap and len(gallery.lights):
            lights = gallery.lights[nearest(gallery.lights, lights[0])[:1]]
        person = self._person(gallery, gallery.snapshot().version, name)
        first = replace(person, fits=person.fits[:1])
        return AugmentedGallery(first, self._relighter(gallery), lights).relit()[0, 0]

    def relit_photo(self, photo: bytes, light: tuple[float, float]) -> Array:
        return self._portrait(self._gallery(), photo).relit(checked_lights([light])[0])

    def forget(self, keep: Snapshot | None = None) -> None:
        """Drops every face, and the names of any version but `keep`."""
        self._portrait.cache_clear()
        self._person.cache_clear()
        if keep is None or keep is not self._kept:
            self._kept = keep
            self._names.cache_clear()

    def _fit(self, gallery: Gallery, data: bytes) -> Portrait:
        return Portrait([Entry("image", data=data)], self._relighter(gallery), gallery.recipe.align)


def _relighter(gallery: Gallery) -> Relighter:
    return relighter_class(gallery.recipe.relight)(gallery.model)
