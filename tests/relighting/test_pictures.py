"""Relit pictures: what changes in them, and who may read them."""

import stat

import cv2
import numpy as np
import pytest

from morf_dist.api.pictures import relight
from morf_dist.core.model import default_model
from morf_dist.evaluation.synthetic import synthetic_photo
from morf_dist.inputs.decoding import decode
from morf_dist.relighting.pictures import save_picture

SIDES = [(70, 0), (-70, 0)]


@pytest.mark.parametrize("wall", [(60, 110, 200), (120, 160, 70), (240, 240, 240)])
def test_the_head_is_relit_and_the_wall_beside_it_is_not(wall):
    face = cv2.resize(synthetic_photo(default_model(), 0), None, fx=2, fy=2)
    skin = np.pad(face, 150, "edge")[..., None] * (1, 0.78, 0.62)
    head = cv2.ellipse(np.zeros(skin.shape[:2]), (234, 226), (104, 150), 0, 0, 360, 1, -1)
    photo = np.where(head[..., None], skin, wall).astype(np.uint8)
    left, right = relight(photo, SIDES).astype(int)
    beside = cv2.dilate(head, np.ones((13, 13))) == 0
    assert max(abs(picture - photo)[beside].max() for picture in (left, right)) <= 8
    # These parts of the cheeks lie outside the working crop.
    cheeks = np.s_[200:260, 138:148], np.s_[200:260, 320:330]
    assert left[cheeks[0]].mean() > 2 * right[cheeks[0]].mean()
    assert right[cheeks[1]].mean() > 2 * left[cheeks[1]].mean()


def test_the_lawn_beside_a_real_turned_head_does_not_glow(real_faces):
    photo = decode((real_faces / "lfw_colour/Tony_Blair/Tony_Blair_0004.jpg").read_bytes())
    change = abs(relight(photo, SIDES).astype(int) - photo)
    assert change[:, 60:180, 40:78].mean() < 1
    assert change[:, 100:160, 100:150].mean() > 20


def test_a_saved_picture_is_its_owners_alone(tmp_path):
    path, pixels = tmp_path / "people" / "Ada.png", np.eye(8, dtype=np.uint8)
    save_picture(path, pixels)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert np.array_equal(decode(path.read_bytes()), pixels)
