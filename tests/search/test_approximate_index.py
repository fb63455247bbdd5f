"""The index of large galleries, on random vectors and on a small gallery of synthetic people."""

from contextlib import nullcontext

import numpy as np
import pytest
import zarr

import morf_dist
from morf_dist.core.storage import StorageError
from morf_dist.enrolment import lookalikes
from morf_dist.enrolment.enrol import enroll
from morf_dist.execution.in_process import InProcess
from morf_dist.gallery.folder import Folder
from morf_dist.gallery.gallery import Gallery
from morf_dist.matching.indexed import as_code
from morf_dist.search import pool
from morf_dist.search.contents import StoredSegment
from morf_dist.search.index import approximate, inverted_lists
from morf_dist.search.index import stored as stored_index
from morf_dist.search.index.inverted_lists import InvertedLists, visits
from morf_dist.search.index.quantiser import learn_quantiser
from morf_dist.search.shard import Shard
from tests.gallery.kit import files
from tests.search.kit import PEOPLE, enrol, photo, probes, searcher

SOME = range(0, PEOPLE, 9)


@pytest.fixture(autouse=True)
def every_gallery_is_large(stored, monkeypatch):
    monkeypatch.setattr(pool, "FEWEST_APPROXIMATED", 50)
    # Far fewer than everybody, or an index that knew nothing would pass.
    monkeypatch.setattr(approximate, "LONGEST_SHORTLIST", 0)
    monkeypatch.setattr("morf_dist.calibration.runners_up.NEAREST", 6)


def answers(gallery, people=SOME, **options):
    return list(searcher(gallery, **options).identify(probes(people), top_k=2))


def index_files(gallery):
    return {path: path.read_bytes() for path in gallery.glob("**/index/c.0")}


@pytest.mark.parametrize("offset, length", [(0, 64), (3, 64), (0, 250), (0, 63)])
def test_a_few_lists_hold_the_nearest_vector(offset, length, monkeypatch):
    """Some networks' embeddings lie far from the origin."""
    monkeypatch.setattr(inverted_lists, "REACH", 20)
    random, field = np.random.default_rng(0), (0, length)
    vectors = random.standard_normal((10_000, length)) + offset
    codes = as_code(vectors, 32 * length**0.5)
    quantiser = learn_quantiser(codes[2000:], [field], len(codes))
    lookups = as_code(vectors[:200] + 0.6 * random.standard_normal((200, length)), 200)
    queries = np.array([quantiser.query({field: each}) for each in lookups])
    visited = visits(quantiser, queries, len(codes))
    assert visited.shape[1] <= len(quantiser.centres) / 5 + 1
    index = InvertedLists(quantiser, [field], *quantiser.encode(codes))
    _, rows = index.search(queries, visited, 10)
    assert (rows == np.arange(200)[:, None]).any(axis=1).mean() > 0.95


def test_no_list_is_centred_on_a_few_people():
    random = np.random.default_rng(0)
    crowd, loners = random.standard_normal((1500, 3)), random.standard_normal((150, 128))
    codes = as_code(np.vstack([np.pad(crowd, ((0, 0), (0, 125))), loners]), 100)
    lists, _ = learn_quantiser(codes, [(0, 128)], len(codes)).encode(codes)
    assert lists.max() > 10
    assert np.bincount(lists).min() >= 15


@pytest.mark.parametrize("matcher", ["fused", "blocks", "network"])
def test_it_finds_whom_the_exact_scan_finds(gallery, matcher, monkeypatch):
    found = answers(gallery, matcher=matcher)
    assert len(index_files(gallery)) == 1 + len(Gallery.open(gallery).snapshot().segments)
    monkeypatch.setattr(pool, "FEWEST_APPROXIMATED", 1000)
    exact = answers(gallery, matcher=matcher)
    assert [r.candidates[0].subject for r in found] == [r.candidates[0].subject for r in exact]


def test_shards_change_nothing(gallery):
    people = [*SOME, 500, 501]
    assert answers(gallery, people, shards=3) == answers(gallery, people)


