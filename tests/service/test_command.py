"""The real `morf serve`."""

import json
import signal
import socket
from ipaddress import ip_address
from pathlib import Path

import psutil
import pytest

from morf_dist import MorfError
from morf_dist.service.limits import BODY_BYTES
from morf_dist.service.listener import free_address
from tests.service.servers import (
    SEARCH_TOKEN,
    SIDE,
    TOKENS,
    Server,
    bearer,
    command,
    eventually,
    morf_serve,
    photo,
    serving,
)

NAME = "Zelda/Quixote"


def listeners(processes):
    ids = {process.pid for process in processes}
    found = (each for each in psutil.net_connections() if each.pid in ids)
    return [each.laddr for each in found if each.status == psutil.CONN_LISTEN]


def is_loopback(host):
    return ip_address(host.removeprefix("::ffff:")).is_loopback


def ray_logs(processes):
    files = (Path(file.path) for each in processes if alive(each) for file in each.open_files())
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

        shards = [each for each in server.processes() if each.name().startswith("ray::Host")]
        assert shards
        for shard in shards:
            shard.kill()
        assert named()[0]["subject"] == NAME
        assert client.get("/health").is_success
        assert client.delete("/people", params={"subject": NAME}).is_success
        assert named()[0]["candidates"] == []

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


@pytest.mark.filterwarnings("ignore::pydantic.PydanticDeprecatedSince20")
def test_the_built_application_behind_serves_proxy(embedded_ray, enrolled, monkeypatch):
    from ray import serve

    from morf_dist.service.deployment import build

    monkeypatch.delenv("MORF_TOKEN", raising=False)
    with pytest.raises(ValueError, match="MORF_TOKEN"):
        build({"gallery": str(enrolled)})
    for name, token in TOKENS.items():
        monkeypatch.setenv(name, token)
    with pytest.raises(ValueError, match="shard"):
        build({"gallery": str(enrolled), "shard": 2})

    address = free_address("127.0.0.1", 0)
    server = Server(address.url)
    try:
        serve.start(http_options=address._asdict())
        serve.run(build({"gallery": str(enrolled), "shards": 2}))
        with server.client() as client, server.stream() as stream:
            assert client.get("/").is_success
            assert client.get("/people", headers=bearer("wrong")).status_code == 401
            assert client.post("/identify", content=bytes(BODY_BYTES + 1)).status_code == 413
            assert client.get("/relit", params={"subject": NAME}).status_code == 404
            assert client.post("/verify?subject=Ada", content=photo(0)).json()["subject"] == "Ada"
            stream.send(photo(3, SIDE))
            assert json.loads(stream.recv(60))["results"][0]["subject"] == "Dara"
        processes = psutil.Process().children(recursive=True)
        assert all(is_loopback(host) for host, _ in listeners(processes))
        assert b"Quixote" not in ray_logs(processes)
        with pytest.raises(MorfError, match="already runs"), serving(enrolled, "local"):
            pass
    finally:
        serve.shutdown()
