"""What both forms of MoRF share: correspondence with the reference face."""

from collections.abc import Iterable

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.model import Model, halved
from morf_dist.core.training import LitPerson, TrainingSet
from morf_dist.relighting.morf.morphable import MorphableModel, bootstrap
from morf_dist.relighting.morf.warps import COARSE, FULL, inverse, positions, resized, warped

WARP_SIZE = COARSE[0] * COARSE[1] * 2


def morphable_model(model: Model) -> MorphableModel:
    return MorphableModel(**model.part("morphable"))


def with_morphable_model(training: TrainingSet, model: Model) -> Model:
    if model.has("morphable"):
        return model
    return model.with_part("morphable", halved(bootstrap(training.frontal_crops())))


def shape_free_people(training: TrainingSet, model: Model) -> list[LitPerson]:
    """The lit people and their mirror images, each warped as their frontal image is."""
    morphable = morphable_model(model)
    people = []
    for person in training.lit:
        warp = morphable.fit(person.frontal)
        crops = np.stack([warped(crop, warp) for crop in person.crops])
        people.append(LitPerson(person.name, crops, person.lights))
    return people + [person.mirrored() for person in people]


def packed_forward_warp(backward: Array) -> Array:
    """The warp from a photo to the reference, in WARP_SIZE numbers; it is smooth enough."""
    return resized(inverse(backward), COARSE).ravel()


def reference_positions(packed: Array) -> Array:
    """For each pixel of the photo, the same point of the reference face."""
    return positions(packed.reshape(*COARSE, 2), FULL)


def grey_levels(images: Iterable[Array]) -> Array:
    """`images` rounded and clipped, as (k, HEIGHT, WIDTH) uint8."""
    rounded = [cv2.add(image, 0.0, dtype=cv2.CV_8U) for image in images]
    return np.array(rounded, np.uint8).reshape(-1, *FULL)
