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
    shortlists_alone = True

    def __init__(self, file: NetworkFile, exact: bool = False) -> None:
        """Unless `exact`, most of its arithmetic is in 8 bits."""

        def converted() -> bytes:
            from morf_dist.networks.checkpoint import read_state_dict
            from morf_dist.networks.edgeface_graph import edgeface_graph

            return edgeface_graph(read_state_dict(file.weights), exact)

        name = f"edgeface-2-{32 if exact else 8}-{file.digest[:16]}"
        self._session = session(cached_graph(name, converted))

    def run(self, images: Array) -> Array:
        # One at a time, so that no face's 8-bit ranges depend on another's.
        return np.concatenate([self._session.run(None, {"images": i[None]})[0] for i in images])
