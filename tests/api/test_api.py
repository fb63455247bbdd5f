import io
from itertools import count, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image

import morf_dist
from morf_dist.api.inputs import entries
from morf_dist.core.model import default_model
from morf_dist.evaluation.synthetic import synthetic_photo
from morf_dist.inputs.decoding import encode
from tests.inputs.test_decoding import turned


def photo(person, light=(0, 0)):
    return synthetic_photo(default_model(), person, light)


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    root = tmp_path_factory.mktemp("api")
    (root / "cy.png").write_bytes(encode(photo(2)))
    people = {"Ann": photo(0), "Bob": [encode(photo(1)), photo(1, (15, 0))], "Cy": root / "cy.png"}
    done = morf_dist.enroll(people, root / "gallery", align="none")
    assert (done.added, done.people, done.rejects) == (4, 3, [])
    return root / "gallery"


def test_every_form_of_a_probe_gets_the_same_answer(gallery, tmp_path):
    pixels = photo(1, (-45, 10))
    path = tmp_path / "probe.png"
    path.write_bytes(encode(pixels))
    rgb = np.dstack([pixels] * 3)
    forms = [path, str(path), tmp_path, [path], path.read_bytes(), pixels, pixels / 255, rgb]
    forms += [rgb[None], iter([pixels]), Image.fromarray(rgb), [io.BytesIO(encode(pixels))]]
    forms += [
        Image.open(io.BytesIO(turned(pixels, 6, "PNG"))),
        Image.fromarray(pixels).convert("P"),
    ]
    frame = pd.DataFrame({"path": [str(path)]})
    table = pa.table(frame)
    forms += [frame, frame["path"], frame["path"].to_numpy(), table, table["path"]]
    results = [
        result for form in forms for result in morf_dist.identify(gallery, form, cluster="none")
    ]
    assert [result.subject for result in results] == ["Bob"] * len(forms)
    assert len({round(result.score, 3) for result in results}) == 1


def test_an_open_file_is_read_whole(gallery, tmp_path):
    with (tmp_path / "a.png").open("w+b") as file:
        file.write(encode(photo(0)))
        assert morf_dist.verify(gallery, "Ann", file).subject == "Ann"
    with (tmp_path / "a.png").open() as text, pytest.raises(morf_dist.UsageError, match="binary"):
        morf_dist.verify(gallery, "Ann", text)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"Subject": [7, None], "path": [Path("a.png"), "a.png"], "azimuth": [5, 6]}),
        pd.DataFrame({"subject": ["7", pd.NA], "path": "a.png", "azimuth": 5}).set_index("subject"),
        pa.table({"subject": [7, None], "path": ["a.png"] * 2, "azimuth": [5, 6]}),
        pa.record_batch({"subject": [7, None], "path": ["a.png"] * 2, "azimuth": [5, 6]}),
    ],
)
def test_a_data_frame_is_a_source_table(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.png").write_bytes(encode(photo(0)))
    (named, unnamed), size = entries(table, labelled=True)
    assert (named.subject, named.path, size) == ("7", str(tmp_path / "a.png"), 2)
    assert named.columns == {"azimuth": "5"}
    assert unnamed.reason == "row 2 has no subject"


def test_a_data_frame_without_paths_says_so(gallery):
    with pytest.raises(morf_dist.UsageError, match="data frame has no 'path' column"):
        morf_dist.identify(gallery, pd.DataFrame({"file": ["a.png"]}))


def test_whole_numbers_are_names(tmp_path):
    options = {"align": "none", "lights": 1, "matcher": "l1"}
    morf_dist.enroll({0: photo(0), np.int64(7): photo(1)}, tmp_path, **options)
    morf_dist.enroll(photo(2), tmp_path, subject=8)
    assert morf_dist.subjects(tmp_path) == ["0", "7", "8"]
    assert morf_dist.verify(tmp_path, 7, photo(1)).candidates[0].subject == "7"
    assert morf_dist.remove(tmp_path, [0]).removed == ("0",)
    with pytest.raises(morf_dist.UsageError, match="whole number"):
        morf_dist.enroll({1.5: photo(0)}, tmp_path)


def test_a_bad_probe_fails_alone(gallery):
    results = morf_dist.identify(gallery, ["gone.jpg", b"text", np.zeros(3), photo(0)])
    assert [result.subject for result in results] == [None, None, None, "Ann"]
    assert [result.probe for result in results[:2]] == ["gone.jpg", "<photo 1>"]
    assert all(result.error for result in results[:3])


def test_an_open_gallery_answers_an_endless_stream(gallery):
    with morf_dist.open_gallery(gallery) as opened:
        results = opened.identify(photo(n % 3) for n in count())
        assert [result.subject for result in islice(results, 4)] == ["Ann", "Bob", "Cy", "Ann"]
        assert opened.verify("Cy", photo(2, (30, 0))).subject == "Cy"
        assert opened.verify("Ann", photo(2, (30, 0))).subject is None


def test_photos_in_memory_join_their_person(tmp_path):
    options = {"subject": "Ann", "align": "none", "lights": 1, "matcher": "l1"}
    morf_dist.enroll(photo(0), tmp_path, **options)
    done = morf_dist.enroll([photo(0, (10, 0)), photo(0)], tmp_path, **options)
    assert (done.added, done.replaced, done.unchanged) == (1, 0, 1)
    assert morf_dist.info(tmp_path)["photos"] == 2
    assert morf_dist.remove(tmp_path, "Ann").removed == ("Ann",)
    assert morf_dist.subjects(tmp_path) == []


def test_relight_gives_the_pictures_that_the_light_would():
    relit = morf_dist.relight(photo(4), [(50, 0), (-50, 0)], align="none").astype(float)
    truth = photo(4, (50, 0))
    assert np.abs(relit[0] - truth).mean() < np.abs(relit[1] - truth).mean() / 3


@pytest.mark.parametrize(("photos", "cause"), [(b"data", "no name"), ([42], "not int")])
def test_wrong_arguments_are_named(tmp_path, photos, cause):
    with pytest.raises(morf_dist.UsageError, match=cause):
        morf_dist.enroll(photos, tmp_path)


def test_the_package_offers_only_its_exports():
    assert all(getattr(morf_dist, name).__name__ == name for name in morf_dist.__all__)
    assert not hasattr(morf_dist, "enrol")
