"""Synthetic people under known lights, for the relighters' and matchers' contract suites."""

from functools import cache

import numpy as np

from morf_dist.core.model import Model, default_model
from morf_dist.core.training import LitPerson, TrainingSet
from morf_dist.evaluation.synthetic import synthetic_photo
from morf_dist.matching.matcher import MATCHERS, matcher_class
from morf_dist.relighting.relighter import RELIGHTERS, relighter_class

LIGHTS = [(azimuth, elevation) for azimuth in (0, -35, 35) for elevation in (0, -25, 30)]


def photos_of(person, lights=LIGHTS):
    return np.stack([synthetic_photo(default_model(), person, light) for light in lights])


@cache
def smallest_training_set():
    """The least that `morf train` accepts: three people under nine lights."""
    lit = [LitPerson(str(i), photos_of(i), np.array(LIGHTS, np.float32)) for i in (100, 101, 102)]
    return TrainingSet(lit, lit[0].crops[:0])


@cache
def smallest_model():
    model = Model()
    for learner in (*map(relighter_class, RELIGHTERS), *map(matcher_class, MATCHERS)):
        model = learner.learn(smallest_training_set(), model)
    return Model.from_bytes(model.to_bytes())
