import itertools
import resource
import shutil

import pytest
import zarr

from morf_dist.api.upkeep import info
from morf_dist.cli import upkeep as commands
from morf_dist.core.errors import MorfError
from morf_dist.core.model import Model
from morf_dist.core.storage import write_bytes
from morf_dist.gallery.erasure import Removal
from morf_dist.gallery.errors import SegmentGone, UnfinishedErasure, UnknownPerson
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.health import check
from morf_dist.gallery.purge import begin_purge
from morf_dist.gallery.snapshot import Change
from tests.gallery.crashes import PROCESSES, killed_at, optimize_at, remove_at
from tests.gallery.kit import EVERY_TRACE, contents, enrol, expected, files, put, traces, uploads
from tests.s3 import s3_client

PHOTOS = {"Annabel/1.pgm": 1, "bob/with Annabel.pgm": 2, "cy/1.pgm": 3}


def through_zarr(store):
    for _, node in zarr.open_group(store, mode="r").members(max_depth=None):
        yield node[:].tobytes() if isinstance(node, zarr.Array) else str(dict(node.attrs)).encode()


def reported(store):
    """Whether `check` and `info` report an unfinished erasure."""
    health = check(Gallery.open(store))
    assert health.unfinished_erasure == bool(health.problems) == info(store)["unfinished_erasure"]
    return health.unfinished_erasure


def test_nothing_of_the_person_is_left(source, any_store):
    enrol(put(source, PHOTOS), any_store)
    assert traces(files(any_store).values(), "Annabel", 1) == EVERY_TRACE
    assert remove_at(any_store, "Annabel") == Removal(("Annabel",), (), ())
    assert not traces(files(any_store).values(), "Annabel", 1)
    assert contents(any_store) == expected(bob=[2], cy=[3])
    assert traces(files(any_store).values(), "bob", 2) == EVERY_TRACE


def test_no_array_holds_the_person_or_their_replaced_photo(source, store):
    enrol(put(source, PHOTOS), store)
    enrol(put(source, {"Annabel/1.pgm": 4}), store)
    assert [traces(through_zarr(store), "Annabel", seed) for seed in (1, 4)] == [EVERY_TRACE] * 2
    remove_at(store, "Annabel")
    assert [traces(through_zarr(store), "Annabel", seed) for seed in (1, 4)] == [set()] * 2


def test_their_photo_goes_even_from_a_row_that_had_it_under_the_wrong_name(source, store):
    enrol(put(source, {"bob/1.pgm": 1, "cy/1.pgm": 3, "di/1.pgm": 4}), store)
    enrol(put(source, {"bob/1.pgm": 2}), store)
    enrol(put(source, {"Annabel/1.pgm": 1}), store)
    remove_at(store, "Annabel")
    assert not traces(files(store).values(), "Annabel", 1)


def test_a_rerun_brings_them_back_only_when_asked(source, store):
    enrol(put(source, PHOTOS), store)
    remove_at(store, "Annabel")
    (source / "Annabel").rename(source / "renamed")
    summary = enrol(put(source, {"Annabel/new.pgm": 4}), store)
    assert ["--restore" in reject.reason for reject in summary.rejects] == [True, True]
    assert contents(store) == expected(bob=[2], cy=[3])
    assert not enrol(source, store, restore=True).rejects
    assert not enrol(put(source, {"Annabel/newer.pgm": 5}), store).rejects
    assert contents(store) == expected(Annabel=[4, 5], renamed=[1], bob=[2], cy=[3])


def test_an_unknown_name_is_reported_and_not_barred(source, store):
    enrol(put(source, {"bob.pgm": 2}), store, model=Model(trained_on=("bob",)))
    assert remove_at(store, "ann", "bob") == Removal(("bob",), ("ann",), in_model=("bob",))
    assert contents(store) == {}
    assert enrol(put(source, {"ann.pgm": 1}), store).added == 1


def test_a_search_under_way_is_told_to_move_on(source, store):
    enrol(put(source, PHOTOS), store)
    reader = Gallery.open(store)
    pinned = reader.snapshot().segments[reader.directory().address("Annabel").segment]
    remove_at(store, "Annabel")
    with pytest.raises(SegmentGone):
        reader.read(pinned)
    with pytest.raises(UnknownPerson):
        reader.person("Annabel")
    assert reader.person("bob").name == "bob"


def test_a_killed_writers_leftovers_go_too(source, tmp_path):
    enrol(put(source, {"bob/1.pgm": 2}), tmp_path / "start")
    put(source, {"Annabel/1.pgm": 1})
    found = set()
    for step in itertools.count(0, 3):
        store = shutil.copytree(tmp_path / "start", tmp_path / str(step))
        if not killed_at(step, enrol, source, store):
            break
        if "Annabel" not in contents(store):
            found |= traces(files(store).values(), "Annabel", 1)
        remove_at(store, "Annabel")
        assert not traces(files(store).values(), "Annabel", 1)
    assert found == EVERY_TRACE


