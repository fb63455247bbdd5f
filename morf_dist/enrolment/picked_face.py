"""One face of a group photo, picked by a point on it."""

import hashlib
import math
from dataclasses import dataclass, replace

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected
from morf_dist.core.face import Face
from morf_dist.core.person import Origin
from morf_dist.core.settings import Align
from morf_dist.faces.alignment import find_faces
from morf_dist.inputs.sources import Entry

# A face's box ends at the eyes' outer corners; this many of its widths from its middle is a head.
_REACH = 0.9


@dataclass(frozen=True, kw_only=True)
class PickedEntry(Entry):
    point: tuple[float, float]
    """(x, y) in the upright photo."""


def picked_face(
    image: Array, origin: Origin, point: tuple[float, float], align: Align
) -> tuple[Face, Origin]:
    """The face at the point, and its origin. Raises `Rejected`.

    The most prominent face goes by the photo's digest, as it does when nothing is picked. Each
    other face gets a digest of its own, so that it is enrolled and erased apart from the rest.
    """

    def distance(face: Face) -> float:
        left, top, right, bottom = face.box
        middle = (left + right) / 2, (top + bottom) / 2
        return math.dist(point, middle) / max(right - left, bottom - top, 1)

    faces = find_faces(image, align)
    face = min(faces, key=distance, default=None)
    if face is None or not distance(face) <= _REACH:
        raise Rejected(f"no face found at {point[0]:g},{point[1]:g}")
    if face is faces[0]:
        return face, origin
    digest = hashlib.sha256(f"{origin.digest} {face.box}".encode()).hexdigest()
    return face, replace(origin, digest=digest)
