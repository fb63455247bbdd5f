"""What the packaged calibration is fitted with, on made-up embeddings."""

import numpy as np

from morf_dist.calibration.profiles import UNKNOWN, find_profile
from morf_dist.core.face import HEIGHT, WIDTH
from morf_dist.core.model import default_model
from morf_dist.matching.flaws import Flaws
from morf_dist.matching.network import NetworkMatcher, unit_rows
from morf_dist.training import tails
from morf_dist.training.profiles import fit_profiles
from morf_dist.training.reference import ORIGINAL, Reference

PEOPLE, NOISE = 600, Flaws._fields.index("noise")


def test_it_finds_a_dense_group_and_a_shared_flaw_and_keeps_no_face(monkeypatch):
    monkeypatch.setattr(tails, "_GALLERIES", 2)
    random, people = np.random.default_rng(0), np.tile(np.arange(PEOPLE), 2)
    sources = np.where(np.arange(2 * PEOPLE) < PEOPLE, ORIGINAL, people // 50)
    dense, flaws = people % 8 == 0, np.zeros((2 * PEOPLE, len(Flaws._fields)))
    flaws[:, NOISE] = (sources != ORIGINAL) & (sources % 2 == 0)
    vectors = random.standard_normal((2 * PEOPLE, 128))
    vectors[:, 0] += 8 * dense
    vectors[:, 1] += 6 * flaws[:, NOISE]
    units, matcher = unit_rows(vectors).astype(np.float32), NetworkMatcher(default_model())
    crops = random.integers(256, size=(2 * PEOPLE, HEIGHT, WIDTH), dtype=np.uint8)
    conditions = np.zeros((2 * PEOPLE, 3))
    reference = Reference(people, sources, crops, conditions, flaws, {matcher.network: units})

    fitted = fit_profiles(reference, [matcher])
    crowding = find_profile(matcher, np.empty(0), fitted).crowding
    attraction = crowding(units[:PEOPLE])
    assert attraction[dense[:PEOPLE]].mean() > attraction[~dense[:PEOPLE]].mean() + 0.5
    assert (unit_rows(units - crowding.mean) @ crowding.directions.T).max() < 0.8
    shared = fitted.part(UNKNOWN)["shared_flaws"]
    assert shared[NOISE, 1 + NOISE] == shared.max() > 1
