"""A real S3 server on loopback: moto's, or MinIO if MORF_MINIO names that program."""

import logging
import os
import secrets
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress

import pytest

from morf_dist.core import outages, storage
from tests.faulty_proxy import FaultyProxy

CREDENTIALS = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing-only",
    "AWS_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


def s3_client():
    """A boto3 client of the server that the `s3` fixture has put in the environment."""
    import boto3

    return boto3.client(
        "s3",
        endpoint_url=os.environ["AWS_ENDPOINT_URL"],
        aws_access_key_id=CREDENTIALS["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=CREDENTIALS["AWS_SECRET_ACCESS_KEY"],
        region_name=CREDENTIALS["AWS_REGION"],
    )


@contextmanager
def running_server():
    """The environment variables that lead to a new server."""
    with _minio() if os.environ.get("MORF_MINIO") else _moto() as port:
        yield {**CREDENTIALS, "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}"}


@contextmanager
def _moto():
    from moto.server import DomainDispatcherApplication, create_backend_app
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    app, lock = DomainDispatcherApplication(create_backend_app), threading.Lock()

    def one_at_a_time(environ, start_response):
        # moto checks a write's condition and then writes, so two racing writers could both win.
        with lock:
            return app(environ, start_response)

    server = make_server("127.0.0.1", 0, one_at_a_time, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield server.port
    finally:
        server.shutdown()


@contextmanager
def _minio():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "HOME": folder,
            "MINIO_ROOT_USER": CREDENTIALS["AWS_ACCESS_KEY_ID"],
            "MINIO_ROOT_PASSWORD": CREDENTIALS["AWS_SECRET_ACCESS_KEY"],
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
        }
        options = ["--quiet", "--address", f"127.0.0.1:{port}", f"{folder}/data"]
        process = subprocess.Popen([os.environ["MORF_MINIO"], "server", *options], env=settings)
        try:
            _wait_until_ready(f"http://127.0.0.1:{port}/minio/health/cluster")
            yield port
        finally:
            process.kill()
            process.wait()


def _wait_until_ready(url):
    import urllib3

    for _ in range(600):
        with suppress(urllib3.exceptions.HTTPError):
            if urllib3.request("GET", url, retries=False, timeout=5).status == 200:
                return
        time.sleep(0.1)
    raise TimeoutError(url)


@pytest.fixture(scope="session")
def s3_server():
    with running_server() as variables:
        yield variables


@pytest.fixture
def s3(s3_server, monkeypatch):
    """The URL of a new, empty bucket, with the server and its credentials in the environment."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in s3_server.items():
        monkeypatch.setenv(name, value)
    bucket = f"faces-{secrets.token_hex(4)}"
    s3_client().create_bucket(Bucket=bucket)
    return f"s3://{bucket}"


@contextmanager
def through_proxy():
    """Puts a `FaultyProxy` before the environment's server, and shortens the product's waits."""
    with (
        FaultyProxy(os.environ["AWS_ENDPOINT_URL"]) as proxy,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("AWS_ENDPOINT_URL", proxy.url)
        for name, seconds in {"STALL": 2, "FIRST_PAUSE": 0.001, "LONGEST_PAUSE": 0.01}.items():
            patch.setattr(outages, name, seconds)
        storage._s3_store.cache_clear()
        yield proxy


@pytest.fixture
def proxy(s3):
    with through_proxy() as proxy:
        yield proxy
