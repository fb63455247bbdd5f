"""A backup or another gallery takes the place of one that is open."""

import shutil

import pytest

from morf_dist.core.storage import write_bytes
from morf_dist.gallery.errors import Replaced
from morf_dist.gallery.folder import Folder
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.health import check
from morf_dist.gallery.snapshot import Change
from tests.gallery.kit import Meanwhile, contents, enrol, expected, files, uploads


def restore(backup, location):
    Folder(str(location)).delete()
    for name, data in backup.items():
        write_bytes(f"{location}/{name}", data)


def backup_and_more(store):
    enrol(uploads(ann=1), store)
    backup = files(store)
    enrol(uploads(bob=2), store)
    return backup


def test_a_restored_backup_is_noticed_at_any_version(any_store):
    backup = backup_and_more(any_store)
    gallery = Gallery.open(any_store)
    base = gallery.snapshot()
    restore(backup, any_store)
    for version in (1, 2, 3, 4):
        with pytest.raises(Replaced, match="open it again"):
            gallery.snapshot()
        with pytest.raises(Replaced):
            gallery.commit(base, Change(settings={"stale": True}))
        fresh = Gallery.open(any_store)
        assert fresh.snapshot().version == version
        fresh.store_setting("later", version)


def test_a_copy_of_the_same_history_is_no_replacement(store):
    backup_and_more(store)
    gallery = Gallery.open(store)
    gallery.snapshot()
    enrol(uploads(cy=3), store)
    restore(files(store), store)
    assert gallery.names() == ["ann", "bob", "cy"]


def test_a_writer_notices_that_its_own_commit_was_undone(store):
    enrol(uploads(ann=1), store)
    backup, gallery = files(store), Gallery.open(store)
    gallery.store_setting("mine", 1)
    restore(backup, store)
    with pytest.raises(Replaced):
        gallery.snapshot()


def test_a_link_that_is_turned_to_a_backup_is_noticed(store, tmp_path):
    restore(backup_and_more(store), tmp_path / "backup")
    (link := tmp_path / "current").symlink_to(store)
    gallery = Gallery.open(link)
    gallery.snapshot()
    link.unlink()
    link.symlink_to(tmp_path / "backup")
    with pytest.raises(Replaced):
        gallery.snapshot()


def test_a_deleted_gallery_is_noticed(store):
    enrol(uploads(ann=1), store)
    gallery = Gallery.open(store)
    shutil.rmtree(store)
    with pytest.raises(Replaced, match="deleted"):
        gallery.snapshot()


def test_an_enrolment_does_not_commit_onto_a_backup(store):
    backup = backup_and_more(store)
    with pytest.raises(Replaced):
        enrol(uploads(cy=3), store, Meanwhile(lambda: restore(backup, store)))
    assert files(store) == backup


def test_a_commit_that_waited_out_a_restore_is_withdrawn(s3, proxy):
    backup = backup_and_more(store := f"{s3}/gallery")

    def restore_first(method, path):
        if method == "PUT":
            proxy.plan = lambda *_: None
            restore(backup, store)

    proxy.plan = restore_first
    with pytest.raises(Replaced):
        Gallery.open(store).store_setting("stale", True)
    assert (contents(store), check(Gallery.open(store)).problems) == (expected(ann=[1]), ())
