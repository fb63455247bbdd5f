"""One person's augmented gallery: the enrolled photos, and relit images made on demand."""

from dataclasses import dataclass

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.person import Person
from morf_dist.relighting.relighter import Relighter


@dataclass(frozen=True)
class AugmentedGallery:
    person: Person
    relighter: Relighter
    lights: Array

    @property
    def photos(self) -> Array:
        """The enrolled crops, (n, HEIGHT, WIDTH) uint8."""
        return np.array([photo.crop for photo in self.person.photos])

    @property
    def embeddings(self) -> Array:
        return np.array([photo.embedding for photo in self.person.photos])

    def relit(self, lights: Array | None = None) -> Array:
        """Each fit under each light, (fits, k, HEIGHT, WIDTH) uint8; by default the gallery's."""
        lights = self.lights if lights is None else lights
        return np.array(
            [
                self.relighter.render(self.person.photos[fit.photo].crop, fit.state, lights)
                for fit in self.person.fits
            ]
        )

    def images(self) -> Array:
        """The photos, then every relit image, (n + fits * k, HEIGHT, WIDTH) uint8."""
        return np.concatenate([self.photos, *self.relit()])
