import os

import cv2
import dlib
import numpy as np
import pytest

from morf_dist.core.model import default_model
from morf_dist.evaluation.synthetic import synthetic_photo
from morf_dist.faces.alignment import main_face
from morf_dist.networks.dlib_resnet import cached_resnet_graph, resnet_embeddings, resnet_weights


@pytest.fixture(scope="module")
def chips():
    coarse = np.random.default_rng(0).integers(0, 256, (19, 12, 12, 3), np.uint8)
    return np.stack([cv2.resize(each, (150, 150)) for each in coarse])


def test_the_converted_resnet_equals_dlib(chips):
    reference = dlib.face_recognition_model_v1(str(resnet_weights()))
    chosen = [0, 15, 18]
    expected = [reference.compute_face_descriptor(chips[i]) for i in chosen]
    np.testing.assert_allclose(resnet_embeddings(chips)[chosen], expected, atol=5e-6)


def test_eight_bits_move_an_embedding_far_less_than_people_differ():
    photos = [synthetic_photo(default_model(), person) for person in range(8)]
    faces = np.array([main_face(photo, "auto").chip for photo in photos])
    exact, rounded = resnet_embeddings(faces), resnet_embeddings(faces, exact=False)
    assert np.linalg.norm(rounded - exact, axis=1).max() < 0.09
    assert np.linalg.norm(exact[1:] - exact[:-1], axis=1).min() > 0.25
    np.testing.assert_allclose(resnet_embeddings(faces[3:4], exact=False), rounded[3:4], 0, 1e-6)


def test_an_embedding_does_not_depend_on_its_batch(chips):
    np.testing.assert_allclose(
        resnet_embeddings(chips[2:3]), resnet_embeddings(chips)[2:3], 0, 1e-6
    )
    assert resnet_embeddings(chips[:0]).shape == (0, 128)


def test_the_conversion_is_cached_and_survives_a_bad_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    graph = cached_resnet_graph()
    [file] = (tmp_path / "morf_dist").iterdir()
    written = file.stat().st_mtime_ns
    assert cached_resnet_graph() == graph
    assert file.stat().st_mtime_ns == written

    file.write_bytes(file.read_bytes()[:-1000] + bytes(1000))
    assert cached_resnet_graph() == graph
    monkeypatch.setenv("XDG_CACHE_HOME", str(file))
    assert cached_resnet_graph() == graph


def test_onnx_runtime_is_told_not_to_report():
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
