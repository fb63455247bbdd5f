"""The compared matchers against plain statements of what they compute."""

import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from scipy.optimize import nnls

from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.core.model import Model
from morf_dist.matching.compared import cone, haar
from morf_dist.matching.compared.eigenfaces import principal_axes
from morf_dist.matching.compared.patterns import Lbp, Ltp, chi_squared, tan_triggs
from morf_dist.matching.compared.pixels import L1, as_vectors, unit
from tests.lit_people import photos_of
from tests.matching.test_contract import Enrolled, face_of, faces_under

RANDOM_IMAGES = np.random.default_rng(0).integers(0, 128, (3, HEIGHT, WIDTH), np.uint8)


def test_l1_is_the_mean_absolute_difference_at_equal_exposure():
    matcher = L1(Model())
    levels = as_vectors(RANDOM_IMAGES) / RANDOM_IMAGES.mean(axis=(1, 2))[:, None]
    scores = matcher.compare(matcher.describe(2 * RANDOM_IMAGES), matcher.describe(RANDOM_IMAGES))
    assert np.allclose(scores, -abs(levels[:, None] - levels).mean(axis=2), atol=0.005)


def test_chi_squared_follows_its_formula():
    counts = np.random.default_rng(0).poisson(0.7, (5, 300)).astype(np.uint8)
    a, b = counts[:, None].astype(float), counts[:3].astype(float)
    expected = ((a - b) ** 2 / np.maximum(a + b, 1)).sum(axis=2)
    assert np.allclose(chi_squared(counts, counts[:3]), expected, atol=1e-3)


@pytest.mark.parametrize("matcher", [Lbp, Ltp])
def test_patterns_are_counted_as_defined(matcher):
    image = RANDOM_IMAGES[0].astype(float)
    turns = np.arange(8)[:, None, None] * np.pi / 4
    histograms = matcher(Model()).describe(RANDOM_IMAGES[:1]).reshape(-1, 12, 10, 59)
    assert (histograms.sum(axis=(1, 2, 3)) == HEIGHT * WIDTH).all()
    # The cell in the second row and third column; cells are 8.4 pixels wide.
    rows, columns = np.mgrid[8:16, 17:26]
    ring = map_coordinates(image, [rows + 2 * np.sin(turns), columns + 2 * np.cos(turns)], order=1)
    for (sign, margin), found in zip(matcher.tests, histograms[:, 1, 2], strict=True):
        bits = (sign * (ring - image[rows, columns]) > margin + 1e-6).reshape(8, -1)
        uniform = (bits != np.roll(bits, 1, axis=0)).sum(axis=0) <= 2
        _, counts = np.unique(bits[:, uniform], axis=1, return_counts=True)
        assert found[0] == (~uniform).sum()
        assert sorted(found[1:][found[1:] > 0]) == sorted(counts)


def test_tan_triggs_removes_a_ramp_of_light():
    photo = photos_of(0)[0]
    ramped = (photo * np.linspace(0.25, 1, WIDTH)).astype(np.uint8)
    assert np.corrcoef(photo.ravel(), ramped.ravel())[0, 1] < 0.85
    assert np.corrcoef(tan_triggs(photo).ravel(), tan_triggs(ramped).ravel())[0, 1] > 0.95


def test_a_haar_filter_answers_to_an_edge_whatever_the_exposure():
    edge = np.tile(np.where(np.arange(WIDTH) < 10, 4, 1), (HEIGHT, 1))
    images = np.stack([10 * edge, 60 * edge, 250 - 60 * edge, 0 * edge + 90]).astype(np.uint8)
    across = np.array([[(6, 0, 10, 8), (6, 0, 10, 8), (6, 0, 14, 8)]], np.uint8)
    assert list(haar.responses(haar.integrals(images), across)[:, 0]) == [120, 120, -120, 0]


def test_principal_axes_are_the_singular_vectors():
    vectors = as_vectors(photos_of(0))
    expected = np.linalg.svd(vectors, full_matrices=False)[2][:3]
    assert np.allclose(abs(principal_axes(vectors, 3) @ expected.T), np.eye(3), atol=1e-3)


def test_eigenfaces_3_leaves_out_the_first_three_components():
    whole, cut = (
        Enrolled(name, faces_under((0, 0))).matcher.state["axes"]
        for name in ("eigenfaces", "eigenfaces-3")
    )
    assert np.allclose(whole[3:], cut)


def test_the_cone_score_equals_least_squares_on_all_pixels():
    enrolled = Enrolled("cone", faces_under((0, 0))[:1])
    gallery = enrolled.galleries[0]
    rays = as_vectors(np.concatenate([gallery.photos, *gallery.relit(cone.RAY_LIGHTS)]))
    probes = np.concatenate([photos_of(0, [(70, 20)]), photos_of(1, [(-20, 0)])])
    distances = np.array([nnls(rays.T, probe)[1] for probe in unit(as_vectors(probes))])
    scores = enrolled.scores([face_of(probe) for probe in probes])[:, 0]
    assert np.allclose(scores, np.sqrt(1 - distances**2), atol=1e-3)


@pytest.mark.parametrize("name", ["l1", "correlation", "eigenfaces", "subspace", "cone"])
def test_relighting_brings_a_side_lit_probe_nearer(name):
    probes = faces_under((60, 10))
    relit, plain = (
        Enrolled(name, faces_under((0, 0)), relight).scores(probes)
        for relight in ("morf-log", "none")
    )
    # Four plain photos give three eigenfaces, among which any cosine is high.
    gain = 0.05 if name == "eigenfaces" else 0.1
    assert np.diag(relit).mean() > np.diag(plain).mean() + gain
