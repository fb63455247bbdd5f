"""`duplicates`, on galleries of made-up embeddings and on synthetic faces."""

import csv
import stat
from base64 import b64encode
from itertools import combinations

import numpy as np
import pytest

import morf_dist
from morf_dist.core.errors import UsageError
from morf_dist.gallery.embeddings import Embeddings
from morf_dist.gallery.gallery import Gallery
from morf_dist.search import duplicates, similar_pairs
from morf_dist.search.similar_pairs import Compared, Pair, PairTally, compare_blocks
from morf_dist.search.standing_out import highest, rescored, runners_up
from tests.cli.conftest import morf, records
from tests.service.servers import MARKUP, bearer, photo, serving

TWICE = {("Ada", "Zoe"), (MARKUP, "Bashir"), ("p10", "p29")}


class Cosines:
    """A scorer whose scores are ten times the cosine."""

    def prepare(self, vectors):
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def above(self, left, right, floor):
        scores = 10 * left @ right.T
        return *np.nonzero(scores > floor), scores[scores > floor]


def people(counts, seed=0):
    vectors = np.random.default_rng(seed).normal(size=(sum(counts), 8))
    return Embeddings([f"{seed}-{at:03}" for at in range(len(counts))], np.array(counts), vectors)


def best_scores(group):
    rows = np.split(Cosines().prepare(group.vectors), np.cumsum(group.counts)[:-1])
    pairs = combinations(zip(group.names, rows, strict=True), 2)
    return {(a, b): 10 * (ours @ theirs.T).max() for (a, ours), (b, theirs) in pairs}


def names(pairs):
    return {(pair.subject, pair.other) for pair in pairs}


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    """Three people are there twice, in several segments."""
    path = tmp_path_factory.mktemp("duplicates") / "gallery"
    crowd = {f"p{n}": photo(n) for n in range(10, 14)}
    for photos in (
        {"Ada": [photo(0), photo(0, (10, 0))], "Bashir": photo(1)},
        crowd | {MARKUP: photo(1, (5, 5))},
        {"Zoe": photo(0, (5, 5)), "p29": photo(10, (5, 5))},
    ):
        morf_dist.enroll(photos, path, images=False, align="none", allow_conflicts=True)
    return path


def test_blocks_give_the_pairs_that_brute_force_gives(monkeypatch):
    monkeypatch.setattr(similar_pairs, "STRIP_PHOTOS", 7)
    left, right = people([1, 3, 2] * 10), people([2, 1] * 10, seed=1)
    found = [
        pair
        for sides in ((left, None), (right, None), (left, right))
        for pair in compare_blocks(Cosines(), *sides, 7.5 + similar_pairs.NEAR).pairs
    ]
    scores = best_scores(Embeddings.joined([left, right]))
    expected = {pair: score for pair, score in scores.items() if score > 7.5}
    assert len(found) == len(expected) > 20
    assert {(p.subject, p.other): p.score for p in found} == pytest.approx(expected, abs=1e-3)


def test_one_face_under_many_names_gives_few_pairs_and_hides_nobody():
    crowd = people([1] * 300)
    crowd.vectors[:] += 100
    tally = PairTally(5, 10)
    tally.add(compare_blocks(Cosines(), crowd, None, tally.floor))
    tally.add(Compared([Pair("a", "b", 5.5)], 0))
    pairs = tally.pairs()
    assert len(pairs) <= similar_pairs.MOST_PARTNERS * 300 + 1
    assert {name for pair in names(pairs) for name in pair} == {*crowd.names, "a", "b"}


def test_runners_up_are_the_nearest_others_who_are_not_the_same_person():
    left, right = people([1, 3, 2] * 10), people([2, 1] * 10, seed=1)
    table = highest(runners_up(Cosines(), left, block, -10, 8) for block in (left, right))
    scores = best_scores(Embeddings.joined([left, right]))
    for name, row in zip(left.names, table, strict=True):
        own = sorted(score for pair, score in scores.items() if name in pair and score <= 8)
        assert row == pytest.approx(own[-6:])


def test_a_pair_of_common_faces_falls_behind_a_pair_of_rare_ones():
    crowded, lonely = np.array([0, 4, 4, 4, 4, 4]), np.array([2, 2, 2, 2, 2, 6])
    tables = {"a": crowded, "b": crowded, "c": lonely, "d": lonely, "usual": np.full(6, 3)}
    common, rare = rescored([Pair("a", "b", 7), Pair("c", "d", 6)], tables, ["usual"])
    assert (common.score, rare.score) == (5.5, 7.5)


