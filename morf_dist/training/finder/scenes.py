"""Endless training scenes: reshaped, relit, cut, pasted and badly photographed faces."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.face import ALL_LANDMARKS, ARCFACE_POINTS, HEIGHT, LANDMARKS, WIDTH
from morf_dist.core.geometry import apply, compose, resample
from morf_dist.faces.framing import head_frame, mirrored
from morf_dist.faces.pyramid import Pyramid
from morf_dist.training.finder.labels import Labelled
from morf_dist.training.finder.scenery import Scenery
from morf_dist.training.finder.shading import (
    PIXELS,
    SCENE_TO_CROP,
    SIZE,
    random_head,
    random_shading,
    smooth_noise,
)

T = TypeVar("T")

_CROP_TO_SCENE = cv2.invertAffineTransform(SCENE_TO_CROP)
_MEAN_LANDMARKS = apply(_CROP_TO_SCENE, ALL_LANDMARKS)
# Posed photos are few, but they are sharp and show all that surrounds a head.
_POSED_SHARE = 0.2


@dataclass(frozen=True)
class Scene:
    image: Array
    landmarks: Array
    frontal: bool
    """Whether the face is near enough to frontal for exact labels and for made-up light."""


class Studio:
    def __init__(
        self,
        posed: list[Labelled],
        unposed: list[Labelled],
        pictures: list[Array],
        rng: np.random.Generator,
    ) -> None:
        """`pictures` hold no faces."""
        self._rng = rng
        photos = [face.photo for face in (*posed, *unposed[: 3 * len(posed)])]
        self._scenery = Scenery(pictures, photos, rng)
        heads = (random_head(rng) for _ in range(1000))
        self._shadings = [random_shading(head, rng) for head in heads for _ in range(6)]
        self._grain = rng.standard_normal((8 * SIZE, 8 * SIZE), np.float32)
        self._twins: deque[tuple[Scene, Scene]] = deque(maxlen=8000)
        self._empties: deque[Array] = deque(maxlen=8000)
        self._posed = [_centred(face) for face in posed]
        self._unposed = [_centred(face) for face in unposed]
        # How far each pixel follows each landmark, when a shading is fitted to a face.
        nearness = np.exp(-np.square(PIXELS[:, :, None] - _MEAN_LANDMARKS).sum(axis=-1) / 100)
        self._pull = (nearness / (nearness.sum(axis=-1, keepdims=True) + 0.05)).astype(np.float32)

    def recent_twins(self) -> tuple[Scene, Scene]:
        return self._recent(self._twins, self.twins)

    def recent_empty(self) -> Array:
        return self._recent(self._empties, self.empty)

    def _recent(self, stock: deque[T], make: Callable[[], T]) -> T:
        """A scene costs more than a training step on it, so each is used several times."""
        if len(stock) < 2000 or self._rng.random() < 0.2:
            stock.append(make())
        return stock[self._rng.integers(len(stock))]

    def twins(self) -> tuple[Scene, Scene]:
        """Two pictures of one reshaped face in one pose."""
        rng = self._rng
        face = self._face()
        warp = np.dstack([smooth_noise(rng, 7), smooth_noise(rng, 7)]) * rng.uniform(0, 1.5)
        image = _remap(face.image, PIXELS + warp)
        landmarks = face.landmarks
        for _ in range(3):
            landmarks = face.landmarks - _remap(warp, landmarks[None].astype(np.float32))[0]
        offsets = (_MEAN_LANDMARKS - face.landmarks).astype(np.float32)
        to_shading = PIXELS + warp + (self._pull.reshape(-1, 10) @ offsets).reshape(PIXELS.shape)
        if rng.random() < 0.04:
            image = _masked(image, landmarks, rng)
        plain, harsh = (
            self._light(image, to_shading) if rng.random() < chance else image
            for chance in ((0.25, 0.95) if face.frontal else (0, 0.25))
        )
        return (
            Scene(self._shoot(plain), landmarks, face.frontal),
            Scene(self._shoot(harsh), landmarks, face.frontal),
        )

    def empty(self) -> Array:
        """A picture with no face, spoiled in the same ways, so that those give nothing away."""
        image = self._scenery.scene()
        if self._rng.random() < 0.2:
            image = self._light(image, PIXELS[..., ::-1] + self._rng.uniform(-30, 30))
        return self._shoot(image)

    def sample_patches(self, count: int) -> Array:
        """What the networks see of `count` new scenes, two in three of them faces."""
        images = [scene.image for _ in range(count // 3) for scene in self.twins()]
        images += [self.empty() for _ in range(count // 3)]
        return np.array([Pyramid(image).patch(_CROP_TO_SCENE) for image in images])

    def _face(self) -> Scene:
        rng = self._rng
        faces = self._posed if rng.random() < _POSED_SHARE else self._unposed
        face = faces[rng.integers(len(faces))]
        image = face.image.astype(np.float32)
        if rng.random() < 0.5:
            return Scene(image, face.landmarks, face.frontal)
        return Scene(cv2.flip(image, 1), mirrored(face.landmarks, SIZE), face.frontal)

    def _light(self, image: Array, to_shading: Array) -> Array:
        rng = self._rng
        shading = _remap(self._shadings[rng.integers(len(self._shadings))], to_shading)
        # Take out some of the photo's own shading first.
        own = cv2.blur(cv2.blur(image, (5, 5)), (int(rng.choice((3, 7, 13))),) * 2) + 8
        albedo = (image + 4) * cv2.pow(140 / own, rng.uniform(0, 0.8))
        return albedo * cv2.pow(shading, rng.uniform(0.55, 1.15)) * 2 ** rng.uniform(-1, 1.1)

    def _shoot(self, image: Array) -> Array:
        rng = self._rng
        if rng.random() < 0.15:
            image = image * 2 ** rng.uniform(-3.5, 0.7)
        if rng.random() < 0.1:
            image = image.copy()
            (x, y), (width, height) = rng.integers(20, 85, 2), rng.integers(4, 22, 2)
            image[y : y + height, x : x + width] = self._scenery.scene()[:height, :width]
        if rng.random() < 0.04:
            image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.8, 2.5))
        elif rng.random() < 0.25:
            small = (int(SIZE * rng.uniform(0.3, 0.9)),) * 2
            image = cv2.resize(cv2.GaussianBlur(np.minimum(image, 255), (3, 3), 0.7), small)
            image = cv2.resize(image, (SIZE, SIZE), interpolation=cv2.INTER_CUBIC)
        elif rng.random() < 0.5:
            image = cv2.addWeighted(image, 1.7, cv2.blur(image, (3, 3)), -0.7, 0)
        x, y = rng.integers(7 * SIZE, size=2)
        grain = self._grain[y : y + SIZE, x : x + SIZE] * 2 ** rng.triangular(-4, -2.5, 3)
        image = np.clip(image + grain + rng.uniform(-1, 4), 0, 255)
        if rng.random() < 0.5:
            image = self._cut(image)
        grey = cv2.convertScaleAbs(image)
        if rng.random() < 0.15:
            quality = int(rng.integers(40, 95))
            jpeg = cv2.imencode(".jpg", grey, (cv2.IMWRITE_JPEG_QUALITY, quality))[1]
            return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))
        return grey

    def _cut(self, image: Array) -> Array:
        """A tight crop, with its edges drawn out or blended into other surroundings."""
        rng = self._rng
        inwards = rng.uniform((-8, -12, -8, -14), (7, 16, 7, 12))
        inwards -= rng.uniform(0, 20) * (rng.random() < 0.2)
        corners = np.array([inwards[:2], (WIDTH, HEIGHT) - inwards[2:]])
        left, top, right, bottom = apply(_CROP_TO_SCENE, corners).round().astype(int).ravel()
        margins = (top, SIZE - bottom, left, SIZE - right)
        image = cv2.copyMakeBorder(image[top:bottom, left:right], *margins, cv2.BORDER_REPLICATE)
        if rng.random() < 0.55:
            return image
        mask = np.zeros_like(image)
        if rng.random() < 0.3:
            middle = ((left + right) / 2, (top + bottom) / 2)
            axes = np.array([right - left, bottom - top]) * rng.uniform(1, 1.3)
            cv2.ellipse(mask, (middle, tuple(axes), 0), 1, -1)
        else:
            grow = int(rng.integers(-3, 4))
            mask[top - grow : bottom + grow, left - grow : right + grow] = 1
        feather = (int(rng.choice((1, 1, 3, 5, 7))),) * 2
        mask = cv2.blur(cv2.blur(mask, feather), feather)
        around = self._scenery.scene() if rng.random() < 0.8 else rng.uniform(0, 16) ** 2
        return mask * image + (1 - mask) * around * rng.uniform(0.3, 1)


def random_stretch(rng: np.random.Generator) -> Array:
    """A map of the working frame that widens or narrows the face, as resized crops do."""
    factors = np.exp(rng.normal(0, 0.045) * np.array([1, -1]))
    return np.column_stack([np.diag(factors), (1 - factors) * LANDMARKS.mean(axis=0)])


def _centred(face: Labelled) -> Scene:
    to_photo = compose(head_frame(face.landmarks).matrix, SCENE_TO_CROP)
    landmarks = apply(cv2.invertAffineTransform(to_photo), face.landmarks)
    return Scene(resample(face.photo, to_photo, (SIZE, SIZE)), landmarks, face.frontal)


def _masked(image: Array, landmarks: Array, rng: np.random.Generator) -> Array:
    """`image` with a cloth over the nose and mouth."""
    left_eye, right_eye, nose, left, right = landmarks[ARCFACE_POINTS]
    eyes, mouth = (left_eye + right_eye) / 2, (left + right) / 2
    across, down = right_eye - left_eye, mouth - eyes
    outline = [(-1, 0.35), (-0.9, 1.15), (-0.35, 1.7), (0.35, 1.7), (0.9, 1.15), (1, 0.35)]
    corners = eyes + rng.normal(outline, 0.06) @ np.array([across, down])
    top = eyes + rng.uniform(0.3, 0.9) * (nose - eyes)
    cover = np.zeros_like(image)
    cv2.fillPoly(cover, [np.vstack([corners, top]).round().astype(np.int32)], 1)
    cover = cv2.blur(cover, (2, 2))
    cloth = rng.uniform(15, 230) * np.exp(0.1 * smooth_noise(rng, int(rng.integers(4, 20))))
    return image + cover * (cloth - image)


def _remap(image: Array, sources: Array) -> Array:
    return cv2.remap(image, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
