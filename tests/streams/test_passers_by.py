"""How a track's looks become a name, with a search whose scores are given."""

from concurrent.futures import Executor, Future
from itertools import chain, repeat

import numpy as np
import pytest
from scipy.special import ndtr

from morf_dist.core.results import Candidate, Result
from morf_dist.faces.cutting import cut_face
from morf_dist.search.passers_by import PassersBy, share
from morf_dist.search.pooling import pooled
from tests.streams.films import face

FACES = [cut_face(face(person), np.eye(2, 3)) for person in (50, 1)]


class AtOnce(Executor):
    def submit(self, function, *arguments):
        future = Future()
        future.set_result(function(*arguments))
        return future


class Scripted:
    """A calibrated gallery in which Ada gets each of `scores` in turn, and is the best."""

    def __init__(self, scores, people=1):
        self.scores, self.people = iter(scores), people

    def identify_batch(self, probes, *, top_k, fpir):
        self.score = next(self.scores)
        return [[self.verify("Ada", probes[0], fpir=fpir / self.people)]]

    def verify(self, subject, probe, *, fpir):
        return look(self.score, -np.log10(fpir))


def look(score, threshold, quality=1.0, others=()):
    candidates = sorted([Candidate("Ada", score), *others], key=lambda each: -each.score)
    best = candidates[0]
    name = best.subject if best.score > threshold else None
    return Result("video", name, best.score, threshold, tuple(candidates), quality=quality)


def stand(search, frames, fpir=0.01, cut=None):
    """The results for someone who stands in the picture, at five frames a second."""
    people = PassersBy(search, AtOnce(), "video", 1, fpir)
    for frame in range(frames):
        seen = FACES[cut is not None and frame >= cut]
        yield from people.see([seen], frame, frame / 5)


def test_the_shares_add_up_to_the_rate():
    assert 0.999 < sum(map(share, range(1000))) < 1


@pytest.mark.parametrize("correlation", [0, 0.5, 0.9])
def test_the_rate_holds_for_each_passer_by_however_their_looks_agree(correlation):
    random, named = np.random.default_rng(0), 0
    for _ in range(300):
        own, each = random.normal(), random.normal(size=30)
        normal = correlation**0.5 * own + (1 - correlation) ** 0.5 * each
        named += any(r.subject for r in stand(Scripted(-np.log10(ndtr(normal))), 30, fpir=0.2))
    assert 0.05 < named / 300 < 0.2


def test_looks_that_agree_give_a_name_that_none_gives_alone():
    results = list(stand(Scripted(repeat(2.42)), 3))
    assert [result.subject for result in results] == [None, None, "Ada"]
    assert all((result.score > result.threshold) == bool(result.subject) for result in results)


def test_one_lucky_look_among_poor_ones_gives_no_name():
    assert not any(r.subject for r in stand(Scripted(chain([1, 1, 3], repeat(1))), 20))


def test_poor_frames_count_for_little():
    good = look(3, 2)
    assert pooled(good, [look(0, 2)] * 3).subject is None
    assert pooled(good, [look(0, 2, quality=0.1)] * 3).subject == "Ada"


def test_each_person_has_their_own_evidence():
    of_bo = look(0, 2, others=[Candidate("Bo", 1.9)])
    assert pooled(look(3, 2), [of_bo]).subject is None
    assert pooled(look(0, 2, others=[Candidate("Bo", 3)]), [of_bo]).subject == "Bo"


def test_earlier_looks_never_name_a_face_that_has_no_evidence_itself():
    assert pooled(look(1.9, 2), [look(9, 2)] * 5).subject is None


@pytest.mark.parametrize(("cut", "poor_looks"), [(3, 3), (None, 8)])
def test_poor_looks_are_forgotten_at_a_cut_and_in_time(cut, poor_looks):
    results = list(stand(Scripted(chain([-3] * poor_looks, repeat(3))), 30, cut=cut))
    assert results[poor_looks].subject == "Ada"


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([9, 3.5, 3.5], [(0, 1, "Ada"), (5, 1, "Ada"), (10, 1, "Ada")]),
        ([9, 0, 9, 9], [(0, 1, "Ada"), (6, 1, "Ada"), (11, 1, "Ada")]),
        ([9], [(0, 1, "Ada"), (6, 2, None), (7, 2, None), (9, 2, None), (11, 2, None)]),
    ],
    ids=["kept one to one", "one poor look is forgiven", "two end the track"],
)
def test_a_name_is_kept_only_on_evidence(scores, expected):
    results = stand(Scripted(chain(scores, repeat(0)), people=1000), 13)
    assert [(r.frame, r.track, r.subject) for r in results] == expected
