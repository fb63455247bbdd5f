"""Find the faces in a photo and bring them into the working frame.

Images are upright uint8, (H, W) grey or (H, W, 3) RGB.
"""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected
from morf_dist.core.face import CHIP_SIZE, HEIGHT, LANDMARKS, WIDTH, Face
from morf_dist.core.settings import Align
from morf_dist.faces.geometry import apply, resample, resizing, similarity

# Where dlib's face chip puts the five landmarks.
CHIP_LANDMARKS = np.array(
    [(110.957, 46.350), (89.606, 47.897), (37.058, 46.373), (58.409, 47.906), (74.011, 87.780)]
)


def find_faces(image: Array, align: Align, *, smallest: int | None = None) -> list[Face]:
    """Every face at least `smallest` pixels wide, the most prominent first."""
    if align == "none":
        return [cut_face(image, resizing((HEIGHT, WIDTH), image.shape))]
    detector, predictor = _dlib()
    zoom = min(500 / max(image.shape), max(1, 160 / min(image.shape[:2])))
    small = cv2.resize(_grey(image), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    small = np.pad(small, 40, "edge")
    faces = []
    for box in detector(small):
        points = np.array([(p.x, p.y) for p in predictor(small, box).parts()])
        faces.append(cut_face(image, similarity(LANDMARKS, (points - 39.5) / zoom - 0.5)))
    faces = [face for face in faces if face.resolution * WIDTH >= (smallest or 0)]
    return sorted(faces, key=lambda face: -_prominence(face, image))


def main_face(image: Array, align: Align) -> Face:
    """The most prominent face."""
    return _first(find_faces(image, align))


def only_face(image: Array, align: Align) -> Face:
    """The face of the one person that the photo is plainly of."""
    faces = find_faces(image, align)
    main = _first(faces)
    rivals = sum(_prominence(face, image) > 0.8 * _prominence(main, image) for face in faces)
    if rivals > 1:
        raise Rejected(f"{rivals} faces of similar prominence; crop the photo to one person")
    return main


def cut_face(image: Array, transform: Array) -> Face:
    """The face whose crop `transform` maps into `image`."""
    to_photo = similarity(CHIP_LANDMARKS, apply(transform, LANDMARKS))
    chip = resample(image, to_photo, (CHIP_SIZE, CHIP_SIZE))
    return Face(
        crop=_grey(resample(image, transform, (HEIGHT, WIDTH))),
        chip=cv2.cvtColor(chip, cv2.COLOR_GRAY2RGB) if chip.ndim == 2 else chip,
        transform=transform,
    )


def _first(faces: list[Face]) -> Face:
    if not faces:
        raise Rejected("no face found")
    return faces[0]


def _prominence(face: Face, image: Array) -> float:
    offset = np.reshape(face.box, (2, 2)).mean(axis=0) / image.shape[1::-1] - 0.5
    return face.resolution * np.exp(-6 * offset @ offset)


def _grey(image: Array) -> Array:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


@cache
def _dlib() -> tuple[Any, Any]:
    import dlib

    spec = find_spec("face_recognition_models")
    assert spec and spec.origin
    weights = Path(spec.origin).parent / "models" / "shape_predictor_5_face_landmarks.dat"
    return dlib.get_frontal_face_detector(), dlib.shape_predictor(str(weights))
