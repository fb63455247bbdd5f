"""A recipe made real: the relighter, lights and matcher that work on one gallery's people."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from morf_dist.core.face import Face
from morf_dist.core.model import Model
from morf_dist.core.person import Origin, Person, Photo
from morf_dist.core.settings import Recipe
from morf_dist.matching.indexed import Indexed
from morf_dist.matching.matcher import matcher_class
from morf_dist.relighting.augmented import AugmentedGallery
from morf_dist.relighting.relighter import relighter_class


class Recogniser:
    def __init__(self, recipe: Recipe, model: Model) -> None:
        self.recipe = recipe
        self.relighter = relighter_class(recipe.relight)(model)
        self.matcher = matcher_class(recipe.matcher)(model)
        self.lights = self.relighter.lights(recipe.lights, recipe.grid)

    def photos(self, faces: Sequence[Face], origins: Sequence[Origin]) -> list[Photo]:
        """What is kept of each face. Networks are faster on many faces at once."""
        embeddings = self.matcher.embed(faces)
        return [
            Photo(origin, face.crop, embedding, face.resolution)
            for face, origin, embedding in zip(faces, origins, embeddings, strict=True)
        ]

    def person(self, name: str, photos: Sequence[Photo]) -> Person:
        """Fit and index all of a person's photos. Raises `Rejected` if they cannot be used."""
        person = self.fitted(name, photos)
        if not isinstance(self.matcher, Indexed):
            return person
        return replace(person, codes=self.matcher.codes(self.augmented(person)).view(np.uint8))

    def fitted(self, name: str, photos: Sequence[Photo]) -> Person:
        """The person without search codes."""
        crops = np.stack([photo.crop for photo in photos])
        if self.recipe.align == "none" or self.relighter.joint_only:
            fits = [self.relighter.fit(crops)]
        else:
            fits = [replace(self.relighter.fit(c[None]), photo=i) for i, c in enumerate(crops)]
        return Person(name, tuple(photos), tuple(fits), np.empty((len(fits), 0), np.uint8))

    def augmented(self, person: Person) -> AugmentedGallery:
        return AugmentedGallery(person, self.relighter, self.lights)
