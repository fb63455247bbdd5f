import shutil

import numpy as np
import pytest

from morf_dist.api.searching import identify
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.health import Health, check
from morf_dist.matching.recogniser import Recogniser
from tests.gallery.kit import enrol, uploads
from tests.gallery.stored_gallery import ARCHIVE, RECIPE


@pytest.fixture
def gallery(store):
    shutil.unpack_archive(ARCHIVE, store)
    return Gallery.open(store)


def test_format_1_is_read_as_it_was_written(gallery):
    assert check(gallery) == Health(version=5, people=2, segments=2, leftovers=0, problems=())
    assert gallery.names() == ["007", "Zoë"]
    assert len(gallery.person("Zoë").photos) == 2
    assert gallery.snapshot().settings == {"note": "synthetic people"}


def test_its_states_still_render_its_images(gallery):
    relit = Recogniser(gallery.recipe, gallery.model).augmented(gallery.person("007")).relit()
    assert np.abs(relit.astype(int) - gallery.images("007")).mean() < 0.5


def test_its_people_are_found(gallery):
    probes = [gallery.person(name).photos[0].crop for name in gallery.names()]
    results = identify(gallery.location, probes, cluster="none")
    assert [result.candidates[0].subject for result in results] == gallery.names()


def test_it_takes_new_people_and_remembers_its_erasure(gallery):
    summary = enrol(uploads(new=1, erased=2), gallery, model=gallery.model, **RECIPE)
    assert (summary.people, [reject.subject for reject in summary.rejects]) == (3, ["erased"])
