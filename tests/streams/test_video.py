import gc
from collections import defaultdict
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

import morf_dist
from morf_dist.search import orientation, tracking
from tests.streams.conftest import PEOPLE, photo
from tests.streams.films import face, film, scene, walk

ADA, BO, STRANGER = face(PEOPLE["Ada"], (-30, 10)), face(PEOPLE["Bo"]), face(50)


def tracks(results):
    found = defaultdict(list)
    for result in results:
        found[result.track].append(result)
    return list(found.values())


def names(results):
    return [{result.subject for result in track} for track in tracks(results)]


def test_a_passer_by_is_one_track_with_a_look_each_second(gallery, tmp_path):
    video = film(tmp_path / "a.mp4", [scene()] * 3 + walk(ADA, 25) + [scene()] * 3)
    results = morf_dist.identify(gallery, video)
    assert [(r.probe, r.frame, r.time, r.track, r.subject, r.error) for r in results] == [
        (video, frame, frame / 10, 1, "Ada", None) for frame in (3, 13, 23)
    ]
    assert [r.box[0] for r in results] == pytest.approx([20, 95, 170], abs=8)


def test_a_video_of_nobody_says_so(opened, tmp_path):
    [result] = opened.identify(film(tmp_path / "a.mp4", [scene()] * 5))
    assert result.error == "no face found in any frame"


@pytest.mark.parametrize("ending", ["mp4", "mkv", "ts", "m2ts", "vob", "avi", "flv", "asf", "h264"])
def test_a_video_in_a_folder_is_known_by_its_content(opened, tmp_path, ending):
    film(tmp_path / f"a.{ending}", walk(face(1), 3, 20, 22))
    video = (tmp_path / f"a.{ending}").rename(tmp_path / "a.MOD")
    assert {(r.probe, r.subject) for r in opened.identify(tmp_path)} == {(str(video), "Ada")}


def test_a_face_in_a_single_frame_is_seen(opened, tmp_path):
    video = film(tmp_path / "a.mp4", [scene((face(n), 100, 30)) for n in PEOPLE.values()], 25)
    assert [(r.frame, r.subject) for r in opened.identify(video)] == list(enumerate(PEOPLE))


def test_a_name_does_not_outlive_a_cut(opened, tmp_path):
    frames = [scene((each, 100, 30)) for each in (ADA, STRANGER, BO) for _ in range(4)]
    results = list(opened.identify(film(tmp_path / "a.mp4", frames)))
    assert names(results) == [{"Ada"}, {None}, {"Bo"}]
    assert [track[0].frame for track in tracks(results)] == [0, 4, 8]


def test_a_name_does_not_outlive_a_cut_that_the_tracker_misses(opened, tmp_path, monkeypatch):
    monkeypatch.setattr(tracking, "ALIKE", -1)
    frames = [scene((each, 100, 30)) for each in (ADA, STRANGER, BO) for _ in range(8)]
    results = list(opened.identify(film(tmp_path / "a.mp4", frames, 4)))
    assert {r.subject for r in results if 8 <= r.frame < 16} == {None}
    assert [track - {None} for track in names(results)] == [{"Ada"}, {"Bo"}]


def test_names_stay_with_people_whose_paths_cross(opened, tmp_path):
    lefts = np.linspace(10, 326, 44).clip(max=226)
    frames = [scene((ADA, left, 30), (STRANGER, 236 - left, 34)) for left in lefts]
    results = list(opened.identify(film(tmp_path / "a.mp4", frames)))
    apart = [r for r in results if abs(lefts[r.frame] - 118) > 45]
    for result in apart:
        is_ada = abs(result.box[0] - lefts[result.frame]) < 20
        assert result.subject == ("Ada" if is_ada else None)
    assert {r.subject for r in apart if r.frame > 20} == {"Ada", None}


def test_someone_who_is_hidden_for_a_moment_keeps_their_track(opened, tmp_path):
    frames = walk(STRANGER, 20)
    frames[5:13] = [scene()] * 8
    results = list(opened.identify(film(tmp_path / "a.mp4", frames)))
    assert names(results) == [{None}]
    assert results[-1].frame >= 13


def test_photos_and_videos_in_one_stream_keep_their_order(opened, tmp_path):
    video = film(tmp_path / "a.mp4", walk(BO, 3, 20, 30))
    probes = [photo("Cy"), video, tmp_path / "gone.mp4", "rtsp://me:hunter2@cam/", photo("Di")]
    results = list(opened.identify(probes))
    assert [(r.subject, r.frame, bool(r.error)) for r in results] == [
        ("Cy", None, False),
        ("Bo", 0, False),
        (None, None, True),
        (None, None, True),
        ("Di", None, False),
    ]
    assert "hunter2" not in str(results)


@pytest.mark.parametrize(("name", "options"), [("a.mkv", {}), ("a.mp4", {"movflags": "faststart"})])
def test_a_truncated_video_gives_what_it_has_and_then_an_error(opened, tmp_path, name, options):
    video = Path(film(tmp_path / name, walk(BO, 30), 5, **options))
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 2 // 3])
    *results, last = opened.identify(video)
    assert names(results) == [{"Bo"}]
    assert "truncated" in last.error


def test_frames_do_not_pile_up(opened, tmp_path):
    gc.collect()
    gc.disable()
    try:
        held = [
            sum(type(each) is av.VideoFrame for each in gc.get_objects())
            for _ in opened.identify(film(tmp_path / "a.mp4", walk(BO, 61), 30))
        ]
    finally:
        gc.enable()
    assert len(held) == 3
    assert max(held) <= 20


@pytest.mark.parametrize("turn", [0, 1, 2, 3])
def test_a_videos_turn_is_not_looked_for_in_every_frame(opened, tmp_path, monkeypatch, turn):
    tested = []
    find_turn = orientation.find_turn
    monkeypatch.setattr(
        orientation, "find_turn", lambda *a, **k: tested.append(1) or find_turn(*a, **k)
    )
    frames = [np.rot90(each, turn) for each in [scene()] * 5 + walk(BO, 20)]
    results = list(opened.identify(film(tmp_path / "a.mp4", frames)))
    assert [(r.frame, r.subject) for r in results] == [(5, "Bo"), (15, "Bo")]
    assert len(tested) <= 4


def test_a_face_on_its_head_does_not_hide_those_who_come_later(opened, tmp_path):
    poster = scene((STRANGER[::-1, ::-1], 220, 30))
    frames = [poster] * 8 + [scene((BO, 20, 30), behind=poster)] * 6
    assert {"Bo"} in names(opened.identify(film(tmp_path / "a.mp4", frames, 2)))


def test_min_face_leaves_out_narrower_faces(opened, tmp_path):
    frame = scene((cv2.resize(BO, (42, 48), interpolation=cv2.INTER_AREA), 30, 50), (ADA, 200, 30))
    for probe in frame, film(tmp_path / "a.mp4", [frame]):
        assert len(list(opened.identify(probe, all_faces=True))) == 2
        assert [r.subject for r in opened.identify(probe, all_faces=True, min_face=90)] == ["Ada"]
        [result] = opened.identify(probe, min_face=200)
        assert "no face found" in result.error
    with pytest.raises(morf_dist.UsageError, match="min-face"):
        opened.identify(frame, min_face=0)
