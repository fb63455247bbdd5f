import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from morf_dist.core.lights import angles, directions, light_grid, nearest, obliquity


def test_positive_azimuth_lights_the_left_of_the_image_and_positive_elevation_the_top():
    vectors = directions(np.array([(0, 0), (90, 0), (0, 90)]))
    assert vectors == pytest.approx(np.array([(0, 0, 1), (-1, 0, 0), (0, 1, 0)]), abs=1e-12)
    assert obliquity(np.array([(0, 0), (-120, 0), (0, 45)])) == pytest.approx([0, 120, 45])


@given(st.floats(-179, 179), st.floats(-89, 89))
def test_angles_undo_directions(azimuth, elevation):
    light = np.array([azimuth, elevation])
    assert angles(directions(light)) == pytest.approx(light, abs=1e-6)


@given(st.integers(1, 1024))
def test_the_papers_grid_has_that_many_distinct_lights_within_sixty_degrees(count):
    lights = light_grid(count, "paper")
    assert len(np.unique(lights, axis=0)) == count
    assert np.abs(lights).max() < 60


def test_nearest_goes_by_angle_on_the_sphere():
    assert nearest(np.array([(0, 60), (170, 88), (0, 0)]), np.array([0, 88])).tolist() == [1, 0, 2]
