import os

import cv2
import dlib
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from morf_dist.core.errors import UsageError
from morf_dist.core.model import default_model
from morf_dist.evaluation.synthetic import synthetic_photo
from morf_dist.faces.alignment import main_face
from morf_dist.networks.inference import (
    ArcFaceNetwork,
    cached_resnet_graph,
    resnet_embeddings,
    resnet_weights,
)


@pytest.fixture(scope="module")
def chips():
    coarse = np.random.default_rng(0).integers(0, 256, (19, 12, 12, 3), np.uint8)
    return np.stack([cv2.resize(each, (150, 150)) for each in coarse])


def small_network(batch="n", channels_first=True, scales_itself=False, flatten=True):
    """Averages each colour over a 7 x 7 grid of cells."""
    steps = [] if channels_first else [("Transpose", [], {"perm": (0, 3, 1, 2)})]
    steps += [("Sub", ["half"], {}), ("Div", ["half"], {})] if scales_itself else []
    steps += [("AveragePool", [], {"kernel_shape": (16, 16), "strides": (16, 16)})]
    steps += [("Flatten", [], {})] if flatten else []
    nodes = [
        helper.make_node(operator, [f"x{i}", *inputs], [f"x{i + 1}"], **attributes)
        for i, (operator, inputs, attributes) in enumerate(steps)
    ]
    shape = (batch, 3, 112, 112) if channels_first else (batch, 112, 112, 3)
    graph = helper.make_graph(
        nodes,
        "small",
        [helper.make_tensor_value_info("x0", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(f"x{len(nodes)}", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.float32(127.5), "half")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    return model.SerializeToString()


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


@pytest.mark.parametrize(
    "form", [{"batch": 1}, {"batch": 4}, {"channels_first": False}, {"scales_itself": True}]
)
def test_each_form_of_a_network_gives_the_same_vectors(chips, form):
    expected = ArcFaceNetwork(small_network()).embed(chips)
    assert expected.shape == (19, 147)
    np.testing.assert_allclose(np.linalg.norm(expected, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(
        ArcFaceNetwork(small_network(**form)).embed(chips), expected, 0, 1e-5
    )


def test_the_eye_reaches_the_network_where_arcface_expects_it():
    chip = cv2.circle(np.zeros((150, 150, 3), np.uint8), (48, 47), 4, (255, 0, 0), -1)
    cells = ArcFaceNetwork(small_network()).embed(chip[None]).reshape(3, 7, 7)
    assert np.unravel_index(cells.argmax(), cells.shape) == (0, 52 // 16, 38 // 16)


def with_outside_weights():
    model = onnx.load_model_from_string(small_network())
    model.graph.initializer[0].data_location = TensorProto.EXTERNAL
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (lambda: b"<html>Not found</html>", "not an ONNX model"),
        (lambda: b"", "cannot load"),
        (lambda: small_network(flatten=False), "one vector for each face"),
        (cached_resnet_graph, "float RGB faces"),
        (with_outside_weights, "other files"),
    ],
)
def test_other_files_are_refused_with_the_cause(graph, cause):
    with pytest.raises(UsageError, match=cause):
        ArcFaceNetwork(graph())
