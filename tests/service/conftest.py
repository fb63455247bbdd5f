import shutil

import pytest

import morf_dist
from morf_dist.service import backend
from tests.service.servers import PEOPLE, photo, serving


@pytest.fixture(scope="session")
def enrolled(tmp_path_factory):
    gallery = tmp_path_factory.mktemp("service") / "gallery"
    photos = {name: photo(person) for person, name in enumerate(PEOPLE)}
    assert morf_dist.enroll(photos, gallery, images=False, cluster="none").people == len(PEOPLE)
    return gallery


@pytest.fixture(scope="module")
def server(enrolled):
    """For tests that leave the gallery as it is."""
    with serving(enrolled) as server:
        yield server


@pytest.fixture
def client(server):
    with server.client() as client:
        yield client


@pytest.fixture
def own_gallery(enrolled, tmp_path, monkeypatch):
    monkeypatch.setattr(backend, "SECONDS_BETWEEN_BEATS", 0.05)
    return shutil.copytree(enrolled, tmp_path / "gallery")