def test_a_remove_killed_at_any_step_is_finished_by_the_next(source, tmp_path):
    enrol(put(source, PHOTOS), tmp_path / "start")
    outcomes = set()
    for step in itertools.count(0, 2):
        store = shutil.copytree(tmp_path / "start", tmp_path / str(step))
        if not killed_at(step, remove_at, store, "Annabel"):
            break
        outcomes.add(tuple(sorted(contents(store))))
        if "Annabel" not in contents(store) and traces(files(store).values(), "Annabel", 1):
            assert reported(store)
            if step % 4:
                assert optimize_at(store).finished_erasure
                assert not traces(files(store).values(), "Annabel", 1)
                assert not reported(store)
        assert remove_at(store, "Annabel").removed == ("Annabel",)
        assert not traces(files(store).values(), "Annabel", 1)
        assert contents(store) == expected(bob=[2], cy=[3])
        assert check(Gallery.open(store)).problems == ()
    assert outcomes == {("Annabel", "bob", "cy"), ("bob", "cy")}


def remove_without_room(store):
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
    with pytest.raises(UnfinishedErasure, match=r"erasure is unfinished.*File too large"):
        remove_at(store, "Annabel")


def test_an_erasure_that_finds_no_room_is_reported_until_it_is_done(source, store, capsys):
    enrol(put(source, PHOTOS), store)
    process = PROCESSES.Process(target=remove_without_room, args=(store,))
    process.start()
    process.join(60)
    assert process.exitcode == 0
    enrol(uploads(di=4), store)
    assert reported(store)
    with pytest.raises(MorfError, match="finish the erasure"):
        commands.check(str(store))
    commands.info(str(store))
    assert capsys.readouterr().err.count("erasure is unfinished") == 2
    assert optimize_at(store).finished_erasure
    assert not reported(store)
    assert not traces(files(store).values(), "Annabel", 1)


@pytest.mark.parametrize("evidence", ["tombstone", "note"])
def test_a_tombstone_or_a_note_alone_gets_a_retired_row_purged(source, store, evidence):
    enrol(put(source, PHOTOS), store)
    gallery = Gallery.open(store)
    snapshot, address = gallery.snapshot(), gallery.directory().address("Annabel")
    change = {
        "tombstone": Change(tombstones={gallery.tombstone("name", "Annabel"): 9}),
        "note": begin_purge(snapshot, [address.segment]),
    }
    assert gallery.commit(snapshot, snapshot.retiring([address]) | change[evidence])
    assert reported(store)
    remove_at(store, "somebody else")
    assert not reported(store)
    assert not traces(files(store).values(), "Annabel", 1)


def test_a_file_that_lands_after_its_segment_was_deleted_is_reported(store):
    enrol(uploads(Annabel=1), store)
    (chunk,) = store.glob("segments/*/crops/c.*")
    crop = chunk.read_bytes()
    remove_at(store, "Annabel")
    write_bytes(chunk, crop)
    assert reported(store)
    optimize_at(store)
    assert not traces(files(store).values(), "Annabel", 1)


def every_version(bucket):
    client = s3_client()
    for file in client.list_object_versions(Bucket=bucket)["Versions"]:
        found = client.get_object(Bucket=bucket, Key=file["Key"], VersionId=file["VersionId"])
        yield found["Body"].read()


def test_old_object_versions_go_too_despite_a_stale_profile(source, s3, monkeypatch):
    bucket, store = s3.removeprefix("s3://"), f"{s3}/Zoë's 100% #1"
    s3_client().put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    enrol(put(source, {"Annabel/1.pgm": 4}), store)
    enrol(put(source, PHOTOS), store)
    assert traces(every_version(bucket), "Annabel", 4) == EVERY_TRACE
    with monkeypatch.context() as patch:
        patch.setenv("AWS_PROFILE", "long-gone")
        remove_at(store, "Annabel")
    assert [traces(every_version(bucket), "Annabel", seed) for seed in (1, 4)] == [set()] * 2
    assert contents(store) == expected(bob=[2], cy=[3])


def test_locked_object_versions_fail_the_removal_until_they_are_released(source, s3):
    client, bucket = s3_client(), s3.removeprefix("s3://") + "-locked"
    client.create_bucket(Bucket=bucket, ObjectLockEnabledForBucket=True)
    enrol(put(source, {"Annabel/1.pgm": 1}), f"s3://{bucket}")
    enrol(put(source, {"Annabel/2.pgm": 2}), f"s3://{bucket}")
    versions = client.list_object_versions(Bucket=bucket)["Versions"]
    old = next(v for v in versions if "crops/c" in v["Key"] and not v["IsLatest"])
    locked = {"Bucket": bucket, "Key": old["Key"], "VersionId": old["VersionId"]}
    client.put_object_legal_hold(**locked, LegalHold={"Status": "ON"})
    with pytest.raises(MorfError, match=r"old object versions .* may still hold them"):
        remove_at(f"s3://{bucket}", "Annabel")
    assert reported(f"s3://{bucket}")
    client.put_object_legal_hold(**locked, LegalHold={"Status": "OFF"})
    optimize_at(f"s3://{bucket}")
    assert not reported(f"s3://{bucket}")
    assert not traces(every_version(bucket), "Annabel", 1)
