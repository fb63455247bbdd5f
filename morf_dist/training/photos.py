"""From a training source to aligned crops, and to the faces that calibration is fitted on."""

import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected
from morf_dist.core.face import WIDTH, Face
from morf_dist.core.lights import obliquity
from morf_dist.core.results import Reject
from morf_dist.core.settings import Align
from morf_dist.core.training import LitPerson
from morf_dist.faces.alignment import main_face, only_face
from morf_dist.faces.cutting import cut_face
from morf_dist.inputs.decoding import decode
from morf_dist.inputs.sources import Entry

FEWEST_LIGHTS = 9
MOST_OBLIQUE_FRONTAL = 25
# Widths, in pixels, to which faces are shrunk so that calibration knows coarse probes.
COARSE_WIDTHS = (30, 60)

_YALE_LIGHT = re.compile(r"A([+-]\d{3})E([+-]\d{2})")


@dataclass
class TrainingPerson:
    """What training takes from one person's photos."""

    name: str
    portrait: Face | None = None
    coarse_portrait: Face | None = None
    probes: list[Face] = field(default_factory=list)
    coarse_probes: list[Face] = field(default_factory=list)
    lit: LitPerson | None = None
    rejects: list[Reject] = field(default_factory=list)


def light_of(entry: Entry) -> tuple[float, float]:
    """From the table's columns, or a name such as `P00A+035E-20.pgm`. Raises `Rejected`."""
    cells = entry.columns.get("azimuth"), entry.columns.get("elevation")
    if not any(cells) and (named := _YALE_LIGHT.findall(entry.path)):
        cells = named[-1]
    with suppress(ValueError):
        azimuth, elevation = (float(cell or "") for cell in cells)
        if abs(azimuth) <= 360 and abs(elevation) <= 90:
            return azimuth, elevation
    raise Rejected(
        "its light is unknown: give azimuth and elevation columns in degrees, "
        "or a name with a part such as A+035E-20"
    )


def read_lit_person(
    name: str, entries: Sequence[Entry], align: Align, probes: int
) -> TrainingPerson:
    """The face is found in the most frontally lit photo, and all are cut at that place."""
    person = TrainingPerson(name)
    shots = []
    for entry in entries:
        try:
            shots.append((light_of(entry), entry))
        except Rejected as error:
            person.rejects.append(Reject(entry.path, str(error), name))
    shots.sort(key=lambda shot: obliquity(np.array(shot[0])))
    random = np.random.default_rng(zlib.crc32(name.encode()))
    sampled = set(random.permutation(len(shots))[:probes])
    crops, lights, shape = [], [], None
    for at, (light, entry) in enumerate(shots):
        try:
            image = decode(entry.read())
            if not person.portrait:
                if obliquity(np.array(light)) > MOST_OBLIQUE_FRONTAL:
                    raise Rejected(f"{name} has no usable photo that is lit from the front")
                person.portrait, shape = only_face(image, align), image.shape[:2]
                person.coarse_portrait = _coarse(image, person.portrait, align, random)
            elif image.shape[:2] != shape:
                raise Rejected("its size differs from that of the person's frontal photo")
            elif at in sampled:
                _add_probe(person, image, align, random)
            crops.append(cut_face(image, person.portrait.transform).crop)
            lights.append(light)
        except Rejected as error:
            person.rejects.append(Reject(entry.path, str(error), name))
    if (count := len(set(lights))) >= FEWEST_LIGHTS:
        person.lit = LitPerson(name, np.stack(crops), np.array(lights))
    elif count:
        reason = f"{name} has photos under {count} lights, and training needs {FEWEST_LIGHTS}"
        person.rejects.append(Reject(shots[0][1].path, reason, name))
    return person


def read_textures(entries: Sequence[Entry]) -> list[TrainingPerson]:
    """Ordinary photos, so their faces are always searched for."""
    people = []
    for entry in entries:
        person = TrainingPerson(entry.subject or entry.path)
        try:
            image = decode(entry.read())
            person.portrait = main_face(image, "auto")
            random = np.random.default_rng(zlib.crc32(person.name.encode()))
            person.coarse_portrait = _coarse(image, person.portrait, "auto", random)
        except Rejected as error:
            person.rejects.append(Reject(entry.path, str(error), entry.subject))
        people.append(person)
    return people


def _add_probe(
    person: TrainingPerson, image: Array, align: Align, random: np.random.Generator
) -> None:
    """Aligned alone, as a real probe is. Every other one is made coarse."""
    with suppress(Rejected):
        face = main_face(image, align)
        if len(person.probes) <= len(person.coarse_probes):
            person.probes.append(face)
        elif coarse := _coarse(image, face, align, random):
            person.coarse_probes.append(coarse)


def _coarse(image: Array, face: Face, align: Align, random: np.random.Generator) -> Face | None:
    zoom = min(1, random.uniform(*COARSE_WIDTHS) / (WIDTH * face.resolution))
    with suppress(Rejected):
        small = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        return main_face(small, align)
    return None
