"""Trains the proposer, which scores every place in an image for a face of one size."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from morf_dist.core.arrays import Array
from morf_dist.core.face import WIDTH
from morf_dist.core.geometry import compose, resample
from morf_dist.faces.finder_networks import PROPOSER_WIDTH, STRIDE, cell_centre
from morf_dist.faces.framing import head_frame
from morf_dist.faces.pyramid import CENTRE, normalise
from morf_dist.training.finder.fitting import batch, convolutions, fit, forward
from morf_dist.training.finder.scenes import Scene, Studio, random_stretch
from morf_dist.training.finder.shading import PIXELS, SIZE
from morf_dist.training.finder.weights import inherit

_VIEW = 36
_CELLS = cell_centre(PIXELS[: _VIEW // STRIDE, : _VIEW // STRIDE])
_FACES, _EMPTIES = 32, 32


def train_proposer(
    studio: Studio, rng: np.random.Generator, steps: int, start: Path | None
) -> nn.Module:
    stack = convolutions((16, 2), (32, 2), (32, 1), (32, 1), (32, 1))
    network = nn.Sequential(*stack, nn.Conv2d(32, 5, 1))

    def draw() -> tuple[Tensor, Tensor]:
        views = [_face_view(studio.recent_twins()[rng.integers(2)], rng) for _ in range(_FACES)]
        views += [_empty_view(studio.recent_empty(), rng) for _ in range(_EMPTIES)]
        images, targets = zip(*views, strict=True)
        return batch(images), torch.from_numpy(np.stack(targets))

    def losses() -> dict[str, Tensor]:
        images, targets = draw()
        outputs = forward(network, images).permute(0, 2, 3, 1)
        face, empty = targets[..., 0] > 0, targets[..., 0] < 0
        hardest = outputs[empty][:, 0].topk(256).values
        return {
            "missed": functional.softplus(-outputs[face][:, 0]).mean(),
            "false": 2 * functional.softplus(hardest).mean(),
            "place": 2 * (outputs - targets)[face][:, 1:].abs().mean(),
        }

    if start:
        inherit(network, start, draw()[0])
    fit(network, losses, steps)
    return network


def _face_view(scene: Scene, rng: np.random.Generator) -> tuple[Array, Array]:
    """A view, and per cell: face (1), none (-1) or unclear (0), then offset, growth and roll."""
    frame = head_frame(scene.landmarks).matrix
    growth = rng.uniform(-0.38, 0.38)
    roll = rng.normal(0, 0.12 if rng.random() < 0.7 else 0.3)
    turn = np.array([[np.cos(roll), np.sin(roll)], [-np.sin(roll), np.cos(roll)]])
    linear = random_stretch(rng)[:, :2] @ turn * WIDTH / (PROPOSER_WIDTH * 2**growth)
    centre = _VIEW / 2 + rng.uniform(-9, 9, 2)
    to_scene = compose(frame, np.column_stack([linear, CENTRE - linear @ centre]))
    offsets = (centre - _CELLS) / STRIDE
    distance = np.abs(offsets).max(axis=-1)
    target = np.empty((*distance.shape, 5), np.float32)
    target[..., 0] = (distance < 0.65) * 1.0 - (distance > 1.5)
    target[..., 1:3], target[..., 3:] = offsets, (growth, roll)
    return normalise(resample(scene.image, to_scene, (_VIEW, _VIEW))), target


def _empty_view(image: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    zoom = rng.uniform(1, SIZE / _VIEW)
    to_scene = np.column_stack([zoom * np.eye(2), rng.uniform(0, SIZE - zoom * _VIEW, 2)])
    target = np.full((*_CELLS.shape[:2], 5), -1, np.float32)
    return normalise(resample(image, to_scene, (_VIEW, _VIEW))), target
