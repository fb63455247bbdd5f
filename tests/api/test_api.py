from itertools import count, islice

import numpy as np
import pytest

import morf_dist
from morf_dist.core.model import default_model
from morf_dist.evaluation.synthetic import synthetic_photo
from morf_dist.inputs.decoding import encode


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
    forms += [rgb[None], iter([pixels])]
    results = [
        result for form in forms for result in morf_dist.identify(gallery, form, cluster="none")
    ]
    assert [result.subject for result in results] == ["Bob"] * len(forms)
    assert len({round(result.score, 3) for result in results}) == 1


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
