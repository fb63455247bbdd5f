"""The quality network, and its training."""

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from morf_dist.core.arrays import Array
from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.faces.quality import FLAWS, network_input
from morf_dist.training.finder.fitting import batch, convolutions, fit
from morf_dist.training.finder.shading import SCENE_TO_CROP, random_head, random_shading
from morf_dist.training.quality.drawings import drawn_face
from morf_dist.training.quality.examples import UNSPOILED, Examples

_PHOTOS, _DRAWINGS = 58, 6


def train_network(examples: Examples, rng: Generator, steps: int) -> nn.Module:
    """Its outputs are the likeness, the log odds of a photograph, and a logit for each flaw."""
    network = nn.Sequential(
        *convolutions((16, 2), (24, 2), (32, 2), (32, 1)),
        nn.Flatten(),
        nn.Dropout(0.2),
        nn.Linear(32 * 6 * 6, 32),
        nn.ReLU(),
        nn.Linear(32, 2 + len(FLAWS)),
    )
    drawings = np.array([drawn_face(rng).crop for _ in range(2000)])
    shadings = [
        cv2.warpAffine(random_shading(random_head(rng), rng), SCENE_TO_CROP, (WIDTH, HEIGHT))
        for _ in range(500)
    ]
    real = torch.arange(_PHOTOS + _DRAWINGS) < _PHOTOS

    def losses() -> dict[str, Tensor]:
        chosen = rng.integers(len(examples.crops), size=_PHOTOS)
        crops = [_relit(crop, shadings, rng) for crop in examples.crops[chosen]]
        crops += list(drawings[rng.integers(len(drawings), size=_DRAWINGS)])
        outputs = network(batch([network_input(_reframed(crop, rng)) for crop in crops]))
        likeness = torch.from_numpy(examples.likeness[chosen]).float()
        flaws = torch.from_numpy(examples.flaws[chosen])
        return {
            "likeness": 20 * functional.mse_loss(outputs[real, 0], likeness),
            "real": functional.binary_cross_entropy_with_logits(outputs[:, 1], real.float()),
            "flaw": functional.cross_entropy(outputs[real, 2:], flaws, ignore_index=UNSPOILED) / 5,
        }

    fit(network, losses, steps)
    return network


def _relit(crop: Array, shadings: list[Array], rng: Generator) -> Array:
    """Under other light and exposure. The label stays, so the network learns to ignore both."""
    if rng.random() < 0.55:
        return crop
    image = crop.astype(np.float32) * 2 ** rng.uniform(-1.5, 0.6)
    if rng.random() < 0.7:
        image *= cv2.pow(shadings[rng.integers(len(shadings))], rng.uniform(0.5, 1.15))
    grain = rng.standard_normal(crop.shape, np.float32) * rng.uniform(0, 1)
    return (image + grain + rng.uniform(0, 4)).clip(0, 255).astype(np.uint8)


def _reframed(crop: Array, rng: Generator) -> Array:
    """Perhaps mirrored, and perhaps with its edges drawn out, as those of a tight crop are."""
    if rng.random() < 0.5:
        crop = cv2.flip(crop, 1)
    if rng.random() < 0.75:
        return crop
    top, bottom, left, right = rng.integers(-4, (14, 12, 7, 7)).clip(0).tolist()
    inner = crop[top : HEIGHT - bottom, left : WIDTH - right]
    return cv2.copyMakeBorder(inner, top, bottom, left, right, cv2.BORDER_REPLICATE)
