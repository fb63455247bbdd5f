import pytest

import morf_dist
from morf_dist.inputs.decoding import encode
from tests.streams.films import face, scene

PEOPLE = {"Ada": 1, "Bo": 2, "Cy": 3, "Di": 4, "Ed": 5, "Flo": 6}


def photo(name):
    return encode(scene((face(PEOPLE[name]), 100, 30)))


@pytest.fixture(scope="session")
def gallery(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streams") / "gallery"
    morf_dist.enroll({name: photo(name) for name in PEOPLE}, folder, cluster="none")
    return folder


@pytest.fixture(scope="session")
def opened(gallery):
    with morf_dist.open_gallery(gallery, cluster="none") as found:
        yield found
