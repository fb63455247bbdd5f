import json
import pickle
import re
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import morf_dist
from morf_dist.core.errors import MorfError
from morf_dist.gallery.compaction import Compaction
from morf_dist.gallery.errors import Damaged, NoGallery
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.health import check
from tests.gallery.crashes import optimize_at, remove_at
from tests.gallery.kit import contents, enrol, expected, files, pixels, uploads

DOCS = Path(__file__).parents[2] / "docs/format.md"


@pytest.mark.filterwarnings("error")
def test_the_snippet_in_the_docs_reads_the_relit_images_with_plain_zarr(store, monkeypatch):
    enrol(uploads(ann=1, bob=2, cy=3, di=4), store)
    remove_at(store, "di")
    enrol(uploads(ann=5), store)
    (snippet,) = re.findall(r"```python\n(.*?)```", DOCS.read_text(), re.DOTALL)
    assert "morf" not in snippet
    monkeypatch.chdir(store.parent)
    exec(snippet, namespace := {})
    assert sorted(namespace["relit"]) == ["ann", "bob", "cy"]
    for name, seed in (("ann", 5), ("bob", 2)):
        assert np.array_equal(namespace["relit"][name], [[pixels(seed) + 1, pixels(seed) + 2]])


@pytest.mark.parametrize("harm", ["missing", "flipped", "cut"])
def test_harm_to_any_file_is_found_and_named(store, harm):
    enrol(uploads(ann=1), store)
    enrol(uploads(bob=2), store)
    Gallery.open(store).store_setting("last", 1)
    assert check(Gallery.open(store)).problems == ()
    for name, data in files(store).items():
        # Without its last manifest, a gallery is simply at the version before.
        if (harm, name) == ("missing", "log/0000000003/zarr.json"):
            continue
        middle = len(data) // 2
        flipped = data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]
        (store / name).write_bytes(flipped if harm == "flipped" else data[:middle])
        if harm == "missing":
            (store / name).unlink()
        try:
            (problem,) = check(Gallery.open(store)).problems
        except Damaged as error:
            problem = str(error)
        assert str(store / name) in problem
        (store / name).write_bytes(data)


@pytest.mark.parametrize("array", ["crops", "embeddings", "states", "images"])
def test_a_missing_chunk_is_never_read_as_zeros_or_copied(store, array):
    enrol(uploads(ann=1), store)
    (chunk,) = store.glob(f"segments/*/{array}/c.*")
    chunk.unlink()
    enrol(uploads(bob=2), store)
    gallery = Gallery.open(store)
    with pytest.raises(Damaged, match=f"{chunk} is missing"):
        gallery.images("ann") if array == "images" else gallery.person("ann")
    with pytest.raises(Damaged, match=f"{chunk} is missing"):
        optimize_at(store)
    remove_at(store, "ann")
    enrol(uploads(ann=1), store, restore=True)
    assert check(gallery).problems == ()


def test_a_newer_format_is_refused(store):
    enrol(uploads(ann=1), store)
    root = json.loads((store / "zarr.json").read_text())
    root["attributes"]["morf_gallery_format"] = 3
    (store / "zarr.json").write_text(json.dumps(root))
    with pytest.raises(MorfError, match="format 3, and this release reads up to 2; upgrade"):
        Gallery.open(store)


def test_no_gallery_is_said_plainly(any_store):
    with pytest.raises(NoGallery, match="there is no gallery at"):
        Gallery.open(any_store)


def test_everything_is_private_to_the_owner(store):
    enrol(uploads(ann=1), store)
    assert {stat.S_IMODE(path.stat().st_mode) for path in (store, *store.rglob("*"))} == {
        0o700,
        0o600,
    }


def test_a_gallery_can_be_moved_and_pickled(store, tmp_path):
    enrol(uploads(ann=1), store)
    gallery = pickle.loads(pickle.dumps(Gallery.open(store.rename(tmp_path / "moved"))))
    assert np.array_equal(gallery.person("ann").photos[0].crop, pixels(1))


def test_optimize_merges_segments_and_keeps_every_image(any_store):
    enrol(uploads(ann=1, bob=2, cy=3), any_store)
    enrol(uploads(ann=4), any_store)
    assert optimize_at(any_store) == Compaction(3, 1, 0)
    assert contents(any_store) == expected(ann=[1, 4], bob=[2], cy=[3])
    gallery = Gallery.open(any_store)
    for name, seed in (("ann", 4), ("bob", 2), ("cy", 3)):
        assert np.array_equal(gallery.images(name)[0, 1], pixels(seed) + 2)
    version = gallery.snapshot().version
    optimize_at(any_store)
    assert (check(gallery).version, check(gallery).leftovers) == (version, 0)


def test_reading_a_gallery_imports_nothing_heavy(store):
    enrol(uploads(ann=1), store)
    program = (
        "import sys; from morf_dist.gallery.gallery import Gallery;"
        f"Gallery.open({str(store)!r}).person('ann'); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=60)
    assert not {"zarr", "pyarrow", "obstore", "cv2", "scipy", "ray"} & set(modules.split())


def test_xarray_opens_a_segment(store):
    import xarray

    enrol(uploads(ann=1), store)
    [segment] = store.glob("segments/*/")
    opened = xarray.open_zarr(segment, consolidated=False)
    assert opened.images.dims == ("fit", "light", "row", "column")
    assert np.array_equal(opened.crops.isel(photo=0), pixels(1))


def test_a_person_without_relit_images_takes_at_most_20_kb(store, real_faces, real_networks):
    photos = {path.stem: path for path in sorted(real_faces.glob("fairface/train/*"))[:30]}
    done = morf_dist.enroll(photos, store, network="edgeface", images=False, cluster="none")
    morf_dist.optimize(store)
    assert sum(map(len, files(store / "segments").values())) <= 20_000 * done.people
    assert Gallery.open(store).person(morf_dist.subjects(store)[0]).photos[0].picture


def test_erasure_reaches_the_picture_and_the_landmarks(any_store):
    enrol(uploads(ann=1, bob=2), any_store)
    ann, bob = (Gallery.open(any_store).person(name).photos[0].picture for name in ("ann", "bob"))
    remove_at(any_store, "ann")
    stored = b"".join(files(any_store).values())
    assert bob.jpeg in stored and ann.jpeg[-64:] not in stored
