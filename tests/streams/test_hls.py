import base64
import datetime
import http.server
import ipaddress
import os
import ssl
import threading
from contextlib import contextmanager

import av
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from morf_dist.core.errors import MorfError, Rejected
from morf_dist.inputs import frames, hls
from morf_dist.inputs.playback import played
from morf_dist.inputs.video import Video
from tests.cli.conftest import morf, records
from tests.streams.conftest import PEOPLE
from tests.streams.films import face, walk

PICTURES = walk(face(PEOPLE["Ada"]), 20, 20, 60)


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(hls, "_SECONDS_BETWEEN_TRIES", 0.01)


def write_stream(folder, **options):
    """a.m3u8, with four segments of five frames."""
    options = {"hls_time": "1", "hls_list_size": "0", **options}
    with av.open(str(folder / "a.m3u8"), "w", container_options=options) as container:
        stream = container.add_stream("libx264", 5, {"preset": "ultrafast", "g": "5"})
        stream.codec_context.height, stream.codec_context.width = PICTURES[0].shape
        for pixels in PICTURES:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "gray")))
        container.mux(stream.encode())


def listing(*files, first=0, end=False):
    lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:1", f"#EXT-X-MEDIA-SEQUENCE:{first}"]
    lines += [f"#EXTINF:1,\na{number}.ts" for number in files]
    return "\n".join([*lines, "#EXT-X-ENDLIST" * end])


@contextmanager
def serving(folder, *, context=None, answer=lambda handler: None):
    """`answer` may give a status, or a playlist's text, in place of the file."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=folder)

        def do_GET(self):
            if (given := answer(self)) is None:
                super().do_GET()
                return
            self.send_response(given if isinstance(given, int) else 200)
            self.send_header("Content-Type", "application/vnd.apple.mpegurl")
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.send_header("Location", "/moved/a.m3u8")
            self.end_headers()
            self.wfile.write(b"" if isinstance(given, int) else given.encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http{'s' * bool(context)}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def read(url, reconnect=0):
    with played(Video(url, reconnect)) as playback:
        return list(playback.frames)


def in_turn(*playlists):
    """The first is asked for twice, and the last stays."""
    waiting = [playlists[0], *playlists]

    def answer(handler):
        if handler.path.endswith(".m3u8"):
            return waiting.pop(0) if len(waiting) > 1 else waiting[0]
        return None

    return answer


@pytest.mark.parametrize(
    "options",
    [{}, {"hls_segment_type": "fmp4"}, {"hls_flags": "single_file"}, {"hls_key_info_file": "info"}],
)
def test_a_recording_gives_every_frame(tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "key").write_bytes(os.urandom(16))
    (tmp_path / "info").write_text("key\nkey\n")
    write_stream(tmp_path, **options)
    with serving(tmp_path) as url:
        found = read(f"{url}/a.m3u8")
    assert [frame.number for frame in found] == list(range(20))
    assert [frame.time for frame in found] == pytest.approx([n / 5 for n in range(20)])


@pytest.fixture
def tls(tmp_path):
    """A server's context, with its certificate in cert.pem."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=127.0.0.1")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(address, False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    (tmp_path / "cert.pem").write_bytes(certificate.public_bytes(pem))
    (tmp_path / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    return context


@pytest.mark.parametrize("path", ["a.m3u8", "live"])
def test_https_works_with_a_trusted_certificate_alone(tmp_path, tls, monkeypatch, path):
    write_stream(tmp_path)
    whole = listing(0, 1, 2, 3, end=True)
    with serving(
        tmp_path, context=tls, answer=lambda h: whole if h.path == "/live" else None
    ) as url:
        with pytest.raises(MorfError, match="cannot open"):
            read(f"{url}/{path}")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
        assert len(read(f"{url}/{path}")) == 20


def test_versions_redirections_and_a_password(tmp_path):
    (tmp_path / "moved").mkdir()
    write_stream(tmp_path / "moved")
    versions = "#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=9\nlow\n#EXT-X-STREAM-INF:BANDWIDTH=10\nhigh"

    def answer(handler):
        if handler.headers["Authorization"] != f"Basic {base64.b64encode(b'me:a/b').decode()}":
            return 401
        return {"/all.m3u8": versions, "/high": 302}.get(handler.path)

    with serving(tmp_path, answer=answer) as url:
        assert len(read(url.replace("//", "//me:a%2Fb@") + "/all.m3u8")) == 20
        with pytest.raises(MorfError, match="401") as raised:
            read(url.replace("//", "//me:hunter2@") + "/all.m3u8")
    assert "hunter2" not in str(raised.value)


def test_a_live_stream_is_followed_through_an_outage_and_a_restart(tmp_path, caplog):
    write_stream(tmp_path)
    before = listing(0, first=50), listing(0, first=50), 503, 404, listing(0, 1, first=50)
    with serving(tmp_path, answer=in_turn(*before, listing(2), listing(2, 3, end=True))) as url:
        assert len(read(f"{url}/a.m3u8", reconnect=30)) == 20
    assert "Reconnecting" in caplog.text
    assert "started again" in caplog.text


@pytest.mark.parametrize(("then", "cause"), [(listing(0), "no new segment"), (503, "503")])
def test_a_stalled_live_stream_fails_the_command(gallery, tmp_path, monkeypatch, then, cause):
    monkeypatch.setattr(frames, "STALL", 1.5)
    write_stream(tmp_path)
    with serving(tmp_path, answer=in_turn(listing(0), then)) as url:
        done = morf("identify", gallery, f"{url}/a.m3u8", "--reconnect", 0, status=1)
    assert cause in done.stderr
    assert {record["subject"] for record in records(done)} == {"Ada"}


def test_a_missing_segment_is_reported_after_the_others(tmp_path):
    write_stream(tmp_path)
    (tmp_path / "a1.ts").unlink()
    found = []
    with (
        serving(tmp_path) as url,
        played(Video(f"{url}/a.m3u8")) as playback,
        pytest.raises(Rejected, match=r"segment 1: .*404"),
    ):
        found += playback.frames
    assert len(found) == 15


def test_a_playlist_cannot_lead_to_a_local_file(tmp_path):
    write_stream(tmp_path)
    text = listing(0, end=True).replace("a0.ts", (tmp_path / "a0.ts").as_uri())
    with serving(tmp_path, answer=in_turn(text)) as url, pytest.raises(MorfError, match="file"):
        read(f"{url}/a.m3u8")
