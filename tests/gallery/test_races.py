"""Another writer gets in between a task and its commit."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from morf_dist.core.errors import UsageError
from morf_dist.gallery.drafts import PATIENCE
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.health import check
from morf_dist.gallery.merging import merge
from tests.gallery.crashes import PROCESSES, optimize_at, remove_at
from tests.gallery.kit import Meanwhile, contents, enrol, expected, files, traces, uploads


def test_only_the_person_in_conflict_is_done_again(any_store):
    enrol(uploads(ann=1), any_store)
    executor = Meanwhile(lambda: enrol(uploads(ann=2), any_store))
    summary = enrol(uploads(ann=3, bob=4, cy=5, di=6), any_store, executor)
    assert executor.tasks == [["ann", "bob"], ["ann", "cy"], ["di"]]
    assert (summary.added, summary.new_people) == (4, 3)
    assert contents(any_store) == expected(ann=[1, 2, 3], bob=[4], cy=[5], di=[6])
    assert check(Gallery.open(any_store)).leftovers == 0


def test_two_first_enrolments_of_the_same_photos_store_them_once(store):
    summary = enrol(uploads(ann=1), store, Meanwhile(lambda: enrol(uploads(ann=1), store)))
    assert (summary.added, summary.unchanged) == (0, 1)
    assert contents(store) == expected(ann=[1])


def test_a_first_enrolment_that_loses_to_other_settings_is_refused(store):
    with pytest.raises(UsageError, match="lights 3, not 2"):
        enrol(uploads(ann=1), store, Meanwhile(lambda: enrol(uploads(bob=2), store, lights=3)))
    assert contents(store) == expected(bob=[2])
    assert not traces(files(store).values(), "Nobody", 1)


@pytest.mark.parametrize("restore", [False, True])
@pytest.mark.parametrize("committed", [False, True])
def test_a_racing_writer_does_not_bring_back_the_removed(store, restore, committed):
    enrol(uploads(Annabel=1) if committed else uploads(zoe=9), store)

    def erase():
        assert remove_at(store, "Annabel").removed == ("Annabel",)
        assert not traces(files(store).values(), "Annabel", 2)

    summary = enrol(uploads(Annabel=2, bob=3, cy=4), store, Meanwhile(erase), restore=restore)
    assert [reject.subject for reject in summary.rejects] == ["Annabel"]
    assert contents(store).keys() - {"zoe"} == {"bob", "cy"}
    assert not traces(files(store).values(), "Annabel", 2)


def test_a_writer_whose_draft_no_remove_has_seen_is_stopped_at_its_commit(store, tmp_path):
    enrol(uploads(Annabel=1), store)

    def erase_unseen():
        (draft,) = {*(store / "segments").glob("1*")} - old
        draft.rename(tmp_path / "hidden")
        remove_at(store, "Annabel")
        (tmp_path / "hidden").rename(draft)

    old = {*(store / "segments").glob("1*")}
    enrol(uploads(alias=1, bob=3, cy=4), store, Meanwhile(erase_unseen))
    assert contents(store) == expected(bob=[3], cy=[4])
    assert not traces(files(store).values(), "Annabel", 1)


def test_optimize_spares_a_live_writers_draft(store):
    enrol(uploads(ann=1, bob=2), store)
    executor = Meanwhile(lambda: optimize_at(store))
    enrol(uploads(cy=3), store, executor)
    assert executor.tasks == [["cy"]]
    assert contents(store) == expected(ann=[1], bob=[2], cy=[3])


def test_a_writer_wrongly_taken_for_dead_only_repeats_its_work(store, monkeypatch):
    enrol(uploads(ann=1), store)
    monkeypatch.setattr("morf_dist.gallery.drafts.PATIENCE", -PATIENCE)
    executor = Meanwhile(lambda: optimize_at(store))
    enrol(uploads(bob=2), store, executor)
    assert executor.tasks == [["bob"], ["bob"]]
    assert contents(store) == expected(ann=[1], bob=[2])


def test_a_merge_of_outdated_segments_is_thrown_away(store):
    enrol(uploads(ann=1, bob=2, cy=3), store)
    gallery = Gallery.open(store)
    outdated = list(gallery.snapshot().segments.values())
    enrol(uploads(ann=4), store)
    assert merge(gallery, outdated) is None
    assert contents(store) == expected(ann=[1, 4], bob=[2], cy=[3])
    assert check(gallery).leftovers == 0


def churn(store, writer):
    for turn in range(4):
        seed = 100 * writer + 10 * turn
        enrol(
            uploads(shared=seed, **{f"w{writer}t{turn}": seed + 1, f"Gone{seed}": seed + 2}), store
        )
        remove_at(store, f"Gone{seed}")
        optimize_at(store)


def test_concurrent_processes_all_land(store):
    writers = [PROCESSES.Process(target=churn, args=(store, n)) for n in range(3)]
    for process in writers:
        process.start()
    for process in writers:
        process.join(120)
        process.kill()
    assert [process.exitcode for process in writers] == [0, 0, 0]
    seeds = {f"w{n}t{turn}": 100 * n + 10 * turn for n in range(3) for turn in range(4)}
    own = {name: [seed + 1] for name, seed in seeds.items()}
    assert contents(store) == expected(shared=seeds.values(), **own)
    assert not any(b"Gone" in data for data in files(store).values())
    assert check(Gallery.open(store)).problems == ()


def test_threads_that_share_a_gallery_all_land(store):
    enrol(uploads(ann=0), store)
    gallery = Gallery.open(store)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: enrol(uploads(ann=seed), gallery), range(1, 9)))
    assert contents(store) == expected(ann=range(9))
