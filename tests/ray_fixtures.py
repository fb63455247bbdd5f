"""One embedded Ray for the whole test run: starting it costs seconds."""

from contextlib import ExitStack

import pytest

from morf_dist.execution.connect import connect
from morf_dist.execution.ray.driver import environment


@pytest.fixture(scope="session")
def embedded_ray(s3_server):
    """Keeps Ray up, so that `--cluster local` in this process starts nothing.

    Workers keep the folder and environment that they start with, which includes the S3 server's.
    """
    with ExitStack() as stack:
        with environment(s3_server):
            stack.enter_context(connect("local", None))
        yield


@pytest.fixture
def ray_executor(embedded_ray):
    with connect("local", None) as executor:
        yield executor


@pytest.fixture(scope="session")
def ray_address(embedded_ray):
    """For `--cluster ADDRESS` in a child process, which inherits the token."""
    import ray

    return ray.get_runtime_context().gcs_address
