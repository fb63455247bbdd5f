"""Frames around landmarks, and the proposer's view of a large picture."""

import cv2
import numpy as np
import pytest

from morf_dist.core.face import ALL_LANDMARKS, DLIB_POINTS, LANDMARKS, WIDTH
from morf_dist.core.geometry import apply, scale_of, similarity
from morf_dist.faces import finder_networks
from morf_dist.faces.framing import head_frame, mirrored, placement, working_frame
from morf_dist.faces.pyramid import CENTRE, Pyramid

FRAME = placement(300 + 200j, 130, 0.3).matrix


def turned_head(degrees):
    return apply(FRAME, CENTRE + (ALL_LANDMARKS - CENTRE) * (np.cos(np.radians(degrees)), 1))


def test_a_head_in_its_usual_places_gives_back_its_frame():
    assert np.allclose(head_frame(turned_head(0)).matrix, FRAME, atol=1e-3)
    assert np.allclose(mirrored(ALL_LANDMARKS, WIDTH), ALL_LANDMARKS, atol=1e-3)


@pytest.mark.parametrize("degrees", [0, 20, 40])
def test_short_of_a_half_profile_the_working_frame_fits_dlibs_points_alone(degrees):
    landmarks = turned_head(degrees)
    assert np.allclose(working_frame(landmarks), similarity(LANDMARKS, landmarks[DLIB_POINTS]))


@pytest.mark.parametrize("degrees", [50, 60, 70, 85])
def test_a_profile_keeps_its_size(degrees):
    assert head_frame(turned_head(degrees)).width == pytest.approx(130, rel=0.01)
    assert 0.7 * 130 < WIDTH * scale_of(working_frame(turned_head(degrees))) < 131


def test_tiles_propose_what_the_whole_level_does(monkeypatch):
    noise = np.random.default_rng(0).integers(0, 256, (101, 131), np.uint8)
    pyramid = Pyramid(cv2.resize(noise, (523, 402)))
    whole = finder_networks.propose(pyramid, 26, threshold=-7)
    monkeypatch.setattr(finder_networks, "_TILE", 17)
    tiled = finder_networks.propose(pyramid, 26, threshold=-7)
    whole, tiled = (np.array([frame.matrix for frame in each]) for each in (whole, tiled))
    apart = np.abs(whole[:, None] - tiled).max(axis=(2, 3)).min(axis=1)
    assert len(whole) > 20
    assert np.mean(apart < 0.5) > 0.95
