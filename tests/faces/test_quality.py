from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

from morf_dist.core.errors import Rejected
from morf_dist.core.face import ALL_LANDMARKS, HEIGHT, WIDTH
from morf_dist.core.geometry import resizing
from morf_dist.core.model import default_model
from morf_dist.evaluation.synthetic import synthetic_photo
from morf_dist.faces.alignment import main_face
from morf_dist.faces.cutting import cut_face
from morf_dist.faces.quality import quality, require_usable
from morf_dist.inputs.decoding import decode


def whole(image):
    return cut_face(image, resizing((HEIGHT, WIDTH), image.shape))


def portrait(person=1, light=(0, 0)):
    return synthetic_photo(default_model(), person, light)


def shrunk(image, width):
    return cv2.resize(image, (width, width), interpolation=cv2.INTER_AREA)


def covered(image):
    image = image.copy()
    image[12:38], image[46:] = 20, 200
    return image


def noisy(image):
    return np.random.default_rng(0).normal(image, 100).clip(0, 255).astype(np.uint8)


def cartoon(_):
    image = Image.new("L", (4 * WIDTH, 4 * HEIGHT), 210)
    pen = ImageDraw.Draw(image)
    for x in 70, 262:
        pen.ellipse((x - 45, 70, x + 45, 126), 255, 0, 5)
        pen.ellipse((x - 18, 80, x + 18, 116), 0)
        pen.line((x - 50, 45, x + 50, 45), 40, 12)
    pen.line((166, 130, 140, 220, 190, 220), 90, 6)
    pen.arc((80, 240, 252, 330), 20, 160, 60, 10)
    return np.asarray(image)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda image: cv2.GaussianBlur(image, (0, 0), 7), "blurred"),
        (lambda image: shrunk(image, 6), "too small"),
        (covered, "covered"),
        (noisy, "noisy"),
        (cartoon, "not like a real face"),
    ],
)
def test_a_photo_too_poor_to_enrol_is_rejected_with_the_reason(spoil, reason):
    with pytest.raises(Rejected, match=f"the face is {reason}"):
        require_usable(whole(spoil(portrait())))


def test_a_profile_is_rejected_and_a_half_profile_is_not():
    def turned(degrees):
        return replace(
            whole(portrait()), landmarks=ALL_LANDMARKS * (np.cos(np.radians(degrees)), 1)
        )

    assert require_usable(turned(35)) > 0.5
    with pytest.raises(Rejected, match="turned away"):
        require_usable(turned(80))


def test_quality_falls_as_blur_grows():
    values = [quality(whole(cv2.GaussianBlur(portrait(), (0, 0), s))) for s in (0.1, 2, 4, 8)]
    assert 1 >= values[0] > values[1] > values[2] > values[3] >= 0


@pytest.mark.parametrize("light", [(0, 0), (-60, 20), (75, -20), (0, 60)])
def test_harsh_light_and_tight_small_crops_are_usable(light):
    for person in range(10):
        photo = portrait(person, light)
        assert require_usable(whole(photo)) == quality(whole(photo))
        require_usable(whole(shrunk(photo, 32)))


def test_a_darker_copy_has_the_same_quality(real_faces):
    for path in sorted(real_faces.glob("lfw_colour/*/*0001.jpg")):
        face = main_face(decode(path.read_bytes()), "auto")
        assert quality(replace(face, crop=face.crop // 3)) == pytest.approx(quality(face), abs=0.1)
