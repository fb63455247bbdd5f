"""Reading a photo's light, and dividing it out. Faces are synthetic unless a test says not."""

import numpy as np
import pytest

from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.core.lights import light_grid, obliquity
from morf_dist.core.model import default_model
from morf_dist.evaluation.synthetic import synthetic_photo
from morf_dist.faces.alignment import main_face
from morf_dist.inputs.decoding import decode
from morf_dist.relighting.morf.base import WARP_SIZE
from morf_dist.relighting.morf.log_form import LogMorf
from tests.relighting.test_morf import degrees_between

MODEL = default_model()
MORF = LogMorf(MODEL)
FRONTAL = np.zeros((1, 2), np.float32)


def photo(light, lamp_share=1.0):
    """A face under one lamp, and under many others that make up the rest of its light."""
    lamp = synthetic_photo(MODEL, 7, tuple(light))
    ambient = np.mean([synthetic_photo(MODEL, 7, tuple(x)) for x in light_grid(24, "wide")], axis=0)
    mixed = lamp_share * lamp / lamp.mean() + (1 - lamp_share) * ambient / ambient.mean()
    return np.clip(70 * mixed, 0, 255).astype(np.uint8)


def test_a_lone_lamp_is_found():
    lights = light_grid(24, "wide") * 0.85
    read = [MORF.field.read_light(synthetic_photo(MODEL, 7, tuple(x))).light for x in lights]
    assert np.median(degrees_between(np.array(read), lights)) < 12


@pytest.mark.parametrize("light", [(55, 10), (-45, 35)])
def test_ambient_light_lowers_the_directionality_and_leaves_the_direction(light):
    shares = (1, 0.7, 0.4)
    readings = [MORF.field.read_light(photo(light, share)) for share in shares]
    assert [each.directionality for each in readings] == pytest.approx(shares, abs=0.15)
    assert max(degrees_between(each.light, np.array(light)) for each in readings) < 20


def test_a_bright_background_beside_an_evenly_lit_face_is_no_lamp_behind_it():
    crop = photo((0, 0), lamp_share=0)
    crop[40:, -8:] = 255
    reading = MORF.field.read_light(crop)
    assert obliquity(reading.light) < 60
    assert reading.directionality < 0.5


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_image_reads_cleanly(level):
    reading = MORF.field.read_light(np.full((HEIGHT, WIDTH), level, np.uint8))
    assert np.isfinite(reading.light).all()
    assert 0 <= reading.directionality <= 1


@pytest.mark.parametrize("lamp_share", [0, 0.5, 1])
def test_a_photos_own_light_is_divided_out(lamp_share):
    crop, truth = photo((50, 10), lamp_share), synthetic_photo(MODEL, 7)
    [relit] = MORF.render(crop, MORF.fit(crop[None]).state, FRONTAL)
    before, after = (np.log((image + 4.0) / (truth + 4.0)).std() for image in (crop, relit))
    assert after < 0.5 * before


def test_a_stored_strength_divides_out_that_power_of_the_lamp():
    crop, state = photo((40, 0)), np.r_[np.zeros(WARP_SIZE), 41, 3, 0.5].astype(np.float16)
    expected = (crop + 4.0) / np.exp(0.5 * MORF.field.at(np.array([41, 3]))) - 4
    assert MORF.render(crop, state, FRONTAL)[0] == pytest.approx(expected.clip(0, 255), abs=1)


def test_real_news_photos_are_lit_from_in_front_and_partly_by_ambient_light(real_faces):
    files = sorted((real_faces / "lfw_colour").glob("*/*.jpg"))
    readings = [
        MORF.field.read_light(main_face(decode(f.read_bytes()), "auto").crop) for f in files
    ]
    assert sum(obliquity(each.light) > 70 for each in readings) <= 1
    assert np.median([each.directionality for each in readings]) < 0.7
