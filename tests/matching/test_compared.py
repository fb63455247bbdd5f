"""The compared matchers against plain statements of what they compute."""

import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from scipy.optimize import nnls

from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.core.model import Model
from morf_dist.matching.compared import cone, haar, pattern_histograms
from morf_dist.matching.compared.eigenfaces import principal_axes
from morf_dist.matching.compared.patterns import Lbp, Ltp, tan_triggs
from morf_dist.matching.compared.pixels import L1, as_vectors, shifted, unit
from tests.lit_people import photos_of
from tests.matching.test_contract import Enrolled, face_of, faces_under

RANDOM_IMAGES = np.random.default_rng(0).integers(0, 128, (3, HEIGHT, WIDTH), np.uint8)


def test_l1_is_the_mean_absolute_difference_at_equal_exposure():
    matcher = L1(Model())
    levels = as_vectors(RANDOM_IMAGES) / RANDOM_IMAGES.mean(axis=(1, 2))[:, None]
    scores = matcher.compare(matcher.describe(2 * RANDOM_IMAGES), matcher.describe(RANDOM_IMAGES))
    assert np.allclose(scores, -abs(levels[:, None] - levels).mean(axis=2), atol=0.005)


def test_chi_squared_follows_its_formula():
    tiles = np.random.default_rng(0).integers(0, 59, (2, *pattern_histograms.REGION, 2), np.uint8)
    a, b = np.eye(59)[tiles].reshape(2, 6, 4, 7, 3, 2, 59).sum(axis=(2, 4))
    expected = ((a - b) ** 2 / np.maximum(a + b, 1)).sum()
    assert pattern_histograms.chi_squared(*tiles) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("kind", [Lbp, Ltp])
def test_patterns_are_as_defined(kind):
    matcher, turns = kind(Model()), np.arange(8)[:, None, None] * np.pi / 4
    image, patterns = matcher.prepare(RANDOM_IMAGES[0]), matcher.patterns(RANDOM_IMAGES[0])
    rows, columns = np.mgrid[8:30, 17:40]
    ring = map_coordinates(image, [rows + 2 * np.sin(turns), columns + 2 * np.cos(turns)], order=1)
    for test, (sign, margin) in enumerate(matcher.tests):
        bits = (sign * (ring - image[rows, columns]) > margin).reshape(8, -1)
        uniform = (bits != np.roll(bits, 1, axis=0)).sum(axis=0) <= 2
        codes, bins = np.packbits(bits, axis=0)[0][uniform], patterns[rows, columns, test].ravel()
        assert np.array_equal(bins > 0, uniform)
        pairs = set(zip(codes, bins[uniform], strict=True))
        assert len(pairs) == len(set(codes)) == len(set(bins[uniform]))


def test_ternary_patterns_survive_a_dim_exposure():
    matcher, photo = Ltp(Model()), photos_of(0)[0]
    assert (matcher.patterns(photo) == matcher.patterns(photo // 2)).mean() > 0.75


def test_each_region_is_aligned_by_itself_with_the_nearest_image():
    patterns = np.random.default_rng(0).integers(0, 59, (3, HEIGHT, WIDTH, 2), np.uint8)
    gallery = np.stack([pattern_histograms.gallery_tiles(each) for each in patterns])
    probe = patterns[1].copy()
    probe[20:52, 17:46] = np.roll(probe, (3, -2), axis=(0, 1))[20:52, 17:46]
    moved, stranger = pattern_histograms.distances(
        [pattern_histograms.probe_tiles(each) for each in (probe, patterns[2])], gallery[:2]
    )
    # Unaligned, 11% of the probe's patterns would be wrong.
    assert moved < 0.05
    assert stranger > 0.5


@pytest.mark.parametrize(
    "name, pixels", [("lbp", 3), ("ltp", 3), ("eltf", 3), ("haar", 2), ("volterra", 3)]
)
def test_a_misaligned_probe_keeps_its_lead_over_strangers(name, pixels):
    enrolled, faces = Enrolled(name, faces_under((0, 0))), faces_under((20, 10))
    moved = [face_of(shifted(face.crop, [pixels])[0]) for face in faces]
    aligned, off = (
        np.diag(scores).mean() - scores.mean() for scores in map(enrolled.scores, (faces, moved))
    )
    assert off > 0.75 * aligned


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
