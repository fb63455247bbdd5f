from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from morf_dist.core.errors import Rejected, UsageError
from morf_dist.core.storage import Unavailable, write_bytes
from morf_dist.inputs import frames
from morf_dist.inputs.playback import played
from morf_dist.inputs.video import Video
from tests.streams.films import face, film, scene, walk

UPRIGHT = scene((face(1), 20, 10))


def read(location):
    with played(Video(str(location))) as playback:
        assert not playback.live
        return list(playback.frames)


def difference(frame, grey):
    return np.abs(frame.pixels().mean(axis=2) - grey).mean()


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.h264", "a.avi", "12:30 é%d.MOV"])
def test_every_frame_comes_with_its_number_and_time(tmp_path, monkeypatch, name):
    pictures = walk(face(1), 12)
    film(tmp_path / name, pictures, 25)
    monkeypatch.chdir(tmp_path)
    found = read(name)
    assert [frame.number for frame in found] == list(range(12))
    assert [frame.time for frame in found] == pytest.approx(np.arange(12) / 25)
    assert max(map(difference, found, pictures)) < 2


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_a_phone_video_is_turned_upright(tmp_path, quarters, mirrored):
    stored = np.rot90(UPRIGHT[:, ::-1] if mirrored else UPRIGHT, -quarters)

    def prepare(stream):
        stream.set_display_rotation(90 * quarters, hflip=mirrored)

    [frame] = read(film(tmp_path / "a.mov", [stored], prepare=prepare))
    assert difference(frame, UPRIGHT) < 2


def test_wide_pixels_are_made_square(tmp_path):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    [frame] = read(film(tmp_path / "a.mp4", [UPRIGHT[:, ::2]], prepare=prepare))
    assert difference(frame, UPRIGHT) < 3


def tagged(path, planes, colorspace, color_range):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 10, {"crf": "0"})
        settings = stream.codec_context
        settings.height, settings.width = planes.shape[1:]
        settings.pix_fmt, settings.colorspace = "yuv444p", colorspace
        settings.color_range = color_range
        frame = av.VideoFrame.from_ndarray(planes.round().astype(np.uint8), "yuv444p")
        container.mux(stream.encode(frame) + stream.encode())
    return path


@pytest.mark.parametrize(("color_range", "black", "white"), [(1, 16, 235), (2, 0, 255)])
def test_ycgco_keeps_its_colours(tmp_path, color_range, black, white):
    clean = np.dstack([UPRIGHT, UPRIGHT // 2, 255 - UPRIGHT])
    r, g, b = np.moveaxis(black + clean * ((white - black) / 255), 2, 0)
    planes = np.stack([g / 2 + (r + b) / 4, g / 2 - (r + b) / 4 + 127.9, (r - b) / 2 + 127.9])
    [frame] = read(tagged(tmp_path / "a.mkv", planes, 8, color_range))
    assert np.abs(frame.pixels().astype(int) - clean).max() <= 3


def test_colours_that_cannot_be_converted_are_named(tmp_path):
    [frame] = read(tagged(tmp_path / "a.mkv", np.zeros((3, 16, 16)), 14, 1))
    with pytest.raises(Rejected, match="matrix coefficients 14"):
        frame.pixels()


def test_a_title_in_another_encoding_does_no_harm(tmp_path):
    def prepare(stream):
        stream.metadata["title"] = "Cafe door"

    file = Path(film(tmp_path / "a.mkv", [UPRIGHT] * 3, prepare=prepare))
    before, _, after = file.read_bytes().partition(b"Cafe door")
    file.write_bytes(before + "Café door".encode("latin-1") + after)
    assert len(read(file)) == 3


def test_a_video_on_s3(tmp_path, s3):
    write_bytes(f"{s3}/a.mp4", Path(film(tmp_path / "a.mp4", [UPRIGHT] * 3)).read_bytes())
    assert len(read(f"{s3}/a.mp4")) == 3
    with pytest.raises(Rejected, match="does not exist"):
        read(f"{s3}/b.mp4")
    with pytest.raises(Unavailable):
        read(f"{s3}-gone/a.mp4")


@pytest.mark.parametrize("content", [b"", b"just some words\n" * 20])
def test_what_is_no_video_is_rejected(tmp_path, content):
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(Rejected, match=r"not a video|empty"):
        read(tmp_path / "a.mp4")


def test_sound_alone_is_rejected(tmp_path):
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("aac", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        container.mux(stream.encode(silence) + stream.encode())
    with pytest.raises(Rejected, match="holds no video"):
        read(tmp_path / "a.mp4")


def test_a_playlist_under_a_videos_name_opens_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    film("private.ts", [UPRIGHT] * 3)
    Path("a.mp4").write_text("ffconcat version 1.0\nfile private.ts\n")
    with av.open("a.mp4") as unguarded:
        assert len(list(unguarded.decode(video=0))) == 3
    with pytest.raises(Rejected):
        read("a.mp4")


def test_frames_over_the_limit_are_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "MAX_FRAME_PIXELS", 1000)
    with pytest.raises(Rejected, match="over the limit"):
        read(film(tmp_path / "a.mp4", [UPRIGHT]))


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("rtsp://admin:hunter2@cam:554/a?channel=1", "rtsp://cam:554/a?channel=1"),
        ("rtsp://admin:hun@ter:2@cam/a", "rtsp://cam/a"),
        ("http://cam/a.cgi?user=me&pwd=hunter2&n=1", "http://cam/a.cgi?user=me&pwd=***&n=1"),
        ("rtsp://cam/user=me&Password=hunter2&n=1", "rtsp://cam/user=me&Password=***&n=1"),
    ],
)
def test_a_streams_name_holds_no_password(url, name):
    assert Video(url).name == name
    assert "hun" not in repr(Video(url))


@pytest.mark.parametrize(
    "url", ["rstp://me:hunter2@cam/", "rtsp://me:hunter/2@cam/", "http://me:hunter2@cam/a.jpg"]
)
def test_a_wrong_url_is_refused_without_its_password(url):
    with pytest.raises(UsageError) as raised:
        Video(url)
    assert "hunter" not in str(raised.value)
