"""EdgeFace-XS (George, Ecabert, Otroshi Shahreza, Kotwal and Marcel, IEEE T-BIOM 2024)."""

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.network_file import NetworkFile
from morf_dist.core.onnx_runtime import cached_graph, session
from morf_dist.networks.network import Network, Weaknesses


class EdgeFace(Network):
    name, width = "edgeface", 512
    stranger_distance, stranger_spread = 1.41, 0.038
    weaknesses = Weaknesses(0.3, 0.15, 0.1)

    def __init__(self, file: NetworkFile) -> None:
        def converted() -> bytes:
            from morf_dist.networks.checkpoint import read_state_dict
            from morf_dist.networks.edgeface_graph import edgeface_graph

            return edgeface_graph(read_state_dict(file.weights))

        self._session = session(cached_graph(f"edgeface-1-{file.digest[:16]}", converted))

    def run(self, images: Array) -> Array:
        # One face's feature maps stay in the processor's cache, and a batch's would not.
        return np.concatenate([self._session.run(None, {"images": i[None]})[0] for i in images])
