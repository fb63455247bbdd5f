"""The built-in network: dlib's ResNet, on ONNX Runtime."""

import json
from functools import cache, partial
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import MorfError
from morf_dist.core.face import DLIB_FRAME
from morf_dist.core.network_file import BUILT_IN
from morf_dist.core.onnx_runtime import cached_graph, session
from morf_dist.core.storage import read_bytes
from morf_dist.networks.network import Network, Weaknesses

_BATCH = 16


class DlibResNet(Network):
    name, width, frame = BUILT_IN.name, 128, DLIB_FRAME
    stranger_distance, stranger_spread = 0.57, 0.11
    weaknesses = Weaknesses(0.65, 0.3, 0.35)

    def __init__(self, exact: bool = False) -> None:
        """Unless `exact`, it runs in 8-bit arithmetic."""
        self._exact = exact

    def run(self, images: Array) -> Array:
        return resnet_embeddings(images, self._exact)


def resnet_embeddings(chips: Array, exact: bool = True) -> Array:
    """dlib's description of each chip: (n, 150, 150, 3) uint8 to (n, 128) float32."""
    batches = [
        _session(exact).run(None, {"images": np.ascontiguousarray(chips[at : at + _BATCH])})[0]
        for at in range(0, len(chips), _BATCH)
    ]
    return np.concatenate([np.empty((0, DlibResNet.width), np.float32), *batches])


def resnet_weights() -> Path:
    """Found without importing their package, which needs the retired `pkg_resources`."""
    spec = find_spec("face_recognition_models")
    if not (spec and spec.origin):
        raise MorfError("the package face_recognition_models is not installed")
    return Path(spec.origin).parent / "models" / "dlib_face_recognition_resnet_model_v1.dat"


def cached_resnet_graph(exact: bool = True) -> bytes:
    return cached_graph(f"resnet-3-{32 if exact else 8}", partial(_converted, exact))


def _converted(exact: bool) -> bytes:
    from morf_dist.networks.eight_bit import eight_bit_graph
    from morf_dist.networks.resnet_graph import resnet_graph

    graph = resnet_graph(read_bytes(resnet_weights()))
    if exact:
        return graph
    ranges = files("morf_dist").joinpath("assets", "resnet_ranges.json").read_bytes()
    return eight_bit_graph(graph, json.loads(ranges))


@cache
def _session(exact: bool) -> Any:
    return session(cached_resnet_graph(exact))
