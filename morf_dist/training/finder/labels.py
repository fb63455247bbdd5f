"""Training faces, model-labelled by dlib's five-point predictor."""

from importlib.metadata import distribution

import dlib
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import LANDMARKS, WIDTH
from morf_dist.core.geometry import apply, compose, resample, similarity
from morf_dist.faces.pyramid import placement

_WEIGHTS = "face_recognition_models/models/shape_predictor_5_face_landmarks.dat"
_VIEW = 200
_JITTERS = 24


class Labeller:
    def __init__(self) -> None:
        self._detector = dlib.get_frontal_face_detector()
        weights = distribution("face_recognition_models").locate_file(_WEIGHTS)
        self._predictor = dlib.shape_predictor(str(weights))

    def label(self, photo: Array, rng: np.random.Generator) -> tuple[Array, Array] | None:
        """The grey photo with bystanders turned upside down, and its central face's landmarks."""
        middle = dlib.point(photo.shape[1] // 2, photo.shape[0] // 2)
        boxes = self._detector.run(photo, 1, -0.3)[0]
        main = next((box for box in boxes if box.contains(middle)), None)
        if main is None:
            return None
        landmarks = self._steady_landmarks(photo, main, rng)
        photo = photo.copy()
        for box in boxes:
            if box.intersect(main).area() < 0.1 * main.area():
                region = photo[max(box.top(), 0) : box.bottom(), max(box.left(), 0) : box.right()]
                region[:] = region[::-1].copy()
        return photo, landmarks

    def _steady_landmarks(
        self, photo: Array, box: dlib.rectangle, rng: np.random.Generator
    ) -> Array:
        """The predictor gives whole pixels and wavers, so average it over views and mirrors."""
        frame = similarity(LANDMARKS, self._predict(photo, box))
        view_box = dlib.rectangle(38, 34, 162, 158)
        guesses = []
        for index in range(_JITTERS):
            centre = _VIEW / 2 + rng.normal(0, 3, 2)
            in_view = placement(centre, WIDTH * rng.uniform(0.95, 1.15), rng.normal(0, 0.06))
            points, order = apply(in_view, LANDMARKS), [0, 1, 2, 3, 4]
            to_photo = compose(frame, similarity(points, LANDMARKS))
            if index % 2:
                to_photo = compose(to_photo, np.array([[-1, 0, _VIEW - 1], [0, 1, 0]]))
                order = [2, 3, 0, 1, 4]
            view = resample(photo, to_photo, (_VIEW, _VIEW))
            guesses.append(apply(to_photo, self._predict(view, view_box))[order])
        quarter = _JITTERS // 4
        return np.sort(guesses, axis=0)[quarter:-quarter].mean(axis=0)

    def _predict(self, image: Array, box: dlib.rectangle) -> Array:
        return np.array(
            [(point.x, point.y) for point in self._predictor(image, box).parts()], float
        )
