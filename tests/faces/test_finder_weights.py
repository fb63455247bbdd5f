"""Training goes on from the packaged finder, and writes files that answer as the network did."""

from importlib.resources import files

import numpy as np
import pytest

from morf_dist.core.onnx_runtime import session
from morf_dist.faces.framing import placement
from morf_dist.faces.pyramid import CENTRE, Pyramid
from tests.streams.films import face

torch = pytest.importorskip("torch")


def test_a_wider_network_inherits_the_packaged_one_and_survives_export(tmp_path):
    from morf_dist.training.finder.fitting import batch, convolutions
    from morf_dist.training.finder.weights import export, inherit, quantise

    def run(file):
        model = session(file.read_bytes())
        return np.vstack([model.run(None, {"images": patch[None, None]})[0] for patch in patches])

    packaged = files("morf_dist") / "assets" / "face_proposer.onnx"
    frames = [placement(complex(*CENTRE), width).matrix for width in range(80, 240, 10)]
    patches = np.array([Pyramid(face(n)).patch(frame) for n in range(2) for frame in frames])
    torch.manual_seed(0)
    stack = convolutions((16, 2), (40, 2), (40, 1), (32, 1), (48, 1))
    network = torch.nn.Sequential(*stack, torch.nn.Conv2d(48, 5, 1))
    inherit(network, packaged, batch(patches))
    with torch.no_grad():
        # The running statistics, which an exported network uses, need some batches to settle.
        outputs = [network(batch(patches)).numpy() for _ in range(60)][-1]
    spread = run(packaged).std()
    assert np.abs(outputs - run(packaged)).mean() < 0.03 * spread

    export(network, tmp_path / "wider.onnx", [0])
    quantise(tmp_path / "wider.onnx", patches)
    assert np.abs(outputs - run(tmp_path / "wider.onnx")).mean() < 0.03 * spread
