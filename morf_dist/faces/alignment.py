"""Find the faces in a photo and bring them into the working frame.

Images are upright uint8, (H, W) grey or (H, W, 3) RGB.
"""

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected
from morf_dist.core.face import ARCFACE_LANDMARKS, HEIGHT, WIDTH, Face
from morf_dist.core.geometry import apply, resizing
from morf_dist.core.settings import Align
from morf_dist.faces.cutting import cut_face, grey
from morf_dist.faces.detection import Detection, detect, detect_whole

# A face with this share of the main face's prominence makes it unclear whom a photo is of.
_RIVAL_SHARE = 0.7
# A face's usual box, from cheek to cheek and from brow to chin, is wider than its crop.
_CROP_PER_BOX = 0.7
# Unless told otherwise, look for faces down to this share of the photo's longer side.
_SMALLEST_SHARE = 1 / 30


def find_faces(image: Array, align: Align, *, smallest: int | None = None) -> list[Face]:
    """Every face, the most prominent first. Those under `smallest` pixels are not looked for."""
    return _faces(image, align, share=0, smallest=smallest)


def main_face(image: Array, align: Align) -> Face:
    """The most prominent face."""
    return _first(_faces(image, align, share=1))


def only_face(image: Array, align: Align) -> Face:
    """The face of the one person that the photo is plainly of."""
    faces = _faces(image, align, share=_RIVAL_SHARE)
    if len(faces) > 1:
        raise Rejected(f"{len(faces)} faces of similar prominence; crop the photo to one person")
    return _first(faces)


def _faces(image: Array, align: Align, share: float, smallest: int | None = None) -> list[Face]:
    plain = grey(image)
    if align == "none":
        seen = detect_whole(plain)
        whole = resizing((HEIGHT, WIDTH), plain.shape)
        return [cut_face(image, whole, _all_landmarks(seen) if seen else None)]
    narrowest = _CROP_PER_BOX * (smallest or _SMALLEST_SHARE * max(plain.shape))
    return [
        cut_face(image, face.transform, _all_landmarks(face), face.confidence)
        for face in detect(plain, narrowest, share)
    ]


def _all_landmarks(face: Detection) -> Array:
    """The finder places dlib's five, and ArcFace's are taken to be in their usual places."""
    return np.vstack([face.landmarks, apply(face.transform, ARCFACE_LANDMARKS)])


def _first(faces: list[Face]) -> Face:
    if not faces:
        raise Rejected("no face found")
    return faces[0]
