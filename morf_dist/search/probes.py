"""From probe files to queries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from morf_dist.core.errors import Rejected
from morf_dist.core.face import Face
from morf_dist.core.results import Reject, Result
from morf_dist.core.settings import Align
from morf_dist.faces.alignment import find_faces, main_face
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


def describe(
    probes: Sequence[Probe], matcher: Matcher, field: LogField | None, align: Align, all_faces: bool
) -> list[list[Described]]:
    """The faces of each probe. The matcher gets them all at once, which is faster."""
    found = [_faces(probe, align, all_faces) for probe in probes]
    faces = [face for each in found if isinstance(each, list) for face in each]
    queries = iter(matcher.queries(faces) if faces else ())
    return [
        [Described(Result(probe.path, error=each), probe.subject)]
        if isinstance(each, str)
        else [Described(_record(probe, face, field), probe.subject, next(queries)) for face in each]
        for probe, each in zip(probes, found, strict=True)
    ]


def _faces(probe: Probe, align: Align, all_faces: bool) -> list[Face] | str:
    if isinstance(probe, Reject):
        return probe.reason
    if isinstance(probe, FoundFace):
        return [probe.face]
    try:
        image = decode(probe.read())
        faces = find_faces(image, align) if all_faces else []
        return faces or [main_face(image, align)]
    except Rejected as error:
        return str(error)


def _record(probe: Probe, face: Face, field: LogField | None) -> Result:
    record = Result(probe.path, box=face.box)
    if not field:
        return record
    azimuth, elevation = field.read_light(face.crop).light.round(1).tolist()
    return replace(record, azimuth=azimuth, elevation=elevation)
