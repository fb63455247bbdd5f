"""`compare`, `describe` and `relit_images`, on synthetic faces."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest

import morf_dist
from morf_dist.core.face import ARCFACE_LANDMARKS
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.decoding import encode
from tests.cli.conftest import morf
from tests.lit_people import photos_of
from tests.streams.films import background, scene


def photo(person, light=(0, 0)):
    return photos_of(person, [light])[0]


def test_compare_tells_one_person_from_two_in_either_order():
    same = morf_dist.compare(photo(1), photo(1, (70, 10)))
    assert same.same and same.score > same.threshold == pytest.approx(2)
    assert morf_dist.compare(photo(1, (70, 10)), photo(1)) == same
    assert morf_dist.compare(photo(1), photo(2, (70, 10))).same is False
    assert morf_dist.compare(photo(1), photo(1), fpir=0.001).threshold == pytest.approx(3)


def test_compare_takes_two_faces_that_could_not_be_enrolled():
    assert morf_dist.compare(photo(1, (110, 10)), photo(1, (105, 20))).score is not None


def test_compare_names_the_photo_that_it_cannot_use(tmp_path):
    (tmp_path / "a.png").write_bytes(encode(photo(1)))
    (tmp_path / "b.png").write_bytes(encode(photo(1) * 0))
    assert json.loads(morf("compare", tmp_path / "a.png", tmp_path / "a.png").stdout)["same"]
    record = json.loads(morf("compare", tmp_path / "a.png", tmp_path / "b.png", status=3).stdout)
    assert record["same"] is None and record["error"].endswith("b.png: no face found")


def test_describe_gives_every_face_with_its_place_and_embedding():
    pair = scene((photo(1), 100, 90), (photo(2), 400, 200), behind=background(640, 480))
    *faces, junk, alone = morf_dist.describe([pair, b"junk", photo(1)])
    left, right = sorted(faces, key=lambda face: face.box)
    assert np.abs(left.landmarks - (ARCFACE_LANDMARKS + np.array([100, 90]))).max() < 10
    assert np.linalg.norm(left.embedding) == pytest.approx(1, abs=1e-4)
    assert np.dot(alone.embedding, left.embedding) > np.dot(alone.embedding, right.embedding)
    assert junk.error and junk.embedding is None
    assert len(morf_dist.describe(pair, main_face=True)) == 1


def test_describe_writes_vectors_for_other_tools(tmp_path, real_networks):
    (tmp_path / "a.png").write_bytes(encode(photo(1)))
    morf("describe", tmp_path, "--network", "edgeface", "--out", tmp_path / "faces.parquet")
    [row] = pq.read_table(tmp_path / "faces.parquet").to_pylist()
    assert (len(row["embedding"]), np.shape(row["landmarks"])) == (512, (5, 2))


@pytest.mark.parametrize("images", [True, False])
def test_relit_images_come_as_a_zarr_array_whether_stored_or_not(tmp_path, images):
    for folder, stored in ("stored", True), ("asked", images):
        morf_dist.enroll({7: photo(1)}, tmp_path / folder, lights=3, images=stored, cluster="none")
    array = morf_dist.relit_images(tmp_path / "asked", 7)
    assert (array.shape, len(array.attrs["lights"])) == ((1, 3, 96, 84), 3)
    assert np.array_equal(array[:], Gallery.open(tmp_path / "stored").images("7"))
