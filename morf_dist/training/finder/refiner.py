"""Trains the refiner, which tells a face from a false alarm and places its landmarks."""

from collections import deque
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from morf_dist.core.arrays import Array
from morf_dist.core.face import ALL_LANDMARKS, HEIGHT, LANDMARKS, WIDTH
from morf_dist.core.geometry import apply, compose, similarity
from morf_dist.faces.finder_networks import OFFSET_UNIT, landmarks_of, propose
from morf_dist.faces.framing import head_frame, placement
from morf_dist.faces.pyramid import CENTRE, Pyramid
from morf_dist.training.finder.fitting import batch, convolutions, fit, forward
from morf_dist.training.finder.scenes import Studio, random_stretch
from morf_dist.training.finder.shading import SCENE_TO_CROP
from morf_dist.training.finder.weights import inherit

_TWINS, _FALSE, _NEAR_MISSES = 22, 15, 5
_CENTRE = complex(*CENTRE)
_MIDDLE = cv2.invertAffineTransform(SCENE_TO_CROP)

# The linear map from errors of dlib's landmarks to errors at the corners of the fitted frame.
_CORNERS = np.array([(x, y) for x in (8, WIDTH - 8) for y in (8, HEIGHT - 8)])
_TO_CORNERS = torch.tensor(
    np.array([apply(similarity(LANDMARKS, e.reshape(5, 2)), _CORNERS).ravel() for e in np.eye(10)]),
    dtype=torch.float32,
)


def train_refiner(
    studio: Studio, rng: np.random.Generator, steps: int, start: Path | None
) -> nn.Module:
    stack = convolutions((16, 2), (32, 2), (48, 1), (80, 2), (96, 1), (128, 2))
    dense = [nn.Linear(128 * 3 * 3, 192, bias=False), nn.BatchNorm1d(192), nn.ReLU()]
    network = nn.Sequential(*stack, nn.Flatten(), *dense, nn.Linear(192, 1 + ALL_LANDMARKS.size))
    alarms = _FalseAlarms(studio, rng)

    def draw() -> tuple[Tensor, list[tuple[Array, Array]], list[Tensor]]:
        patches, targets, to_face, weights, exact = [], [], [], [], []
        for _ in range(_TWINS):
            # Most guesses are close: the last look at a face decides how steady its frame is.
            spread = rng.uniform(0.1, 0.35) if rng.random() < 0.65 else rng.uniform(0.35, 1.3)
            stretch, twins = random_stretch(rng), studio.recent_twins()
            head = head_frame(twins[0].landmarks).matrix
            weights.append(min(1, 0.4 / spread))
            exact.append(1 if twins[0].frontal else 0.3)
            for scene in twins:
                error = compose(stretch, _jitter(rng, spread))
                guess = compose(head, error)
                patches.append(Pyramid(scene.image).patch(guess))
                targets.append(apply(cv2.invertAffineTransform(guess), scene.landmarks))
                to_face.append(error[:, :2].T)
        false = alarms.draw()
        patches += [Pyramid(image).patch(guess) for image, guess in false]
        patches += [_near_miss(studio, rng) for _ in range(_NEAR_MISSES)]
        offsets = (np.array(targets) - ALL_LANDMARKS) / OFFSET_UNIT
        return batch(patches), false, [_tensor(x) for x in (offsets, to_face, weights, exact)]

    def losses() -> dict[str, Tensor]:
        patches, false, (offsets, to_face, weight, exact) = draw()
        outputs = forward(network, patches)
        faces, others = outputs[: 2 * _TWINS], outputs[2 * _TWINS :]
        alarms.learn(false, others[:_FALSE].detach().numpy())

        errors = ((faces[:, 1:].view(-1, 10, 2) - offsets) @ to_face).view(_TWINS, 2, 20)
        corners = errors[..., :10] @ _TO_CORNERS
        drift = (corners[:, 0] - corners[:, 1]).abs().mean(dim=1)
        drift = drift + 0.5 * (errors[:, 0, 10:] - errors[:, 1, 10:]).abs().mean(dim=1)
        return {
            "missed": (weight[:, None] * functional.softplus(-faces[:, 0]).view(-1, 2)).mean(),
            "false": functional.softplus(others[:, 0]).mean(),
            "landmarks": 3 * (weight * exact.sqrt() * errors.abs().mean(dim=(1, 2))).mean(),
            "frame": (weight * exact * corners.abs().mean(dim=(1, 2))).mean(),
            "steadiness": 1.5 * (weight * exact * drift).mean(),
        }

    if start:
        inherit(network, start, torch.cat([draw()[0] for _ in range(8)]))
    fit(network, losses, steps)
    return network


class _FalseAlarms:
    """Guesses that hold no face: whole pictures, the proposer's mistakes and the refiner's own."""

    def __init__(self, studio: Studio, rng: np.random.Generator) -> None:
        self._studio, self._rng = studio, rng
        self._proposed: deque[tuple[Array, Array]] = deque(maxlen=300)
        self._hard: deque[tuple[Array, Array]] = deque(maxlen=6000)

    def draw(self) -> list[tuple[Array, Array]]:
        for _ in range(5):
            image = self._studio.empty()
            guesses = propose(Pyramid(image), 18 * 2 ** self._rng.uniform(0, 1.3), threshold=-3)
            self._proposed += [(image, guess.matrix) for guess in guesses[:4]]
        return [self._one() for _ in range(_FALSE)]

    def learn(self, drawn: list[tuple[Array, Array]], outputs: Array) -> None:
        """Keep the guesses that fooled the refiner, where a search would take them next."""
        for index in np.flatnonzero(outputs[:, 0] > -2):
            image, guess = drawn[index]
            moved = head_frame(landmarks_of(outputs)[index])
            self._hard.append((image, compose(guess, moved.matrix)))

    def _one(self) -> tuple[Array, Array]:
        rng, kind = self._rng, self._rng.random()
        if kind < 0.35 and len(self._hard) > 100:
            image, guess = self._hard[rng.integers(len(self._hard))]
            return image, compose(guess, _jitter(rng, 0.2))
        if kind < 0.5 or not self._proposed:
            return self._studio.recent_empty(), compose(_MIDDLE, _jitter(rng, 1))
        return self._proposed.pop()


def _near_miss(studio: Studio, rng: np.random.Generator) -> Array:
    """A patch beside a face, of a small part of one, or of one on its side or upside down."""
    kind = rng.random()
    if kind < 0.25:
        away = rng.uniform(42, 70) * np.exp(2j * np.pi * rng.random())
        guess = placement(_CENTRE + away, rng.uniform(50, 90)).matrix
    elif kind < 0.4:
        guess = placement(_CENTRE + complex(*rng.uniform(-30, 30, 2)), rng.uniform(25, 42)).matrix
    else:
        turned = placement(_CENTRE, WIDTH, int(rng.integers(1, 4)) * np.pi / 2).matrix
        guess = compose(turned, _jitter(rng, 1))
    return Pyramid(studio.recent_twins()[rng.integers(2)].image).patch(compose(_MIDDLE, guess))


def _jitter(rng: np.random.Generator, spread: float) -> Array:
    """A random error of the frame; a `spread` of 1 is about that of a first guess."""
    x, y, growth, roll = spread * rng.standard_normal(4).clip(-2.3, 2.3)
    return placement(_CENTRE + 7 * complex(x, y), WIDTH * np.exp(0.15 * growth), 0.17 * roll).matrix


def _tensor(values: object) -> Tensor:
    return torch.from_numpy(np.array(values, np.float32))
