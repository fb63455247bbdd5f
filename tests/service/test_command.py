"""The real `morf serve`."""

import json
import signal
import socket
from ipaddress import ip_address
from pathlib import Path

import psutil
import pytest

from tests.service.servers import (
    SEARCH_TOKEN,
    SIDE,
    TOKENS,
    bearer,
    command,
    eventually,
    morf_serve,
    photo,
)

NAME = "Zelda/Quixote"


def listeners(processes):
    found = (each for process in processes for each in process.net_connections())
    return [each.laddr for each in found if each.status == psutil.CONN_LISTEN]


def is_loopback(host):
    return ip_address(host.removeprefix("::ffff:")).is_loopback


def ray_logs(processes):
    files = (Path(file.path) for process in processes for file in process.open_files())
    folder = next(file.parent for file in files if file.name == "gcs_server.out")
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


def test_on_ray_serve(tmp_path):
    with (
        morf_serve(tmp_path / "new", MORF_SEARCH_TOKEN=SEARCH_TOKEN) as server,
        server.client() as client,
    ):

        def named():
            query = {"probe": NAME}
            return client.post("/identify", params=query, content=photo(0, SIDE)).json()["results"]

        assert client.get("/people", headers=bearer("wrong")).status_code == 401
        assert client.get("/people", headers=bearer(SEARCH_TOKEN)).status_code == 403
        assert client.post("/people", params={"subject": NAME}, content=photo(0)).is_success
        assert named()[0]["subject"] == NAME
        assert client.get("/relit", params={"subject": NAME + "s"}).status_code == 404
        with server.stream() as stream:
            stream.send(photo(0, SIDE))
            assert json.loads(stream.recv(60))["results"][0]["subject"] == NAME

        addresses = listeners(server.processes())
        assert ("127.0.0.1", server.port) in addresses
        assert all(is_loopback(host) for host, _ in addresses), addresses

        shards = [each for each in server.processes() if each.cmdline()[0].startswith("ray::Host")]
        assert shards
        for shard in shards:
            shard.kill()
        assert named()[0]["subject"] == NAME
        assert client.delete("/people", params={"subject": NAME}).is_success
        assert named()[0]["candidates"] == []

        with command(tmp_path / "other", "--port", server.port) as second:
            assert "already in use" in second.communicate(timeout=60)[0]
        assert second.returncode == 1

        processes = server.processes()
        logs = ray_logs(processes)
        assert b"ServeReplica" in logs
        for secret in "Quixote", server.token, SEARCH_TOKEN:
            assert secret.encode() not in logs

        server.process.terminate()
        assert server.process.communicate(timeout=60)[0] == "Stopped.\n"
        assert server.process.returncode == 0
        eventually(lambda: not any(map(alive, processes)))


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_ctrl_c_stops_it(enrolled):
    with morf_serve(enrolled, "--cluster", "none") as server, server.client() as client:
        assert client.get("/people").json()["total"] == 4
        server.process.send_signal(signal.SIGINT)
        assert server.process.communicate(timeout=60)[0] == "Stopped.\n"
        assert server.process.returncode == 0


def test_a_taken_port_is_a_clear_error(enrolled):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with command(enrolled, "--port", port) as process:
            said = process.communicate(timeout=60)[0]
    assert process.returncode == 1
    assert f"port {port}: Address already in use" in said
    assert "Traceback" not in said


def test_the_builder_takes_its_tokens_from_the_environment(monkeypatch):
    from ray import serve

    from morf_dist.service.deployment import build

    monkeypatch.delenv("MORF_TOKEN", raising=False)
    with pytest.raises(ValueError, match="MORF_TOKEN"):
        build({"gallery": "s3://bucket/gallery"})
    for name, token in TOKENS.items():
        monkeypatch.setenv(name, token)
    assert isinstance(build({"gallery": "s3://bucket/gallery", "shards": 2}), serve.Application)
    with pytest.raises(ValueError, match="shard"):
        build({"gallery": "s3://bucket/gallery", "shard": 2})
