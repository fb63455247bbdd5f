"""Find the faces in a photo and bring them into the working frame.

Images are upright uint8, (H, W) grey or (H, W, 3) RGB.
"""

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected
from morf_dist.core.face import CHIP_SIZE, HEIGHT, LANDMARKS, WIDTH, Face
from morf_dist.core.geometry import apply, resample, resizing, similarity
from morf_dist.core.settings import Align
from morf_dist.faces.detection import detect, detect_whole

# Where dlib's face chip puts the five landmarks.
CHIP_LANDMARKS = np.array(
    [(110.957, 46.350), (89.606, 47.897), (37.058, 46.373), (58.409, 47.906), (74.011, 87.780)]
)
_CHIP_SAMPLES = np.mgrid[2:CHIP_SIZE:5, 2:CHIP_SIZE:5].reshape(2, -1).T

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


def cut_face(image: Array, transform: Array) -> Face:
    """The face whose crop `transform` maps into `image`."""
    return _cut(image, transform, apply(transform, LANDMARKS))


def _faces(image: Array, align: Align, share: float, smallest: int | None = None) -> list[Face]:
    grey = _grey(image)
    if align == "none":
        whole = resizing((HEIGHT, WIDTH), grey.shape)
        seen = detect_whole(grey)
        return [_cut(image, whole, seen.landmarks) if seen else cut_face(image, whole)]
    narrowest = _CROP_PER_BOX * (smallest or _SMALLEST_SHARE * max(grey.shape))
    return [
        _cut(image, face.transform, face.landmarks, face.confidence)
        for face in detect(grey, narrowest, share)
    ]


def _cut(image: Array, transform: Array, landmarks: Array, confidence: float = 1) -> Face:
    to_photo = similarity(CHIP_LANDMARKS, landmarks)
    chip = resample(image, to_photo, (CHIP_SIZE, CHIP_SIZE))
    samples = apply(to_photo, _CHIP_SAMPLES) + 0.5
    outside = ((samples < 0) | (samples > image.shape[1::-1])).any(axis=1)
    return Face(
        crop=_grey(resample(image, transform, (HEIGHT, WIDTH))),
        chip=cv2.cvtColor(chip, cv2.COLOR_GRAY2RGB) if chip.ndim == 2 else chip,
        transform=transform,
        confidence=confidence,
        cut_off=float(outside.mean()),
    )


def _first(faces: list[Face]) -> Face:
    if not faces:
        raise Rejected("no face found")
    return faces[0]


def _grey(image: Array) -> Array:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
