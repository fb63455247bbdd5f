"""MoRF against known truth, on faces that the model itself renders."""

import numpy as np
import pytest
from scipy.optimize import minimize

from morf_dist.core.errors import Rejected
from morf_dist.core.lights import directions, light_grid
from morf_dist.core.model import default_model
from morf_dist.evaluation.synthetic import synthetic_photo
from morf_dist.relighting.morf import objective
from morf_dist.relighting.morf.log_form import LogMorf
from morf_dist.relighting.morf.paper_form import Morf
from morf_dist.relighting.morf.splines import (
    LATTICE,
    control_points,
    evaluate,
    fit_tensors,
    tensor_basis,
)
from morf_dist.relighting.morf.warps import FULL, HALF, inverse, resized, warped

MODEL = default_model()
LIGHTS = np.array([(5.0, -5), (40, 10), (-45, 20), (10, 45), (-20, -35), (65, -10)])


@pytest.fixture(scope="module")
def morf():
    return Morf(MODEL)


def degrees_between(first, second):
    return np.degrees(np.arccos(np.clip(np.vecdot(directions(first), directions(second)), -1, 1)))


def rendered(problem, alpha, beta, lights):
    """Equation 6, written out apart from the solver."""
    field = np.einsum("i,tip->tp", np.r_[1, alpha], problem.illuminations)
    return (np.r_[1, beta] @ problem.textures) * np.maximum(tensor_basis(lights) @ field, 0)


def random_face(problem, seed, lights):
    random = np.random.default_rng(seed)
    alpha = random.standard_normal(problem.illuminations.shape[1] - 1)
    beta = 0.7 * random.standard_normal(len(problem.textures) - 1)
    images = rendered(problem, alpha, beta, lights)
    return alpha, (images + random.normal(0, 0.01, images.shape)).astype(np.float32)


def test_tensor_splines_recover_a_lambertian_surface_through_its_shadows():
    normals = directions(np.random.default_rng(0).uniform(-60, 60, (6, 5, 2)))
    lights, unseen = light_grid(64, "wide"), light_grid(30, "paper")
    tensors = fit_tensors(np.maximum(normals @ directions(lights).T, 0).transpose(2, 0, 1), lights)
    predicted = np.maximum(np.tensordot(tensor_basis(unseen), tensors, 1), 0)
    truth = np.maximum(normals @ directions(unseen).T, 0).transpose(2, 0, 1)
    assert np.abs(predicted - truth).mean() < 0.02


def test_control_points_are_recovered_from_their_spline():
    controls = np.random.default_rng(0).standard_normal(LATTICE).astype(np.float32)
    assert control_points(evaluate(controls, FULL)) == pytest.approx(controls, abs=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_the_morphable_model_recovers_a_known_warp(morf, seed):
    coefficients = 0.6 * np.random.default_rng(seed).standard_normal(len(morf.morphable.shapes))
    truth = morf.morphable.warp(coefficients)
    photo = warped(morf.field.mean_face(np.array([20, 0])), inverse(truth)).astype(np.uint8)
    inner = np.s_[8:-8, 8:-8]
    error = np.linalg.norm(morf.morphable.fit(photo) - truth, axis=-1)[inner].mean()
    assert error < 0.4 * np.linalg.norm(truth, axis=-1)[inner].mean()


@pytest.mark.parametrize("light", LIGHTS.tolist())
def test_one_photo_gives_its_light(morf, light):
    _, images = random_face(morf.objective, 1, np.array([light]))
    found, _ = morf.objective.minimise(images)
    assert degrees_between(found.shots[0, :2], np.array(light)) < 10


@pytest.mark.parametrize("seed", range(3))
def test_several_photos_give_their_lights_and_the_field(morf, seed, monkeypatch):
    alpha, images = random_face(morf.objective, seed, LIGHTS)
    found, _ = morf.objective.minimise(images)
    assert degrees_between(found.shots[:, :2], LIGHTS).max() < 4
    assert np.linalg.norm(found.alpha - alpha) < 0.7 * np.linalg.norm(alpha)
    # What is left is the regulariser's pull towards the mean, which real photos need.
    monkeypatch.setattr(objective, "ILLUMINATION_PRIOR", 0.01)
    found, _ = morf.objective.minimise(images)
    assert np.linalg.norm(found.alpha - alpha) < 0.15 * np.linalg.norm(alpha)


@pytest.mark.parametrize("photos", [1, 3])
def test_the_solver_does_as_well_as_a_general_optimiser(morf, photos):
    problem = morf.objective
    crops = [synthetic_photo(MODEL, 3, tuple(light)) for light in LIGHTS[:photos]]
    images = np.stack([resized(crop, HALF).ravel() for crop in crops]) / np.float32(110)
    start = problem.start(images).packed()
    # Degrees are put on the scale of the other unknowns, as a general optimiser needs.
    units = np.r_[np.ones(len(start) - 3 * photos), np.tile([20, 20, 0.2], photos)]

    def cost(scaled):
        alpha, beta, shots = problem.unpack(scaled * units)
        residual = shots[:, 2:] * rendered(problem, alpha, beta, shots[:, :2]) - images
        priors = (
            objective.ILLUMINATION_PRIOR * alpha @ alpha + objective.TEXTURE_PRIOR * beta @ beta
        )
        return (residual**2).sum() + priors

    general = minimize(cost, start / units, method="BFGS", options={"maxiter": 60})
    found, reported = problem.minimise(images)
    assert reported == pytest.approx(cost(found.packed() / units), rel=1e-3)
    assert reported == pytest.approx(general.fun, rel=0.01)
    assert reported < 0.8 * cost(start / units)


@pytest.mark.parametrize("form", [Morf, LogMorf])
def test_relit_images_are_nearer_the_truth_than_the_photo_is(form):
    relighter, photo = form(MODEL), synthetic_photo(MODEL, 5)
    relit = relighter.render(photo, relighter.fit(photo[None]).state, LIGHTS[1:]).astype(float)
    truth = np.stack([synthetic_photo(MODEL, 5, tuple(light)) for light in LIGHTS[1:]])
    assert np.abs(relit - truth).mean() < 0.45 * np.abs(photo.astype(float) - truth).mean()


@pytest.mark.parametrize("form", [Morf, LogMorf])
def test_the_most_frontal_photo_is_relit_and_a_dark_half_is_refused(form):
    photos = np.stack([synthetic_photo(MODEL, 2, light) for light in [(95, 0), (5, 0), (-50, 0)]])
    assert form(MODEL).fit(photos).photo == 1
    assert form(MODEL).fit(photos[::2]).photo == 1
    with pytest.raises(Rejected, match="mostly in shadow"):
        form(MODEL).fit(photos[:1])
