"""Cones on a rendered surface, whose shape and shadows are known."""

import cv2
import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from morf_dist.core.errors import Rejected
from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.core.lights import directions
from morf_dist.core.model import Model
from morf_dist.relighting.cones.cone import AttachedCone, CastCone, unpacked
from morf_dist.relighting.cones.shadows import visibility

ROWS, COLUMNS = np.mgrid[:HEIGHT, :WIDTH].astype(float)
TRAINING_LIGHTS = [(0, 0), (40, 5), (-35, 15), (10, 40), (-10, -35), (25, -20), (-25, 35)]
HARSH_LIGHTS = [(65, 30), (-65, 20), (20, 68), (-40, -55), (60, -30)]


def bump(x, y, width, height, depth):
    return depth * np.exp(-(((COLUMNS - x) / width) ** 2) - ((ROWS - y) / height) ** 2)


SURFACE = (
    bump(42, 48, 42, 70, 36)
    + bump(42, 52, 7, 11, 17)
    + bump(22, 26, 10, 7, -5)
    + bump(62, 26, 10, 7, -5)
    + bump(44, 76, 13, 5, 4)
)
NOISE = np.random.default_rng(0).normal(size=(HEIGHT, WIDTH))
ALBEDO = 170 + 60 * cv2.GaussianBlur(NOISE, (0, 0), 1)


def shading(light):
    down, across = np.gradient(SURFACE)
    normals = np.dstack([-across, down, np.ones_like(down)])
    return normals @ directions(np.array(light)) / np.linalg.norm(normals, axis=2)


def blocked(light):
    """The plain way to find shadows: walk from every pixel towards the light."""
    x, y, z = directions(np.array(light))
    steps = np.arange(1, 100)[:, None, None]
    ground = map_coordinates(SURFACE, [ROWS - steps * y, COLUMNS + steps * x], order=1, cval=-1e3)
    return (ground > SURFACE + steps * z).any(axis=0)


def photo(light):
    return np.rint(ALBEDO * np.maximum(shading(light), 0) * ~blocked(light)).clip(0, 255)


def photos(lights, gain=1.0):
    return (gain * np.stack([photo(light) for light in lights])).clip(0, 255).astype(np.uint8)


def fit(crops):
    return CastCone(Model()).fit(crops).state


def bas_relief_error(state):
    """What no bas-relief transform explains, as a share of the true relief; and the depth ratio."""
    _, found = unpacked(state)
    terms = np.stack([found, COLUMNS, ROWS, np.ones_like(found)]).reshape(4, -1).T
    transform = np.linalg.lstsq(terms, SURFACE.ravel())[0]
    return np.std(terms @ transform - SURFACE.ravel()) / SURFACE.std(), transform[0]


@pytest.fixture(scope="module")
def state():
    return fit(photos(TRAINING_LIGHTS))


def test_the_shape_is_recovered_up_to_a_bas_relief_transform(state):
    error, depth = bas_relief_error(state)
    assert error < 0.03
    assert 0.8 < depth < 1.25


def test_three_photos_are_enough():
    assert bas_relief_error(fit(photos([(0, 20), (20, -10), (-20, -10)])))[0] < 0.05


def test_saturated_pixels_are_left_out():
    crops = photos(TRAINING_LIGHTS, gain=1.5)
    assert (crops == 255).mean() > 0.05
    assert bas_relief_error(fit(crops))[0] < 0.04


def test_photos_that_are_slightly_out_of_line_are_registered():
    crops = photos(TRAINING_LIGHTS)
    shifts = [(0, 0), (1, 0), (-1, 0), (0, 2), (0, -2), (1, 1), (-1, -1)]
    padded = np.pad(crops, ((0, 0), (2, 2), (2, 2)), "edge")
    moved = [p[2 + y :, 2 + x :][:HEIGHT, :WIDTH] for p, (x, y) in zip(padded, shifts, strict=True)]
    basis, _ = unpacked(fit(np.stack(moved)))
    assert np.corrcoef(np.linalg.norm(basis, axis=0).ravel(), ALBEDO.ravel())[0, 1] > 0.8


@pytest.mark.parametrize("light", HARSH_LIGHTS)
def test_traced_shadows_agree_with_walking_each_ray(light):
    visible = visibility(SURFACE, directions(np.array([light])))[0]
    truth = blocked(light)
    assert truth.mean() > 0.02
    assert ((visible < 0.5) != truth).mean() < 0.2 * truth.mean()


@pytest.mark.parametrize("light", HARSH_LIGHTS)
def test_the_recovered_surface_casts_the_true_shadows(state, light):
    # The bas-relief transform moves the light too, so read it from the part that it reaches.
    basis, surface = unpacked(state)
    truth = photo(light)
    seen = truth > 10
    vector = np.linalg.lstsq(basis[:, seen].T, truth[seen])[0][None]
    assert vector[0] @ directions(np.array(light)) / np.linalg.norm(vector) > np.cos(np.radians(8))

    cast = blocked(light) & (shading(light) > 0.1)
    shadowed = visibility(surface, vector)[0] < 0.5
    assert cast.sum() > 20
    assert shadowed[cast].mean() > 0.8
    assert shadowed[seen].mean() < 0.03


def test_only_the_cast_cone_darkens_slopes_that_face_the_light(state):
    light = (60, 45)
    cast = blocked(light) & (shading(light) > 0.1)
    with_cast, attached = (
        cone(Model()).render(None, state, np.array([light]))[0] for cone in (CastCone, AttachedCone)
    )
    assert with_cast[cast].mean() < 0.6 * attached[cast].mean()


@pytest.mark.parametrize(
    "lights, cause",
    [
        ([(0, 0), (30, 10)], "at least 3 photos"),
        ([(10, 10)] * 4, "too alike"),
        ([(0, 0), (30, 10), (30, 10)], "too alike"),
        ([(-50, 0), (0, 0), (50, 0)], "sideways and in height"),
    ],
)
def test_too_few_or_too_similar_photos_are_rejected(lights, cause):
    with pytest.raises(Rejected, match=cause):
        fit(photos(lights))


def test_the_fit_is_explained_in_pictures(state):
    pictures = CastCone(Model()).explain(None, state)
    assert list(pictures) == ["basis", "surface", "shadows"]
    assert all(picture.dtype == np.uint8 and picture.std() > 10 for picture in pictures.values())
    assert np.corrcoef(pictures["surface"].ravel(), SURFACE.ravel())[0, 1] > 0.98
