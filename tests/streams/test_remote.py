import http.server
import socket
import time

import pytest
import urllib3

import morf_dist
from morf_dist.api import remote
from morf_dist.faces.alignment import main_face
from morf_dist.faces.packing import pack_face, unpack_face
from morf_dist.inputs.decoding import encode
from morf_dist.search.probes import FoundFace
from tests.cli.conftest import morf, records
from tests.service.servers import SEARCH_TOKEN, serving
from tests.streams.conftest import PEOPLE, photo
from tests.streams.films import face, film, scene, walk
from tests.streams.test_live import web_server


@pytest.fixture(scope="module")
def url(gallery):
    with serving(gallery) as server:
        yield server.url


@pytest.fixture(autouse=True)
def _token(monkeypatch):
    monkeypatch.delenv("MORF_TOKEN", raising=False)
    monkeypatch.setenv("MORF_SEARCH_TOKEN", SEARCH_TOKEN)


def scripted(url, *statuses):
    """A server that answers with each of `statuses` in turn; None passes the request to `url`."""
    script, times = iter(statuses), []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            times.append(time.monotonic())
            body, status = self.rfile.read(int(self.headers["Content-Length"])), next(script)
            if status == "hang up":
                return
            reply = status or urllib3.request(
                "POST", url + self.path, body=body, headers=dict(self.headers)
            )
            self.send_response(status or reply.status)
            self.send_header("Retry-After", "1")
            self.send_header("Location", url + self.path)
            self.end_headers()
            self.wfile.write(b"" if status else reply.data)

    return web_server(Handler), times


def alike(remote_records, local_records):
    """Scores may differ in their last digit, since a batch's size changes how sums are rounded."""

    def split(found):
        scores = [c.pop("score") for record in found for c in record["candidates"]]
        return [*scores, *(record.pop("score") or 0 for record in found)]

    assert split(remote_records) == pytest.approx(split(local_records), abs=1e-3)
    assert remote_records == local_records


def test_photos_give_the_same_records_as_a_local_run(gallery, url, tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "_BATCH_BYTES", 2 * len(photo("Ada")))
    for name in PEOPLE:
        (tmp_path / f'{name} "é".png').write_bytes(photo(name))
    (tmp_path / "both.png").write_bytes(encode(scene((face(1), 20, 30), (face(50), 200, 30))))
    (tmp_path / "Cut.png").write_bytes(photo("Ada")[:999])
    (tmp_path / "Empty.png").write_bytes(b"")
    options = tmp_path, "--all-faces", "--top-k", 2, "--fpir", 0.001
    found = records(morf("identify", *options, "--server", url, status=3))
    assert {record["subject"] for record in found} == {*PEOPLE, None}
    alike(found, records(morf("identify", gallery, *options, status=3)))


def test_a_video_gives_the_same_records_as_a_local_run(gallery, url, tmp_path):
    video = film(tmp_path / "a.mp4", walk(face(1), 12, 20, 90) + walk(face(50), 6, 90, 20))
    found = records(morf("identify", "--server", url, video))
    assert {(record["track"], record["subject"]) for record in found} == {(1, "Ada"), (2, None)}
    alike(found, records(morf("identify", gallery, video)))


def test_verify(url):
    tracked = FoundFace("video", main_face(scene((face(PEOPLE["Bo"]), 50, 30)), "auto"))
    with morf_dist.open_server(url) as server:
        assert server.verify("Ada", photo("Ada")).subject == "Ada"
        assert server.verify("Ada", photo("Bo")).subject is None
        assert server._searcher.verify("Bo", tracked, fpir=0.01).subject == "Bo"
        with pytest.raises(remote.UnknownPerson):
            server.verify("Nobody", photo("Bo"))


def test_a_photo_too_large_to_send_is_rejected_alone(url, monkeypatch):
    monkeypatch.setattr(remote, "MAX_IMAGE_BYTES", len(photo("Ada")))
    with morf_dist.open_server(url) as server:
        large, small = server.identify([photo("Ada") + b"\0", photo("Ada")])
    assert "limit" in large.error
    assert small.subject == "Ada"


def test_a_busy_or_restarting_service_is_asked_again_after_a_pause(url):
    proxy, times = scripted(url, 503, None, "hang up", None)
    with proxy as address, morf_dist.open_server(address) as server:
        assert [result.subject for result in server.identify(photo("Ada"))] == ["Ada"]
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize(("status", "message"), [(503, "overloaded"), (307, "not answer as morf")])
def test_the_client_gives_up_and_follows_no_redirect(url, monkeypatch, status, message):
    monkeypatch.setattr(remote, "PATIENCE", 0.9)
    with (
        scripted(url, status)[0] as address,
        morf_dist.open_server(address) as server,
        pytest.raises(morf_dist.MorfError, match=message),
    ):
        server.identify(photo("Ada"))


def test_mistakes_are_told_before_any_probe_comes(url, gallery, tmp_path, monkeypatch):
    def said(*more, server=url, status=2):
        return morf(
            "identify", tmp_path, "--watch", "--server", server, *more, status=status
        ).stderr

    assert "only a SOURCE" in said(gallery)
    assert "only a SOURCE" in said("--exhaustive")
    assert "fpir" in said("--fpir", 2)
    assert "http://HOST:PORT" in said(server="127.0.0.1:8000")
    assert "hunter2" not in said(server=url.replace("//", "//me:hunter2@"))
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        nobody = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        assert "cannot reach" in said(server=nobody, status=1)
    monkeypatch.setenv("MORF_SEARCH_TOKEN", "not-the-token")
    assert "401" in said()
    monkeypatch.delenv("MORF_SEARCH_TOKEN")
    assert "MORF_TOKEN" in said()


def test_a_packed_face_is_checked():
    packed = pack_face(main_face(scene((face(1), 50, 30)), "auto"))
    assert pack_face(unpack_face(packed)) == packed
    for damaged in packed[:-1], b"\xff" * len(packed):
        with pytest.raises(morf_dist.Rejected):
            unpack_face(damaged)


def test_a_tables_other_columns_come_back_with_each_face_of_their_row(gallery, url, tmp_path):
    (tmp_path / "one.png").write_bytes(photo("Ada"))
    (tmp_path / "two.png").write_bytes(encode(scene((face(2), 20, 30), (face(3), 200, 30))))
    (tmp_path / "none.png").write_bytes(encode(scene()))
    table = tmp_path / "probes.csv"
    table.write_text("path,door\ntwo.png,east\nnone.png,west\none.png,007\none.png,\n")
    for place in [gallery, table], [table, "--server", url]:
        copies = tmp_path / f"copies{len(place)}"
        found = records(morf("identify", *place, "--all-faces", "--annotate", copies, status=3))
        doors = [record["columns"]["door"] for record in found]
        assert doors == ["east", "east", "west", "007", ""]
        assert sorted(path.name for path in copies.iterdir()) == ["one-2.png", "one.png", "two.png"]
