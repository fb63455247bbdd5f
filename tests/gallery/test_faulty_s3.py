"""The gallery on a server that fails, delays and repeats requests."""

import pytest

from morf_dist.core import outages
from morf_dist.core.storage import Unavailable
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.health import check
from tests.benchmarks.faulty_s3 import faulty_run
from tests.faulty_proxy import in_turn
from tests.gallery.crashes import optimize_at
from tests.gallery.kit import contents, enrol, expected, uploads


@pytest.mark.parametrize(
    "fault", ["land late", "lose the answer", "409 ConditionalRequestConflict"]
)
def test_a_commit_whose_answer_misleads_loses_nobody(s3, proxy, fault):
    enrol(uploads(ann=1, bob=2), s3)
    proxy.plan = in_turn("PUT", fault, path="/log/0")
    assert optimize_at(s3).segments_after == 1
    proxy.land()
    assert proxy.faults[fault]
    assert (contents(s3), check(Gallery.open(s3)).problems) == (expected(ann=[1], bob=[2]), ())


def test_a_commit_of_unknown_outcome_fails_and_keeps_its_segment(s3, proxy, monkeypatch):
    enrol(uploads(ann=1), s3)
    monkeypatch.setattr("tests.faulty_proxy.LATENESS", 10**9)
    monkeypatch.setattr(outages, "PATIENCE", 0)
    proxy.plan = in_turn("PUT", "land late", path="/log/0")
    with pytest.raises(Unavailable):
        enrol(uploads(bob=2), s3)
    proxy.land()
    assert contents(s3) == expected(ann=[1], bob=[2])


def test_a_listed_segment_is_never_deleted(store):
    enrol(uploads(ann=1), store)
    gallery = Gallery.open(store)
    gallery.delete(gallery.snapshot().segments)
    assert contents(store) == expected(ann=[1])


@pytest.mark.parametrize("seed", range(3))
def test_concurrent_jobs_lose_and_double_nobody(s3, proxy, seed):
    faulty_run(s3, proxy, seed)
    assert proxy.faults
