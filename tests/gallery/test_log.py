import shutil

import pytest

from morf_dist.core.errors import MorfError
from morf_dist.gallery.errors import Damaged
from morf_dist.gallery.folder import Folder
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.log import Log, manifest_name
from morf_dist.gallery.snapshot import Change, SegmentInfo
from tests.gallery.kit import enrol, files, uploads


def filled(folder, commits):
    log = Log(Folder(str(folder)))
    for n in range(commits):
        key = f"{n:04}"
        assert log.commit(log.latest(), Change({key: SegmentInfo(key, 1, 1, 0)}))
    return log


def test_a_reader_sees_every_version_whenever_it_last_looked(tmp_path):
    writer, reader = Log(Folder(str(tmp_path))), Log(Folder(str(tmp_path)))
    for n in range(1, 40):
        segments = {str(n): SegmentInfo(str(n), 2, 2, 0, (1,)), str(n - 3): None}
        writer.commit(writer.latest(), Change(segments, {str(n): n, str(n - 1): None}, {"n": n}))
        for log in (Log(Folder(str(tmp_path))), *([reader] if n % 7 == 0 else [])):
            snapshot = log.latest()
            assert list(snapshot.segments) == [str(k) for k in range(max(1, n - 2), n + 1)]
            assert (snapshot.version, snapshot.people) == (n, min(n, 3))
            assert (snapshot.tombstones, snapshot.settings) == ({str(n): n}, {"n": n})


def test_opening_reads_a_few_manifests_and_the_log_is_not_quadratic(tmp_path):
    filled(tmp_path, 200)
    assert sum(data.count(b'"people"') for data in files(tmp_path).values()) < 200 * 5
    for version in set(range(1, 201)) - {128, 192, 200}:
        (tmp_path / manifest_name(version) / "zarr.json").write_bytes(b"unreadable")
    assert Log(Folder(str(tmp_path))).latest().people == 200


def test_of_two_writers_on_one_version_one_wins(any_store):
    first, second = Log(Folder(any_store)), Log(Folder(any_store))
    bases = first.latest(), second.latest()
    assert first.commit(bases[0], Change(settings={"winner": 1}))
    assert not second.commit(bases[1], Change(settings={"winner": 2}))
    assert second.latest().settings == {"winner": 1}


def test_a_lost_manifest_never_gives_an_older_version(any_store):
    filled(any_store, 6)
    (Folder(any_store) / manifest_name(1)).delete()
    (Folder(any_store) / manifest_name(2)).delete()
    assert Log(Folder(any_store)).latest().people == 6
    (Folder(any_store) / manifest_name(4)).delete()
    with pytest.raises(Damaged, match=f"{manifest_name(4)}/zarr.json is missing"):
        Log(Folder(any_store)).latest()


def test_an_open_gallery_follows_settings_and_notices_its_replacement(store):
    enrol(uploads(ann=1), store)
    gallery = Gallery.open(store)
    assert gallery.snapshot() is gallery.snapshot()
    Gallery.open(store).store_setting("blocks", {"slope": 1.5})
    assert gallery.snapshot().settings == {"blocks": {"slope": 1.5}}
    shutil.rmtree(store)
    enrol(uploads(bob=2), store)
    with pytest.raises(MorfError, match="replaced by another gallery"):
        gallery.snapshot()
