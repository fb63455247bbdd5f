import functools
import http.server
import re
import threading
import time
import traceback
from contextlib import contextmanager

import pytest

import morf_dist
from morf_dist.inputs import frames, playback
from morf_dist.inputs.decoding import encode
from morf_dist.inputs.video import Video
from tests.cli.conftest import morf, records
from tests.streams.conftest import PEOPLE
from tests.streams.films import face, film, scene, walk
from tests.streams.rtsp import PASSWORD, camera

ADA, BO = (walk(face(PEOPLE[name]), 15, 20, 60) for name in ("Ada", "Bo"))


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(playback, "_SECONDS_BETWEEN_TRIES", 0.05)


@contextmanager
def web_server(handler):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_the_command_follows_an_rtsp_camera_to_its_end(gallery):
    with camera(ADA) as url:
        done = morf("identify", gallery, url, "--reconnect", 0)
    assert {(r["subject"], r["probe"]) for r in records(done)} == {
        ("Ada", url.replace(f"admin:{PASSWORD}@", ""))
    }
    assert "s3cr" not in done.output


def test_a_lost_camera_is_reconnected_until_patience_ends(opened, caplog):
    results = []
    with camera(ADA, BO) as url, pytest.raises(morf_dist.MorfError, match="lost rtsp") as raised:
        results += opened.identify(url, reconnect=0.3)
    assert (results[0].subject, results[-1].subject) == ("Ada", "Bo")
    assert results[-1].frame >= len(ADA)
    assert results[-1].time > results[0].time
    assert "Reconnecting" in caplog.text
    assert "is back" in caplog.text
    assert "s3cr" not in caplog.text + str(raised.value)


def test_a_silent_camera_times_out(opened, monkeypatch):
    monkeypatch.setattr(frames, "STALL", 2.0)
    with camera(ADA, stall=True) as url:
        results = opened.identify(url, reconnect=0)
        assert next(results).subject == "Ada"
        with pytest.raises(morf_dist.MorfError, match="no answer for 2 s"):
            list(results)


def test_a_wrong_password_fails_at_once_and_is_not_shown(opened):
    with camera(ADA) as url, pytest.raises(morf_dist.MorfError, match="Unauthorized") as raised:
        list(opened.identify(url.replace("!", "")))
    assert "s3cr" not in "".join(traceback.format_exception(raised.value))


def test_a_slow_reader_gets_the_newest_frames_and_a_count_of_the_rest(caplog):
    with camera([scene()] * 50) as url, playback.played(Video(url, reconnect=0)) as live:
        numbers = [next(live.frames).number]
        time.sleep(2)
        numbers += [frame.number for frame in live.frames]
    dropped, received = map(int, re.search(r"Dropped (\d+) of (\d+)", caplog.text).groups())
    assert numbers == sorted(set(numbers))
    assert numbers[-1] + 1 == received == 50
    assert dropped == received - len(numbers) > 0


def test_a_recording_on_a_web_server_loses_no_frame(tmp_path):
    film(tmp_path / "a.mkv", [scene()] * 50)
    with (
        web_server(
            functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
        ) as url,
        playback.played(Video(f"{url}/a.mkv")) as recording,
    ):
        time.sleep(0.2)
        assert [frame.number for frame in recording.frames] == list(range(50))


def test_a_motion_jpeg_camera(opened):
    class Camera(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            for jpeg in (encode(frame, "JPEG") for frame in BO):
                heading = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}"
                self.wfile.write(heading.encode() + b"\r\n\r\n" + jpeg + b"\r\n")

    with web_server(Camera) as url:
        assert {r.subject for r in opened.identify(f"{url}/video", reconnect=0)} == {"Bo"}


def test_a_missing_camera_fails_the_command(gallery):
    assert "cannot open camera:99" in morf("identify", gallery, "camera:99", status=1).stderr


def test_a_list_of_results_cannot_be_endless(gallery):
    with pytest.raises(morf_dist.UsageError, match="open_gallery"):
        morf_dist.identify(gallery, "camera:99")
