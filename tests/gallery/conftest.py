import pytest


@pytest.fixture
def source(tmp_path):
    return tmp_path / "photos"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "gallery"


@pytest.fixture(params=["tmp_path", "s3"])
def any_store(request):
    return f"{request.getfixturevalue(request.param)}/Zoë's 100% #1"
