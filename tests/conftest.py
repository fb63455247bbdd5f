import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.s3", "tests.ray_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_faces():
    """The folder of public face sets that docs/testing.md describes."""
    if not os.environ.get("MORF_FACES"):
        pytest.skip("MORF_FACES is not set")
    return Path(os.environ["MORF_FACES"])


@pytest.fixture(scope="session")
def real_networks():
    """The folder of published networks that docs/testing.md describes."""
    if not os.environ.get("MORF_NETWORKS"):
        pytest.skip("MORF_NETWORKS is not set")
    return Path(os.environ["MORF_NETWORKS"])
