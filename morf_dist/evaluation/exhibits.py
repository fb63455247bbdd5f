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
from morf_dist.evaluation.selection import Shot, Shots
from morf_dist.faces.alignment import main_face
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.decoding import decode
from morf_dist.inputs.sources import Entry
from morf_dist.relighting.relighter import relighter_class
from morf_dist.search.searcher import Trial

PEOPLE_SHOWN, MISTAKES_SHOWN = 2, 5
_LIGHTS = np.array([(95, 0), (60, 20), (35, -20), (0, 45), (-25, 0), (-50, -40), (-70, 45)])


@dataclass(frozen=True)
class Relit:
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


def relit_samples(gallery: Gallery, probes: Shots) -> list[Relit]:
    """For the first people whose probes have known lights."""
    if gallery.recipe.relight == "none":
        return []
    relighter, enrolled = relighter_class(gallery.recipe.relight)(gallery.model), gallery.names()
    lit = [(shot, light) for shot in probes if (light := shot.light)]
    samples = []
    for name in sorted({shot.subject for shot, _ in lit}.intersection(enrolled))[:PEOPLE_SHOWN]:
        shots = {light: shot for shot, light in lit if shot.subject == name}
        known = list(shots)
        chosen = dict.fromkeys(known[nearest(np.array(known), light)[0]] for light in _LIGHTS)
        crops = {light: _crop(shots[light], gallery.recipe.align) for light in chosen}
        if real := {light: crop for light, crop in crops.items() if crop is not None}:
            person = gallery.person(name)
            crop, state = person.photos[person.fits[0].photo].crop, person.fits[0].state
            relit = relighter.render(crop, state, np.array(list(real), np.float32))
            samples.append(Relit(name, crop, list(real), list(real.values()), relit))
    return samples


def worst_mistakes(gallery: Gallery, probes: Shots, trials: Sequence[Trial]) -> list[Mistake]:
    enrolled, wrong = set(gallery.names()), []
    for shot, (_, result, _) in zip(probes, trials, strict=True):
        candidates = result.candidates
        if candidates and candidates[0].subject != shot.subject and shot.subject in enrolled:
            right = next((c for c in candidates if c.subject == shot.subject), candidates[-1])
            wrong.append((candidates[0].score - right.score, candidates[0].subject, shot))
    mistakes = []
    for margin, best, shot in heapq.nlargest(MISTAKES_SHOWN, wrong, key=lambda each: each[0]):
        if (crop := _crop(shot, gallery.recipe.align)) is not None:
            taken, right_one = (gallery.person(n).photos[0].crop for n in (best, shot.subject))
            mistakes.append(
                Mistake(shot.written, shot.subject, best, margin, (crop, taken, right_one))
            )
    return mistakes


def _crop(shot: Shot, align: Align) -> Array | None:
    if isinstance(shot.entry, Entry):
        with suppress(Rejected):
            return main_face(decode(shot.entry.read()), align).crop
    return None
