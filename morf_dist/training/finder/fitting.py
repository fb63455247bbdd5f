"""What the training of the two networks shares."""

import logging
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from morf_dist.core.arrays import Array
from morf_dist.faces.pyramid import PATCH_SIZE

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


def batch(images: list[Array]) -> Tensor:
    return torch.from_numpy(np.stack(images)[:, None]).to(memory_format=torch.channels_last)


def fit(network: nn.Module, losses: Callable[[], dict[str, Tensor]], steps: int) -> None:
    """Minimise the sum of `losses`, which draws a new batch at each call."""
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload, unused-ignore]
    optimiser = torch.optim.AdamW(network.parameters(), 3e-3, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 200, 1, 1.4 * (1 - step / steps))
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


def export(network: nn.Module, file: Path, free_axes: list[int]) -> None:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            network.eval(),
            (torch.zeros(1, 1, PATCH_SIZE, PATCH_SIZE),),
            file,
            input_names=["images"],
            dynamic_axes={"images": {axis: f"axis{axis}" for axis in free_axes}},
            opset_version=17,
            dynamo=False,
        )
