"""Runners-up, shared flaws and crowding."""

import numpy as np
import pytest

from morf_dist.calibration.normalisation import threshold_for
from morf_dist.calibration.pairs import EmbeddingScorer, pair_score
from morf_dist.calibration.profiles import find_profile
from morf_dist.calibration.runners_up import NEAREST, excess
from morf_dist.core.model import default_model
from morf_dist.core.person import Origin
from morf_dist.core.settings import Recipe
from morf_dist.evaluation.synthetic import synthetic_photo
from morf_dist.faces.cutting import cut_face
from morf_dist.matching.flaws import Flaws
from morf_dist.matching.network import NetworkMatcher, unit_rows
from morf_dist.matching.recogniser import Recogniser
from morf_dist.networks.dlib_resnet import DlibResNet
from morf_dist.training import degradations

PEOPLE = 500


def named(look_alikes=0, own=(), searches=2000):
    """Scores are exact, but for some look-alikes', which are two powers of ten too high."""
    random, count = np.random.default_rng(0), 0
    for _ in range(searches):
        scores = -np.log10(random.random(PEOPLE)) + 2 * (np.arange(PEOPLE) < look_alikes)
        nearest = sorted([*own, *scores], reverse=True)[:NEAREST]
        count += nearest[0] - excess(nearest, PEOPLE) > threshold_for(0.01, PEOPLE)
    return count / searches


def test_runners_up_hold_the_rate_among_look_alikes_and_cost_little_without():
    assert 0.004 < named() < 0.014
    assert named(look_alikes=50) < 0.03
    assert named(own=[5.5], searches=200) > 0.9
    assert named(own=[5.5] * 10, searches=200) > 0.9


def face(person, spoil=None):
    clean = cut_face(synthetic_photo(default_model(), person), np.eye(2, 3))
    if not spoil:
        return clean
    return cut_face(spoil(clean.crop, clean, np.random.default_rng(4)), np.eye(2, 3))


SPOILERS = {
    "blur": degradations.blurred,
    "noise": degradations.noisy,
    "covered_eyes": degradations.in_sunglasses,
    "covered_mouth": degradations.masked,
}


@pytest.mark.parametrize("flaw", SPOILERS)
def test_a_flaw_is_seen_and_does_not_make_strangers_one_person(flaw):
    faces = [face(person, SPOILERS[flaw]) for person in range(12)]
    assert min(getattr(Flaws.of(each.crop, 1), flaw) for each in faces) > 0.5
    assert getattr(Flaws.of(face(0).crop, 1), flaw) < 0.3
    recogniser = Recogniser(Recipe(), default_model())
    photos = recogniser.photos(faces[:4], [Origin("", "")] * 4)
    people = [recogniser.augmented(recogniser.fitted("", [photo])) for photo in photos]
    queries = recogniser.matcher.queries(faces[4:])
    scores = [pair_score(recogniser.matcher, q, p, 0.01)[0] for q in queries for p in people]
    assert np.mean(np.greater(scores, 2)) < 0.1


class Renamed(NetworkMatcher):
    def open(self, model):
        network = DlibResNet()
        network.name, network.stranger_distance, network.stranger_spread = "mine", 1.38, 0.045
        return network


def test_an_unknown_network_learns_its_strangers_from_the_gallery_but_not_from_repeats():
    matcher = Renamed(default_model())
    sample = unit_rows(np.random.default_rng(0).normal(1, 0.5, (32, 128)))
    truth = matcher.evidence_of(sample[:16] @ sample[16:].T).mean()
    first, later = (find_profile(matcher, sample[:count]) for count in (1, 32))
    assert abs(later.mean - truth) < 0.15 * abs(first.mean - truth)
    assert find_profile(matcher, sample[[0] * 5]).mean == first.mean


@pytest.mark.parametrize("kind", [NetworkMatcher, Renamed])
def test_stored_photos_are_scored_alike_in_bulk_and_above_a_floor(kind):
    matcher = kind(default_model())
    embeddings = matcher.embed([face(person) for person in (0, *range(20))])
    scorer = EmbeddingScorer(matcher, embeddings[1:])
    rows = scorer.prepare(embeddings)
    scores = scorer.scores(rows, rows)
    np.testing.assert_allclose(scores, scores.T, atol=1e-3)
    assert scores[0, 1] > 10 and np.triu(scores[1:, 1:], 1).max() < threshold_for(0.01, 190)
    left, right, found = scorer.above(rows[:5], rows[5:], 0)
    np.testing.assert_array_equal([left, right], np.nonzero(scores[:5, 5:] > 0))
    np.testing.assert_allclose(found, scores[left, 5 + right], atol=1e-3)
    assert len(found)