def test_a_stored_index_is_used_and_segments_are_read_as_probes_need_them(gallery, monkeypatch):
    before = answers(gallery)
    monkeypatch.delattr(stored_index, "learn_quantiser")
    monkeypatch.delattr(StoredSegment, "fit_rows")
    opened = searcher(gallery)
    [parts] = opened.pool.run(lambda r: r.ask_all(lambda shard, v: shard.stored(v)[1].parts))
    assert not any("whole" in vars(part.stored) for part in parts.values())
    assert list(opened.identify(probes(SOME), top_k=2)) == before
    assert not morf_dist.check(gallery).problems
    assert zarr.open_group(gallery, mode="r")["index"][:].tobytes() in index_files(gallery).values()


@pytest.mark.parametrize("damage", [lambda data: data[:-7], lambda data: data[:99] + data[:98:-1]])
def test_a_damaged_index_is_made_again(gallery, damage):
    before, sound = answers(gallery), index_files(gallery)
    for path, data in sound.items():
        path.write_bytes(damage(data))
    assert answers(gallery) == before
    assert index_files(gallery) == sound


def test_a_reader_who_cannot_write_still_searches(gallery, monkeypatch, caplog):
    def refuse(*_, **__):
        raise StorageError("read-only")

    monkeypatch.setattr(Folder, "write", refuse)
    assert [result.subject for result in answers(gallery)] == [f"p{n}" for n in SOME]
    assert "cannot be stored" in caplog.text


def test_an_open_index_follows_enrolment_edits_and_erasure(gallery):
    opened = searcher(gallery)

    def names():
        return [result.subject for result in opened.identify(probes([4, 8, 200]))]

    assert names() == ["p4", "p8", None]
    address = opened.gallery.directory().address("p4")
    [parts] = opened.pool.run(lambda r: r.ask_all(lambda shard, v: shard.stored(v)[1].parts))
    short_code = parts[address.segment].fits["short_code"][address.position].tobytes()
    assert any(short_code in data for data in files(gallery).values())
    enrol([200], gallery)
    morf_dist.rename(gallery, "p8", "eight")
    morf_dist.remove(gallery, ["p4"])
    assert names() == [None, "eight", "p200"]
    assert not any(short_code in data for data in files(gallery).values())


def test_an_entry_that_is_written_during_an_erasure_does_not_stay(gallery, monkeypatch):
    home, write = Gallery.open(gallery).directory().address("p4").segment, stored_index._write

    def late(folder, *arguments):
        if folder.location.endswith(home):
            morf_dist.remove(gallery, ["p4"])
        return write(folder, *arguments)

    monkeypatch.setattr(stored_index, "_write", late)
    assert [result.subject for result in answers(gallery, [4, 8])] == [None, "p8"]
    assert not (gallery / "segments" / home).exists()


def test_a_search_outlives_a_segment_that_it_has_yet_to_read(gallery, monkeypatch):
    describe, doomed = Shard.describe, ["p4"]

    def erasing(*arguments):
        if doomed:
            morf_dist.remove(gallery, [doomed.pop()])
        return describe(*arguments)

    monkeypatch.setattr(Shard, "describe", erasing)
    assert [result.subject for result in answers(gallery, [4, 8])] == [None, "p8"]


def test_an_outgrown_index_is_learned_again(gallery, monkeypatch):
    answers(gallery)
    before = index_files(gallery)
    monkeypatch.setattr("morf_dist.search.index.quantiser._GROWTH", 1)
    enrol([200], gallery)
    assert all(index_files(gallery)[path] != data for path, data in before.items())
    assert [result.subject for result in answers(gallery, [8, 200])] == ["p8", "p200"]


def test_enrolment_finds_lookalikes_through_it(gallery, monkeypatch):
    monkeypatch.delattr(lookalikes, "_Comparer")
    photos = [photo(4, (5, 0), "again"), photo(300), photo(301), photo(301, (5, 0), "twin")]
    done = morf_dist.enroll(photos, gallery, cluster="none")
    found = {frozenset([pair.subject, pair.other]) for pair in done.lookalikes}
    assert found == {frozenset(["again", "p4"]), frozenset(["twin", "p301"])}


def test_the_services_guard_finds_them_through_it_too(gallery, monkeypatch):
    monkeypatch.delattr("morf_dist.search.duplicates._compare")
    opened = searcher(gallery)
    options = {"connect": lambda _: nullcontext(InProcess())}
    with pytest.raises(lookalikes.LookalikeFound, match="'p4'"):
        guard = lookalikes.LookalikeGuard(opened.pool)
        enroll([photo(4, (5, 0), "again")], opened.gallery, guard=guard, **options)
