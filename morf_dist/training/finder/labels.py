"""Training faces, model-labelled: ArcFace's five points by YuNet, and dlib's by its predictor."""

from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

import cv2
import dlib
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import WIDTH
from morf_dist.core.geometry import apply, compose, resizing, scale_of
from morf_dist.faces.framing import head_frame, mirrored, placement

_WEIGHTS = "face_recognition_models/models/shape_predictor_5_face_landmarks.dat"
# YuNet sees a square of this side, and dlib one of twice that.
_VIEW = 96
_DLIB_BOX = dlib.rectangle(36, 32, 156, 152)
_JITTERS = 8
# Where dlib's five usually lie, as blends of ArcFace's five. This holds in profile too.
_USUAL = np.array(
    [
        (-0.185, 1.185, 0, 0, 0),
        (0.21, 0.79, 0, 0, 0),
        (1.185, -0.185, 0, 0, 0),
        (0.79, 0.21, 0, 0, 0),
        (0.02, 0.02, 0.55, 0.205, 0.205),
    ]
)
# dlib fails on turned heads. It is believed within this many crop pixels of the usual places.
_AGREEMENT = 5


class Labelled(NamedTuple):
    photo: Array
    """Grey, with bystanders blurred away."""
    landmarks: Array
    frontal: bool
    """Whether dlib could place its five. If not, they are put in their usual places."""


class Labeller:
    def __init__(self, yunet: Path) -> None:
        self._yunet = cv2.FaceDetectorYN.create(str(yunet), "", (_VIEW, _VIEW), 0.5)
        weights = distribution("face_recognition_models").locate_file(_WEIGHTS)
        self._predictor = dlib.shape_predictor(str(weights))

    def label(self, photo: Array, rng: np.random.Generator) -> Labelled | None:
        """The face in the middle of a square BGR photo, if there is one."""
        small = cv2.resize(photo, (128, 128), interpolation=cv2.INTER_AREA)
        padded = cv2.copyMakeBorder(small, 16, 16, 16, 16, cv2.BORDER_CONSTANT)
        to_photo = compose(resizing(small.shape, photo.shape), np.array([[1, 0, -16], [0, 1, -16]]))
        faces = [apply(to_photo, face) for face in self._faces(padded)]
        if not faces:
            return None
        rough = head_frame(np.vstack([_USUAL @ faces[0], faces[0]])).matrix
        views = [self._view(photo, rough, index % 2 == 1, rng) for index in range(_JITTERS)]
        guesses = [guess for guess in views if guess is not None]
        if len(guesses) < _JITTERS / 2:
            return None
        # Both models waver, so take the mean of the middle half of their guesses.
        quarter = len(guesses) // 4
        dlibs, arcface = np.split(np.sort(guesses, axis=0)[quarter:-quarter].mean(axis=0), 2)
        apart = np.linalg.norm(dlibs - _USUAL @ arcface, axis=1).mean() / scale_of(rough)
        frontal = bool(apart < _AGREEMENT)
        grey = cv2.cvtColor(photo, cv2.COLOR_BGR2GRAY)
        for bystander in faces[1:]:
            _wipe(grey, bystander, arcface)
        return Labelled(grey, np.vstack([dlibs if frontal else _USUAL @ arcface, arcface]), frontal)

    def _view(
        self, photo: Array, frame: Array, mirror: bool, rng: np.random.Generator
    ) -> Array | None:
        """The ten landmarks, as the models place them in one random view of `frame`."""
        side = 2 * _VIEW
        centre = side / 2 + rng.normal(0, 3, 2)
        in_view = placement(
            complex(*centre), WIDTH * rng.uniform(0.95, 1.15), rng.normal(0, 0.06)
        ).matrix
        to_photo = compose(frame, cv2.invertAffineTransform(in_view))
        view = cv2.warpAffine(
            photo, to_photo, (side, side), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        )
        view = cv2.flip(view, 1) if mirror else view
        faces = self._faces(cv2.resize(view, (_VIEW, _VIEW), interpolation=cv2.INTER_AREA))
        if not faces:
            return None
        parts = self._predictor(cv2.cvtColor(view, cv2.COLOR_BGR2GRAY), _DLIB_BOX).parts()
        points = np.vstack([[(point.x, point.y) for point in parts], 2 * faces[0] + 0.5])
        return apply(to_photo, mirrored(points, side) if mirror else points)

    def _faces(self, image: Array) -> list[Array]:
        """YuNet's five points of each face, the nearest to the middle first."""
        self._yunet.setInputSize(image.shape[1::-1])
        found = self._yunet.detect(image)[1]
        faces = [] if found is None else list(found[:, 4:14].reshape(-1, 5, 2))
        return sorted(faces, key=lambda face: np.hypot(*(face.mean(axis=0) - len(image) / 2)))


def _wipe(photo: Array, bystander: Array, main: Array) -> None:
    """Blur a bystander away in place, unless that would touch the main face."""
    middle, reach = bystander.mean(axis=0), np.ptp(bystander, axis=0).max()
    if np.abs(main - middle).max(axis=1).min() > 1.3 * reach:
        left, top = np.maximum(middle - reach, 0).astype(int)
        right, bottom = np.maximum(middle + reach, 0).astype(int)
        if (region := photo[top:bottom, left:right]).size:
            region[:] = cv2.blur(region, (int(reach) + 1,) * 2)
