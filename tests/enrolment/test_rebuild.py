"""Rebuilding, on synthetic people."""

import shutil

import numpy as np
import pytest

import morf_dist
from morf_dist.core.errors import UsageError
from morf_dist.core.model import default_model
from morf_dist.evaluation.synthetic import synthetic_photo
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.decoding import encode
from tests.gallery.kit import contents, files
from tests.gallery.stored_gallery import ARCHIVES
from tests.networks.test_onnx_file import small_network

HERE = {"cluster": "none"}


def photo(person, light=(0, 0)):
    return synthetic_photo(default_model(), person, light)


@pytest.fixture
def old(tmp_path):
    (tmp_path / "photos").mkdir()
    for person in range(4):
        (tmp_path / f"photos/p{person}.png").write_bytes(encode(photo(person)))
    morf_dist.enroll(tmp_path / "photos", tmp_path / "old", lights=2, **HERE)
    return tmp_path / "old"


@pytest.fixture
def new(tmp_path):
    return tmp_path / "new"


def test_another_network_needs_no_photos(old, new, tmp_path):
    (network := tmp_path / "net.onnx").write_bytes(small_network())
    morf_dist.enroll(tmp_path / "photos", tmp_path / "direct", network=network, **HERE)
    hidden = (tmp_path / "photos").rename(tmp_path / "hidden")
    assert morf_dist.rebuild(old, new, network=network, **HERE).added == 4
    assert (morf_dist.info(new)["lights"], morf_dist.info(new)["matcher"]) == (2, "fused")
    ours, direct = (
        Gallery.open(each).person("p1").photos[0] for each in (new, tmp_path / "direct")
    )
    assert ours.embedding @ direct.embedding > 0.999
    assert (ours.origin, ours.picture.jpeg) == (direct.origin, direct.picture.jpeg)
    assert np.array_equal(ours.crop, direct.crop)
    assert morf_dist.enroll(hidden.rename(tmp_path / "photos"), new, **HERE).unchanged == 4


def test_a_rerun_catches_up_and_removals_hold(old, new, tmp_path):
    morf_dist.remove(old, "p0")
    morf_dist.rebuild(old, new, matcher="blocks", **HERE)
    jpeg = Gallery.open(new).person("p1").photos[0].picture.jpeg
    morf_dist.remove(old, "p1")
    morf_dist.enroll({"p2": photo(2, (20, 0)), "p9": photo(9)}, old, **HERE)
    done = morf_dist.rebuild(old, new, **HERE)
    assert (done.added, done.unchanged, done.people) == (2, 2, 3)
    assert contents(new) == contents(old)
    assert not any(jpeg[-200:] in data for data in files(new).values())
    again = morf_dist.enroll(tmp_path / "photos", new, **HERE)
    assert [reject.subject for reject in again.rejects] == ["p0", "p1"]


def test_a_rerun_undoes_nothing_that_was_done_in_the_new_gallery(old, new):
    morf_dist.remove(old, "p0")
    morf_dist.rebuild(old, new, **HERE)
    morf_dist.remove(new, "p1")
    assert morf_dist.enroll({"p0": photo(0)}, new, restore=True, **HERE).restored == ["p0"]
    assert [reject.subject for reject in morf_dist.rebuild(old, new, **HERE).rejects] == ["p1"]
    assert morf_dist.subjects(new) == ["p0", "p2", "p3"]


def test_the_old_gallery_may_change_meanwhile(old, new):
    def change(done, total):
        if not done:
            morf_dist.remove(old, "p3")
            morf_dist.optimize(old)

    morf_dist.rebuild(old, new, progress=change, **HERE)
    assert contents(new) == contents(old)


def test_faces_are_found_for_a_gallery_that_did_not_look_for_them(new, tmp_path):
    padded = np.pad(photo(1), 14, "edge")
    morf_dist.enroll({"p1": padded}, tmp_path / "old", align="none", relight="none", **HERE)
    morf_dist.rebuild(tmp_path / "old", new, align="auto", **HERE)
    assert Gallery.open(new).person("p1").photos[0].resolution == pytest.approx(1, abs=0.12)


def test_format_1_asks_for_the_originals_and_names_those_that_are_missing(new, tmp_path):
    shutil.unpack_archive(ARCHIVES[1], old := tmp_path / "old")
    with pytest.raises(UsageError, match="--photos"):
        morf_dist.rebuild(old, new, **HERE)
    morf_dist.enroll({"p5": photo(5)}, old, **HERE)
    done = morf_dist.rebuild(old, new, photos=[photo(6), photo(5)], **HERE)
    assert (morf_dist.subjects(new), len(done.rejects)) == (["p5"], 3)
    assert Gallery.open(new).person("p5").photos[0].picture
    assert morf_dist.enroll({"erased": photo(7)}, new, **HERE).rejects


def test_it_never_writes_into_the_old_gallery_or_an_unrelated_one(old, new):
    morf_dist.enroll({"other": photo(8)}, new, **HERE)
    for target, cause in (new, "another gallery"), (old, "outside"), (old / "in", "outside"):
        with pytest.raises(UsageError, match=cause):
            morf_dist.rebuild(old, target, **HERE)
    assert morf_dist.subjects(new) == ["other"]
