"""The false-positive rate, on evidence whose distribution is known."""

import numpy as np
import pytest

from morf_dist.calibration.normalisation import (
    COHORT,
    Comparisons,
    Scale,
    check_enough,
    fit_calibration,
)
from morf_dist.calibration.scoring import Judgement
from morf_dist.core.errors import UsageError


def strangers(random, people, shift=0.0, absolute=False):
    """Harsh probes find everybody more alike, and each probe has its own offset too."""
    harshness = random.uniform()
    evidence = shift + 2 * harshness + random.normal(0, 0.4) + random.standard_normal((people, 1))
    return Comparisons(np.array([1, harshness]), np.ones(1), (absolute,), evidence)


@pytest.fixture(scope="module")
def calibration():
    random = np.random.default_rng(0)
    return fit_calibration([strangers(random, 60) for _ in range(400)])


def named(calibration, people, fpir=0.05, searches=1500, mate=None, **kind):
    random, count = np.random.default_rng(people), 0
    for _ in range(searches):
        row = strangers(random, people, **kind)
        row.evidence[0] += mate or 0
        cohort = row._replace(evidence=row.evidence[:COHORT])
        scale = calibration.scale(cohort) if calibration else Scale(cohort.shares, 0)
        threshold = Judgement(scale, scale, cohort, bool(calibration)).threshold(fpir, people)
        count += threshold is not None and scale(row.evidence).max() > threshold
    return count / searches


@pytest.mark.parametrize("people", [1, 5, 100, 5000])
def test_the_rate_holds_at_any_size_and_true_matches_pass(calibration, people):
    assert named(calibration, people) < 0.065
    assert named(calibration, people, searches=200, mate=8) > 0.95


def test_the_threshold_is_not_needlessly_high(calibration):
    assert named(calibration, 1, fpir=0.01, searches=6000) > 0.004


@pytest.mark.parametrize("absolute", [False, True])
def test_the_cohort_corrects_for_cameras_that_make_people_alike(calibration, absolute):
    assert named(calibration, 100, shift=2, absolute=absolute) < 0.065


def test_a_cohort_never_lowers_the_bar_of_an_absolute_channel(calibration):
    row = strangers(np.random.default_rng(0), COHORT, shift=-3, absolute=True)
    further = row._replace(evidence=row.evidence - 2)
    near, far = (calibration.scale(cohort)(np.array([4.0])) for cohort in (row, further))
    assert near == pytest.approx(far)


def test_without_calibration_the_gallery_alone_sets_the_threshold():
    assert 0.02 < named(None, 20) < 0.065
    assert named(None, 20, searches=200, mate=8) > 0.95
    assert named(None, 2, searches=20, mate=100) == 0


def test_too_few_probes_are_refused():
    with pytest.raises(UsageError, match="these photos give 40"):
        check_enough([strangers(np.random.default_rng(0), 40)])
