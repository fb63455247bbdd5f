import logging
import stat
from pathlib import Path

import av
import numpy as np
import pytest

import morf_dist
from morf_dist.inputs.decoding import decode, encode
from morf_dist.search.annotation.drawing import NAMED, UNKNOWN, labelled
from morf_dist.search.annotation.lettering import lettering
from tests.streams.conftest import PEOPLE, photo
from tests.streams.films import face, film, scene, walk

ADA, STRANGER = face(PEOPLE["Ada"]), face(50)


def columns_in(picture, colour):
    """The columns of `picture` that hold some of `colour`."""
    return np.flatnonzero((np.abs(picture.astype(int) - colour).max(axis=2) < 40).any(axis=0))


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_each_face_of_a_photo_gets_a_box_in_the_colour_of_its_verdict(opened, tmp_path):
    pair = encode(scene((ADA, 20, 20), (STRANGER, 200, 20)))
    probes = [photo("Bo"), b"junk", pair, encode(scene()), photo("Cy")]
    results = list(opened.identify(probes, all_faces=True, annotate=tmp_path))
    assert len(results) == 6
    assert files_in(tmp_path) == ["photo-0.jpg", "photo-2.jpg", "photo-4.jpg"]
    picture = decode((tmp_path / "photo-2.jpg").read_bytes())
    assert picture.shape == (160, 320, 3)
    for colour, left in (NAMED, 20), (UNKNOWN, 200):
        assert columns_in(picture, colour)[[0, -1]] == pytest.approx([left, left + 84], abs=8)


def test_copies_are_private_and_keep_their_place_below_the_source(gallery, tmp_path):
    for name in "a/1.png", "b/1.png":
        (path := tmp_path / "in" / name).parent.mkdir(parents=True)
        path.write_bytes(photo("Ada"))
    film(tmp_path / "in/b/1.mkv", walk(ADA, 2))
    morf_dist.identify(gallery, tmp_path / "in", annotate=(out := tmp_path / "out"))
    assert files_in(out) == ["a/1.png", "b/1.mp4", "b/1.png"]
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o77 for path in (out, *out.rglob("*")))


def test_copies_replace_neither_their_probes_nor_each_other(opened, tmp_path):
    (tmp_path / "b").mkdir()
    probes = [
        tmp_path / "a.png",
        tmp_path / "b/a.png",
        Path(film(tmp_path / "a.mp4", walk(ADA, 2))),
    ]
    for path in probes[:2]:
        path.write_bytes(photo("Ada"))
    before = [path.read_bytes() for path in probes]
    list(opened.identify(probes, annotate=tmp_path))
    assert [path.read_bytes() for path in probes] == before
    assert files_in(tmp_path) == ["a-2.mp4", "a-2.png", "a-3.png", "a.mp4", "a.png", "b/a.png"]


def test_a_folder_among_the_probes_or_in_the_gallery_is_refused(gallery, tmp_path):
    (tmp_path / "a.png").write_bytes(photo("Ada"))
    for folder, reason in [
        (tmp_path / "out", "in the probes' folder"),
        (gallery / "out", "in the gallery"),
        ("s3://bucket/out", "local folder"),
    ]:
        with pytest.raises(morf_dist.UsageError, match=reason):
            morf_dist.identify(gallery, tmp_path, annotate=folder)
    assert not (tmp_path / "out").exists()


def test_a_video_keeps_its_frames_and_clock_and_each_box_follows_its_face(opened, tmp_path):
    frames = [each[:159, :319] for each in [scene()] * 2 + walk(ADA, 10, 20, 110)]
    odd = film(
        tmp_path / "a.mp4", frames, prepare=lambda s: setattr(s.codec_context, "pix_fmt", "yuv444p")
    )
    list(opened.identify(odd, annotate=tmp_path / "out"))
    with av.open(tmp_path / "out/a.mp4") as container:
        shown = [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode()]
    assert [time for time, _ in shown] == pytest.approx(np.arange(12) / 10)
    boxes = [columns_in(picture, NAMED) for _, picture in shown]
    assert [len(box) for box in boxes[:2]] == [0, 0]
    assert [box[0] for box in boxes[2:]] == pytest.approx(np.linspace(20, 110, 10), abs=8)


def test_a_long_name_and_a_box_beyond_the_edge_fit_a_tiny_picture():
    picture = labelled(np.zeros((32, 32), np.uint8), [((-5, -5, 40, 40), "W" * 200)])
    assert picture.shape == (160, 160, 3)
    assert len(columns_in(picture, NAMED)) == 160


def test_arabic_is_joined_and_hebrew_runs_from_the_right():
    assert lettering("ببببب", 40).shape[1] < 0.6 * 5 * lettering("ب", 40).shape[1]
    # The first letter is a tall one, and the others are short.
    top = np.flatnonzero(lettering("ליייי", 40)[2])
    assert top.min() > lettering("ליייי", 40).shape[1] / 2


def test_letters_that_no_font_has_are_reported_once(caplog):
    # No letter has this number yet.
    name = "Ann \U000e1234"
    assert lettering(name, 30).shape[1] > lettering("Ann", 30).shape[1]
    lettering(name, 20)
    [record] = caplog.records
    assert record.levelno == logging.WARNING
    assert "No installed font has U+E1234" in record.message
