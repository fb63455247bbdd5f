import shutil

import numpy as np
import pytest

from morf_dist.api.enrolling import enroll
from morf_dist.api.searching import identify
from morf_dist.core.person import Details
from morf_dist.gallery.compaction import optimize
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.health import Health, check
from morf_dist.matching.recogniser import Recogniser
from tests.gallery.kit import enrol, uploads
from tests.gallery.stored_gallery import ARCHIVES, DETAILS, NETWORK_ARCHIVE, RECIPE
from tests.lit_people import photos_of
from tests.networks.test_onnx_file import small_network


@pytest.fixture(params=ARCHIVES)
def gallery(store, request):
    shutil.unpack_archive(ARCHIVES[request.param], store)
    return Gallery.open(store)


def test_each_format_is_read_as_it_was_written(gallery):
    version, details = {1: (5, Details()), 2: (6, DETAILS)}[gallery.definition.format]
    assert check(gallery) == Health(version, people=2, segments=2, leftovers=0, problems=())
    assert gallery.person("007").details == details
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


def test_format_1_stays_format_1_when_it_is_changed(store):
    shutil.unpack_archive(ARCHIVES[1], store)
    enroll({"new": photos_of(5)[0]}, store, cluster="none")
    optimize(Gallery.open(store))
    [people] = store.glob("segments/*/people/zarr.json")
    assert "picture" not in people.read_text() and not list(store.glob("segments/*/pictures"))


def test_a_format_1_gallery_keeps_the_users_network(store, tmp_path):
    shutil.unpack_archive(NETWORK_ARCHIVE, store)
    (tmp_path / "net.onnx").write_bytes(small_network())
    enroll({"new": photos_of(5)[0]}, store, network=tmp_path / "net.onnx", cluster="none")
    results = identify(store, [photos_of(person)[0] for person in (0, 1, 5)], cluster="none")
    assert [result.candidates[0].subject for result in results] == ["Zoë", "007", "new"]
