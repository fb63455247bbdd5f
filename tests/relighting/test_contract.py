"""What every relighter promises."""

import cv2
import numpy as np
import pytest

from morf_dist.core.errors import Rejected
from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.core.model import default_model
from morf_dist.relighting.relighter import RELIGHTERS, relighter_class
from tests.lit_people import photos_of, smallest_model, smallest_training_set

SIDES = np.array([(50, 0), (-50, 0), (0, 45), (0, -45)], np.float32)


@pytest.fixture(scope="module", params=RELIGHTERS)
def name(request):
    return request.param


@pytest.fixture(scope="module", params=[default_model, smallest_model])
def relighter(name, request):
    return relighter_class(name)(request.param())


def fitted(relighter, person=0):
    """The crop and state of a person, from as few photos as the relighter takes."""
    crops = photos_of(person) if relighter.joint_only else photos_of(person)[:1]
    crops.flags.writeable = False
    fit = relighter.fit(crops)
    fit.state.flags.writeable = False
    return crops[fit.photo], fit.state


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def detail(image):
    """`image` without the broad shading, which a relighter may rightly change."""
    return image - cv2.GaussianBlur(image.astype(np.float32), (0, 0), 3)


def test_states_have_one_length_and_type_however_many_photos(relighter):
    _, one = fitted(relighter)
    other = relighter.fit(photos_of(1)[:7]).state
    assert one.ndim == 1
    assert (one.shape, one.dtype) == (other.shape, other.dtype)
    assert np.isfinite(one).all()


def test_fitting_and_rendering_are_repeatable(relighter):
    fresh = type(relighter)(relighter.model)
    (crop, state), (_, again) = fitted(relighter), fitted(fresh)
    assert np.array_equal(state, again)
    assert np.array_equal(relighter.render(crop, state, SIDES), fresh.render(crop, state, SIDES))


@pytest.mark.parametrize("count", [0, 1, 5])
def test_each_light_gives_one_grey_image(relighter, count):
    lights = np.array([(0, 0), (180, 0), (0, 90), (-90, -90), (130, 20)], np.float32)[:count]
    images = relighter.render(*fitted(relighter), lights)
    assert (images.shape, images.dtype) == ((count, HEIGHT, WIDTH), np.uint8)


@pytest.mark.parametrize("grid", [None, "paper", "wide"])
def test_the_gallery_has_as_many_lights_as_were_asked_for(name, grid):
    lights = relighter_class(name)(default_model()).lights(13, grid)
    assert lights.shape == (0 if name == "none" else 13, 2)


def test_an_image_depends_on_its_own_light_alone(relighter):
    crop, state = fitted(relighter)
    together = relighter.render(crop, state, SIDES).astype(int)
    alone = np.concatenate([relighter.render(crop, state, light[None]) for light in SIDES])
    assert abs(together - alone).max() <= 1


def test_frontal_light_shows_the_enrolled_person(relighter):
    image = relighter.render(*fitted(relighter), np.zeros((1, 2), np.float32))[0]
    likeness = [correlation(detail(image), detail(photos_of(i, [(0, 0)])[0])) for i in range(4)]
    assert likeness[0] > max(0.8, *likeness[1:])


def test_the_light_comes_from_where_it_says(relighter, name):
    crop, state = fitted(relighter)
    left, right, above, below = images = relighter.render(crop, state, SIDES).astype(float)
    if name == "none":
        assert (images == crop).all()
        return
    half = WIDTH // 2
    assert left[:, :half].mean() > 1.5 * left[:, half:].mean()
    assert right[:, half:].mean() > 1.5 * right[:, :half].mean()
    assert above[:12].mean() / above[-12:].mean() > below[:12].mean() / below[-12:].mean()


def test_of_several_photos_a_frontally_lit_one_is_relit(relighter, name):
    if name == "none":
        pytest.skip("it relights no photo")
    crops = photos_of(2, [(35, 25), (-35, 25), (0, 0), (30, -25), (-30, -25)])
    fit = relighter.fit(crops)
    image = relighter.render(crops[fit.photo], fit.state, np.zeros((1, 2), np.float32))[0]
    assert np.argmax([correlation(image, crop) for crop in crops]) == 2


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("low, high", [(0, 0), (128, 128), (255, 255), (0, 255)])
def test_blank_or_noisy_photos_are_rejected_or_render_cleanly(relighter, low, high):
    crops = np.random.default_rng(0).integers(low, high + 1, (3, HEIGHT, WIDTH), np.uint8)
    try:
        fit = relighter.fit(crops)
    except Rejected as error:
        assert "photos" in str(error)
    else:
        assert np.isfinite(fit.state).all()
        assert len(relighter.render(crops[fit.photo], fit.state, SIDES)) == len(SIDES)


def test_no_learned_image_is_a_training_photo():
    photos = np.concatenate([person.crops for person in smallest_training_set().lit])
    model = smallest_model()
    bases = [model.part("lambertian")["basis"], model.part("sim-kanade")["basis"]]
    for basis in (*bases, *model.part("quotient")["bootstrap"]):
        columns = basis.reshape(-1, 3)
        pixels = photos.reshape(len(photos), -1).T.astype(np.float32)
        misses = columns @ np.linalg.lstsq(columns, pixels)[0] - pixels
        assert (misses.std(axis=0) > 0.15 * pixels.std(axis=0)).all()
