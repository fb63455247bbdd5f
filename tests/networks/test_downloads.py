"""Downloads, from a server on loopback."""

import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from morf_dist.core.errors import MorfError, UsageError
from morf_dist.networks.catalogue import network_file
from morf_dist.networks.downloads import Download

WEIGHTS = b"the published weights"


@pytest.fixture
def published(tmp_path, monkeypatch):
    """A function from the server's paths, in order, to a download."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("MORF_NETWORKS", raising=False)
    (tmp_path / "right").write_bytes(WEIGHTS)
    (tmp_path / "altered").write_bytes(WEIGHTS[::-1])
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield lambda *paths: Download(
            "net.bin",
            hashlib.sha256(WEIGHTS).hexdigest(),
            tuple(f"http://127.0.0.1:{server.server_port}/{path}" for path in paths),
            "For research.",
        )
        server.shutdown()


def test_it_is_fetched_once_from_the_first_good_address_with_its_terms(published, tmp_path, caplog):
    download = published("missing", "altered", "right")
    assert download.read() == WEIGHTS
    (tmp_path / "right").unlink()
    assert download.read() == WEIGHTS
    assert caplog.text.count("For research.") == 1


def test_a_damaged_copy_in_the_cache_is_fetched_again(published, tmp_path):
    published("right").read()
    (tmp_path / "cache/morf_dist/networks/net.bin").write_bytes(WEIGHTS[:5])
    assert published("right").read() == WEIGHTS


def test_a_failure_says_where_to_put_the_file(published, tmp_path):
    target = tmp_path / "cache/morf_dist/networks/net.bin"
    with pytest.raises(MorfError, match=f"(?s)404.*SHA256.*save it as {target}.*MORF_NETWORKS"):
        published("missing", "altered").read()
    assert not target.exists()
    target.write_bytes(WEIGHTS)
    assert published("missing").read() == WEIGHTS


def test_the_users_folder_comes_first_and_is_checked_too(published, tmp_path, monkeypatch):
    monkeypatch.setenv("MORF_NETWORKS", str(tmp_path))
    (tmp_path / "net.bin").write_bytes(WEIGHTS)
    assert published("missing").read() == WEIGHTS
    (tmp_path / "net.bin").write_bytes(b"other")
    with pytest.raises(MorfError, match="not the published file"):
        published("right").read()


def test_an_unknown_name_is_told_the_known_ones():
    with pytest.raises(UsageError, match="nor one of dlib, edgeface, sface"):
        network_file("edgefaec")
