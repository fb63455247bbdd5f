"""The faces that a report shows: relit images beside real ones, and the worst mistakes."""

import heapq
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected
from morf_dist.core.lights import nearest
from morf_dist.core.settings import Align
from morf_dist.evaluation.selection import Sample, Samples
from morf_dist.faces.alignment import main_face
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.decoding import decode
from morf_dist.inputs.sources import Entry
from morf_dist.relighting.relighter import relighter_class
from morf_dist.search.searcher import Trial

PEOPLE_SHOWN, MISTAKES_SHOWN = 2, 5
_LIGHTS = np.array([(95, 0), (60, 20), (35, -20), (0, 45), (-25, 0), (-50, -40), (-70, 45)])


@dataclass(frozen=True)
class RelitExample:
    """One person under some of their probes' lights."""

    subject: str
    enrolled: Array
    lights: list[tuple[float, float]]
    real: list[Array]
    relit: Array


@dataclass(frozen=True)
class Mistake:
    probe: str
    truth: str
    best: str
    margin: float
    """How far the best candidate is ahead of the right one, or of the last that is listed."""
    crops: tuple[Array, Array, Array]
    """The probe, and the enrolled photos of the best candidate and of the right person."""


def relit_examples(gallery: Gallery, probes: Samples) -> list[RelitExample]:
    """For the first people whose probes have known lights."""
    if gallery.recipe.relight == "none":
        return []
    relighter, enrolled = relighter_class(gallery.recipe.relight)(gallery.model), gallery.names()
    lit = [(sample, light) for sample in probes if (light := sample.light)]
    examples = []
    for name in sorted({sample.subject for sample, _ in lit}.intersection(enrolled))[:PEOPLE_SHOWN]:
        samples = {light: sample for sample, light in lit if sample.subject == name}
        known = list(samples)
        chosen = dict.fromkeys(known[nearest(np.array(known), light)[0]] for light in _LIGHTS)
        crops = {light: _crop(samples[light], gallery.recipe.align) for light in chosen}
        if real := {light: crop for light, crop in crops.items() if crop is not None}:
            person = gallery.person(name)
            crop, state = person.photos[person.fits[0].photo].crop, person.fits[0].state
            relit = relighter.render(crop, state, np.array(list(real), np.float32))
            examples.append(RelitExample(name, crop, list(real), list(real.values()), relit))
    return examples


def worst_mistakes(gallery: Gallery, probes: Samples, trials: Sequence[Trial]) -> list[Mistake]:
    enrolled, wrong = set(gallery.names()), []
    for sample, (_, result, _) in zip(probes, trials, strict=True):
        candidates = result.candidates
        if candidates and candidates[0].subject != sample.subject and sample.subject in enrolled:
            right = next((c for c in candidates if c.subject == sample.subject), candidates[-1])
            wrong.append((candidates[0].score - right.score, candidates[0].subject, sample))
    mistakes = []
    for margin, best, sample in heapq.nlargest(MISTAKES_SHOWN, wrong, key=lambda each: each[0]):
        if (crop := _crop(sample, gallery.recipe.align)) is not None:
            taken, right_one = (gallery.person(n).photos[0].crop for n in (best, sample.subject))
            mistakes.append(
                Mistake(
                    sample.relative_path, sample.subject, best, margin, (crop, taken, right_one)
                )
            )
    return mistakes


def _crop(sample: Sample, align: Align) -> Array | None:
    if isinstance(sample.entry, Entry):
        with suppress(Rejected):
            return main_face(decode(sample.entry.read()), align).crop
    return None
