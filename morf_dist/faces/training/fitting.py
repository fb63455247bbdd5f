"""What the training of the two networks shares."""

import logging
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from morf_dist.core.arrays import Array

ASSETS = Path(__file__).parents[2] / "assets"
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


def forward(body: nn.Module, head: nn.Module, images: list[Array]) -> Tensor:
    """The body runs in bfloat16 for speed; the head's outputs need more digits than that has."""
    batch = torch.from_numpy(np.stack(images)[:, None]).to(memory_format=torch.channels_last)
    with torch.autocast("cpu"):
        features = body(batch)
    return head(features.float())


def fit(network: nn.Module, losses: Callable[[], dict[str, Tensor]], steps: int) -> None:
    """Minimise the sum of `losses`, which draws a new batch at each call."""
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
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


def export(network: nn.Module, name: str, size: int, free_axes: list[int]) -> None:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            network.eval(),
            (torch.zeros(1, 1, size, size),),
            ASSETS / f"face_{name}.onnx",
            input_names=["images"],
            dynamic_axes={"images": {axis: f"axis{axis}" for axis in free_axes}},
            opset_version=17,
            dynamo=False,
        )
