"""From probe files to queries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from morf_dist.core.errors import Rejected
from morf_dist.core.face import Face
from morf_dist.core.results import Reject, Result
from morf_dist.core.settings import Align
from morf_dist.faces.alignment import find_faces, main_face_in_file
from morf_dist.faces.quality import quality
from morf_dist.inputs.decoding import decode
from morf_dist.inputs.sources import Entry
from morf_dist.matching.matcher import Matcher
from morf_dist.relighting.morf.log_field import LogField


@dataclass(frozen=True)
class FoundFace:
    """A probe that is already aligned, such as a face tracked in a video."""

    path: str
    face: Face
    subject: str | None = None


Probe = Entry | FoundFace | Reject


@dataclass(frozen=True)
class Described:
    """One face of a probe, ready to search for; or why the probe gave none."""

    record: Result
    """All of the result that doesn't depend on the gallery."""
    truth: str | None
    """Who the source says it is."""
    query: Any = None


class FaceChoice(NamedTuple):
    """Which faces of a probe are wanted."""

    align: Align
    all_faces: bool = False
    min_face: int | None = None
    """The width in pixels below which faces are not looked for."""


def describe(
    probes: Sequence[Probe], matcher: Matcher, field: LogField | None, choice: FaceChoice
) -> list[list[Described]]:
    """The faces of each probe. The matcher gets them all at once, which is faster."""
    found = [faces_of(probe, field, choice) for probe in probes]
    faces = [face for each in found for _, face in each if face]
    queries = iter(matcher.queries(faces) if faces else ())
    return [
        [Described(record, probe.subject, next(queries) if face else None) for record, face in each]
        for probe, each in zip(probes, found, strict=True)
    ]


def faces_of(
    probe: Probe, field: LogField | None, choice: FaceChoice
) -> list[tuple[Result, Face | None]]:
    """Each face with its record; or, if the probe gives none, a record that says why."""
    if isinstance(probe, Reject):
        return [(Result(probe.path, error=probe.reason), None)]
    try:
        faces, count = _find(probe, choice)
    except Rejected as error:
        return [(Result(probe.path, error=str(error)), None)]
    return [(_record(probe.path, face, count, field), face) for face in faces]


def _find(probe: Entry | FoundFace, choice: FaceChoice) -> tuple[list[Face], int | None]:
    if isinstance(probe, FoundFace):
        return [probe.face], None
    if not (choice.all_faces or choice.min_face):
        face, count = main_face_in_file(probe.read(), choice.align)
        return [face], count
    if faces := find_faces(decode(probe.read()), choice.align, smallest=choice.min_face):
        return faces if choice.all_faces else faces[:1], len(faces)
    wanted = f" that is {choice.min_face} pixels wide or more" if choice.min_face else ""
    raise Rejected(f"no face found{wanted}")


def _record(path: str, face: Face, count: int | None, field: LogField | None) -> Result:
    record = Result(path, box=face.box, faces=count, quality=quality(face))
    if not field:
        return record
    reading = field.read_light(face.crop)
    azimuth, elevation = reading.light.round(1).tolist()
    directionality = round(reading.directionality, 2)
    return replace(record, azimuth=azimuth, elevation=elevation, directionality=directionality)
