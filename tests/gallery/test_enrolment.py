import os
import shutil
from contextlib import nullcontext

import numpy as np
import pytest

from morf_dist.core.errors import UsageError
from morf_dist.core.model import Model
from morf_dist.enrolment.enrol import Enrolment, enroll
from morf_dist.execution.in_process import InProcess
from morf_dist.gallery.errors import NoGallery
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.sources import Entry, list_source
from tests.gallery.kit import (
    SETTINGS,
    FirstPixels,
    Meanwhile,
    contents,
    enrol,
    expected,
    files,
    pgm,
    photo,
    pixels,
    put,
)


def rerun_is_idle(source, store):
    """Enrols with no settings and no executor: that works only if every file is recognised."""
    summary = enroll(list_source(source, labelled=True), store, connect=None)
    return summary.unchanged > 0 and not (summary.added or summary.replaced or summary.rejects)


def test_people_come_back_as_they_were_made(source, any_store):
    summary = enrol(put(source, {"ann/1.pgm": 1, "ann/2.pgm": 2, "007.pgm": 3}), any_store)
    assert summary == Enrolment(added=3, new_people=2, people=2)
    gallery = Gallery.open(any_store)
    ann = gallery.person("ann")
    assert np.array_equal([p.crop for p in ann.photos], [pixels(1), pixels(2)])
    assert np.array_equal(ann.photos[1].embedding, pixels(2)[1, :16])
    assert np.array_equal(ann.fits[0].state, (pixels(1)[0] / 2 + pixels(2)[0] / 2))
    assert np.array_equal(gallery.images("ann"), [[pixels(2) + 1, pixels(2) + 2]])
    assert gallery.names() == ["007", "ann"]


def test_a_source_on_s3(s3, store):
    enrol(put(f"{s3}/photos", {"ann/1.pgm": 1, "bob/1.pgm": 2}), store)
    assert rerun_is_idle(f"{s3}/photos", store)
    enrol(put(f"{s3}/photos", {"ann/1.pgm": 3}), store)
    assert contents(store) == expected(ann=[3], bob=[2])


def test_without_images_none_are_stored(source, store):
    enrol(put(source, {"ann.pgm": 1}), store, images=False)
    assert Gallery.open(store).images("ann") is None
    assert not any("images" in path for path in files(store))


def test_a_rerun_from_another_folder_or_a_link_does_nothing(source, store, tmp_path, monkeypatch):
    enrol(put(source, {"ann/1.pgm": 1, "bob.pgm": 2}), store)
    before = files(store)
    (tmp_path / "link").symlink_to(source)
    monkeypatch.chdir(source / "ann")
    assert rerun_is_idle("..", store)
    assert rerun_is_idle(tmp_path / "link", store)
    assert files(store) == before


def test_a_new_photo_joins_its_person_though_the_first_is_gone(source, store, tmp_path):
    enrol(put(source, {"ann/1.pgm": 1, "bob/1.pgm": 2}), store)
    shutil.rmtree(source)
    summary = enrol(put(tmp_path / "later", {"ann/1.pgm": 3}), store)
    assert summary == Enrolment(added=1, people=2)
    assert contents(store) == expected(ann=[1, 3], bob=[2])


def test_a_changed_file_replaces_its_old_self(source, store):
    enrol(put(source, {"ann/1.pgm": 1, "ann/2.pgm": 2}), store)
    assert enrol(put(source, {"ann/1.pgm": 3}), store) == Enrolment(0, 1, 1, people=1)
    assert contents(store) == expected(ann=[2, 3])
    assert len(Gallery.open(store).segments.children()) == 1 + len(["zarr.json"])


@pytest.mark.parametrize("content", [b"not a photo", pgm(pixels(0) * 0), photo(2)])
def test_a_file_that_changes_for_the_worse_keeps_its_old_self(source, store, content):
    enrol(put(source, {"ann/1.pgm": 1, "bob/1.pgm": 2}), store)
    (source / "ann/1.pgm").write_bytes(content)
    summary = enrol(put(source, {"ann/2.pgm": 3}), store)
    assert [reject.path for reject in summary.rejects] == [str(source / "ann/1.pgm")]
    assert contents(store) == expected(ann=[1, 3], bob=[2])


def test_a_moved_source_is_known_by_content_and_then_by_its_new_place(source, store, tmp_path):
    enrol(put(source, {"ann/1.pgm": 1, "bob/1.pgm": 2}), store)
    moved = source.rename(tmp_path / "moved")
    assert enrol(moved, store) == Enrolment(unchanged=2, people=2)
    assert rerun_is_idle(moved, store)
    enrol(put(moved, {"ann/1.pgm": 3}), store)
    assert contents(store) == expected(ann=[3], bob=[2])


def test_renumbered_files_lose_nothing(source, store):
    enrol(put(source, {"ann/1.pgm": 1, "ann/2.pgm": 2}), store)
    summary = enrol(put(source, {"ann/1.pgm": 3, "ann/2.pgm": 1, "ann/3.pgm": 2}), store)
    assert (summary.added, summary.replaced) == (1, 0)
    assert contents(store) == expected(ann=[1, 2, 3])
    assert rerun_is_idle(source, store)