def test_rescored_pairs_do_not_depend_on_the_shards(gallery, monkeypatch):
    monkeypatch.setattr(duplicates, "_FEWEST_TO_RESCORE", 0)
    whole = morf_dist.duplicates(gallery)
    monkeypatch.setattr(similar_pairs, "BLOCK_PHOTOS", 2)
    monkeypatch.setattr(duplicates, "_PEOPLE_AT_ONCE", 3)
    cut = morf_dist.duplicates(gallery, shards=3)
    assert names(whole) == names(cut) == TWICE
    assert [p.score for p in cut] == pytest.approx([p.score for p in whole], abs=0.01)


def tallied(scores):
    tally = PairTally(6, 10)
    pairs = [Pair(f"a{n}", f"b{n}", score) for n, score in enumerate(scores[scores > 6])]
    tally.add(Compared(pairs, np.histogram(scores, 400, (4, 44))[0]))
    return len(tally.pairs())


def test_false_pairs_stay_few_where_strangers_are_more_alike_than_expected():
    tail = 4 - np.log10(np.random.default_rng(0).random(300_000))
    assert (tail > 6).sum() > 2500
    assert 3 <= tallied(tail) <= 20


def test_many_true_duplicates_do_not_raise_the_threshold():
    chance = np.random.default_rng(0)
    scores = np.hstack([4 - np.log10(chance.random(1000)), chance.normal(9, 3, 30_000)])
    assert tallied(scores) == (scores > 6).sum()


@pytest.mark.parametrize(("shards", "block"), [(1, 8192), (1, 2), (3, 2)])
def test_the_same_pairs_come_from_any_shards_and_blocks(gallery, monkeypatch, shards, block):
    monkeypatch.setattr(similar_pairs, "BLOCK_PHOTOS", block)
    pairs = morf_dist.duplicates(gallery, shards=shards, cluster="none")
    assert len(pairs) == 3 and names(pairs) == TWICE
    assert [pair.score for pair in pairs] == sorted((pair.score for pair in pairs), reverse=True)


def test_it_runs_on_ray(gallery, ray_executor):
    pairs = morf_dist.duplicates(gallery, shards=2, cluster="local")
    assert names(pairs) == TWICE


def test_someone_erased_meanwhile_is_not_named(tmp_path):
    photos = {"Ada": photo(0), "Zoe": photo(0, (5, 5))}
    morf_dist.enroll(photos, tmp_path, images=False, align="none")
    assert names(morf_dist.duplicates(tmp_path)) == {("Ada", "Zoe")}
    assert not morf_dist.duplicates(tmp_path, progress=lambda *_: morf_dist.remove(tmp_path, "Zoe"))
    morf_dist.remove(tmp_path, "Ada")
    assert not morf_dist.duplicates(tmp_path)


def test_the_command_writes_records(gallery, tmp_path):
    printed = records(morf("duplicates", gallery))
    assert {(row["subject"], row["other"]) for row in printed} == TWICE
    morf("duplicates", gallery, "--out", tmp_path / "pairs.csv")
    rows = list(csv.DictReader((tmp_path / "pairs.csv").read_text().splitlines()))
    assert [float(row["score"]) for row in rows] == [row["score"] for row in printed]


def test_the_page_shows_the_stored_pictures_to_its_owner_alone(gallery, tmp_path):
    morf("duplicates", gallery, "--out", tmp_path / "review.html")
    page = (tmp_path / "review.html").read_text()
    assert page.count("<img") == 6 and MARKUP not in page and "&lt;img" in page
    [zoe] = Gallery.open(gallery).person("Zoe").photos
    assert zoe.origin.photo_id in page and b64encode(zoe.picture.jpeg).decode() in page
    assert stat.S_IMODE((tmp_path / "review.html").stat().st_mode) == 0o600


def test_wrong_requests_are_refused(gallery, tmp_path):
    assert ".html" in morf("duplicates", gallery, "--out", tmp_path / "a.pdf", status=2).stderr
    for number in (0, "nan", 1e9):
        assert (
            "false-pairs" in morf("duplicates", gallery, "--false-pairs", number, status=2).stderr
        )
    (tmp_path / "link.html").symlink_to(gallery / "zarr.json")
    with pytest.raises(UsageError, match="would destroy"):
        morf_dist.duplicates(gallery, out=tmp_path / "link.html")
    morf_dist.enroll({"Ada": photo(0)}, tmp_path / "plain", matcher="l1", relight="none")
    with pytest.raises(UsageError, match="needs a face network"):
        morf_dist.duplicates(tmp_path / "plain")


def test_the_service_lists_them_for_the_full_token(gallery):
    with serving(gallery, matcher="blocks") as server, server.client() as client:
        pairs = client.get("/duplicates").json()["pairs"]
        assert pairs == [vars(pair) for pair in morf_dist.duplicates(gallery)]
        assert client.get("/duplicates", headers=bearer(server.search_token)).status_code == 403
        assert client.get("/duplicates?false_pairs=0").status_code == 400
