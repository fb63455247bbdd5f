"""Trains the refiner, which tells a face from a false alarm and places its landmarks."""

from collections import deque

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from morf_dist.core.arrays import Array
from morf_dist.core.face import HEIGHT, LANDMARKS, WIDTH
from morf_dist.core.geometry import apply, compose, similarity
from morf_dist.faces.finder_networks import OFFSET_UNIT, propose
from morf_dist.faces.pyramid import CENTRE, Pyramid, placement
from morf_dist.training.finder.fitting import batch, convolutions, fit
from morf_dist.training.finder.scenes import Studio, random_stretch
from morf_dist.training.finder.shading import SCENE_TO_CROP

_TWINS, _FALSE, _NEAR_MISSES = 24, 14, 2
_MIDDLE = cv2.invertAffineTransform(SCENE_TO_CROP)

# The linear map from errors of the landmarks to errors at the corners of the fitted frame.
_CORNERS = np.array([(x, y) for x in (8, WIDTH - 8) for y in (8, HEIGHT - 8)])
_TO_CORNERS = torch.tensor(
    np.array([apply(similarity(LANDMARKS, e.reshape(5, 2)), _CORNERS).ravel() for e in np.eye(10)]),
    dtype=torch.float32,
)


def train_refiner(studio: Studio, rng: np.random.Generator, steps: int) -> nn.Module:
    stack = convolutions((16, 2), (32, 2), (32, 1), (64, 2), (64, 1), (96, 2))
    dense = [nn.Linear(96 * 3 * 3, 160, bias=False), nn.BatchNorm1d(160), nn.ReLU()]
    network = nn.Sequential(*stack, nn.Flatten(), *dense, nn.Linear(160, 11))
    alarms = _FalseAlarms(studio, rng)

    def losses() -> dict[str, Tensor]:
        patches, targets, to_face, weights = [], [], [], []
        for _ in range(_TWINS):
            # Most guesses are close: the last look at a face decides how steady its frame is.
            spread = rng.uniform(0.1, 0.35) if rng.random() < 0.65 else rng.uniform(0.35, 1.3)
            stretch = random_stretch(rng)
            weights.append(min(1, 0.4 / spread))
            for scene in studio.recent_twins():
                error = compose(stretch, _jitter(rng, spread))
                guess = compose(similarity(LANDMARKS, scene.landmarks), error)
                patches.append(Pyramid(scene.image).patch(guess))
                targets.append(apply(cv2.invertAffineTransform(guess), scene.landmarks))
                to_face.append(error[:, :2].T)
        false = [alarms.draw() for _ in range(_FALSE)]
        patches += [Pyramid(image).patch(guess) for image, guess in false]
        patches += [_near_miss(studio, rng) for _ in range(_NEAR_MISSES)]
        outputs = network(batch(patches))
        faces, others = outputs[: 2 * _TWINS], outputs[2 * _TWINS :]
        alarms.learn(false, others[:_FALSE].detach().numpy())

        offsets = _tensor((np.array(targets) - LANDMARKS) / OFFSET_UNIT)
        errors = ((faces[:, 1:].view(-1, 5, 2) - offsets) @ _tensor(to_face)).view(_TWINS, 2, 10)
        corners, weight = errors @ _TO_CORNERS, _tensor(weights)[:, None]
        return {
            "missed": 0.5 * (weight * functional.softplus(-faces[:, 0]).view(-1, 2)).mean(),
            "false": 0.5 * functional.softplus(others[:, 0]).mean(),
            "landmarks": 2 * (weight[..., None] * errors.abs()).mean(),
            "frame": (weight[..., None] * corners.abs()).mean(),
            "steadiness": 1.5 * (weight * (corners[:, 0] - corners[:, 1]).abs()).mean(),
        }

    fit(network, losses, steps)
    return network


class _FalseAlarms:
    """Guesses that hold no face: whole pictures, the proposer's mistakes and the refiner's own."""

    def __init__(self, studio: Studio, rng: np.random.Generator) -> None:
        self._studio, self._rng = studio, rng
        self._proposed: list[tuple[Array, Array]] = []
        self._hard: deque[tuple[Array, Array]] = deque(maxlen=6000)

    def draw(self) -> tuple[Array, Array]:
        rng, kind = self._rng, self._rng.random()
        if kind < 0.3 and len(self._hard) > 100:
            image, guess = self._hard[rng.integers(len(self._hard))]
            return image, compose(guess, _jitter(rng, 0.2))
        if kind < 0.45:
            return self._studio.recent_empty(), compose(_MIDDLE, _jitter(rng, 1))
        while not self._proposed:
            image = self._studio.empty()
            guesses = propose(Pyramid(image), rng.uniform(20, 44), threshold=-3, limit=3)
            self._proposed = [(image, guess) for guess in guesses]
        return self._proposed.pop()

    def learn(self, drawn: list[tuple[Array, Array]], outputs: Array) -> None:
        """Keep the guesses that fooled the refiner, where a search would take them next."""
        for (image, guess), output in zip(drawn, outputs, strict=True):
            if output[0] > -1.5:
                points = apply(guess, LANDMARKS + OFFSET_UNIT * output[1:].reshape(5, 2))
                self._hard.append((image, similarity(LANDMARKS, points)))


def _near_miss(studio: Studio, rng: np.random.Generator) -> Array:
    """A patch beside a face, or of a small part of one."""
    away = rng.uniform(38, 70) * np.exp(2j * np.pi * rng.random())
    beside = placement(CENTRE + np.array([away.real, away.imag]), rng.uniform(50, 90))
    part = placement(CENTRE + rng.uniform(-30, 30, 2), rng.uniform(25, 42))
    guess = compose(_MIDDLE, beside if rng.random() < 0.6 else part)
    return Pyramid(studio.recent_twins()[0].image).patch(guess)


def _jitter(rng: np.random.Generator, spread: float) -> Array:
    """A random error of the frame; a `spread` of 1 is about that of a first guess."""
    x, y, growth, roll = spread * rng.standard_normal(4).clip(-2.3, 2.3)
    return placement(CENTRE + 7 * np.array([x, y]), WIDTH * np.exp(0.15 * growth), 0.17 * roll)


def _tensor(values: object) -> Tensor:
    return torch.from_numpy(np.array(values, np.float32))
