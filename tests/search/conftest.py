import shutil

import pytest

from tests.search.kit import PEOPLE, enrol


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("search") / "gallery"
    for start in range(0, PEOPLE, 30):
        enrol(range(start, start + 30), path)
    return path


@pytest.fixture
def gallery(stored, tmp_path):
    return shutil.copytree(stored, tmp_path / "gallery")
