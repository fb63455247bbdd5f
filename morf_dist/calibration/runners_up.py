"""A probe's nearest strangers in the gallery, which show whether its best score is remarkable."""

from collections.abc import Sequence

import numpy as np

from morf_dist.calibration.normalisation import threshold_for
from morf_dist.core.arrays import Array

RUNNERS_UP = 5
# They are looked for among this many of the probe's nearest people.
NEAREST = 32
# Only the top of a gallery lies in the tail, where scores mean what they say.
_PEOPLE_PER_RUNNER_UP = 4
# In powers of ten. Beyond it the excess is no chance: the probe is among look-alikes, and since
# they may be a small part of the gallery, the excess understates how alike they are.
_CHANCE, _BEYOND_CHANCE = 0.5, 1.0
# The expected score of the stranger in second, third... place, less log10 of the gallery's size.
_EXPECTED = (np.euler_gamma - np.cumsum(1 / np.arange(1, RUNNERS_UP + 1))) / np.log(10)


def same_person_score(people: int) -> float:
    """Whoever scores above it is presumably the probe's person, under whatever name."""
    return threshold_for(0.01, people)


def runners_up(scores: Sequence[float], people: int) -> Array:
    """The nearest strangers' scores, highest first, given those of the nearest people in order."""
    count, bar = min(RUNNERS_UP, people // _PEOPLE_PER_RUNNER_UP), same_person_score(people)
    strangers = [score for score in scores if score <= bar]
    if max(scores[: count + 1]) > bar:
        return -np.sort(np.negative(strangers[:count]))
    return -np.sort(np.negative(strangers[: count + 1]))[1:]


def excess(scores: Sequence[float], people: int) -> float:
    """What to take off a probe's scores, if its runners-up do better than strangers should."""
    found = runners_up(scores, people)
    if not len(found):
        return 0.0
    mean = float(np.mean(found - _EXPECTED[: len(found)]) - np.log10(people))
    return max(mean, 0) + _BEYOND_CHANCE * max(mean - _CHANCE, 0)
