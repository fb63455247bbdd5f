"""What the training of the two networks shares."""

import logging
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from morf_dist.core.arrays import Array

_log = logging.getLogger(__name__)


def convolutions(*layers: tuple[int, int]) -> list[nn.Module]:
    """A stack for one-channel images, from the (channels, stride) of each layer."""
    stack: list[nn.Module] = []
    inputs = 1
    for channels, stride in layers:
        size = 4 if inputs == 1 else 3
        convolution = nn.Conv2d(inputs, channels, size, stride, padding=1, bias=False)
        stack += [convolution, nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
        inputs = channels
    return stack


def batch(images: Sequence[Array]) -> Tensor:
    return torch.from_numpy(np.stack(images)[:, None]).to(memory_format=torch.channels_last)


def forward(network: nn.Sequential, images: Tensor) -> Tensor:
    """In 16 bits, which is twice as fast, except for the last layer."""
    *body, last = network
    with torch.autocast("cpu"):
        for layer in body:
            images = layer(images)
    outputs: Tensor = last(images.float())
    return outputs


def fit(network: nn.Module, losses: Callable[[], dict[str, Tensor]], steps: int) -> None:
    """Minimise the sum of `losses`, which draws a new batch at each call."""
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload, unused-ignore]
    optimiser = torch.optim.AdamW(network.parameters(), 2e-3, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 200, 1, 1.2 * (1 - step / steps))
    )
    history = []
    for step in range(1, steps + 1):
        terms = losses()
        optimiser.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        optimiser.step()
        schedule.step()
        history.append([term.item() for term in terms.values()])
        if step % 1000 == 0:
            means = np.mean(history[-1000:], axis=0).round(4).tolist()
            _log.info("step %d of %d: %s", step, steps, dict(zip(terms, means, strict=True)))
