import cv2
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from morf_dist.core.errors import UsageError
from morf_dist.core.network_file import USERS_OWN, NetworkFile
from morf_dist.faces.cutting import cut_face
from morf_dist.matching.network_check import checked_network
from morf_dist.networks.catalogue import network_file
from morf_dist.networks.dlib_resnet import cached_resnet_graph
from morf_dist.networks.onnx_file import OnnxFile


@pytest.fixture(scope="module")
def images():
    coarse = np.random.default_rng(0).integers(0, 256, (19, 12, 12, 3), np.uint8)
    return np.stack([cv2.resize(each, (112, 112)) for each in coarse])


def opened(graph, *conventions):
    return OnnxFile(NetworkFile(USERS_OWN, graph, *conventions))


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


@pytest.mark.parametrize(
    "form", [{"batch": 1}, {"batch": 4}, {"channels_first": False}, {"scales_itself": True}]
)
def test_each_form_of_a_network_gives_the_same_vectors(images, form):
    expected = opened(small_network()).run(images)
    assert expected.shape == (19, 147)
    np.testing.assert_allclose(np.linalg.norm(expected, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(opened(small_network(**form)).run(images), expected, 0, 1e-5)


@pytest.mark.parametrize(
    ("channels", "pixels", "fed"),
    [
        ("rgb", "-1..1", (1, -1, -0.2)),
        ("bgr", "0..1", (0.4, 0, 1)),
        ("rgb", "0..255", (255, 0, 102)),
        ("bgr", "imagenet", (-0.006 / 0.225, -0.456 / 0.224, 0.515 / 0.229)),
    ],
)
def test_conventions_are_stated_by_the_user_or_by_the_file(channels, pixels, fed):
    model = onnx.load_model_from_string(small_network())
    helper.set_model_props(model, {"morf.channels": channels.upper(), "morf.pixels": pixels})
    colour = np.full((1, 112, 112, 3), (255, 0, 102), np.uint8)
    for network in opened(small_network(), channels, pixels), opened(model.SerializeToString()):
        seen = 7 * network.run(colour)[0, ::49]
        np.testing.assert_allclose(seen, fed / np.linalg.norm(fed), atol=1e-4)


def test_the_network_is_given_the_photo_and_not_a_smeared_chip():
    photo = np.full((300, 300, 3), 128, np.uint8)
    cv2.circle(photo, (117, 124), 5, (255, 128, 128), -1)  # The eye.
    photo[55:75, 130:150, 1] = 255  # The hair, above dlib's chip.
    face = cut_face(photo, np.array([[1.0, 0, 100], [0, 1, 100]]))
    red, green, _ = opened(small_network()).embed([face]).reshape(3, 7, 7)
    assert np.unravel_index(red.argmax(), red.shape) == (52 // 16, 38 // 16)
    assert np.unravel_index(green.argmax(), green.shape) == (0, 3)
    assert face.chip[..., 1].max() == 128


def test_a_network_that_is_fed_wrongly_is_refused_with_a_hint():
    """As in a quantised SFace, another step hides the subtraction that gives its range away."""
    model = onnx.load_model_from_string(small_network(scales_itself=True))
    model.graph.node[0].input[0] = "rounded"
    model.graph.node.insert(0, helper.make_node("Round", ["x0"], ["rounded"]))
    with pytest.raises(UsageError, match=r"cosine of (0\.9999|1).*--pixels=0\.\.255"):
        checked_network(NetworkFile(USERS_OWN, model.SerializeToString()))
    stated = NetworkFile(USERS_OWN, model.SerializeToString(), pixels="0..255")
    assert checked_network(stated).channels == "rgb"


def test_real_networks_pass_the_check_unless_fed_wrongly(real_networks):
    for name in "edgeface_xs.onnx", "mobilefacenet.onnx":
        assert checked_network(network_file(real_networks / name)).pixels == "-1..1"
    with pytest.raises(UsageError, match="cannot tell faces apart"):
        checked_network(network_file(real_networks / "edgeface_xs.onnx", pixels="0..255"))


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
        opened(graph())
