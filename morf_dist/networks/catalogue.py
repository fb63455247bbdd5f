"""From what `--network` says to a network's file, and from that to the network."""

import os
from functools import lru_cache

from morf_dist.core.errors import UsageError
from morf_dist.core.network_file import BUILT_IN, USERS_OWN, NetworkFile
from morf_dist.core.settings import Channels, Pixels
from morf_dist.core.storage import Location, NotFound, read_bytes
from morf_dist.networks.dlib_resnet import DlibResNet
from morf_dist.networks.downloads import Download
from morf_dist.networks.edgeface import EdgeFace
from morf_dist.networks.network import Network
from morf_dist.networks.onnx_file import OnnxFile

DOWNLOADS = {
    "edgeface": Download(
        "edgeface_xs_q.pt",
        "a31314377876ab9fa2a75e5638bc528efe79fd17d5c9c0a228fb7f846d7581a6",
        (
            "https://raw.githubusercontent.com/otroshi/edgeface/"
            "64c2413e17df4b34b7af89e741fef46664db271e/checkpoints/edgeface_xs_q.pt",
            "https://gitlab.idiap.ch/bob/bob.paper.tbiom2023_edgeface/-/raw/master/"
            "checkpoints/edgeface_xs_q.pt",
        ),
        "EdgeFace is by George, Ecabert, Otroshi Shahreza, Kotwal and Marcel. Its weights are "
        "under CC BY-NC-SA 4.0: not for commercial use. `--network sface` allows that.",
    ),
    "sface": Download(
        "face_recognition_sface_2021dec.onnx",
        "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
        (
            "https://huggingface.co/opencv/face_recognition_sface/resolve/main/"
            "face_recognition_sface_2021dec.onnx",
        ),
        "SFace is published by OpenCV under Apache-2.0.",
    ),
}
NAMES = ("dlib", *DOWNLOADS)


def network_file(
    network: Location, channels: Channels | None = None, pixels: Pixels | None = None
) -> NetworkFile:
    """The network with one of NAMES, which may mean a download, or the ONNX file at a path."""
    if not (isinstance(network, str) and network in NAMES):
        try:
            return NetworkFile(USERS_OWN, read_bytes(network), channels, pixels)
        except NotFound as error:
            raise UsageError(
                f"the network {os.fspath(network)!r} is not a file, nor one of {', '.join(NAMES)}"
            ) from error
    if channels or pixels:
        raise UsageError(f"channels and pixels are for a file of your own; {network}'s are known")
    if network == "dlib":
        return BUILT_IN
    conventions: tuple[Channels, Pixels] | tuple[()] = (
        ("rgb", "0..255") if network == "sface" else ()
    )
    return NetworkFile(network, DOWNLOADS[network].read(), *conventions)


@lru_cache(4)
def open_network(file: NetworkFile) -> Network:
    """Each is opened once in a process."""
    if file == BUILT_IN:
        return DlibResNet()
    return EdgeFace(file) if file.name == EdgeFace.name else OnnxFile(file)