def test_a_copy_under_one_name_is_stored_once_and_never_rewritten(source, store):
    assert enrol(put(source, {"ann/1.pgm": 1, "ann/copy.pgm": 1}), store).added == 1
    before = files(store)
    assert enrol(source, store) == Enrolment(unchanged=2, people=1)
    assert files(store) == before


@pytest.mark.parametrize("between", [0, 40])
def test_one_photo_under_two_names_is_reported(source, store, between):
    others = {f"b{n}.pgm": 100 + n for n in range(between)}
    put(source, {"ann/1.pgm": 1, **others, "zoe/1.pgm": 1, "zoe/2.pgm": 2})
    for _ in range(2):
        (reject,) = enrol(source, store).rejects
        assert (reject.path, reject.subject) == (str(source / "zoe/1.pgm"), "zoe")
        assert "enrolled as 'ann'" in reject.reason
        assert contents(store).items() >= expected(ann=[1], zoe=[2]).items()


def test_a_file_moved_to_another_person_is_reported_and_stays(source, store):
    enrol(put(source, {"ann/1.pgm": 1}), store)
    (source / "ann").rename(source / "bob")
    (reject,) = enrol(source, store).rejects
    assert "`morf rename` 'ann'" in reject.reason
    assert contents(store) == expected(ann=[1])


def test_a_path_reused_for_another_person_takes_nothing_from_the_first(source, store):
    for name, seed in (("ann", 1), ("bob", 2)):
        put(source, {"capture.pgm": seed})
        enrol(list(list_source(source / "capture.pgm", labelled=True, subject=name)), store)
    assert contents(store) == expected(ann=[1], bob=[2])


def test_photos_that_come_as_bytes_always_join(store):
    enrol([Entry("upload", "Zoë", data=photo(1))], store)
    gallery = Gallery.open(store)
    for seed in (2, 2):
        enrol([Entry("upload", "Zoe\u0308", data=photo(seed))], gallery)
    assert contents(store) == expected(Zoë=[1, 2])
    assert gallery.snapshot().version == 2


def test_a_rejected_file_is_reported_on_each_run_and_rewrites_nothing(source, store):
    put(source, {"ann/1.pgm": 1})
    (source / "ann/2.pgm").write_bytes(photo(2)[:100])
    first = enrol(source, store)
    before = files(store)
    assert enrol(source, store).rejects == first.rejects != []
    assert files(store) == before


def test_a_first_run_that_rejects_everything_settles_nothing(source, store):
    summary = enrol(put(source, {"ann.pgm": 1}), store, relight="tests.gallery.kit:NeedsThree")
    assert (summary.people, len(summary.rejects)) == (0, 1)
    assert not store.exists()
    assert enrol(source, store).people == 1


def test_a_persons_scattered_photos_are_fitted_together(store):
    entries = [Entry("upload", f"p{n % 20}", data=photo(n)) for n in range(60)]
    summary = enrol(entries, store, relight="tests.gallery.kit:NeedsThree")
    assert summary == Enrolment(added=60, new_people=20, people=20)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lights": 9}, "lights 2, not 9"),
        ({"images": False}, "images True, not False"),
        ({"grid": "paper"}, "grid 'wide', not 'paper'"),
        ({"model": Model({"a/b": np.ones(1)})}, "model 'e3b0c44298fc', not '[0-9a-f]{12}'"),
    ],
)
def test_conflicting_settings_are_refused_with_both_values(source, store, settings, message):
    enrol(put(source, {"ann.pgm": 1}), store)
    with pytest.raises(UsageError, match=message):
        enrol(source, store, **settings)
    assert enrol(put(source, {"bob.pgm": 2}), store, grid="wide").added == 1


def test_another_network_is_refused(source, store, monkeypatch):
    enrol(put(source, {"ann.pgm": 1}), store)
    monkeypatch.setattr(FirstPixels, "network", "newer")
    with pytest.raises(UsageError, match="network None, not 'newer'"):
        enrol(put(source, {"bob.pgm": 2}), store)


def test_a_folder_of_other_things_is_left_alone(source):
    put(source, {"ann.pgm": 1})
    with pytest.raises(NoGallery, match="not a gallery, and it is not empty"):
        enrol(source, source)
    assert os.listdir(source) == ["ann.pgm"]  # noqa: PTH208


def test_a_small_job_is_spread_over_the_cores_and_commits_as_it_goes(store):
    executor, seen = Meanwhile(lambda: None), []
    executor.cores = 2
    enroll(
        [Entry("upload", f"p{n}", data=photo(n)) for n in range(38)],
        store,
        connect=lambda _: nullcontext(executor),
        settings=SETTINGS,
        model=Model(),
        progress=lambda *counts: seen.append((*counts, len(contents(store)) if counts[0] else 0)),
    )
    assert [len(task) for task in executor.tasks] == [10, 10, 10, 8]
    assert seen == [(done, 38, done) for done in (0, 10, 20, 30, 38)]


def test_only_the_new_photos_are_counted_for_the_cluster(source, store):
    enrol(put(source, {"ann/1.pgm": 1, "bob/1.pgm": 2}), store)
    sizes = []
    entries = list_source(put(source, {"ann/2.pgm": 3}), labelled=True)
    enroll(entries, store, connect=lambda size: sizes.append(size) or nullcontext(InProcess()))
    assert sizes == [1]
