"""Slow, idle and heavy clients don't keep others out."""

import json
import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed

from morf_dist.inputs.decoding import decode, encode
from morf_dist.search.searcher import Searcher
from morf_dist.service import gate, large_images, limits
from tests.service.servers import TOKEN, eventually, photo

CHUNKED = "Transfer-Encoding: chunked"


def length(size):
    return f"Content-Length: {size}"


def head(framing, token=TOKEN):
    lines = ["POST /identify HTTP/1.1", "Host: localhost", f"Authorization: Bearer {token}"]
    return "\r\n".join([*lines, framing, "", ""]).encode()


@contextmanager
def begun(server, start):
    """A connection on which `start` has been sent."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(start)
        yield connection


def status(connection):
    return int(connection.recv(1000).split()[1])


def trickle(connection, piece):
    """Sends `piece` again and again, until the service answers or hangs up."""

    def answered():
        with suppress(ConnectionError):
            connection.sendall(piece)
        return select.select([connection], [], [], 0)[0]

    eventually(answered)


@contextmanager
def held(monkeypatch, owner, name):
    """Calls of a function wait until the block ends. It gives those that have begun."""
    function, go, calls = getattr(owner, name), threading.Event(), []

    def waiting(*args, **options):
        calls.append(args)
        assert go.wait(60)
        return function(*args, **options)

    monkeypatch.setattr(owner, name, waiting)
    try:
        yield calls
    finally:
        go.set()


def test_refusals_come_before_the_body(server):
    with begun(server, head(length(100), token="wrong")) as connection:
        assert status(connection) == 401
    with begun(server, head(length(limits.BODY_BYTES + 1))) as connection:
        assert status(connection) == 413


def test_a_body_of_unstated_size_is_counted(client):
    chunks = (bytes(limits.MIB) for _ in range(limits.BODY_BYTES // limits.MIB + 1))
    assert client.post("/identify", content=chunks).status_code == 413


@pytest.mark.parametrize("framing", [CHUNKED, length(limits.BODY_BYTES)])
def test_slow_uploads_keep_nobody_out(server, client, framing):
    with ExitStack() as uploads:
        for _ in range(limits.REQUESTS):
            uploads.enter_context(begun(server, head(framing) + b"1\r\nx\r\n"))
        assert client.get("/health").status_code == 200
        assert client.post("/identify", content=photo(0)).status_code == 200


def test_bytes_that_have_arrived_count_until_their_request_ends(server, client, monkeypatch):
    def identify():
        return client.post("/identify", content=bytes(100))

    monkeypatch.setitem(gate._CAPACITY, "bytes", 1000)
    with begun(server, head(length(1000)) + bytes(950)):
        assert client.get("/health").status_code == 200
        eventually(lambda: identify().status_code == 503)
        assert identify().headers["Retry-After"] == "1"
        assert client.post("/identify", content=iter([bytes(100)])).status_code == 503
    eventually(lambda: identify().status_code == 200)


def test_requests_being_worked_on_are_limited(server, client, monkeypatch):
    monkeypatch.setitem(gate._CAPACITY, "requests", 1)
    with (
        held(monkeypatch, Searcher, "identify_batch") as calls,
        begun(server, head(length(1)) + b"x"),
    ):
        eventually(lambda: calls)
        assert client.get("/people").status_code == 503
        assert client.get("/health").status_code == 200
    eventually(lambda: client.get("/people").status_code == 200)


@pytest.mark.parametrize("piece", [b"", b"1\r\nx\r\n"])
def test_a_silent_or_trickling_upload_is_ended_even_after_a_fast_start(server, monkeypatch, piece):
    monkeypatch.setattr(limits, "UPLOAD_LAG_SECONDS", 0.2)
    with begun(server, head(CHUNKED) + b"100000\r\n" + bytes(limits.MIB) + b"\r\n") as connection:
        trickle(connection, piece)
        assert status(connection) == 408


def test_a_request_has_a_deadline(server, client, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_SECONDS", 0.1)
    with held(monkeypatch, Searcher, "identify_batch"), server.stream() as stream:
        assert client.post("/identify", content=b"x").status_code == 504
        stream.send(b"x")
        assert "no answer" in json.loads(stream.recv(30))["error"]


@pytest.mark.parametrize(
    ("start", "piece"),
    [(b"", b""), (b"GET /health HTTP/1.1\r\nX: ", b"x"), (head(length(10**6), "wrong"), b"x")],
    ids=["silent", "slow headers", "refused body"],
)
def test_a_connection_without_a_request_is_dropped(server, monkeypatch, start, piece):
    monkeypatch.setattr(limits, "IDLE_CONNECTION_SECONDS", 0.2)
    with begun(server, start) as connection, suppress(ConnectionResetError):
        trickle(connection, piece)
        while connection.recv(1000):
            trickle(connection, piece)


def test_a_busy_connection_outlives_an_idle_one(server, monkeypatch):
    monkeypatch.setattr(limits, "IDLE_CONNECTION_SECONDS", 1)
    with begun(server, head(length(1))) as upload, server.stream() as stream:
        with begun(server, b"") as idle, suppress(ConnectionResetError):
            assert not idle.recv(1)
        upload.sendall(b"x")
        stream.send(b"x")
        assert status(upload) == 200
        assert "results" in json.loads(stream.recv(30))


def test_an_idle_stream_is_told_and_closed(server, monkeypatch):
    monkeypatch.setattr(limits, "IDLE_STREAM_SECONDS", 0.05)
    with server.stream() as stream:
        assert "idle" in json.loads(stream.recv(30))["error"]
        with pytest.raises(ConnectionClosed):
            stream.recv(30)


def two_faces():
    frame = np.full((200, 400), 100, np.uint8)
    frame[50:146, 40:124], frame[50:146, 260:344] = decode(photo(0)), decode(photo(3))
    return encode(frame)


@pytest.mark.parametrize("path", ["/identify", "/identify/batch", "/verify?subject=Ada"])
def test_huge_images_wait_in_their_own_queue(client, monkeypatch, path):
    monkeypatch.setattr(limits, "LARGE_PIXELS", 20_000)
    monkeypatch.setattr(limits, "HUGE_PIXELS", 50_000)
    large = encode(np.pad(decode(photo(1)), 40, constant_values=100))
    find_faces, go, started = large_images.LargeImages._find_faces, threading.Event(), []

    def slow_when_huge(self, probe, *options):
        if probe.data != large:
            started.append(probe)
            assert go.wait(60)
        return find_faces(self, probe, *options)

    monkeypatch.setattr(large_images.LargeImages, "_find_faces", slow_when_huge)
    with ThreadPoolExecutor(3) as clients:
        huge = [clients.submit(client.post, path, content=two_faces()) for _ in range(3)]
        try:
            eventually(lambda: started)
            for image in photo(1), large:
                [result] = client.post("/identify", content=image).json()["results"]
                assert result["candidates"][0]["subject"] == "Bashir"
            assert len(started) == 1
        finally:
            go.set()
    assert [each.result().status_code for each in huge] == [200] * 3


@pytest.mark.parametrize(
    "path",
    ["/identify", "/identify?all_faces=true", "/identify?min_face=150", "/verify?subject=Ada"],
)
def test_a_large_image_gets_the_same_answer(client, monkeypatch, path):
    images = [two_faces(), two_faces()[:2000]]
    answers = [client.post(path, content=image).json() for image in images]
    monkeypatch.setattr(limits, "LARGE_PIXELS", 1)
    assert [client.post(path, content=image).json() for image in images] == answers
