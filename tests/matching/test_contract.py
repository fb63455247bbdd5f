"""What every matcher promises."""

import pickle

import numpy as np
import pytest
from onnx import TensorProto, helper

from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.core.model import default_model
from morf_dist.core.network_file import USERS_OWN, NetworkFile
from morf_dist.core.person import Origin
from morf_dist.core.settings import Recipe
from morf_dist.faces.cutting import cut_face
from morf_dist.matching.matcher import MATCHERS, GalleryTrained
from morf_dist.matching.recogniser import Recogniser
from tests.lit_people import photos_of, smallest_model

PEOPLE = range(4)


def face_of(crop):
    face = cut_face(crop, np.eye(2, 3))
    face.crop.flags.writeable = False
    return face


def faces_under(light):
    return [face_of(photos_of(person, [light])[0]) for person in PEOPLE]


def with_small_network(model):
    """A stand-in for a user's ArcFace file: the chip, shrunk, is the embedding."""
    nodes = [
        helper.make_node("AveragePool", ["x"], ["small"], kernel_shape=[8, 8], strides=[8, 8]),
        helper.make_node("Flatten", ["small"], ["y"]),
    ]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 3, 112, 112])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", 588])
    network = helper.make_model(
        helper.make_graph(nodes, "small", [x], [y]),
        opset_imports=[helper.make_opsetid("", 13)],
        ir_version=8,
    )
    return model.with_network(NetworkFile(USERS_OWN, network.SerializeToString()))


class Enrolled:
    """People enrolled from one face each."""

    def __init__(self, name, faces, relight="morf-log", model=None):
        model = model or default_model()
        if name == "onnx":
            model = with_small_network(model)
        recogniser = Recogniser(Recipe(relight, name, 16, align="none"), model)
        photos = recogniser.photos(faces, [Origin("", "")] * len(faces))
        self.galleries = [recogniser.augmented(recogniser.person("x", [photo])) for photo in photos]
        self.matcher = recogniser.matcher
        if isinstance(self.matcher, GalleryTrained):
            self.matcher.state = self.matcher.train(iter(self.galleries))
        self.templates = [self.matcher.template(gallery) for gallery in self.galleries]

    def scores(self, faces):
        """(faces, people)."""
        queries = pickle.loads(pickle.dumps(self.matcher.queries(faces)))
        assert len(queries) == len(faces)
        return np.stack([self.matcher.score(queries, t) for t in self.templates], axis=1)


@pytest.fixture(scope="module", params=MATCHERS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def enrolled(name):
    return Enrolled(name, faces_under((0, 0)))


@pytest.mark.parametrize("light", [(0, 0), (20, 10)])
def test_each_person_scores_highest_on_their_own_gallery(enrolled, light):
    scores = enrolled.scores(faces_under(light))
    assert scores.shape == (len(PEOPLE), len(PEOPLE))
    assert list(scores.argmax(axis=1)) == list(PEOPLE)


def test_a_score_does_not_depend_on_the_rest_of_the_batch(enrolled):
    faces = faces_under((40, 10))[:2] + faces_under((-10, 0))[2:]
    alone = np.concatenate([enrolled.scores([face]) for face in faces])
    assert np.allclose(enrolled.scores(faces), alone, rtol=1e-3, atol=1e-4)


def test_another_process_gets_the_same_scores(enrolled):
    matcher = type(enrolled.matcher)(enrolled.matcher.model)
    if isinstance(matcher, GalleryTrained):
        matcher.state = {key: np.array(array) for key, array in enrolled.matcher.state.items()}
    faces = faces_under((30, 0))
    scores = matcher.score(enrolled.matcher.queries(faces), matcher.template(enrolled.galleries[1]))
    assert np.allclose(scores, enrolled.scores(faces)[:, 1], rtol=1e-3, atol=1e-4)


def test_embeddings_are_rows_of_float32(enrolled):
    embeddings = enrolled.matcher.embed(faces_under((0, 0)))
    assert (embeddings.ndim, len(embeddings), embeddings.dtype) == (2, len(PEOPLE), np.float32)
    assert (embeddings.shape[1] > 0) == (enrolled.matcher.network is not None)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_blank_images_score_finitely_on_either_side(enrolled, name):
    blanks = [face_of(np.full((HEIGHT, WIDTH), level, np.uint8)) for level in (0, 128, 255)]
    assert np.isfinite(enrolled.scores(blanks)).all()
    probes = blanks + faces_under((0, 0))[:1]
    assert np.isfinite(Enrolled(name, blanks[:1], "none").scores(probes)).all()


def test_it_works_without_relighting_and_with_the_smallest_model(name):
    faces = faces_under((0, 0))
    scores = Enrolled(name, faces, "none", smallest_model()).scores(faces)
    assert list(scores.argmax(axis=1)) == list(PEOPLE)


def test_a_gallery_of_one_prefers_its_person_to_strangers(name):
    scores = Enrolled(name, faces_under((0, 0))[:1]).scores(faces_under((5, 5)))
    assert scores.argmax() == 0
