"""`blocks`: block correlation against the relit gallery. It wins in harsh light."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import Face
from morf_dist.core.lights import nearest
from morf_dist.core.model import Model, halved
from morf_dist.core.training import TrainingSet
from morf_dist.matching.block_features import ShiftedBlocks, blocks_of, quantised_detail
from morf_dist.matching.indexed import Conditions, Indexed, Lookup
from morf_dist.matching.light_codes import FIELDS, LIGHTS, LightCodes, learn_light_codes
from morf_dist.matching.network import unit_rows
from morf_dist.relighting.augmented import AugmentedGallery
from morf_dist.relighting.morf.log_field import LogField
from morf_dist.relighting.morf.log_form import LogMorf

# The rough mean and spread of strangers' correlations. Calibration corrects both.
CENTRE, SPREAD = 0.2, 0.035
# A quick search compares no more of one person's photos, however many they have.
MOST_QUICK_PHOTOS = 8


@dataclass(frozen=True)
class BlockQuery:
    conditions: Conditions
    light: Array
    details: Array
    crop: Array


class BlockTemplate:
    """A person's features, each made when a probe first needs it."""

    def __init__(self, gallery: AugmentedGallery) -> None:
        self.gallery = gallery
        self.is_large = len(gallery.person.photos) > MOST_QUICK_PHOTOS
        self._relit: dict[int, Array] = {}

    @cached_property
    def _photos(self) -> Array:
        return blocks_of(self.gallery.photos)

    @cached_property
    def abridged(self) -> "BlockTemplate":
        """The template of the few photos that differ most from each other."""
        person = self.gallery.person
        thumbnails = self.gallery.photos[:, ::4, ::4].reshape(len(person.photos), -1)
        chosen = _most_varied(unit_rows(thumbnails.astype(float)), first=person.fits[0].photo)
        photos = tuple(person.photos[at] for at in chosen)
        fits = (replace(f, photo=chosen.index(f.photo)) for f in person.fits if f.photo in chosen)
        few = replace(person, photos=photos, fits=tuple(fits))
        return BlockTemplate(replace(self.gallery, person=few))

    def features(self, lights: Sequence[int]) -> list[Array]:
        """Of the photos, which matter most in even light, and the images under `lights`."""
        if missing := [light for light in lights if light not in self._relit]:
            relit = self.gallery.relit(self.gallery.lights[missing])
            self._relit.update(zip(missing, map(blocks_of, relit.swapaxes(0, 1)), strict=True))
        return [self._photos, *(self._relit[light] for light in lights)]


class Blocks(Indexed):
    code_kinds = frozenset({"light"})
    fields = FIELDS

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.field = LogField(**model.part("log-field"))
        self._codes = LightCodes(**model.part("light-codes"))

    @classmethod
    def learn(cls, training: TrainingSet, model: Model) -> Model:
        if model.has("light-codes"):
            return model
        model = LogMorf.learn(training, model)
        codes = learn_light_codes(training.frontal_crops(), LogMorf(model))
        return model.with_part("light-codes", halved(codes))

    def template(self, gallery: AugmentedGallery) -> BlockTemplate:
        return BlockTemplate(gallery)

    def queries(self, faces: Sequence[Face]) -> Sequence[BlockQuery]:
        return [self.query(face.crop, Conditions.of(face)) for face in faces]

    def query(self, crop: Array, conditions: Conditions) -> BlockQuery:
        light = self.field.read_light(crop).light
        return BlockQuery(conditions, light, quantised_detail(crop), crop)

    def evidence(self, query: BlockQuery, templates: Sequence[BlockTemplate]) -> Array:
        lights = nearest(templates[0].gallery.lights, query.light).tolist()
        if self.quick:
            lights = lights[:1]
            templates = [t.abridged if t.is_large else t for t in templates]
        features = [template.features(lights) for template in templates]
        sizes = [sum(part.shape[1] for part in parts) for parts in features]
        images = np.concatenate([p for parts in features for p in parts], axis=1, dtype=np.float32)
        scores = ShiftedBlocks(query.details).correlate(images)
        best = np.maximum.reduceat(scores, np.cumsum([0, *sizes[:-1]]))
        return (best[:, None] - CENTRE) / SPREAD

    def codes(self, gallery: AugmentedGallery) -> Array:
        return self._codes.of_relit(gallery.relit(LIGHTS))

    def lookup(self, query: BlockQuery) -> Lookup:
        return self._codes.lookup(query.crop, query.light)

    def shortlist_margin(self, query: BlockQuery) -> float:
        return 1.3


def _most_varied(units: Array, first: int) -> list[int]:
    """Farthest-point sampling of MOST_QUICK_PHOTOS rows."""
    chosen, nearness = [first], np.zeros(len(units))
    while len(chosen) < MOST_QUICK_PHOTOS:
        nearness = np.maximum(nearness, np.vecdot(units, units[chosen[-1]]))
        nearness[chosen] = np.inf
        chosen.append(int(nearness.argmin()))
    return chosen
