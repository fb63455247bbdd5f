from tests.streams.films import face, film, walk


def test_videos_and_rejected_rows_keep_their_columns(opened, tmp_path):
    film(tmp_path / "a.mp4", walk(face(1), 2, 20, 25))
    (table := tmp_path / "probes.csv").write_text("path,door\ngone.png,1\na.mp4,2\n,3\n")
    results = [(bool(each.error), each.columns) for each in opened.identify(table)]
    assert results == [(True, {"door": "1"}), (False, {"door": "2"}), (True, {"door": "3"})]
