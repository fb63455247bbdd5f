"""Searching, on synthetic people."""

import pytest

import morf_dist
from morf_dist.core.errors import MorfError, UsageError
from morf_dist.gallery.errors import UnknownPerson
from morf_dist.inputs.sources import Entry
from morf_dist.matching.fused import Fused
from morf_dist.search import partial_gallery, ranking
from morf_dist.search.pool import plan
from tests.search.kit import PEOPLE, enrol, photo, probes, searcher

OUTSIDE_THE_COHORT = 315


@pytest.mark.parametrize("matcher", ["fused", "blocks"])
def test_the_fast_path_finds_whom_the_exhaustive_search_finds(stored, matcher, monkeypatch):
    # Shorter than the gallery, or even an index that knew nothing would offer everybody.
    monkeypatch.setattr(ranking, "LONGEST_SHORTLIST", 10)
    some = probes(range(0, PEOPLE, 9))
    fast = list(searcher(stored, matcher=matcher).identify(some))
    exhaustive = list(searcher(stored, matcher=matcher, exhaustive=True).identify(some))
    assert [r.subject for r in fast] == [r.subject for r in exhaustive] == [p.subject for p in some]
    assert all(len({c.subject for c in result.candidates}) == 5 for result in fast + exhaustive)


def test_shards_change_nothing_on_the_fast_path(stored):
    some = probes([*range(8), 500, 501])
    assert list(searcher(stored, shards=3).identify(some)) == list(searcher(stored).identify(some))


def test_a_shard_may_hold_one_person_or_nobody(gallery):
    enrol([200], gallery)
    some = probes([3, 200, 500])
    results = list(searcher(gallery, shards=16).identify(some))
    assert [result.subject for result in results] == ["p3", "p200", None]
    assert results == list(searcher(gallery).identify(some))


def test_strangers_are_unknown(stored):
    results = list(searcher(stored).identify(probes(range(1000, 1040))))
    assert sum(result.subject is not None for result in results) <= 2
    assert all(result.candidates and not result.error for result in results)


def test_verify_gives_the_score_of_a_search_and_a_lower_threshold(stored):
    pool, [probe] = searcher(stored), probes([41])
    [found], claimed = pool.identify([probe]), pool.verify("p41", probe)
    assert (claimed.subject, claimed.score) == ("p41", found.score)
    assert claimed.threshold == pytest.approx(2) and found.threshold > 3.9
    assert pool.verify("p42", probe).subject is None
    with pytest.raises(UnknownPerson):
        pool.verify("nobody", probe)


@pytest.mark.parametrize("matcher", ["fused", "eigenfaces"])
def test_a_single_verification_gives_what_an_open_gallery_gives(gallery, matcher):
    enrol([OUTSIDE_THE_COHORT], gallery)
    [probe] = probes([OUTSIDE_THE_COHORT])
    for name in (probe.subject, "p41"):
        alone = morf_dist.verify(gallery, name, probe, matcher=matcher, cluster="none")
        assert alone == searcher(gallery, matcher=matcher).verify(name, probe)


def test_verifying_loads_only_part_of_a_large_gallery_and_follows_changes(gallery, monkeypatch):
    monkeypatch.setattr(partial_gallery, "MOST_LOADED_WHOLE", 50)
    enrol([OUTSIDE_THE_COHORT], gallery)
    pool, [probe] = searcher(gallery, only=["p41"]), probes([41])
    assert pool.pool.photos == PEOPLE
    assert pool.verify("p41", probe).subject == "p41"
    morf_dist.remove(gallery, ["p41"])
    with pytest.raises(UnknownPerson):
        pool.verify("p41", probe)


def test_a_running_pool_follows_the_gallery_and_a_trial_foretells_a_removal(gallery):
    pool, some = searcher(gallery, shards=2), probes([2, 201])
    known, unknown = pool.trials(some)
    assert (known.result.subject, unknown.result.subject) == ("p2", None)
    morf_dist.remove(gallery, ["p2"])
    assert list(pool.identify(some[:1])) == [known.as_stranger]
    enrol([201], gallery)
    assert [result.subject for result in pool.identify(some)] == [None, "p201"]


def test_a_gallery_of_one_works_and_an_emptied_one_names_nobody(tmp_path):
    enrol([1], tmp_path)
    pool = searcher(tmp_path)
    assert [result.subject for result in pool.identify(probes([1, 2, 3]))] == ["p1", None, None]
    morf_dist.remove(tmp_path, ["p1"])
    [result] = pool.identify(probes([1]))
    assert (result.subject, result.candidates, result.error) == (None, (), None)


def test_a_bad_probe_keeps_its_place(stored):
    results = list(searcher(stored).identify([photo(3), Entry("junk", data=b"junk"), photo(4)]))
    assert [result.subject for result in results] == ["p3", None, "p4"]
    assert [bool(result.error) for result in results] == [False, True, False]


def test_a_matcher_whose_embeddings_are_missing_is_refused(tmp_path):
    enrol([1], tmp_path, matcher="blocks")
    with pytest.raises(UsageError, match="needs embeddings"):
        searcher(tmp_path, matcher="resnet")


def test_the_pool_is_sized_from_the_gallery_and_the_cluster():
    assert plan(photos=100, bytes_each=5000, cores=8, memory=10**10, shards=None) == (1, 8)
    assert plan(photos=10**6, bytes_each=5000, cores=2, memory=10**10, shards=None) == (2, 1)
    with pytest.raises(MorfError, match="memory"):
        plan(photos=10**8, bytes_each=5000, cores=2, memory=10**10, shards=None)


class MyFused(Fused):
    pass


@pytest.mark.parametrize("name", ["morf_dist.matching.fused:Fused", f"{__name__}:MyFused"])
def test_a_matcher_keeps_its_index_and_calibration_under_any_name(stored, name):
    some, spelled = probes([3, 4, 500]), searcher(stored, matcher=name)
    assert spelled._indexed
    assert list(spelled.identify(some)) == list(searcher(stored).identify(some))
