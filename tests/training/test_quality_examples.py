import numpy as np

from morf_dist.networks.catalogue import network_file, open_network
from morf_dist.training.quality.examples import UNSPOILED, make_examples
from tests.streams.films import face, scene


def test_spoiled_copies_keep_less_likeness_than_their_photos():
    frames = [scene(), *(scene((face(person), 30, 30))[:, :160] for person in range(12))]
    photos = [np.dstack([frame] * 3) for frame in frames]
    examples = make_examples(photos, [open_network(network_file("dlib"))], np.random.default_rng(0))
    unspoiled = examples.flaws == UNSPOILED
    assert (len(examples.crops), unspoiled.sum()) == (36, 12)
    assert examples.likeness[unspoiled].mean() > examples.likeness[~unspoiled].mean() + 0.1
